"""Schemathesis: no request gets a 500, and no answer breaks the OpenAPI document."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.app.examples import A_TO_B, AB
from tests.app.service import Service, ok

EXAMPLES = os.environ.get("DAGFIT_TEST_EXAMPLES", "12")
PHASES = os.environ.get("DAGFIT_TEST_PHASES", "examples,fuzzing")
"""With `coverage`, every boundary of every field is tried too, which takes a quarter of an hour."""
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)

# Most requests name things that exist, or all would end at a 404.
CONFIG = """
[dictionaries]
models.values = ["student"]
versions.values = ["1", "latest"]
nodes.values = ["Grade", "Letter", "Intelligence"]
datasets.values = {datasets}
ids.values = {ids}

[parameters]
"path.name" = {{ dictionary = "models", probability = 0.85 }}
"path.ref" = {{ dictionary = "versions", probability = 0.85 }}
"path.node" = {{ dictionary = "nodes", probability = 0.5 }}
"path.id" = {{ dictionary = "ids", probability = 0.7 }}
"body.dataset" = {{ dictionary = "datasets", probability = 0.8 }}
"body.target" = {{ dictionary = "nodes", probability = 0.8 }}
"body.treatment" = {{ dictionary = "nodes", probability = 0.9 }}
"body.outcome" = {{ dictionary = "nodes", probability = 0.9 }}
"body.targets[*]" = {{ dictionary = "nodes", probability = 0.8 }}
"""


def test_schemathesis_finds_nothing(tmp_path, database_url, started):
    service = started(Service(tmp_path, database_url, "--demo", job_slots=1, max_job_seconds=2))
    api = service.api
    api.upload(AB), ok(api.post("/graphs", json=A_TO_B), 201)
    ids = {
        kind: [item["id"] for item in ok(api.get(f"/{kind}"))["items"]]
        for kind in ("datasets", "graphs", "jobs")
    }
    every = [id for own in ids.values() for id in own]
    config = CONFIG.format(datasets=json.dumps(ids["datasets"]), ids=json.dumps(every))
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--checks", CHECKS, "--max-examples", EXAMPLES, "--seed", "0", "--no-shrink"]
    command += ["--phases", PHASES, "--suppress-health-check", "all"]
    command += ["--continue-on-failure", "--request-timeout", "60"]
    # Deletions come last, so that the others find their model.
    for methods in ("--exclude-method", "--include-method"):
        run = subprocess.run(
            [*command, methods, "DELETE"], cwd=tmp_path, capture_output=True, text=True
        )
        (tmp_path / f"report{methods}").write_text(run.stdout)
        assert run.returncode == 0, run.stdout[-20_000:] + run.stderr
    assert "Traceback" not in service.log, service.log[-5000:]
