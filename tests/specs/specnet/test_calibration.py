from itertools import combinations

import numpy as np
import pytest

from learnmart.data.schema import Schema
from learnmart.errors import LearnmartWarning
from learnmart.search.specnet.calibration import Trial, best_weight, calibrate
from learnmart.search.specnet.corpus import Corpus, CorpusClass
from learnmart.specs.specnet.fusion import Calibration
from learnmart.specs.specnet.pooling import novelty


def trials(summary_error, specnet_error):
    """Searches among five learnwares, of which the first is right."""
    random, wrong = np.random.default_rng(0), np.arange(5) > 0
    return [
        Trial(wrong + summary_error * random.random(5), wrong + specnet_error * random.random(5), 1.0 - wrong)
        for _ in range(100)
    ]


def test_specnet_gets_a_say_only_where_it_helps():
    assert best_weight(trials(summary_error=3, specnet_error=0.1)) > 0
    assert best_weight(trials(summary_error=0.1, specnet_error=0.1)) == 0
    assert best_weight(trials(summary_error=3, specnet_error=1000)) == 0


def test_of_weights_that_do_equally_well_the_least_is_taken():
    # The summary prefers the wrong learnware by 0.02, which SpecNet overrules from a weight of 0.02 on.
    def trial(rows):
        return Trial(np.array([0.02, 0]), np.array([0, 1.0]), np.array([1.0, 0]), rows)

    assert best_weight([trial(30)] * 20) == pytest.approx(0.0316, rel=0.01)
    assert best_weight([trial(200)] * 20) == pytest.approx(0.316, rel=0.01)


@pytest.mark.parametrize("counts", [(15, 15), (60, 60), (54, 6)])
def test_seen_classes_are_told_from_unseen_ones(generator, vector_of, fresh_rows, counts):
    def recognised(digits):
        vectors = [
            vector_of(fresh_rows(dict(zip(pair, counts, strict=True)))) for pair in combinations(digits, 2)
        ]
        return np.mean([generator.calibration.recognises(vector) for vector in vectors])

    assert recognised(range(7)) >= 0.9
    assert recognised(range(7, 10)) == 0


def test_novelty_is_the_gap_to_the_nearest_mix_of_classes():
    classes, means = np.array([[-1.0, 0], [1, 0]]), np.array([[0.8, 0], [0.3, 1], [3, 0]])
    assert [novelty(classes, mean, 0) for mean in means] == pytest.approx([0, 1 / 2, 4 / 5])
    assert novelty(classes, means[1], error=1) == pytest.approx(0)


def noisy_corpus(rows):
    """Six classes that differ in small features, beside large ones that are only noise."""
    random = np.random.default_rng(0)
    features = np.c_[np.repeat(np.eye(6), rows, axis=0) * 0.3, random.normal(0, 0.4, (6 * rows, 6))]
    classes = list(map(CorpusClass.split, np.split(np.arange(6 * rows), 6)))
    return Corpus(Schema(kind="image"), "noisy", features.astype(np.float32), classes)


def test_too_few_rows_to_calibrate_leave_specnet_without_a_say(generator):
    with pytest.warns(LearnmartWarning, match="default search ignores it"):
        result = calibrate(generator.calibrated(Calibration()), noisy_corpus(30))
    assert result.calibration == Calibration()


def test_a_generator_earns_a_say_on_its_own_classes_alone():
    pytest.importorskip("torch")
    from learnmart.search.specnet.fitting import fit_generator

    corpus = noisy_corpus(200)
    calibration = calibrate(fit_generator(corpus, steps=60), corpus).calibration
    assert calibration.seen_weight > 0 == calibration.unseen_weight
