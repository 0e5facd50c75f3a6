"""The scripts that put no spaces between words.

Stored vectors, vocabularies and keywords were each made with their own choice among these, and adding a
script to a choice would change them.
"""

_THAI_AND_LAO = "\u0e00-\u0eff"
_TIBETAN = "\u0f00-\u0fff"
_MYANMAR_AND_KHMER = "\u1000-\u109f\u1780-\u17ff"
_KANA = "\u3040-\u30fa\u30fc-\u30ff"
_KANA_DOT = "\u30fb"
_HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
_COMPATIBILITY_HAN = "\uf900-\ufaff"

_COMMON = _THAI_AND_LAO + _MYANMAR_AND_KHMER + _KANA + _HAN

UNSPACED = _COMMON + _KANA_DOT
"""The inside of a character class, for vocabularies, keywords and counts of words."""
UNSPACED_IN_HASHED_WORDS = _COMMON + _TIBETAN + _COMPATIBILITY_HAN
"""The same for the `words` encoder."""
