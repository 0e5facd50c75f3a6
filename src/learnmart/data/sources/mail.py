"""A message's subject and body, and the messages of a mailbox."""

import contextlib
import email
import email.policy
import functools
import re
from collections.abc import Iterator
from email.message import MIMEPart
from pathlib import Path
from typing import IO

import chardet

from learnmart.errors import DataError, LimitError

MAX_MESSAGE_BYTES = 64_000_000
MAX_LINES, MAX_PARTS = 1_000_000, 10_000
MAX_HEADER_LENGTH = 10_000
MAX_TAGS, MAX_DEPTH = 1_000_000, 400
ENVELOPE = re.compile(rb"From .* \d\d?:\d\d(:\d\d)? .*\d{4}")
"""The line before each message. Its date tells it from a sentence, which not every program escapes."""

_ANY_ENVELOPE = re.compile(rb"From ")
_DELETED = re.compile(rb"^X-Mozilla-Status: \w{3}[89a-f]", re.IGNORECASE | re.MULTILINE)
"""Thunderbird keeps a message that was deleted or moved until it compacts the mailbox."""
_ID = re.compile(rb"^message-id:\s*<([!-~]{1,200})>", re.IGNORECASE | re.MULTILINE)
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def messages(mailbox: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each with its id or, lacking one of its own, its number. It is cut off once over the limit.

    The standard library's reader takes neither compressed files nor archives.
    """
    names, content = set[str](), bytearray()
    while True:
        line = mailbox.readline(MAX_MESSAGE_BYTES)
        if not names and not content.strip():  # where the first envelope has no date, none has
            undated = _ANY_ENVELOPE.match(line) and not ENVELOPE.match(line[:300])
            envelope = _ANY_ENVELOPE if undated else ENVELOPE
        if (not line or envelope.match(line[:300])) and content.strip():
            headers = re.split(rb"\n\r?\n", content, maxsplit=1)[0]
            name = found[1].decode() if (found := _ID.search(headers)) else None
            if name is None or name in names:
                name = str(len(names) + 1)
            names.add(name)
            if not _DELETED.search(headers):
                yield name, bytes(content).replace(b"\n>From ", b"\nFrom ")
            content.clear()
        if not line:
            return
        if len(content) <= MAX_MESSAGE_BYTES:
            content += line


def mail_text(content: bytes, path: Path) -> str:
    if content.count(b"\n") > MAX_LINES or content.count(b"\n--") > MAX_PARTS:
        raise LimitError(f"{path} has over {MAX_LINES:,} lines or {MAX_PARTS:,} parts. Split it.")
    policy = email.policy.default.clone(header_factory=_header)
    message = email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy)
    if not message.keys():
        raise DataError(f"{path} has no mail headers. Save it again.")
    if message.get_content_type() in _ENCRYPTED:
        raise DataError(f"{path} is encrypted. Save it without that.")
    return _text(message, path)


def html_text(markup: str | bytes, path: Path) -> str:
    import turbohtml

    if markup.count(b"<" if isinstance(markup, bytes) else "<") > MAX_TAGS:  # type: ignore[arg-type]
        raise LimitError(f"{path} has over {MAX_TAGS:,} tags. Save it as plain text.")
    page = turbohtml.parse(markup, detect_encoding=True, positions=False)
    # The library leaves out the text of tables that lie much deeper.
    if any(len(list(table.ancestors)) > MAX_DEPTH for table in page.select("table")):
        raise LimitError(f"{path} is nested over {MAX_DEPTH} levels deep. Save it as plain text.")
    return re.sub(r"[ \xa0]{2,}", " ", page.to_text())


# The library parses a header anew at every look, in a time that grows with the square of its length.
@functools.lru_cache(maxsize=64)
def _header(name: str, value: str) -> str:
    if len(value) > MAX_HEADER_LENGTH:
        raise ValueError("a header is too long")
    return email.policy.default.header_factory(name, value)


def _text(part: MIMEPart, path: Path) -> str:
    """Some programs cut the body into several parts around its pictures, and `get_body` gives only one."""
    subject = next((value for name, value in part.raw_items() if name.lower() == "subject"), "")
    if not subject.isascii():  # raw bytes, most likely in the body's encoding
        charset = next(filter(None, part.get_charsets()), "utf-8")
        raw = subject.encode("ascii", "surrogateescape")
        subject = _decoded(raw, "utf-8" if "\ufffd" not in raw.decode(errors="replace") else charset)
    texts = [str(_header("subject", re.sub("[\r\n]", "", subject)))]
    if part.is_multipart():
        inner = (_text(each, path) for each in part.iter_parts() if not each.is_attachment())
        # Of alternatives the plain one comes first, though some senders leave it empty.
        texts += [next(filter(None, inner), "")] if part.get_content_subtype() == "alternative" else inner
    elif part.get_content_maintype() == "multipart":
        raise ValueError("the boundary between its parts is missing")
    elif part.get_content_type() in ("text/plain", "text/html"):
        text = _decoded(bytes(part.get_payload(decode=True)), part.get_content_charset("utf-8"))
        texts.append(html_text(text, path) if part.get_content_subtype() == "html" else text)
    return "\n\n".join(filter(None, map(str.strip, texts)))


def _decoded(content: bytes, charset: str) -> str:
    # What calls itself Latin-1 has Windows' quotation marks, and much else is not what it says.
    with contextlib.suppress(UnicodeError, LookupError):
        return content.decode("cp1252" if charset == "iso-8859-1" else charset)
    return content.decode(chardet.detect(content, compat_names=False)["encoding"] or "utf-8", "replace")
