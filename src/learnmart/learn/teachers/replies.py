"""Reads a language model's reply: the class, labels or number that it names, and how sure it was."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from learnmart.data.schema import Label, label_key
from learnmart.data.tasks import Task
from learnmart.data.tasks.label_sets import names_in
from learnmart.learn.priors.class_maps import match_classes

FIELD = "answer"
_LEAD_IN = re.compile(
    r"(?:.*</think>)?\s*(?:```(?:json)?)?[\s{\"*]*(?:(?:answer|class|label)[\"*]*\s*:)?[\s\"'*`]*"
    r"(?:- (?![\d.]))?",
    re.DOTALL | re.IGNORECASE,
)
_ENDINGS = " \t\r\n\"'*`}.!"


class Token(NamedTuple):
    """One step of a reply, with the log probability of this and other texts at that step."""

    text: str
    choices: Mapping[str, float]


def read_reply(text: str, tokens: Sequence[Token], task: Task) -> list[float] | None:
    """The task's outputs, or None unless the reply is an answer alone. "Not spam" must not count as spam."""
    lines = list(takewhile(str.strip, _after_lead_in(text).splitlines()))
    # Several labels may come one to a line.
    line = ";".join(filter(None, map(_after_lead_in, lines if task.independent else lines[:1])))
    answers = [text, line, line.rstrip(_ENDINGS)]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        answers = [str(json.loads(text)[FIELD])]
    for answer in answers:
        if not task.has_classes:
            with suppress(ValueError):
                return [task.check(answer)]
        elif task.independent:
            if (places := match_classes(names_in(answer, task.classes), task.classes)).min(initial=0) >= 0:
                return [float(place in places) for place in range(task.width)]
        elif (place := int(match_classes([answer], task.classes)[0])) >= 0:
            return _probabilities(place, tokens, task.classes)
    return None


def _probabilities(answer: int, tokens: Sequence[Token], classes: Sequence[Label]) -> list[float]:
    """Follows the reply until its name is certain, since names may start alike.

    At each token, the chance of the other choices goes to the classes that they would lead to.
    """
    names, whole = [_spelled(label) for label in classes], "".join(token.text for token in tokens)
    start, shares, left, before = len(whole) - len(_after_lead_in(whole)), [0.0] * len(names), 1.0, ""
    for token in tokens:
        if len(before + token.text) > start:
            # Servers write the end of a reply as an empty token.
            leads = {text: _leads_to(before + (text or "."), names) for text in token.choices}
            chances = {text: math.exp(min(log, 0)) for text, log in token.choices.items() if leads[text]}
            if answer not in leads[token.text] or not (total := sum(chances.values())) > 0:
                break
            for text in chances.keys() - {token.text}:
                for place in leads[text]:
                    shares[place] += left * chances[text] / total / len(leads[text])
            left *= chances[token.text] / total
            if leads[token.text] == [answer]:
                break
        before += token.text
    shares[answer] += left
    return shares


def _leads_to(text: str, names: Sequence[str]) -> list[int]:
    """The classes that a reply which begins like this may name."""
    if not (begun := _spelled(_after_lead_in(text))):
        return []
    going_on = [place for place, name in enumerate(names) if name.startswith(begun)]
    return going_on or [place for place, name in enumerate(names) if name == begun.rstrip(_ENDINGS)]


def _after_lead_in(text: str) -> str:
    return _LEAD_IN.sub("", text, count=1)


def _spelled(label: Label) -> str:
    return label_key(label).replace("_", " ")
