"""Importing a folder of models, a model of the Hub, and a real MLflow registry."""

import json

import joblib
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from learnmart import Market
from learnmart.cli.importing import import_
from learnmart.errors import NotFoundError, UsageError
from learnmart.market.importing import import_models

pytestmark = pytest.mark.slow
X, y = load_wine(return_X_y=True, as_frame=True)


def model(C=1.0):
    return make_pipeline(StandardScaler(), LogisticRegression(C=C)).fit(X, y)


def states(outcomes):
    return [(each.ref, each.state) for each in outcomes]


@pytest.fixture
def folder(tmp_path):
    with Market(tmp_path / "market") as market:
        yield market


@pytest.fixture
def models(tmp_path):
    (place := tmp_path / "models" / "2024").mkdir(parents=True)
    joblib.dump(model(), place / "Wine Grade.joblib")
    (place / "Wine Grade.md").write_text("---\nlicense: MIT\n---\n# Wine\nThe grower\nof a wine.\n\nMore.\n")
    joblib.dump(model(0.1), place.parent / "plain.pkl")
    return place.parent


def test_a_folder_comes_in_once_with_its_cards_and_a_changed_file_is_a_new_version(folder, models):
    def again():
        return states(import_models(folder, [str(models)], "Acme", trust_pickle=True, license="Ours"))

    assert again() == [("acme/2024-wine-grade@1", "imported"), ("acme/plain@1", "imported")]
    assert [(each.description, each.license) for each in folder.listings()] == [
        ("The grower of a wine.", "MIT"),
        ("", "Ours"),
    ]
    assert folder.load("acme/plain").predict_proba(X) == pytest.approx(model(0.1).predict_proba(X))
    joblib.dump(model(0.2), models / "plain.pkl")
    assert again() == [("acme/2024-wine-grade@1", "already there"), ("acme/plain@2", "imported")]


def test_boosters_own_files_come_in_untrusted_and_stop_at_their_best_round(folder, tmp_path):
    lightgbm, xgboost = map(pytest.importorskip, ("lightgbm", "xgboost"))
    (place := tmp_path / "boosters").mkdir()
    rows = X.assign(cask=X["ash"].gt(2.3).map({True: "oak", False: "steel"}).astype("category"))
    stopped = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=5)
    stopped.fit(rows[::2], y[::2], eval_set=[(rows[1::2], y[1::2])], verbose=False)
    light = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(rows, y)
    stopped.save_model(place / "a.json")
    stopped.save_model(place / "b.ubj")
    light.booster_.save_model(place / "c.txt")
    (place / "settings.json").write_text('{"learner": "trees"}')
    for outcome, original in zip(
        import_models(folder, [str(place)], "acme"), (stopped, stopped, light), strict=True
    ):
        assert folder.load(outcome.ref).predict_proba(rows) == pytest.approx(
            original.predict_proba(rows), abs=1e-5
        )


def test_it_goes_on_past_failures_and_says_why(folder, models):
    (models / "broken.onnx").write_bytes(b"no graph")
    (models / "notes.txt").write_text("no model")
    joblib.dump({"a": 1}, models / "dict.pkl")
    joblib.dump(KNeighborsClassifier().fit(X, y), models / "near.pkl")
    joblib.dump(model(3), models / "plain.sav")
    joblib.dump(LogisticRegression(), models / "unfitted.pkl")
    command = [str(models), "--owner", "acme", "--market", folder.location]
    untrusted = CliRunner().invoke(import_, command)
    assert untrusted.exit_code and "add --trust-pickle" in untrusted.stdout
    assert not list(folder.listings())
    outcomes = json.loads(CliRunner().invoke(import_, [*command, "--trust-pickle", "--json"]).stdout)[
        "models"
    ]
    causes = [None, "ONNX", "cannot predict", "keeps training rows", None, "the same name", "what it takes"]
    for each, cause in zip(outcomes, causes, strict=True):
        assert cause in each["problem"] if cause else each["state"] == "imported"


def test_a_model_that_cannot_be_opened_is_listed_and_takes_no_name(folder, tmp_path):
    (place := tmp_path / "models").mkdir()
    (place / "wine.h5").write_bytes(b"weights")
    for name in ("wine.joblib", "wine.pkl.gz", "wine.csv.gz"):
        joblib.dump(model(), place / name)
    keras, plain, packed = import_models(folder, [str(place)], "acme", trust_pickle=True)
    assert "to ONNX" in keras.problem and "Unpack" in packed.problem
    assert plain.ref == "acme/wine@1"


def test_a_wrong_source_or_owner_stops_it_before_anything_is_published(folder, models, tmp_path):
    (tmp_path / "empty").mkdir()
    for source in (
        str(tmp_path / "nowhere"),
        str(tmp_path / "empty"),
        f"mlflow:sqlite:///{tmp_path}/none.db",
    ):
        with pytest.raises(NotFoundError):
            import_models(folder, [str(models), source], "acme", trust_pickle=True)
    with pytest.raises(UsageError):
        import_models(folder, [str(models)], "two words", trust_pickle=True)
    assert not list(folder.listings())


@pytest.mark.filterwarnings("ignore")
def test_a_registry_keeps_its_names_descriptions_licences_and_version_numbers(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow")
    client = mlflow.MlflowClient(*[uri := f"sqlite:///{tmp_path}/mlflow.db"] * 2)
    client.create_registered_model("Wine Grade", {"license": "MIT"}, "The grower of a wine.")
    for C, description in ((1, None), (2, None), (0.1, "Smoother.")):
        mlflow.sklearn.save_model(model(C), place := tmp_path / f"saved{C}", pip_requirements=[])
        client.create_model_version("Wine Grade", place.as_uri(), description=description)
    client.delete_model_version("Wine Grade", "2")
    for state in ("imported", "already there"):
        outcomes = import_models(folder, [f"mlflow:{uri}"], "acme")
        assert states(outcomes) == [("acme/wine-grade@1", state), ("acme/wine-grade@3", state)]
        client.update_registered_model("Wine Grade", "Edited after the first run.")
    assert [(each.description, each.license) for each in folder.versions("acme/wine-grade")] == [
        ("Smoother.", "MIT"),
        ("The grower of a wine.", "MIT"),
    ]
    assert folder.load("acme/wine-grade").predict_proba(X) == pytest.approx(model(0.1).predict_proba(X))


def test_a_name_loses_its_accents_and_one_without_latin_letters_is_explained(folder, tmp_path):
    for name in ("Modèle Größe", "模型"):
        joblib.dump(model(), tmp_path / f"{name}.pkl")
    named, unnamed = import_models(
        folder, sorted(map(str, tmp_path.glob("*.pkl"))), "acme", trust_pickle=True
    )
    assert named.ref == "acme/modele-grosse@1"
    assert "no Latin letter" in unnamed.problem
