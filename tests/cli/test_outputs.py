"""What stands at an output's path is respected, and nothing is lost or left behind."""

import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from learnmart import ActiveReuse, Market, Model
from learnmart.errors import StorageError
from learnmart.storage import replacing, write_whole
from tests.cli.test_adapt import table

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs pipes, links and modes")]


ADAPT = ("adapt", "mine.csv", "--oracle", "label")
COMMANDS = {
    "out.lw": ("pull", "acme/shapes"),
    "out.json": ("spec", "mine.csv", "--label", "label"),
    "adapted.lw": (*ADAPT, "--budget", 4),
    **{f"out.{end}": ("predict", "acme/shapes", "mine.csv") for end in ("csv", "jsonl", "parquet")},
}


@pytest.fixture(scope="module")
def submission(tmp_path_factory):
    theirs = table(1)
    return Market(tmp_path_factory.mktemp("unused")).prepare(
        "acme/shapes", theirs.iloc[:, :2], theirs["label"]
    )


@pytest.fixture
def shapes(run, submission):
    Market("market").submit(submission)
    table(0).to_csv("mine.csv", index=False)


def through_a_pipe(run, name, *command):
    os.mkfifo(name)
    with ThreadPoolExecutor() as threads:
        received = threads.submit(Path(name).read_bytes)
        with Path(name).open("wb"):  # so that the reader ends even if the command never opens the pipe
            assert run(*command, "-o", name).exit_code == 0
    assert Path(name).is_fifo()
    return received.result()


@pytest.mark.parametrize("name", COMMANDS)
def test_links_and_pipes_get_the_same_bytes_and_stay_as_they_were(run, shapes, name):
    Path("elsewhere").mkdir()
    (real := Path("elsewhere", name)).touch(0o600)
    Path(name).symlink_to(real)
    assert run(*COMMANDS[name], "-o", name).exit_code == 0
    assert Path(name).is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    assert through_a_pipe(run, f"piped-{name}", *COMMANDS[name]) == real.read_bytes() != b""


def test_a_workbook_goes_through_a_pipe(run, shapes):
    Path("got.xlsx").write_bytes(through_a_pipe(run, "out.xlsx", "predict", "acme/shapes", "mine.csv"))
    assert len(pd.read_excel("got.xlsx", engine="calamine")) == 120


def test_a_link_to_a_new_file_makes_it_and_a_private_file_is_never_exposed(tmp_path):
    (link := tmp_path / "link").symlink_to("new")
    write_whole(link, b"one")
    assert (tmp_path / "new").read_bytes() == b"one"
    link.chmod(0o640)
    with replacing(link):
        assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.glob(".*")] == [0o600]
    assert stat.S_IMODE(link.stat().st_mode) == 0o640


def test_a_link_to_our_own_output_appends_to_it(tmp_path):
    (log := tmp_path / "log").write_text("old ")
    (tmp_path / "link").symlink_to(log)
    code = "from learnmart.storage import write_whole; write_whole('link', b'new')"
    with log.open("a") as output:
        subprocess.run([sys.executable, "-c", code], stdout=output, cwd=tmp_path, check=True)
    assert log.read_text() == "old new"


def test_the_next_write_removes_what_a_killed_writer_left_but_spares_a_living_one(tmp_path):
    code = "from learnmart.storage import replacing\nwith replacing('out'): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        write_whole(tmp_path / "other", b"")
        assert len(list(tmp_path.glob(".*.partial"))) == 1
        writer.kill()
    (tmp_path / "theirs.partial").touch()
    write_whole(tmp_path / "other", b"")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["other", "theirs.partial"]


def test_pull_replaces_only_a_learnware(run, shapes):
    before = Path("mine.csv").read_bytes()
    assert "is not a learnware" in run("pull", "acme/shapes", "-o", "mine.csv").stderr
    assert Path("mine.csv").read_bytes() == before
    run("pull", "acme/shapes", "-o", "k.lw")
    os.truncate("k.lw", 100)
    assert run("pull", "acme/shapes", "-o", "k.lw").exit_code == 0
    assert Model.load("k.lw").ref == "acme/shapes@1"


def test_adapting_a_model_in_place_keeps_it_and_counts_each_answer_once(run, shapes):
    run("pull", "acme/shapes", "-o", "k.lw")
    original = Path("k.lw").read_bytes()
    for budget in (6, 12):
        result = run(*ADAPT, "--model", "k.lw", "-o", "k.lw", "--budget", budget, "--json")
    assert json.loads(result.stdout)["labels_used"] == 12 and Path("k.start.lw").read_bytes() == original
    run(*ADAPT, "--model", "acme/shapes", "-o", "once.lw", "--budget", 12)
    assert Path("k.lw").read_bytes() == Path("once.lw").read_bytes()


def test_a_model_does_not_learn_its_own_answers_again(run, shapes):
    run(*ADAPT, "-o", "k.lw", "--budget", 6)
    before = Path("k.lw").read_bytes()
    assert "count twice" in run(*ADAPT, "--model", "k.lw", "-o", "k.lw").stderr
    assert Path("k.lw").read_bytes() == before


def test_nor_is_its_published_version_scored_on_them(run, shapes):
    run(*ADAPT, "-o", "k.lw", "--budget", 20)
    run("publish", "me/shapes", "k.lw", "--exact")
    result = run(*ADAPT, "--model", "me/shapes", "-o", "k.lw", "--budget", 21, "--json")
    assert json.loads(result.stdout)["estimate"] is None


def test_no_other_output_takes_the_place_of_an_input(run, shapes):
    run("pull", "acme/shapes", "-o", "model")
    os.link("mine.csv", "same.csv")
    before = [Path(name).read_bytes() for name in ("model", "mine.csv")]
    for command in (
        ("predict", "model", "mine.csv", "-o", "model"),
        (*ADAPT, "--model", "model", "-o", "k.lw", "--export-labels", "model"),
        (*ADAPT, "-o", "k.lw", "--export-labels", "same.csv"),
    ):
        assert run(*command).exit_code == 2
    assert [Path(name).read_bytes() for name in ("model", "mine.csv")] == before


def test_a_tilde_that_no_shell_read_makes_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StorageError, match="only a shell"):
        write_whole("~/mine.lw", b"")
    with pytest.raises(StorageError, match="only a shell"):
        ActiveReuse([[0.0], [1.0]], classes=["a", "b"], state="~/mine.answers.json")
    assert not (tmp_path / "~").exists()
