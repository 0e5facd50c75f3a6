import numpy as np
import pytest
from PIL import Image

from learnmart.data.dataset import Images
from learnmart.encoders.definitions import read_definition
from learnmart.encoders.pictures import pixel_encoder
from learnmart.encoders.registry import restore_encoder
from learnmart.encoders.resnet import resnet_encoder
from learnmart.encoders.spaces import RESNET_SPACE
from learnmart.errors import FormatError, UnavailableError
from learnmart.models.model import encoders_of
from tests.models.samples import pictures

GRADIENT = Image.fromarray((np.indices((40, 50, 3)).T @ [3, 5, 70] % 256).T.astype(np.uint8))


@pytest.mark.slow
def test_the_default_encoder_never_changes(resnet):
    (vector,) = resnet.encode(Images([GRADIENT]))
    assert resnet.space == RESNET_SPACE
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(vector[:6], [-0.0334, -0.0054, -0.012, -0.008, -0.0198, 0.0154], atol=1e-4)


@pytest.mark.slow
def test_files_are_encoded_once_and_again_when_they_change(resnet, tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "cache"))
    paths, opened = [tmp_path / "a.png", tmp_path / "b.png"], []

    class Counted(Images):
        def open(self, position):
            opened.append(paths.index(self.sources[position]))
            return super().open(position)

    for path, picture in zip(paths, pictures(2)[0], strict=True):
        picture.save(path)
    first = resnet.encode(Counted(paths))
    GRADIENT.save(paths[1])
    second = resnet.encode(Counted(paths))
    assert opened == [0, 1, 1]
    assert (first == second).all(axis=1).tolist() == [True, False]
    next((tmp_path / "cache").iterdir()).write_text("damaged")
    np.testing.assert_allclose(resnet.encode(Images(paths)), second, atol=1e-6)


def test_the_pixel_encoder_never_changes_and_tells_black_from_white():
    black, white = pixel_encoder().encode(Images([Image.new("L", (9, 9), level) for level in (0, 255)]))
    assert pixel_encoder().space == "11566029af41c12da45e6ef19f17f31539ba6c650051362caa6794dfe775c181"
    assert black @ white == pytest.approx(-1)


def test_an_encoder_travels_as_json_and_parts(image_model, text_model):
    encoder, images = encoders_of([text_model, image_model])[0], Images([GRADIENT])
    received = restore_encoder(read_definition(encoder.to_bytes()), encoder.parts.get)
    assert received.space == pixel_encoder().space
    np.testing.assert_array_equal(received.encode(images), pixel_encoder().encode(images))
    with pytest.raises(FormatError, match="digest"):
        restore_encoder(read_definition(encoder.to_bytes()), lambda _: b"something else").encode(images)


def test_a_failed_download_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UnavailableError, match="Check the connection"):
        resnet_encoder.__wrapped__()
