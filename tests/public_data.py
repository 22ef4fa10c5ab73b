"""Public tables and networks, which are not part of the project."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("DAGFIT_TEST_DATA", ROOT.parent / "shared" / "data"))
