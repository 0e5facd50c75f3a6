"""The rows of the table: what each runs, what it is compared with, and whether that meets its target."""

import functools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.processes import Bench, Run, median_run

HEADER = ["Work", "learnmart", "Compared with", "Result", "Target", "Met", "learnmart at ten times the size"]
LEARNMART = Path(sys.executable).with_name("learnmart")
MARKET_SIZE = 1000
CORES = 2

Lines = Iterator[list[str]]


def start(bench: Bench) -> Lines:
    pandas = median_run([sys.executable, "-c", "import pandas"])
    for title, command in [
        ("`learnmart --help`", [LEARNMART, "--help"]),
        ("`import learnmart`", [sys.executable, "-c", "import learnmart"]),
    ]:
        ours = median_run(command)
        verdict = _faster(ours.wall, pandas.wall, 1)
        yield [title, _cost(ours.wall, ours), f"`import pandas`: {_cost(pandas.wall, pandas)}", *verdict, "-"]


def cold(bench: Bench) -> Lines:
    def command(count: int, repeats: int) -> Run:
        _fill(bench, "ours", count)
        market, query = bench.folder / f"market-{count}", bench.folder / "our-query.json"
        return median_run([LEARNMART, "search", query, "--market", market], repeats)

    _fill(bench, "theirs", MARKET_SIZE)
    theirs = min((bench.theirs("search", MARKET_SIZE, 0) for _ in range(2)), key=lambda each: each.wall)
    ours = command(MARKET_SIZE, 7)
    large = command(10 * MARKET_SIZE, 3) if bench.tenfold else None
    yield [
        "Cold command: search 1,000 learnwares by a specification file",
        _cost(ours.wall, ours),
        f"learnware's import, open and search: {_cost(theirs.wall, theirs)}",
        *_faster(ours.wall, theirs.wall, 10),
        _cost(large.wall, large) if large else "-",
    ]


def warm(bench: Bench) -> Lines:
    _fill(bench, "theirs", MARKET_SIZE)
    _fill(bench, "ours", MARKET_SIZE)
    theirs, ours = _found(bench.theirs("search", MARKET_SIZE, 5)), _found(bench.ours("search", MARKET_SIZE))
    large = None
    if bench.tenfold:
        _fill(bench, "ours", 10 * MARKET_SIZE)
        large = _found(bench.ours("search", 10 * MARKET_SIZE))
    yield [
        "Warm search in 1,000 learnwares, with the mixture",
        _duration(ours["mixed"]),
        f"learnware: {_timed(theirs)}",
        *_faster(ours["mixed"], theirs["seconds"], 100),
        _duration(large["mixed"]) if large else "-",
    ]
    yield [
        "The same without the mixture, which learnware cannot leave out",
        _timed(ours),
        *("-", "-", "-", "-"),
        _timed(large) if large else "-",
    ]


def embedded(bench: Bench) -> Lines:
    ours = _found(bench.ours("search_embedded", 100_000))
    yield [
        "Warm search in 100,000, embedded",
        _timed(ours),
        f"one matrix-vector product: {_duration(ours['bare'])}",
        *_within(ours["seconds"], ours["bare"], 3),
        _tenfold(bench, "search_embedded", 100_000),
    ]


def table(bench: Bench) -> Lines:
    theirs, ours = bench.theirs("specify_table", 100_000), bench.ours("specify_table", 100_000)
    yield [
        "Specification of a 100,000 by 20 table",
        _timed(ours),
        f"learnware: {_timed(theirs)}",
        *_faster(ours["seconds"], theirs["seconds"], 100),
        _tenfold(bench, "specify_table", 100_000),
    ]


def rkme(bench: Bench) -> Lines:
    bench.ours("write_rkme_rows", bench.data.absolute())
    theirs, ours = bench.theirs("fit_rkmes", 3), bench.ours("fit_rkmes")
    for name, fit in json.loads(ours.output.splitlines()[-1]).items():
        error, time = fit["ours"] / fit["theirs"], fit["seconds"] / theirs[name]
        yield [
            f"RKME of {fit['shape'][0]:,} by {fit['shape'][1]}, {name}",
            f"{_cost(fit['seconds'], ours)}, MMD² {fit['ours']:.1e}",
            f"learnware: {_cost(theirs[name], theirs)}, MMD² {fit['theirs']:.1e}",
            f"{error:.2f} of its MMD² in {time:.2f} of its time",
            "0.25, in no more time",
            _met(error <= 0.25 and time <= 1),
            _tenfold(bench, "fit_large_rkme", 10_000) if name == "clusters" else "-",
        ]


def images(bench: Bench) -> Lines:
    count = 1000  # all that a user's specification encodes
    bench.ours("write_pictures", bench.data.absolute(), 10 * count if bench.tenfold else count)
    # Single runs differ by a fifth, so the two take turns and each gives its median.
    jobs = ("run_bare_encoder", "specify_pictures")
    turns = [[bench.ours(job, count, threads=CORES) for job in jobs] for _ in range(5)]
    bare, ours = (sorted(runs, key=lambda run: run["seconds"])[2] for runs in zip(*turns, strict=True))
    large = bench.ours("specify_pictures", 10 * count, threads=CORES) if bench.tenfold else None
    yield [
        f"Specification of {count:,} images, on two cores",
        f"{_timed(ours)}, after {_duration(ours['loading'])} of loading",
        f"the bare encoder: {_timed(bare)}",
        *_within(ours["seconds"], bare["seconds"], 1.3),
        _timed(large) if large else "-",
    ]
    yield [
        "The same images again",
        _duration(ours["again"]),
        f"the first run: {_duration(ours['seconds'])}",
        f"{ours['seconds'] / ours['again']:.1f} times faster",
        "from the cache",
        _met(ours["again"] < bare["seconds"] / 2),
        _duration(large["again"]) if large else "-",
    ]


ROWS = {row.__name__: row for row in (start, cold, warm, embedded, table, rkme, images)}


@functools.cache
def _fill(bench: Bench, side: str, count: int) -> None:
    getattr(bench, side)("fill_market", count)


def _found(search: Run) -> Run:
    if not search["found"]:
        sys.exit("A search missed the learnware with the user's source, so its time means nothing.")
    return search


def _tenfold(bench: Bench, job: str, size: int) -> str:
    return _timed(bench.ours(job, 10 * size)) if bench.tenfold else "-"


def _faster(ours: float, theirs: float, times: int) -> list[str]:
    target = f"{times} times faster" if times > 1 else "faster"
    return [f"{theirs / ours:.1f} times faster", target, _met(theirs / ours >= times)]


def _within(ours: float, bare: float, times: float) -> list[str]:
    return [f"{ours / bare:.2f} times as long", f"within {times} times", _met(ours / bare <= times)]


def _met(met: bool) -> str:
    return "yes" if met else "no"


def _timed(job: Run) -> str:
    return _cost(job["seconds"], job)


def _cost(seconds: float, process: Run) -> str:
    return f"{_duration(seconds)}, {process.megabytes:,.0f} MB"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
