"""Predict with several learnwares and no labels, by weighted averaging or by routing each row."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from scipy.special import logsumexp, softmax

from learnmart.data.dataset import Dataset
from learnmart.data.labels import as_labels
from learnmart.data.schema import Label, Schema, Task, label_key
from learnmart.errors import UsageError
from learnmart.models.encoder import DEFAULT_SPACE, ImageEncoder, default_encoder
from learnmart.models.model import Model, dataset_for, run_all
from learnmart.specs.encoders import row_encoder
from learnmart.specs.entries import cut, mean_noise
from learnmart.specs.specification import Specification, column_keys

Rule = Literal["auto", "average", "route"]

# A class mean's claim on a row falls by a factor of e with each such step of squared distance.
TEMPERATURE = 0.05
_ROWS_AT_ONCE = 1024


class Outline(NamedTuple):
    """What a mixture takes and gives, under the names that a model's manifest uses."""

    inputs: Schema
    task: Task
    classes: tuple[Label, ...]


def mix(
    models: Sequence[Model],
    weights: Sequence[float] | None = None,
    *,
    rule: Rule = "auto",
    encoder: ImageEncoder | None = None,
) -> "Mixture":
    """One predictor from several models, whose classes are aligned by name.

    "average" weighs every row alike. "route" is the job selector: each row goes to the member whose
    specification explains it best. "auto" shares each row among the members in proportion to how well they
    explain it, and averages where their specifications are missing or cannot be compared.
    `encoder` is the one behind image specifications, if it is neither the default nor part of a model.
    """
    if rule not in get_args(Rule):
        raise UsageError(f"There is no rule {rule!r}. Choose from {', '.join(get_args(Rule))}.")
    if not models:
        raise UsageError("A mixture needs at least one model. Search a market for some.")
    shares = np.ones(len(models)) if weights is None else np.array(weights, dtype=float)
    if shares.shape != (len(models),) or not (np.isfinite(shares).all() and shares.min() >= 0 < shares.sum()):
        raise UsageError(f"Give {len(models)} weights, one for each model, none negative and not all zero.")
    if len({(model.manifest.inputs.kind, model.manifest.task) for model in models}) > 1:
        raise UsageError("These models differ in their kind of data or their task. Mix ones that agree.")
    members = [model for model, share in zip(models, shares, strict=True) if share > 0]
    return Mixture(members, shares[shares > 0] / shares.sum(), rule, encoder)


class Mixture:
    """Predicts as a model does. `mix` makes one."""

    def __init__(
        self, models: Sequence[Model], weights: np.ndarray, rule: Rule, encoder: ImageEncoder | None
    ) -> None:
        self.models, self.weights, self.rule = tuple(models), weights, rule
        manifests = [model.manifest for model in models]
        columns = {column.key: column for each in reversed(manifests) for column in each.inputs.columns}
        inputs = Schema(kind=manifests[0].inputs.kind, columns=tuple(columns.values()))
        classes = all_classes([each.classes for each in manifests])
        self.manifest = Outline(inputs, manifests[0].task, classes)
        self._claims = None if rule == "average" or len(models) == 1 else _router(models, inputs, encoder)
        if rule == "route" and len(models) > 1 and self._claims is None:
            raise UsageError(
                "Routing needs every model's specification, all from one encoder that is at hand. "
                "Load the models from one market, or use the rule 'average'."
            )

    @property
    def classes_(self) -> np.ndarray:
        if not self.manifest.classes:
            raise AttributeError("A mixture of regression models has no classes. Use predict.")
        kinds = set(map(type, self.manifest.classes))
        return np.array(self.manifest.classes, dtype=object if str in kinds or len(kinds) > 1 else None)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row or, for a regression, its value."""
        outputs = self._outputs(X)
        return self.classes_[outputs.argmax(axis=1)] if self.manifest.classes else outputs[:, 0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of `classes_`."""
        if not self.manifest.classes:
            raise UsageError("A mixture of regression models has no probabilities. Use predict.")
        return self._outputs(X)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy or, for a regression, R² on these rows."""
        from sklearn.metrics import accuracy_score, r2_score

        predicted = self.predict(X)
        truth = as_labels(y, len(predicted))
        if not self.manifest.classes:
            return float(r2_score(truth, predicted))
        return float(accuracy_score(*(list(map(label_key, each.tolist())) for each in (truth, predicted))))

    def responsibilities(self, X: Any) -> np.ndarray:
        """Each member's say in each row; a row's says add up to one."""
        data = dataset_for(X, self.manifest.inputs)
        if self._claims is None:
            return np.tile(self.weights, (len(data), 1))
        return share_out(
            np.concatenate(list(map(self._claims, data.chunks(_ROWS_AT_ONCE)))), self.weights, self.rule
        )

    def _outputs(self, X: Any) -> np.ndarray:
        data = dataset_for(X, self.manifest.inputs)
        classes = [model.manifest.classes for model in self.models]
        return combine(run_all(self.models, data), classes, self.responsibilities(data))


def all_classes(classes: Sequence[Sequence[Label]]) -> tuple[Label, ...]:
    """Every class once, sorted, as the first model that has it spells it."""
    spelled = {label_key(label): label for own in reversed(classes) for label in own}
    return tuple(sorted(spelled.values(), key=lambda label: (isinstance(label, str), label)))


def claims(rows: np.ndarray, specification: Specification, places: np.ndarray | None = None) -> np.ndarray:
    """How well the specification's classes explain each encoded row, as a log-likelihood up to a constant.

    `places` picks the blocks of a table's specification that `rows` have.
    """
    summary = specification.summary
    assert summary is not None
    means = summary.means if places is None else cut(summary.means, places)
    blocks = (len(specification.inputs.columns) if places is None else len(places)) or 1
    lengths = np.vecdot(means, means) / blocks
    privacy = specification.privacy.noise if specification.privacy else 0.0
    # A noisy mean looks farther from every row than its class is.
    errors = mean_noise(lengths, np.array(summary.counts), privacy, means.shape[1] // blocks)
    closeness = 2 * rows @ means.T / blocks - (lengths - errors)
    return logsumexp(closeness / TEMPERATURE + np.log(summary.shares), axis=1)


def share_out(claimed: np.ndarray, weights: np.ndarray, rule: Rule) -> np.ndarray:
    """Members' says (rows, members) from their claims on each row and their weights."""
    if rule == "average":
        return np.tile(weights, (len(claimed), 1))
    posterior = claimed + np.log(weights)
    return np.eye(len(weights))[posterior.argmax(axis=1)] if rule == "route" else softmax(posterior, axis=1)


def combine(
    outputs: Sequence[np.ndarray], classes: Sequence[Sequence[Label]], says: np.ndarray
) -> np.ndarray:
    """The members' outputs, weighed row by row, in the order of `all_classes`."""
    places = {label_key(label): place for place, label in enumerate(all_classes(classes))}
    total = np.zeros((len(says), len(places) or 1))
    for output, own, say in zip(outputs, classes, says.T, strict=True):
        total[:, [places[label_key(label)] for label in own] or [0]] += output * say[:, None]
    return total


def _router(
    models: Sequence[Model], inputs: Schema, encoder: ImageEncoder | None
) -> Callable[[Dataset], np.ndarray] | None:
    """A function from rows to each member's claims on them, if the specifications allow one."""
    specifications = [Specification.from_bytes(each.specification) for each in models if each.specification]
    spaces = [each.summary.space for each in specifications if each.summary and each.kind == inputs.kind]
    if len(spaces) < len(models) or len(set(spaces)) > 1:
        return None
    # Tables are compared over the columns that every member has.
    keys = sorted(set(column_keys(inputs)).intersection(*(column_keys(s.inputs) for s in specifications)))
    places = [np.searchsorted(column_keys(each.inputs), keys) if keys else None for each in specifications]
    shared = Schema(kind=inputs.kind, columns=tuple(each for each in inputs.columns if each.key in keys))
    if inputs.kind == "image":
        known = (each for each in (encoder, *(model.encoder for model in models)) if each is not None)
        encoder = next((each for each in known if each.space == spaces[0]), None)
        encoder = encoder or (default_encoder() if spaces[0] == DEFAULT_SPACE else None)
    if (inputs.kind == "image" and encoder is None) or (inputs.kind == "table" and not keys):
        return None
    rows = row_encoder(shared, encoder)

    def claimed(data: Dataset) -> np.ndarray:
        encoded = rows.encode(data)
        return np.column_stack([claims(encoded, *each) for each in zip(specifications, places, strict=True)])

    return claimed
