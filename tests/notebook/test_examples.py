"""Each example notebook runs from top to bottom in a real kernel, and shows what it should."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
TITLES = {
    "tables": ["30 labels of 30", "Evaluation", "Drift"],
    "text": ["shop/kitchen@1", "2 hits among 2 learnwares", "Adapted from", "Evaluation"],
    "pictures": ["30 labels of 30", "Evaluation"],
}


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_an_example_runs(path, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    patience = dict.fromkeys(["timeout", "startup_timeout", "iopub_timeout"], 300)
    notebook = nbclient.execute(nbformat.read(path, 4), cwd=str(tmp_path), **patience)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [each.text for each in outputs if each.output_type == "stream"] == []
    assert sum("application/vnd.jupyter.widget-view+json" in each.data for each in outputs) == 1
    shown = "".join(each.data.get("text/html", "") for each in outputs)
    assert [title for title in TITLES[path.stem] if f">{title}<" not in shown] == []
