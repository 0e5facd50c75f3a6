"""What the noise in a model's specification costs the check for drift: the share that raise an alarm.

Owners and users draw apart from one source, and a user has 200 rows. A changed table has one column of
numbers moved by a standard deviation, or ten times as large. Changed texts and pictures are of other classes.
A noised model is checked on the machine that made it, which keeps an exact summary, and on another.
"""

import argparse
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.spaces import samples
from learnmart import check_drift
from learnmart.data.dataset import Images, Texts, as_dataset
from learnmart.encoders.registry import choose_encoder, open_encoder
from learnmart.learn.training import train_model
from learnmart.specs.privacy import DEFAULT_EPSILON
from learnmart.specs.specify import specify

OWNER_ROWS, USER_ROWS, TRIALS = (50, 200, 1000), 200, 100


def tables(options: argparse.Namespace) -> Iterator[tuple]:
    adult = common.load(options.data, "adult").drop(columns="group")
    heart = common.load(options.data, "heart").drop(columns="group")
    narrow = adult[["age", "sex", "race", "label"]]
    for title, frame in {
        "adult": adult,
        "heart": heart,
        "3 columns of adult, whose rows repeat": narrow,
    }.items():
        X = frame.drop(columns="label")
        changes = X.assign(age=X.age + X.age.std()), X.assign(age=X.age * 10)
        yield title, as_dataset(X), frame.label.to_numpy(), None, [as_dataset(each) for each in changes]


def contents(options: argparse.Namespace) -> Iterator[tuple]:
    """The small change replaces a third of the rows, and the large one all."""
    clinc = common.load(options.data, "clinc").query("label != 'oos'")
    clinc = clinc[clinc.label.isin(sorted(set(clinc.label))[::5])]
    ours = clinc.label.isin(sorted(set(clinc.label))[:15])
    amazon, styles = (
        common.load(options.data, "amazon"),
        samples.styles(options.data).sample(600, random_state=0),
    )
    for title, frame, own, name in [
        ("amazon", amazon[amazon.domain.isin(["books", "dvd"])], amazon.domain == "books", "words"),
        ("clinc", clinc, ours, "english"),
        ("pacs", styles, styles.domain != "sketch", "dinov2"),
    ]:
        kind, column = (Texts, "text") if "text" in frame else (Images, "image")
        own, other = frame[own[frame.index]], frame[~own[frame.index]]
        others = np.resize(np.arange(len(other)), len(own))
        third = np.where(np.arange(len(own)) % 3 == 0, other[column].iloc[others], own[column])
        changes = kind(list(third)), kind(list(other[column].iloc[others]))
        yield f"{title}, {name}", kind(list(own[column])), own.label.to_numpy(), name, changes


def table(options: argparse.Namespace) -> pd.DataFrame:
    lines = []
    for title, data, labels, name, changes in itertools.chain(tables(options), contents(options)):
        encoder = choose_encoder(data, name)
        spaces = [encoder, open_encoder("words")] if name == "english" else [encoder]
        model = train_model(data.take(range(400)), labels[:400], encoder=encoder)
        for size, here in itertools.product(OWNER_ROWS, (True, False)):
            if size + USER_ROWS > len(data):
                continue
            random, found = np.random.default_rng(0), []
            for trial in range(TRIALS):
                owned, fresh = np.split(random.choice(len(data), size + USER_ROWS, replace=False), [size])
                # Other noise, so that the other machine does not find the summary that the first has kept.
                epsilon = DEFAULT_EPSILON - 1e-9 if here else DEFAULT_EPSILON
                own = specify(
                    data.take(owned), labels[owned], encoder=spaces, epsilon=epsilon, for_drift=here
                )
                given = model.replace(specification=own.to_bytes())
                checks = [
                    check_drift(given, each.take(fresh))
                    for each in (data, *changes)[: 3 if trial < 25 else 1]
                ]
                # The model has other rows than its specification, so its codes are not judged here.
                alarms = [
                    any(one.drifted and not one.unknown_codes for one in each.columns)
                    if each.columns
                    else each.drifted
                    for each in checks
                ]
                found.append([not checks[0].checked, *alarms, *[np.nan] * (3 - len(alarms))])
            lines.append([title, size, "its own" if here else "another", *np.nanmean(found, axis=0).tolist()])
    columns = [
        "data",
        "owner's rows",
        "machine",
        "cannot tell",
        "false alarms",
        "small change",
        "large change",
    ]
    return pd.DataFrame(lines, columns=columns)
