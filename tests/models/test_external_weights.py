import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from learnmart.errors import LimitError, ModelError, NotFoundError
from learnmart.graphs.checks import check_graph
from tests.models.building import convert_model
from tests.models.samples import NUMBERS, people

FRAME, AMOUNT = people()
X = FRAME[NUMBERS]
WEIGHTS = np.array([[1], [2], [3]], np.float32)


def saved(folder, **entries):
    """A linear graph in `folder`, whose weights follow four other bytes in `weights.data`."""
    folder.mkdir(exist_ok=True)
    (folder / "weights.data").write_bytes(b"skip" + WEIGHTS.tobytes())
    tensor = numpy_helper.from_array(WEIGHTS, "w")
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in ({"location": "weights.data", "offset": 4} | entries).items():
        tensor.external_data.add(key=key, value=str(value))
    x, y = (helper.make_tensor_value_info(name, 1, ["rows", size]) for name, size in [("x", 3), ("y", 1)])
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [tensor])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("entries", [{}, {"length": 12}, {"location": "./weights.data"}])
def test_weights_beside_the_graph_are_taken_in(entries, tmp_path):
    model = convert_model(saved(tmp_path, **entries), X, AMOUNT)
    (tmp_path / "weights.data").unlink()
    np.testing.assert_allclose(model.predict(X), X.to_numpy() @ WEIGHTS.ravel(), rtol=1e-5)
    assert not any(b"weights.data" in part for part in model.parts.values())


def test_a_graph_and_its_weights_may_be_links_into_one_folder(tmp_path):
    saved(tmp_path / "blobs")
    for name in ("model.onnx", "weights.data"):
        (tmp_path / name).symlink_to(tmp_path / "blobs" / name)
    assert convert_model(tmp_path / "model.onnx", X, AMOUNT).predict(X.iloc[:1] * 0 + 1) == [6]


@pytest.mark.parametrize(
    "location", ["../other/weights.data", "{other}/weights.data", "inner/weights.data", "link", ".hidden", ""]
)
def test_no_other_file_is_read(location, tmp_path):
    own, other = tmp_path / "own", saved(tmp_path / "other").parent
    path = saved(own, location=location.format(other=other))
    saved(own / "inner")
    (own / "link").symlink_to(other / "weights.data")
    (own / "weights.data").rename(own / ".hidden")
    with pytest.raises(ModelError, match="hidden or not in its own folder"):
        convert_model(path, X, AMOUNT)


@pytest.mark.parametrize("entries", [{"length": 13}, {"offset": -1}, {"offset": 17}, {"length": "many"}])
def test_weights_that_are_cut_short_are_refused(entries, tmp_path):
    with pytest.raises(ModelError, match="does not hold the weights"):
        convert_model(saved(tmp_path, **entries), X, AMOUNT)


def test_missing_or_huge_weights_are_named(tmp_path):
    path = saved(tmp_path)
    with (tmp_path / "weights.data").open("r+b") as stream:
        stream.truncate(2**30 + 8)
    with pytest.raises(LimitError, match="1 GiB"):
        convert_model(path, X, AMOUNT)
    (tmp_path / "weights.data").unlink()
    with pytest.raises(NotFoundError, match=r"weights\.data, which is missing"):
        convert_model(path, X, AMOUNT)


def test_without_its_path_the_graph_is_refused_as_in_a_market(tmp_path, monkeypatch):
    content = saved(tmp_path).read_bytes()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="Give the path"):
        convert_model(content, X, AMOUNT)
    with pytest.raises(ModelError, match="keeps tensors in other files"):
        check_graph(content)
