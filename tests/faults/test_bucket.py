"""Datasets in a real S3 server, with machines that share no folder."""

import time

import pytest

from tests.app.commands import dagfit
from tests.app.examples import A_TO_B, AB
from tests.app.service import Service, Worker, new_name, ok, refused, until
from tests.app.stores import contents, fill

LARGE = "A,B\n" + "a,x\nb,y\na,y\n" * 100_000


@pytest.fixture
def prefix():
    return f"dagfit/{new_name()}"


@pytest.fixture
def machine(tmp_path, s3, prefix, started):
    def start(kind, url, *flags, **settings):
        (folder := tmp_path / new_name()).mkdir()
        return started(
            kind(folder, url, *flags, env=s3.env, storage_url=f"s3://{prefix}", **settings)
        )

    return start


def stored(s3, prefix):
    """The server may list an emptied folder as an object of its own."""
    paths = s3.files.find(prefix)
    return sorted(path.removeprefix(prefix + "/") for path in paths if path != prefix)


def test_a_worker_fits_what_another_machine_took(postgres, s3, prefix, machine):
    front = machine(Service, postgres.url, "--no-worker")
    worker = machine(Worker, postgres.url, storage_cache_bytes=1)
    dataset = (api := front.api).upload(LARGE)
    assert stored(s3, prefix) == [f"datasets/{dataset}/{n}.arrow" for n in range(3)]
    assert api.fit(dataset, "mle", graph=A_TO_B).p("B", A="a") == {"x": 0.5, "y": 0.5}
    assert len(list(worker.folder.glob("data/cache/*"))) == 1
    assert not list(front.folder.glob("data/datasets/*"))
    [last] = ok(api.get(f"/datasets/{dataset}/rows", params={"cursor": 299_999}))["items"]
    assert last == {"A": "a", "B": "y"}

    refused(api.post("/datasets", content=LARGE * 4 + "a,x,too many\n" + LARGE))
    assert api.delete(f"/datasets/{dataset}").status_code == 204
    assert stored(s3, prefix) == []


def test_an_outage_of_the_bucket_is_a_503_and_heals(s3, prefix, machine):
    api = machine(Service, None).api
    before = api.upload(AB)
    s3.stop()
    try:
        assert refused(api.post("/datasets", content=AB), status=503) == "storage_unavailable"
        refused(api.get(f"/datasets/{before}/rows"), status=503)
    finally:
        s3.start()
    assert [item["id"] for item in ok(api.get("/datasets"))["items"]] == [before]
    for dataset in (before, api.upload(AB)):
        assert api.fit(dataset, "mle", graph=A_TO_B)["metrics"]["rows"] == 5


def test_only_an_upload_that_was_abandoned_is_swept_away(s3, prefix, machine):
    for dataset, age in (("old", 4000), ("new", 10)):
        s3.files.pipe_file(f"{prefix}/incoming/{dataset}", b"%d" % (time.time() - age))
        s3.files.pipe_file(f"{prefix}/datasets/{dataset}/0.arrow", b"part")
    machine(Service, None, "--no-worker")
    until(lambda: stored(s3, prefix) == ["datasets/new/0.arrow", "incoming/new"])


def test_a_backup_carries_datasets_into_a_bucket_and_out(tmp_path, postgres, s3, prefix, machine):
    with Service(tmp_path) as service:
        fill(service.api)
        expected = contents(service.api)
    remote = "--database-url", postgres.url, "--storage-url", f"s3://{prefix}"
    remote += "--data-dir", tmp_path / "scratch"
    dagfit("backup", tmp_path / "1.zip", "--data-dir", tmp_path / "data")
    dagfit("restore", tmp_path / "1.zip", *remote, env=s3.env)
    assert contents(machine(Service, postgres.url, "--no-worker").api) == expected
    dagfit("backup", tmp_path / "2.zip", *remote, env=s3.env)
    dagfit("restore", tmp_path / "2.zip", "--data-dir", tmp_path / "again" / "data")
    with Service(tmp_path / "again", None, "--no-worker") as service:
        assert contents(service.api) == expected


def test_a_wrong_secret_stops_the_start(tmp_path, s3, prefix):
    flags = "--port", 0, "--no-worker", "--data-dir", tmp_path, "--storage-url", f"s3://{prefix}"
    said = dagfit("serve", *flags, env=s3.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}, fails=True)
    assert "The storage URL cannot be used" in said
