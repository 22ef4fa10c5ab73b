"""`python -m tests.stores.write`: keeps a store of this release, for every later one to open."""

import json
import sys
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

from tests.app.commands import dagfit
from tests.app.examples import A_TO_B, AB
from tests.app.service import Service, ok
from tests.app.stores import contents, fill


def write(folder, file):
    store = "--data-dir", folder / "data"
    keys = {
        name: dagfit("keys", "create", "--scope", scope, *store).strip()
        for name, scope in (("admin", "admin"), ("read", "read"), ("revoked", "write"))
    }
    dagfit("keys", "revoke", keys["revoked"], *store)
    signed = {"Authorization": f"Bearer {keys['admin']}"}
    with Service(folder) as service:
        service.api.headers.update(signed)
        fill(service.api)
    with Service(folder, None, "--no-worker") as service:
        service.api.headers.update(signed)
        job = ok(
            service.api.submit(service.api.upload(AB), "mle", model="pairs", graph=A_TO_B), 202
        )
        expected = {"keys": keys, "queued": job["id"], "answers": contents(service.api)}
    dagfit("backup", folder / "backup.zip", *store)
    (folder / "expected.json").write_text(json.dumps(expected))
    (folder / "log").unlink()
    with zipfile.ZipFile(file, "x", zipfile.ZIP_DEFLATED) as zipped:
        for path in sorted(folder.rglob("*")):
            zipped.write(path, path.relative_to(folder))


if __name__ == "__main__":
    if (kept := Path(__file__).with_name(f"{version('dagfit')}.zip")).exists():
        sys.exit(f"{kept} exists. A released store is never written again.")
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), kept)
