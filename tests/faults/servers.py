"""Real servers and disks of a test's own, on loopback. A test that lacks one is skipped."""

import errno
import json
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.app.service import free_port, until


def lacking(what):
    if os.environ.get("DAGFIT_TEST_REQUIRE_SERVERS"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def sql(service, database_url, statement):
    """The rows of a statement, run behind the service's back."""
    file = service.folder / "data" / "dagfit.sqlite"
    connection = psycopg.connect(database_url) if database_url else sqlite3.connect(file, timeout=1)
    with closing(connection):
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
        return rows


class Postgres:
    def __enter__(self):
        found = shutil.which("pg_ctl") or max(
            Path("/usr/lib").glob("postgresql/*/bin/pg_ctl"), default=None
        )
        self._control = found or lacking("Postgres")
        self.user = "postgres" if os.getuid() == 0 else None  # It refuses to run as root.
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        if self.user:
            shutil.chown(self.folder, self.user)
        self.url = f"postgresql://dagfit@127.0.0.1:{self.port}/postgres"
        self._run("init", "-o", "-U dagfit -A trust -E UTF8 --no-locale --no-sync")
        self.start()
        return self

    def _run(self, *words, check=True):
        command = [self._control, "-D", self.folder / "data", *words]
        subprocess.run(command, user=self.user, cwd="/", check=check, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self._run("start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self, how="fast"):
        self._run("stop", "-w", "-m", how)

    def __exit__(self, *_):
        self._run("stop", "-w", "-m", "immediate", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def pgbouncer(postgres, database, connections):
    """Yields its URL. It hands each transaction the next of that many connections."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    port, settings = free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n{database} = host=127.0.0.1 port={postgres.port} user=dagfit\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        f"default_pool_size = {connections}\nmin_pool_size = {connections}\n"
    )
    settings.chmod(0o644)
    command = [program or lacking("PgBouncer"), "--quiet", settings]
    process = subprocess.Popen(command, user=postgres.user, cwd="/")

    def listens():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        until(listens)
        yield f"postgresql://dagfit@127.0.0.1:{port}/{database}"
    finally:
        process.kill()
        process.wait()


@contextmanager
def small_disk(folder, megabytes=24, owner=None):
    """owner: a path, whose owner the disk is to have."""
    folder.mkdir()
    options = f"size={megabytes}m,mode=700,uid={(owner or folder).stat().st_uid}"
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder])
    if mount.returncode:
        lacking("the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    """The file that takes up all the room that was left."""
    with (ballast := disk / "ballast").open("wb", buffering=0) as file:
        with pytest.raises(OSError) as full:
            for _ in range(1024):
                file.write(bytes(2**20))
        assert full.value.errno == errno.ENOSPC
    return ballast


class S3:
    """SeaweedFS, with one bucket that takes signed requests only."""

    def __init__(self, folder):
        self._folder, self._secret = folder, secrets.token_hex(16)
        self._program = shutil.which("weed") or lacking("`weed`, from conda-forge's seaweedfs")
        parts = "master", "volume", "filer", "s3"
        self._ports = {f"{p}.port{kind}": free_port() for p in parts for kind in ("", ".grpc")}
        self._endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.env = {
            "AWS_ENDPOINT_URL": self._endpoint,
            "AWS_ACCESS_KEY_ID": "dagfit",
            "AWS_SECRET_ACCESS_KEY": self._secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        import s3fs  # An extra: the other tests are collected without it.

        credentials = [{"accessKey": "dagfit", "secretKey": self._secret}]
        identity = {"name": "dagfit", "credentials": credentials, "actions": ["Admin"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.files = s3fs.S3FileSystem(
            endpoint_url=self._endpoint,
            key="dagfit",
            secret=self._secret,
            use_listings_cache=False,
            client_kwargs={"region_name": "us-east-1"},
        )
        self.start()
        return self

    def start(self):
        options = self._ports | {
            "ip": "127.0.0.1",
            "dir": ".",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": self._folder / "s3.sock",
            "filer.localSocket": self._folder / "filer.sock",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "volume.minFreeSpace": "200MiB",
        }
        command = [self._program, "server", *(f"-{k}={v}" for k, v in options.items())]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        try:
            until(self._takes_writes, 180)
        except BaseException:
            self.stop()
            raise

    def _takes_writes(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", self._ports["s3.port"])).close()
            self.files.makedirs("dagfit", exist_ok=True)
            self.files.pipe_file("dagfit/ready", bytes(100_000))
            return True

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __exit__(self, *_):
        self.stop()
