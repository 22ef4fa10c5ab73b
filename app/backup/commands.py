"""The `dagfit backup` and `dagfit restore` commands. Messages go to standard error."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from app.options import DatabaseUrl, DataDir, StorageUrl, check_exists, plain_failures, settings_of

_STREAM = Path("-")


def backup(
    context: typer.Context,
    path: Annotated[
        Path, typer.Argument(help="A new file; a folder to make one in; or - for standard output.")
    ],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
) -> None:
    """Write the whole store to one file. The service may go on running."""
    from app.backup.saving import save
    from app.db.blobs import sync_folder
    from app.db.store import Store

    settings = settings_of(context.params | {"path": None})
    with plain_failures():
        check_exists(settings)
        store = Store.of(settings)
        if path == _STREAM:
            store.blobs.prepare()
            manifest = save(store, sys.stdout.buffer, store.blobs.incoming)
            typer.echo(f"Backed up {manifest}.", err=True)
            return
        if path.is_dir():
            path /= time.strftime("dagfit-%Y%m%dT%H%M%SZ.zip", time.gmtime())
        _require_new(path)
        if not path.parent.is_dir():
            raise SystemExit(f"There is no folder {path.parent}.")
        # Only its owner may read it, and it has its name only once it is whole.
        descriptor, partial = tempfile.mkstemp(".partial", f".{path.name}-", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                manifest = save(store, file, path.parent)
                file.flush()
                os.fsync(descriptor)
            _rename_without_replacing(Path(partial), path)
            sync_folder(path.parent)
        finally:
            Path(partial).unlink(missing_ok=True)
    typer.echo(f"Backed up {manifest}.", err=True)
    typer.echo(path)


def _require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise SystemExit(f"{path} exists already. Name a new file, or a folder.")


def _rename_without_replacing(partial: Path, path: Path) -> None:
    """Prefers a hard link, since a rename would replace a file that has appeared meanwhile."""
    try:
        os.link(partial, path)
    except OSError:
        _require_new(path)
        partial.rename(path)


def restore(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A backup, or - for standard input.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
) -> None:
    """Fill an empty store, on SQLite or Postgres, from a backup. It may be serving already."""
    from app.access.keys import KEY_CACHE_SECONDS
    from app.backup import restoring
    from app.db.store import Store

    settings = settings_of(context.params | {"path": None, "worker": False})
    with plain_failures():
        store = Store.of(settings)
        if path == _STREAM:
            store.blobs.prepare()
        with store.blobs.scratch() if path == _STREAM else path.open("rb") as file:
            if path == _STREAM:  # A zip file is read from its end.
                shutil.copyfileobj(sys.stdin.buffer, file)
            manifest = restoring.restore(store, file)
    time.sleep(KEY_CACHE_SECONDS)  # So that its keys are in force.
    typer.echo(f"Restored {manifest}, as of {manifest.taken_at}.", err=True)
