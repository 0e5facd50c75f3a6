"""Features fitted without labels, for the models trained here and for the active learner.

They keep nothing that fewer than three rows hold: no such word, pair of words or category.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from learnmart.data.dataset import Dataset, Table, Texts
from learnmart.data.schema import Column, Schema
from learnmart.encoders.base import Encoder
from learnmart.encoders.columns import free_text
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.graphs.parts import pack
from learnmart.graphs.writer import GraphWriter
from learnmart.models.blueprint import Blueprint
from learnmart.models.features import Features
from learnmart.models.steps.base import Batch
from learnmart.models.steps.compute import Scale
from learnmart.models.steps.encode import Encode
from learnmart.models.steps.table import Dates, Numbers, lookup_step
from learnmart.models.steps.words import Tokens, Words

MIN_ROWS = 3
MAX_WORDS = 50_000
MAX_PAIRS = 50_000
MAX_CATEGORIES = 1_000
PAIR_WEIGHT = 0.7
FITTED_CHARACTERS = 20_000_000
FITTED_ROWS = 100_000


def fit_features(data: Dataset, *, encoder: Choice = None) -> Features:
    """Features for rows like these: the vectors of `encoder`, or fitted ones for words and tables."""
    chosen, blueprint = choose_encoder(data, encoder), Blueprint()
    if chosen.definition is not None:
        output = blueprint.encoder(chosen)
    elif isinstance(data, Table):
        output = _table(blueprint, _spread_sample(data, FITTED_ROWS), getattr(chosen, "for_text", None))
    else:
        assert isinstance(data, Texts)
        output = _words(blueprint, data, None)
    return Features(blueprint.inputs(output), blueprint.program(output))


def with_words(features: Features, data: Dataset) -> Features | None:
    """An encoder's vectors of text with word features beside them. None for any other features."""
    if not (isinstance(data, Texts) and isinstance(features.program.steps[-1], Encode)):
        return None
    blueprint = Blueprint()
    output = blueprint.join([blueprint.features(features), _words(blueprint, data, None)])
    return Features(features.inputs, blueprint.program(output))


def fields_and_text(data: Dataset, encoder: Encoder) -> tuple[Features, Features, Encoder] | None:
    """For a table with free text: features of its other columns, one vector of its texts, and their encoder.

    Side by side, a few standard scores would drown a vector of length one before any label could show which
    matters. None for other data, and if the text is read as words.
    """
    texts = [column for column in data.schema.columns if column.type == "text"]
    if not (isinstance(data, Table) and texts):
        return None
    sentences = choose_encoder(
        free_text(_spread_sample(data, FITTED_ROWS)), getattr(encoder, "for_text", None)
    )
    if sentences.definition is None:
        return None
    blueprint, graph = Blueprint(), GraphWriter()
    inputs = {f"text{place}": [sentences.dimensions] for place in range(len(texts))}
    summed = graph.finish(inputs, graph.unit_rows(graph.add("Sum", *inputs)), sentences.dimensions)
    output = blueprint.graph(summed, [blueprint.encoder(sentences, column) for column in texts])
    others = tuple(column for column in data.schema.columns if column.type != "text")
    fields = Table(data.select(others), Schema(kind="table", columns=others)) if others else data
    vectors = Features(blueprint.inputs(output), blueprint.program(output))
    return fit_features(fields, encoder=None if others else "words"), vectors, sentences


def _spread_sample(data: Any, rows: int) -> Any:
    if len(data) <= rows:
        return data
    return data.take(np.sort(np.random.default_rng(0).choice(len(data), rows, replace=False)))


def _table(blueprint: Blueprint, table: Table, for_text: Choice) -> int:
    blueprint.order_columns(table.schema)
    numbers, dates, categories, texts = (
        tuple(column for column in table.schema.columns if column.type == kind)
        for kind in ("number", "date", "category", "text")
    )
    blocks = []
    if numbers:
        blocks.append(_scaled(blueprint, table, blueprint.add(Numbers(columns=numbers, size=len(numbers)))))
    if dates:
        blocks.append(_scaled(blueprint, table, blueprint.add(Dates(columns=dates, size=7 * len(dates)))))
    if texts:
        blocks += _prose(blueprint, table, texts, for_text)
    common = {column: _common(table, column) for column in categories}
    # A column in which nothing repeats holds names or ids: users of the model should not need it.
    useful = {column: names for column, names in common.items() if names}
    if useful or not blocks:
        blocks.append(_one_hot(blueprint, useful or common))
    return blueprint.join(blocks)


def _prose(blueprint: Blueprint, table: Table, columns: Sequence[Column], choice: Choice) -> list[int]:
    """A block for each column of free text, all from one encoder, which by default suits their language."""
    encoder = choose_encoder(free_text(table), choice)
    if encoder.definition is None:
        return [_words(blueprint, Texts(Batch(table).texts(column)), column) for column in columns]
    return [blueprint.encoder(encoder, column) for column in columns]


def _scaled(blueprint: Blueprint, table: Dataset, source: int) -> int:
    values = blueprint.program(source).run(Batch(table))
    centre, gain = np.array([_centre_and_gain(column[np.isfinite(column)]) for column in values.T]).T
    gaps = np.isnan(values).sum(axis=0)
    flagged = (gaps >= MIN_ROWS) & (gaps <= len(values) - MIN_ROWS)
    part = blueprint.part(pack(centre=centre, gain=gain, flagged=flagged))
    return blueprint.add(Scale(inputs=(source,), size=len(centre) + int(flagged.sum()), part=part))


def _centre_and_gain(values: np.ndarray) -> tuple[float, float]:
    if len(values) < 2 * MIN_ROWS:
        return 0.0, 0.0
    # Pulling in the extremes keeps a wild value from flattening the rest, and from showing in the mean.
    ordered = np.sort(values)
    for cut in (max(MIN_ROWS - 1, len(values) // 200), MIN_ROWS - 1):
        kept = ordered.clip(ordered[cut], ordered[-cut - 1])
        if kept[-1] - kept[0] > 1e-12 * max(abs(kept[0]), 1e-100):
            return kept.mean(), 1 / kept.std()
    return 0.0, 0.0


def _common(table: Table, column: Column) -> list[str]:
    counts = table.select([column], fold=True).iloc[:, 0].value_counts().sort_index()
    counts = counts[(counts >= MIN_ROWS) & (counts.index != "")]
    return sorted(counts.sort_values(ascending=False, kind="stable").index[:MAX_CATEGORIES])


def _one_hot(blueprint: Blueprint, categories: dict[Column, list[str]]) -> int:
    # A gap has an output of its own; any other value has none.
    blocks = [
        sparse.eye_array(len(names) + 2, len(names) + 1, dtype=np.float32) for names in categories.values()
    ]
    return blueprint.add(lookup_step(categories, sparse.block_diag(blocks), blueprint.part))


def _words(blueprint: Blueprint, data: Texts, column: Column | None) -> int:
    characters = sum(map(len, data.texts))
    data = _spread_sample(data, max(1_000, len(data) * FITTED_CHARACTERS // max(characters, 1)))
    batches = [Tokens.of(chunk.texts) for chunk in data.chunks(4_096)]
    seen: Counter[str] = Counter()
    for tokens in batches:
        codes, rows = _rows_holding(tokens.rows, tokens.codes)
        seen.update(dict(zip(tokens.distinct, rows.tolist(), strict=True)))
    words = sorted(word for word, rows in seen.items() if rows >= MIN_ROWS)
    words = [words[place] for place in _commonest([seen[word] for word in words], MAX_WORDS)]

    numbers = {word: number for number, word in enumerate(words)}
    found = [_rows_holding(*tokens.pairs(tokens.words(numbers), len(words))) for tokens in batches]
    codes, rows = map(np.concatenate, zip(*found, strict=True))
    pairs, places = np.unique(codes, return_inverse=True)
    pair_rows = np.bincount(places, rows)
    kept = _commonest(pair_rows, MAX_PAIRS)

    def rarity(rows: Any) -> np.ndarray:
        return 1 + np.log((1 + len(data)) / (1 + np.asarray(rows)))

    weights = np.concatenate([rarity([seen[word] for word in words]), PAIR_WEIGHT * rarity(pair_rows[kept])])
    # Rows with nothing in common still get one feature, which is always zero.
    weights = weights.astype(np.float32) if words else np.zeros(1, np.float32)
    part = blueprint.part(pack(words=words, pairs=pairs[kept], weights=weights))
    return blueprint.add(Words(column=column, size=len(weights), part=part))


def _rows_holding(rows: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct codes, and in how many rows of the batch each occurs."""
    together = np.sort(codes.astype(np.int64) * 4_096 + rows)
    return np.unique(together[np.diff(together, prepend=-1) != 0] // 4_096, return_counts=True)


def _commonest(rows: Sequence[int] | np.ndarray, most: int) -> np.ndarray:
    rows = np.asarray(rows)
    order = np.argsort(-rows, kind="stable")[:most]
    return np.sort(order[rows[order] >= MIN_ROWS])
