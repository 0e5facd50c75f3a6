"""learnmart's side. Each job imports only what it uses, so that its peak memory is what a user would see."""

import dataclasses
import os
import tempfile
from pathlib import Path

import numpy as np

import learnmart
from benchmarks.speed import workloads
from benchmarks.speed.workloads import GAMMA, POINTS, seconds


def fill_market(folder: Path, count: int) -> None:
    """Publish one learnware, and list the rest in one transaction. A search never loads their model."""
    from learnmart.data.dataset import as_dataset
    from learnmart.market.store import catalog, tables
    from learnmart.specs.specify import specify
    from learnmart.storage import digest

    with learnmart.Market(folder / f"market-{count}") as market:
        first = market.publish("bench/0", *workloads.source(0, POINTS), exact=True)
        with market.backend.database.writing() as change:
            for number in range(1, count):
                rows, labels = workloads.source(number, POINTS)
                content, name = specify(as_dataset(rows), labels, exact=True).to_bytes(), f"bench/{number}"
                own = {"name": name, "ref": f"{name}@1", "specification": digest(content)}
                listed = catalog.rows_of(
                    number + 1, first.model_copy(update=own), digest(content), [first.manifest]
                )
                listed[tables.specifications] = [{"digest": digest(content), "content": content}]
                for table, entries in listed.items():
                    if entries:
                        change.connection.execute(table.insert(), entries)
            change.connection.execute(tables.state.update().values(changes=count + 1))
            dataclasses.replace(change, number=count + 1).record("local", "simulate", f"{count} learnwares")
        market.specify(workloads.source(workloads.WANTED, 1000, user=True)[0], exact=True).save(
            folder / "our-query.json"
        )


def search(folder: Path, count: int) -> dict:
    from learnmart.specs.specification import Specification

    market, query = (
        learnmart.Market(folder / f"market-{count}"),
        Specification.load(folder / "our-query.json"),
    )
    found = market.search(query)[0].name == f"bench/{workloads.WANTED}"
    mixed = seconds(lambda: market.search(query).mixture, 21)
    return {"seconds": seconds(lambda: market.search(query), 101), "mixed": mixed, "found": found}


def search_embedded(folder: Path, count: int) -> dict:
    """Search an index of two-class tables with eight columns, each drawn from one of 2,000 distributions."""
    from learnmart.data.dataset import as_dataset
    from learnmart.encoders.spaces import BLOCK, TABLE_SPACE
    from learnmart.search.index import SpecIndex
    from learnmart.specs.peer_files import numbered_columns
    from learnmart.specs.specification import Specification
    from learnmart.specs.specify import specify
    from learnmart.specs.summary import Summary

    inputs, random, index = numbered_columns(8), np.random.default_rng(0), SpecIndex()
    columns = random.normal(random.normal(0, 2, 2000), random.uniform(0.2, 2, 2000), (100, 2000))
    blocks = specify(as_dataset(columns), exact=True).summary.mean.reshape(-1, BLOCK)

    def specification(means: np.ndarray) -> Specification:
        summary = Summary.of(TABLE_SPACE, means, np.full(len(means), 100), range(len(means)))
        return Specification(inputs=inputs, rows=100 * len(means), summary=summary)

    def draw(means: int) -> np.ndarray:
        return blocks[random.integers(len(blocks), size=(means, len(inputs.columns)))].reshape(means, -1)

    vectors = draw(2 * count)
    bare = seconds(lambda vectors=vectors: vectors @ vectors[0], 21)
    del vectors
    for key in range(count):
        means = draw(2)
        index.add(key, specification(means))
        if key == workloads.WANTED:
            query = specification([[0.8, 0.2]] @ means)
    found = index.search(query).matches[0].key == workloads.WANTED
    return {"seconds": seconds(lambda: index.search(query), 21), "bare": bare, "found": found}


def specify_table(folder: Path, rows: int) -> dict:
    market, values = learnmart.Market(folder / "empty"), workloads.table(rows)
    market.specify(values[:200])
    return {"seconds": seconds(lambda: market.specify(values), 5)}


def write_rkme_rows(folder: Path, data: str) -> None:
    from benchmarks.common import load

    arrays = {"clusters": workloads.table(10_000)}
    for name in ("beijing_pm25", "adult", "gas_drift"):
        numbers = load(Path(data), name).drop(columns=["label", "group"]).select_dtypes("number").dropna()
        values = numbers.to_numpy(float)[:10_000, :: max(1, numbers.shape[1] // workloads.COLUMNS)]
        values = values[:, : workloads.COLUMNS]
        arrays[name] = (values - values.mean(axis=0)) / values.std(axis=0)
    np.savez(folder / "rkme-rows.npz", **arrays)


def fit_rkmes(folder: Path) -> dict:
    """For each array in `rkme-rows.npz`: our time, and both sides' exact squared MMD to all its rows."""
    from learnmart.specs.peer_files import read_specification
    from learnmart.specs.rkme.embedding import evaluate, gaussian_kernel, inner_product, raw_space
    from learnmart.specs.rkme.fitting import fit_rkme

    def measure(name: str, rows: np.ndarray) -> dict:
        def fit():
            return fit_rkme(rows, raw_space(rows.shape[1]), gamma=GAMMA, size=POINTS)

        blocks = np.array_split(rows, len(rows) // 50)
        among_rows = sum(gaussian_kernel(rows, block, GAMMA).sum() for block in blocks) / len(rows) ** 2
        ours, theirs = (
            among_rows - 2 * evaluate(rkme, rows).mean() + inner_product(rkme, rkme)
            for rkme in (fit(), read_specification(folder / f"their-{name}.json").rkme)
        )
        return {"seconds": seconds(fit, 3), "ours": ours, "theirs": theirs, "shape": rows.shape}

    return {name: measure(name, rows) for name, rows in np.load(folder / "rkme-rows.npz").items()}


def fit_large_rkme(folder: Path, rows: int) -> dict:
    from learnmart.specs.rkme.fitting import fit_rkme

    values = workloads.table(rows)
    return {"seconds": seconds(lambda: fit_rkme(values, "clusters", gamma=GAMMA, size=POINTS))}


def write_pictures(folder: Path, data: str, count: int) -> None:
    from benchmarks.common import load_images

    (folder / "pictures").mkdir(exist_ok=True)
    for number, content in enumerate(load_images(Path(data), "cifar10")[0][:count]):
        _picture(folder, number).write_bytes(content)


def specify_pictures(folder: Path, count: int) -> dict:
    market, paths = learnmart.Market(folder / "empty"), [_picture(folder, at) for at in range(count)]
    market.image_encoder()
    # With the weights in hand, an empty cache makes the first run encode every picture.
    os.environ["LEARNMART_CACHE"] = tempfile.mkdtemp(dir=folder)
    loading = seconds(lambda: market.specify(paths[:32]))
    os.environ["LEARNMART_CACHE"] = tempfile.mkdtemp(dir=folder)
    return {
        "loading": loading,
        "seconds": seconds(lambda: market.specify(paths)),
        "again": seconds(lambda: market.specify(paths)),
    }


def run_bare_encoder(folder: Path, count: int) -> dict:
    """onnxruntime alone, on pixels that are already decoded and resized."""
    import onnxruntime
    from PIL import Image

    from learnmart.encoders.resnet import resnet_encoder

    encoder = resnet_encoder()
    pixels = encoder.definition.pixels.apply(
        Image.open(_picture(folder, at)).convert("RGB") for at in range(count)
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["LEARNMART_THREADS"])
    graph = encoder.parts[encoder.definition.graph]
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    batches = np.array_split(pixels, count // 32)
    session.run(None, {"pixels": batches[0]})
    return {"seconds": seconds(lambda: [session.run(None, {"pixels": batch}) for batch in batches])}


def _picture(folder: Path, number: int) -> Path:
    return folder / "pictures" / f"{number}.jpg"


if __name__ == "__main__":
    workloads.serve(globals())
