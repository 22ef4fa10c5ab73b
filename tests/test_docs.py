"""Every `sh` block of a page runs, in order, in one shell and against a live service.

A `json` or `text` block right after it is what it must print: for JSON, at least those fields,
with numbers to the digits shown.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.public_data import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:\s*```(json|text)\n(.*?)^```)?", re.S | re.M)
END = "--- end of an example ---"


def shown(actual, expected):
    """`actual`, cut down to the fields and the digits of `expected`."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: shown(actual[key], own) for key, own in expected.items() if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        return list(map(shown, actual, expected))
    if isinstance(expected, Decimal) and type(actual) in (int, float):
        return Decimal(actual).quantize(expected)
    return actual


@pytest.mark.skipif(not all(map(shutil.which, ["bash", "curl", "jq"])), reason="needs curl and jq")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```sh\n" in p.read_text()], ids=lambda p: p.name
)
def test_the_examples_print_what_the_page_shows(service, page, tmp_path):
    examples = EXAMPLE.findall(page.read_text())
    script = "".join(f"{commands}\necho '{END}'\n" for commands, _, _ in examples)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script.replace("http://127.0.0.1:8000", service.url)],
        cwd=tmp_path,
        env=os.environ | {"API": f"{service.url}/api/v1", "PATH": path, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for (commands, kind, expected), printed in zip(
        examples, done.stdout.split(END)[:-1], strict=True
    ):
        assert '"type":"about:blank"' not in printed or '"detail"' in expected, printed
        if kind == "json":
            wanted = json.loads(expected, parse_float=Decimal)
            assert shown(json.loads(printed), wanted) == wanted, commands
        elif kind:
            assert printed.strip() == expected.strip(), commands


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()
    ] == []
