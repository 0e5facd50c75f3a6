import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone

from learnmart import Model, Specification
from learnmart.adapt.mixture import mix
from learnmart.data.dataset import as_dataset
from learnmart.encoders.columns import ColumnEncoder
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import NotFoundError, UsageError
from learnmart.models.predictions import prediction_table
from learnmart.search.routing import Router
from tests.deploy.support import assert_exports
from tests.harness.encoded import claims_on
from tests.models.building import train_model
from tests.specs.samples import patients, spec_of


def learnware(X, labels, **options):
    specification = spec_of(X, labels, **options).to_bytes()
    return train_model(X, labels, **options).replace(specification=specification)


@pytest.fixture(scope="module")
def models():
    """Each is right only at its own site. They spell one class differently, and only one knows the third."""
    (first, first_labels), (second, second_labels) = patients(0, 150), patients(2, 150)
    return learnware(first, first_labels), learnware(second, np.where(second_labels == "ill", "ILL", "cured"))


@pytest.fixture(scope="module")
def both_sites():
    (first, first_labels), (second, second_labels) = patients(0, 100, 1), patients(2, 100, 1)
    return pd.concat([first, second]), [*first_labels, *np.where(second_labels == "ill", "ill", "cured")]


def test_averaging_aligns_classes_by_name(models, both_sites):
    X = both_sites[0]
    mixture = mix(models, [3, 1], rule="average")
    first, second = (pd.DataFrame(model.predict_proba(X), columns=model.classes_) for model in models)
    expected = np.column_stack([second.cured / 4, (3 * first.ill + second.ILL) / 4, 3 * first.well / 4])
    assert mixture.classes_.tolist() == ["cured", "ill", "well"]
    assert mixture.predict_proba(X) == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["auto", "route"])
def test_routing_sends_each_row_to_its_own_sites_model(models, both_sites, rule):
    X, y = both_sites
    mixture = mix(models, rule=rule)
    says = mixture.responsibilities(X.assign(extra=1))
    assert (says.argmax(axis=1) == [0] * 100 + [1] * 100).mean() > 0.95
    assert np.isin(says, [0, 1]).all() == (rule == "route")
    assert mixture.score(X, y) > 0.9 > 0.75 > max(model.score(X, y) for model in models)


def test_the_users_specification_favours_their_common_class(models):
    frame = patients(0, 400, 1, ill=0.05)[0]
    plain, informed = (mix(models, query=query).predict_proba(frame) for query in (None, spec_of(frame)))
    assert informed.sum(axis=1) == pytest.approx(1)
    assert (informed[:, 2] / informed[:, 1] > 2 * plain[:, 2] / plain[:, 1]).all()
    unrelated = spec_of(frame.drop(columns="Age"))
    with pytest.raises(NotFoundError, match="allow_unfit=True"):
        mix(models, query=spec_of(frame.assign(Age=frame["Age"] * 1000)))
    assert np.array_equal(mix(models, query=unrelated, allow_unfit=True).predict_proba(frame), plain)


def test_members_may_read_different_columns(models, both_sites):
    frame, labels = patients(2, 150)
    narrow = learnware(frame.drop(columns="Age"), labels)
    says = mix([narrow, models[0]]).responsibilities(both_sites[0])
    assert (says.argmax(axis=1) == [1] * 100 + [0] * 100).mean() > 0.8


def test_regressions_are_routed_too(both_sites):
    members = [
        learnware(frame, frame.Age * sign + 0.5)
        for sign, frame in [(1, patients(0, 90)[0]), (-1, patients(2, 90)[0])]
    ]
    X = both_sites[0]
    mixture = mix(members)
    assert mixture.score(X, X.Age * np.repeat([1, -1], 100)) > 0.95
    assert not hasattr(mixture, "classes_")
    assert list(prediction_table(mixture, X)) == ["prediction"]
    with pytest.raises(UsageError, match="no probabilities"):
        mixture.predict_proba(X)


def test_pictures_are_routed_with_the_models_own_encoder_and_keep_their_labels_type():
    random = np.random.default_rng(0)
    labels = np.arange(120) % 4
    pictures = (random.random((4, 8, 8))[labels] * 200 + random.random((120, 8, 8)) * 50).astype(np.uint8)
    members = [
        learnware(pictures[half], labels[half], encoder=pixel_encoder()) for half in (labels < 2, labels >= 2)
    ]
    predicted = mix(members, rule="route").predict(pictures)
    assert predicted.dtype.kind == "i" and np.array_equal(predicted, labels)


def test_without_specifications_auto_averages_and_route_refuses(models, both_sites):
    bare, X = [models[0].replace(specification=None), models[1]], both_sites[0]
    assert np.array_equal(mix(bare).predict_proba(X), mix(models, rule="average").predict_proba(X))
    with pytest.raises(UsageError, match="every model's specification"):
        mix(bare, rule="route")


def test_a_member_without_weight_has_no_say(models, both_sites):
    assert mix(models, [1, 0]).predict_proba(both_sites[0]) == pytest.approx(
        models[0].predict_proba(both_sites[0])
    )


@pytest.mark.parametrize("weights", [[1], [1, -1], [2, -1], [0, 0], [1, np.nan]])
def test_senseless_weights_are_refused(models, weights):
    with pytest.raises(UsageError, match="Give 2 weights"):
        mix(models, weights)


def test_senseless_mixtures_are_refused(models):
    frame = patients(0, 60)[0]
    with pytest.raises(UsageError, match="their task"):
        mix([models[0], train_model(frame, frame.dose)])
    with pytest.raises(UsageError, match="at least one"):
        mix([])
    with pytest.raises(UsageError, match="Choose from"):
        mix(models, rule="vote")


@pytest.mark.parametrize("rule", ["auto", "route", "average"])
def test_a_mixture_is_saved_cloned_and_exported_like_any_model(models, both_sites, rule, tmp_path):
    X, named = both_sites[0], [models[0].replace(ref="a/b@1", license="MIT"), models[1]]
    mixture = mix(named, [3, 1], rule=rule, query=spec_of(X))
    mixture.save(tmp_path / "mixture.lw")
    loaded = Model.load(tmp_path / "mixture.lw")
    assert loaded.manifest.source_weights == {"a/b@1": 0.75, "model 2": 0.25}
    assert [source.license for source in loaded.manifest.sources] == ["MIT", None]
    for other in (loaded, clone(mixture), copy.deepcopy(mixture)):
        assert np.array_equal(other.predict_proba(X), mixture.predict_proba(X))
    for other in (mixture.replace(license="MIT"), copy.deepcopy(mixture)):
        assert np.array_equal(other.responsibilities(X), mixture.responsibilities(X))
    assert_exports(loaded, X, tmp_path)


def test_the_steps_route_a_table_as_the_encoder_of_its_specifications_would():
    sites = [patients(site, 150) for site in (0, 1)]
    sites = [
        (X.assign(day=pd.date_range(f"202{n}", periods=150)).mask(np.eye(150, X.shape[1] + 1) > 0), y)
        for n, (X, y) in enumerate(sites)
    ]
    members, X = [learnware(*site) for site in sites], pd.concat([X for X, _ in sites])
    mixture = mix(members)
    router = Router.of(
        [Specification.from_bytes(each.specification) for each in members], mixture.manifest.inputs
    )
    claims = claims_on(router, ColumnEncoder(router.inputs).encode(as_dataset(X)))
    assert mixture.responsibilities(X) == pytest.approx(softmax(claims, axis=1), abs=1e-4)


@pytest.mark.slow
def test_texts_are_routed_by_their_words_in_any_script(tmp_path):
    topics = [["match goal", "goal keeper"], ["数据 模型", "模型 学习"]]
    members = [
        learnware([f"{text} n{n}" for n in range(20) for text in texts], texts * 20, encoder="words")
        for texts in topics
    ]
    mixture, texts = mix(members, rule="route"), [*topics[0], *topics[1]]
    assert mixture.predict(texts).tolist() == texts
    assert_exports(mixture, texts, tmp_path)
