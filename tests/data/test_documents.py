"""Mail, PDF, Word and web pages as texts."""

import gzip
import io
import mailbox
import sys
import zlib
from email.message import EmailMessage

import docx
import pytest

from learnmart.data.dataset import Texts
from learnmart.data.reading import ReadOptions, read_file, stream_file
from learnmart.data.row_digests import row_digests
from learnmart.data.sources import documents
from learnmart.errors import DataError, LimitError, MissingExtraError
from learnmart.labels.keys import RowKeys


def message(body="The parcel is late", subject="My order", **how):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "customer@example.com", subject
    mail.set_content(body, **how)
    return mail


def pdf(*pages, trailer=b""):
    """A page for each line of text."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * place) for place in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, len(pages)),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for text in pages:
        drawn = zlib.compress(b"BT /F 12 Tf 20 700 Td (%s) Tj ET" % text.encode("cp1252"))
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>"
            b"/Contents %d 0 R>>" % (len(objects) + 2),
            b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(drawn), drawn),
        ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%%PDF-1.4\n%strailer\n<</Root 1 0 R%s>>\n%%%%EOF\n" % (body, trailer)


LOCKED = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>" % (b"ab" * 32, b"cd" * 32)


TRACKED = """<p xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:mc="mc">
<pPr><tabs><tab/></tabs></pPr><r><t>Pay </t></r><del><r><delText>later</delText></r></del>
<moveFrom><r><t>soon</t></r></moveFrom><ins><r><t>now</t></r></ins>
<mc:Choice><p><r><t>in a box</t></r></p></mc:Choice><mc:Fallback><p><r><t>in a box</t></r></p></mc:Fallback>
</p>"""


def word(*paragraphs, table=()):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    for cell, text in zip(document.add_table(1, len(table)).rows[0].cells, table, strict=True):
        cell.text = text
    document.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.fixture
def folder(tmp_path):
    def fill(files):
        for name, content in files.items():
            (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(bytes(content))
        return tmp_path / "in"

    return fill


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize(("body", "charset"), [("Das Paket ist spät", "utf-8"), ("Счёт неверный", "koi8-r")])
def test_a_mail_is_its_subject_and_its_decoded_body(read, body, charset, cte):
    mail = message(body, "Rückfrage", charset=charset, cte=cte)
    mail.add_alternative(f"<p>{body}</p>", subtype="html")
    mail.add_attachment(b"\x89PNG" * 99, maintype="image", subtype="png", filename="photo.png")
    mail.add_attachment("a log", filename="log.txt")
    assert read(bytes(mail), "one.eml").data.texts == [f"Rückfrage\n\n{body}"]


def test_html_in_a_mail_becomes_text(read):
    page = "<style>p {color: red}</style><p>Fish &amp; <b>chip</b>s</p><script>go()</script><p>twice</p>"
    assert read(bytes(message(page, subtype="html")), "a.eml").data.texts == [
        "My order\n\nFish & chips\n\ntwice"
    ]
    empty_twin = message("")
    empty_twin.add_alternative(page, subtype="html")
    assert "Fish & chips" in read(bytes(empty_twin), "b.eml").data.texts[0]


def test_a_body_goes_on_after_a_picture(read):
    mail = message("Before")
    mail.add_attachment(b"\x89PNG", maintype="image", subtype="png", disposition="inline")
    mail.add_attachment("After", disposition="inline")
    assert read(bytes(mail), "a.eml").data.texts == ["My order\n\nBefore\n\nAfter"]


def test_a_mailbox_has_a_row_for_each_message_and_may_name_the_label(read, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("billing", "delivery"):
        box = mailbox.mbox(tmp_path / "in" / f"{name}.mbox")
        box.add(message(f"About {name}"))
        (mail := message("Again"))["Message-ID"] = f"<{name}@example.com>"
        box.add(mail)
        box.close()
    loaded = read_file(tmp_path / "in", ReadOptions(labelled=True))
    assert loaded.labels.tolist() == ["billing", "billing", "delivery", "delivery"]
    assert loaded.ids.tolist()[:2] == ["billing.mbox#1", "billing.mbox#billing@example.com"]
    content = (tmp_path / "in" / "billing.mbox").read_bytes().replace(b"Again", b"Again\n\nFrom here on")
    assert read(gzip.compress(content), "all.mbox.gz").data.texts == [
        "My order\n\nAbout billing",
        "My order\n\nAgain\n\nFrom here on",
    ]


def test_documents_of_every_kind_share_a_folder(folder, small_batches):
    path = folder(
        {
            "bills/1.pdf": pdf("Total 5 €", "Thanks"),
            "bills/2.docx": word("Dear Sir,", "pay\tnow", table=("Net", "12")),
            "post/3.html": "<title>x</title><h1>Привет</h1><p>посылка не пришла".encode("cp1251"),
            "post/4.txt": b"Plain",
            "post/5": message(cte="base64"),
        }
    )
    loaded = read_file(path, ReadOptions(labelled=True))
    assert loaded.data.texts == [
        "Total 5 €\n\nThanks",
        "Dear Sir,\npay\tnow\nNet\n12",
        "Привет\n\nпосылка не пришла",
        "Plain",
        "My order\n\nThe parcel is late",
    ]
    assert loaded.labels.tolist() == ["bills"] * 2 + ["post"] * 3
    assert loaded.data.take([1]).name(0) == "bills/2.docx"
    assert [text for piece in stream_file(path) for text in piece.data.texts] == loaded.data.texts


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.pdf", pdf(""), "has no text. If it is a scan"),
        ("locked.pdf", pdf("secret", trailer=LOCKED), "is encrypted"),
        ("cut.pdf", pdf("cut short")[:60], "is damaged"),
        ("locked.docx", b"\xd0\xcf\x11\xe0" + bytes(600), "is encrypted"),
        ("cut.docx", b"PK\x03\x04 and no more", "is damaged"),
        ("old.doc", b"\xd0\xcf\x11\xe0", "Save it as .docx"),
        ("apple.emlx", b"22\nSubject: a, b\n\nc, d, e\n", "Save it as .eml"),
        ("page.mht", b"MIME-Version: 1.0\nSubject: a, b\n\nc, d\n", "Save it as .html"),
        ("bare.eml", b"no headers at all", "has no mail headers"),
        ("cut.eml", b"Subject: a\nContent-Type: multipart/mixed; boundary=b\n\nthe body", "is damaged"),
        ("locked.eml", b"Content-Type: application/pkcs7-mime\n\nMIAG", "is encrypted"),
    ],
    ids=lambda value: value if "." in str(value)[-5:] else "",
)
def test_a_file_that_gives_no_text_is_named_and_skipped_only_if_asked(folder, name, content, cause):
    path = folder({"good.pdf": pdf("Fine"), name: content})
    with pytest.raises(DataError, match=f"{name} .*{cause}.*--skip-unreadable"):
        read_file(path)
    loaded = read_file(path, ReadOptions(skip_unreadable=True))
    assert loaded.data.texts == ["Fine"] and name in loaded.notes[1]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("long.pdf", lambda: pdf("a" * 17_000_000), "bytes in one part"),
        ("pages.pdf", lambda: pdf(*["a"] * 2_001), "over 2,000 pages"),
        ("tags.html", lambda: b"<p>a" * 1_000_001, "over 1,000,000 tags"),
        ("long.html", lambda: b"<p>a" * 4_100_000, "over 16,000,000 bytes"),
        ("lines.eml", lambda: b"Subject: a" + b"\n" * 1_000_001, "over 1,000,000 lines"),
        ("deep.html", lambda: b"<table><tr><td>" * 200 + b"lost", "nested over 400"),
        ("long.docx", lambda: word(*["a" * 99] * 9), "too much for one text"),
    ],
)
@pytest.mark.slow
def test_a_document_past_a_limit_is_refused(read, monkeypatch, name, make, cause):
    if name == "long.docx":
        monkeypatch.setattr(documents, "MAX_LINE_LENGTH", 500)
    with pytest.raises(LimitError, match=cause):
        read(make(), name)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_small_pdf_that_would_fill_memory_stops_no_other(folder):
    path = folder({"1.pdf": pdf("a) Tj (b" * 1_900_000), "2.pdf": pdf("Fine")})
    loaded = read_file(path, ReadOptions(skip_unreadable=True))
    assert loaded.data.texts == ["Fine"] and "1.pdf takes over 400 MB" in loaded.notes[1]


def test_copies_in_a_mailbox_have_ids_of_their_own(read):
    one = b"From a@example.com Mon Jan  1 10:00:00 2024\nMessage-ID: <1@x>\nSubject: Hi\n\n>From me\n\n"
    loaded = read(one * 2, "in.mbox")
    assert (loaded.ids.tolist(), loaded.data.texts) == (["in.mbox#1@x", "in.mbox#2"], ["Hi\n\nFrom me"] * 2)


@pytest.mark.parametrize("envelope", ["From ", "From - ", "From a@example.com"])
def test_envelopes_need_no_date(read, envelope):
    box = "".join(f"{envelope}\nSubject: {word}\n\nHello\n\n" for word in ("One", "Two"))
    assert read(box, "inbox.mbox").data.texts == ["One\n\nHello", "Two\n\nHello"]


def test_what_thunderbird_has_deleted_or_moved_is_no_row(read):
    box = "".join(
        f"From - Mon Jan  1 00:00:00 2024\nX-Mozilla-Status: {flags}\nSubject: {flags}\n\n"
        for flags in ("0001", "0009", "0810")
    )
    assert read(box, "inbox.mbox").data.texts == ["0001", "0810"]


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-8"])
def test_a_subject_of_raw_bytes_is_decoded(read, encoding):
    mail = "Subject: Счёт\n за май\nContent-Type: text/plain; charset=koi8-r\n\n".encode(encoding)
    assert read(mail, "one.eml").data.texts == ["Счёт за май"]


def test_word_gives_the_text_as_a_reader_sees_it(read):
    document = docx.Document()
    document.element.body.insert(0, docx.oxml.parse_xml(TRACKED))
    document.save(stream := io.BytesIO())
    assert read(stream.getvalue(), "a.docx").data.texts == ["Pay now\nin a box"]


def test_pdf_needs_the_extra_and_mail_does_not(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    assert read(bytes(message()), "a.eml").data.texts
    with pytest.raises(MissingExtraError, match=r"learnmart\[documents\]"):
        read(pdf("a"), "a.pdf", skip_unreadable=True)


def test_mail_keeps_the_keys_of_its_source(folder):
    sources = [bytes(message(cte=cte)) for cte in ("base64", "7bit")]
    data = read_file(folder({"1.eml": sources[0], "2.eml": sources[1]})).data
    raw = Texts(source.decode().strip() for source in sources)
    assert RowKeys(data).digests.tolist() == RowKeys(raw).digests.tolist()
    assert data.take([1]).fingerprint() == raw.take([1]).fingerprint()
    assert len(set(row_digests(data))) == 1
