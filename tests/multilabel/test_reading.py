import json

import pandas as pd
import pytest

from learnmart.data.reading import ReadOptions, read_file
from learnmart.errors import DataError
from tests.multilabel.samples import tickets

WANTED = [["a", "b"], ["b"], [], None]
TEXTS = ["the first text is here", "and this is the second", "a third with no topic", "one not yet answered"]


def read(path, label="tags", **options):
    options = ReadOptions(label=label, labelled=True, task="multilabel", allow_missing=True, **options)
    return read_file(path, options)


@pytest.mark.parametrize(
    "cells",
    [
        ["b;a", "b", "none", ""],
        ["a | b", "b", "(none)", ""],
        ["a, b", "b", "[]", ""],
        ["['a', 'b']", "['b']", "[]", ""],
        ["['a' 'b']", "['b']", "[]", ""],
        ['["a", "b"]', "b", "None", ""],
    ],
)
def test_cells_as_people_write_them(cells, tmp_path):
    pd.DataFrame({"text": TEXTS, "tags": cells}).to_csv(tmp_path / "rows.csv", index=False)
    assert read(tmp_path / "rows.csv").labels.tolist() == WANTED


def test_stored_lists_flags_and_fasttext(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "tags": WANTED})
    frame.to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    starts = ["__label__a __label__b ", "__label__b ", "__label__none ", ""]
    (tmp_path / "rows.txt").write_text("\n".join(a + b for a, b in zip(starts, TEXTS, strict=True)))
    for name in ("rows.parquet", "rows.jsonl", "rows.txt"):
        assert read(tmp_path / name).labels.tolist() == WANTED
    wide = pd.DataFrame({"text": TEXTS, "a": [1, 0, 0, None], "b": [1, 1, 0, None]})
    wide.to_csv(tmp_path / "wide.csv", index=False)
    loaded = read(tmp_path / "wide.csv", "a,b")
    assert (loaded.labels.tolist(), list(loaded.data.texts)) == (WANTED, TEXTS)
    with pytest.raises(DataError, match="'text' is one label, so it must hold 0 or 1"):
        read(tmp_path / "wide.csv", "a,text")


def test_a_name_keeps_its_comma_beside_semicolons(tmp_path):
    cells = ["home, garden;toys", "home, garden", "toys", "none"]
    pd.DataFrame({"text": TEXTS, "tags": cells}).to_csv(tmp_path / "rows.csv", index=False)
    assert read(tmp_path / "rows.csv").labels.tolist()[:2] == [["home, garden", "toys"], ["home, garden"]]


@pytest.mark.parametrize("write", [";".join, str])
def test_cells_that_may_be_lists_need_the_task(run, write):
    texts, labels = tickets()
    pd.DataFrame({"text": texts, "tags": [write(each or ["other"]) for each in labels]}).to_csv(
        "a.csv", index=False
    )
    for command in (["publish", "me/tags", "a.csv"], ["adapt", "a.csv", "-o", "a.lw", "--budget", 0]):
        result = run(*command, "--label", "tags")
        assert result.exit_code and "--task multilabel" in result.output
