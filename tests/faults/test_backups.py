"""Backups of a live service, restored to either kind of database."""

import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.app.commands import dagfit
from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS, STUDENT
from tests.app.service import Service, ok, refused
from tests.app.stores import contents, fill
from tests.app.watching import cancelled, numbers, running
from tests.faults.servers import sql


def store(folder, url=None):
    folder.mkdir(exist_ok=True)
    return ["--data-dir", folder / "data", *["--database-url", url] * bool(url)]


def sign_in(service, key):
    service.api.headers["Authorization"] = f"Bearer {key.strip()}"
    return service.api


def test_a_live_store_goes_to_a_live_postgres_and_back(tmp_path, database_url, postgres, started):
    source, target = store(tmp_path / "a", database_url), store(tmp_path / "b", postgres.url)
    first = started(Service(tmp_path / "a", database_url, job_slots=1))
    fill(first.api)
    key, revoked = (dagfit("keys", "create", "--scope", "admin", *source) for _ in range(2))
    dagfit("keys", "revoke", revoked.strip(), *source)
    api = sign_in(first, key)
    under_way = running(api, ok(api.submit(api.upload(CANDIES), "em", **ENDLESS), 202))
    waiting = ok(api.submit(api.upload(AB), "mle", graph=A_TO_B), 202)
    expected = contents(api)
    backup = Path(dagfit("backup", tmp_path, *source).strip())
    assert backup.stat().st_mode & 0o077 == 0
    cancelled(api, under_way)

    own = dagfit("keys", "create", "--scope", "read", *target)
    second = started(Service(tmp_path / "b", postgres.url, job_slots=1))
    dagfit("restore", backup, *target)
    refused(sign_in(second, revoked).get("/models"), status=401)
    assert contents(sign_in(second, own)) == expected
    api = sign_in(second, key)
    cancelled(api, running(api, under_way, attempt=2))
    assert api.ended(waiting)["result"]["version"] == 1
    assert api.fit(api.upload(AB), "mle", model="pairs", graph=A_TO_B)["version"] == 4
    assert ok(api.post("/graphs", json=A_TO_B), 201) == ok(api.get("/graphs"))["items"][-1]
    assert "not empty" in dagfit("restore", backup, *target, fails=True)

    program = Path(sys.executable).with_name("dagfit")
    saving = subprocess.Popen([program, "backup", "-", *target], stdout=subprocess.PIPE)
    subprocess.run(
        [program, "restore", "-", *store(tmp_path / "c")], stdin=saving.stdout, check=True
    )
    assert saving.wait() == 0
    assert contents(sign_in(started(Service(tmp_path / "c")), key)) == contents(api)


def test_a_backup_amid_writes_and_deletions_is_of_one_moment(tmp_path, database_url, started):
    api, done = started(Service(tmp_path, database_url)).api, threading.Event()

    def churn():
        while not done.is_set():
            dataset = api.upload(AB)
            api.fit(dataset, "mle", model="m", graph=A_TO_B)
            assert api.delete(f"/datasets/{dataset}").status_code == 204

    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(churn) for _ in range(3)]
        try:
            for name in "abc":
                dagfit("backup", tmp_path / f"{name}.zip", *store(tmp_path, database_url))
        finally:
            done.set()
    assert [client.exception() for client in clients] == [None] * 3
    for name in "abc":
        dagfit("restore", tmp_path / f"{name}.zip", *store(tmp_path / name))
        with Service(tmp_path / name) as restored:
            ids = [{"id": id} for (id,) in sql(restored, None, "SELECT id FROM jobs")]
            made = sorted(restored.api.ended(job)["result"]["version"] for job in ids)
            assert made == numbers(restored.api, "m") == [*range(1, len(ids) + 1)]
            for dataset in ok(restored.api.get("/datasets"))["items"]:
                assert len(ok(restored.api.get(f"/datasets/{dataset['id']}/rows"))["items"]) == 5


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A stopped store's folder, which also holds its backup."""
    with Service(folder := tmp_path_factory.mktemp("small"), None, "--no-worker") as service:
        service.api.upload(AB), service.api.upload(CANDIES), service.api.imported(STUDENT)
    dagfit("backup", folder / "backup.zip", *store(folder))
    return folder


def test_a_damaged_backup_restores_nothing(tmp_path, small):
    whole = (small / "backup.zip").read_bytes()
    with zipfile.ZipFile(small / "backup.zip") as zipped:
        flipped = [member.header_offset + 120 for member in zipped.infolist()]
    damaged = [whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :] for at in flipped]
    for content in (b"", whole[:-30], *damaged):
        (tmp_path / "damaged.zip").write_bytes(content)
        said = dagfit("restore", tmp_path / "damaged.zip", *store(tmp_path), fails=True)
        assert "not a whole backup" in said
        assert not list(tmp_path.glob("data/*/*"))
    dagfit("restore", small / "backup.zip", *store(tmp_path))


def test_a_move_to_postgres_may_keep_the_data_folder(small, postgres):
    files = {path: path.stat().st_ino for path in small.glob("data/datasets/*/*")}
    dagfit("restore", small / "backup.zip", *store(small, postgres.url))
    assert {path: path.stat().st_ino for path in small.glob("data/datasets/*/*")} == files != {}


def test_backup_says_what_is_wrong_and_leaves_no_file(tmp_path, small, postgres):
    def failure(*words):
        return dagfit("backup", *words, fails=True)

    assert "exists already" in failure(small / "backup.zip", *store(small))
    assert "no store" in failure(tmp_path / "new.zip", *store(tmp_path))
    assert "no store" in failure(tmp_path / "new.zip", *store(tmp_path, postgres.url))
    elsewhere = store(tmp_path, f"sqlite:///{small}/data/dagfit.sqlite")
    assert "--data-dir" in failure(tmp_path / "new.zip", *elsewhere)
    assert list(tmp_path.iterdir()) == []
