"""Writes tiny seeded checkpoints into `recorded/`, with what transformers makes of them and of real models.

Run `python -m tests.networks.record` where torch, transformers and pillow are installed. transformers needs
an older tokenizers, so give it an environment of its own.
"""

import json
import shutil
import string

import torch
import transformers as hf
from safetensors.numpy import save_file

from tests.networks.samples import (
    CLASS_NAMES,
    PICTURE_FAMILIES,
    PINNED,
    RECORDED,
    SIDES,
    TEXT_FAMILIES,
    TEXTS,
    TOKENIZERS,
    pictures,
)

LAYERS = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
LABELS = {"id2label": {0: "ant", 1: "bee", 2: "cow"}}
# Long enough for every bucket of MPNet's distances.
WINDOW = 150
STAGES = {"embedding_size": 4, "hidden_sizes": [8, 8], "depths": [2, 1]}
PICTURES = {
    "vit": (
        hf.ViTConfig(**LAYERS, **LABELS, intermediate_size=12, image_size=16, patch_size=4, qkv_bias=False),
        {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}},
    ),
    "dinov2": (
        hf.Dinov2Config(**LAYERS, **LABELS, mlp_ratio=2, image_size=12, patch_size=4),
        {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 24}, "crop_size": 20},
    ),
    "resnet": (
        hf.ResNetConfig(**STAGES, **LABELS),
        {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 28, "crop_pct": 0.875},
    ),
    "resnet-basic": (
        hf.ResNetConfig(**STAGES, **LABELS, layer_type="basic", downsample_in_first_stage=True),
        {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 384}, "resample": 2},
    ),
}


def save_seeded(kind, config, folder):
    """Fresh gains are all one and biases zero, which would hide any mix-up among them."""
    torch.manual_seed(0)
    model = kind.from_config(config)
    for name, values in model.state_dict().items():
        if name.endswith("running_var") or ("norm" in name.lower() and name.endswith("weight")):
            values.uniform_(0.5, 1.5)
        elif values.is_floating_point():
            values.normal_(0, 0.4)
    model.save_pretrained(folder)
    return kind.from_pretrained(folder).eval()


def write_vocabulary(family, folder):
    letters = list(string.ascii_lowercase)
    if family == "roberta":
        words = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *letters, "th", "the", "Ġa"]
        (folder / "vocab.json").write_text(json.dumps({word: i for i, word in enumerate(words)}))
        (folder / "merges.txt").write_text("#version: 0.2\nt h\nth e\nĠ a\n", "utf-8")
    else:
        words = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", "the", *letters, *("##" + a for a in letters)]
        (folder / "vocab.txt").write_text("\n".join(words) + "\n")
    loader = hf.RobertaTokenizer if family == "roberta" else hf.BertTokenizer
    return loader.from_pretrained(folder)


def mean_of_tokens(model, tokenizer, window):
    batch = tokenizer(TEXTS, padding=True, truncation=True, max_length=window, return_tensors="pt")
    batch.pop("token_type_ids", None)
    mask = batch["attention_mask"][..., None]
    tokens = model.base_model(**batch).last_hidden_state
    return (tokens * mask).sum(1) / mask.sum(1), tokens, batch


def tiny_text(family):
    folder = RECORDED / family
    folder.mkdir()
    tokenizer = write_vocabulary(family, folder)
    if family in ("xlm-roberta", "mpnet"):
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "vocab.txt").unlink()
    config = hf.AutoConfig.for_model(
        family,
        **LAYERS,
        **LABELS,
        **{"hidden_dim" if family == "distilbert" else "intermediate_size": 12},
        vocab_size=len(tokenizer),
        pad_token_id=1,
        max_position_embeddings=WINDOW if family in ("bert", "distilbert") else WINDOW + 2,
    )
    model = save_seeded(hf.AutoModelForSequenceClassification, config, folder)
    mean, tokens, batch = mean_of_tokens(model, tokenizer, WINDOW)
    present = tokens.masked_fill(batch["attention_mask"][..., None] == 0, -1e9)
    return {"mean": mean, "cls": tokens[:, 0], "max": present.amax(1), "scores": model(**batch).logits}


def tiny_pictures(family):
    folder, (config, preprocessing) = RECORDED / family, PICTURES[family]
    model = save_seeded(hf.AutoModelForImageClassification, config, folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    batch = hf.AutoImageProcessor.from_pretrained(folder, backend="pil")(pictures(), return_tensors="pt")
    body = model.base_model(**batch)
    rows = body.pooler_output.flatten(1) if "resnet" in family else body.last_hidden_state[:, 0]
    return {"rows": rows, "scores": model(**batch).logits}


def tiny_siglip():
    folder, tower = RECORDED / "siglip", LAYERS | {"intermediate_size": 12}
    folder.mkdir()
    tokenizer = write_vocabulary("bert", folder)
    tokenizer.save_pretrained(folder)
    (folder / "vocab.txt").unlink()
    special = {"bos_token_id": 2, "eos_token_id": 3}
    config = hf.SiglipConfig(
        text_config=tower | special | {"vocab_size": len(tokenizer), "max_position_embeddings": 32},
        vision_config=tower | {"image_size": 16, "patch_size": 4},
    )
    model = save_seeded(hf.AutoModel, config, folder)
    preprocessing = {"image_processor_type": "SiglipImageProcessor", "size": {"height": 16, "width": 16}}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    batch = hf.AutoImageProcessor.from_pretrained(folder, backend="pil")(pictures(), return_tensors="pt")
    captions = [f"this is a photo of {name}." for name in CLASS_NAMES]
    ids = tokenizer(captions, padding="max_length", truncation=True, max_length=32, return_tensors="pt")
    both = model(input_ids=ids["input_ids"], **batch)
    return {"siglip/rows": both.image_embeds, "siglip/names": both.text_embeds}


def real_models():
    for short, window in (("english", 256), ("multilingual", 128)):
        name, revision = PINNED[short]
        model = hf.AutoModel.from_pretrained(name, revision=revision).eval()
        yield (
            short,
            mean_of_tokens(model, hf.AutoTokenizer.from_pretrained(name, revision=revision), window)[0],
        )
    name, revision = PINNED["dinov2"]
    model = hf.AutoModel.from_pretrained(name, revision=revision).eval()
    processor = hf.AutoImageProcessor.from_pretrained(name, revision=revision, backend="pil")
    for side in SIDES:
        sizes = {"size": {"shortest_edge": side * 8 // 7}, "crop_size": {"height": side, "width": side}}
        yield f"dinov2-{side}", model(**processor(pictures(), **sizes, return_tensors="pt")).pooler_output
    for name in TOKENIZERS:
        batch = hf.AutoTokenizer.from_pretrained(name)(TEXTS, padding=True, truncation=True, max_length=32)
        yield name, torch.tensor(batch["input_ids"]) * torch.tensor(batch["attention_mask"])


@torch.no_grad()
def main():
    shutil.rmtree(RECORDED, ignore_errors=True)
    RECORDED.mkdir()
    outputs = {}
    for family in TEXT_FAMILIES + PICTURE_FAMILIES:
        made = tiny_text(family) if family in TEXT_FAMILIES else tiny_pictures(family)
        outputs |= {f"{family}/{name}": values for name, values in made.items()}
    outputs |= tiny_siglip()
    outputs |= real_models()
    arrays = {name: values.contiguous().numpy() for name, values in outputs.items()}
    save_file(arrays, RECORDED / "outputs.safetensors", {"transformers": hf.__version__})


if __name__ == "__main__":
    main()
