"""`learnmart host`, over real connections."""

import base64
import gzip
import io
import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import httpx2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import learnmart
from learnmart.server.hosting.app import create_app
from learnmart.server.running import serving
from tests.deploy.support import bare, require
from tests.models.samples import people, pictures, reviews

FRAME = people(seed=2, gaps=True)[0][:40]
RECORDS = json.loads(FRAME.to_json(orient="records"))
# tritonclient holds other packages to old versions, so the Makefile gives it an environment of its own.
TRITON = Path(os.environ.get("LEARNMART_TRITON_PYTHON") or Path(sys.prefix, "triton", "bin", "python"))


def tensors(records):
    types = {name: "BYTES" if name in ("city", "plan") else "FP64" for name in FRAME}
    shape = [len(records), 1]
    return [
        {"name": n, "datatype": kind, "shape": shape, "data": [r[n] for r in records]}
        for n, kind in types.items()
    ]


@pytest.fixture(scope="module")
def models(adapted, regression_model, text_model, image_model):
    mixture = learnmart.mix([adapted, adapted.replace(threshold=None)], rule="average")
    return {
        "people": adapted,
        "mixed": mixture,
        "amount": regression_model,
        "text": text_model,
        "image": image_model,
    }


@pytest.fixture(scope="module")
def client(models):
    with (
        serving(create_app(models, token="secret", max_rows=50, max_body_bytes=2**17)) as address,
        httpx2.Client(base_url=f"{address}/v2/models/", headers={"Authorization": "Bearer secret"}) as client,
    ):
        yield client


@pytest.mark.slow
@pytest.mark.parametrize("name", ["people", "mixed", "amount"])
@pytest.mark.parametrize("rows", [1, 40])
def test_tensors_are_named_and_answered_as_in_the_export(client, models, name, rows, tmp_path):
    expected = bare(models[name], tmp_path)(FRAME[:rows].fillna({"city": ""}))
    answer = client.post(f"{name}/infer", json={"id": "7", "inputs": tensors(RECORDS[:rows])}).json()
    assert (answer["id"], answer["model_name"]) == ("7", name)
    assert [each["name"] for each in client.get(name).json()["outputs"]] == list(expected)
    for output, values in zip(answer["outputs"], expected.values(), strict=True):
        assert output["shape"] == list(values.shape)
        assert output["data"] == pytest.approx(values.ravel().tolist(), abs=1e-4)


def test_records_texts_and_pictures_as_plain_json(client, models):
    file, picture = io.BytesIO(), pictures()[0][0]
    picture.save(file, "PNG")
    for name, body, rows in [
        ("people", RECORDS[0] | {"id": 1}, FRAME[:1]),
        (
            "people",
            {"records": [{key.upper(): value for key, value in each.items()} for each in RECORDS]},
            FRAME,
        ),
        ("text", reviews(3)[0], reviews(3)[0]),
        ("image", [{"image": base64.b64encode(file.getvalue()).decode()}], [picture]),
    ]:
        found = client.post(f"{name}/predict", json=body).json()["predictions"]
        assert [each["label"] for each in found] == models[name].predict(rows).tolist()
        shares = [list(each["probabilities"].values()) for each in found]
        np.testing.assert_allclose(shares, models[name].predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"data": ["old"]},
        {"data": ["old"], "datatype": "BYTES"},
        {"data": [1, 2]},
        {"shape": [2, 1], "data": [1, 2]},
        {"datatype": "FP128"},
        {"shape": [-1]},
        {"name": "ago"},
        {"data": [10**400]},
        {"parameters": {"binary_data_size": 8}},
    ],
)
def test_a_bad_tensor_is_a_400_that_names_the_column(client, change):
    inputs = [each | change if each["name"] == "income" else each for each in tensors(RECORDS[:1])]
    answer = client.post("people/infer", json={"inputs": inputs})
    assert answer.status_code == 400 and "'income'" in answer.json()["error"]


def test_a_bad_record_is_too_and_a_string_is_never_a_path(client, tmp_path):
    for record in (
        RECORDS[0] | {"age": "old"},
        RECORDS[0] | {"age": [1]},
        {k: v for k, v in RECORDS[0].items() if k != "age"},
    ):
        answer = client.post("people/predict", json=[RECORDS[1], record])
        assert answer.status_code == 400 and "'age'" in answer.json()["error"]
    pictures()[0][0].save(tmp_path / "a.png")
    assert client.post("image/predict", json=[str(tmp_path / "a.png")]).status_code == 400


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "records", "text"]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.slow
@given(
    VALUES, st.sampled_from(["data", "shape", "datatype", "name", "parameters"]), st.sampled_from(list(FRAME))
)
def test_no_body_is_a_failure_of_the_server(client, value, field, column):
    first, *others = tensors(RECORDS[:1])
    for route, body in [
        ("people/infer", {"inputs": [first | {field: value}, *others]}),
        ("people/infer", {"inputs": [first, *others], "outputs": value, "id": value}),
        ("people/predict", RECORDS[0] | {column: value}),
        *((route, value) for route in ("people/infer", "text/predict", "image/predict")),
    ]:
        assert client.post(route, content=json.dumps(body)).status_code in (200, 400)


def test_the_token_and_the_limits(client):
    nobody = {"Authorization": "Bearer guess"}
    assert client.get("../health/ready", headers=nobody).json() == {"ready": True}
    assert {client.get(path, headers=nobody).status_code for path in ("people", "../../metrics")} == {401}
    assert client.post("people/predict", json=RECORDS, headers=nobody).status_code == 401
    assert client.get("nobody/ready").status_code == client.get("people/versions/2").status_code == 404
    for options in (
        {"json": RECORDS * 2},
        {"content": b" " * 2**18},
        {"content": iter([b" " * 2**16] * 3)},
        {"content": gzip.compress(b" " * 2**20), "headers": {"Content-Encoding": "gzip"}},
    ):
        assert client.post("people/predict", **options).status_code == 413


def test_rows_are_counted_and_never_logged(client, caplog):
    with caplog.at_level(logging.INFO, "learnmart.server"):
        client.post("amount/predict", json=[RECORDS[0] | {"city": "Atlantis"}])
        client.post("amount/predict", json=[RECORDS[0] | {"age": "Atlantis"}])
        metrics = client.get("../../metrics").text
    logged = str([vars(record) for record in caplog.records])
    assert "/v2/models/{name}/predict" in logged and "Atlantis" not in logged + metrics
    assert (
        'learnmart_rows_total{model="amount"} 0.0' not in metrics and 'rows_total{model="amount"}' in metrics
    )


def test_a_body_may_start_with_a_byte_order_mark(client):
    marked = client.post("people/predict", content=json.dumps(RECORDS).encode("utf-8-sig"))
    assert marked.json()["predictions"] == client.post("people/predict", json=RECORDS).json()["predictions"]


def test_no_vector_is_kept(monkeypatch, tmp_path):
    encoder = learnmart.encoders.pictures.pixel_encoder(32)
    model = learnmart.learn.training.train_model(
        learnmart.data.dataset.Images(pictures()[0]), pictures()[1], encoder=encoder
    )
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path))
    image = {"name": "image", "datatype": "UINT8", "shape": [1, 2, 2, 3], "data": [9] * 12}
    with serving(create_app({"m": model})) as address:
        assert httpx2.post(f"{address}/v2/models/m/infer", json={"inputs": [image]}).status_code == 200
    assert not list(tmp_path.iterdir())
    model.predict(pictures()[0])
    assert list(tmp_path.iterdir())


CLIENT = """
import json, sys, numpy as np, tritonclient.http as triton
from tritonclient.utils import triton_to_np_dtype
client, columns = triton.InferenceServerClient(sys.argv[1]), json.load(sys.stdin)
assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("people")
assert client.get_server_metadata()["name"] == "learnmart" and not client.is_model_ready("other")
for binary, compression in ((True, None), (False, None), (True, "gzip")):
    inputs = []
    for each in client.get_model_metadata("people")["inputs"]:
        cells = np.array(columns[each["name"]], triton_to_np_dtype(each["datatype"]))[:, None]
        inputs.append(triton.InferInput(each["name"], cells.shape, each["datatype"]))
        inputs[-1].set_data_from_numpy(cells, binary)
    outputs = None if binary else [triton.InferRequestedOutput(n, False) for n in ("label", "probabilities")]
    result = client.infer("people", inputs, outputs=outputs, request_compression_algorithm=compression)
    labels, shares = map(result.as_numpy, ("label", "probabilities"))
    print(json.dumps([labels.astype(str).tolist(), shares.tolist()]))
"""


@pytest.mark.slow
def test_tritons_own_client_uses_the_command(adapted, tmp_path):
    require(TRITON.exists(), "tritonclient")
    adapted.save(tmp_path / "people.lw")
    command = [sys.executable, "-m", "learnmart", "host", tmp_path / "people.lw", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split("http://")[1].strip()
            columns = json.dumps(FRAME.fillna({"city": ""}).to_dict("list"))
            done = subprocess.run(
                [TRITON, "-c", CLIENT, address], input=columns, capture_output=True, text=True
            )
        finally:
            server.terminate()
    assert address.startswith("127.0.0.1:") and len(done.stdout.splitlines()) == 3, done.stderr
    for labels, shares in map(json.loads, done.stdout.splitlines()):
        assert labels == adapted.predict(FRAME).tolist()
        np.testing.assert_allclose(shares, adapted.predict_proba(FRAME), atol=1e-6)


def test_two_models_may_not_share_a_name(run):
    assert "Two models would be named 'a'" in run("host", "a.lw", "old/a.lw").output


def test_a_network_address_needs_a_token_or_a_choice(table_model, run, monkeypatch):
    table_model.save("a.lw")
    served = []
    # The socket stays on loopback, and only says otherwise.
    monkeypatch.setattr("socket.socket.getsockname", lambda _: ("0.0.0.0", 8080))
    monkeypatch.setattr("learnmart.server.running.serve", lambda *_: served.append(True))
    refused = run("host", "a.lw", "--port", "0")
    assert refused.exit_code == 2 and "--no-token" in refused.output and not served
    for choice in (["--no-token"], ["--token", "secret"]):
        assert run("host", "a.lw", "--port", "0", *choice).exit_code == 0
    assert len(served) == 2


def test_a_parameter_that_could_change_the_meaning_is_refused(client):
    text = {"name": "text", "datatype": "BYTES", "shape": [1], "data": ["Z3JlYXQ="]}
    for parameters in ({"content_type": "base64"}, {"shared_memory_region": "a"}):
        for body in (
            {"inputs": [text | {"parameters": parameters}]},
            {"inputs": [text], "parameters": parameters},
        ):
            answer = client.post("text/infer", json=body)
            assert answer.status_code == 400 and next(iter(parameters)) in answer.json()["error"]
