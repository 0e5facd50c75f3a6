"""Out to the real MLflow, and in from it."""

import io
import json
import re
import sys

import httpx2
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import learnmart
from tests.deploy.support import require_package
from tests.harness.servers import mlflow_serving
from tests.models.recipes import columns, exported, lightgbm, logistic, torch, xgboost
from tests.models.samples import NUMBERS, bands, people, pictures, reviews
from tests.multilabel.samples import readings

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
FRAME, AMOUNT = people(seed=2, gaps=True)


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    require_package("mlflow")
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("mlflow")


def test_pyfunc_loads_a_table_model_with_its_signature_and_no_pickle(mlflow, adapted, tmp_path):
    path = learnmart.export(adapted, tmp_path / "model", format="mlflow").path
    assert {each.suffix for each in path.rglob("*")} == {"", ".onnx", ".py", ".txt", ".yaml"}
    loaded = mlflow.pyfunc.load_model(str(path))
    found = loaded.predict(FRAME)
    assert set(loaded.metadata.get_input_schema().input_names()) == set(FRAME)
    assert loaded.metadata.get_output_schema().input_names() == list(found)
    assert found["label"].tolist() == adapted.predict(FRAME).tolist()
    np.testing.assert_allclose(
        found[["probability_low", "probability_mid"]], adapted.predict_proba(FRAME), atol=1e-5
    )
    assert learnmart.export(adapted, path, format="mlflow").path == path
    for lacking in (FRAME.drop(columns="age"), FRAME.add_prefix("new ")):
        with pytest.raises(Exception, match="lacks 'age'"):
            loaded.predict(lacking)


def test_pyfunc_takes_text_and_the_files_of_pictures(mlflow, text_model, image_model, tmp_path):
    files = [io.BytesIO() for _ in range(4)]
    for picture, file in zip(pictures()[0], files, strict=False):
        picture.save(file, "PNG")
    for model, name, rows in (
        (text_model, "text", reviews()[0]),
        (image_model, "image", [f.getvalue() for f in files]),
    ):
        loaded = mlflow.pyfunc.load_model(str(learnmart.export(model, tmp_path / name, format="mlflow").path))
        np.testing.assert_allclose(
            loaded.predict(pd.DataFrame({name: rows})).iloc[:, 1:], model.predict_proba(rows), atol=1e-5
        )


def test_mlflow_serves_it(mlflow, regression_model, tmp_path):
    records = json.loads(FRAME[:30].to_json(orient="records"))
    with mlflow_serving(
        learnmart.export(regression_model, tmp_path / "model", format="mlflow").path
    ) as server:
        answer = httpx2.post(
            f"http://127.0.0.1:{server.port}/invocations", json={"dataframe_records": records}, timeout=60
        ).json()
    assert [row["value"] for row in answer["predictions"]] == pytest.approx(
        regression_model.predict(FRAME[:30]), abs=1e-4
    )


@pytest.mark.parametrize("flavour", ["cloudpickle", "skops", "xgboost", "lightgbm", "onnx"])
def test_a_folder_is_published_under_the_rule_on_trust(mlflow, flavour, run, tmp_path):
    rows, labels = people()[0], (bands(people()[1]) == "low").astype(int)
    options = {"path": tmp_path / "saved", "pip_requirements": []}
    if flavour in ("cloudpickle", "skops"):
        original = make_pipeline(columns(), logistic()).fit(rows, labels)
        mlflow.sklearn.save_model(
            original, serialization_format=flavour, skops_trusted_types=["numpy.dtype"], **options
        )
    elif flavour == "onnx":
        original = logistic().fit((rows := rows[NUMBERS]).to_numpy(), labels)
        mlflow.onnx.save_model(exported(original, rows.to_numpy(np.float32)), **options)
    elif flavour == "xgboost":
        original = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(rows := rows[NUMBERS], labels)
        mlflow.xgboost.save_model(original, **options)
    else:
        original = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(
            rows := rows[NUMBERS], labels
        )
        mlflow.lightgbm.save_model(original.booster_, **options)
    rows.assign(y=labels).to_csv("rows.csv", index=False)
    command = ["publish", "acme/saved", "rows.csv", "--label", "y", "--model", "saved"]
    result = run(*command)
    if flavour in ("cloudpickle", "skops"):
        assert result.exit_code == 2 and "--trust-pickle" in result.output
        result = run(*command, "--trust-pickle")
    assert result.exit_code == 0, result.output
    found = learnmart.Market().load("acme/saved").predict_proba(rows)
    np.testing.assert_allclose(found, original.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("flavour", ["sklearn", "xgboost", "onnx", "pytorch"])
def test_the_signature_orders_the_columns_of_a_model_of_arrays(mlflow, flavour, run, tmp_path):
    rows, labels = people()[0][NUMBERS].astype(np.float32), (bands(people()[1]) == "low").astype(int)
    signed = rows[NUMBERS[::-1]]
    options = {"path": "saved", "pip_requirements": [], "signature": mlflow.models.infer_signature(signed)}
    original = xgboost.XGBClassifier(n_estimators=5, n_jobs=1) if flavour == "xgboost" else logistic()
    expected = original.fit(signed.to_numpy(), labels).predict_proba(signed.to_numpy())
    if flavour == "onnx":
        mlflow.onnx.save_model(exported(original, signed.to_numpy()), **options)
    elif flavour == "pytorch":
        layer = torch.nn.Linear(3, 1)
        layer.load_state_dict(
            {"weight": torch.tensor(original.coef_), "bias": torch.tensor(original.intercept_)}
        )
        mlflow.pytorch.save_model(layer, serialization_format="pickle", **options)
    else:
        getattr(mlflow, flavour).save_model(original, **options)
    rows.assign(y=labels).to_csv("rows.csv", index=False)
    result = run("publish", "acme/saved", "rows.csv", "--label", "y", "--model", "saved", "--trust-pickle")
    assert result.exit_code == 0, result.output
    np.testing.assert_allclose(learnmart.Market().load("acme/saved").predict_proba(rows), expected, atol=1e-4)


@pytest.mark.parametrize("batch", [1, 7])
def test_mlflows_default_format_for_torch_is_taken_in(mlflow, batch, run):
    rows, labels = people()[0][NUMBERS], (bands(people()[1]) == "low").astype(int)
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Dropout(), torch.nn.Linear(8, 2)).eval()
    values = rows.to_numpy(np.float32)
    mlflow.pytorch.save_model(module, "saved", input_example=values[:batch], pip_requirements=[])
    rows.assign(y=labels).to_csv("rows.csv", index=False)
    command = ["publish", "acme/saved", "rows.csv", "--label", "y", "--model", "saved"]
    assert "--trust-pickle" in run(*command).output
    result = run(*command, "--trust-pickle", "--classes", "0,1")
    assert result.exit_code == 0, result.output
    expected = module(torch.tensor(values)).softmax(1).detach()
    np.testing.assert_allclose(learnmart.Market().load("acme/saved").predict_proba(rows), expected, atol=1e-4)


def test_the_loader_imports_only_what_the_folder_requires(table_model, tmp_path):
    path = learnmart.export(table_model, tmp_path / "model", format="mlflow").path
    code = "".join(file.read_text() for file in path.rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from (?=\S+ import )|import )(\w+)", code, re.MULTILINE))
    outside = {name for name in imported - sys.stdlib_module_names if "learnmart_exported" not in name}
    # MLflow requires pyarrow and pydantic. The last two serve only HEIC files and networks of text.
    wanted = {"mlflow", "numpy", "pandas", "onnxruntime", "PIL", "pyarrow", "pydantic"}
    assert outside <= wanted | {"pillow_heif", "tokenizers"}


@pytest.mark.parametrize(
    ("description", "fault"),
    [
        (
            "flavors: {python_function: {}, keras: {}}",
            "'python_function', 'keras', which cannot be converted",
        ),
        ("flavors: {sklearn: {pickled_model: ../rows.csv}}", "does not hold its model's file"),
        ("flavors: [", "is damaged"),
    ],
)
def test_other_folders_are_refused(description, fault, run, tmp_path):
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved" / "MLmodel").write_text(description)
    FRAME.assign(y=AMOUNT).to_csv("rows.csv", index=False)
    assert fault in run("publish", "acme/saved", "rows.csv", "--label", "y", "--model", "saved").output


def test_pyfunc_writes_several_labels_as_a_cell(mlflow, tmp_path):
    rows, labels = readings(60)
    model = learnmart.ActiveReuse(rows, labels=labels, task="multilabel").model()
    loaded = mlflow.pyfunc.load_model(str(learnmart.export(model, tmp_path / "model", format="mlflow").path))
    assert loaded.predict(rows)["label"].tolist() == list(map(str, model.predict(rows)))
