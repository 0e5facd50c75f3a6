"""Once nothing imports `search/copies.py`, move that file here."""

from learnmart.search.copies import Behaviour as Behaviour
