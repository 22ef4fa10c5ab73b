"""The compose file, as Compose itself resolves it. No container is started."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from app.settings import Settings
from tests.faults.servers import lacking


@pytest.fixture(scope="module")
def config():
    program = shutil.which("docker-compose") or lacking("docker-compose")
    file = Path(__file__).parents[2] / "docker-compose.yml"
    command = [program, "--file", file, "--profile", "dask", "config", "--format", "json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True, env={}).stdout)


def test_only_the_api_is_published_and_only_on_loopback(config):
    ports = {name: s["ports"] for name, s in config["services"].items() if "ports" in s}
    assert {name: [p["host_ip"] for p in own] for name, own in ports.items()} == {
        "api": ["127.0.0.1"]
    }
    assert config["networks"]["dask"]["internal"]
    for name in ("dask-scheduler", "dask-worker"):
        service = config["services"][name]
        assert (service["profiles"], list(service["networks"])) == (["dask"], ["dask"])


def test_it_holds_no_secret_and_no_unknown_setting(config):
    for service in config["services"].values():
        for name, value in service.get("environment", {}).items():
            assert not name.endswith(("PASSWORD", "SECRET", "KEY")) or not value
            if name.startswith("DAGFIT_"):
                assert name.removeprefix("DAGFIT_").lower() in Settings.model_fields
    url = config["services"]["api"]["environment"]["DAGFIT_DATABASE_URL"]
    assert url == "postgresql://dagfit@postgres/dagfit"


def test_the_image_is_built_once(config):
    users = [service for service in config["services"].values() if service["image"] == "dagfit"]
    assert sum("build" in service for service in users) == 1
    assert {service["pull_policy"] for service in users} == {"never"}
