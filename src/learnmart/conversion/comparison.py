"""Compare a converted model with its original: on the owner's rows, then with gaps and unseen values."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table, Texts
from learnmart.data.names import list_names
from learnmart.data.schema import LARGEST_VALUE, Column, Kind, name_key
from learnmart.errors import LearnmartError, ModelError
from learnmart.models.checks import ODD_TEXTS, UNSEEN_CATEGORY
from learnmart.models.format.manifest import Agreement
from learnmart.models.model import Model, run_all
from learnmart.models.steps.table import ColumnStep, Numbers
from learnmart.models.steps.text import TextStep
from learnmart.validation import one_line

CLOSE = 1e-3
FAR = 0.1
SHARE_NOT_CLOSE = 0.02
SHARE_TIED = 0.05
PROBED_ROWS = 100
UNSEEN_CODE = 987_654


class Answers(NamedTuple):
    """What an original says: its probabilities or values, the position of its class, or both."""

    outputs: np.ndarray | None
    choices: np.ndarray | None = None


Original = Callable[[Dataset], Answers]


def ask(original: Original, data: Dataset) -> Answers:
    """The original's answers on the owner's rows, which it must be able to give."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return original(data)
    except LearnmartError:
        raise
    except Exception as error:
        raise ModelError(
            f"The model does not run on this data ({one_line(error)}). Give the data as it was for training."
        ) from error


def try_asking(original: Original, data: Dataset) -> Answers | None:
    """The original's answers, or None where it refuses such rows."""
    try:
        answers = ask(original, data)
    except LearnmartError:
        return None
    return answers if answers.outputs is None or np.isfinite(answers.outputs).all() else None


def read_numbers(
    original: Original, table: Table, columns: Sequence[Column], *, gaps: bool = True
) -> Numbers:
    """The step that feeds these columns; it fills gaps with the mean if the original cannot take them."""
    columns = tuple(Column(name=column.name, type="number") for column in columns)
    values = table.numbers(columns)
    empty_row = _altered(table.take(range(1)), columns, np.ones((1, len(columns)), bool))
    if gaps and try_asking(original, empty_row):
        return Numbers(columns=columns, size=len(columns))
    means = pd.DataFrame(values).replace([np.inf, -np.inf], np.nan).mean().fillna(0)
    return Numbers(columns=columns, size=len(columns), fill=tuple(float(f"{mean:.4g}") for mean in means))


def compare(model: Model, original: Original, data: Dataset, advice: str, breaks_ties: bool) -> Agreement:
    """How closely the two agree. Refuses a model that strays on any one kind of row."""
    theirs, probes, unit = ask(original, data), TRIALS[data.kind].probes(model, data), 1.0
    if not model.manifest.target.has_classes and theirs.outputs is not None:
        unit = _unit(theirs.outputs)
    trials = [("your rows", data, theirs)]
    trials += [(what, rows, said) for what, rows in probes if (said := try_asking(original, rows))]
    differences, alike = [], []
    for what, rows, said in trials:
        difference, same = _differences(run_all([model], rows)[0], said, unit)
        strays = (difference > CLOSE) | ~same
        too_far = difference.max() > FAR or strays.mean() > SHARE_NOT_CLOSE
        if (~same).mean() > SHARE_TIED if breaks_ties else too_far:
            by = f", by up to {difference.max() * unit:.2g}" if difference.max() > CLOSE else ""
            raise ModelError(
                f"The converted model differs from the original on {strays.sum():,} of {len(rows):,} "
                f"({what}){by}. {advice}."
            )
        differences.append(difference)
        alike.append(same)
    return Agreement(
        rows=sum(map(len, alike)),
        same=round(float(np.concatenate(alike).mean()), 4),
        largest_difference=float(f"{np.concatenate(differences).max() * unit:.1g}"),
    )


def _unit(values: np.ndarray) -> float:
    """What differences in predicted values are measured against: their spread, allowing for rounding."""
    largest = float(np.abs(values).max())
    if not largest < LARGEST_VALUE:
        raise ModelError(
            f"The model predicts {largest:.3g}, over the limit of {LARGEST_VALUE:g} that can be stored. "
            "Train it in a larger unit, or on logarithms."
        )
    spread, rounding = float(values.std(dtype=float)), 1e-3 * largest
    if spread > 1e-12 * largest and (values != values.astype(np.float32)).any():
        # An original in double precision tells large values apart, and rounding must not blur them.
        rounding = min(rounding, 10 * spread)
    return max(spread, rounding, 1e-12)


def _differences(ours: np.ndarray, theirs: Answers, unit: float) -> tuple[np.ndarray, np.ndarray]:
    difference = np.zeros(len(ours))
    if theirs.outputs is not None:
        largest = np.abs(ours - theirs.outputs.reshape(ours.shape)).max(axis=1)
        difference = np.nan_to_num(largest / unit, nan=np.inf)
    if theirs.choices is None:
        return difference, difference <= CLOSE
    # Either answer to a tie is right.
    if theirs.choices.ndim == 2:  # a flag for each label
        return difference, np.where(theirs.choices, ours, 1 - ours).min(axis=1) >= 0.5 - 1e-6
    return difference, ours[np.arange(len(ours)), theirs.choices] >= ours.max(axis=1) - 1e-6


def _odd_tables(model: Model, data: Table) -> Iterator[tuple[str, Dataset]]:
    rng = np.random.default_rng(0)
    for step in model.manifest.steps:
        if isinstance(step, TextStep) and step.column:
            for text in ODD_TEXTS:
                yield "odd texts", _altered(data.take(range(1)), [step.column], np.ones((1, 1), bool), text)
        if not isinstance(step, ColumnStep):
            continue
        names = list_names([column.name for column in step.columns], most=3)
        rows = data.take(np.arange(PROBED_ROWS) % len(data))
        cells = rng.random((len(rows), len(step.columns))) < 0.2
        cells[np.arange(len(rows)), np.arange(len(rows)) % len(step.columns)] = True
        yield f"rows with gaps in {names}", _altered(rows, step.columns, cells)
        if isinstance(step, Numbers):
            yield f"rows with zeros in {names}", _altered(rows, step.columns, cells, 0)
        else:
            unseen = _altered(rows, step.columns, cells, UNSEEN_CATEGORY)
            yield f"rows with unseen categories in {names}", unseen


def _altered(table: Table, columns: Sequence[Column], cells: np.ndarray, value: Any = np.nan) -> Table:
    """The table with `value` in the marked cells of these columns."""
    frame = {name_key(name): values.reset_index(drop=True) for name, values in table.frame.items()}
    for column, marked in zip(columns, cells.T, strict=True):
        values = frame[column.key]
        new = UNSEEN_CODE if column.type == "number" and isinstance(value, str) else value
        if values.dtype == "category" and not (pd.isna(new) or new in values.cat.categories):
            values = values.cat.add_categories([new])
        elif values.dtype.kind in "biu":
            values = values.astype(float)
        frame[column.key] = values.mask(marked, new)
    return Table(pd.concat(frame.values(), axis=1), table.schema)


class Trial(NamedTuple):
    """How many of the owner's rows are compared, how many a graph gets at once, and what else is tried."""

    rows: int
    at_once: int
    probes: Callable[[Model, Any], Iterable[tuple[str, Dataset]]]


TRIALS: dict[Kind, Trial] = {
    "table": Trial(2_000, 1024, _odd_tables),
    "text": Trial(500, 1024, lambda *_: [("odd texts", Texts(ODD_TEXTS))]),
    "image": Trial(64, 16, lambda *_: []),
}
