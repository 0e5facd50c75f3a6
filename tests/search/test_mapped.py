"""A large index keeps its vectors in files, and answers as a small one does."""

import tracemalloc

import numpy as np
import pytest

from learnmart.data.schema import Column, Schema
from learnmart.encoders.spaces import BLOCK, GAP, TABLE_SPACE, WORD
from learnmart.search import scan, segments
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary

NAMES = ["age", "income", "hours", "height", "weight", "debt"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def shrink_segments(monkeypatch, entries):
    for module in (scan, segments):
        monkeypatch.setattr(module, "SEGMENT_ENTRIES", entries)


def pictures(seed, width=24):
    random, classes = np.random.default_rng(seed), 2 + seed % 2
    summaries = [
        Summary.of(
            space, random.normal(0, 0.1, (classes, width)), np.full(classes, 40 + seed), range(classes)
        )
        for space in random.permutation(["one", "two"])[: 1 + seed % 3]
    ]
    return Specification(
        inputs=Schema(kind="image"),
        rows=200,
        summary=summaries[0],
        other_summaries=tuple(summaries[1:]),
        specnet={"net": tuple(random.normal(size=4))} if seed % 4 else {},
    )


def table(seed, suffix=""):
    random, names = np.random.default_rng(seed), NAMES[seed % 3 :]
    means = random.normal(0, 0.2, (1, len(names) * BLOCK)) + random.normal(0, 0.02, (2, len(names) * BLOCK))
    means[:, GAP::BLOCK] = means[:, WORD::BLOCK] = 0
    columns = tuple(Column(name=name + suffix, type="number") for name in names)
    summary = Summary.of(TABLE_SPACE, means, np.array([300, 200]), ["no", "yes"])
    return Specification(inputs=Schema(kind="table", columns=columns), rows=500, summary=summary)


def churned(make):
    """Of 120 learnwares, most of the first go, which breaks up their segments, and some come back."""
    index = SpecIndex()
    for key in range(120):
        index.add(key, make(key), score=key / 120)
    index.near(table(0, "_2024"))
    for key in [*range(50), 101]:
        index.remove(key)
    for key in range(0, 50, 7):
        index.add(key, make(key))
    return index


def answers():
    rankings = [churned(table).search(table(100)), churned(table).search(table(500))]
    index = churned(pictures)
    for seed in (98, 101, 503):
        rankings += [index.search(pictures(seed), method=method) for method in ("auto", "specnet")]
    found = [[(each.key, round(each.distance, 5), each.reason) for each in one.matches] for one in rankings]
    others = [([key for key, _ in each.mixture], each.left_out) for each in rankings]
    index = churned(table)
    near = [[each.key for each in index.near(table(seed, "_2024"))] for seed in (100, 101, 7)]
    assert all(found) and near[0][0] == 100 and 101 not in near[1] and near[2][0] == 7
    return found, others, near


@pytest.mark.slow
@pytest.mark.parametrize("writable", [True, False])
def test_the_answers_are_the_same_with_or_without_a_place_for_files(cache, monkeypatch, writable):
    expected = answers()
    assert not cache.exists()
    if not writable:
        cache.touch()
    shrink_segments(monkeypatch, 8)
    assert answers() == expected
    assert not writable or list(cache.iterdir()) == []


@pytest.mark.slow
def test_the_vectors_are_not_held_in_memory(monkeypatch):
    shrink_segments(monkeypatch, 100)
    owners = [each for seed in range(2000) if (each := pictures(6 * seed, 1024)).summary.space == "one"]
    tracemalloc.start()
    index = SpecIndex()
    for key, owner in enumerate(owners):
        index.add(key, owner)
    assert index.search(owners[17]).matches[0].key == 17
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 0.15 * sum(owner.summary.means.nbytes for owner in owners)
