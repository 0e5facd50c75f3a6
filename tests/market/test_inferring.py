"""Publishing a model with no rows, or with rows that have no labels."""

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, OneHotEncoder, StandardScaler

from learnmart import Estimator, Market, OnnxModel, TorchModel, mix
from learnmart.cli.main import cli
from learnmart.data.reading import read_file
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import DataError, ModelError, PrivacyError, UsageError
from learnmart.market.protocol import Reference

pytestmark = pytest.mark.slow
NUMBERS = ["age", "weight", "smokes"]
TOPICS = {"food": "soup bread salt oven dish menu", "cars": "wheel brake engine seat fuel road"}


def patients(age, seed=0):
    random = np.random.default_rng([age, seed])
    X = pd.DataFrame(
        {
            "age": random.normal(age, 4, 200).round(),
            "weight": random.normal(2 * age, 5, 200),
            "smokes": random.integers(0, 2, 200),
            "ward": random.choice(["north", "east"], 200),
        }
    )
    return X, np.where(
        X["age"] - age + (X["weight"] - 2 * age) + 4 * (X["ward"] == "east") > 2, "ill", "well"
    )


def reviews(topic, seed=0):
    random = np.random.default_rng(seed)
    tones = random.choice(["good", "awful"], 200)
    return [
        f"{tone} {' '.join(random.choice(TOPICS[topic].split(), 4))} {row}x" for row, tone in enumerate(tones)
    ], tones


def columns(numbers):
    return make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["ward"]), (numbers, NUMBERS))


def fitted(*stages, wanted=slice(None)):
    return lambda X, y: make_pipeline(*stages).fit(X[wanted], y)


def lightgbm(X, y):
    library = pytest.importorskip("lightgbm")
    return library.LGBMClassifier(n_estimators=10, verbose=-1).fit(X.astype({"ward": "category"}), y)


def xgboost(X, y):
    library = pytest.importorskip("xgboost")
    rows = library.DMatrix(X.astype({"ward": "category"}), y == "ill", enable_categorical=True)
    return library.train({"objective": "binary:logistic"}, rows, 10)


def onnx_file(X, y):
    from skl2onnx import to_onnx

    rows = X[NUMBERS].to_numpy(np.float32)
    graph = to_onnx(make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, y), rows[:1])
    return OnnxModel(graph, columns=NUMBERS)


TABLES = {
    "scaled": fitted(columns(make_pipeline(SimpleImputer(), StandardScaler())), LogisticRegression()),
    "ranges": fitted(MinMaxScaler(), LogisticRegression(), wanted=NUMBERS),
    "forest": fitted(columns("passthrough"), RandomForestClassifier(5, random_state=0)),
    "boosting": lambda X, y: HistGradientBoostingClassifier(max_iter=5).fit(
        X.astype({"ward": "category"}), y
    ),
    "regression": lambda X, _: RandomForestRegressor(3, random_state=0).fit(
        X[NUMBERS], X["age"] + X["weight"]
    ),
    "array": lambda X, y: Estimator(
        RandomForestClassifier(5, random_state=0).fit(X[NUMBERS].to_numpy(), y), columns=NUMBERS
    ),
    "lightgbm": lightgbm,
    "xgboost": xgboost,
    "onnx": onnx_file,
}


@pytest.fixture
def folder(tmp_path):
    with Market(tmp_path / "market") as market:
        yield market


@pytest.mark.parametrize("name", TABLES)
def test_a_table_model_predicts_as_with_rows_and_is_found_by_data_like_its_own(folder, name):
    for age in (30, 70):
        model = TABLES[name](*patients(age))
        listing = folder.publish(f"acme/age{age}", model=model)
        assert (listing.inferred, listing.rows) == (True, None)
    assert folder.publish("acme/age70", model=model).version == 1
    mine, _ = patients(70, seed=1)
    with_rows = folder.load(folder.publish("other/rows", patients(70)[0], model=model).ref)
    assert folder.load("acme/age70").outputs(mine) == pytest.approx(with_rows.outputs(mine))
    for age in (30, 70):
        hits = folder.search(patients(age, seed=1)[0], owner="acme")
        assert (hits[0].name, hits[0].fits, hits.mixture) == (f"acme/age{age}", False, ())
        assert "inferred" in hits[0].reason


@pytest.mark.parametrize(
    "stages",
    [
        (TfidfVectorizer(ngram_range=(1, 2), min_df=3), LogisticRegression()),
        (CountVectorizer(min_df=3), MultinomialNB()),
    ],
)
def test_a_text_model_is_found_by_its_vocabulary(folder, stages):
    for topic in TOPICS:
        model = make_pipeline(*stages).fit(*reviews(topic))
        folder.publish(f"acme/{topic}", model=model)
        assert (
            folder.load(f"acme/{topic}").predict(reviews(topic, 1)[0]).tolist()
            == reviews(topic, 1)[1].tolist()
        )
    assert [folder.search(reviews(topic, 1)[0])[0].name for topic in TOPICS] == ["acme/food", "acme/cars"]


@pytest.mark.parametrize(("wanted", "kind"), [(["note"], "text"), (["note", "age"], "table")])
def test_a_column_of_text_is_text_only_if_it_is_alone(folder, wanted, kind):
    texts, tones = reviews("food")
    X = pd.DataFrame({"note": texts, "age": patients(30)[0]["age"]})[wanted]
    reading = make_column_transformer((TfidfVectorizer(min_df=3), "note"), remainder=StandardScaler())
    listing = folder.publish("acme/notes", model=make_pipeline(reading, LogisticRegression()).fit(X, tones))
    assert (listing.kind, folder.load(listing.ref).score(X, tones)) == (kind, 1)


def test_torch_modules_of_numbers_and_pictures(folder):
    nn = pytest.importorskip("torch").nn
    folder.install_image_encoder(pixel_encoder())
    assert len(folder.publish("acme/numbers", model=nn.Linear(5, 3)).inputs.columns) == 5
    module = nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, 2))
    nn.init.constant_(module[1].weight, 0.1)
    given = TorchModel(module, classes=["cat", "dog"], pixels={"width": 8, "height": 8, "divide_by": 255})
    listing = folder.publish("acme/pets", model=given)
    assert (listing.kind, listing.classes, listing.inferred) == ("image", ("cat", "dog"), True)


def assert_agrees_once_published(folder, tmp_path, given, reader, X, y):
    model = make_pipeline(reader, LogisticRegression()).fit(X, y)
    X.to_csv(tmp_path / "rows.csv", index=False)
    from_file = read_file(tmp_path / "rows.csv").data
    folder.publish("acme/codes", {"frame": X, "file": from_file, "nothing": None}[given], model=model)
    for rows in (X, from_file):
        assert folder.load("acme/codes").predict_proba(rows) == pytest.approx(model.predict_proba(X))


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("given", ["frame", "file", "nothing"])
def test_true_and_false_as_categories(folder, tmp_path, gaps, given):
    X, y = patients(30)
    X["heavy"] = (X["weight"] > 60).where(X["age"] > 27) if gaps else X["weight"] > 60
    reader = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["ward", "heavy"]))
    assert_agrees_once_published(folder, tmp_path, given, reader, X, y)


def test_a_stage_that_is_wrong_only_at_zero_is_caught_without_rows(folder, monkeypatch):
    X, _ = patients(30)
    model = make_pipeline(Binarizer(), LogisticRegression()).fit(X[NUMBERS], X["smokes"])
    assert folder.load(folder.publish("acme/flags", model=model).ref).score(X, X["smokes"]) == 1
    monkeypatch.setattr(
        "learnmart.conversion.arithmetic._write",
        lambda graph, *_: graph.add("Cos", graph.add("Mul", "x", 0.0)),
    )
    with pytest.raises(ModelError, match="rows with zeros"):
        folder.publish("acme/flags", model=model)


@pytest.mark.filterwarnings("ignore:The model knows gaps")
@pytest.mark.parametrize("given", ["frame", "file", "nothing"])
def test_an_imputer_with_its_own_mark_for_gaps(folder, tmp_path, given):
    X, y = patients(30)
    X["ward"] = X["ward"].mask(X.index % 5 == 0, "?")
    filling = SimpleImputer(missing_values="?", strategy="constant", fill_value="absent")
    reader = make_column_transformer(
        (make_pipeline(filling, OneHotEncoder(handle_unknown="ignore")), ["ward"])
    )
    assert_agrees_once_published(folder, tmp_path, given, reader, X, y)


def test_classes_that_differ_only_in_case_stay_apart(folder):
    X, y = patients(30)
    model = TABLES["scaled"](X, sizes := np.where(y == "ill", "Mb", "MB"))
    assert folder.load(folder.publish("acme/sizes", X, sizes, model).ref).score(X, sizes) > 0.9


def test_a_text_model_that_is_given_a_table_asks_for_its_column(folder):
    texts, tones = reviews("food")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, tones)
    with pytest.raises(ModelError, match="Name its column with --text"):
        folder.publish("acme/tone", pd.DataFrame({"text": texts, "shop": "north"}), tones, model)


def test_a_mixture_that_reads_dates_is_published_alone(folder):
    X, y = patients(40)
    X["seen"] = pd.date_range("2024-01-01", periods=len(X))
    halves = [folder.publish(f"acme/half{half}", X[half::2], y[half::2]) for half in (0, 1)]
    mixture = mix([folder.load(half.ref) for half in halves])

    assert folder.publish("acme/both", model=mixture).inferred
    assert list(folder.load("acme/both").predict(X)) == list(mixture.predict(X))
    assert "acme/both" in [hit.name for hit in folder.search(X)]


def test_a_gap_is_not_filled_with_a_guess(folder):
    X, y = patients(30)
    folder.publish("acme/bare", model=LogisticRegression().fit(X[NUMBERS], y))
    folder.publish("acme/ranges", model=TABLES["ranges"](X, y))
    with pytest.raises(ModelError, match="gaps"):
        folder.load("acme/bare").predict(X.assign(age=np.nan))
    assert folder.load("acme/ranges").score(X.assign(age=np.nan), y) > 0.7


def test_what_would_give_rows_away_or_makes_no_sense_is_refused(folder):
    X, y = patients(30)
    with pytest.raises(PrivacyError, match="keeps training rows"):
        folder.publish("acme/near", model=KNeighborsClassifier().fit(X[NUMBERS], y))
    with pytest.raises(UsageError, match="Give the rows as well"):
        folder.publish("acme/noised", model=TABLES["scaled"](X, y), epsilon=1)
    with pytest.raises(UsageError, match="nothing to publish"):
        folder.publish("acme/nothing")


def test_unlabelled_rows_replace_an_inferred_specification(market, location):
    texts, tones = reviews("food")
    model = make_pipeline(TfidfVectorizer(min_df=3), LogisticRegression()).fit(texts, tones)
    with Market(location) as owner:
        before = owner.publish("acme/tone", model=model)
        assert market.load("acme/tone").specification is None
        with pytest.raises(DataError, match="describes table data"):
            market.backend.add_specification(Reference("acme/tone"), market.specify(patients(30)[0]))
        after = market.respecify("acme/tone", reviews("cars")[0], exact=True)
        assert (after.ref, after.manifest, after.inferred) == (before.ref, before.manifest, False)
        assert market.search(reviews("cars", 1)[0], exact=True)[0].fits
        assert owner.publish("acme/tone", model=model) == after
        assert market.verify().problems == ()


def test_the_commands(folder, tmp_path):
    def run(*words):
        return CliRunner().invoke(cli, [*map(str, words), "--market", folder.location]).output

    X, y = patients(30)
    joblib.dump(TABLES["scaled"](X, y), file := tmp_path / "model.joblib")
    X.to_csv(rows := tmp_path / "rows.csv", index=False)
    X.assign(state=y).to_csv(test := tmp_path / "test.csv", index=False)
    assert "--trust-pickle" in run("publish", "acme/a", "--model", file)
    own = ["--model", file, "--trust-pickle"]
    assert "made up from the model" in run("publish", "acme/a", *own, "--dry-run")
    assert "is inferred" in run("publish", "acme/a", *own, "--test", test, "--label", "state")
    assert folder.show("acme/a").score.value > 0.9
    assert all("inferred" in run(*words) for words in (["list"], ["show", "acme/a"], ["search", rows]))
    assert "cannot be told" in run("predict", "acme/a", rows, "--strict")
    assert " no " not in run("drift", "acme/a", rows).partition("The 200 rows")[0]
    folder.load("acme/a").save(saved := tmp_path / "a.lw")
    assert "Leave out --classes" in run("publish", "acme/c", "--model", saved, "--classes", "x,y")
    assert "a specification of its rows" in run("respecify", "acme/a", rows)
    assert "inferred" not in run("publish", "acme/b", rows, *own) + run("list")


def test_made_up_values_suggest_no_mapping_for_a_model_that_runs(folder):
    X, y = patients(30)
    folder.publish("acme/runs", model=TABLES["ranges"](X, y))
    renamed = make_pipeline(StandardScaler(), LogisticRegression())
    mine = X.assign(weight=1000 * X["weight"])
    folder.publish("acme/renamed", model=renamed.fit(mine[NUMBERS].rename(columns={"age": "age_years"}), y))
    hits = folder.search(mine, partial=True)
    assert [(hit.name, bool(hit.proposal)) for hit in hits] == [("acme/runs", False), ("acme/renamed", True)]


def test_an_inferred_learnware_neither_joins_a_mixture_nor_keeps_a_real_one_out(folder, tmp_path):
    def mixed(age):
        patients(age, seed=1)[0].to_csv(rows := tmp_path / "rows.csv", index=False)
        return CliRunner().invoke(cli, ["predict", "mixture", str(rows), "--market", folder.location])

    model = TABLES["scaled"](*patients(30))
    folder.publish("acme/guessed", model=model)
    assert "inferred specifications" in mixed(30).stderr
    folder.publish("acme/real", *patients(50))
    assert [member.ref for member in folder.search(patients(30, seed=1)[0]).mixture] == ["acme/real@1"]

    folder.yank("acme/real")
    folder.respecify("acme/guessed", patients(30)[0])
    folder.publish("acme/guessed", model=model, description="The same model, inferred again.")
    assert "Using acme/guessed@1" in mixed(30).stderr
    assert "No learnware fits" in mixed(70).stderr
