"""`python -m tests.compatibility.record FOLDER` stores one of everything, with the answers it gives today."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import learnmart
from learnmart.encoders.pictures import pixel_encoder
from learnmart.specs.specnet.generator import Generator
from tests import samples
from tests.compatibility import record_database, record_months
from tests.harness.markets import empty_market


def store(folder):
    """Everything that a release writes, and the user's rows, which must not depend on a random generator."""
    folder.mkdir()
    with learnmart.Market(folder / "market") as market:
        market.install_image_encoder(pixel_encoder(2))
        corpus = samples.pictures(tuple(samples.COLOURS), rows=240)
        generator = learnmart.train_generator(*corpus, encoder=market.image_encoder(), steps=30)
        (folder / "generator.safetensors").write_bytes(generator.to_bytes())
        market.install_generator(generator)
        market.publish("art/warm", *samples.pictures(("red", "yellow")), license="MIT")
        market.publish("art/cool", *samples.pictures(("blue", "green")), rkme=True, tags=["colours"])

        X, y = (rows := samples.patients(0)).drop(columns="label"), rows["label"]
        columns = make_column_transformer(
            (StandardScaler(), ["age", "pressure"]), (OneHotEncoder(), ["ward"])
        )
        columns.set_params(onehotencoder__handle_unknown="ignore")
        forest = make_pipeline(columns, RandomForestClassifier(3, max_depth=3, random_state=0))
        market.publish("clinic/north", X, y, forest.fit(X, y))
        market.publish("clinic/south", (rows := samples.patients(1)).drop(columns="label"), rows["label"])
        market.publish("clinic/pressure", rows.drop(columns=["label", "pressure"]), rows["pressure"])

        texts, y = samples.reviews("books").to_dict("list").values()
        market.publish(
            "shop/books", texts, y, make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, y)
        )
        for seed in (0, 1):
            market.publish("shop/kitchen", *samples.reviews("kitchen", seed=seed).to_dict("list").values())
        market.yank("shop/kitchen@1")

        mine = samples.reviews("kitchen", rows=30, seed=2)
        mine.to_csv(folder / "reviews.csv", index=False)
        samples.patients(1, rows=30, seed=2).to_csv(folder / "patients.csv", index=False)
        np.save(folder / "pictures.npy", samples.pictures(("blue", "green"), rows=24, seed=2)[0])
        for kind, data in user_rows(folder).items():
            market.specify(data).save(folder / f"{kind}.spec.json")

        reuse = resume(folder, market)
        reuse.tell({row: mine["label"][row] for row in reuse.ask(6)})
        reuse.skip(*reuse.ask(1))
        reuse.model().save(folder / "adapted.lw")


def user_rows(folder):
    return {
        "table": pd.read_csv(folder / "patients.csv").drop(columns="label"),
        "text": pd.read_csv(folder / "reviews.csv")["text"].tolist(),
        "image": np.load(folder / "pictures.npy"),
    }


def resume(folder, market):
    models = [market.load("shop/kitchen"), market.load("shop/books")]
    return learnmart.ActiveReuse(user_rows(folder)["text"], models, state=folder / "answers.json")


def answers(folder):
    """What the stored files say: facts that must stay equal, and numbers that must stay close."""
    rows, facts, numbers = user_rows(folder), {}, {}
    with learnmart.Market(folder / "market") as market:
        facts["problems"] = list(market.verify().problems)
        listings = [one for name in market.listings() for one in market.versions(name.name)]
        facts["versions"] = [
            [one.ref, one.yanked, one.license, list(one.tags), list(one.classes)] for one in listings
        ]
        models = {one.ref: market.load(one.ref) for one in listings}
        models["adapted.lw"] = learnmart.Model.load(folder / "adapted.lw")
        for name, model in models.items():
            predict = getattr(model, "predict_proba", model.predict)
            numbers[name] = predict(rows[model.manifest.inputs.kind][:4]).ravel().tolist()

        for kind, data in rows.items():
            stored = learnmart.Specification.load(folder / f"{kind}.spec.json")
            facts[f"first {kind} hit"] = [
                market.search(query, task="classification")[0].ref for query in (stored, data)
            ]
        facts["first hits by part"] = [
            market.search(rows["image"], method=part)[0].ref for part in ("specnet", "rkme")
        ]

        generator = Generator.from_bytes((folder / "generator.safetensors").read_bytes())
        facts["generator in use"] = [one.space == generator.space for one in market.generators()]
        numbers["SpecNet vector"] = list(market.search(rows["image"]).query.specnet[generator.space])

        reuse = resume(folder, market)
        facts["answers"] = [[list(pair) for pair in reuse.answers.items()], reuse.skipped, reuse.classes]
    return {"facts": facts, "numbers": numbers}


def _expect(folder, ask):
    """Store what a copy of `folder` says, since opening a session writes to it."""
    with tempfile.TemporaryDirectory() as scratch:
        said = ask(shutil.copytree(folder, Path(scratch, "copy")))
    (folder / "expected.json").write_text(json.dumps(said) + "\n", encoding="utf-8")


def _database_answers(folder):
    with empty_market("postgres") as location:
        return record_database.answers(folder, record_database.restore(folder, location))


if __name__ == "__main__":
    target = Path(sys.argv[1])
    store(target)
    _expect(target, answers)
    record_months.store(target / "months")
    _expect(target / "months", record_months.answers)
    record_database.store(target / "database")
    _expect(target / "database", _database_answers)
