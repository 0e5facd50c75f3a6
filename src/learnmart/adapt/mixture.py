"""Predict with several learnwares and no labels, by weighted averaging or by routing each row."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np

from learnmart.adapt.credits import credits
from learnmart.adapt.mixture_steps import add_gating, add_table_scores, add_weighed, add_word_scores
from learnmart.data.labels import require_distinct
from learnmart.data.schema import Label, label_key
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import encoder_in
from learnmart.encoders.spaces import TABLE_SPACE, TEXT_SPACE
from learnmart.errors import NotFoundError, UsageError
from learnmart.evaluation.estimators import as_model
from learnmart.evaluation.lineage import remember_members
from learnmart.models.blueprint import Blueprint
from learnmart.models.model import Model, dataset_for, encoders_of
from learnmart.models.program import Program, run_programs
from learnmart.models.vocabulary import known_terms
from learnmart.search.mixture_selection import judge_mixture
from learnmart.search.routing import Router
from learnmart.specs.specification import Specification

Rule = Literal["auto", "average", "route"]


def mix(
    models: Sequence[Any],
    weights: Sequence[float] | None = None,
    *,
    X: Any = None,
    rule: Rule = "auto",
    query: Specification | None = None,
    encoder: Encoder | Sequence[Encoder] | None = None,
    allow_unfit: bool = False,
) -> "Mixture":
    """One model from several, whose classes are aligned by name.

    "average" weighs every row alike. "route" is the job selector: each row goes to the member whose
    specification explains it best. "auto" shares each row among the members by how well they explain it, and
    favours the classes that are common in `query`, the user's specification; where the members'
    specifications are missing or cannot be compared, it averages. `encoder` is the one behind the
    specifications, or all of `market.encoders()`; it is needed if it is neither built in nor in a model.
    Members that do not fit `query`, even together, are refused unless you `allow_unfit`.
    A fitted scikit-learn model can be a member, if you give rows `X` on which to check its conversion.
    """
    if rule not in get_args(Rule):
        raise UsageError(f"There is no rule {rule!r}. Choose from {', '.join(get_args(Rule))}.")
    if not models:
        raise UsageError("A mixture needs at least one model. Search a market for some.")
    models = [as_model(each, X) for each in models]
    shares = np.ones(len(models)) if weights is None else np.array(weights, dtype=float)
    if shares.shape != (len(models),) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise UsageError(f"Give {len(models)} weights, one for each model, none negative and not all zero.")
    if len({(model.manifest.inputs.kind, model.manifest.task) for model in models}) > 1:
        raise UsageError("These models differ in their kind of data or their task. Mix ones that agree.")
    models[0].manifest.target.refuse_several(
        "A mixture", "Use one model, or combine them with `learnmart adapt`"
    )
    held = [encoder] if isinstance(encoder, Encoder) else list(encoder or ())
    members = [model for model, share in zip(models, shares, strict=True) if share > 0]
    stored = [(each.specification, each.manifest.inputs) for each in members if each.specification]
    if query and not allow_unfit and len(stored) == len(members):
        fits, reason = judge_mixture(
            query, [(Specification.from_bytes(each), inputs) for each, inputs in stored]
        )
        if not fits:
            raise NotFoundError(
                f"No learnware fits this data, alone or in a mixture. {reason} Adapt one with a few labels "
                "(`learnmart adapt`), or insist with --allow-unfit (allow_unfit=True)."
            )
    mixture = _built(members, shares[shares > 0] / shares.sum(), rule, query, held)
    remember_members(mixture, members)
    return mixture


class _NoProbabilitiesError(UsageError, AttributeError):
    """An AttributeError as well, so that scikit-learn sees that a regression has no `predict_proba`."""


class Mixture(Model):
    """A model that still knows its members. `mix` makes one, and its saved file opens as a plain Model."""

    models: tuple[Model, ...]
    weights: np.ndarray
    rule: Rule
    _gating: tuple[Any, ...] | None

    def responsibilities(self, X: Any) -> np.ndarray:
        """Each member's weight in each row; a row's weights add up to one."""
        data = dataset_for(X, self.manifest.inputs)
        if self._gating is None:
            return np.tile(self.weights, (len(data), 1))
        return np.concatenate(run_programs([Program(self._gating, self.parts)], data, "Routing")[0])

    def replace(self, **changes: Any) -> Self:
        changed = super().replace(**changes)
        vars(changed).update(self._members())
        return changed

    def __reduce__(self) -> tuple[Any, ...]:
        kind, arguments, own = super().__reduce__()
        return kind, arguments, own | self._members()

    def _members(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("models", "weights", "rule", "_gating")}

    def _require_classes(self, wanted: str) -> None:
        if not self.manifest.classes:
            raise _NoProbabilitiesError("A mixture of regression models has no probabilities. Use predict.")


def _built(
    models: Sequence[Model],
    weights: np.ndarray,
    rule: Rule,
    query: Specification | None,
    held: Sequence[Encoder],
) -> Mixture:
    blueprint, manifests = Blueprint(), [model.manifest for model in models]
    outputs = [blueprint.model(model) for model in models]
    stored = [model.specification for model in models if model.specification]
    router = None
    if rule != "average" and len(stored) == len(models):
        router = Router.of(
            list(map(Specification.from_bytes, stored)), blueprint.inputs(blueprint.join(outputs))
        )
    gating_weights = (
        _add_routing(blueprint, models, weights, router, held, rule) if router and len(models) > 1 else None
    )
    if rule == "route" and len(models) > 1 and gating_weights is None:
        raise UsageError(
            "Routing needs every model's specification, all from one encoder that is at hand. "
            "Load the models from one market, or use the rule 'average'."
        )
    odds = router.class_odds(query, weights) if router and query and rule == "auto" else {}
    if classes := all_classes([each.classes for each in manifests]):
        keys = list(map(label_key, classes))
        for at, manifest in enumerate(manifests):
            own = {label_key(label): place for place, label in enumerate(manifest.classes)}
            gains = [odds.get(key, 1.0) * (key in own) for key in keys]
            outputs[at] = blueprint.select(outputs[at], np.array([own.get(key, 0) for key in keys]), gains)
    total = add_weighed(blueprint, outputs, weights if gating_weights is None else gating_weights)
    built = blueprint.build(
        blueprint.probabilities(total, "share") if len(classes) > 1 else total,
        task=manifests[0].task,
        classes=classes,
    )
    mixture = Mixture(built.manifest.replace(**credits(models, weights)), built.parts)
    mixture.models, mixture.weights, mixture.rule = tuple(models), weights, rule
    mixture._gating = None if gating_weights is None else blueprint.program(gating_weights).steps
    return mixture


def _add_routing(
    blueprint: Blueprint,
    models: Sequence[Model],
    weights: np.ndarray,
    router: Router,
    held: Sequence[Encoder],
    rule: Rule,
) -> int | None:
    """The step that gives each member's weight, or None without the encoder of the specifications."""
    encoder = encoder_in(router.space, [*held, *encoders_of(models)])
    slopes, bias, owners = router.linear_claims()
    bias = bias + np.log(weights)[owners]
    if router.space == TABLE_SPACE:
        scores = add_table_scores(blueprint, models, router.inputs, slopes, bias)
    elif encoder is not None and router.space == TEXT_SPACE:
        scores = add_word_scores(blueprint, [known_terms(model) for model in models], encoder, slopes, bias)
    elif encoder is not None and encoder.definition is not None:
        scores = blueprint.linear(blueprint.encoder(encoder), slopes, bias)
    else:
        return None
    return add_gating(blueprint, scores, owners, whole=rule == "route")


def all_classes(classes: Sequence[Sequence[Label]]) -> tuple[Label, ...]:
    """Every class once, sorted, as the first model that has it spells it."""
    for own in classes:
        require_distinct(own)
    spelled = {label_key(label): label for own in reversed(classes) for label in own}
    return tuple(sorted(spelled.values(), key=lambda label: (isinstance(label, str), label)))
