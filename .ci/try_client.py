"""Has two other Pythons use a real service: one with the client alone, and one with pandas too."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.app.examples import AB
from tests.app.service import Service

PROGRAM = """
import sys
from importlib.resources import files
from importlib.util import find_spec

from dagfit_client import Client

url, extra = sys.argv[1:]
absent = ["app", "engine", "fastapi", "numba", "pyarrow", "pydantic", "scipy"]
absent += [] if extra else ["numpy", "pandas"]
assert not [name for name in absent if find_spec(name)]
assert (files("dagfit_client") / "py.typed").is_file()

client = Client(url)
model = client.fit("ab", "ab.csv", "mle", graph={"edges": [["A", "B"]]})
[result] = model.classify({"B": "y"}, target="A")["results"]
assert abs(result["probabilities"]["a"] - 1 / 3) < 1e-12, result
try:
    frame = model.predict_proba([{"B": "y"}], target="A")
except ImportError as error:
    assert not extra and "dagfit-client[pandas]" in str(error)
else:
    import pandas

    assert frame.to_dict("records") == [result["probabilities"]]
    rows = pandas.read_csv("ab.csv")
    assert client.fit("ab", rows, "mle", graph=model).network == model.network
"""

with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
    Path(folder, "ab.csv").write_text(AB)
    for python, extra in zip(sys.argv[1:], ("", "[pandas]"), strict=True):
        subprocess.run([python, "-I", "-c", PROGRAM, service.url, extra], cwd=folder, check=True)
        print(f"dagfit-client{extra} fitted a model and classified a row.")
