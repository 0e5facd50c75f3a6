"""What `record.py` stores beside a market: tuned and mapped models, and two months of a team's labelling."""

from contextlib import chdir

import numpy as np
import pandas as pd
from click.testing import CliRunner

import learnmart
from learnmart.cli.main import cli
from tests import samples
from tests.networks.samples import RECORDED

KINDS = ("table", "text", "image")
MODELS = ("tuned.lw", "amounts.lw", "sentences.lw", *(f"{kind}-may.lw" for kind in KINDS), "table-june.lw")


def store(folder):
    folder.mkdir()
    owner = samples.patients(1, rows=300)
    for month, seed in (("may", 3), ("june", 4), ("july", 5)):
        table = samples.patients(1, rows=40, seed=seed).rename(columns={"pressure": "blood pressure"})
        table.insert(0, "patient", [f"{month}-{row}" for row in range(len(table))])
        if month != "may":  # half of last month's rows recur
            table = pd.concat([table, rows_of(folder, "table", {"june": "may", "july": "june"}[month])[:20]])
        table.to_csv(folder / f"table-{month}.csv", index=False)
        samples.reviews("kitchen", rows=30, seed=seed).to_csv(folder / f"text-{month}.csv", index=False)
        np.save(folder / f"image-{month}.npy", samples.pictures(("blue", "green"), rows=20, seed=seed)[0])

    with learnmart.Market(folder / "market") as market:
        market.publish("clinic/north", owner.drop(columns="label"), owner["label"])
        market.publish("clinic/pressure", owner.drop(columns=["label", "pressure"]), owner["pressure"])
        checked = samples.patients(1, rows=300, seed=1)
        X, y = checked.drop(columns="label"), checked["label"]
        tuned = learnmart.tune(market.load("clinic/north"), X, y, positive="ill", recall=0.9)
        learnmart.tune(tuned, X, y, max_error=0.05).save(folder / "tuned.lw")
        market.load("clinic/pressure").save(folder / "amounts.lw")
        texts, y = samples.reviews("kitchen").to_dict("list").values()
        market.publish("shop/sentences", texts, y, encoder=RECORDED / "bert")
        market.load("shop/sentences").save(folder / "sentences.lw")
        market.specify(texts, encoder=RECORDED / "bert").save(folder / "sentences.spec.json")
        market.specify(X, epsilon=5).save(folder / "noised.spec.json")
        with chdir(folder):
            arguments = "map clinic/north table-may.csv --market market -o columns.toml"
            assert CliRunner().invoke(cli, arguments, catch_exceptions=False).exit_code == 0

        for kind in KINDS:
            may = session(folder, kind, "may", [market.load("clinic/north")] if kind == "table" else [])
            _label(may, truth_of(folder, kind, "may"))
            may.model().save(folder / f"{kind}-may.lw")
    june = session(folder, "table", "june", previous=folder / "table-may.lw")
    june.labeller("ann").tell({row: truth_of(folder, "table", "june")[row] for row in range(6)})
    june.model().save(folder / "table-june.lw")
    for lock in folder.glob(".*.lock"):
        lock.unlink()


def rows_of(folder, kind, month):
    if kind == "image":
        return np.load(folder / f"image-{month}.npy")
    return pd.read_csv(folder / f"{kind}-{month}.csv")


def truth_of(folder, kind, month):
    return ["blue", "green"] * 10 if kind == "image" else rows_of(folder, kind, month)["label"].tolist()


def unlabelled(folder, kind, month):
    rows = rows_of(folder, kind, month)
    return (
        rows if kind == "image" else rows["text"].tolist() if kind == "text" else rows.drop(columns="label")
    )


def session(folder, kind, month, models=(), **options):
    options |= {"table": {"ids": "patient"}, "text": {"encoder": "words"}, "image": {"encoder": "pixels"}}[
        kind
    ]
    state = folder / f"{kind}-{month}.answers.json"
    return learnmart.ActiveReuse(unlabelled(folder, kind, month), models, state=state, **options)


def _label(reuse, truth):
    """Every kind of step: two people, a conflict that is settled and one that is not, an undo, a sheet."""
    one, other = sorted(set(truth))
    reuse.set_budget(30)
    reuse.set_overlap(0.2)
    ann, bob = reuse.labeller("ann"), reuse.labeller("bob")
    ann.add_class(one, "the first")
    ann.add_class(other)
    ann.add_class("unclear")
    ann.tell({row: truth[row] for row in range(12)})
    bob.tell({row: one if truth[row] == other else other for row in (0, 1)}, suggested=True)
    ann.settle({0: truth[0]})
    bob.tell({12: truth[12]})
    bob.undo(hold=False)
    bob.skip(13)
    ann.rename_class("unclear", "doubtful")
    ann.remove_class("doubtful")
    bob.hand_out(2)


def answers(folder):
    facts, numbers = {}, {}
    patients = unlabelled(folder, "table", "may").drop(columns="patient")
    rows = {kind: unlabelled(folder, kind, "may") for kind in KINDS}
    for name in MODELS:
        model = learnmart.Model.load(folder / name)
        X = rows[model.manifest.inputs.kind]
        if name in ("tuned.lw", "amounts.lw"):
            X = patients.rename(columns={"blood pressure": "pressure"})
        numbers[name] = getattr(model, "predict_proba", model.predict)(X[:4]).ravel().tolist()
        if name == "tuned.lw":
            facts["decisions"] = [model.predict(X).tolist(), model.abstains(X).tolist()]
        if name == "amounts.lw":
            numbers["intervals"] = model.predict_interval(X[:4]).ravel().tolist()

    with learnmart.Market(folder / "market") as market:
        for name in ("sentences", "noised"):
            stored = learnmart.Specification.load(folder / f"{name}.spec.json")
            facts[f"first {name} hit"] = market.search(stored, task="classification")[0].ref
        north = market.load("clinic/north")
        mapping = learnmart.propose_mapping(north, patients, folder / "columns.toml").mapping
        numbers["mapped"] = (
            learnmart.apply_mapping(north, mapping).predict_proba(patients[:4]).ravel().tolist()
        )

    for kind in KINDS:
        facts[f"{kind} in May"] = _said(session(folder, kind, "may"))
    facts["table in June"] = _said(session(folder, "table", "june", previous=folder / "table-may.lw"))
    # The answers name the models inside last month's by a hash of their steps, and its rows by their keys.
    for kind, month, last in (("table", "july", "june"), ("text", "june", "may"), ("image", "june", "may")):
        reuse = session(folder, kind, month, previous=folder / f"{kind}-{last}.lw")
        facts[f"{kind} carried on"] = [
            sorted(reuse.answers.items()),
            reuse.earlier_rows,
            [each.name for each in reuse.status().reliance if each.name.startswith("clinic/")],
        ]
    return {"facts": facts, "numbers": numbers}


def _said(reuse):
    return {
        "answers": sorted(reuse.answers.items()),
        "people": sorted((each.row, each.by, each.label) for each in reuse.records() if each.row is not None),
        "skipped": reuse.skipped,
        "classes": reuse.classes,
        "descriptions": reuse.descriptions,
        "budget": [reuse.budget, reuse.labels_used],
    }
