"""A real Dask scheduler and worker processes, on loopback."""

import os
import subprocess
import sys
from pathlib import Path

from tests.app.service import free_port, until

_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def certified(folder):
    """The environment that gives every side one self-signed certificate, as the docs do."""
    key, certificate = folder / "dask.key", folder / "dask.crt"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=dask"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = "DASK_DISTRIBUTED__COMM__TLS__"
    env = {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True", f"{tls}CA_FILE": str(certificate)}
    for role in "CLIENT", "SCHEDULER", "WORKER":
        env |= {f"{tls}{role}__KEY": str(key), f"{tls}{role}__CERT": str(certificate)}
    return env


class Dask:
    """Workers have one thread each and no nanny, so one that is killed stays dead."""

    def __init__(self, folder, workers=2, tls=False):
        from distributed import Security  # An extra: the other tests are collected without it.

        self._folder, self._count, self.env = folder, workers, certified(folder) if tls else {}
        self._protocol, self._port = "tls" if tls else "tcp", free_port()
        self.address = f"{self._protocol}://127.0.0.1:{self._port}"
        self._security = None
        if tls:
            own = {"tls_client_key": folder / "dask.key", "tls_client_cert": folder / "dask.crt"}
            own["tls_ca_file"] = folder / "dask.crt"
            self._security = Security(True, **{name: str(path) for name, path in own.items()})
        self._processes, self.workers = [], []

    def _start(self, *words):
        with (self._folder / "dask.log").open("a") as log:
            command = [Path(sys.executable).with_name("dask"), *words, *_LOOPBACK]
            command += ["--protocol", self._protocol]
            env = os.environ | self.env
            process = subprocess.Popen(command, cwd=self._folder, env=env, stdout=log, stderr=log)
        self._processes.append(process)
        return process

    def add_worker(self):
        self.workers.append(self._start("worker", self.address, "--nthreads", "1", "--no-nanny"))

    def __enter__(self):
        from distributed import Client

        try:
            self.scheduler = self._start("scheduler", "--port", str(self._port))
            for _ in range(self._count):
                self.add_worker()
            options = {"timeout": 60, "security": self._security, "set_as_default": False}
            self.client = Client(self.address, **options)
            until(lambda: len(self.client.nthreads()) == self._count)
        except BaseException:
            self._kill()
            raise
        return self

    def busy(self):
        """The number of workers that run a task."""
        running = self.client.run(lambda dask_worker: dask_worker.state.executing_count)
        return sum(map(bool, running.values()))

    def _kill(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def __exit__(self, *_):
        self.client.close()
        self._kill()
