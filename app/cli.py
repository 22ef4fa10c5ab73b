"""The `dagfit` command. Imports wait until they are needed, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@cli.callback()
def dagfit() -> None:
    """Learn Bayesian networks from tables, over HTTP."""


@cli.command()
def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Holds datasets, and SQLite.", show_default="dagfit-data")
    ] = None,
    database_url: Annotated[
        str | None, typer.Option(help="postgresql://user:password@host/name", show_default="SQLite")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Fit the model `student` at start.")] = False,
) -> None:
    """Run the API and a worker. Each option is also a DAGFIT_* environment variable."""
    from pydantic import ValidationError

    from app import server
    from app.errors import CannotStart
    from app.settings import Settings

    flags = {"host": host, "port": port, "data_dir": data_dir, "database_url": database_url}
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings(**given | ({"demo": True} if demo else {}))  # type: ignore[arg-type]
    except ValidationError as error:
        faults = (f"DAGFIT_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise SystemExit(" ".join(faults)) from None
    try:
        server.serve(settings)
    except CannotStart as error:
        raise SystemExit(str(error)) from None


@cli.command()
def warm() -> None:
    """Compile the kernels now, so that the first start is as quick as later ones."""
    from engine import warmup

    warmup.warm_searches()
    warmup.warm_fits()
