"""The models that are deployed, each with rows that it has not seen. They are made once."""

from functools import cache

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import learnmart
from benchmarks import common
from learnmart.conversion.convert import convert_model
from learnmart.data.dataset import as_dataset
from learnmart.learn.training import train_model
from learnmart.specs.specify import specify


def kept(name, make):
    path = common.scratch("deploy") / f"{name}.lw"
    if not path.exists():
        make().save(path)
    return learnmart.Model.load(path)


@cache
def adult(folder):
    frame = common.load(folder, "adult")
    return frame.drop(columns=["group", "label"]), frame.label, frame.group


@cache
def pipeline(folder):
    X, y, _ = adult(folder)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        (StandardScaler(), make_column_selector(dtype_include="number")),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=300)).fit(X[:10_000], y[:10_000])


def sources(folder):
    """A model for each of ten occupations. The user has the eleventh most common."""
    X, y, group = adult(folder)

    def make(name):
        data, labels = as_dataset(X[group == name][:1_500]), y[group == name][:1_500]
        return train_model(data, labels).replace(
            specification=specify(data, labels).to_bytes(), ref=f"adult/{name}"
        )

    return [kept(f"source {name}", lambda name=name: make(name)) for name in group.value_counts().index[:10]]


def adapted(X, y, models, labels=100, **options):
    reuse = learnmart.ActiveReuse(X, models, classes=sorted(set(y)), **options)
    for _ in range(labels // 10):
        reuse.tell({row: y.iloc[row] for row in reuse.ask(10)})
    return reuse.model()


def tables(folder):
    X, y, group = adult(folder)
    own = group == group.value_counts().index[10]
    air = common.load(folder, "beijing_pm25")
    weather = air.drop(columns=["group", "label"])
    on_adult = {
        "converted pipeline": lambda: convert_model(pipeline(folder), as_dataset(X[:10_000]), y[:10_000]),
        "trained": lambda: train_model(as_dataset(X[:10_000]), y[:10_000]),
        "adapted from ten": lambda: adapted(X[own], y[own], sources(folder)),
        "mixture of five": lambda: learnmart.mix(sources(folder)[:5]),
    }
    return {f"adult, {name}": (kept(name, make), X[-2_000:]) for name, make in on_adult.items()} | {
        "beijing_pm25, trained": (
            kept("air", lambda: train_model(as_dataset(weather[:5_000]), air.label[:5_000])),
            weather[-2_000:],
        )
    }


def intents(folder):
    frame = common.load(folder, "clinc")
    return frame[frame.domain == frame.domain.value_counts().index[0]]


def sentences(folder, encoder):
    rows = intents(folder)[:500]
    return kept(encoder, lambda: adapted(rows.text, rows.label, [], 50, encoder=encoder))


def texts(folder):
    reviews = common.load(folder, "amazon")
    X, y = reviews.text[:2_000], reviews.label[:2_000]

    def converted():
        original = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(C=10))
        return convert_model(original.fit(X, y), as_dataset(X), y)

    return {
        "amazon, trained on words": (
            kept("words", lambda: train_model(as_dataset(X), y, encoder="words")),
            reviews.text[-200:],
        ),
        "amazon, converted TF-IDF": (kept("terms", converted), reviews.text[-200:]),
        "clinc, adapted on `english`": (sentences(folder, "english"), intents(folder).text[-100:]),
    }


def pictures(folder):
    frame = pd.read_parquet(folder / "pacs.parquet").sample(frac=1, random_state=0)
    files = [image["bytes"] for image in frame.image]

    def trained(encoder, rows):
        return kept(
            encoder, lambda: train_model(as_dataset(files[:rows]), frame.label[:rows], encoder=encoder)
        )

    return {
        "pacs, trained on `resnet18`": (trained("resnet18", 200), files[-50:]),
        "pacs, trained on `dinov2`": (trained("dinov2", 50), files[-10:]),
    }
