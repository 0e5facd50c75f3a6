import numpy as np
import pytest
from PIL import Image

from learnmart.conversion.wrappers import TorchModel
from learnmart.encoders.pixels import Pixels
from learnmart.errors import ModelError, UsageError
from tests.models.building import convert_model
from tests.models.recipes import torch
from tests.models.samples import NUMBERS, people, pictures

pytestmark = pytest.mark.slow
PIXELS = Pixels(width=8, height=8, shorter_side=10, mean=(0.5, 0.4, 0.3), std=(0.2,))


@pytest.fixture(autouse=True)
def seeded_weights():
    torch.manual_seed(0)


def transform(picture):
    """Resize, crop the middle and normalise, in the way that torchvision does."""
    wide, high = (int(10 * side / min(picture.size)) for side in picture.size)
    left, top = round((wide - 8) / 2), round((high - 8) / 2)
    kept = picture.resize((wide, high), Image.Resampling.BILINEAR).crop((left, top, left + 8, top + 8))
    return torch.tensor((np.asarray(kept) / 255 - (0.5, 0.4, 0.3)) / 0.2).permute(2, 0, 1).float()


def network():
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout(), torch.nn.Flatten()
    return torch.nn.Sequential(*layers, torch.nn.Linear(144, 2))


def test_a_network_agrees_with_its_owners_transform_and_holds_no_paths():
    module, (images, labels) = network(), pictures()
    model = convert_model(
        TorchModel(module, pixels=PIXELS, classes=["red", "blue"], transform=transform), images, labels
    )
    assert module.training, "the owner's module is left as it was"
    fresh = pictures(seed=1)[0]
    expected = module.eval()(torch.stack([transform(picture) for picture in fresh])).softmax(1).detach()
    np.testing.assert_allclose(model.predict_proba(fresh), expected.flip(1), atol=1e-5)
    assert not any(b".py" in part or b"torch" in part for part in model.parts.values())


def test_preprocessing_that_is_missing_or_misstated_is_refused():
    with pytest.raises(UsageError, match="pixels="):
        convert_model(network(), *pictures())
    with pytest.raises(ModelError, match="Make pixels match your transform"):
        convert_model(
            TorchModel(
                network(), pixels={"width": 8, "height": 8}, classes=["red", "blue"], transform=transform
            ),
            *pictures(),
        )


def test_a_bare_module_takes_a_table():
    frame, amount = people()
    module = torch.nn.Linear(3, 1)
    expected = module(torch.tensor(frame[NUMBERS].to_numpy(np.float32))).detach().ravel()
    np.testing.assert_allclose(
        convert_model(module, frame[NUMBERS], amount).predict(frame), expected, atol=1e-4
    )


def test_a_sigmoid_for_each_class_is_refused():
    module = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Sigmoid())
    with pytest.raises(ModelError, match="several labels"):
        convert_model(module, people()[0][NUMBERS] / 20)


def test_torchs_default_export_brings_its_second_file(tmp_path):
    frame, amount = people()
    rows = torch.tensor(frame[NUMBERS].to_numpy(np.float32))
    module = torch.nn.Sequential(torch.nn.Linear(3, 200), torch.nn.ReLU(), torch.nn.Linear(200, 1)).eval()
    torch.onnx.export(module, (rows[:4],), tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx.data").stat().st_size
    model = convert_model(tmp_path / "model.onnx", frame[NUMBERS], amount)
    np.testing.assert_allclose(model.predict(frame), module(rows).detach().ravel(), atol=1e-4)
