"""A session's intervals and its advice to stop, against the model's score on rows outside its pool."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.adapt import tables
from benchmarks.evaluation import tasks
from learnmart import ActiveReuse
from learnmart.data.dataset import as_dataset
from learnmart.evaluation.scoring import evaluate
from learnmart.learn.advice import advise

POOL_ROWS, ASSESSED, ADVISED = 1_000, (30, 100), (100, 156)
LEAST_GAIN, LEAST_FALL = 0.02, 0.05
"""The advice to stop was wrong if three times the labels gain this much, or cut an error by this share."""


def run(options: Namespace) -> None:
    builders = (tasks.tuning if options.tuning else tasks.reported)(options.data)
    loaded = {name: build() for (_, name), build in builders.items()}
    for name, path in () if options.tuning else tables.TASKS.items():
        frame = common.load(options.data, path).head(tables.MOST_ROWS).drop(columns="group", errors="ignore")
        labels = frame.pop("label").to_numpy(float if name in tables.NUMBERS else str)
        loaded[name] = tasks.Task(as_dataset(frame), labels, [])
    lines, path = [], common.RESULTS / "data" / "evaluation-sessions.csv"
    for seed in range(options.repeats or 3):
        for name, task in loaded.items():
            lines += [{"task": name, "seed": seed} | line for line in _session(task, seed)]
            pd.DataFrame(lines).round(3).to_csv(
                common.scratch("evaluation") / path.name if options.tuning else path, index=False
            )
    found = pd.DataFrame(lines).groupby("claim")["true"].agg(["size", "mean"])
    print(common.markdown_table(["Claim", "Made", "True"], found.itertuples()))


def _session(task: tasks.Task, seed: int) -> Iterator[dict]:
    order = np.random.default_rng(seed).permutation(len(task.labels))
    pool, test = np.split(order, [min(POOL_ROWS, 2 * len(order) // 3)])
    reuse = ActiveReuse(
        task.data.take(pool),
        task.models,
        classes=task.classes,
        task="classification" if task.classes else "regression",
        seed=seed,
        encoder=task.encoder or tasks.plain_encoder(task.data),
        exact=True,
    )
    truth, target = task.labels[pool].tolist(), reuse.target

    def label(count: int) -> None:
        while rows := reuse.ask(common.batch(reuse.labels_used, count)) if reuse.labels_used < count else ():
            reuse.tell({row: truth[row] for row in rows})

    def scores():
        return evaluate(reuse.model(), task.data.take(test), task.labels[test], positive=target.positive)

    # `status` would also work out the estimate's whole history, which takes most of its time.
    for count in ASSESSED:
        label(count)
        now, actual = reuse._now(), scores()
        for metric in dict.fromkeys([target.metrics[0], target.metric]):
            if found := now.assessor.estimate(now.answers, now.marks, now.task, target.choosing(metric)):
                held = found.low <= getattr(actual, metric) <= found.high
                yield {
                    "claim": f"95% interval, {metric}",
                    "labels": count,
                    "true": held,
                    "size": found.high - found.low,
                }
    for count in ADVISED:
        label(count)
        now = reuse._now()
        if advise(target, now.problem, now.assessor, now.answers, target.classes, False, None)[0]:
            before = getattr(scores(), target.metric)
            label(3 * count)
            gain = getattr(scores(), target.metric) - before
            gain, limit = (gain, LEAST_GAIN) if task.classes else (-gain / before, LEAST_FALL)
            yield {"claim": "stopped helping", "labels": count, "true": gain < limit, "size": gain}
            return
