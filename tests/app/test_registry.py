"""Aliases' history, descriptions and tags, searching lists, and deleting models."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from app.access import keys
from app.access.scopes import Scope
from app.db.pages import Listing
from app.db.tables import JobRow
from app.errors import Conflict
from app.models import aliases, deleting, summaries
from app.models import service as models
from app.models.schemas import ModelFilter
from engine.reports.report import Fit, Lineage, Metrics, Report
from tests.app.examples import AB, STUDENT
from tests.app.service import new_name, ok, refused

pytestmark = pytest.mark.storage

REPORT = Report(
    metrics=Metrics(parameters=1), fit=Fit(method="mle"), lineage=Lineage(), warnings=[]
)


def publish(store, *names):
    for name in names:
        with store.database.writing() as session:
            models.publish(session, name, b"{}", REPORT)


@pytest.fixture
def model(api):
    """The path of one with two versions."""
    name = new_name()
    api.imported(STUDENT, name), api.imported(STUDENT, name)
    return f"/models/{name}"


def every(api, path, field, **params):
    """Through pages of one item, each of which must know the total."""
    found, totals = [], set()
    while not found or params["cursor"]:
        page = ok(api.get(path, params=params | {"limit": 1}))
        found += [item[field] for item in page["items"]]
        totals.add(page["total"])
        params["cursor"] = page["next"]
        if not found:
            break
    assert totals == {len(found)}
    return found


def test_an_alias_moves_only_from_where_it_is_expected_and_its_history_outlives_it(api, model):
    alias = f"{model}/aliases/live"
    refused(api.get(f"{alias}/history"), "no alias", status=404)
    refused(api.put(alias, json={"version": 1, "expected": 2}), "does not exist", status=409)
    ok(api.put(alias, json={"version": 1, "expected": None}))
    ok(api.put(alias, json={"version": 1}))
    taken = api.put(alias, json={"version": 2, "expected": None})
    assert refused(taken, "points to version 1", status=409) == "alias_moved"
    ok(api.put(alias, json={"version": 2, "expected": 1}))
    refused(api.delete(alias, params={"expected": 1}), "points to version 2", status=409)
    assert api.delete(alias, params={"expected": 2}).status_code == 204
    assert api.delete(f"{model}/versions/2").status_code == 204
    changes = ok(api.get(f"{alias}/history"))["items"]
    assert [(c["action"], c["previous"], c["version"], c["by"]) for c in changes] == [
        ("delete", 2, None, None),
        ("move", 1, 2, None),
        ("set", None, 1, None),
    ]
    assert every(api, f"{alias}/history", "at") == [change["at"] for change in changes]
    refused(api.get(f"{model}/aliases/%00/history"), status=404)


def test_of_those_who_expect_the_same_one_wins_and_is_named(store):
    publish(store, *["m"] * 7)
    aliases.point(store, "m", "live", 1)
    ids = {
        n: keys.create(store.database, Scope.ADMIN, f"team {n}").split("_")[1] for n in range(2, 8)
    }

    def move(version):
        try:
            return aliases.point(store, "m", "live", version, 1, ids[version]).version
        except Conflict:
            return None

    with ThreadPoolExecutor(6) as pool:
        [winner] = filter(None, pool.map(move, ids))
    _, last = aliases.history(store, "m", "live", Listing()).items
    assert (last.version, last.by.id, last.by.name) == (winner, ids[winner], f"team {winner}")


def test_notes_change_a_versions_document_and_its_etag_and_nothing_else(api, model):
    before = api.get(path := f"{model}/versions/1")
    ok(api.patch(path, json={"description": "Först", "tags": [" a ", "b", "a"]}))
    assert ok(api.patch(path, json={"description": "Then"}))["tags"] == ["a", "b"]
    after = api.get(path, headers={"If-None-Match": before.headers["ETag"]})
    assert ok(after) == ok(before) | {"description": "Then", "tags": ["a", "b"]}
    assert api.get(path, headers={"If-None-Match": after.headers["ETag"]}).status_code == 304
    assert every(api, f"{model}/versions", "tags", order="newest") == [[], ["a", "b"]]
    assert every(api, f"{model}/versions", "version", q="THE", tag="b") == [1]
    assert every(api, f"{model}/versions", "version", q="först") == []
    ok(api.patch(path, json={"description": None, "tags": None}))
    assert ok(api.get(path)) == ok(before)
    for tags in ["a\nb"], [" "], ["x" * 65], list(map(str, range(33))), "a", [1]:
        refused(api.patch(model, json={"tags": tags}), "`tags")
    refused(api.patch(model, json={"description": "\0"}), "NUL")


def test_models_are_searched_and_ordered(api):
    stem = new_name()
    notes = {
        "b": {"description": f"ÄRLIG {stem} 100%", "tags": [stem, "Prod"]},
        "C": {"description": f"{stem} 1000", "tags": [stem, "production"]},
        "a_": {},
        "ab": {},
    }
    for end, own in notes.items():
        api.imported(STUDENT, stem + end)
        ok(api.patch(f"/models/{stem}{end}", json=own))

    def found(**params):
        return [name.removeprefix(stem) for name in every(api, "/models", "name", **params)]

    assert found(q=stem.upper()) == ["b", "C", "a_", "ab"]
    assert found(q=stem, order="newest") == ["ab", "a_", "C", "b"]
    assert found(q=stem, order="name") == ["a_", "ab", "b", "C"]
    assert found(q=f"ärlig {stem}") == found(q=f"{stem} 100%") == ["b"]
    assert found(q=f"{stem}a_") == ["a_"]
    assert found(q="PRODUCT", tag=stem) == ["C"]
    assert (found(tag=[stem, "Prod"]), found(tag=[stem, "prod"])) == (["b"], [])
    for params in {"order": "name", "cursor": "1"}, {"cursor": "1.YQ"}, {"q": "\0"}:
        refused(api.get("/models", params=params))
    refused(api.get("/models", params={"order": "name", "cursor": "1._w"}), "`cursor`")


def test_datasets_are_searched_and_ordered_and_other_lists_have_totals(api):
    stem = new_name()
    first, *_ = (api.upload(AB, name=f"{stem} {end}") for end in ("x", "É", "b", "B"))
    ok(api.patch(f"/datasets/{first}", json={"name": f"{stem} a"}))
    names = every(api, "/datasets", "name", q=stem, order="name")
    assert [name[-1] for name in names] == ["a", "b", "B", "É"]
    assert every(api, "/datasets", "name", q=f"{stem} é") == [f"{stem} É"]
    graphs = ok(api.get("/graphs"))["total"]
    graph = ok(api.post("/graphs", json={"edges": [["A", "B"]]}), 201)["id"]
    assert ok(api.get("/graphs", params={"limit": 1}))["total"] == graphs + 1
    name = api.fit(first, "mle", graph=graph)["model"]
    assert every(api, "/jobs", "model", model=name) == [name]


def test_a_list_of_models_has_their_newest_versions_without_a_query_for_each(store):
    publish(store, "a", "b", "a", "c", "d", "a")
    deleting.delete_version(store, "a", "3")
    aliases.point(store, "a", "live", 2), aliases.point(store, "b", "other", 1)
    queries = []
    event.listen(store.database.engine, "before_cursor_execute", lambda *_: queries.append(1))
    summaries.models(store, ModelFilter(limit=1))
    for_one = len(queries)
    page = summaries.models(store, ModelFilter())
    assert len(queries) == 2 * for_one
    newest = [(own.newest.version, own.versions, own.newest.aliases) for own in page.items]
    assert newest == [(2, 2, ["live"]), (1, 1, ["other"]), (1, 1, []), (1, 1, [])]


def test_a_deleted_model_leaves_only_its_numbers_and_its_history(api, model):
    for path in model, f"{model}/versions/2":
        ok(api.patch(path, json={"description": "Old", "tags": ["old"]}))
    ok(api.put(f"{model}/aliases/live", json={"version": 2}))
    old = ok(api.get(model))
    ok(api.post(f"{model}/versions/2/query", json={}))
    assert refused(api.delete(model), "'live'", "force", status=409) == "model_in_use"
    assert api.delete(model, params={"force": True}).status_code == 204
    for gone in api.get(model), api.delete(model), api.post(f"{model}/versions/2/query", json={}):
        assert refused(gone, status=404) == "unknown_model"
    assert every(api, f"{model}/aliases/live/history", "action") == ["delete", "set"]
    api.imported(STUDENT)
    assert api.imported(STUDENT, old["name"])["version"] == 3
    [new] = ok(api.get("/models", params={"order": "newest", "limit": 1}))["items"]
    assert (new["name"], new["versions"], new["aliases"]) == (old["name"], 1, {})
    assert (new["description"], new["tags"], new["newest"]["tags"]) == (None, [], [])
    assert new["created_at"] > old["created_at"]
    ok(api.patch(model, json={"tags": ["new"]}))
    assert api.delete(f"{model}/versions/3").status_code == 204
    api.imported(STUDENT, old["name"])
    assert ok(api.get(model))["tags"] == []


def test_a_live_job_keeps_its_model_even_by_force(store):
    publish(store, "m")
    with store.database.writing() as session:
        session.add(JobRow(id="waiting", model="m", dataset="d", method="mle", request={}))
    with pytest.raises(Conflict, match="waiting"):
        deleting.delete_model(store, "m", force=True)
    assert summaries.model(store, "m").versions == 1
