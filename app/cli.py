"""The `dagfit` command. Imports wait until they are needed, so that `--help` is quick."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from app import container
from app.access.commands import commands as keys
from app.backup.commands import backup, restore
from app.options import DatabaseUrl, DataDir, StorageUrl, settings_of
from app.processes.forkserver import fork_template
from engine.machine import portable_processors

if TYPE_CHECKING:
    from app.settings import Settings

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
cli.add_typer(keys, name="keys")

Host = Annotated[str | None, typer.Option(show_default="127.0.0.1")]
JobSlots = Annotated[
    int | None, typer.Option(help="Jobs run at once.", show_default="one a core, up to 4")
]
DaskScheduler = Annotated[
    str | None, typer.Option(help="tcp://host:8786 or tls://host:8786. Fits use that cluster.")
]


@cli.callback()
def dagfit() -> None:
    """Learn Bayesian networks from tables, over HTTP."""
    container.size_thread_pools()


@cli.command()
def serve(
    context: typer.Context,
    host: Host = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
    worker: Annotated[
        bool | None, typer.Option(help="Run jobs here too, or leave them to `dagfit worker`.")
    ] = None,
    job_slots: JobSlots = None,
    dask_scheduler: DaskScheduler = None,
    demo: Annotated[
        bool | None, typer.Option("--demo", help="Fit the model `student` at start.")
    ] = None,
    no_auth: Annotated[
        bool | None, typer.Option("--no-auth", help="Serve other machines though there is no key.")
    ] = None,
) -> None:
    """Run the API and a worker. Each option is also a DAGFIT_* environment variable."""
    settings = settings_of(context.params)
    with _starting(settings):
        from app import server

        server.serve(settings)


@cli.command()
def worker(
    context: typer.Context,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
    job_slots: JobSlots = None,
    dask_scheduler: DaskScheduler = None,
    host: Host = None,
    health_port: Annotated[
        int | None, typer.Option(help="For /healthz, /readyz and /metrics.", show_default="none")
    ] = None,
) -> None:
    """Run jobs, and no API. Each option is also a DAGFIT_* environment variable."""
    settings = settings_of(context.params, worker_alone=True)
    with _starting(settings):
        from app import server

        server.work(settings)


cli.command()(backup)
cli.command()(restore)


@cli.command()
def warm(
    portable: Annotated[
        bool, typer.Option("--portable", help="For other processors too, as an image needs.")
    ] = False,
) -> None:
    """Compile the kernels now, so that the first start is as quick as later ones."""
    if portable:
        os.environ.update(NUMBA_CPU_NAME=portable_processors()[0], NUMBA_CPU_FEATURES="")
    from engine import warmup

    warmup.warm_all()


@contextmanager
def _starting(settings: "Settings") -> Iterator[None]:
    if settings.worker and settings.dask_scheduler and not find_spec("distributed"):
        raise SystemExit("`--dask-scheduler` needs Dask. Install dagfit[dask].")
    try:
        container.choose_temporary_folders(settings.data_dir)
    except OSError as error:
        raise SystemExit(f"The data folder cannot be used: {error}") from None
    _load_service()
    fork_template()  # It loads the kernels while this process opens the store.
    from app.errors import CannotStart

    container.warn_of_little_memory()
    try:
        yield
    except CannotStart as error:
        raise SystemExit(str(error)) from None


def _load_service() -> None:
    """Loading makes many objects and little garbage, so no collection looks at them, even later."""
    gc.disable()
    import_module("app.server")
    gc.freeze()
    gc.set_threshold(50_000)  # Reading a large request makes many objects too.
    gc.enable()
