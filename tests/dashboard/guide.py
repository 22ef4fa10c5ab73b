"""Does what the numbered steps of the guide's first page say."""

import re

from tests.dashboard.clicks import click, go, set_value, shows, state
from tests.public_data import ROOT

PAGE = ROOT / "docs/guide/draw-a-network.md"
STEP = re.compile(
    r"click \*\*(?P<click>.+?)\*\*|choose \*\*(?P<goal>.+?)\*\*"
    r"|set \*\*(?P<label>.+?)\*\* to `(?P<value>.+?)`|`(?P<parent>\w+) → (?P<child>\w+)`"
    r"|observe `(?P<node>\w+) = (?P<state>\w+)`|“(?P<shown>.+?)”",
    re.IGNORECASE,
)


def follow_the_steps(page):
    [steps] = re.findall(r"^1\. .*?\n\n", PAGE.read_text(), re.S | re.M)
    go(page, "/")
    for step in STEP.finditer(" ".join(steps.split())):
        if step["click"]:
            click(page, step["click"])
        elif step["goal"]:
            page.get_by_role("radio", name=step["goal"]).check()
        elif step["label"]:
            set_value(page, step["label"], step["value"])
        elif step["parent"]:
            click(page, step["parent"])
            click(page, step["child"])
            shows(page, f"{step['parent']} → {step['child']}")
        elif step["node"]:
            state(page, step["node"], step["state"]).click()
        else:
            shows(page, step["shown"])
