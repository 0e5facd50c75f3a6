"""The methods. Each turns a trial into one result for each budget: its test predictions and CPU seconds."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.empty_market import scripts, session, vectors
from benchmarks.empty_market.tasks import Task, Trial
from learnmart.data.dataset import as_dataset
from learnmart.encoders.registry import choose_encoder

ROOT = Path(__file__).parents[2]
SETFIT_BODIES = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
# glibc otherwise returns each step's tensors to the system, and page faults take much of SetFit's time.
KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**33),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


@dataclass(frozen=True)
class Method:
    """A way to spend labels.

    `budgets` gives none for a task that it does not apply to. `charged` names the parts of a trial whose
    encoding its own clock misses.
    """

    title: str
    run: Callable[[Trial, tuple[int, ...], Namespace], list[dict]]
    budgets: Callable[[Task], tuple[int, ...]]
    charged: tuple[str, ...] = ("pool", "test")
    reads_names: bool = False


def _script(
    script: scripts.Script, source: str, trial: Trial, budgets: tuple[int, ...], _options: Namespace
) -> list[dict]:
    task, started = trial.task, time.process_time()
    if source == "tfidf":
        features = task.words.features(trial.rows(trial.pool), trial.rows(trial.test), task.c, trial.seed)
        preparing = time.process_time() - started
    else:
        rows, preparing = vectors.of_rows(trial), 0.0
        names = vectors.of_texts(task, _as_words(trial.names)) if source == "names" else None
        features = scripts.Features(rows[trial.pool], rows[trial.test], task.c, names)
        features = features.centred() if task.centred else features
    results = []
    for budget in budgets:
        started = time.process_time()
        predicted = script(features, trial.labels[trial.pool], budget, trial.seed)
        results.append({"predicted": predicted, "seconds": preparing + time.process_time() - started})
    return results


def _ours(trial: Trial, budgets: tuple[int, ...], _options: Namespace) -> list[dict]:
    job = _session_job(trial, budgets)
    # Where learnmart chooses another encoder, such as words, its own clock covers the encoding.
    cached = choose_encoder(as_dataset(job["pool"])).name == trial.task.encoder
    if cached:
        vectors.of_rows(trial)
    return [result | {"cached": cached} for result in session.label(**job)]


def _released(trial: Trial, budgets: tuple[int, ...], options: Namespace) -> list[dict]:
    job = _session_job(trial, budgets) | {"pictures": trial.task.encoder == "dinov2"}
    with tempfile.TemporaryDirectory() as folder:
        for part in ("pool", "test") if job["pictures"] else ():
            for place, picture in enumerate(job[part]):
                job[part][place] = f"{part}-{place}.bmp"
                picture.save(Path(folder, job[part][place]))
        source = {"PYTHONPATH": str(options.released.resolve() / "src")}
        return _elsewhere(Path(sys.executable), "session", job, Path(folder), source)


def _setfit(trial: Trial, budgets: tuple[int, ...], options: Namespace) -> list[dict]:
    job = _session_job(trial, budgets) | {
        "answers": trial.labels[trial.pool].tolist(),
        "names": _as_words(trial.names) if trial.task.naming == "true" else None,
        "body": SETFIT_BODIES[trial.task.encoder],
        "c": trial.task.c,
    }
    with tempfile.TemporaryDirectory() as folder:
        return _elsewhere(options.setfit.absolute(), "setfit_worker", job, Path(folder), KEEP_MEMORY)


def _session_job(trial: Trial, budgets: tuple[int, ...]) -> dict:
    return {
        "pool": trial.rows(trial.pool),
        "answers": np.take(trial.names, trial.labels[trial.pool]).tolist(),
        "test": trial.rows(trial.test),
        "names": trial.names,
        "budgets": budgets,
        "seed": trial.seed,
    }


def _elsewhere(python: Path, module: str, job: dict, folder: Path, variables: dict[str, str]) -> list[dict]:
    (folder / "job.json").write_text(json.dumps(job))
    command = [python, "-m", f"{__package__}.{module}", folder]
    subprocess.run(command, cwd=ROOT, env=os.environ | variables, stdout=sys.stderr, check=True)
    return json.loads((folder / "result.json").read_bytes())


def _as_words(names: list[str]) -> list[str]:
    return [re.sub(r"[\W_]+", " ", name) for name in names]


def _every(task: Task) -> tuple[int, ...]:
    return _unlabelled(task) + task.budgets


def _labelled(task: Task) -> tuple[int, ...]:
    return task.budgets


def _named(task: Task) -> tuple[int, ...]:
    return _labelled(task) if task.encoder != "dinov2" and task.naming != "numbers" else ()


def _unlabelled(task: Task) -> tuple[int, ...]:
    return (0,) if _named(task) else ()


def _long(task: Task) -> tuple[int, ...]:
    return task.budgets if task.words else ()


def _affordable(task: Task) -> tuple[int, ...]:
    """SetFit takes minutes a run. With wrong names a user would leave the names out, as with numbers."""
    if task.encoder == "dinov2" or task.naming == "shuffled":
        return ()
    return (100, 300) if task.subset == "clinc" else (30,)


METHODS = {
    "ours": Method("learnmart", _ours, _every, reads_names=True),
    "name": Method(
        "Nearest name", partial(_script, scripts.nearest_name, "names"), _unlabelled, reads_names=True
    ),
    "script": Method("The script", partial(_script, scripts.k_means, "rows"), _labelled),
    "uncertainty": Method(
        "The script, uncertainty", partial(_script, scripts.uncertainty, "rows"), _labelled
    ),
    "script-names": Method(
        "The script, names", partial(_script, scripts.k_means, "names"), _named, reads_names=True
    ),
    "uncertainty-names": Method(
        "The script, names, uncertainty",
        partial(_script, scripts.uncertainty, "names"),
        _named,
        reads_names=True,
    ),
    "tfidf": Method("TF-IDF", partial(_script, scripts.k_means, "tfidf"), _long, ()),
    "tfidf-uncertainty": Method(
        "TF-IDF, uncertainty", partial(_script, scripts.uncertainty, "tfidf"), _long, ()
    ),
    "released": Method("learnmart at fa7b072", _released, _labelled, ()),
    "setfit": Method("SetFit", _setfit, _affordable, ("pool",), reads_names=True),
}
