"""CPU time and peak memory of reading mail and PDF files, and ten times as many."""

import mailbox
import tempfile
import textwrap
import zlib
from collections.abc import Iterator
from email.message import EmailMessage
from itertools import cycle, islice
from pathlib import Path

from benchmarks.common import kept_table, load, machine, parser
from benchmarks.streaming import measure

PAGES, LINES, ATTACHMENT_BYTES = 3, 45, 30_000
STREAM = """
import sys
from learnmart.data.reading import stream_file
assert sum(len(piece.data) for piece in stream_file(sys.argv[1])) == int(sys.argv[2])
"""


def mail(text: str, number: int) -> EmailMessage:
    """Plain text and HTML, and in every fifth an attachment."""
    message = EmailMessage()
    message["From"], message["To"] = "customer@example.com", "shop@example.com"
    message["Subject"] = " ".join(text.split()[:6])
    message.set_content(text, cte="quoted-printable")
    message.add_alternative(f"<html><body><p>{text}</p></body></html>", subtype="html", cte="base64")
    if number % 5 == 0:
        message.add_attachment(bytes(ATTACHMENT_BYTES), maintype="image", subtype="png", filename="a.png")
    return message


def pdf(lines: Iterator[str]) -> bytes:
    kids = b" ".join(b"%d 0 R" % (3 + 2 * page) for page in range(PAGES))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, PAGES)]
    for _ in range(PAGES):
        shown = "".join(f"<{line.encode('ascii', 'ignore').hex()}> ' " for line in islice(lines, LINES))
        drawn = zlib.compress(f"BT /F 10 Tf 14 TL 50 800 Td {shown}ET".encode())
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents %d 0 R" % (len(objects) + 2)
            + b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
            b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(drawn), drawn),
        ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%%PDF-1.4\n%strailer\n<</Root 1 0 R>>\n%%%%EOF\n" % body


def write(folder: Path, suffix: str, count: int, texts: list[str]) -> Path:
    folder.mkdir()
    lines = cycle(line for text in texts for line in textwrap.wrap(text, 90))
    mails = cycle(bytes(mail(text, number)) for number, text in enumerate(texts))
    if suffix == ".mbox":
        box = mailbox.mbox(folder / "all.mbox")
        for message in islice(mails, count):
            box.add(message)
        box.close()
        return folder
    for number in range(count):
        (folder / f"{number}{suffix}").write_bytes(pdf(lines) if suffix == ".pdf" else next(mails))
    return folder


def main() -> None:
    texts = load(parser(__doc__).parse_args().data, "amazon")["text"][:500].tolist()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for suffix, least in ((".eml", 1_000), (".mbox", 1_000), (".pdf", 200)):
            for count in (least, 10 * least):
                folder = write(Path(name, f"{suffix[1:]}-{count}"), suffix, count, texts)
                peak, seconds = measure(STREAM, folder, count)
                rows.append([suffix, f"{count:,}", f"{seconds:.1f}", f"{peak:.0f}"])
    print(kept_table("documents", ["Files", "Texts", "CPU seconds", "Peak MB"], rows))
    print(f"\nEach is read twice, as `predict` does, and Python's start counts. {machine()}.")


if __name__ == "__main__":
    main()
