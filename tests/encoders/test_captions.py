"""Pictures and their class names in one space, with a tiny SigLIP (see networks/record.py)."""

import numpy as np
import pytest
from safetensors.numpy import load_file

import learnmart
from learnmart.data.dataset import Images
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.recipe import Recipe
from learnmart.encoders.pretrained import pretrained
from learnmart.encoders.registry import open_encoder
from learnmart.errors import LearnmartWarning, UnavailableError
from tests import samples
from tests.networks.samples import CLASS_NAMES, RECORDED, pictures

EXPECTED = load_file(RECORDED / "outputs.safetensors")


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-3), (True, 0.05)])
def test_both_towers_agree_with_transformers(int8, tolerance):
    encoder = pretrained(Repository(RECORDED / "siglip"), recipe=Recipe(int8=int8))
    assert encoder.encode(Images(pictures())) == pytest.approx(EXPECTED["siglip/rows"], abs=tolerance)
    assert encoder.encode_names(CLASS_NAMES) == pytest.approx(EXPECTED["siglip/names"], abs=tolerance)


def test_with_no_network_only_names_that_were_read_before_are_known():
    def refuse(captions):
        raise UnavailableError("Cannot download it.")

    encoder = open_encoder(RECORDED / "siglip")
    first = encoder.encode_names(["hen", "owl"])
    encoder.read_captions = refuse
    assert (encoder.encode_names(["owl", "hen"]) == first[::-1]).all()
    with pytest.warns(LearnmartWarning, match="names go unused"):
        assert encoder.encode_names(["owl", "yak"]) is None


@pytest.mark.slow
def test_an_adapted_model_predicts_exports_and_publishes_without_the_tower_for_text(tmp_path):
    encoder = pretrained(Repository(RECORDED / "siglip"), recipe=Recipe(int8=True))
    rows, labels = samples.pictures(("red", "blue"), rows=60)
    reuse = learnmart.ActiveReuse(rows, [], classes=["red", "blue"], encoder=encoder)
    reuse.tell(dict(enumerate(labels[:30])))
    reuse.model().save(tmp_path / "colours.lw")
    model = learnmart.Model.load(tmp_path / "colours.lw")
    assert np.mean(model.predict(rows) == labels) > 0.9
    assert list(model.encoder.parts) == [encoder.definition.graph]
    assert learnmart.export(model, tmp_path / "colours.onnx").agreement.same == 1
    with learnmart.Market(tmp_path / "market") as market:
        market.publish("art/colours", rows, labels, model=model, exact=True)
        assert market.search(rows)[0].name == "art/colours"
