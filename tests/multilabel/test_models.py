import json

import httpx2
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.svm import LinearSVC

import learnmart
from learnmart.deployment.runner import ExportedModel
from learnmart.errors import ModelError, PrivacyError, UsageError
from learnmart.server.hosting.app import create_app
from learnmart.server.running import serving
from tests.multilabel.samples import NAMES, flags, readings, tickets

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The model does not name its classes")]
FRAME, LABELS = readings()
NEW, TRUTH = readings(seed=1)
NOISY = [*TRUTH[:150], *TRUTH[:50]]


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    with learnmart.Market(tmp_path_factory.mktemp("several") / "market") as market:
        yield market


@pytest.fixture(scope="module")
def model(market):
    return market.load(market.publish("me/readings", FRAME, LABELS, task="multilabel").ref)


def test_scores_are_those_of_scikit_learn(model, tmp_path):
    binary = MultiLabelBinarizer(classes=model.classes_)
    truth, said = binary.fit_transform(NOISY), binary.transform(model.predict(NEW))
    scores = learnmart.evaluate(model, NEW, NOISY, report=tmp_path / "report.html")
    assert scores.micro_f1 == pytest.approx(f1_score(truth, said, average="micro"))
    assert scores.micro_f1 == pytest.approx(model.score(NEW, truth))
    assert scores.macro_f1 == pytest.approx(f1_score(truth, said, average="macro"))
    assert scores.mean_average_precision == pytest.approx(
        average_precision_score(truth, model.predict_proba(NEW))
    )
    assert [each.f1 for each in scores.classes] == pytest.approx(f1_score(truth, said, average=None))
    assert all(low < getattr(scores, name) < high for name, (low, high) in scores.intervals.items())
    page = (tmp_path / "report.html").read_text()
    assert "Labels, weakest first" in page and "Precision and recall" in page and "no better" not in page
    learnmart.evaluate(model, NEW, NOISY[::-1], report=tmp_path / "report.html")
    assert "By micro F1, it does no better than ignoring the rows" in (tmp_path / "report.html").read_text()
    with pytest.warns(UserWarning, match="never predicts 'other'"):
        wider = learnmart.evaluate(model, NEW, [each or ["other"] for each in NOISY])
    assert wider.macro_f1 == pytest.approx(scores.macro_f1 * 3 / 4)


def test_tuning_sets_the_thresholds_and_a_comparison_shows_it(model):
    shy = model.replace(threshold=(1.0, 1.0, 0.5))
    tuned = learnmart.tune(shy, NEW, TRUTH, metric="macro_f1")
    comparison = learnmart.evaluate(tuned, *readings(seed=2), against=shy).comparison
    assert comparison.verdict == "better" and comparison.gains > 5 * comparison.losses


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression())),
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(RandomForestClassifier(4, random_state=0)),
    ],
)
def test_scikit_learn_converts(market, estimator):
    estimator.fit(FRAME, flags(LABELS))
    converted = market.load(market.publish("me/own", FRAME, LABELS, estimator, task="multilabel").ref)
    assert (flags(converted.predict(NEW)) == estimator.predict(NEW)).all()
    with pytest.raises(ModelError, match="do not follow the sorted labels"):
        market.publish("me/own", FRAME, LABELS, estimator.fit(FRAME, flags(LABELS, NAMES)), task="multilabel")


def test_another_kind_with_several_labels_is_told_the_way(market):
    estimator = RidgeClassifier().fit(FRAME, flags(LABELS))
    with pytest.raises(ModelError, match="fit it inside MultiOutputClassifier"):
        market.publish("me/own", FRAME, LABELS, estimator, task="multilabel")


def test_a_torch_head_converts(market):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layer = torch.nn.Linear(3, 3)
    wanted = torch.sigmoid(layer(torch.tensor(NEW.to_numpy("float32")))).detach().numpy()
    for module in (layer, torch.nn.Sequential(layer, torch.nn.Sigmoid())):
        listing = market.publish("me/net", FRAME, model=module, task="multilabel")
        assert market.load(listing.ref).predict_proba(NEW) == pytest.approx(wanted, abs=1e-5)


def test_one_row_an_export_and_a_host_say_what_the_model_says(model, tmp_path):
    said, records = model.predict(NEW).tolist(), NEW.to_dict("records")
    assert [model.predict([each])[0] for each in records[:20]] == said[:20]
    assert model.explain(NEW.head(5))["prediction"].iloc[0] == said[0]
    learnmart.export(model, tmp_path / "model.onnx")
    outputs = ExportedModel(lambda name: (tmp_path / name).read_bytes()).outputs(NEW)
    assert (outputs["label"] == flags(said)).all()
    with serving(create_app({"tags": model})) as address:
        reply = httpx2.post(f"{address}/v2/models/tags/predict", json=records).json()
    assert [each["label"] for each in reply["predictions"]] == said


def test_what_needs_one_class_refuses(market, model):
    for refused in (
        lambda: model.abstains(NEW),
        lambda: learnmart.mix([model, model]),
        lambda: learnmart.tune(model, NEW, TRUTH, max_error=0.1),
        lambda: learnmart.tune(model, NEW, TRUTH, recall=0.9),
    ):
        with pytest.raises(UsageError, match="cannot handle several labels"):
            refused()
    with pytest.raises(PrivacyError, match="Under 10 distinct rows are labelled 'rare'"):
        market.publish("me/rare", FRAME, [["rare", "billing"], *LABELS[1:]], task="multilabel")


def test_the_commands(run):
    for name, seed in (("old", 0), ("new", 1)):
        pd.DataFrame(dict(zip(["text", "tags"], tickets(seed=seed), strict=True))).to_parquet(
            f"{name}.parquet"
        )

    def said(*arguments):
        result = run(*arguments)
        assert result.exit_code == 0, result.output
        return result

    publish = ["publish", "me/tags", "old.parquet", "--label", "tags", "--task", "multilabel"]
    assert "thresholds" in said(*publish, "--dry-run").output
    assert "micro_f1" in said(*publish, "--test", "new.parquet").output
    assert "me/tags" in said("search", "new.parquet", "--label", "tags").output
    assert "any of billing" in said("show", "me/tags").output
    assert (
        json.loads(said("evaluate", "me/tags", "new.parquet", "--label", "tags", "--json").stdout)["micro_f1"]
        > 0.9
    )
    assert (
        "thresholds"
        in said(
            "tune", "me/tags", "new.parquet", "--label", "tags", "--metric", "micro_f1", "-o", "t.lw"
        ).output
    )
    assert "billing; delivery" in said("predict", "t.lw", "new.parquet").output
    said("predict", "t.lw", "new.parquet", "-o", "said.parquet")
    assert pd.read_parquet("said.parquet")["prediction"].map(list).tolist() == tickets(seed=1)[1]
    said("drift", "me/tags", "new.parquet")
