"""Does what the numbered steps of docs/dashboard.md say."""

import re

import pytest

from tests.dashboard.clicks import click, drop, go, set_value, shows
from tests.public_data import DATA, ROOT

pytestmark = pytest.mark.browser

STEP = re.compile(
    r"drop `(?P<file>.+?)`|click \*\*(?P<click>.+?)\*\*"
    r"|set \*\*(?P<label>.+?)\*\* to `(?P<value>.+?)`|“(?P<shown>.+?)”",
    re.IGNORECASE,
)


@pytest.mark.public_data
def test_titanic_from_a_file_to_an_explained_prediction(page):
    [steps] = re.findall(r"^1\. .*?\n\n", (ROOT / "docs/dashboard.md").read_text(), re.S | re.M)
    go(page, "/")
    for step in STEP.finditer(" ".join(steps.split())):
        if step["file"]:
            drop(page, step["file"], (DATA / "tables/titanic_train.csv").read_text())
        elif step["click"]:
            click(page, step["click"])
        elif step["label"]:
            set_value(page, step["label"], step["value"])
        else:
            shows(page, step["shown"])
    shows(page, "Pclass = 1")
    assert "Sex = female" in page.locator(".reasons").inner_text()
