"""Which encoder suits the language of some texts."""

from collections.abc import Sequence
from functools import cache
from typing import Any

SAMPLE_TEXTS = 200
SAMPLE_CHARACTERS = 300
# Short English texts are taken for another language about 2% of the time, so a tenth is a real minority.
FOREIGN_SHARE = 0.1
_NO_LANGUAGE = "zxx"


def encoder_for_language(texts: Sequence[str]) -> str:
    """`english`, `multilingual`, or `words` for codes and numbers, to which no pretrained meaning applies."""
    spread = (texts[at * len(texts) // SAMPLE_TEXTS] for at in range(SAMPLE_TEXTS))
    sample = [text[:SAMPLE_CHARACTERS].encode() for text in dict.fromkeys(spread) if text.strip()]
    identify = _identifier().classify
    overall = identify(b" ".join(sample))[0] if sample else _NO_LANGUAGE
    if overall == _NO_LANGUAGE:
        return "words"
    foreign = sum(code not in ("en", _NO_LANGUAGE) and chance > 0.5 for code, chance in map(identify, sample))
    return "english" if overall == "en" and foreign <= FOREIGN_SHARE * len(sample) else "multilingual"


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
