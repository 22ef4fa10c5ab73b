"""The example in the client's own README."""

import pytest

from tests.manual import at_port, run_python
from tests.public_data import ROOT


@pytest.mark.filterwarnings("ignore::dagfit_client.DagfitWarning")
def test_from_a_table_to_a_prediction(service, tmp_path):
    run_python(at_port(ROOT / "client/README.md", service.port), tmp_path)
    assert service.api.get("/models/leavers/versions/1").json()["target"] == "Left"
