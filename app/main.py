"""The one place where the service is wired together."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from threadpoolctl import threadpool_limits

from app import demo, health
from app.datasets.routes import routes as datasets
from app.db.store import Store
from app.graphs.routes import routes as graphs
from app.http import openapi
from app.http.problems import answer_with_problems
from app.jobs.pool import Pool
from app.jobs.queue import Queue
from app.jobs.routes import routes as jobs
from app.jobs.worker import Worker
from app.models.loaded import Versions
from app.models.routes import routes as models
from app.queries.routes import routes as questions
from app.settings import Settings
from engine import warmup

log = logging.getLogger("dagfit")


def create_app(settings: Settings | None = None) -> FastAPI:
    """Opens the store, and migrates it. The queue and its workers start with the app."""
    store = Store.of(settings or Settings())
    store.open()
    app = FastAPI(
        title="dagfit",
        version=version("dagfit"),
        summary="Learn Bayesian networks from tables, and ask them questions.",
        lifespan=_running,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.store, app.state.versions, app.state.queue = store, Versions(store), Queue(store)
    app.state.ready, app.state.stopping = threading.Event(), threading.Event()
    for routes in (datasets, graphs, jobs, models, questions, health.routes):
        app.include_router(routes)
    answer_with_problems(app)
    openapi.document(app)
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    store, queue = app.state.store, app.state.queue
    pool = Pool(store.settings.job_slots)
    pool.start()
    try:
        await run_in_threadpool(queue.start, Worker(store, pool).run)
        threading.Thread(target=_get_ready, args=(app, pool), daemon=True).start()
        yield
    finally:
        app.state.stopping.set()
        pool.close()
        await run_in_threadpool(queue.stop)
        store.database.engine.dispose()


def _get_ready(app: FastAPI, pool: Pool) -> None:
    warmup.warm_fits()
    threadpool_limits(1)
    pool.warm.wait()
    if app.state.store.settings.demo:
        demo.fit_demo(app.state.store, app.state.queue, app.state.stopping)
        log.info("The demo model is %r", demo.MODEL)
    app.state.ready.set()
    log.info("Ready")
