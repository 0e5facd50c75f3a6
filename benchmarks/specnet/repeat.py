"""One repeat: deal out the rows, train the generators, then build and search every market."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.specnet.market import PICTURES, SPACE, CachedGenerator, Generators, Market
from benchmarks.specnet.protocol import (
    CIFAR,
    CLOSE_TO_CIFAR,
    FEW_ROWS,
    MARKET_SIZES,
    SETTINGS,
    TINY,
    TRAINING_TASKS,
    ImageSet,
    Pools,
    Preset,
    Setting,
    Task,
    deal_rows,
    draw_task,
)
from learnmart.search.specnet.calibration import calibrate
from learnmart.search.specnet.corpus import Corpus, CorpusClass
from learnmart.search.specnet.fitting import fit_generator
from learnmart.search.specnet.training import DEFAULT_STEPS
from learnmart.specs.specnet.generator import Generator


def run_repeat(images: dict[str, ImageSet], preset: Preset, seed: int) -> pd.DataFrame:
    """Each method's means over the users of each setting."""
    random = np.random.default_rng(seed)
    pools = {name: deal_rows(each, preset.rows_per_class, random) for name, each in images.items()}
    far_from_cifar = [name for name in pools[TINY] if name not in CLOSE_TO_CIFAR]
    seen = {TINY: random.permutation(far_from_cifar)[:10].tolist(), CIFAR: list(pools[CIFAR])}
    unseen = random.permutation([name for name in pools[TINY] if name not in seen[TINY]]).tolist()

    trained = {
        name: _train(images[name], [pools[name][each] for each in seen[name]], preset, seed)
        for name in images
    }
    cached = {
        (name, trained_on): _cache(trained[trained_on], images[name], pools[name])
        for name, trained_on in ((TINY, TINY), (CIFAR, CIFAR), (CIFAR, TINY))
    }
    records = []
    for setting in SETTINGS:
        classes = unseen[: setting.unseen] or seen[setting.images]
        generators = {trained_on: cached[setting.images, trained_on] for trained_on in setting.titles}
        in_play = {name: pools[setting.images][name] for name in classes}
        records += _run_setting(setting, images[setting.images], in_play, generators, preset, random)
    keys = ["setting", "shares", "users", "size", "method"]
    return pd.DataFrame(records).groupby(keys, sort=False).mean().reset_index().assign(seed=seed)


def _train(images: ImageSet, pools: list[Pools], preset: Preset, seed: int) -> tuple[Generator, Generator]:
    def fit(corpus: Corpus, steps: int) -> Generator:
        random = np.random.default_rng(seed)
        pairs = (random.choice(len(corpus.classes), 2, replace=False) for _ in range(TRAINING_TASKS))
        return fit_generator(corpus, steps=steps, seed=seed, tasks=[tuple(pair.tolist()) for pair in pairs])

    corpus = Corpus(PICTURES, SPACE, images.features, [CorpusClass.split(pool.generator) for pool in pools])
    over_features = partial(fit, steps=DEFAULT_STEPS["features"])
    return (
        calibrate(over_features(corpus), corpus, over_features, seed),
        fit(replace(corpus, pixels=images.pixels), preset.conv_steps),
    )


def _cache(trained: tuple[Generator, Generator], images: ImageSet, pools: dict[str, Pools]) -> Generators:
    rows = np.concatenate([np.r_[pool.owners, pool.users] for pool in pools.values()])
    return Generators(*(CachedGenerator(generator, images, rows) for generator in trained))


def _run_setting(
    setting: Setting,
    images: ImageSet,
    pools: dict[str, Pools],
    generators: dict[str, Generators],
    preset: Preset,
    random: np.random.Generator,
) -> Iterator[dict]:
    def draw(role: str, count: int, rows: tuple[int, int]) -> list[Task]:
        parts = {name: getattr(pool, role) for name, pool in pools.items()}
        return [
            draw_task(parts, random.integers(*rows, endpoint=True), setting.skewed, random)
            for _ in range(count)
        ]

    sizes = MARKET_SIZES if preset.every_size or not (setting.unseen or setting.skewed) else (setting.size,)
    usual = preset.task_rows[setting.images]
    market = Market(images, pools, draw("owners", max(sizes), usual), sizes, generators, preset.rkme_steps)
    shares = "skewed" if setting.skewed else "even"
    for users, rows, searched in (("full", usual, sizes), ("few", (FEW_ROWS, FEW_ROWS), (setting.size,))):
        for task in draw("users", preset.users, rows):
            for record in market.search(task, searched, random):
                title = setting.titles[record.pop("trained_on")]
                yield {"setting": title, "shares": shares, "users": users} | record
