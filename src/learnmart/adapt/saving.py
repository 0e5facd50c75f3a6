"""Whether an adapted model may take the place of the file that is there."""

from pathlib import Path

from learnmart.adapt.months.provenance import provenance_of, provenances
from learnmart.errors import ConflictError, FormatError
from learnmart.labels.log import Log
from learnmart.models.format.archive import read_archive
from learnmart.storage import is_stream

_WAY_OUT = "Choose another -o, or insist with --overwrite (overwrite=True)."


def check_replaceable(path: Path, log: Log, state: Path | None) -> None:
    """Refuse unless the file was made from these answers, and the new model will learn from most of them."""
    if is_stream(path) or not path.is_file() or not path.stat().st_size:
        return
    try:
        manifest = read_archive(path).manifest
    except FormatError as error:
        raise ConflictError(f"{path} is there already, and is not a model. {_WAY_OUT}") from error
    kept_aside = path.with_suffix(".start.lw")
    if kept_aside.is_file() and kept_aside.read_bytes() == path.read_bytes():
        return
    # Answers of format 1, and those that are in no file, do not say which models were made from them.
    unrecorded = not any(provenances(log)) and manifest.rows is not None and manifest.rows <= len(log.answers)
    if not (unrecorded or provenance_of(log, manifest)):
        answers = f"the answers in {state}" if state else "these answers"
        raise ConflictError(
            f"{path} holds a model that was not made from {answers}: it is another model, or some of its "
            f"answers are gone. Restore them, or carry it on with --from. {_WAY_OUT}"
        )
    if log.absent > len(log.answers):
        raise ConflictError(
            f"{log.absent:,} answered rows are no longer in the data and only {len(log.answers):,} are, "
            f"so the model would be worse than {path}. Restore the data, or carry it on with --from. "
            f"{_WAY_OUT}"
        )
