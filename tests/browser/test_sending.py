"""What leaves the browser when a file is chosen for a search, as the server receives it."""

import codecs
import email
import json

import pytest

from learnmart import Specification
from learnmart.server.app import create_app
from learnmart.server.pages import sendable
from learnmart.specs.peer_files import parse_specification
from tests.browser.support import drop, expect, houses, reviews

SECRET = "disease"
ROW = {"inputs": {"age": 45}, "label": SECRET}
PEER = {"z": [[1.5, 2], [3, 4]], "beta": [0.5, 0.5], "gamma": 0.1, "num_points": 50}
DATA = {
    "rows.csv": houses()[0].to_csv(),
    "columns.json": houses()[0].to_json(),
    "lines.jsonl": f"{json.dumps(ROW)}\n" * 50,
    "lines.json": f"{json.dumps(ROW)}\n" * 50,
    "lines.txt": f"{json.dumps(ROW, separators=(',', ':'))}\n" * 50,
    "one.json": json.dumps(ROW),
    "wrapped.json": json.dumps({"data": [ROW] * 50}),
    "counted.json": json.dumps({"inputs": {"kind": "table"}, "rows": 1, "data": [ROW]}),
    "listed.json": json.dumps({"format": 1, "inputs": {"kind": "table"}, "rows": [ROW], "summary": SECRET}),
    "scores.json": json.dumps({"z": [1.2, 0.3], "beta": [0.5, 0.1], "gamma": 1, "num_points": 2}),
    "points.json": json.dumps({"z": [[45, 1], [51, 0]], "beta": [0.5, 0.5]}),
    "typed.json": json.dumps(PEER | {"type": SECRET}),
    "empty.json": "",
    "null.json": "null",
}


@pytest.fixture
def posted(page, serve, stocked):
    """Open a market that notes the header and body of each post to it."""
    app, posts = create_app(stocked.backend), []

    async def noting(scope, receive, send):
        if scope.get("method") != "POST":
            return await app(scope, receive, send)
        posts.append(bytearray(b"Content-Type: " + dict(scope["headers"])[b"content-type"] + b"\r\n\r\n"))

        async def receive_noting():
            message = await receive()
            posts[-1] += message.get("body", b"")
            return message

        return await app(scope, receive_noting, send)

    page.goto(serve(noting))
    return posts


def sent(posts):
    [post] = posts
    [part] = email.message_from_bytes(post).get_payload()
    return part.get_payload(decode=True)


def send_as_public(page, posts, path):
    page.get_by_label("Specification file").set_input_files(path)
    expect(page.get_by_role("alert")).to_contain_text("has no noise to hide its rows, so it was not sent")
    assert posts == []
    with page.expect_navigation():
        page.get_by_role("button", name="Its rows are public").click()


def with_rows_everywhere(value):
    if isinstance(value, list):
        return [with_rows_everywhere(each) for each in value]
    if isinstance(value, dict) and value:
        extra = dict.fromkeys(["examples", "__proto__", "constructor"], ROW)
        return {name: with_rows_everywhere(each) for name, each in value.items()} | extra
    return value


def test_data_chosen_by_mistake_is_not_sent(page, posted, tmp_path):
    for name, content in DATA.items():
        (tmp_path / name).write_text(content)
        page.get_by_label("Specification file").set_input_files(tmp_path / name)
        expect(page.get_by_role("alert")).to_contain_text(
            f"{name} is not a specification, so it was not sent"
        )
    assert posted == []


@pytest.mark.parametrize("kind", ["table", "private text", "peer"])
def test_only_the_fields_of_a_specification_are_sent(page, posted, stocked, tmp_path, kind):
    fields = {
        "table": lambda: json.loads(stocked.specify(houses(200)[0], rkme=True, exact=True).to_bytes()),
        "private text": lambda: json.loads(stocked.specify(reviews("books", 600)[0]).to_bytes()),
        "peer": lambda: PEER,
    }[kind]()
    padded = json.dumps(with_rows_everywhere(fields), indent=2).encode()
    (tmp_path / "mine.json").write_bytes(codecs.BOM_UTF8 + padded)
    if kind == "peer":
        send_as_public(page, posted, tmp_path / "mine.json")
    else:
        drop(page, tmp_path / "mine.json")
    expect(page.get_by_text("mine.json describes")).to_be_visible()
    assert SECRET.encode() in padded and SECRET.encode() not in posted[0]
    assert json.loads(sent(posted)) == fields
    assert parse_specification(sent(posted)) == parse_specification(json.dumps(fields).encode())


def test_an_earlier_releases_file_has_no_noise_and_goes_only_as_public(page, posted, queries, tmp_path):
    fields = json.loads((queries / "books.json").read_bytes()) | {"format": 2}
    (tmp_path / "old.json").write_text(json.dumps(fields))
    send_as_public(page, posted, tmp_path / "old.json")
    expect(page.get_by_text("old.json describes 200 texts")).to_be_visible()


def test_the_script_can_follow_every_field_of_the_formats():
    """It refuses what it cannot follow, so a new kind of field would make sound files unsendable."""

    def check(schema):
        assert schema.keys() & {"$ref", "anyOf"} or isinstance(schema.get("type"), str), schema
        inner = [*schema.get("anyOf", []), *schema.get("properties", {}).values()]
        if schema.get("type") == "array":
            inner.append(schema["items"])
        if schema.get("type") == "object" and "properties" not in schema:
            inner.append(schema["additionalProperties"])
        for each in inner:
            check(each)

    schema = json.loads(sendable.rules())["schema"]
    for each in (schema, *schema["$defs"].values()):
        check(each)


def test_a_specification_of_too_few_rows_is_not_sent(page, posted, queries, tmp_path):
    whole = Specification.load(queries / "books.json")
    few = whole.model_copy(update={"summary": whole.summary.model_copy(update={"counts": (3,)})})
    assert few.shows_rows
    few.save(tmp_path / "few.json")
    page.get_by_label("Specification file").set_input_files(tmp_path / "few.json")
    expect(page.get_by_role("alert")).to_contain_text("few.json rests on too few rows")
    assert posted == []


def test_without_the_script_no_file_can_be_sent(browser, page, posted, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(ROW))
    with browser.new_context(java_script_enabled=False) as context:
        plain = context.new_page()
        plain.goto(page.url)
        plain.get_by_label("Specification file").set_input_files(tmp_path / "rows.json")
        with plain.expect_navigation():
            plain.locator("#drop").evaluate("form => form.submit()")
        expect(plain.get_by_role("alert")).to_contain_text("No file was chosen")
    assert len(posted) == 1 and SECRET.encode() not in posted[0]
