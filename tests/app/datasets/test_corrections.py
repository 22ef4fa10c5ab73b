"""Corrected kinds of column, and reading a file again."""

import gzip
import hashlib
import io
import tempfile

import numpy as np
import pytest

from app.backup.restoring import restore
from app.backup.saving import save
from app.datasets import originals, rereading, service
from app.datasets.job_kinds import with_corrected_kinds
from app.datasets.schemas import DatasetChange, Reread
from app.db.retries import NO_RETRY
from app.db.tables import JobRow
from app.errors import Conflict
from app.jobs.schemas import JOB_REQUEST
from engine.datasets.schemas import UploadOptions
from engine.errors import InvalidInput
from tests.app.fixtures import opened
from tests.app.service import ok, refused, table, warnings

pytestmark = pytest.mark.storage

TABLE = table("N,Y,Z,Empty 10,no,a, 20,yes,b, 30,no,a, 20,?,none, 10,yes,b,")


def uploaded(store, content=TABLE, **kinds):
    id = service.create(store, io.BytesIO(content.encode()), UploadOptions()).id
    service.change(store, id, DatasetChange(kinds=kinds))
    return service.stored(store, id)


def test_corrections_are_checked_and_shown_beside_the_guess(api):
    before = api.get(path := f"/datasets/{api.upload(TABLE)}")
    ok(api.patch(path, json={"kinds": {"n": "continuous", "Y": "ignored"}}))
    ok(api.patch(path, json={"kinds": {"Y": None, "Z": "ignored"}}))
    for column, kind, cause in (
        ("Y", "continuous", "holds text"),
        ("Empty", "categorical", "no values"),
        ("W", "ignored", "not a column"),
    ):
        answer = api.patch(path, json={"name": "lost", "kinds": {column: kind}})
        refused(answer, cause)
        assert answer.json()["column"] == column
    after = api.get(path, headers={"If-None-Match": before.headers["ETag"]})
    assert ok(after) == ok(before) | {"kinds": {"N": "continuous", "Z": "ignored"}}
    assert ok(api.patch(path, json={"kinds": None})) == ok(before)


def test_numbers_with_too_many_values_cannot_be_states(tmp_path):
    with opened(tmp_path, max_states=20) as store, pytest.raises(InvalidInput, match="max_states"):
        uploaded(store, "X\n" + "".join(f"{n}.5\n" for n in range(30)), X="categorical")


def test_a_job_takes_the_corrections_and_its_version_records_them(api):
    path = f"/datasets/{(id := api.upload(TABLE))}"
    ok(api.patch(path, json={"kinds": {"N": "continuous", "Z": "ignored"}}))
    version = api.fit(id, "structure", kinds={"z": "categorical"})
    assert version["lineage"]["request"]["kinds"] == {"N": "continuous", "z": "categorical"}
    assert (version.nodes["N"]["family"], "Z" in version.nodes) == ("gaussian", True)
    ok(api.patch(path, json={"kinds": {"N": None, "Y": "ignored"}}))
    job = api.ended(ok(version.post("refit", dataset=id), 202))
    again = ok(api.get("/models/{model}/versions/{version}".format(**job["result"])))
    assert again["network"] == version["network"]


def test_a_correction_gives_way_to_what_a_request_says_of_its_column(store):
    dataset = uploaded(store, N="continuous", Z="ignored")

    def kinds(method, datasets=(dataset,), **fields):
        sent = {"model": "m", "dataset": "d", "method": method, **fields}
        spec = JOB_REQUEST.validate_python(sent)
        spec, sent = with_corrected_kinds(spec, sent, datasets, fields.get("graph"))
        assert spec.kinds == sent.get("kinds", {})
        return spec.kinds

    assert kinds("joint") == {"N": "continuous", "Z": "ignored"}
    assert kinds("update") == kinds("mle", graph={"edges": [["Y", "Z"]]}) == {}
    assert kinds("mle", graph={"edges": [["Z", "N"]]}) == {"N": "continuous"}
    assert kinds("mle", graph={"nodes": [{"name": "N", "states": [10, 20, 30]}]}) == {}
    assert kinds("classifier", target="z") == kinds("joint", include=["Z"]) == {"N": "continuous"}
    for use in {"weights": "N"}, {"time": "N"}, {"exclude": ["N"]}, {"ordered": {"N": ["10"]}}:
        assert kinds("structure", **use) == {"Z": "ignored"}
    assert kinds("regressor", target="N") == {"Z": "ignored"}
    both = dataset, uploaded(store, N="categorical")
    with pytest.raises(InvalidInput, match="Say which"):
        kinds("joint", both)
    assert kinds("joint", both, kinds={"N": "ignored"}) == {"N": "ignored", "Z": "ignored"}


def test_a_live_job_keeps_each_of_its_datasets(store):
    first, second, other = (uploaded(store).about.id for _ in range(3))
    with store.database.writing() as session:
        own = {"model": "m", "method": "mle", "request": {}}
        session.add(JobRow(**own, dataset=first, datasets=[first, second]))
    service.delete(store, other)
    for id in first, second:
        with pytest.raises(Conflict, match="needs this dataset"):
            service.delete(store, id)


def test_a_file_is_read_again_with_options_over_the_earlier_ones(api):
    name = f"{api.upload(TABLE)}.csv"
    first = api.upload(gzip.compress(TABLE.encode()), name=name, skip_footer=1)
    ok(api.patch(f"/datasets/{first}", json={"kinds": {"N": "continuous", "Z": "ignored"}}))
    sent = {"json": {"missing": ["?", "none"]}, "headers": {"Idempotency-Key": first}}
    second = ok(api.post(f"/datasets/{first}/reread", **sent), 201)
    assert ok(api.post(f"/datasets/{first}/reread", **sent), 201) == second
    assert (second["name"], second["reread_from"]) == (f"{name} (reading 2)", first)
    assert (second["rows"], second["columns"][2]["states"]) == (4, ["a", "b"])
    assert second["kinds"] == {"N": "continuous", "Z": "ignored"}
    assert api.delete(f"/datasets/{first}").status_code == 204
    path = f"/datasets/{second['id']}/reread"
    changes = {"skip_footer": None, "header": True, "columns": ["Y", "N", "Z", "a,b"]}
    third = ok(api.post(path, json=changes), 201)
    assert (third["name"], third["rows"]) == (f"{name} (reading 3)", 5)
    assert (third["kinds"], third["options"]["missing"]) == ({"Z": "ignored"}, ["?", "none"])
    assert "holds text" in warnings(third)["kind_not_kept"]
    lone = ok(api.post(path, json={"missing": ["a,b"], "name": "own"}), 201)
    assert (lone["name"], lone["read"]["missing"]) == ("own", ["", "a,b"])
    refused(api.post(path, json={"delimter": ";"}), "delimter")
    refused(api.post(path, json={"format": "parquet"}))


def test_an_original_in_many_parts_is_backed_up_and_deleted_with_its_dataset(
    store, tmp_path, monkeypatch
):
    monkeypatch.setattr(originals, "PART_BYTES", 1000)
    rows = np.random.default_rng(0).integers(0, 9, (900, 2))
    with tempfile.TemporaryFile() as file:
        file.write(content := ("A,B\n" + "".join(f"{a},{b}\n" for a, b in rows)).encode())
        file.seek(0)
        first = service.create(store, file, UploadOptions())
    assert store.blobs.partitions_of(first.id) == 1 + 4
    assert first.sha256 == hashlib.sha256(content).hexdigest()
    save(store, backup := io.BytesIO(), tmp_path)
    service.delete(store, first.id)
    assert [*tmp_path.glob("datasets/*"), *tmp_path.glob("incoming/*")] == []
    with opened(tmp_path / "restored", worker=False) as restored:
        restore(restored, backup)
        again = rereading.reread(restored, first.id, Reread(), NO_RETRY)
    assert (again.sha256, again.columns) == (first.sha256, first.columns)
