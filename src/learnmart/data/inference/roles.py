"""Which columns are the label, the group, the id and the features."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from learnmart.data.archives import is_file
from learnmart.data.columns import column_key
from learnmart.data.inference.ids import has_id_name, is_identifier
from learnmart.data.inference.survey import Survey
from learnmart.data.names import counted, list_names, split_lists
from learnmart.data.options import ReadOptions
from learnmart.data.pictures import is_picture_path
from learnmart.data.sources.base import DataFile
from learnmart.data.sources.grid import UNNAMED
from learnmart.errors import ColumnsError, DataError, UsageError

Surveys = Mapping[str, Survey]
"""By `name_key`."""

STRAY_SHARE = 0.1
"""A column with no name that is filled in no more of the rows holds stray cells."""


@dataclass
class Roles:
    """Columns by their `name_key`. The rows are the `text`, or else the `image`, or else the `features`."""

    label: str | None = None
    group: str | None = None
    id: str | None = None
    text: str | None = None
    image: str | None = None
    features: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    """All that were left out of the features as ids."""


def assign_roles(source: DataFile, surveys: Surveys, rows: int, options: ReadOptions) -> Roles:
    def find(name: str, flag: str) -> str:
        if column_key(name) not in surveys:
            raise DataError(
                f"{source.path} has no column {name!r} for {flag}. It has {_names(surveys, surveys)}."
            )
        return column_key(name)

    def find_plain(name: str | None, flag: str) -> str | None:
        if name is not None and surveys[find(name, flag)].objects:
            raise DataError(f"Column {name!r} holds lists or objects. Name one with plain values for {flag}.")
        return None if name is None else column_key(name)

    roles = Roles(
        label=find_plain(_label_name(source, surveys, options), "the labels"),
        group=find_plain(options.group, "--group"),
        id=find_plain(options.id or source.roles.get("id"), "--id"),
        text=find_plain(options.text or source.roles.get("text"), "--text"),
        image=source.roles.get("image"),
    )
    if roles.label is not None and roles.label in (roles.text, roles.id):
        raise UsageError(f"Column {options.label!r} holds the labels. Name another for --text or --id.")
    typed = {find(name, "--category") for name in options.category}
    typed |= {find(name, "--number") for name in options.number}
    declared = {column.key: column.name for column in options.like.columns} if options.like else {}
    kept = {find(name, "--keep") for name in options.keep} | set(declared)
    ignored = split_lists(options.ignore, surveys)
    taken = {find(name, "--ignore") for name in ignored} | {roles.label, roles.group} | ({roles.id} - kept)
    unnamed = [key for key in surveys if key.startswith(UNNAMED) and key not in {*taken, *kept, *typed}]
    strays = [key for key in unnamed if surveys[key].count <= STRAY_SHARE * rows]
    if cells := sum(surveys[key].count for key in strays):
        filled = _names(surveys, (key for key in strays if surveys[key].count))
        source.notes["stray cells"] = f"Left out {counted(cells, 'stray cell')} in {filled} (--keep)."
    taken.update(strays)
    others = [key for key in surveys if key not in taken]

    if roles.text is None and roles.image is None and (options.like is None or options.like.kind == "image"):
        roles.image = _picture_column(source, surveys, others)
    spoken_for = {*kept, *typed, roles.text, roles.image}
    ids = roles.ids = _identifiers(surveys, rows, [key for key in others if key not in spoken_for], others)
    roles.id = roles.id or next(iter(ids), None)
    if roles.text or roles.image:
        return roles
    objects = [key for key in others if surveys[key].objects]
    if ids and options.like is None:
        source.notes["ids"] = f"Left out as ids: {_names(surveys, ids)} (--keep)."
    if objects and options.like is None:
        source.notes["objects"] = f"Left out for holding lists or objects: {_names(surveys, objects)}."
    left_out = {*ids, *objects}
    features = [key for key in others if key not in left_out]
    if declared:
        roles.features = _declared_features(source, surveys, features, declared)
    elif not features:
        raise DataError(
            f"{source.path} has no column of plain values to learn from among {_names(surveys, surveys)}. "
            "Add one, or check --ignore and --keep."
        )
    else:
        roles.text = _text_column(surveys, features, options)
        roles.features = [] if roles.text else features
    return roles


def _names(surveys: Surveys, keys: Iterable[str]) -> str:
    return list_names([surveys[key].name for key in keys], 20)


def _label_name(source: DataFile, surveys: Surveys, options: ReadOptions) -> str | None:
    if options.label is None and not options.labelled:
        return None
    if "id" in source.roles and source.label is None:  # a row for each file
        raise DataError(
            f"{source.path} has no subfolders to give labels. Put each class in one of its own, "
            "or add a metadata.csv with the columns file_name and label."
        )
    if (name := label_name(source, options)) is None:
        raise UsageError(
            f"Say which column holds the labels with --label. {source.path} has {_names(surveys, surveys)}."
        )
    return name


def label_name(source: DataFile, options: ReadOptions) -> str | None:
    """The column of the labels, if any are wanted and it is known."""
    if options.label is None and not options.labelled:
        return None
    return source.roles.get("label") or options.label or source.label


def _identifiers(surveys: Surveys, rows: int, candidates: list[str], others: list[str]) -> list[str]:
    """The best one to carry to predictions comes first."""

    def identifies(survey: Survey) -> bool:
        # A few hashes have only digits.
        measured = 2 * survey.readable > survey.count and not (survey.coded and survey.whole)
        return not survey.objects and is_identifier(survey.name, survey.sample, measured=measured)

    ids = [key for key in candidates if identifies(surveys[key])]
    if len(ids) == len(others):  # then the doubtful ones are all that there is to learn from
        ids = list(filter(has_id_name, ids))
    first = next(iter(surveys))
    counters = [k for k in candidates if k not in ids and surveys[k].counter.counts(rows, first=k == first)]
    if len(ids) + len(counters) < len(others):
        ids += counters
    return sorted(ids, key=lambda key: (key.startswith(UNNAMED), not has_id_name(key)))


def _picture_column(source: DataFile, surveys: Surveys, keys: list[str]) -> str | None:
    alone = sum(not has_id_name(key) for key in keys) == 1
    for key in sorted(keys, key=lambda key: not surveys[key].pictures):
        survey = surveys[key]
        if survey.pictures:
            return key
        paths = [] if survey.readable else survey.sample()[:20]
        found = (is_file(source.path.parent / path) for path in paths)
        if paths and all(map(is_picture_path, paths)) and (alone or any(found)):
            return key
    return None


def _text_column(surveys: Surveys, features: list[str], options: ReadOptions) -> str | None:
    alone = len(features) == 1
    needed = options.like is not None and options.like.kind == "text"
    if not needed and (not alone or options.category):
        return None
    worded = [key for key in features if 2 * surveys[key].readable < surveys[key].count]
    prose = [key for key in worded if surveys[key].type(None, alone=alone) == "text"]
    if needed and len(prose) != 1 and not alone:
        choices = _names(surveys, prose or features)
        raise DataError(f"The model reads text. Say which of {choices} holds it with --text COLUMN.")
    return prose[0] if prose else features[0] if needed else None


def _declared_features(
    source: DataFile, surveys: Surveys, features: list[str], declared: dict[str, str]
) -> list[str]:
    present = set(features)
    if missing := [name for key, name in declared.items() if key not in present]:
        spare = [key for key in features if key not in declared]
        instead = f"; its other columns are {_names(surveys, spare)}" if spare else ""
        raise ColumnsError(
            f"The model needs {list_names(missing)}, which {source.path} lacks{instead}. "
            "Add what is missing, or use --rename OLD=NEW."
        )
    return [key for key in features if key in declared]
