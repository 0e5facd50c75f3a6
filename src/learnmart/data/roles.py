"""Which columns are the label, the group, the id and the features."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from learnmart.data.columns import column_key
from learnmart.data.dataset import list_names
from learnmart.data.options import ReadOptions
from learnmart.data.pictures import is_picture_path
from learnmart.data.sources.base import Source
from learnmart.data.sources.grid import UNNAMED
from learnmart.data.survey import Survey
from learnmart.errors import DataError, UsageError

_ID_NAME = re.compile(r"id|uuid|guid|unnamed: 0")
_ID_LIKE_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|idx|row|row[ _]?(no|number|id))$)|[a-z](Id|ID)$"
)
_UNIQUE_WORDS_FOR_AN_ID = 50


@dataclass
class Roles:
    """Columns by their names in the file."""

    label: str | None = None
    group: str | None = None
    id: str | None = None
    text: str | None = None
    image: str | None = None
    features: list[str] = field(default_factory=list)


def assign_roles(source: Source, surveys: Mapping[str, Survey], options: ReadOptions) -> Roles:
    """`surveys` is keyed by `name_key`, and so are the roles."""

    def find(name: str | None, flag: str) -> str | None:
        if name is None:
            return None
        if column_key(name) not in surveys:
            names = list_names([survey.name for survey in surveys.values()], 20)
            raise DataError(f"{source.path} has no column {name!r} for {flag}. Its columns are {names}.")
        return column_key(name)

    roles = Roles(
        label=find(_label_name(source, surveys, options), "the labels"),
        group=find(options.group, "--group"),
        id=find(options.id or source.roles.get("id"), "--id"),
        text=find(options.text or source.roles.get("text"), "--text"),
        image=source.roles.get("image"),
    )
    if roles.label is not None and roles.label in (roles.text, roles.id):
        raise UsageError(
            f"Column {surveys[roles.label].name!r} holds the labels. Name another for --text or --id."
        )
    for key in filter(None, (roles.label, roles.group, roles.id, roles.text)):
        if surveys[key].nested or surveys[key].pictures:
            raise DataError(
                f"Column {surveys[key].name!r} holds lists or objects. Name one with plain values."
            )
    for name in options.category:
        find(name, "--category")
    kept = {find(name, "--keep") for name in options.keep}
    kept |= {column.key for column in options.like.columns} if options.like else set()
    taken = {find(name, "--ignore") for name in options.ignore} | {roles.label, roles.group, roles.id}
    others = [
        key for key in surveys if key not in taken and (surveys[key].count or not key.startswith(UNNAMED))
    ]

    if roles.text is None and roles.image is None and (options.like is None or options.like.kind == "image"):
        roles.image = next((key for key in others if _holds_pictures(source, surveys[key])), None)
    candidates = [key for key in others if key not in kept and key not in (roles.text, roles.image)]
    ids = [key for key in candidates if _is_id(surveys[key], alone=len(others) == 1)]
    ids.sort(key=lambda key: (key.startswith(UNNAMED), not _ID_NAME.fullmatch(key)))
    roles.id = roles.id or next(iter(ids), None)
    if roles.text or roles.image:
        return roles
    unusable = [key for key in others if surveys[key].nested or surveys[key].pictures]
    if options.like is None:
        if ids:
            source.notes["ids"] = (
                f"Left out as ids: {list_names([surveys[key].name for key in ids])} (--keep)."
            )
        if unusable:
            source.notes["nested"] = (
                f"Left out, for holding lists: {list_names([surveys[key].name for key in unusable])}."
            )
    left_out = {*ids, *unusable}
    roles.features = [key for key in others if key not in left_out]
    if options.like is not None and options.like.kind == "table":
        roles.features = _declared(source, surveys, roles.features, options)
    if not roles.features:
        names = list_names([survey.name for survey in surveys.values()])
        raise DataError(
            f"{source.path} has no column left to learn from; it has {names}. Check --ignore and --keep."
        )
    return roles


def _label_name(source: Source, surveys: Mapping[str, Survey], options: ReadOptions) -> str | None:
    if options.label is None and not options.labelled:
        return None
    if "id" in source.roles:  # a row for each file
        if "label" not in source.roles:
            raise DataError(
                f"{source.path} has no subfolders. Put the files of each class in a folder named after it."
            )
        return source.roles["label"]
    if options.label is None:
        names = list_names([survey.name for survey in surveys.values()], 20)
        raise UsageError(f"Say which column holds the labels with --label. {source.path} has {names}.")
    return options.label


def _holds_pictures(source: Source, survey: Survey) -> bool:
    if survey.pictures:
        return True
    paths = survey.sample[:20]
    return (
        bool(paths)
        and all(map(is_picture_path, paths))
        and any(os.path.isfile(source.path.parent / path) for path in paths)
    )  # noqa: PTH113 (Path raises on odd names)


def _is_id(survey: Survey, *, alone: bool) -> bool:
    if _ID_NAME.fullmatch(column_key(survey.name)):
        return True
    sample = survey.sample
    if alone or len(sample) < 2 or len(set(sample)) < len(sample):
        return False
    if _ID_LIKE_NAME.search(survey.name):
        return survey.whole or not survey.readable
    # Words that never repeat, such as addresses or hashes, can teach nothing and would give rows away.
    single_words = all(word.isascii() and " " not in word for word in sample)
    return (
        single_words
        and len(sample) >= _UNIQUE_WORDS_FOR_AN_ID
        and (not survey.readable or survey.code is not None and survey.whole)
    )


def _declared(
    source: Source, surveys: Mapping[str, Survey], features: list[str], options: ReadOptions
) -> list[str]:
    declared = {column.key: column.name for column in options.like.columns} if options.like else {}
    present = set(features) | ({column_key(options.id)} & set(surveys) if options.id else set())
    if missing := [name for key, name in declared.items() if key not in present]:
        spare = [surveys[key].name for key in features if key not in declared]
        instead = f"; its other columns are {list_names(spare)}" if spare else ""
        raise DataError(
            f"The model needs {list_names(missing)}, which {source.path} lacks{instead}. "
            "If they have other names there, add --rename OLD=NEW."
        )
    return [key for key in surveys if key in declared]
