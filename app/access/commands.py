"""The `dagfit keys` commands. Results go to standard output, and messages to standard error."""

import time
from typing import Annotated

import typer

from app.access.scopes import Scope
from app.options import DatabaseUrl, DataDir, opened_database

commands = typer.Typer(no_args_is_help=True, help="Make, list and revoke API keys.")


@commands.command()
def create(
    scope: Annotated[
        Scope,
        typer.Option(help="read: look and ask. write: also upload and fit. admin: everything."),
    ],
    name: Annotated[str | None, typer.Option(help="Whose it is, for `keys list`.")] = None,
    if_none: Annotated[
        bool, typer.Option("--if-none", help="Do nothing if a key has ever been made.")
    ] = False,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Print a new key. From the first one on, every request needs a key."""
    from app.access import keys

    if name is not None and not name.isprintable():
        raise SystemExit("The name must be one line of printable text.")
    with opened_database(data_dir, database_url, create=True) as database:
        key = keys.create(database, scope, name, if_none)
    if key is not None:
        time.sleep(keys.KEY_CACHE_SECONDS)  # So that it is in force by the time it is seen.
        typer.echo(key)


@commands.command("list")
def list_keys(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """One line for each key: its id, scope, time of making, state and name."""
    from app.access import keys

    with opened_database(data_dir, database_url) as database:
        for row in keys.list_all(database):
            made, state = f"{row.created_at:%FT%TZ}", "revoked" if row.revoked_at else "active"
            typer.echo(f"{row.id}  {row.scope:5}  {made}  {state:7}  {row.name or ''}".rstrip())


@commands.command()
def revoke(
    key: Annotated[str, typer.Argument(help="The key's id from `keys list`, or the key itself.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """End a key and its browser sessions, in every process that serves this database."""
    from app.access import keys

    with opened_database(data_dir, database_url) as database:
        row = keys.revoke(database, key)
    if row is None:
        raise SystemExit("There is no such key. `dagfit keys list` shows their ids.")
    time.sleep(keys.KEY_CACHE_SECONDS)
    typer.echo(f"Key {row.id} is revoked.", err=True)
