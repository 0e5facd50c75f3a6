"""Predict with several learnwares and no labels, by weighted averaging or by routing each row."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from scipy.special import softmax

from learnmart.data.labels import as_labels
from learnmart.data.schema import Label, Schema, Task, label_key
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import encoder_in
from learnmart.errors import UsageError
from learnmart.models.model import Model, dataset_for, encoders_of, run_all
from learnmart.search.routing import Router
from learnmart.specs.specification import Specification

Rule = Literal["auto", "average", "route"]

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
    query: Specification | None = None,
    encoder: Encoder | Sequence[Encoder] | None = None,
) -> "Mixture":
    """One predictor from several models, whose classes are aligned by name.

    "average" weighs every row alike. "route" is the job selector: each row goes to the member whose
    specification explains it best. "auto" shares each row among the members by how well they explain it, and
    favours the classes that are common in `query`, the user's specification; where the members'
    specifications are missing or cannot be compared, it averages. `encoder` is the one behind the
    specifications, or all of `market.encoders()`; it is needed if it is neither built in nor in a model.
    """
    if rule not in get_args(Rule):
        raise UsageError(f"There is no rule {rule!r}. Choose from {', '.join(get_args(Rule))}.")
    if not models:
        raise UsageError("A mixture needs at least one model. Search a market for some.")
    shares = np.ones(len(models)) if weights is None else np.array(weights, dtype=float)
    if shares.shape != (len(models),) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise UsageError(f"Give {len(models)} weights, one for each model, none negative and not all zero.")
    if len({(model.manifest.inputs.kind, model.manifest.task) for model in models}) > 1:
        raise UsageError("These models differ in their kind of data or their task. Mix ones that agree.")
    held = [encoder] if isinstance(encoder, Encoder) else list(encoder or ())
    members = [model for model, share in zip(models, shares, strict=True) if share > 0]
    return Mixture(members, shares[shares > 0] / shares.sum(), rule, query, held)


class Mixture:
    """Predicts as a model does. `mix` makes one."""

    def __init__(
        self,
        models: Sequence[Model],
        weights: np.ndarray,
        rule: Rule,
        query: Specification | None,
        held: Sequence[Encoder],
    ) -> None:
        self.models, self.weights, self.rule = tuple(models), weights, rule
        manifests = [model.manifest for model in models]
        columns = {column.key: column for each in reversed(manifests) for column in each.inputs.columns}
        inputs = Schema(kind=manifests[0].inputs.kind, columns=tuple(columns.values()))
        self.manifest = Outline(inputs, manifests[0].task, all_classes([each.classes for each in manifests]))

        stored = [model.specification for model in models if model.specification]
        usable = rule != "average" and len(stored) == len(models)
        self._router = Router.of(list(map(Specification.from_bytes, stored)), inputs) if usable else None
        self._encoder = None
        if self._router and len(models) > 1:
            found = encoder_in(self._router.space, [*held, *encoders_of(models)])
            self._encoder = found and found.for_inputs(self._router.inputs)
        if rule == "route" and len(models) > 1 and self._encoder is None:
            raise UsageError(
                "Routing needs every model's specification, all from one encoder that is at hand. "
                "Load the models from one market, or use the rule 'average'."
            )
        self._odds = (
            self._router.class_odds(query, weights) if self._router and query and rule == "auto" else {}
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
        if self._router is None or self._encoder is None:
            return np.tile(self.weights, (len(data), 1))
        claims = [self._router.claims(self._encoder.encode(chunk)) for chunk in data.chunks(_ROWS_AT_ONCE)]
        return share_out(np.concatenate(claims), self.weights, self.rule)

    def _outputs(self, X: Any) -> np.ndarray:
        data = dataset_for(X, self.manifest.inputs)
        classes = [model.manifest.classes for model in self.models]
        return combine(run_all(self.models, data), classes, self.responsibilities(data), self._odds)


def all_classes(classes: Sequence[Sequence[Label]]) -> tuple[Label, ...]:
    """Every class once, sorted, as the first model that has it spells it."""
    spelled = {label_key(label): label for own in reversed(classes) for label in own}
    return tuple(sorted(spelled.values(), key=lambda label: (isinstance(label, str), label)))


def share_out(claims: np.ndarray, weights: np.ndarray, rule: Rule) -> np.ndarray:
    """Members' says (rows, members) from their claims on each row and their weights."""
    if rule == "average":
        return np.tile(weights, (len(claims), 1))
    posterior = claims + np.log(weights)
    return np.eye(len(weights))[posterior.argmax(axis=1)] if rule == "route" else softmax(posterior, axis=1)


def combine(
    outputs: Sequence[np.ndarray],
    classes: Sequence[Sequence[Label]],
    says: np.ndarray,
    odds: Mapping[str, float],
) -> np.ndarray:
    """The members' outputs in the order of `all_classes`, weighed row by row and then class by class."""
    places = {label_key(label): place for place, label in enumerate(all_classes(classes))}
    total = np.zeros((len(says), len(places) or 1))
    for output, own, say in zip(outputs, classes, says.T, strict=True):
        total[:, [places[label_key(label)] for label in own] or [0]] += output * say[:, None]
    if odds and places:
        total *= [odds.get(key, 1.0) for key in places]
        total /= total.sum(axis=1, keepdims=True)
    return total
