"""What each release stored still opens, and still gives the same answers."""

import json
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, insert, select, text

from app.datasets import service as datasets
from app.datasets.schemas import DatasetFilter
from app.db.pages import Listing
from app.db.store import Store
from app.db.tables import Base
from app.errors import CannotStart, Conflict
from app.jobs import service as jobs
from app.models import aliases, summaries
from app.models.schemas import ModelFilter
from app.settings import Settings
from engine.cpd import registry
from tests.app.commands import dagfit
from tests.app.service import Service, ok, refused
from tests.app.stores import FAMILIES, contents
from tests.faults.servers import sql
from tests.public_data import ROOT

pytestmark = pytest.mark.storage

STORES = sorted(Path(__file__).parent.glob("*.zip"))


def assert_holds(actual, expected, place=""):
    """A later release may add fields, and round differently."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{place}/{key}"
            assert_holds(actual[key], value, f"{place}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), place
        for at, value in enumerate(expected):
            assert_holds(actual[at], value, f"{place}/{at}")
    else:
        assert actual == (pytest.approx(expected, 1e-9) if type(expected) is float else expected), (
            place
        )


@pytest.fixture(params=STORES, ids=lambda file: file.stem)
def expected(request, tmp_path):
    with zipfile.ZipFile(request.param) as zipped:
        zipped.extractall(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def is_before_0_5(expected):
    return "/models/pairs/aliases/production/history" not in expected["answers"]


def likelihoods_as_observed(api, found):
    """Those releases scored rows from experiments as observations, as if their column were gone."""
    totals = {}
    for own in found.get("/models/gaps/versions", {"items": []})["items"]:
        path = f"/models/gaps/versions/{own['version']}"
        rows = ok(api.get(f"/datasets/{found[path]['lineage']['dataset']}/rows"))["items"]
        observed = [{name: cell for name, cell in row.items() if name != "Done"} for row in rows]
        answer = ok(api.post(f"{path}/likelihood", json={"rows": observed}))
        totals[f"{path}/likelihood"] = answer["total"]
    return totals


def check(folder, url, expected):
    keys = {name: {"Authorization": f"Bearer {key}"} for name, key in expected["keys"].items()}
    with Service(folder, url, "--no-worker") as service:
        for refusal in ({}, keys["revoked"]):
            refused(service.api.get("/models", headers=refusal), status=401)
        service.api.headers.update(keys["read"])
        found = contents(service.api)
        if is_before_0_5(expected):
            found |= likelihoods_as_observed(service.api, found)
        assert_holds(found, expected["answers"])
    with Service(folder, url) as service:
        (api := service.api).headers.update(keys["admin"])
        job = api.ended({"id": expected["queued"]})
        assert job["result"] == {"model": "pairs", "version": 4}  # Version 3 was deleted.
        assert api.fit(job["dataset"], "update", model="pairs", base="production")["version"] == 5
        [graph] = ok(api.get("/graphs"))["items"]
        assert api.fit(job["dataset"], "mle", graph=graph["id"]).edges == {("A", "B")}
        check_registry(api, job["dataset"], expected)


def check_registry(api, dataset, expected):
    """A store of schema 0001 has no history and no originals, and can take both from now on."""
    alias = "/models/pairs/aliases/production"
    upgraded = is_before_0_5(expected)
    ok(api.put(alias, json={"version": 2, "expected": 1}))
    moved, first = ok(api.get(f"{alias}/history"))["items"]
    assert (moved["previous"], moved["by"]["id"]) == (1, expected["keys"]["admin"].split("_")[1])
    assert (first["action"], first["version"]) == ("found" if upgraded else "set", 1)
    assert (first["by"] is None) == upgraded
    assert [own["name"] for own in ok(api.get("/datasets?q=PAIRS"))["items"]] == ["pairs ✓"]
    assert ok(api.patch("/models/pairs/versions/2", json={"tags": ["old"]}))["tags"] == ["old"]
    again = api.post(f"/datasets/{dataset}/reread", json={"missing": ["x"]})
    if upgraded:
        assert refused(again, "Upload the file", status=409) == "no_original"
    else:
        assert ok(again, 201)["columns"][1]["missing"] == 2


def test_a_released_store_opens(tmp_path, expected):
    check(tmp_path, None, expected)


@pytest.mark.faults
def test_a_released_backup_restores(tmp_path, database_url, expected):
    (folder := tmp_path / "restored").mkdir()
    store = "--data-dir", folder / "data", *["--database-url", database_url] * bool(database_url)
    dagfit("restore", tmp_path / "backup.zip", *store)
    check(folder, database_url, expected)


def test_a_released_schema_is_migrated_in_place(tmp_path, database_url, expected):
    """A restore migrates on SQLite, so here the released rows stand in the database itself."""
    released = Store.of(Settings(data_dir=tmp_path / "data")).database
    store = Store.of(Settings(data_dir=tmp_path / "other", database_url=database_url))
    store.blobs.prepare()
    with released.reading() as source, store.database.changing_schema() as target:
        config = Config(attributes={"connection": target.connection()})
        config.set_main_option("script_location", str(ROOT / "migrations"))
        command.upgrade(config, source.scalar(text("SELECT version_num FROM dagfit_schema")))
        (tables := MetaData()).reflect(
            source.connection(), only=lambda n, _: n in Base.metadata.tables
        )
        for table in tables.sorted_tables:
            if rows := source.execute(select(table)).mappings().all():
                target.execute(insert(table), [dict(row) for row in rows])
    store.open()
    answers = expected["answers"]
    listed = summaries.models(store, ModelFilter()).items
    assert {m.name: m.aliases for m in listed} == {
        m["name"]: m["aliases"] for m in answers["/models"]["items"]
    }
    [change] = aliases.history(store, "pairs", "production", Listing()).items
    assert (change.version, change.previous) == (1, None)
    assert [own.name for own in datasets.page(store, DatasetFilter(q="RS ✓")).items] == ["pairs ✓"]
    queued = jobs.get(store, expected["queued"])
    with pytest.raises(Conflict, match=queued.id):
        datasets.delete(store, queued.dataset)
    released.engine.dispose(), store.database.engine.dispose()


def test_this_release_has_a_store_and_it_has_every_family():
    assert version("dagfit") in [file.stem for file in STORES]
    assert FAMILIES.keys() == registry.FAMILIES.keys()


def test_the_migrations_build_the_tables_and_a_later_schema_is_refused(tmp_path, database_url):
    store = Store.of(Settings(data_dir=tmp_path / "data", database_url=database_url))
    store.open()
    with store.database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "dagfit_schema"})
        assert compare_metadata(context, Base.metadata) == []
    sql(Service(tmp_path), database_url, "UPDATE dagfit_schema SET version_num = '9999'")
    with pytest.raises(CannotStart, match="later release"):
        store.open()
    with pytest.raises(CannotStart, match="schema 9999"):
        store.database.check_current()
    store.database.engine.dispose()
