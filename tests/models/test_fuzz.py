"""Seeded damage to files, manifests, tensors and graphs: each result works, or is refused in one line.

FUZZ_ROUNDS=5000 runs it for longer.
"""

import json
import os
import random
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from learnmart.errors import LearnmartError
from learnmart.graphs.parts import pack, unpack
from learnmart.models.checks import trial_run
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.storage import digest
from tests.models.building import convert_model
from tests.models.recipes import columns, exported, fitted, forest, logistic

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
ODD_NUMBERS = [-(2**62), -1, 0, 1, 2, 3, 7, 1000, 2**20, 2**31, 2**62]
ODD_VALUES = [*ODD_NUMBERS, None, True, 0.5, 1e308, "", "text", "\0", "0" * 64, [], [0, 0], {}]


@pytest.fixture(scope="module")
def models(table_model, text_model, image_model):
    converted = [
        fitted("mixed", 3, make_pipeline(columns(), forest())),
        fitted("text", 2, make_pipeline(TfidfVectorizer(), SelectKBest(k=5), logistic())),
    ]
    for target, learner in [
        (3, logistic()),
        (3, forest()),
        (2, SVC(probability=True, random_state=0)),
        (0, SVR()),
    ]:
        original, X, _ = fitted("single", target, make_pipeline(StandardScaler(), learner))
        converted.append((exported(original, X), X[:3], None))
    return [
        table_model,
        text_model,
        image_model,
        *(convert_model(*each, allow_rows=True) for each in converted),
    ]


@contextmanager
def tallied(refusals):
    try:
        yield
    except LearnmartError as error:
        assert str(error).isprintable()
        refusals.append(error)


def garbled(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 4])):
        at = rng.choice(
            [
                rng.randrange(len(content)),
                rng.randrange(min(100, len(content))),
                -rng.randint(1, min(200, len(content))),
            ]
        )
        content[at] = rng.randrange(256)
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.1 else content)


def with_odd_value(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(ODD_VALUES)
    key = (
        "steps"
        if "steps" in value and rng.random() < 0.7
        else rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    )
    value[key] = with_odd_value(value[key], rng)
    return value


def with_odd_tensor(content, rng):
    tensors = unpack(content)
    name = rng.choice(sorted(tensors))
    old = tensors[name]
    poked = np.where(
        np.arange(old.size).reshape(old.shape) == rng.randrange(old.size + 1),
        rng.choice(ODD_NUMBERS),
        old.astype(float),
    )
    with np.errstate(all="ignore"):
        options = [
            old[:-1],
            old[None],
            old.astype(np.float16),
            old.astype(bool),
            old.astype(np.int8),
            poked.astype(old.dtype),
        ]
    return pack(**tensors | {name: rng.choice(options)})


def with_odd_attribute(content, rng):
    proto = onnx.ModelProto.FromString(content)
    attributes = [attribute for node in proto.graph.node for attribute in node.attribute]
    lists = [values for each in attributes for values in (each.ints, each.floats, each.strings) if values]
    values = rng.choice(lists + [tensor.dims for tensor in proto.graph.initializer if tensor.dims] or [[0]])
    if attributes and rng.random() < 0.2:
        rng.choice(attributes).i = rng.choice(ODD_NUMBERS)
    elif rng.random() < 0.4 or isinstance(values[0], bytes):
        del values[rng.randrange(len(values)) :]
    else:
        values[rng.randrange(len(values))] = rng.choice(ODD_NUMBERS)
    return proto.SerializeToString()


@pytest.mark.slow
def test_damaged_files(models, tmp_path):
    refusals, path = [], tmp_path / "model.lw"
    files = [model.save(path) or path.read_bytes() for model in models[:3]]
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        path.write_bytes(garbled(rng.choice(files), rng))
        with tallied(refusals):
            assert Model.load(path).manifest in [model.manifest for model in models]
    assert len(refusals) > ROUNDS / 2


@pytest.mark.slow
def test_odd_manifests(models):
    refusals = []
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        model = rng.choice(models)
        fields = with_odd_value(json.loads(model.manifest.to_bytes()), rng)
        with tallied(refusals):
            trial_run(Manifest.from_bytes(json.dumps(fields).encode()), model.parts)
    assert ROUNDS / 2 < len(refusals) < ROUNDS


@pytest.mark.slow
def test_odd_parts_under_true_digests(models):
    refusals = []
    for seed in range(2 * ROUNDS):
        rng = random.Random(seed)
        model = rng.choice(models)
        name, content = rng.choice(sorted(model.parts.items()))
        changed = rng.choice([garbled, with_odd_tensor if content[8:10] == b'{"' else with_odd_attribute])(
            content, rng
        )
        fields = json.loads(model.manifest.to_bytes().decode().replace(name, digest(changed)))
        fields["parts"][digest(changed)] = len(changed)
        with tallied(refusals):
            trial_run(
                Manifest.from_bytes(json.dumps(fields).encode()), {**model.parts, digest(changed): changed}
            )
    assert ROUNDS / 2 < len(refusals) < 2 * ROUNDS
