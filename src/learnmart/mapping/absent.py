"""What a model is given for the columns that a table lacks.

Ideally its answers would be averaged over the values that those columns could have, but that multiplies the
cost of every prediction. So the average is taken once, on a few rows, and whichever of a gap and a typical
value comes closer to it is used from then on. A gap suits most models, and misleads those for which it meant
something or which never saw one.
"""

import numpy as np
import pandas as pd

from learnmart.data.dataset import Table
from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.errors import DataError, ModelError
from learnmart.mapping.profiles import Profile
from learnmart.mapping.proposal import Proposal
from learnmart.mapping.tables import sample_of
from learnmart.models.model import Model, run_all

_ROWS, _DRAWS = 200, 8


def with_best_fills(
    proposal: Proposal, model: Model, owner: Profile, table: Table, given: ColumnMapping
) -> Proposal:
    """The proposal, with gaps in place of its typical values if they do better. `given` rules stay."""
    filled = [
        rule.column for rule in proposal.mapping.rules if rule.fill is not None and rule.column not in given
    ]
    if not filled or not proposal.related:
        return proposal
    gaps = [
        guess.model_copy(update={"rule": ColumnRule(column=guess.rule.column)})
        if guess.rule.column in filled
        else guess
        for guess in proposal.guesses
    ]
    other, rows, inputs = (
        proposal.model_copy(update={"guesses": tuple(gaps)}),
        sample_of(table, _ROWS),
        model.manifest.inputs,
    )
    try:
        typical, empty = (run_all([model], each.mapping.apply(rows, inputs))[0] for each in (proposal, other))
        average = averaged(model, owner, proposal.mapping.apply(rows, inputs), filled)
    except (DataError, ModelError):  # the model takes no gaps
        return proposal
    return other if np.square(empty - average).sum() <= np.square(typical - average).sum() else proposal


def averaged(model: Model, owner: Profile, rows: Table, absent: list[str]) -> np.ndarray:
    """The model's outputs, averaged over values of the `absent` columns drawn as the summary has them."""
    random, frame = np.random.default_rng(0), pd.concat([rows.frame] * _DRAWS, ignore_index=True)
    for at, column in enumerate(owner.columns):
        if column.name not in absent:
            continue
        if codes := owner.codes.get(at):
            shares = np.array(list(codes.values())) + 1e-9
            frame[column.name] = random.choice(list(codes), len(frame), p=shares / shares.sum())
        else:
            frame[column.name] = random.choice(owner.plausible(at), len(frame))
    return run_all([model], Table(frame, rows.schema))[0].reshape(_DRAWS, len(rows), -1).mean(axis=0)
