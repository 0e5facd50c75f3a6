"""Moved. Delete this once nothing imports it."""

from learnmart.market.choosing.shortlist import Shortlist as Shortlist
