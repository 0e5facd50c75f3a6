"""Text vectorisers are kept as data; their ONNX form tokenises differently and drops options."""

from typing import Any

import numpy as np
from pydantic import ValidationError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from learnmart.conversion.flow import Conversion, Flow, refuse
from learnmart.graphs.parts import pack
from learnmart.models.steps.terms import Terms, is_plain_pattern
from learnmart.validation import one_line


def add_terms(conversion: Conversion, flow: Flow, counter: CountVectorizer, weigher: Any = None) -> int:
    """The step for a vectoriser and, after a plain CountVectorizer, its TfidfTransformer."""
    options = counter.get_params()
    for option in ("analyzer", "preprocessor", "tokenizer", "strip_accents"):
        if callable(options[option]):
            refuse(f"has a Python function as its vectoriser's {option}", "Use the vectoriser's own options")
    if len(flow.columns) != 1 or counter.input != "content":
        refuse("vectorises something other than one column of text", "Give the vectoriser the text itself")
    by_word = counter.analyzer == "word"
    if by_word and not is_plain_pattern(counter.token_pattern or ""):
        refuse(
            f"has the token pattern {counter.token_pattern!r}, which could be slow on other people's text",
            r"Use character classes of which only the last repeats, such as '\b[a-z]{2,}\b'",
        )
    weigher = counter if isinstance(counter, TfidfVectorizer) else weigher
    terms = counter.get_feature_names_out().tolist()
    content = pack(
        terms=terms,
        stop_words=sorted((by_word and counter.get_stop_words()) or ()),
        weights=np.asarray(weigher.idf_ if weigher and weigher.use_idf else np.ones(len(terms)), np.float64),
    )
    try:
        step = Terms(
            column=flow.columns[0],
            size=len(terms),
            part=conversion.blueprint.part(content),
            token_pattern=counter.token_pattern if by_word else None,
            sublinear_tf=bool(weigher and weigher.sublinear_tf),
            norm=weigher.norm if weigher else None,
            min_df=_fewest_rows(counter),
            **{
                name: options[name]
                for name in ("analyzer", "ngram_range", "lowercase", "strip_accents", "binary")
            },
        )
    except ValidationError as error:
        refuse(f"has a vectoriser with options out of range ({one_line(error)})", "Choose smaller ones")
    return conversion.blueprint.add(step)


def _fewest_rows(counter: CountVectorizer) -> int:
    """In how many rows each term is, as far as the options say. A given list says nothing of any row."""
    if counter.vocabulary is not None:
        return 2**31
    return int(counter.min_df) if counter.min_df > 1 else 1
