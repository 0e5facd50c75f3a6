"""Moved. Delete this once nothing imports it."""

from learnmart.market.choosing.variety import varied_search as varied_search
