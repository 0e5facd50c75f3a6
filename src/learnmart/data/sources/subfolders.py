"""Which subfolders are classes, and which only wrap the data or split it into `train` and `test`."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPLIT = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?|holdout)|(?P<unlabelled>pred|unlabell?ed)"
    r"|(?P<validation>val|valid|validation|dev|eval))(?:set|data|images)?",
    re.IGNORECASE,
)
_NO_CLASS = re.compile(r"unlabell?ed|unsup", re.IGNORECASE)


@dataclass
class Subfolders:
    """By file name: its class, and the split that holds it. A file may have neither."""

    classes: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)


def sort_subfolders(names: Collection[str]) -> Subfolders:
    """`names` are paths from the top folder, with `/` between the parts."""
    found = Subfolders()
    waiting = [("", names)]
    while waiting:
        prefix, files = waiting.pop()
        children: defaultdict[str, list[str]] = defaultdict(list)
        for name in files:
            child, inside, _ = name[len(prefix) :].partition("/")
            if inside:
                children[child].append(name)
        splits = _are_splits(children)
        for child, held in children.items():
            below = f"{prefix}{child}/"
            unlabelled = not splits and len(children) > 2 and _NO_CLASS.fullmatch(child)
            if splits or unlabelled:
                found.splits |= dict.fromkeys(held, child)
            if splits or (len(children) == 1 and _wraps(below, held)):
                waiting.append((below, held))
            elif not unlabelled:
                found.classes |= dict.fromkeys(held, child)
    _drop_containers(found)
    return found


def split_named_in(path: str) -> str:
    """`test` for `data/test-00000.parquet`, and an empty string for a path that names no split."""
    return next(filter(_SPLIT.fullmatch, _WORDS.findall(path)), "")


def _drop_containers(found: Subfolders) -> None:
    """A split's only subfolder, such as `val/images`, is no class if another split has several without it."""
    in_split = defaultdict(set)
    for name, label in found.classes.items():
        in_split[found.splits.get(name)].add(label)
    real = {label for labels in in_split.values() if len(labels) > 1 for label in labels}
    found.classes = {name: label for name, label in found.classes.items() if label in real or not real}


def _are_splits(folders: Collection[str]) -> bool:
    if all(map(_SPLIT.fullmatch, folders)):
        return True
    # One kind of name is no evidence: `train` is also a vehicle, and `blood_test` a document.
    matches = (_SPLIT.fullmatch(word) for folder in folders for word in _WORDS.findall(folder))
    return len({match.lastgroup for match in matches if match}) > 1


def _wraps(prefix: str, files: Collection[str]) -> bool:
    parts = prefix.split("/")[:-1]
    repeated = len(parts) > 1 and parts[-1] == parts[-2]
    return repeated or 2 * sum("/" in name[len(prefix) :] for name in files) > len(files)
