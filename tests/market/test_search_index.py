"""PostgreSQL's search index: what it finds, how writes keep it whole, and how an older market gets it."""

import os
import secrets
import shutil
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import sqlalchemy as sa

from learnmart import errors
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.protocol import Filters, Reference, TokenRequest
from learnmart.market.store import graph, hulls, stored_ranking
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from tests.compatibility import record_database
from tests.harness.markets import empty_market, execute, operator_token, submission
from tests.harness.servers import pooled
from tests.harness.simulation import FILTERS, World, ask_exactly, fill, load_index
from tests.market.places import require_services, served
from tests.market.test_storage import RELEASED

SIZE = 1_100
WORLD, NOISY = World(), World(noisy=True)
WORLDS = {"a": WORLD, "b": World(space="b", encoder="b")}


@pytest.fixture(scope="module")
def crowded():
    require_services()
    with empty_market("postgres") as location, closing(open_stored(location)) as market:
        fill(market, NOISY, SIZE)
        yield location


@pytest.fixture
def postgres():
    require_services()
    with empty_market("postgres") as location:
        yield location


@pytest.fixture
def older(postgres, tmp_path):
    """A market of twelve learnwares, as an earlier release left it."""
    return record_database.restore(shutil.copytree(RELEASED / "database", tmp_path / "older"), postgres)


@pytest.fixture
def by_graph(monkeypatch):
    """Searches ask the graph, however few learnwares there are."""
    monkeypatch.setattr(stored_ranking, "_FEW_IN_SPACE", 1)
    monkeypatch.setattr(stored_ranking, "_FEW_ALLOWED", 50)


@pytest.fixture
def estimated(by_graph, monkeypatch):
    """Every key whose distance a search estimates."""
    keys, estimate = [], hulls.estimate

    def noting(*arguments):
        found = estimate(*arguments)
        keys.extend(found["key"].tolist())
        return found

    monkeypatch.setattr(hulls, "estimate", noting)
    return keys


def publish(market, name, specification):
    return market.submit(replace(submission(name), specification=specification))


def first(market, number):
    return market.search(WORLD.user(number, skewed=False))[0].name


def held(location):
    """The versions in the index, whose tables must agree."""
    points, whole = (
        execute(location, f"SELECT DISTINCT holder FROM {table} ORDER BY 1")
        for table in ("search_points", "search_hulls")
    )
    assert points == whole
    return [key for (key,) in whole]


def assert_exact(location, *queries):
    with Market(location) as market, Market(f"{location}&index=memory") as exact:
        for query in queries or (WORLD.user(3, skewed=True), WORLD.user(901, skewed=False)):
            assert [hit.ref for hit in market.search(query)] == [hit.ref for hit in exact.search(query)] != []


def with_means(specification, means, counts):
    own = specification.summary
    summary = Summary.of(own.space, means, np.array(counts), [f"c{at}" for at in range(len(counts))])
    return specification.model_copy(update={"summary": summary.model_copy(update={"encoder": own.encoder})})


def test_a_few_candidates_give_the_hits_of_an_exact_search(crowded, estimated):
    requests, found = ask_exactly(load_index(crowded), NOISY, users=4), defaultdict(list)
    with Market(crowded) as market:
        for asked in requests:
            query = Specification.from_bytes(asked["query"].encode())
            filters = Filters(**FILTERS[asked["filter"]])
            hits = market.backend.search(query, 10, method="auto", filters=filters, mixture=False).hits
            found[asked["filter"], asked["shares"]] += [
                hit.name.split("/")[1] in asked["best"] for hit in hits
            ]
    for case, hits in found.items():
        assert len(hits) == 40 and np.mean(hits) >= 0.95, case
    assert len(estimated) < len(requests) * SIZE / 5


def test_the_search_reads_the_graph_and_not_the_table(crowded):
    summary = WORLD.owner(7).summary
    scans = "SELECT pg_stat_get_xact_numscans(to_regclass(name)) FROM unnest(ARRAY[{}]) AS name"
    with closing(open_stored(crowded)) as market, market.database.reading() as connection:
        space = graph.Graph(connection, summary.space, summary.dimensions)
        assert list(space.nearest(summary.mean, [1])) == [[8]]
        counts = connection.exec_driver_sql(
            scans.format(f"'search_points_{summary.dimensions}', 'search_points'")
        )
        assert counts.scalars().all() == [1, 0]


def test_a_pgvector_that_cannot_go_on_with_a_scan_is_only_slower(crowded, estimated, monkeypatch):
    monkeypatch.setattr(stored_ranking, "_POINTS", [600])  # more than one batch of the graph
    version = "UPDATE pg_extension SET extversion = '{}' WHERE extname = 'vector'"
    ((installed,),) = execute(crowded, "SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    execute(crowded, version.format("0.7.4"))
    try:
        assert_exact(crowded, WORLD.user(3, skewed=True))
    finally:
        execute(crowded, version.format(installed))
    assert len(set(estimated)) == SIZE


def test_the_most_hits_can_be_had(crowded):
    with Market(crowded) as market:
        assert len(market.search(WORLD.user(1, skewed=False), k=1000)) == 1000


def test_a_mixture_finds_owners_of_a_minor_part_of_the_data(crowded):
    major, minor = WORLD.owner(3), WORLD.owner(5)
    mean = 0.75 * major.summary.mean + 0.25 * minor.summary.mean
    query = major.model_copy(
        update={"summary": Summary.of(major.summary.space, mean[None], np.array([5000]), [None])}
    )
    covered = []
    for index in ("pgvector", "memory"):
        with Market(f"{crowded}&index={index}") as market:
            numbers = [
                int(each.ref.removesuffix("@1").split("model")[1]) for each in market.search(query).mixture
            ]
        assert numbers[0] == 3
        covered.append({label for each in numbers for label in WORLD.owner(each).summary.labels})
    wanted = set(minor.summary.labels) - set(major.summary.labels)
    assert wanted & covered[0] >= wanted & covered[1] != set()


def test_two_servers_see_each_others_writes_at_once(postgres):
    token = operator_token(postgres)
    with served(postgres) as one, served(postgres) as two, Market(one, token) as a, Market(two, token) as b:
        publish(a, "old/model", WORLD.owner(0))
        assert first(a, 900) == first(b, 900) == "old/model"
        publish(a, "new/model", WORLD.owner(900))
        assert first(b, 900) == "new/model"
        b.yank("new/model")
        assert first(a, 900) == "old/model"
        b.yank("new/model@1", undo=True)
        assert first(a, 900) == "new/model"


def test_a_purge_leaves_nothing_and_the_command_mends_the_index(postgres, run):
    assert "nothing to do" in run("index", "--market", postgres).stdout
    with Market(postgres) as market:
        for number, name in enumerate(["kept", "leak", "yanked"]):
            publish(market, f"acme/{name}", WORLD.owner(number))
        assert held(postgres) == [1, 2, 3]
        market.purge("acme/leak@1")
        market.yank("acme/yanked")
    assert held(postgres) == [1]
    execute(postgres, "TRUNCATE search_points, search_hulls")
    assert "up to date" in run("index", "--market", postgres).stdout
    assert held(postgres) == [1]


@pytest.mark.usefixtures("by_graph")
def test_learnwares_in_several_spaces_rank_as_in_memory(postgres):
    def described(number, spaces, user=False):
        worlds = [WORLDS[space] for space in spaces]
        own = [(world.user(number, skewed=False) if user else world.owner(number)) for world in worlds]
        return own[0].model_copy(update={"other_summaries": tuple(each.summary for each in own[1:])})

    with Market(postgres) as market:
        for number, spaces in enumerate(["a", "b", "ab", "ba"] * 3):
            publish(market, f"acme/x{number}", described(number, spaces))
        for number, spaces in [(1, "ab"), (2, "b"), (3, "ba")]:
            query = described(number, spaces, user=True)
            assert market.search(query)[0].name == f"acme/x{number}"
            assert_exact(postgres, query)


def test_the_graph_finds_any_part_of_a_hull_in_a_space_of_any_width(postgres):
    random = np.random.default_rng(0)
    with closing(open_stored(postgres)) as market:
        for width, classes in [(20, 1), (384, 30), (400, 3), (4_100, 2), (16_001, 2)]:
            owned = random.normal(size=(3, classes, width)) / np.sqrt(2 * width)
            for means in owned:
                specification = with_means(WORLDS["b"].owner(0), means, range(200, 200 - classes, -1))
                market.publish(replace(submission("acme/x"), specification=specification))
            key = market.audit()[0].id
            for mean in (means[-1], means[:2].mean(axis=0), means.mean(axis=0)):
                assert_exact(postgres, with_means(specification, mean[None], [200]))
                with market.database.reading() as connection:
                    nearest = list(graph.Graph(connection, "b", width).nearest(mean, [1]))
                assert nearest == [[key]]


def test_a_market_of_the_first_release_is_upgraded_too(older):
    later = "search_progress, search_means, search_landmarks, search_postings, search_hulls"
    execute(older, f"DROP TABLE {later}, learnmart_search_version")
    execute(older, "ALTER TABLE learnmart_version RENAME TO alembic_version")
    assert_exact(older)
    assert held(older) == list(range(1, 13))
    assert execute(older, "SELECT to_regclass('alembic_version'), to_regclass('axes')") == [(None, None)]


def test_an_upgrade_that_is_cut_off_changes_nothing(older, monkeypatch):
    with monkeypatch.context() as patch, Market(older) as market, pytest.raises(KeyboardInterrupt):
        patch.setattr(graph.Graph, "add", mock.Mock(side_effect=KeyboardInterrupt))
        market.show("owner/model-0")
    assert execute(older, "SELECT version_num, count(*) FROM learnmart_version, search_means GROUP BY 1") == [
        ("0001", 12)
    ]
    assert_exact(older)


def test_a_role_that_owns_nothing_works_once_the_owner_has_upgraded(older, run):
    role = f"role_{secrets.token_hex(6)}"
    execute(older, f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    limited = sa.make_url(older).set(username=role, password=role).render_as_string(hide_password=False)
    try:
        execute(older, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
        with Market(limited) as market:
            with pytest.raises(errors.UnavailableError, match="`learnmart index` as their owner"):
                first(market, 3)
            assert run("index", "--market", older).exit_code == 0
            execute(older, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
            publish(market, "new/model", WORLDS["b"].owner(900))
            assert market.search(WORLDS["b"].user(900, skewed=False))[0].name == "new/model"
    finally:
        execute(older, f"DROP OWNED BY {role}")
        execute(os.environ["LEARNMART_TEST_POSTGRES"], f"DROP ROLE {role}")


def test_a_pgvector_without_half_precision_is_refused(postgres):
    execute(postgres, "CREATE EXTENSION vector; ALTER TYPE halfvec RENAME TO hidden")
    with Market(postgres) as market, pytest.raises(errors.FormatError, match=r"pgvector 0\.7 or later"):
        publish(market, "acme/x", WORLD.owner(0))


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="PgBouncer is not installed")
@pytest.mark.usefixtures("by_graph")
def test_behind_pgbouncer_nothing_stays_on_the_shared_connection(older, run, tmp_path):
    left = (
        "SELECT name FROM pg_settings WHERE source = 'session' "
        "AND name NOT IN ('application_name', 'client_encoding') "  # which PgBouncer sets
        "UNION SELECT statement FROM pg_prepared_statements "
        "UNION SELECT name FROM pg_cursors WHERE name > '' "
        "UNION SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    )
    with pooled(older) as address, Market(address) as one, Market(address) as two:
        for _ in range(2):
            assert "up to date" in run("index", "--market", address).stdout
        # The driver would prepare a statement once it had run five times with no rollback between.
        for market in [one, two] * 7:
            market.backend.create_token(TokenRequest(role="reader"))
        for number in range(900, 902):
            publish(one, f"new/model{number}", WORLD.owner(number))
            assert first(two, number) == first(one, number) == f"new/model{number}"
        two.purge("new/model900@1")
        assert one.verify(collect=True).problems == ()
        assert "Copied 13 versions" in run("copy", address, tmp_path / "backup").stdout
        assert execute(address, left) == []


def test_a_large_folder_gives_the_same_hits_without_loading_its_index(tmp_path, monkeypatch):
    parsed, parse = [], Specification.from_bytes

    def noting(content):
        parsed.append(content)
        return parse(content)

    with Market(tmp_path / "large") as stored, Market(tmp_path / "large") as loaded:
        fill(stored.backend, NOISY, 600)
        loaded.backend.ranker.load()
        monkeypatch.setattr(Specification, "from_bytes", noting)
        for number, filters in [(3, {}), (700, {}), (17, {"keywords": "tag1"})]:
            query = NOISY.user(number, skewed=number == 3)
            assert stored.search(query, **filters) == loaded.search(query, **filters) != []
        assert 0 < len(parsed) < 300

        query = NOISY.user(900, skewed=False)
        publish(loaded, "new/model", NOISY.owner(900))
        assert stored.search(query)[0].name == "new/model"
        loaded.yank("new/model")
        assert stored.search(query) == loaded.search(query)


def test_a_copy_that_is_brought_up_to_date_finds_a_replaced_specification(location, tmp_path, run):
    with Market(tmp_path / "source") as source:
        publish(source, "acme/x", WORLD.owner(0).model_copy(update={"inferred": True}))
        run("copy", source.location, location)
        source.backend.add_specification(Reference("acme/x"), WORLD.owner(900))
        run("copy", source.location, location)
    summary = WORLD.owner(900).summary
    with closing(open_stored(location)) as copy, copy.database.reading() as connection:
        ((record,),) = hulls.read(connection, summary.space, summary.dimensions)
    assert record["means"] * record["step"] == pytest.approx(summary.means, abs=1e-4)
