"""The models inside an adapted one: where they are, and how to get them out again."""

from collections.abc import Sequence

from learnmart.data.schema import Label
from learnmart.errors import FormatError
from learnmart.labels.carrying import Inner
from learnmart.models.blueprint import Blueprint
from learnmart.models.model import Model
from learnmart.models.program import identify


def inner_models(model: Model, offered: Sequence[tuple[Model, Sequence[Label]]]) -> tuple[Inner, ...]:
    """Those of the `offered` that `model` uses. Each comes with its classes under the user's names."""
    names = set(_step_names(model))
    return tuple(
        Inner(
            step=name,
            classes=each.manifest.classes,
            read_as=tuple(read_as),
            ref=each.ref,
            license=each.license,
            sources=each.manifest.sources,
        )
        for each, read_as in offered
        if (name := _step_names(each)[-1]) in names
    )


def take_out(model: Model, inner: Inner) -> Model:
    if inner.step not in (names := _step_names(model)):
        raise FormatError(
            "The earlier answers do not fit the earlier model. Move them away to go on without."
        )
    blueprint = Blueprint()
    blueprint.model(model)
    found = blueprint.build(
        list(dict.fromkeys(names)).index(inner.step),
        task="classification" if inner.classes else "regression",
        classes=inner.classes,
        sources=inner.sources,
    )
    return found.replace(ref=inner.ref, license=inner.license)


def depth(model: Model) -> int:
    """The most graphs on any way through the model. Each adaptation adds one."""
    depths: list[int] = []
    for step in model.manifest.steps:
        depths.append(max((depths[earlier] for earlier in step.inputs), default=0) + (step.op == "graph"))
    return depths[-1]


def _step_names(model: Model) -> list[str]:
    names: list[str] = []
    for step in model.manifest.steps:
        names.append(identify(step, names))
    return names
