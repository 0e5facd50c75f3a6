import zipfile

import numpy as np
import pytest

from learnmart.errors import FormatError, LimitError, NotFoundError
from learnmart.models.format.manifest import Source
from learnmart.models.model import Model
from tests.models.samples import pictures


@pytest.fixture
def saved(text_model, tmp_path):
    text_model.save(tmp_path / "model.lw")
    return tmp_path / "model.lw"


def rezip(path, changes, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in entries.items():
            if content is not None:
                archive.writestr(name, content)
    return path


def test_a_file_bundles_everything_and_always_has_the_same_bytes(image_model, tmp_path):
    sources = (Source(name="acme/colours@2", license="MIT"),)
    model = image_model.replace(specification=b"{}", ref="me/mine@1", license="CC0-1.0", sources=sources)
    model.save(tmp_path / "first.lw")
    loaded = Model.load(tmp_path / "first.lw")
    loaded.save(tmp_path / "second.lw")
    assert (loaded.specification, loaded.ref, loaded.license) == (b"{}", "me/mine@1", "CC0-1.0")
    assert loaded.manifest.sources == sources
    assert (tmp_path / "first.lw").read_bytes() == (tmp_path / "second.lw").read_bytes()
    np.testing.assert_array_equal(loaded.predict_proba(pictures()[0]), model.predict_proba(pictures()[0]))


def test_other_entries_are_never_read_or_extracted(saved, text_model):
    assert Model.load(rezip(saved, {"../beside.txt": b"x", "__MACOSX/": b""})).manifest == text_model.manifest
    assert [path.name for path in saved.parent.iterdir()] == ["model.lw"]


def test_an_entry_that_expands_past_its_stated_size_is_refused(saved, text_model):
    with pytest.raises(LimitError, match="over its limit"):
        Model.load(rezip(saved, {f"parts/{next(iter(text_model.parts))}": bytes(5_000_000)}))


@pytest.mark.parametrize(
    "damage", ["empty", "cut", "no manifest", "no part", "changed part", "bzip2", "twice"]
)
@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_damaged_file_gets_one_line(damage, saved, text_model):
    name, content = next(iter(text_model.parts.items()))

    def repeat():
        with zipfile.ZipFile(saved, "a") as archive:
            archive.writestr("manifest.json", text_model.manifest.to_bytes())

    {
        "empty": lambda: saved.write_bytes(b""),
        "cut": lambda: saved.write_bytes(saved.read_bytes()[:-40]),
        "no manifest": lambda: rezip(saved, {"manifest.json": None}),
        "no part": lambda: rezip(saved, {f"parts/{name}": None}),
        "changed part": lambda: rezip(saved, {f"parts/{name}": content[::-1]}),
        "bzip2": lambda: rezip(saved, {}, zipfile.ZIP_BZIP2),
        "twice": repeat,
    }[damage]()
    with pytest.raises(FormatError, match=r"^[^\n]+ again\.$"):
        Model.load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NotFoundError, match=r"absent\.lw"):
        Model.load(tmp_path / "absent.lw")
