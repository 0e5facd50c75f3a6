"""What a fresh process imports, and whom it talks to."""

import json
import subprocess
import sys

import learnmart
from tests.samples import patients

HEAVY = {"PIL", "onnx", "onnxruntime", "pandas", "pyarrow", "scipy", "sklearn", "torch"}

WATCHED = """
import json, sys
connections = []
network = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, details: event in network and connections.append(event))
from learnmart.cli.main import cli
status = cli(sys.argv[1:], standalone_mode=False)
print(json.dumps({"status": status, "modules": list(sys.modules), "connections": connections}))
"""


def watch(*arguments):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    *printed, report = done.stdout.splitlines()
    seen = json.loads(report)
    assert not seen["status"], done.stderr
    return printed, set(seen["modules"]), seen["connections"]


def test_help_imports_nothing_heavy():
    assert not watch("--help")[1] & (HEAVY | {"numpy", "pydantic", "sqlalchemy"})


def test_a_search_by_specification_imports_nothing_heavy(tmp_path):
    rows = patients()
    with learnmart.Market(tmp_path / "market") as market:
        market.publish("a/b", rows.drop(columns="label"), rows["label"])
        market.specify(rows).save(tmp_path / "mine.json")
    printed, modules, _ = watch("search", tmp_path / "mine.json", "--market", tmp_path / "market")
    assert "a/b@1" in "".join(printed)
    assert not modules & HEAVY


def test_predict_imports_no_learner(tmp_path):
    rows = patients()
    rows.to_csv(tmp_path / "rows.csv", index=False)
    learnmart.ActiveReuse(rows.drop(columns="label"), labels=rows["label"]).save(tmp_path / "mine.lw")
    printed, modules, _ = watch("predict", tmp_path / "mine.lw", tmp_path / "rows.csv")
    assert len(printed) == len(rows) + 1
    assert not modules & {"learnmart.adapt", "scipy.stats", "sklearn", "sqlalchemy"}


def test_the_demo_beats_learning_from_scratch_without_torch_or_a_connection():
    printed, modules, connections = watch("demo")
    assert "torch" not in modules
    assert connections == []
    _, with_market, from_scratch = next(line.split() for line in printed if line.split()[:1] == ["10"])
    assert float(with_market) > max(float(from_scratch), 0.85)
