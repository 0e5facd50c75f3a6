"""A repository's `tokenizer.json`, written from the vocabulary files where it is older than that format."""

import json
from typing import Any

from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.tokens import Tokenizer, check_tokenizer
from learnmart.errors import ModelError

_BERT_TOKENS = {"cls": "[CLS]", "sep": "[SEP]", "unk": "[UNK]", "pad": "[PAD]", "mask": "[MASK]"}
_ROBERTA_TOKENS = {"cls": "<s>", "sep": "</s>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"}


def tokenizer_of(repository: Repository) -> bytes:
    """The checked definition of the repository's tokenizer."""
    content = repository.read("tokenizer.json") if repository.has("tokenizer.json") else _written(repository)
    check_tokenizer(content)
    return content


def prompted(content: bytes, prompt: str) -> bytes:
    """The tokenizer with a prompt among the special tokens that open a text, so that every window gets it."""
    tokenizer, definition = Tokenizer(content), json.loads(content)
    ends = {"before": [*tokenizer.before, *tokenizer.ids([prompt.rstrip(" ")])[0]], "after": tokenizer.after}
    text = {"Sequence": {"id": "A", "type_id": 0}}
    before, after = ({"SpecialToken": {"id": name, "type_id": 0}} for name in ends)
    definition["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [before, text, after],
        "pair": [before, text, {"Sequence": {"id": "B", "type_id": 0}}, after],
        "special_tokens": {
            name: {"id": name, "ids": ids, "tokens": list(map(str, ids))} for name, ids in ends.items()
        },
    }
    # These tokenizers make the space that ends a prompt part of the next word.
    if prompt.endswith(" ") and (definition.get("pre_tokenizer") or {}).get("type") == "ByteLevel":
        definition["pre_tokenizer"]["add_prefix_space"] = True
    return _compact(definition)


def lower_cased(content: bytes) -> bytes:
    """The tokenizer with text put in lower case before anything else."""
    definition = json.loads(content)
    stages = [{"type": "Lowercase"}, *filter(None, [definition.get("normalizer")])]
    return _compact(definition | {"normalizer": {"type": "Sequence", "normalizers": stages}})


def _compact(definition: dict[str, Any]) -> bytes:
    return json.dumps(definition, separators=(",", ":")).encode()


def _written(repository: Repository) -> bytes:
    config = repository.json("config.json")
    settings = config | repository.json("tokenizer_config.json")
    # Other classes keep their words in files of the same names, but split text in ways of their own.
    kind = str(settings.get("tokenizer_class") or config.get("model_type")).lower()
    kind = kind.removesuffix("fast").removesuffix("tokenizer")
    if kind in ("bert", "distilbert") and repository.has("vocab.txt"):
        definition, special = _word_pieces(repository, settings), _BERT_TOKENS
    elif kind == "roberta" and repository.has("vocab.json") and repository.has("merges.txt"):
        definition, special = _byte_pairs(repository, settings), _ROBERTA_TOKENS
    else:
        raise ModelError(
            f"{repository} has no tokenizer.json. Load its tokenizer with transformers, "
            "call save_pretrained beside the model, and give that folder."
        )
    added = repository.json("added_tokens.json")
    numbers = definition["model"]["vocab"] | added
    definition["added_tokens"] = [
        {"id": numbers[token], "content": token, "special": token not in added, "normalized": token in added}
        | {"single_word": False, "lstrip": token == "<mask>", "rstrip": False}
        for token in sorted({*special.values(), *added}, key=numbers.__getitem__)
    ]
    ends = {end: [special[end], numbers[special[end]]] for end in ("cls", "sep")}
    definition["post_processor"] = {"type": "BertProcessing", **ends}
    return _compact({"version": "1.0", **definition})


def _word_pieces(repository: Repository, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
            "strip_accents": settings.get("strip_accents"),
            "lowercase": settings.get("do_lower_case", True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": _BERT_TOKENS["unk"],
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: number for number, word in enumerate(_lines(repository, "vocab.txt"))},
        },
    }


def _byte_pairs(repository: Repository, settings: dict[str, Any]) -> dict[str, Any]:
    space = settings.get("add_prefix_space", False)
    merges = [line for line in _lines(repository, "merges.txt") if line and not line.startswith("#version")]
    return {
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": space, "trim_offsets": True},
        "model": {"type": "BPE", "vocab": repository.json("vocab.json"), "merges": merges},
    }


def _lines(repository: Repository, file: str) -> list[str]:
    # `splitlines` would also split at characters that some vocabularies hold as words.
    return repository.path(file).read_text("utf-8").removesuffix("\n").split("\n")
