"""The text of PDF files, from a child process.

PDFium has no limits of its own, and a page of a few kilobytes can take it gigabytes or crash it.
"""

import contextlib
import marshal
import os
import re
import subprocess
import sys
import time
import zlib
from pathlib import Path

from learnmart.errors import DataError, LimitError, require_extra

MAX_PAGES = 2_000
MAX_LENGTH = 16_000_000
"""Of the text, and of one part when it is unpacked."""
MAX_MEMORY, MAX_SECONDS = 400_000_000, 120

_STREAM = re.compile(rb"stream\r?\n(?=x)")
_FAULTS = {
    "part": (LimitError, f"has over {MAX_LENGTH:,} bytes in one part, too much for one text. Split it"),
    "pages": (LimitError, f"has over {MAX_PAGES:,} pages, too much for one text. Split it"),
    "length": (LimitError, f"has over {MAX_LENGTH:,} characters, too much for one text. Split it"),
    "stopped": (LimitError, f"takes over {MAX_MEMORY // 10**6} MB or {MAX_SECONDS} s to read. Save it again"),
    "encrypted": (DataError, "is encrypted. Save it without a password"),
    "damaged": (DataError, "is damaged, or not a .pdf file. Save it again"),
}


class PdfReader:
    """One child reads file after file. It starts with the first."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def text(self, content: bytes, path: Path) -> str:
        if self._child is None:
            require_extra("pypdfium2", "documents", "Reading PDF")
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        assert self._child.stdin and self._child.stdout
        try:
            marshal.dump(content, self._child.stdin)
            self._child.stdin.flush()
            fault, text = marshal.load(self._child.stdout)
        except (EOFError, BrokenPipeError):
            self.close()
            fault = "stopped"
        if fault:
            error, cause = _FAULTS[fault]
            raise error(f"{path} {cause}.")
        return text

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.communicate()
            self._child = None


def _read(content: bytes) -> tuple[str | None, str]:
    """The name of a fault, or None and the text."""
    import pypdfium2 as pdfium

    # This check holds where the system sets no limits. Pictures stay packed, and so may be larger.
    for stream in _STREAM.finditer(content):
        if b"/Image" not in content[max(stream.start() - 500, 0) : stream.start()].rpartition(b" obj")[2]:
            packed = content[stream.end() : content.find(b"endstream", stream.end())]
            with contextlib.suppress(zlib.error):
                if len(zlib.decompressobj().decompress(packed, MAX_LENGTH + 1)) > MAX_LENGTH:
                    return "part", ""
    text = ""
    try:
        with pdfium.PdfDocument(content) as document:
            if len(document) > MAX_PAGES:
                return "pages", ""
            for page in document:
                with contextlib.closing(page):
                    text += page.get_textpage().get_text_range() + "\n\n"
                if len(text) > MAX_LENGTH:
                    return "length", ""
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        return "encrypted" if locked else "damaged", ""
    return None, text.replace("\ufffe", "")  # which marks a hyphen at the end of a line


def _limit(memory: int, seconds: int) -> None:
    if sys.platform == "linux":
        import resource

        limits = {resource.RLIMIT_DATA: memory, resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: 0}
        for limit, value in limits.items():
            with contextlib.suppress(ValueError):  # the user's own limit is lower
                resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))


def _serve() -> None:
    while True:  # until the parent ends it, or its input
        content = marshal.load(sys.stdin.buffer)
        _limit(MAX_MEMORY + len(content), MAX_SECONDS + int(time.process_time()))
        marshal.dump(_read(content), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        del content


if __name__ == "__main__":
    _serve()
