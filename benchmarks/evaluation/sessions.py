"""A labelling session's intervals, against the model's score on rows that were never in its pool."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import common
from benchmarks.evaluation import tasks
from learnmart import ActiveReuse
from learnmart.data.tasks import TASKS
from learnmart.evaluation.scoring import evaluate_model
from learnmart.learn.advice import advise
from learnmart.learn.assessment import random_rows
from learnmart.learn.estimates import Evidence

POOL_ROWS, BATCH, LEVELS = 800, 3, (0.9, 0.95)
ASSESSED, ADVISED = (30, 90), 60


def run(options: Namespace) -> None:
    lines = []
    for (family, _), build in (tasks.tuning if options.tuning else tasks.reported)(options.data).items():
        task = build()
        for seed in range(options.repeats or 12):
            lines += [line | {"family": family} for line in _session(task, seed)]
    found = pd.DataFrame(lines)
    found.to_csv(common.scratch("evaluation") / "sessions.csv")
    plain = found[found["old"].notna()]
    header = ["Labels", "Coverage", "Width", "Random rows alone: coverage", "Width", "Narrower by"]
    for level in LEVELS:
        print(f"\nAccuracy and MAE, nominal {level:.0%}\n")
        own = plain[plain["level"] == level]
        groups = [
            *own.groupby(["family", "labels"]),
            *own[own["metric"] == "accuracy"].assign(family="All classifiers").groupby(["family", "labels"]),
        ]
        print(common.markdown_table(["Tasks", *header], (_compared(*each) for each in groups)))
    print("\nOther metrics, nominal 90%: coverage (width, share of runs with an estimate)\n")
    others = found[found["old"].isna() & (found["level"] == 0.9)].groupby(["metric", "family", "labels"])
    cells = others.apply(
        lambda g: f"{g['held'].mean():.0%} ({g['width'].mean():.2f}, {g['width'].notna().mean():.0%})"
    )
    print(common.markdown_table(["Metric", "Tasks", *ASSESSED], cells.unstack().reset_index().to_numpy()))
    print(f"\nThe advice at {ADVISED} labels, and the gain in the default metric by {ASSESSED[-1]}\n")
    advised = found.dropna(subset="gain").groupby(["family", "stop"])["gain"].agg(["size", "mean"])
    print(common.markdown_table(["Tasks", "Stop", "Runs", "Gain"], advised.reset_index().to_numpy()))
    print("\nThe adapted regression's 90% prediction intervals hold\n")
    print(found.groupby("labels")["inside"].mean().dropna().round(3).to_dict())


def _compared(key: tuple, runs: pd.DataFrame) -> list:
    width, old = runs["width"].mean(), runs["old"].mean()
    return [
        *key,
        f"{runs['held'].mean():.1%}",
        width,
        f"{runs['old_held'].mean():.1%}",
        old,
        f"{1 - width / old:.0%}",
    ]


def _session(task: tasks.Task, seed: int) -> Iterator[dict]:
    order = np.random.default_rng(seed).permutation(len(task.labels))
    pool, test = np.split(order, [min(POOL_ROWS, len(order) // 2)])
    kind = "classification" if task.classes else "regression"
    reuse = ActiveReuse(
        task.data.take(pool),
        task.models,
        classes=task.classes,
        task=kind,
        seed=seed,
        encoder=task.encoder or tasks.plain_encoder(task.data),
    )
    truth, rows = task.labels[pool].tolist(), task.data.take(test)
    for count in sorted([*ASSESSED, ADVISED]):
        while reuse.labels_used < count:
            reuse.tell({row: truth[row] for row in reuse.ask(BATCH)})
        _, _, assessor, answers, _ = reuse._learner.learning(reuse._journal.read())
        target = reuse.target
        actual = evaluate_model(reuse.model(), rows, task.labels[test], positive=target.positive)
        if count == ADVISED:
            stop = advise(answers, target, target.classes, assessor.recent_change(answers, target), False)[0]
            then = target.metric, getattr(actual, target.metric)
            continue
        if count > ADVISED:
            gain = getattr(actual, then[0]) - then[1]
            yield {"stop": stop, "gain": gain if task.classes else -gain / then[1]}
        if not task.classes:
            yield {"labels": count, "inside": actual.coverage[0.9]}
        evidence = assessor.evidence(answers, random_rows(reuse._learner.pool, answers, ()))
        for metric in TASKS[kind].metrics:
            value = getattr(actual, metric)
            for level in LEVELS if metric in ("accuracy", "mae") else LEVELS[:1]:
                line = {"labels": count, "metric": metric, "level": level}
                if estimate := assessor.estimate(answers, (), target, level, metric):
                    low, high = estimate.low, estimate.high
                    line |= {
                        "held": float(low <= value <= high),
                        "width": high - low,
                        "error": estimate.value - value,
                    }
                if metric in ("accuracy", "mae"):
                    low, high = _from_random_rows(evidence, level)
                    line |= {"old_held": float(low <= value <= high), "old": high - low}
                yield line


def _from_random_rows(evidence: Evidence, level: float) -> tuple[float, float]:
    """The interval of learnmart 0.1: Clopper and Pearson's, or Student's on the logarithm of the error."""
    scores, truth = evidence.labelled[evidence.drawn], evidence.truth[evidence.drawn]
    if scores.shape[1] > 1:
        return stats.binomtest(int((scores.argmax(axis=1) == truth).sum()), len(truth)).proportion_ci(level)
    errors = np.abs(scores[:, 0] - truth)
    step = stats.t.ppf((1 + level) / 2, len(errors) - 1) / np.sqrt(len(errors))
    below, above = np.exp(step * np.maximum(errors.std(ddof=1) / errors.mean(), [1.0, 1.5]))
    return errors.mean() / below, errors.mean() * above
