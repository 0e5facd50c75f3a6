"""Fine-tune a session's encoder, and add it to the frozen model if held-out answers say that it helps."""

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from learnmart.adapt.months import Previous
from learnmart.adapt.packaging import leanest
from learnmart.adapt.session import Learning, Session
from learnmart.data.tasks import Task
from learnmart.encoders.base import Encoder
from learnmart.encoders.network import NetworkEncoder
from learnmart.errors import UsageError, require_extra
from learnmart.evaluation.metrics import score
from learnmart.labels.pictures import with_blanks
from learnmart.learn.advice import advise_fine_tuning
from learnmart.learn.fine_tuning.lessons import lessons_for
from learnmart.models.blueprint import Blueprint
from learnmart.models.decisions import fit_margins
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model, run_all
from learnmart.progress import announce

HELD_SHARE, FEWEST_HELD, MOST_HELD = 0.2, 25, 500
SHARES = (0.25, 0.5, 0.75, 0.9)
"""What the tuned network may count for. The frozen model stays, for search, drift and later months."""


def can_be_tuned(encoder: Encoder) -> TypeGuard[NetworkEncoder]:
    return isinstance(encoder, NetworkEncoder) and encoder.costly


def encoder_to_tune(encoders: Sequence[Encoder], task: Task) -> NetworkEncoder:
    """The first that can be. Call it before any labelling, so that nobody labels in vain."""
    task.refuse_several("Fine-tuning", "Leave it out")
    if not (networks := [each for each in encoders if can_be_tuned(each)]):
        raise UsageError(
            f"Fine-tuning trains a network for text or pictures, and the encoder {encoders[0].name} is none. "
            "For text or pictures choose another with --encoder; for a table leave fine-tuning out."
        )
    require_extra("torch", "torch", "Fine-tuning")
    return networks[0]


def tuning_advice(now: Learning, encoders: Sequence[Encoder], previous: Previous | None) -> str:
    """A sentence if fine-tuning is likely to help, as it is where it helped last month."""
    # An earlier model that is itself a prior brings its tuned network along.
    if previous and not now.problem.aged and tuned_networks(previous.model.manifest, encoders):
        return "The earlier model was fine-tuned. Add --fine-tune (fine_tune=True) to tune this one too."
    return advise_fine_tuning(now.task, now.assessor, now.answers)


def fine_tuned(model: Model, now: Learning, session: Session, encoder: NetworkEncoder) -> Model:
    """`model`, which is what the session has learnt by `now`, or a better one. It says which."""
    from learnmart.learn.fine_tuning.training import trained_model

    held, data = _held_out(now), with_blanks(session.data)
    now = leanest(now, session.readers)
    task, pool = now.task, now.problem.pool
    hidden = set(pool.duplicate_of[held].tolist())
    taught = {row: truth for row, truth in now.answers.items() if pool.duplicate_of[row] not in hidden}
    if not held or len(set(taught.values())) < 2:
        needs = f"{2 * FEWEST_HELD} answers that are not all the same"
        announce(f"Kept the frozen model: it takes {needs} to train and test a tuned one.", always=True)
        return model
    frozen = now.strategy.fit(now.answers, without=now.answers.keys() - taught.keys())
    lessons = lessons_for(now.problem, frozen, taught, [*held, *now.closed])
    tuned = trained_model(encoder, data, now.problem, frozen, lessons)

    truth, before = np.array([now.answers[row] for row in held]), frozen.outputs(pool.at(held))
    change = run_all([tuned], data.take(held))[0] - before
    share = min(SHARES, key=lambda each: task.loss(before + each * change, truth).mean())
    after = before + share * change
    measured = task.choosing(model.manifest.metric, model.manifest.positive).completed()
    if not _is_better(measured, model.manifest.threshold, truth, before, after):
        return model
    smallest = [model.manifest.smallest_class, now._replace(answers=taught).smallest_class()]
    return _blended(model, tuned, share).replace(
        score=None,
        margins=model.manifest.margins and fit_margins(after[:, 0], truth),
        smallest_class=min(filter(None, smallest)),
    )


def tuned_networks(manifest: Manifest, encoders: Sequence[Encoder]) -> set[str]:
    """The parts that are an encoder's network with other weights, which is one of the very same size."""
    return {
        part
        for each in filter(can_be_tuned, encoders)
        for part, size in manifest.parts.items()
        if part != each.definition.graph and size == len(each.parts[each.definition.graph])
    }


def _is_better(task: Task, threshold: Any, truth: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether the loss fell and the metric is no worse. On so few rows, the metric alone is mostly chance."""
    was, became = (float(score(task, each, task.decide(each, threshold), truth)) for each in (before, after))
    lost, loses = (task.loss(each, truth).mean() for each in (before, after))
    better = loses < lost and (became >= was if task.has_classes else became <= was)
    announce(
        f"Kept the {'fine-tuned' if better else 'frozen'} model. On {len(truth):,} held-out answers, "
        f"tuning took {task.title} from {was:.3g} to {became:.3g}, "
        f"and the loss from {lost:.3g} to {loses:.3g}.",
        always=True,
    )
    if better:
        announce("The session's estimate is the frozen model's; `evaluate` scores this one.", always=True)
    return better


def _held_out(now: Learning) -> list[int]:
    """Distinct answered rows that no prior has learnt, spread over the classes or values; none if few."""
    pool, earlier = now.problem.pool, [row for row in now.answers if row >= now.problem.current]
    distinct = {pool.duplicate_of[row]: row for row in [*earlier, *now.assessor.held_out(now.answers)]}
    if len(distinct) < 2 * FEWEST_HELD:
        return []
    rows = np.random.default_rng(pool.seed).permutation([*distinct.values()]).tolist()
    rows.sort(key=lambda row: now.answers[row])
    count = int(np.clip(HELD_SHARE * len(rows), FEWEST_HELD, MOST_HELD))
    return [rows[int((place + 0.5) * len(rows) / count)] for place in range(count)]


def _blended(model: Model, tuned: Model, share: float) -> Model:
    """The weighted mean of the two, with all else that `model` has."""
    blueprint, manifest = Blueprint(), model.manifest
    both = blueprint.join([blueprint.model(model), blueprint.model(tuned)])
    same = np.eye(manifest.target.width)
    order = [tuned.manifest.classes.index(label) for label in manifest.classes] or [0]
    output = blueprint.linear(both, np.vstack([(1 - share) * same, share * same[:, order]]), dtype=np.float64)
    built = blueprint.build(output, task=manifest.task, classes=manifest.classes)
    manifest = manifest.replace(steps=built.manifest.steps, parts=built.manifest.parts)
    return Model(manifest, built.parts, specification=model.specification, license=model.license)
