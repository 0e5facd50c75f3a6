"""Models fitted to a user's table by a mapping."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table
from learnmart.data.mapping import ColumnMapping
from learnmart.data.names import list_names
from learnmart.data.schema import Column, Schema, name_key
from learnmart.errors import DataError, LearnmartWarning, ModelError, UsageError
from learnmart.learn.features import MIN_ROWS
from learnmart.mapping.files import read_map
from learnmart.mapping.profiles import Profile
from learnmart.mapping.proposal import Proposal, propose
from learnmart.mapping.tables import model_profile, table_profile
from learnmart.models.model import Model, dataset_for, run_all
from learnmart.specs.specification import Specification
from learnmart.storage import PathLike

MappingChoice = ColumnMapping | PathLike | None


class Candidate(NamedTuple):
    """A model that takes the user's table, and how it was made to."""

    model: Model
    proposal: Proposal
    second_choice: bool = False


def propose_mapping(model: Model, X: Any, mapping: MappingChoice = None) -> Proposal:
    """How the columns of `X` could become the model's. The rules in `mapping` are kept as they are."""
    if model.manifest.inputs.kind != "table":
        raise UsageError("Only a model of tables has columns to map. This one takes its data as it is.")
    table = dataset_for(X, model.manifest.inputs)
    assert isinstance(table, Table)
    return _proposal(model, table_profile(table), _checked(mapping, [model], table))


def apply_mapping(model: Model, mapping: ColumnMapping | PathLike) -> Model:
    """The same model, taking the user's columns. `mapping` may be a file from `learnmart map`."""
    rules = _checked(mapping, [model], None)
    inputs = rules.reads(model.manifest.inputs)
    if not inputs.columns:
        raise UsageError("The mapping leaves the model no column at all. Name at least one with `from`.")
    if not any(rule.changes for rule in rules.rules):
        return model
    steps = [
        step.model_copy(update={"mapping": step.mapping.after(rules, read.columns)})
        if (read := step.takes())
        else step
        for step in model.manifest.steps
    ]
    # The owner's specification and score are of the owner's columns.
    return model.replace(inputs=inputs, steps=steps, specification=None, score=None, agreement=None)


def candidates_for(
    models: Sequence[Model | Candidate], data: Dataset, mapping: MappingChoice
) -> list[Candidate]:
    """Each model as it can run on `data`, under each mapping that the labels may choose."""
    if mapping is not None and not isinstance(data, Table):
        raise UsageError("Only a table has columns to map. Leave the mapping out.")
    if column := free_text_column(data.schema):
        models = [_on_column(each, column) if isinstance(each, Model) else each for each in models]
    tabular = [each for each in models if isinstance(each, Model) and each.manifest.inputs.kind == "table"]
    mapped = {}
    if isinstance(data, Table) and tabular:
        # An adapted model may be published, and then names nothing that only a row or two hold.
        given, user = _checked(mapping, tabular, data), table_profile(data, MIN_ROWS)
        mapped = {model: _candidates(model, _proposal(model, user, given)) for model in tabular}
    found: list[Candidate] = []
    for each in models:
        found += [each] if isinstance(each, Candidate) else mapped.get(each, [Candidate(each, Proposal())])
    # Rank stands for trust, and a second choice must earn its say from the labels.
    return sorted(found, key=lambda each: each.second_choice)


def free_text_column(inputs: Schema) -> Column | None:
    """The column that a model of text would read: a table's only one of free text."""
    prose = [column for column in inputs.columns if column.type == "text"]
    return prose[0] if len(prose) == 1 else None


def _on_column(model: Model, column: Column) -> Model | Candidate:
    """A model of text as one of tables. Any other stays as it is."""
    if model.manifest.inputs.kind != "text":
        return model
    steps = [
        step.model_copy(update={"column": column}) if step.takes() else step for step in model.manifest.steps
    ]
    inputs = Schema(kind="table", columns=(column,))
    return Candidate(model.replace(inputs=inputs, steps=steps, specification=None), Proposal())


def _candidates(model: Model, proposal: Proposal) -> list[Candidate]:
    if not proposal.related and proposal.absent:
        message = (
            f"Leaving out {model.ref or 'a model'}: the data lacks {list_names(proposal.absent)}, so it "
            "seems to be of another subject. If it is not, name the columns with `learnmart map`."
        )
        warnings.warn(message, LearnmartWarning, stacklevel=4)
        return []
    inputs = model.manifest.inputs
    usable = [each for each in proposal.candidates() if each.reads(inputs).columns]
    return [Candidate(apply_mapping(model, each), proposal, place > 0) for place, each in enumerate(usable)]


def _proposal(model: Model, user: Profile, given: ColumnMapping) -> Proposal:
    own = Specification.from_bytes(model.specification) if model.specification else None
    owner, inputs = model_profile(model, own), model.manifest.inputs
    try:
        run_all([model], Table(pd.DataFrame(np.nan, [0], [column.name for column in inputs.columns]), inputs))
    except (DataError, ModelError):
        owner = replace(owner, takes_gaps=False)
    return propose(owner, user, given)


def _checked(choice: MappingChoice, models: Sequence[Model], table: Table | None) -> ColumnMapping:
    if isinstance(choice, str | os.PathLike):
        choice = read_map(choice)[0]
    if not isinstance(choice, ColumnMapping | None):
        raise UsageError(f"A {type(choice).__name__} is no mapping. Give a ColumnMapping or a file's name.")
    mapping = choice or ColumnMapping()
    names = {column.key: column.name for model in models for column in model.manifest.inputs.columns}
    if strays := [rule.column for rule in mapping.rules if name_key(rule.column) not in names]:
        raise DataError(
            f"The mapping is for {list_names(strays)}, which the model does not take. Its columns are "
            f"{list_names(list(names.values()), 20)}. Correct the names, or run `learnmart map` again."
        )
    if table is not None:
        table.require(
            [Column(name=rule.source, type="text") for rule in mapping.rules if rule.source is not None]
        )
    return mapping
