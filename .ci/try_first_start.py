"""An installed `dagfit` with no kernel compiled: it fits its demo, and logs no fault."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from tests.app.service import Api, Service, until


def has_demo(service: Service) -> bool:
    assert service.process.poll() is None, service.log
    with suppress(httpx.ConnectError):
        return httpx.get(f"{service.url}/api/v1/models/student", trust_env=False).is_success
    return False


with tempfile.TemporaryDirectory() as folder:
    service = Service(Path(folder), None, "--demo", command=[sys.argv[1]]).launch()
    try:
        until(lambda: has_demo(service), 300, pause=0.5)
        service.api = Api(service.url)
        service.api.upload("A,B\na,x\nb,y\n")  # In a request's process.
        assert "Traceback" not in service.log, service.log
    finally:
        service.process.terminate()
        service.process.wait(60)
print(f"{sys.argv[1]} fitted its demo on a first start.")
