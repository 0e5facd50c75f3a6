"""Converted and trained models on real data: agreement, accuracy and the cost of `predict`."""

import io
import time
import warnings
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from PIL import Image
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import kept_table, load, load_images, machine, parser
from benchmarks.environment import use_light_encoders
from learnmart.conversion.convert import convert_model
from learnmart.conversion.wrappers import OnnxModel
from learnmart.data.dataset import as_dataset
from learnmart.encoders import cache
from learnmart.encoders.resnet import resnet_encoder
from learnmart.learn.training import train_model

FOREST = {"n_estimators": 100, "min_samples_leaf": 5, "random_state": 0}


def split(folder, name, rows=9_000):
    """Two thirds to fit and a third to test; Beijing goes by time, as its stations share their weather."""
    frame = load(folder, name)[:rows]
    if name == "beijing_pm25":
        frame = frame.sort_values(["year", "month", "day"], kind="stable")
    X = frame["text"] if "text" in frame else frame.drop(columns=["label", "group"])
    cut = 2 * len(frame) // 3
    return X[:cut], frame["label"][:cut], X[cut:], frame["label"][cut:]


def prepared(X, *stages, **options):
    """The usual pipeline for a mixed table."""
    numbers = list(X.select_dtypes("number"))
    strings = [name for name in X if name not in numbers]
    scaling = make_pipeline(SimpleImputer(), StandardScaler())
    branches = (scaling, numbers), (OneHotEncoder(handle_unknown="ignore"), strings)
    return make_pipeline(make_column_transformer(*branches, **options), *stages)


def typed(X):
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def agreement(folder):
    adult, gas, amazon = (split(folder, name) for name in ("adult", "gas_drift", "amazon"))
    categorical = (typed(adult[0]), adult[1], typed(adult[2]), adult[3])
    words = partial(TfidfVectorizer, sublinear_tf=True, stop_words="english", ngram_range=(1, 2), min_df=3)
    cases = [
        ("adult", adult, "one-hot, logistic regression", prepared(adult[0], LogisticRegression())),
        ("adult", adult, "one-hot, forest", prepared(adult[0], RandomForestClassifier(**FOREST))),
        (
            "adult",
            adult,
            "sparse one-hot, XGBoost",
            prepared(adult[0], xgboost.XGBClassifier(), sparse_threshold=1),
        ),
        ("adult", categorical, "LightGBM, own categories", lightgbm.LGBMClassifier(verbose=-1)),
        ("adult", categorical, "HistGradientBoosting, own categories", HistGradientBoostingClassifier()),
        (
            "gas_drift",
            gas,
            "scaler, forest",
            make_pipeline(StandardScaler(), RandomForestClassifier(**FOREST)),
        ),
        (
            "amazon",
            amazon,
            "TF-IDF of pairs, logistic regression",
            make_pipeline(words(), LogisticRegression()),
        ),
    ]
    rng = np.random.default_rng(0)
    for name, (X, y, fresh, _), title, original in cases:
        original.fit(X, pd.factorize(y, sort=True)[0])
        model = convert_model(original, as_dataset(X))
        fresh = fresh.mask(rng.random(fresh.shape) < 0.1) if fresh.ndim == 2 else fresh
        difference = np.abs(model.predict_proba(fresh) - original.predict_proba(fresh)).max()
        yield (
            name,
            title,
            len(fresh),
            float(np.mean(model.predict(fresh) == original.predict(fresh))),
            f"{difference:.0e}",
        )


def accuracy(folder):
    for name in ("heart", "adult", "gas_drift", "beijing_pm25", "amazon", "spam", "newsgroups"):
        X, y, fresh, truth = split(folder, name)
        start = time.process_time()
        model = train_model(as_dataset(X), y)
        seconds = time.process_time() - start
        if X.ndim == 1:
            words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+")
            linear, trees = make_pipeline(words, LogisticRegression(C=30)).fit(X, y).score(fresh, truth), ""
        else:
            learners = (Ridge(), HistGradientBoostingRegressor(random_state=0))
            if model.manifest.classes:
                learners = (LogisticRegression(), HistGradientBoostingClassifier(random_state=0))
            linear, trees = (
                prepared(X, each, sparse_threshold=0).fit(X, y).score(fresh, truth) for each in learners
            )
        yield (
            name,
            len(X),
            model.manifest.score.value,
            model.score(fresh, truth),
            linear,
            trees,
            f"{seconds:.1f}",
        )


def bare(graph):
    """onnxruntime's own call on one thread, giving every output."""
    import onnxruntime  # after learnmart, which turns its telemetry off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return partial(onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"]).run, None)


def exported(original, X):
    """skl2onnx's graph of the whole pipeline, and a function from rows to what that graph is fed."""
    options = {id(original[-1]): {"zipmap": False}}
    if X.ndim == 1:
        types, feed = [("x", StringTensorType([None, 1]))], lambda rows: {"x": rows.to_numpy(object)[:, None]}
        options[id(original[0])] = {"locale": "C.UTF-8", "tokenexp": r"[\pL\pN_][\pL\pN_]+"}
    elif len(X.select_dtypes("number").columns) == X.shape[1]:
        types = [("x", FloatTensorType([None, X.shape[1]]))]
        feed = lambda rows: {"x": np.ascontiguousarray(rows, np.float32)}  # noqa: E731
    else:
        kinds = {name: np.float32 if X[name].dtype.kind in "if" else object for name in X}
        types = [
            (name, (StringTensorType if kinds[name] is object else FloatTensorType)([None, 1])) for name in X
        ]
        feed = lambda rows: {name: rows[[name]].to_numpy(kinds[name]) for name in rows}  # noqa: E731
    return to_onnx(
        original, initial_types=types, options=options, target_opset={"": 18, "ai.onnx.ml": 3}
    ), feed


def least_seconds(*calls):
    """The least CPU time of each call over several turns."""
    least, started, turns = np.full(len(calls), np.inf), time.process_time(), 0
    while turns < 3 or (turns < 200 and time.process_time() - started < 1.5):
        for place, call in enumerate(calls):
            start = time.process_time()
            call()
            least[place] = min(least[place], time.process_time() - start)
        turns += 1
    return least


def timing(title, predict, rows, run, feed):
    with cache.unused():  # or an encoder would only look its rows up
        alone, with_feed, ours = least_seconds(
            partial(run, feed(rows)), lambda: run(feed(rows)), partial(predict, rows)
        )
    return (
        title,
        f"{len(rows):,}",
        *(f"{value:.2f}" for value in (1e3 * alone, 1e3 * ours, ours / alone, ours / with_feed)),
    )


def speed(folder):
    gas, adult, amazon = (split(folder, name)[:2] for name in ("gas_drift", "adult", "amazon"))
    adult = adult[0].fillna("none").rename(columns=lambda name: name.replace("-", "_")), adult[1]
    cases = [
        ("128 numbers, forest", gas, make_pipeline(RandomForestClassifier(**FOREST))),
        (
            "128 numbers, MLP",
            gas,
            make_pipeline(StandardScaler(), MLPClassifier(max_iter=20, random_state=0)),
        ),
        ("128 numbers, logistic regression", gas, make_pipeline(StandardScaler(), LogisticRegression())),
        ("mixed table, forest", adult, prepared(adult[0], RandomForestClassifier(**FOREST))),
        ("mixed table, logistic regression", adult, prepared(adult[0], LogisticRegression())),
        ("TF-IDF, logistic regression", amazon, make_pipeline(TfidfVectorizer(), LogisticRegression())),
    ]
    for title, (X, y), original in cases:
        graph, feed = exported(original.fit(X, y), X)
        run = bare(graph.SerializeToString())
        models = {
            "pipeline": convert_model(original, as_dataset(X)),
            "ONNX file": convert_model(OnnxModel(graph), as_dataset(X)),
        }
        for count in (10_000,) if X.ndim == 2 else (1_000, 1):
            rows = X.sample(count, replace=True, random_state=0)
            for source, model in models.items() if count > 1 else [("pipeline", models["pipeline"])]:
                yield timing(f"{title}, from the {source}", model.predict, rows, run, feed)

    encoded, labels = load_images(folder, "cifar10", "test")
    pictures, encoder = (
        [Image.open(io.BytesIO(raw)).convert("RGB") for raw in encoded[::40]],
        resnet_encoder(),
    )
    model, run = (
        train_model(as_dataset(pictures), labels[::40]),
        bare(encoder.parts[encoder.definition.graph]),
    )
    for rows in (pictures, pictures[:1]):
        yield timing(
            "ResNet-18",
            model.predict,
            rows,
            run,
            lambda batch: {"pixels": encoder.definition.pixels.apply(batch)},
        )


def transformer(folder, name, rows=200):
    """The classifier's accuracy on each Amazon domain, with no labels."""
    reviews = load(folder, "amazon")
    classifier = convert_model(name, as_dataset(reviews["text"][:8]), reviews["label"][:8])
    tests = {domain: frame[rows : 2 * rows] for domain, frame in reviews.groupby("domain")}
    scores = {domain: classifier.score(test["text"], test["label"]) for domain, test in tests.items()}
    return [*scores.items(), ("mean", np.mean(list(scores.values())))]


TABLES = {
    "agreement": (agreement, ["Data", "Model", "Rows", "Same class", "Largest difference"]),
    "training": (accuracy, ["Data", "Rows", "Stated score", "On new rows", "Linear", "Boosted", "CPU s"]),
    "speed": (speed, ["Model", "Rows", "onnxruntime, ms", "predict, ms", "Ratio", "Ratio, feed included"]),
}


def main():
    use_light_encoders()
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=[*TABLES, "distilbert"])
    arguments.add_argument("--transformer", help="DistilBERT (SST-2): hf://ORG/NAME, or its folder")
    options = arguments.parse_args()
    tables = dict(TABLES)
    if options.transformer:
        tables["distilbert"] = (partial(transformer, name=options.transformer), ["Domain", "Accuracy"])
    warnings.simplefilter("ignore")
    for name, (measure, header) in tables.items():
        if options.only in (None, name):
            table = kept_table(f"conversion-{name}", header, measure(options.data))
            print(table, machine(), sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
