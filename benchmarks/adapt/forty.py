"""Forty picture classes that no generator saw: do the first ten hits and ten labels match the best model?"""

import itertools

import numpy as np

from benchmarks import common
from benchmarks.adapt.pictures import PictureMarket, draw, rows_of
from learnmart.learn.auto import Auto
from learnmart.learn.pool import Pool

MODELS, USERS = 600, 300
BUDGETS = (0, 5, 10)


def main() -> None:
    folder = common.parser(__doc__).parse_args().data
    features, labels = common.image_features(folder, "tiny-imagenet")
    test_features, test_labels = common.image_features(folder, "tiny-imagenet", "test")
    rng = np.random.default_rng(0)
    # The first ten classes are those on which settings were chosen.
    pairs = list(itertools.combinations(np.unique(labels)[10:].tolist(), 2))
    market = PictureMarket(
        features, labels, [pairs[n] for n in rng.choice(len(pairs), MODELS, replace=False)], rng
    )
    weights = np.concatenate([model.coef_ for model in market.models], dtype=np.float32)
    biases = np.concatenate([model.intercept_ for model in market.models], dtype=np.float32)
    says_second = (test_features @ weights.T + biases > 0).T

    scores: dict[str, list[float]] = {}
    for user in range(USERS):
        classes = pairs[rng.integers(len(pairs))]
        rows, tested = draw(labels, classes, "user", rng), np.isin(test_labels, classes)
        truth, test_truth = labels[rows] == classes[1], test_labels[tested] == classes[1]
        hits = market.search(features[rows])
        by_position = (says_second[:, tested] == test_truth).mean(axis=1)
        # The best of 600 on a hundred test pictures is partly luck, so a second choice never sees them.
        others = np.concatenate([rows_of(labels, name, "user") for name in classes])
        chosen = (
            ((labels[others] == classes[1]) == (features[others] @ weights.T + biases > 0).T)
            .mean(axis=1)
            .argmax()
        )
        found = {
            "Best single model, picked on the test pictures": by_position.max(),
            "Best single model, picked on 600 other labelled pictures": by_position[chosen],
            "First hit": by_position[hits[0]],
        }
        for title, keys, named in (
            ("Ten hits", hits, True),
            ("Ten unnamed hits", hits, False),
            ("No models", [], True),
        ):
            outputs, test_outputs = (
                [market.models[key].predict_proba(part) for key in keys]
                for part in (features[rows], test_features[tested])
            )
            pool = Pool(features[rows], outputs, [market.classes(key, named) for key in keys], user)
            strategy, answers, test = (
                Auto(pool, classes),
                {},
                pool.describe(test_features[tested], test_outputs),
            )
            for budget in BUDGETS:
                while len(answers) < budget:
                    answers |= {row: int(truth[row]) for row in strategy.choose(answers, (), 1)}
                right = strategy.fit(answers).scores(test).argmax(axis=1) == test_truth
                found[f"{title}, {budget} labels"] = right.mean()
        for title, score in found.items():
            scores.setdefault(title, []).append(score)
    lines = ([title, np.mean(each), 1.96 * np.std(each) / USERS**0.5] for title, each in scores.items())
    print(common.markdown_table(["Method", "Accuracy", "95% margin"], lines))


if __name__ == "__main__":
    main()
