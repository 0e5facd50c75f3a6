import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from starlette.testclient import TestClient

from learnmart.server.app import create_app
from learnmart.server.pages import maps
from tests.browser.support import expect, houses


def refs(twin):
    return [place["ref"] for place in twin["map"]["places"]]


def test_the_map_shows_one_space_at_a_time_and_its_dots_are_links(page, site):
    page.goto(f"{site}/map")
    dots = page.locator(".wide a title")
    expect(dots).to_have_text(["zeta/tools@1", "zeta/marked@1", "zeta/adapted@1", "acme/books@2"])
    page.get_by_role("navigation", name="Maps").get_by_role("link", name="Table").click()
    expect(dots).to_have_text(["zeta/mansions@1", "zeta/houses@1"])
    page.get_by_role("link", name="zeta/mansions@1").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("zeta/mansions@1")


def test_a_query_lies_beside_its_source_whatever_other_columns_it_has(stocked):
    client, frame = TestClient(create_app(stocked.backend)), houses(200, seed=9)[0]
    for rows in (frame, frame.assign(a_first=1e9, colour="red")):
        twin = client.post(
            "/search?format=json", files={"file": stocked.specify(rows, exact=True).to_bytes()}
        ).json()
        at = {place["ref"]: np.array([place["x"], place["y"]]) for place in twin["map"]["places"]}
        near, far = (np.linalg.norm(at[None] - at[ref]) for ref in ("zeta/houses@1", "zeta/mansions@1"))
        assert near < far / 2


def test_a_large_market_is_mapped_a_part_at_a_time(stocked, monkeypatch):
    monkeypatch.setattr(maps, "MOST_PLACED", 3)
    client = TestClient(create_app(stocked.backend))
    first = client.get("/map?space=text&format=json").json()
    assert refs(first) == ["acme/books@2", "zeta/adapted@1", "zeta/marked@1"]
    assert refs(client.get(f"/map?space=text&after={first['next']}&format=json").json()) == ["zeta/tools@1"]
    assert "zeta/tools@1" in refs(client.get("/map?mark=zeta/tools&format=json").json())
    monkeypatch.setattr(maps, "MOST_BYTES", 1)
    assert refs(client.get("/map?space=text&format=json").json()) == ["acme/books@2"]


def test_the_plane_is_that_of_principal_components():
    vectors = np.random.default_rng(0).normal(size=(12, 30))
    reference = PCA(2).fit(vectors)
    points, kept = maps.principal_plane(vectors)
    assert pdist(points) == pytest.approx(pdist(reference.transform(vectors)))
    assert kept == pytest.approx(reference.explained_variance_ratio_.sum())


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.01, 0.5, 1, 3])] * 3), min_size=1, max_size=30))
def test_dots_and_names_stay_in_the_frame_and_names_apart(vectors):
    points, kept = maps.principal_plane(np.array(vectors, dtype=float))
    places = tuple(maps.Place(f"owner/model-{at}@1", x, y) for at, (x, y) in enumerate(points))
    _, drawn = maps.Map(places, kept).drawn(330, 400, mark=places[-1].ref)
    assert drawn[0][0] == places[-1] and drawn[0][1].label
    boxes = [(dot.x - 7, dot.y - 7, dot.x + 7, dot.y + 7) for _, dot in drawn]
    for place, (_, _, label) in drawn:
        if label:
            (x, y, anchor), width = label, 7 * len(place.name)
            left = x - width * {"start": 0, "middle": 0.5, "end": 1}[anchor]
            boxes.append((left, y - 10, left + width, y + 3))
    assert all(min(box) >= 0 and box[2] <= 330 and box[3] <= 400 for box in boxes)
    for one, other in itertools.combinations(boxes, 2):
        assert any(one[at + 2] <= other[at] or other[at + 2] <= one[at] for at in (0, 1))
