"""What a link to the labelling page allows, and from where."""

import webbrowser
from functools import partial
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

from learnmart import ActiveReuse
from learnmart.data.dataset import Images
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import FormatError, StorageError, UsageError
from learnmart.learn.auto import Auto
from learnmart.server.labelling import serve_labelling
from learnmart.server.labelling.app import create_app
from learnmart.server.labelling.keys import class_keys, free_keys
from learnmart.server.labelling.requests import RequestHandler
from learnmart.server.labelling.session import LabellingSession
from learnmart.server.labelling.settings import SettingsFile
from tests.browser.support import pictures

OWNER = "owners-secret"


@pytest.fixture
def start(tmp_path):
    """A session, and a client that calls its app in this process under the name of `origin`."""

    def started(origin="http://127.0.0.1:8000", **sharing):
        rows = Images(pictures(), [f"/private/{row}.png" for row in range(40)])
        reuse = ActiveReuse(
            rows, classes=["a", "b"], encoder=pixel_encoder(), state=tmp_path / "m.answers.json"
        )
        session = LabellingSession(reuse, tmp_path / "m.lw", 10, labeller="owner", **sharing)
        return session, TestClient(create_app(session, OWNER), origin, follow_redirects=False)

    return started


def link(session, name="guest"):
    return urlsplit(session.invite(name)[1]).path


def shown(client, path):
    return client.get(f"{path}?format=json").json()["question"]["shown"]["row"]


@pytest.mark.slow
def test_a_guest_sees_only_their_own_rows_and_nothing_of_the_owners(start):
    session, client = start()
    path, theirs = link(session), shown(client, f"/{OWNER}/")
    client.post(f"/{OWNER}/", data={"action": "answer", "row": theirs, "label": "a"})
    own = shown(client, path)
    assert client.get(f"{path}pictures/{own}").status_code == 200
    for page in (f"?row={theirs}", f"pictures/{theirs}", "review", "people"):
        assert client.get(path + page).status_code == 403
    for action in ("answer", "skip", "confirm"):
        fields = {"action": action, "row": theirs, "rows": [theirs], "label": "b", "was": "a"}
        assert client.post(path, data=fields).status_code == 409
    assert client.get(f"{path}answers?by=owner&format=json").json()["answers"] == []
    assert session.reuse.answers == {theirs: "a"}

    client.post(path, data={"action": "answer", "row": own, "label": "a"})
    for page in ("", "progress", "answers", "answers/", "grid", "classes", "matches", "nothing"):
        for twin in ("", "?format=json"):
            response = client.get(path + page + twin)
            said = response.text + str(response.headers)
            assert not any(word in said for word in (OWNER, "/private/", "m.lw", "reliance", "answers.json"))


@pytest.mark.parametrize("page", ["", "grid", "classes", "people"])
def test_a_guest_makes_none_of_the_owners_requests(start, tmp_path, page):
    session, client = start()
    path, before = link(session), session.reuse.revision
    actions = "add describe rename merge remove numbers more limits invite revoke save".split()  # noqa: SIM905
    for action in actions:
        name = "guest" if action == "revoke" else "a"
        fields = {"action": action, "name": name, "label": "c", "budget": 99}
        assert client.post(path + page, data=fields).status_code == 403
    assert (session.reuse.revision, session.reuse.budget, session.links.names) == (before, 10, ["guest"])
    assert not (tmp_path / "m.lw").exists()


def test_links_leave_the_machine_only_by_choice_and_the_owners_address_never(start):
    path = link(start()[0])
    assert start("http://team.example:8000")[1].get(path).status_code == 403
    _, client = start("http://team.example:8000", host="127.0.0.2")
    assert client.get(path).status_code == 200
    assert client.get(f"/{OWNER}/").status_code == 403
    for origin, status in (("http://team.example:8000", 200), ("http://other.example", 403)):
        fields = {"action": "skip", "row": shown(client, path)}
        assert client.post(path, data=fields, headers={"origin": origin}).status_code == status


@pytest.mark.parametrize("keeps_prefix", [True, False])
def test_links_work_through_a_proxy(start, keeps_prefix):
    session, client = start(public_url="https://team.example/label/")
    path = link(session)
    assert session.invite("other")[1].startswith("https://team.example/label/")
    assert "plain HTTP" not in session.links.exposure
    passed = path if keeps_prefix else path.removeprefix("/label")
    assert f'href="{path}answers"' in client.get(passed).text
    assert client.get(f"{passed}static/labelling.js").status_code == 200
    fields = {"action": "skip", "row": shown(client, passed)}
    assert client.post(passed, data=fields, headers={"origin": "https://team.example"}).status_code == 200
    assert client.get(f"/{OWNER}/").status_code == 200


def test_a_new_link_or_another_process_ends_the_old_and_no_secret_is_stored(start, tmp_path):
    session, client = start()
    old, new = link(session), link(session, " Guest ")
    assert (client.get(old).status_code, client.get(new).status_code) == (403, 200)
    assert not any(new.strip("/").encode() in each.read_bytes() for each in tmp_path.iterdir())
    assert session.reuse.held == {"guest": 1}
    start()[0].revoke("GUEST")
    assert (client.get(new).status_code, session.reuse.held) == (403, {})


@pytest.mark.parametrize("name", ["", " ", "Owner", "two\x00parts", "x" * 200])
def test_a_bad_name_gets_no_link(start, name):
    session, _ = start()
    with pytest.raises(UsageError):
        session.invite(name)
    assert session.links.names == []


def test_links_are_made_and_revoked_as_the_page_starts(start, monkeypatch):
    session, said = start()[0], []
    link(session, "old")
    monkeypatch.setattr(webbrowser, "open", Mock(side_effect=KeyboardInterrupt))
    serve = partial(serve_labelling, session.reuse, output=session.output, announce=said.append)
    with pytest.raises(UsageError):
        serve(invite=["new", " "])
    serve(invite=["new", "NEW"], revoke=["old", "mistyped"])
    assert said[:2] == [
        "Revoked the link of old.",
        "Nothing was revoked for mistyped: no link has that name.",
    ]
    assert said[2].count("Link for") == 1 and "only on this machine" in said[2]
    assert session.links.names == ["new"]


def test_a_damaged_file_of_links_admits_nobody_and_says_the_way_out(start, tmp_path):
    session, client = start()
    path = link(session)
    (tmp_path / "m.page.json").write_text("{")
    assert (client.get(path).status_code, str(tmp_path) in client.get(path).text) == (403, False)
    with pytest.raises(FormatError, match="holds no answers"):
        serve_labelling(session.reuse, output=session.output, open_browser=False)


def test_a_huge_post_is_refused(start):
    session, client = start()
    assert client.post(link(session), data={"action": "answer", "label": "x" * 2**21}).status_code == 413


def test_sharing_flags_need_the_page(run):
    result = run("adapt", ".", "-o", "m.lw", "--invite", "guest")
    assert result.exit_code == 2 and "Add --web" in result.stderr


def keys_of(classes, settings):
    return class_keys(classes, free_keys(dict.fromkeys(classes, "")), settings)


def test_a_digit_is_its_own_key_unless_it_starts_another_name():
    assert keys_of([3, "other", 0, 1], SettingsFile(None)) == {"3": "3", "other": "2", "0": "0", "1": "1"}
    assert keys_of([1, 2, 10, "other"], SettingsFile(None)) == {"1": "", "2": "2", "10": "", "other": "3"}


@given(st.lists(st.lists(st.sampled_from([*"abcdefghijkl"]), unique=True), max_size=6))
def test_no_change_of_classes_moves_or_shares_a_key(changes):
    settings, before = SettingsFile(None), {}
    for classes in changes:
        now = keys_of(classes, settings)
        taken = [key for key in now.values() if key]
        assert len(set(taken)) == len(taken) == min(len(classes), 10)
        assert all(now[name] == key for name, key in before.items() if key and name in now)
        assert keys_of(classes, settings) == (before := now)


@given(st.lists(st.lists(st.from_regex(r"[12sa+][12sa]{0,2}", fullmatch=True), unique=True), max_size=4))
def test_typing_a_class_never_presses_the_key_of_anything_else(changes):
    settings = SettingsFile(None)
    for classes in changes:
        owners = {key: name for name, key in keys_of(classes, settings).items()}
        free = free_keys(dict.fromkeys(classes, ""))
        for name in classes:
            assert owners.get(name[0], name) == name
            assert name[0] not in free or owners[name] == name


def test_a_guest_is_not_told_which_file_cannot_be_written(start, tmp_path, monkeypatch):
    session, client = start()
    path = link(session)
    fields = {"action": "skip", "row": shown(client, path)}
    monkeypatch.setattr(RequestHandler, "handle", Mock(side_effect=StorageError(f"Cannot write {tmp_path}.")))
    assert "Tell the person who runs it" in client.post(path, data=fields).text
    assert str(tmp_path) in client.post(f"/{OWNER}/", data=fields).text


def test_a_teams_questions_are_chosen_between_its_requests(start, monkeypatch):
    session, _ = start()
    session.reuse.set_budget(None)
    people = [session.labeller(name) for name in ("first", "second", "third")]
    rows = [each.ask()[0] for each in people]
    fits, choose = [], Auto.choose
    monkeypatch.setattr(Auto, "choose", lambda *arguments: fits.append(1) or choose(*arguments))
    for turn in range(20):
        me = people[turn % 3]
        me.prepare()
        me.tell({rows[turn]: "ab"[rows[turn] % 2]})
        before = len(fits)
        rows += me.ask()
        assert len(fits) == before
    assert len(set(rows)) == 23 and 5 <= len(fits) <= 10
