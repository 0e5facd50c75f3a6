import json
import sys

import numpy as np
import pandas as pd
import pytest

from learnmart.market.client import Market

pytestmark = pytest.mark.slow


def write_shops(path, names, seed):
    random = np.random.default_rng(seed)
    shop = np.repeat(list(names), 80)
    liked = np.tile(["yes", "no"], len(shop) // 2)
    price = random.normal([ord(name) - 96 for name in shop], 0.1) ** 3
    weight = random.normal(1 + 4 * (liked == "yes"), 0.3)
    frame = pd.DataFrame({"price": price, "weight": weight, "liked": liked, "shop": shop})
    frame.drop(columns=[] if len(names) > 1 else "shop").to_csv(path, index=False)
    return path


def test_a_trained_generator_serves_owners_and_users(run):
    corpus = write_shops("corpus.csv", "abc", 0)
    result = run("specnet", "train", corpus, "--label", "liked", "--group", "shop", "--steps", 30, "--json")
    report = json.loads(result.stdout)
    assert report["classes"] == 6
    with Market("market") as market:
        assert [generator.space for generator in market.generators()] == [report["space"]]

    for name in "ab":
        assert (
            run(
                "publish", f"shops/{name}", write_shops("own.csv", name, 1), "--label", "liked", "--exact"
            ).exit_code
            == 0
        )
    found = run(
        "search", write_shops("mine.csv", "b", 2), "--label", "liked", "--method", "specnet", "--json"
    )
    assert [hit["name"] for hit in json.loads(found.stdout)["hits"]] == ["shops/b", "shops/a"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "--label"),
        (["--label", "liked"], "--group"),
        (["--label", "shop", "--network", "conv"], "images"),
    ],
)
def test_a_corpus_that_will_not_do_gets_advice_and_installs_nothing(run, arguments, advice):
    result = run("specnet", "train", write_shops("corpus.csv", "abc", 0), *arguments)
    assert result.exit_code != 0
    assert advice in result.stderr.splitlines()[-1]
    with Market("market") as market:
        assert not market.generators()


def test_training_without_torch_names_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = run("specnet", "train", write_shops("corpus.csv", "abc", 0), "--label", "shop")
    assert "learnmart[torch]" in result.stderr
