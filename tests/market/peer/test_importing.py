import zipfile

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from learnmart import Market
from learnmart.errors import DataError, FormatError, LearnmartError, LimitError
from learnmart.market.peer.archive import read_learnware
from learnmart.market.peer.importing import prepare_import
from learnmart.specs.peer_files import parse_specification


@pytest.fixture
def market(tmp_path):
    with Market(tmp_path / "market") as opened:
        yield opened


@pytest.fixture(scope="module")
def classifier(wine):
    return LogisticRegression().fit(wine[0].to_numpy(), wine[1])


def test_a_learnware_arrives_with_its_description_and_without_running_its_python(
    market, learnware_zip, classifier, wine, tmp_path
):
    listing = market.submit(prepare_import(market, "acme/wine", learnware_zip(), classifier, exact=True))
    assert listing.description == "Wine: Which grape?\n\nOutputs. 0: Barolo"
    assert (listing.license, listing.tags) == ("MIT", ("agriculture",))
    assert [column.name for column in listing.inputs.columns] == list(wine[0].columns)
    assert (market.load("acme/wine").predict(wine[0]) == classifier.predict(wine[0].to_numpy())).all()
    assert market.search(wine[0])[0].fits
    assert not (tmp_path / "ran").exists()


def test_the_packages_files_find_imported_learnwares_at_its_distances(
    market, learnware_zip, table_file, classifier, wine
):
    X, y = wine
    owners = {f"acme/grape-{grape}": X[y == grape].to_numpy()[::2] for grape in range(3)}
    for name, rows in owners.items():
        market.submit(
            prepare_import(market, name, learnware_zip(table=table_file(rows)), classifier, exact=True)
        )
    other_kernel = learnware_zip(table=table_file(X.to_numpy(), gamma=0.5))
    market.submit(prepare_import(market, "acme/other-kernel", other_kernel, classifier, exact=True))
    market.publish("acme/native", X, y, model=LogisticRegression().fit(X, y), rkme=True, exact=True)

    def mean_kernel(first, second):
        return np.exp(-0.1 * cdist(first, second, "sqeuclidean")).mean()

    mine = X[y == 2].to_numpy()[1::2]
    hits = market.search(parse_specification(table_file(mine).encode()))
    expected = {
        name: mean_kernel(rows, rows) - 2 * mean_kernel(rows, mine) + mean_kernel(mine, mine)
        for name, rows in owners.items()
    }
    assert hits[0].name == "acme/grape-2"
    assert {hit.name: hit.distance for hit in hits} == pytest.approx(expected, abs=1e-12)


def test_the_owners_rows_give_class_means_beside_the_packages_points(market, learnware_zip, wine):
    X, y = wine
    path, model = learnware_zip(), LogisticRegression().fit(X, y)
    specification = prepare_import(market, "acme/wine", path, model, X, y, exact=True).specification
    assert specification.summary.labels == (0, 1, 2)
    assert specification.rkme == read_learnware(path).specification.rkme
    with pytest.raises(DataError, match=r"12 columns, but .* has 13"):
        prepare_import(market, "acme/wine", path, model, X.iloc[:, 1:], y)


def test_columns_are_named_by_the_caller_then_the_model_then_by_number(
    market, learnware_zip, classifier, wine
):
    def first_column(model, **options):
        path = learnware_zip(semantic=None)
        return prepare_import(market, "acme/wine", path, model, **options).manifest.inputs.columns[0].name

    assert first_column(classifier, columns=list("abcdefghijklm")) == "a"
    assert first_column(LogisticRegression().fit(*wine)) == "alcohol"
    assert first_column(classifier) == "0"


def test_points_that_may_be_rows_stay_behind_unless_they_are_public(market, learnware_zip, classifier, wine):
    for rows in ((), wine):
        model = LogisticRegression().fit(*wine) if rows else classifier
        specification = prepare_import(market, "acme/wine", learnware_zip(), model, *rows).specification
        assert specification.rkme is None and specification.privacy


def test_a_zipped_folder_and_a_description_beside_the_zip_are_found(learnware_zip, tmp_path):
    assert read_learnware(learnware_zip(folder="wine/")) == read_learnware(learnware_zip())
    (tmp_path / "bare.semantic.json").write_text('{"Name": {"Values": "Beside"}}', encoding="utf-8-sig")
    assert read_learnware(learnware_zip("bare.zip", semantic=None)).semantics.card().description == "Beside"


def test_yaml_tags_are_not_obeyed(learnware_zip, tmp_path):
    with pytest.raises(FormatError, match="does not list"):
        read_learnware(learnware_zip(layout=f"!!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "refusal", "cause"),
    [
        ({"layout": None}, FormatError, "no learnware.yaml"),
        ({"table": None}, FormatError, "no stat.json"),
        ({"layout": "- " * 5000}, FormatError, "does not list"),
        ({"layout": "stat_specifications: [{class_name: Text, file_name: a}]"}, FormatError, "only tables"),
        ({"semantic": "{}"}, FormatError, "semantic specification"),
        ({"semantic": '{"Input": {"Dimension": 4}}'}, FormatError, "4 columns"),
        ({"compression": zipfile.ZIP_BZIP2}, FormatError, "compression"),
        ({"layout": " " * 10**6}, LimitError, "learnware.yaml is over"),
    ],
)
def test_a_zip_that_cannot_be_used_is_refused_with_the_cause(learnware_zip, changes, refusal, cause):
    with pytest.raises(refusal, match=cause):
        read_learnware(learnware_zip(**changes))


@pytest.mark.slow
def test_damaged_zips_open_unchanged_or_fail_cleanly(learnware_zip, table_file):
    path = learnware_zip(table=table_file(np.ones((2, 13))))
    whole, expected, random = path.read_bytes(), read_learnware(path).specification, np.random.default_rng(0)
    for _ in range(400):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(len(whole), size=2)] = random.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        try:
            assert read_learnware(path).specification == expected
        except LearnmartError as error:
            assert "\n" not in str(error)
