"""The spaces of the encoders that are code, and the layout of a table's vector. Light to import."""

from learnmart.storage import digest

# A change to either encoder needs a new name here: stored vectors cannot be recomputed.
TABLE_SPACE = digest(b"learnmart table encoder 1")
TEXT_SPACE = digest(b"learnmart text encoder 1")
TEXT_DIMENSIONS = 512

# A table's column is one block of length one. Its first two coordinates mark gaps and words.
BLOCK = 16
GAP, WORD = 0, 1
WORD_MARK = 0.25
