"""The example in the client's own README."""

import shutil

import pytest

from tests.manual import at_port, run_python
from tests.public_data import DATA, ROOT


@pytest.mark.public_data
@pytest.mark.filterwarnings("ignore::dagfit_client.DagfitWarning")
def test_titanic_from_a_file_to_a_prediction(service, tmp_path):
    shutil.copy(DATA / "tables" / "titanic_train.csv", tmp_path / "titanic.csv")
    run_python(at_port(ROOT / "client/README.md", service.port), tmp_path)
