"""Runs the examples of a page of the manual, and checks what they print.

A page's `sh` blocks run in order in one shell, and its `python` blocks in one namespace. A `text`
block right after one is what it must print. A `json` block has at least those fields, with numbers
to the digits shown.
"""

import io
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import chdir, redirect_stdout, suppress
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

ADDRESS = "127.0.0.1:8000"
"""Where the manual's service is."""

_END = "--- end of an example ---"


class Example(NamedTuple):
    code: str
    kind: str
    expected: str

    def check(self, printed):
        if self.kind == "json":
            wanted = json.loads(self.expected, parse_float=Decimal)
            assert _shown(json.loads(printed), wanted) == wanted, f"{self.code}\n{printed}"
        else:
            assert _words(printed) == _words(self.expected), f"{self.code}\n{printed}"


def examples(text, language):
    pattern = rf"^```{language}\n(.*?)^```\n(?:\s*```(json|text)\n(.*?)^```)?"
    return [Example(*found) for found in re.findall(pattern, text, re.S | re.M)]


def at_port(page, port):
    """Its text, for a service at another port."""
    return page.read_text().replace(ADDRESS, f"127.0.0.1:{port}")


def run_python(text, folder):
    names = {}
    found = examples(text, "python")
    assert found
    for example in found:
        with chdir(folder), redirect_stdout(io.StringIO()) as printed:
            exec(example.code, names)
        if example.kind:
            example.check(printed.getvalue())


def run_shell(text, folder, **variables):
    """Whatever the page leaves running in the background is stopped."""
    found = examples(text, "sh")
    assert found
    script = "".join(f"{example.code}\necho '{_END}'\n" for example in found)
    env = {name: value for name, value in os.environ.items() if not name.startswith("DAGFIT_")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    # Files, since a pipe would stay open for as long as a process in the background lives.
    output, errors = folder / "stdout", folder / "stderr"
    with output.open("w") as stdout, errors.open("w") as stderr:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=env | {"no_proxy": "127.0.0.1"} | variables,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        assert shell.wait(600) == 0, output.read_text() + errors.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
    for example, printed in zip(found, output.read_text().split(_END)[:-1], strict=True):
        assert '"type":"about:blank"' not in printed or '"detail"' in example.expected, printed
        if example.kind:
            example.check(printed)


def _words(text):
    """By line. pandas pads its lines with spaces, which a page does not keep."""
    return [line.split() for line in text.strip().splitlines()]


def _shown(actual, expected):
    """`actual`, cut down to the fields and the digits of `expected`."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: _shown(actual[key], own) for key, own in expected.items() if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        return list(map(_shown, actual, expected))
    if isinstance(expected, Decimal) and type(actual) in (int, float):
        return Decimal(actual).quantize(expected)
    return actual
