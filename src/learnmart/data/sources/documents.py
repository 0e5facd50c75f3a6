"""The text of each file in a folder: plain text, mail, web pages, PDF and Word."""

import contextlib
import functools
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from learnmart.data.archives import UNREADABLE, format_suffix, is_file, open_bytes
from learnmart.data.options import ReadOptions
from learnmart.data.sources import mail
from learnmart.data.sources.base import MAX_LINE_LENGTH, DataFile, read_lines, unreadable
from learnmart.data.sources.pdf import PdfReader
from learnmart.data.text import clean_text
from learnmart.errors import DataError, LimitError, require_extra

MAX_FILE_BYTES = 200_000_000
MOST_NAMED = 5

MAILBOXES = (".mbox", ".mbx")
_TO_CONVERT = {".doc": ".docx", ".rtf": ".docx", ".odt": ".docx", ".msg": ".eml", ".emlx": ".eml"}
_TO_CONVERT |= {".mht": ".html", ".mhtml": ".html"}
SUFFIXES = (".eml", ".html", ".htm", ".pdf", ".docx", *MAILBOXES, *_TO_CONVERT)
_WORD_MARKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
_WORD_UNSEEN = ("{*}Fallback", "{*}moveFrom", "{*}tabs")
"""A text box's second copy, the old place of moved text, and tab stops."""


def read_texts(source: DataFile, names: list[str], options: ReadOptions) -> Iterator[tuple[str, str, str]]:
    """Each text, its place and its file's name. What cannot be read is refused, or skipped if so asked."""
    faults: list[str] = []
    with contextlib.closing(PdfReader()) as pdf:
        for name in names:
            for part, read in _parts(source.path / name, options.encoding, pdf):
                try:
                    yield read(), name + part, name
                except (DataError, LimitError) as error:
                    if options.skip_unreadable:
                        source.notes[name + part] = f"Skipped: {error}"
                        continue
                    faults.append(str(error))
                    if isinstance(error, LimitError) or len(faults) == MOST_NAMED:
                        raise type(error)(_refusal(faults)) from error
    if faults:
        raise DataError(_refusal(faults))


def mail_source(folder: Path, encoding: str | None, name: str) -> str | None:
    with contextlib.suppress(DataError, LimitError):
        if format_suffix(path := folder / name) in (".eml", ""):
            return unicodedata.normalize("NFC", _joined(read_lines(path, encoding), path).strip())
    return None


def _refusal(faults: list[str]) -> str:
    return f"{' '.join(faults)} To go on without what cannot be read, add --skip-unreadable."


def _parts(path: Path, encoding: str | None, pdf: PdfReader) -> Iterator[tuple[str, Callable[[], str]]]:
    if not is_file(path):
        raise DataError(f"{path} is not a file that can be read. Remove it.")
    try:
        with open_bytes(path) as stream:
            suffix = format_suffix(path) or _mail_suffix(stream.read(20_000))
            stream.seek(0)
            if suffix in MAILBOXES:
                for name, content in mail.messages(stream):
                    yield (
                        f"#{name}",
                        functools.partial(_document, content, Path(f"{path}#{name}"), ".eml", pdf),
                    )
            elif suffix in SUFFIXES:
                yield "", functools.partial(_document, stream.read(MAX_FILE_BYTES + 1), path, suffix, pdf)
            else:
                yield "", lambda: _joined(read_lines(path, encoding), path)
    except UNREADABLE as error:
        raise unreadable(path, error) from error


def _mail_suffix(start: bytes) -> str:
    """Mail programs keep their mailboxes, or each message, in files with no ending."""
    if mail.ENVELOPE.match(start[:300]):
        return ".mbox"
    return ".eml" if re.match(rb"(?i)([\w-]+:.*\n|[ \t].*\n)*mime-version:", start) else ""


def _document(content: bytes, path: Path, suffix: str, pdf: PdfReader) -> str:
    if suffix in _TO_CONVERT:
        raise DataError(
            f"{path} is in a format that learnmart does not read. Save it as {_TO_CONVERT[suffix]}."
        )
    read, largest = {
        ".eml": (mail.mail_text, mail.MAX_MESSAGE_BYTES),
        ".html": (mail.html_text, MAX_LINE_LENGTH),
        ".htm": (mail.html_text, MAX_LINE_LENGTH),
        ".pdf": (pdf.text, MAX_FILE_BYTES),
        ".docx": (_word_text, MAX_FILE_BYTES),
    }[suffix]
    _check_size(path, len(content), largest, "bytes")
    try:
        text = read(content, path)
    except (DataError, LimitError, ImportError, MemoryError):
        raise
    except Exception as error:  # the parsers raise errors of any type on a damaged file
        raise DataError(f"{path} is damaged, or not a {suffix} file. Save it again.") from error
    _check_size(path, len(text))
    if not text.strip():
        raise DataError(f"{path} has no text. If it is a scan, recognise its text (OCR) first.")
    return clean_text(text.replace("\r\n", "\n"))


def _check_size(path: Path, size: int, largest: int = MAX_LINE_LENGTH, unit: str = "characters") -> None:
    if size > largest:
        raise LimitError(f"{path} has over {largest:,} {unit}, too much for one text. Split it.")


def _joined(pieces: Iterable[str], path: Path) -> str:
    text = io.StringIO()
    for piece in pieces:
        text.write(piece)
        _check_size(path, text.tell())
    return text.getvalue()


def _word_text(content: bytes, path: Path) -> str:
    docx = require_extra("docx", "documents", "Reading Word files")
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path} is encrypted, or in Word's old format. Save it as .docx without a password.")
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    _check_size(path, sum(each.file_size for each in members), MAX_FILE_BYTES, "bytes when unpacked")
    markup = sum(each.file_size for each in members if each.filename.endswith(".xml"))
    _check_size(path, markup, 2 * MAX_LINE_LENGTH, "bytes of markup")
    # `paragraphs` would leave out tables, text boxes and tracked insertions.
    body = docx.Document(io.BytesIO(content)).element
    for unseen in list(body.iter(*_WORD_UNSEEN)):
        unseen.clear()
    parts = body.iter("{*}t", *(f"{{*}}{tag}" for tag in _WORD_MARKS))
    return "".join(_WORD_MARKS.get(part.tag.rpartition("}")[2]) or part.text or "" for part in parts)
