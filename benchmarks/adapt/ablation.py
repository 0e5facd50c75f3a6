"""What each part of the learner is worth: the tuning tasks' scores with that part taken out.

    python -m benchmarks.adapt.ablation DATA

Every variant gets the answers that the whole learner asked for. Changes are in points, or in percent of the
RMSE, and are averaged over 0, 10, 30 and 100 labels.
"""

import warnings
from collections.abc import Iterator
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.adapt import tasks
from benchmarks.adapt.models import BUDGETS, Trial
from benchmarks.environment import use_light_encoders
from learnmart import LearnmartWarning
from learnmart.learn.assessment import first
from learnmart.learn.auto import Auto


def _none(*_) -> None:
    return None


WITHOUT = {
    "class centres": ("experts.Centres", _none),
    "trees": ("learners.trees.Trees.of", _none),
    "keywords": ("learners.keywords.Keywords.of", _none),
    "the kernel on the models' outputs": ("correction.OUTPUTS_SHARE", 1e-9),
    "weights for groups of kernels": ("weighing.BOOST", 1.0),
    "trust by agreement among the models": ("experts.LEAST_AGREEMENT", 1e3),
    "trying each model alone": ("experts.SINGLE", 1e-30),
    "trying the priors surer and shyer": ("likelihoods.Probabilities.slopes", {1.0: 1.0}),
    "caution on rare classes": ("correction.MOST_CAUTION", 0.0),
    "the share of the vote that centres leave": ("experts.KEPT", 0.0),
}


def changes(trial: Trial) -> Iterator[tuple[str, float]]:
    problem, test = trial.problem()
    *_, (_, answers) = trial.label(Auto(problem))

    def scores() -> np.ndarray:
        learner = Auto(problem)
        found = np.array([trial.score(learner.fit(first(answers, each)).outputs(test)) for each in BUDGETS])
        return 100 * (found if trial.task.classes else -np.log(found))

    whole = scores()
    for part, (name, value) in WITHOUT.items():
        with mock.patch(f"learnmart.learn.{name}", value):
            yield part, float(np.mean(scores() - whole))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    options, lines = parser.parse_args(), []
    warnings.simplefilter("ignore", LearnmartWarning)
    use_light_encoders()
    for (family, _), build in tasks.tuning(options.data).items():
        task = build()
        for seed in range(options.seeds):
            lines += [(family, *each) for each in changes(Trial(family, task, seed))]
    found = pd.DataFrame(lines, columns=["family", "without", "change"])
    table = found.pivot_table("change", "without", "family", sort=False).round(2)
    table.to_csv(common.RESULTS / "data" / "adapt-ablation.csv")
    print(common.markdown_table(["Without", *table], table.itertuples()))


if __name__ == "__main__":
    main()
