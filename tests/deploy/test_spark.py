"""Real PySpark, with each executor in a process of its own."""

import io
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import learnmart
from learnmart.data.dataset import as_dataset
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import DataError, UnknownCodesError
from learnmart.models.predictions import prediction_table
from learnmart.specs import specify as specifying
from tests.deploy import conformance
from tests.deploy.conformance import PLACED, ROWS, Conformance
from tests.deploy.support import require, require_package
from tests.models.samples import bands, people, pictures, reviews
from tests.multilabel.samples import readings

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:PySpark does not yet", "ignore:The copy keyword"),
]
FRAME, AMOUNT = people(900, seed=2, gaps=True)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    require_package("pyspark")
    require(shutil.which("java") or os.environ.get("JAVA_HOME"), "Java")
    from tests.harness.spark import cluster

    with cluster(tmp_path_factory.mktemp("spark"), executors=2, brief=True) as session:
        yield session


@contextmanager
def in_zone(spark, zone):
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        yield
    finally:
        spark.conf.unset("spark.sql.session.timeZone")


class TestSpark(Conformance):
    @pytest.fixture
    def answer(self, spark):
        def answer(model, frame):
            predicted = learnmart.spark.predict(model, spark.createDataFrame(frame).coalesce(1))
            return predicted.select(predicted.colRegex("`probability_.*`")).collect()

        with in_zone(spark, "America/Los_Angeles"):
            yield answer


def test_a_pool_and_a_specification_keep_the_sessions_clock_and_names_with_dots(spark):
    with in_zone(spark, "GMT+08:00"):
        written = spark.createDataFrame(ROWS.assign(**{"placed.at": PLACED.astype(str)})).coalesce(1)
        frame = written.withColumn("placed.at", written["`placed.at`"].cast("timestamp"))
        pd.testing.assert_frame_equal(learnmart.spark.pool(frame), ROWS, check_dtype=False)
        assert_same(
            learnmart.spark.specify(frame, exact=True), specifying.specify(as_dataset(ROWS), exact=True)
        )
        predicted = learnmart.spark.predict(conformance.table_model(), frame).select("prediction").collect()
    assert [row.prediction for row in predicted] == conformance.table_model().predict(ROWS).tolist()


def files_of(rows):
    files = [io.BytesIO() for _ in rows]
    for picture, file in zip(rows, files, strict=True):
        picture.save(file, "PNG")
    return [file.getvalue() for file in files]


def test_predictions_are_those_of_one_process(spark, adapted, regression_model, text_model, image_model):
    table = FRAME.rename(columns=str.upper).assign(**{"an.id": range(900)})
    for model, rows, X in [
        (adapted, table, FRAME),
        (adapted.replace(classes=("mid", "low")), table, FRAME),
        (regression_model, table, FRAME),
        (text_model, pd.DataFrame({"note": reviews()[0]}), reviews()[0]),
        (image_model, pd.DataFrame({"content": files_of(pictures()[0])}), pictures()[0]),
    ]:
        found = learnmart.spark.predict(model, spark.createDataFrame(rows)).toPandas()
        expected = pd.concat([rows, prediction_table(model, as_dataset(X))], axis=1)
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-6)


def test_a_model_is_shipped_once_and_a_missing_column_is_named_at_once(spark, adapted, monkeypatch):
    frame = spark.createDataFrame(FRAME)
    learnmart.spark.predict(adapted, frame)
    monkeypatch.delattr(type(spark.sparkContext), "broadcast")
    predicted = learnmart.spark.predict(adapted, frame)
    with pytest.raises(DataError, match="lacks 'age'"):
        learnmart.spark.predict(adapted, frame.drop("age"))
    with pytest.raises(DataError, match="already has 'prediction'"):
        learnmart.spark.predict(adapted, predicted)


def test_unknown_codes_are_judged_over_the_whole_frame(spark, table_model):
    known = spark.createDataFrame(FRAME)
    renamed = known.replace({"basic": "Starter", "Gold plus": "Business"})
    with pytest.raises(UnknownCodesError, match="'plan'"):
        learnmart.spark.predict(table_model, renamed)
    assert len(learnmart.spark.predict(table_model.allowing_unknown_codes(), renamed).collect()) == 900
    known_last = renamed.crossJoin(spark.range(12).select()).union(known.limit(1))
    assert len(learnmart.spark.predict(table_model, known_last).collect()) == 10_801


def assert_same(found, expected):
    assert (found.inputs, found.rows) == (expected.inputs, expected.rows)
    assert (found.summary.labels, found.summary.counts) == (expected.summary.labels, expected.summary.counts)
    np.testing.assert_allclose(found.summary.means, expected.summary.means, atol=1e-3)


@pytest.mark.parametrize("labels", [None, bands(AMOUNT, 3), AMOUNT], ids=["none", "classes", "amounts"])
def test_the_specification_is_that_of_one_process(spark, labels):
    # Sorted, so that a partition lacks some classes.
    rows = FRAME.assign(y=labels).iloc[np.argsort(AMOUNT)]
    frame = spark.createDataFrame(rows.drop(columns="y") if labels is None else rows)
    assert frame.rdd.getNumPartitions() > 1
    found = learnmart.spark.specify(frame, None if labels is None else "y")
    assert_same(found, specifying.specify(as_dataset(FRAME), labels))


def test_so_are_those_of_text_and_of_a_costly_encoders_sample(spark, monkeypatch):
    texts, files = reviews()[0], files_of(pictures()[0])
    found = learnmart.spark.specify(spark.createDataFrame(pd.DataFrame({"note": texts})), encoder="words")
    assert_same(found, specifying.specify(as_dataset(texts), encoder="words"))
    monkeypatch.setattr("learnmart.specs.sampling.FEWEST_ROWS", 25)
    found = learnmart.spark.specify(
        spark.createDataFrame(pd.DataFrame({"content": files})), encoder=pixel_encoder(32), exact=True
    )
    assert_same(found, specifying.specify(as_dataset(files), encoder=pixel_encoder(32), exact=True))
    assert found.rows == 25


def test_a_pool_is_even_and_does_not_depend_on_the_partitions(spark):
    pools = [learnmart.spark.pool(spark.range(100_000, numPartitions=n), 1000) for n in (1, 3)]
    assert pools[0].equals(pools[1]) and pools[0].id.nunique() == 1000
    assert np.bincount(pools[0].id // 25_000).min() > 200


def test_several_labels_are_an_array_even_in_a_batch_that_has_none(spark):
    rows, labels = readings(60)
    model = learnmart.ActiveReuse(rows, labels=labels, task="multilabel").model()
    for each in (model, model.replace(threshold=(1.0, 1.0, 1.0))):
        found = learnmart.spark.predict(each, spark.createDataFrame(rows).coalesce(1)).collect()
        assert [row.prediction for row in found] == each.predict(rows).tolist()
