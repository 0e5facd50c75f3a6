"""A repository's `preprocessor_config.json`, as `Pixels`."""

from typing import Any

from learnmart.encoders.networks.checkpoint import Checkpoint
from learnmart.encoders.pixels import Pixels

_INTERPOLATIONS = {0: "nearest", 2: "bilinear", 3: "bicubic", 4: "box"}
_USUAL_PROCESSORS = {"vit": "ViT", "dinov2": "Bit", "resnet": "ConvNext", "siglip": "Siglip"}
# What each of transformers' processors does where its file is silent.
_SHARED: dict[str, Any] = {"image_mean": 0.5, "image_std": 0.5, "rescale_factor": 1 / 255}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ViT": {"size": 224, "resample": 2, "do_center_crop": False},
    "Siglip": {"size": {"width": 224, "height": 224}, "resample": 3, "do_center_crop": False},
    "ConvNext": {"size": 384, "resample": 3, "crop_pct": 224 / 256},
    "Bit": {
        "size": 224,
        "resample": 3,
        "do_center_crop": True,
        "crop_size": 224,
        "image_mean": (0.48145466, 0.4578275, 0.40821073),
        "image_std": (0.26862954, 0.26130258, 0.27577711),
    },
}
# From this size up, ConvNeXt's processor stretches a picture rather than cutting out its middle.
CONVNEXT_STRETCHES_FROM = 384


def pixels_of(weights: Checkpoint) -> Pixels:
    weights.repository.path("preprocessor_config.json")
    stated = {k: v for k, v in weights.repository.json("preprocessor_config.json").items() if v is not None}
    named = stated.get("image_processor_type") or stated.get("feature_extractor_type") or ""
    kind = named.partition("ImageProcessor")[0].partition("FeatureExtractor")[0]
    kind = kind or _USUAL_PROCESSORS[weights.family]
    weights.refuse_if(kind not in _DEFAULTS, f"prepares pictures with {named[:60]}, which is not supported")
    settings = _SHARED | _DEFAULTS[kind] | stated
    weights.refuse_if(not settings.get("do_resize", True), "takes pictures of any size")
    weights.refuse_if(settings["resample"] not in _INTERPOLATIONS, "scales pictures by an unsupported filter")
    width, height, shorter = _sizes(weights, kind, settings)
    fields = {
        "width": width,
        "height": height,
        "shorter_side": shorter,
        "interpolation": _INTERPOLATIONS[settings["resample"]],
        "channels": "rgb" if weights.setting("num_channels", 3, 1) == 3 else "grey",
        "divide_by": round(1 / settings["rescale_factor"], 6) if settings.get("do_rescale", True) else 1.0,
    }
    if settings.get("do_normalize", True):
        for name in ("mean", "std"):
            value = settings[f"image_{name}"]
            fields[name] = tuple(map(float, value if isinstance(value, list | tuple) else [value]))
    return Pixels.model_validate(fields)


def _sizes(weights: Checkpoint, kind: str, settings: dict[str, Any]) -> tuple[int, int, int | None]:
    """The width and height that the network takes, and the shorter side if they are cut from a larger one."""
    size = settings["size"]
    shorter: Any = size.get("shortest_edge") if isinstance(size, dict) else None if kind == "ViT" else size
    if kind == "ConvNext":
        cut = shorter < CONVNEXT_STRETCHES_FROM
        return shorter, shorter, int(shorter / settings["crop_pct"]) if cut else None
    final = settings["crop_size"] if settings["do_center_crop"] else size
    if shorter:
        weights.refuse_if(not settings["do_center_crop"], "takes pictures of any shape")
    else:
        weights.refuse_if(_pair(final) != _pair(size), "both stretches and crops pictures")
    return *_pair(final), shorter


def _pair(size: Any) -> tuple[int, int]:
    return (size["width"], size["height"]) if isinstance(size, dict) else (size, size)
