"""An installed `dagfit`, outside the checkout, from a file to a classification by both doors."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.app.examples import AB
from tests.app.service import Service
from tests.public_data import DATA

IN_PROCESS = """
import json, sys, dagfit
assert dagfit.__file__.startswith(sys.prefix), dagfit.__file__
_, path, target = sys.argv
print(json.dumps(dagfit.fit(path, "structure").classify(path, target=target)["results"]))
assert not {"app", "fastapi", "sqlalchemy", "dbos", "uvicorn"} & sys.modules.keys()
"""

command = Path(sys.argv[1])
with (
    tempfile.TemporaryDirectory() as folder,
    Service(Path(folder), command=[str(command)]) as service,
):
    path, target = (DATA / "tables" / "bnlearn-alarm.csv.gz").absolute(), "LVF"
    if not path.exists():
        path, target = Path(folder, "rows.csv"), "A"
        path.write_text(AB)
    dataset = service.api.upload(path.read_bytes())
    version = service.api.fit(dataset, "structure")
    served = version.ask("classify", target=target, dataset=dataset)["results"]
    assert service.api.get(f"{service.url}/swagger/swagger-ui-bundle.js").status_code == 200
    script = [command.with_name("python"), "-I", "-c", IN_PROCESS, path, target]
    assert json.loads(subprocess.check_output(script, cwd=folder)) == served
print(f"{command} and `import dagfit` gave equal answers for {len(served):,} rows of {path.name}.")
