"""What the commands share: the options that name a store, and opening it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from app.db.database import Database
    from app.settings import Settings

DataDir = Annotated[
    Path | None, typer.Option(help="Holds datasets, and SQLite.", show_default="dagfit-data")
]
DatabaseUrl = Annotated[
    str | None, typer.Option(help="postgresql://user:password@host/name", show_default="SQLite")
]
StorageUrl = Annotated[
    str | None,
    typer.Option(help="s3://bucket/prefix or a folder, for datasets.", show_default="--data-dir"),
]


def settings_of(flags: dict[str, Any], worker_alone: bool = False) -> "Settings":
    """The flags that were given, over the environment."""
    from pydantic import ValidationError

    from app.settings import Settings, WorkerSettings

    given = {name: value for name, value in flags.items() if value is not None}
    if worker_alone:
        given["worker"] = True
    try:
        return WorkerSettings(**given) if worker_alone else Settings(**given)
    except ValidationError as error:
        causes = (e for e in error.errors() if e["type"] != "default_factory_not_called")
        faults = (f"DAGFIT_{str(e['loc'][0]).upper()}: {e['msg']}." for e in causes)
        raise SystemExit(" ".join(faults)) from None


@contextmanager
def plain_failures() -> Iterator[None]:
    """A line on standard error and the status 1, in place of a traceback."""
    from sqlalchemy.exc import DBAPIError

    from app.errors import CannotStart, HttpError

    try:
        yield
    except (CannotStart, HttpError, OSError) as error:
        raise SystemExit(str(error)) from None
    except DBAPIError as error:
        raise SystemExit(f"The database cannot be used: {error.orig}") from None


def check_exists(settings: "Settings") -> None:
    """Run from the wrong folder, a command would otherwise start an empty store there."""
    from app.db.database import database_url

    url = database_url(settings)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise SystemExit(f"There is no store at {url.database}. Pass --data-dir or --database-url.")


@contextmanager
def opened_database(
    data_dir: Path | None, url: str | None, create: bool = False
) -> Iterator["Database"]:
    from app.db.database import Database, database_url

    settings = settings_of({"data_dir": data_dir, "database_url": url})
    with plain_failures():
        if not create:
            check_exists(settings)
        elif settings.database_url is None and not settings.data_dir.exists():
            settings.data_dir.mkdir(parents=True, exist_ok=True)
            typer.echo(f"Starting a new store in {settings.data_dir.absolute()}", err=True)
        database = Database(database_url(settings))
        database.migrate()
        yield database
