"""The one place where the service is wired together."""

import logging
from importlib.metadata import version

from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from app import demo, health
from app.access.setup import guard
from app.budgets.handling import keep_budgets
from app.dashboard.routes import serve_dashboard
from app.db.store import Store
from app.http import openapi
from app.http.problems import answer_with_problems
from app.lifecycle import Lifecycle
from app.models.loaded import Versions
from app.queries.micro_batching import MicroBatcher
from app.routes import BUDGETED_ROUTES
from app.settings import Settings
from app.telemetry.requests import observe
from engine import warmup

log = logging.getLogger("dagfit")


def create_app(settings: Settings | None = None) -> FastAPI:
    """Opens the store, and migrates it. The queue and its workers start with the app."""
    store = Store.of(settings or Settings())
    store.open()
    lifecycle = Lifecycle(store, lambda: _begin(app), warmup.warm_fits)
    app: FastAPI = FastAPI(
        title="dagfit",
        version=version("dagfit"),
        summary="Learn Bayesian networks from tables, and ask them questions.",
        lifespan=lifecycle.running,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.store, app.state.lifecycle, app.state.queue = store, lifecycle, lifecycle.queue
    app.state.versions = Versions(store)
    app.state.micro_batcher = MicroBatcher(app.state.versions)
    keep_budgets(app, store)
    for routes in (*BUDGETED_ROUTES, health.routes):
        app.include_router(routes)
    answer_with_problems(app)
    guard(app, store)
    observe(app, store.settings)
    openapi.document(app)
    serve_dashboard(app)
    return app


def create_worker(settings: Settings) -> FastAPI:
    """A worker alone. Its only routes are the health checks and the metrics."""
    store = Store.of(settings)
    store.open()
    lifecycle = Lifecycle(store)
    app = FastAPI(lifespan=lifecycle.running, openapi_url=None)
    app.state.store, app.state.lifecycle, app.state.queue = store, lifecycle, lifecycle.queue
    app.include_router(health.routes)
    answer_with_problems(app)
    guard(app, store, sessions=False)
    observe(app, settings)
    return app


def _begin(app: FastAPI) -> None:
    threadpool_limits(1)
    if app.state.store.settings.demo:
        demo.fit_demo(app.state.store, app.state.queue, app.state.lifecycle.stopping)
        log.info("The demo model is %r", demo.MODEL)
