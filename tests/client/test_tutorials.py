"""The Python examples of the manual. A `text` block after one is what it prints."""

import re
import shutil
from pathlib import Path

import pytest

from tests.public_data import DATA

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)

pytestmark = pytest.mark.filterwarnings("ignore::dagfit_client.DagfitWarning")


def follow(page, service, capsys):
    examples, names = EXAMPLE.findall((ROOT / page).read_text()), {}
    assert examples
    for code, printed in examples:
        exec(code.replace("127.0.0.1:8000", f"127.0.0.1:{service.port}"), names)
        shown = capsys.readouterr().out
        assert not printed or shown.split() == printed.split(), shown


@pytest.mark.public_data
@pytest.mark.parametrize("page", ["docs/client.md", "client/README.md"])
def test_titanic_from_a_file_to_an_explained_prediction(
    page, service, capsys, tmp_path, monkeypatch
):
    shutil.copy(DATA / "tables" / "titanic_train.csv", tmp_path / "titanic.csv")
    monkeypatch.chdir(tmp_path)
    follow(page, service, capsys)


def test_tritons_client(service, capsys):
    follow("docs/inference-protocol.md", service, capsys)
