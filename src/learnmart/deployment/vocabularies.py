"""The steps that count words or n-grams, with their tokenising inside the graph."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from learnmart.deployment.characters import (
    Alphabet,
    Run,
    Stretches,
    added_up,
    find_grams,
    interleaved,
    shifted,
)
from learnmart.graphs.parts import strings
from learnmart.models.steps.terms import CHARACTER_CLASS, Terms
from learnmart.models.steps.words import Words, spaced
from learnmart.models.translation.blocks import SparseBlock
from learnmart.models.translation.writer import ModelWriter, refuse

# Kana take these as characters of their own in half-width and decomposed text.
_VOICING = "\u3099\u309a"
_PATTERN = re.compile(rf"(?:\(\?u\))?(\\b)?((?:{CHARACTER_CLASS})+)([+*]|\{{(\d+),(\d*)\}})?(\\b)?")


def count_words(writer: ModelWriter, step: Words, texts: str) -> SparseBlock:
    tensors = writer.tensors(step.part)
    # Words are compared decomposed, since composing is not done character by character.
    words = [unicodedata.normalize("NFD", word) for word in strings(tensors["words"])]
    alphabet = Alphabet([*words, _VOICING])
    run = alphabet.read(writer, texts, _fold_for_words)
    voiced = writer.add("Gather", alphabet.flags(_VOICING.__contains__), run.items)
    space = writer.add("Gather", alphabet.flags(str.isspace), run.items)
    same_row = writer.add("Equal", run.rows, shifted(writer, run.rows, 1, np.int64(-1)))
    parting = writer.add("And", writer.add("And", space, same_row), shifted(writer, voiced, 1, np.False_))
    run = run.where(writer, writer.add("Not", parting))

    numbers = {alphabet.spell(word): number for number, word in enumerate(words, 1)}
    found = Stretches(writer, run, ~alphabet.flags(str.isspace)).words(numbers, len(alphabet.characters))
    pairs = (divmod(code, len(words)) for code in tensors["pairs"].tolist())
    terms = [*((word + 1,) for word in range(len(words))), *((one + 1, two + 1) for one, two in pairs)]
    grams = find_grams(writer, found, {term: place for place, term in enumerate(terms)}, len(words) + 1)
    return _weighed(writer, texts, grams, tensors["weights"], "logarithm", 2)


def count_terms(writer: ModelWriter, step: Terms, texts: str) -> SparseBlock:
    fold = _folding(step)
    # Which sigma a capital becomes depends on what follows it, so both count as one.
    terms = [_one_sigma(term) if step.lowercase else term for term in step.vocabulary(writer.program.parts)]
    find = _word_grams if step.analyzer == "word" else _character_grams
    counting: Counting = "presence" if step.binary else "logarithm" if step.sublinear_tf else "count"
    weights, order = writer.tensors(step.part)["weights"], step.norm and int(step.norm[1])
    return _weighed(writer, texts, find(writer, step, texts, terms, fold), weights, counting, order or None)


Counting = Literal["presence", "logarithm", "count"]
Fold = Callable[[str], str]


def _fold_for_words(character: str) -> str:
    folded = unicodedata.normalize("NFD", spaced(character))
    return re.sub(f" +([{_VOICING}])", r"\1", folded)


def _one_sigma(text: str) -> str:
    return text.replace("ς", "σ")


def _folding(step: Terms) -> Fold:
    from sklearn.feature_extraction.text import CountVectorizer

    prepare = CountVectorizer(lowercase=step.lowercase, strip_accents=step.strip_accents).build_preprocessor()
    return (lambda character: _one_sigma(prepare(character))) if step.lowercase else prepare


def _word_grams(writer: ModelWriter, step: Terms, texts: str, terms: Sequence[str], fold: Fold) -> Run:
    pattern = _PATTERN.fullmatch(step.token_pattern or "")
    assert pattern is not None
    opens, spelled, repeat, least, most, closes = pattern.groups()
    classes = [re.compile(each).match for each in re.findall(CHARACTER_CLASS, spelled)]
    least, most = {"+": ("1", ""), "*": ("0", ""), None: ("1", "1")}.get(repeat, (least, most))
    in_word = re.compile(r"\w").match

    stop_words = [
        _one_sigma(word) if step.lowercase else word for word in step.stop_words(writer.program.parts)
    ]
    words = list(dict.fromkeys([*stop_words, *(word for term in terms for word in term.split(" "))]))
    alphabet = Alphabet(words, lambda character: tuple(bool(test(character)) for test in (in_word, *classes)))
    run = alphabet.read(writer, texts, fold)
    allowed = np.array([alphabet.flags(test) for test in classes])
    # Without a regular expression, a token has to be a whole stretch of one kind of character.
    inside = alphabet.flags(in_word) if opens else allowed[-1]
    whole = (opens and closes) or (not most and (allowed == inside).all())
    if not whole or (allowed > inside).any() or inside[alphabet.spell(" ")]:
        refuse(f"its token pattern {step.token_pattern!r} finds tokens inside or across words")

    stretches = Stretches(writer, run, inside)
    row = writer.add(
        "Mul", writer.add("Min", stretches.offsets, np.int64(len(classes) - 1)), np.int64(len(inside))
    )
    misfits = writer.add(
        "Gather", (~allowed).ravel().astype(np.int64), writer.add("Add", row, stretches.symbols)
    )
    lengths = stretches.totals(np.int64(1))
    numbers = {word: number for number, word in enumerate(words, 1)}
    found = stretches.words({alphabet.spell(word): numbers[word] for word in words if word}, len(inside))
    stopped = np.isin(np.arange(len(words) + 1), [numbers[word] for word in stop_words])
    kept = writer.add("Gather", ~stopped, found.items)
    for condition in (
        writer.add("Equal", stretches.totals(misfits), np.int64(0)),
        writer.add("GreaterOrEqual", lengths, np.int64(len(classes) - 1 + int(least))),
        writer.add("LessOrEqual", lengths, np.int64(len(classes) - 1 + int(most or 2**40))),
    ):
        kept = writer.add("And", kept, condition)
    shortest, longest = step.ngram_range
    grams = ((tuple(numbers[word] for word in term.split(" ")), place) for place, term in enumerate(terms))
    places = {gram: place for gram, place in grams if shortest <= len(gram) <= longest}
    return find_grams(writer, found.where(writer, kept), places, len(words) + 1)


def _character_grams(writer: ModelWriter, step: Terms, texts: str, terms: Sequence[str], fold: Fold) -> Run:
    alphabet = Alphabet(terms, str.isspace)
    run, space, none = alphabet.read(writer, texts, fold), np.int64(alphabet.spell(" ")[0]), np.int64(0)
    run = run.where(writer, writer.add("Equal", run.rows, shifted(writer, run.rows, 1, np.int64(-1))))
    blank = writer.add("Gather", alphabet.flags(str.isspace), run.items)
    # For each symbol, whether the one before it and the one after it are of its own kind and row.
    kinds = writer.add("Add", writer.add("Mul", run.rows, np.int64(2)), writer.cast(blank, np.int64))
    before, after = (writer.add("Equal", kinds, shifted(writer, kinds, by, np.int64(-1))) for by in (-1, 1))
    if step.analyzer == "char":  # several blanks become one space
        squeezed = writer.add("Where", writer.add("And", blank, after), space, run.items)
        lists = [writer.add("Where", writer.add("And", blank, before), none, squeezed)]
    else:  # each word gets a space on either side
        opening, closing = (writer.add("Where", joined, none, space) for joined in (before, after))
        lists = [writer.add("Where", blank, none, each) for each in (opening, run.items, closing)]

    def counted(term: str) -> bool:
        shortest, longest = step.ngram_range
        if step.analyzer == "char":
            return shortest <= len(term) <= longest
        whole_word = len(term) > 2 and term[0] == term[-1] == " "
        return (
            (whole_word or shortest <= len(term)) and 0 < len(term) <= longest and term[1:-1].count(" ") == 0
        )

    places = {alphabet.spell(term): place for place, term in enumerate(terms) if counted(term)}
    return find_grams(writer, interleaved(writer, run.rows, *lists), places, len(alphabet.characters))


def _weighed(
    writer: ModelWriter, texts: str, grams: Run, weights: np.ndarray, counting: Counting, order: int | None
) -> SparseBlock:
    size, height = np.int64(len(weights)), writer.side(texts)
    cells = writer.add("Add", writer.add("Mul", grams.rows, size), grams.items)
    cells, _, _, counts = writer.add_several(4, "Unique", cells)
    rows, places = writer.add("Div", cells, size), writer.add("Mod", cells, size)
    values, counts = writer.add("Gather", writer.doubles(weights), places), writer.cast(counts, np.float64)
    if counting == "logarithm":
        counts = writer.add("Add", writer.add("Log", counts), np.float64(1))
    if counting != "presence":
        values = writer.add("Mul", values, counts)
    if order:
        powers = writer.add("Pow", writer.add("Abs", values), np.float64(order))
        norms = writer.add("Pow", added_up(writer, height, rows, powers, np.float64), np.float64(1 / order))
        values = writer.add(
            "Div", values, writer.add("Gather", writer.add("Max", norms, np.float64(1e-300)), rows)
        )
    return SparseBlock(rows, places, values, height, len(weights))
