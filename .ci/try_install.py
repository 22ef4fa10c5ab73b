"""Starts an installed `dagfit` outside the checkout, and fits and asks a model through it."""

import sys
import tempfile
from pathlib import Path

from tests.app.examples import A_TO_B, AB
from tests.app.service import Service

with (
    tempfile.TemporaryDirectory() as folder,
    Service(Path(folder), command=sys.argv[1:]) as service,
):
    version = service.api.fit(service.api.upload(AB), "mle", graph=A_TO_B)
    [result] = version.ask("classify", target="A", rows=[{"B": "y"}])["results"]
    assert abs(result["probabilities"]["a"] - 1 / 3) < 1e-12, result
    assert service.api.get(f"{service.url}/swagger/swagger-ui-bundle.js").status_code == 200
print(f"{sys.argv[1]} fitted a model and classified a row.")
