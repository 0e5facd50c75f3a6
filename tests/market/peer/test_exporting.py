import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from learnmart import Market
from learnmart.errors import ModelError, UsageError
from learnmart.market.peer.archive import read_learnware
from learnmart.market.peer.codes import CodedModel
from learnmart.market.peer.exporting import export_learnware
from learnmart.market.peer.importing import prepare_import
from learnmart.market.protocol import Card
from tests.models.building import convert_model, train_model

random = np.random.default_rng(0)
PATIENTS = pd.DataFrame(
    {
        "ward": random.choice(["north", "east", None], 150),
        "age": np.where(random.random(150) < 0.1, np.nan, random.normal(50, 10, 150)),
        "floor": random.choice([3, 7], 150),
    }
)
RISK = (PATIENTS["ward"] == "east") + PATIENTS["age"].fillna(50) / 20 + PATIENTS["floor"] / 4
ILL = np.where(RISK.gt(RISK.median()), "ill", "well")


def pipeline(last):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["ward", "floor"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age"]),
    )
    return make_pipeline(columns, VarianceThreshold(0.23), last)


MODELS = {
    "trained": lambda: train_model(PATIENTS, ILL),
    "trained regression": lambda: train_model(PATIENTS, RISK),
    "forest": lambda: convert_model(
        pipeline(RandomForestClassifier(5, random_state=0)).fit(PATIENTS, ILL), PATIENTS
    ),
    "logistic": lambda: convert_model(pipeline(LogisticRegression()).fit(PATIENTS, ILL), PATIENTS),
    "ridge": lambda: convert_model(pipeline(Ridge()).fit(PATIENTS, RISK), PATIENTS),
}


def semantics_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("semantic_specification.json"))


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
def test_the_zip_predicts_as_the_model_does_from_the_codes_that_it_lists(kind, tmp_path, open_exported):
    model = MODELS[kind]()
    export_learnware(model, tmp_path / "out.zip", PATIENTS, exact=True)
    exported = open_exported(tmp_path / "out.zip")
    listed = semantics_of(tmp_path / "out.zip")["Input"]["Description"]
    assert listed == {"0": "ward (0 = east, 1 = north, -1 = other)", "1": "age", "2": "floor"}
    entries = {"Data", "Task", "Model", "Library", "License", "Scenario", "Name", "Description"}
    assert semantics_of(tmp_path / "out.zip").keys() == entries | {"Input", "Output"}
    assert read_learnware(tmp_path / "out.zip").semantics.known_task == model.manifest.task

    named = pd.DataFrame(
        {"ward": ["east", "north", "new", None], "age": [30, np.nan, 900, 61], "floor": [3, 7, 5, 3]}
    )
    coded = named.assign(ward=[0, 1, -1, np.nan]).to_numpy()
    expected = model.predict_proba(named) if model.manifest.classes else model.predict(named)[:, None]
    assert exported.predict(coded) == pytest.approx(expected, abs=1e-5)
    # The package tries a model on noise before it accepts it.
    assert exported.predict(random.normal(size=(10, *exported.input_shape))).shape == (
        10,
        *exported.output_shape,
    )


def test_unsorted_classes_are_listed_in_the_order_of_the_outputs(tmp_path, open_exported):
    model = MODELS["logistic"]().replace(classes=("well", "ill"))
    export_learnware(model, tmp_path / "out.zip", PATIENTS, exact=True)
    listed = semantics_of(tmp_path / "out.zip")["Output"]["Description"]
    named = pd.DataFrame({"ward": ["east", "north"], "age": [90, 20], "floor": [7, 3]})
    chosen = open_exported(tmp_path / "out.zip").predict(named.assign(ward=[0, 1]).to_numpy()).argmax(axis=1)
    assert [listed[str(place)] for place in chosen] == model.predict(named).tolist() == ["well", "ill"]


def test_the_description_uses_only_the_packages_words_and_loses_no_licence(tmp_path):
    model, path = MODELS["trained"](), tmp_path / "out.zip"
    export_learnware(model, path, PATIENTS, exact=True, card=Card(license="mit", tags=("health", "wards")))
    described = semantics_of(path)
    assert [described[key]["Values"] for key in ("License", "Scenario", "Name")] == [
        ["MIT"],
        ["Health"],
        "out",
    ]
    assert described["Output"] == {"Dimension": 2, "Description": {"0": "ill", "1": "well"}}
    export_learnware(model, path, PATIENTS, exact=True, card=Card(license="MPL-2.0"))
    assert semantics_of(path)["License"]["Values"] == ["Others"]
    assert "MPL-2.0" in semantics_of(path)["Description"]["Values"]


def test_the_exported_specification_holds_no_row(wine, tmp_path):
    export_learnware(
        convert_model(LogisticRegression().fit(*wine), wine[0]), tmp_path / "out.zip", wine[0], exact=True
    )
    specification = read_learnware(tmp_path / "out.zip").specification
    assert (specification.rows, specification.rkme.gamma) == (178, 0.1)
    between_rows = np.sort(cdist(wine[0], wine[0]), axis=1)[:, 1]
    assert (cdist(wine[0], specification.rkme.points).min(axis=1) > between_rows / 3).all()


def test_an_imported_learnware_goes_back_without_data_and_others_do_not(wine, learnware_zip, tmp_path):
    with Market(tmp_path / "market") as market:
        market.submit(
            prepare_import(market, "acme/wine", learnware_zip(), LogisticRegression().fit(*wine), exact=True)
        )
        export_learnware(market.load("acme/wine"), tmp_path / "back.zip")
    assert (
        read_learnware(tmp_path / "back.zip").specification == read_learnware(learnware_zip()).specification
    )
    with pytest.raises(UsageError, match="Give the rows"):
        export_learnware(MODELS["trained"](), tmp_path / "out.zip")


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([f"patient {at} is {state} today" for at, state in enumerate(ILL)], "Only models of tables"),
        (PATIENTS.assign(seen=pd.date_range("2020", periods=150)), "reads 'seen' as dates or strings"),
    ],
)
def test_models_that_need_more_than_numbers_are_refused(X, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        export_learnware(train_model(X, ILL), tmp_path / "out.zip", X, exact=True)


def test_nothing_is_written_if_the_translation_disagrees(tmp_path, monkeypatch):
    to_array = CodedModel.to_array
    monkeypatch.setattr(CodedModel, "to_array", lambda self, table: to_array(self, table) + 1)
    with pytest.raises(ModelError, match="does not predict as the original"):
        export_learnware(MODELS["trained regression"](), tmp_path / "out.zip", PATIENTS, exact=True)
    assert not (tmp_path / "out.zip").exists()
