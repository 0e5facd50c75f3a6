"""Each way of running a model, under the rule in conformance.py. Spark's is in test_spark.py."""

import base64
import json
from contextlib import ExitStack
from functools import cache

import httpx2
import numpy as np
import pandas as pd
import pytest

import learnmart
from learnmart.data.pictures import open_picture
from learnmart.server.hosting.app import create_app
from learnmart.server.running import serving
from tests.deploy.conformance import Conformance
from tests.deploy.support import onnxruntime, require_package

pytestmark = pytest.mark.slow


def as_json(frame):
    """The records that a client's JSON library would send."""

    def spelled(cell):
        return base64.b64encode(cell).decode() if isinstance(cell, bytes) else str(cell)

    return json.loads(
        json.dumps(frame.astype(object).where(frame.notna(), None).to_dict("records"), default=spelled)
    )


class TestRecords(Conformance):
    """One at a time, as they take a graph of their own, and then as a list."""

    @pytest.fixture
    def answer(self):
        def answer(model, frame):
            rows = frame.to_dict("records") if model.manifest.inputs.columns else frame.iloc[:, 0].tolist()
            together = model.predict_proba(rows)
            alone = np.vstack([model.predict_proba([row]) for row in rows])
            np.testing.assert_allclose(together, alone, atol=1e-5)
            return alone

        return answer


class TestOnnx(Conformance):
    """Bare onnxruntime. Its caller makes the tensors, so only the spelling of codes is left to the graph."""

    cannot_send = (
        "dates in UTC",
        "dates in a zone",
        "days",
        "other case, and numbers as text",
        "gaps as marks",
    )
    cannot_send += ("day first", "seconds since 1970", "a decimal comma")

    @pytest.fixture(scope="class")
    @classmethod
    def answer(cls, tmp_path_factory):
        @cache
        def session_of(model):
            return onnxruntime.InferenceSession(
                learnmart.export(model, tmp_path_factory.mktemp("m") / "m.onnx").path
            )

        def tensor(cells, kind):
            if kind == "image":
                return np.stack([open_picture(file, "a picture") for file in cells])
            if kind == "date":
                cells = (cells - pd.Timestamp(0)).dt.total_seconds()
            if kind in ("date", "number"):
                return cells.to_numpy(float)[:, None]
            return np.array(["" if pd.isna(cell) else str(cell) for cell in cells.astype(object)], object)[
                :, None
            ]

        def answer(model, frame):
            feed = {name: tensor(frame[name], kind) for name, kind in model.manifest.input_types.items()}
            return session_of(model).run(["probabilities"], feed)[0]

        return answer


@pytest.mark.filterwarnings("ignore")
class TestMlflow(Conformance):
    @pytest.fixture(scope="class")
    @classmethod
    def loaded(cls, tmp_path_factory):
        require_package("mlflow")
        import mlflow.pyfunc

        @cache
        def loaded(model):
            folder = tmp_path_factory.mktemp("mlflow") / "model"
            return mlflow.pyfunc.load_model(str(learnmart.export(model, folder, format="mlflow").path))

        return loaded

    @pytest.fixture
    def answer(self, loaded):
        return lambda model, frame: loaded(model).predict(frame).iloc[:, 1:]


class TestMlflowServing(TestMlflow):
    """Through the function that answers `/invocations`, which reads JSON by the signature."""

    cannot_send = ("gaps among long numbers",)  # it makes them floats

    @pytest.fixture
    def answer(self, loaded):
        from mlflow.pyfunc.scoring_server import invocations

        def answer(model, frame):
            body, signature = {"dataframe_records": as_json(frame)}, loaded(model).metadata.get_input_schema()
            said = invocations(json.dumps(body), "application/json", loaded(model), signature).response
            return pd.DataFrame(json.loads(said)["predictions"]).iloc[:, 1:]

        return answer


class TestHost(Conformance):
    @pytest.fixture(scope="class")
    @classmethod
    def post(cls):
        with ExitStack() as servers:
            client = servers.enter_context(httpx2.Client())
            address_of = cache(lambda model: servers.enter_context(serving(create_app({"m": model}))))

            def post(model, route, body):
                response = client.post(f"{address_of(model)}/v2/models/m/{route}", json=body)
                if response.status_code == 400:
                    raise ValueError(response.json()["error"])
                return response.json()

            yield post

    @pytest.fixture
    def answer(self, post):
        def answer(model, frame):
            predictions = post(model, "predict", as_json(frame))["predictions"]
            return [list(each["probabilities"].values()) for each in predictions]

        return answer
