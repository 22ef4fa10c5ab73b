"""Prometheus metrics. Every label comes from a fixed list, never from what a user sent."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from itertools import accumulate

import prometheus_client as prometheus
from fastapi import APIRouter, Request, Response
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError
from starlette.datastructures import State

from app.db.database import Database
from app.db.tables import LIVE_STATES, JobRow, WorkerRow, now
from app.telemetry.logs import JOURNAL

_REQUEST_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0
_STATES = *LIVE_STATES, "succeeded", "failed", "cancelled"

JOB_SECONDS = prometheus.Histogram(
    "dagfit_job_duration_seconds",
    "The runs of jobs in this process, by how each ended.",
    ["method", "outcome"],
    registry=None,
    buckets=(0.01, 0.1, 1, 10, 60, 600, 3600),
)


class RequestMetrics:
    """Request counts and latencies. Only the event loop writes them, so they need no locks."""

    def __init__(self) -> None:
        self.in_progress = 0
        self._answers: dict[tuple[str, str, int], int] = defaultdict(int)
        self._seconds: dict[tuple[str, str], float] = defaultdict(float)
        self._buckets: dict[tuple[str, str], list[int]] = defaultdict(
            lambda: [0] * (len(_REQUEST_SECONDS) + 1)
        )

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._answers[method, route, status] += 1
        self._seconds[method, route] += seconds
        self._buckets[method, route][bisect_left(_REQUEST_SECONDS, seconds)] += 1

    def metrics(self) -> list[Metric]:
        answers = CounterMetricFamily(
            "dagfit_http_requests", "Requests answered.", labels=["method", "route", "status"]
        )
        for (method, route, status), count in self._answers.items():
            answers.add_metric([method, route, str(status)], count)
        seconds = HistogramMetricFamily(
            "dagfit_http_request_duration_seconds",
            "From a request's head to its answer's end.",
            labels=["method", "route"],
        )
        bounds = [*map(str, _REQUEST_SECONDS), "+Inf"]
        for labels, counts in self._buckets.items():
            buckets = list(zip(bounds, accumulate(counts), strict=True))
            seconds.add_metric(labels, buckets, self._seconds[labels])
        busy = GaugeMetricFamily(
            "dagfit_http_requests_in_progress", "Requests not yet answered.", self.in_progress
        )
        return [answers, seconds, busy]


def _in_memory_metrics(state: State) -> Iterator[Metric]:
    """The metrics that only the event loop may read. A worker process lacks some of them."""
    yield from state.traffic.metrics()
    if (pool := getattr(state, "connections", None)) is not None:
        yield GaugeMetricFamily("dagfit_connections", "Open connections.", len(pool))
        yield GaugeMetricFamily(
            "dagfit_unsent_bytes", "Answers that wait for their readers.", pool.unsent_bytes
        )
        cuts = CounterMetricFamily(
            "dagfit_connections_cut", "Connections ended at a limit.", labels=["reason"]
        )
        for reason, count in pool.cuts.items():
            cuts.add_metric([reason], count)
        yield cuts
    if costly := getattr(state, "costly_requests", None):
        waiters = watch.places if (watch := getattr(state, "job_watch", None)) else 0
        yield GaugeMetricFamily("dagfit_job_waiters", "Requests that follow a job.", waiters)
        admission = costly.admission
        requests = GaugeMetricFamily(
            "dagfit_costly_requests", "Requests that need a process.", labels=["state"]
        )
        requests.add_metric(["running"], len(admission.running))
        requests.add_metric(["waiting"], admission.waiting)
        yield requests
        yield GaugeMetricFamily(
            "dagfit_request_memory_bytes",
            "What running costly requests have taken or reserved.",
            admission.memory - admission.free_bytes,
        )
        yield GaugeMetricFamily(
            "dagfit_request_memory_limit_bytes", "What they may take together.", admission.memory
        )


class _Scrape(Collector):
    def __init__(self, traffic: list[Metric], database: Database) -> None:
        self._traffic, self._database = traffic, database

    def collect(self) -> Iterator[Metric]:
        release = GaugeMetricFamily("dagfit_build_info", "The release.", labels=["version"])
        release.add_metric([version("dagfit")], 1)
        yield release
        yield from self._traffic
        yield from JOB_SECONDS.collect()
        yield CounterMetricFamily(
            "dagfit_log_lines_dropped",
            "Lines that the log's reader was too slow for.",
            JOURNAL.dropped,
        )
        yield from prometheus.PROCESS_COLLECTOR.collect()
        try:
            stored = self._stored()
        except DBAPIError:
            stored = []
        yield GaugeMetricFamily("dagfit_database_up", "1 if the database answered.", bool(stored))
        yield from stored

    def _stored(self) -> list[Metric]:
        with self._database.reading() as session:
            by_state = select(JobRow.state, func.count()).group_by(JobRow.state)
            counts = dict(session.execute(by_state).all())
            oldest = session.scalar(select(func.min(JobRow.created_at)).filter_by(state="queued"))
            workers = session.scalar(select(func.count()).select_from(WorkerRow))
        jobs = GaugeMetricFamily("dagfit_jobs", "Jobs in the store.", labels=["state"])
        for state in _STATES:
            jobs.add_metric([state], counts.get(state, 0))
        waited = max((now() - oldest).total_seconds(), 0) if oldest else 0
        return [
            jobs,
            GaugeMetricFamily("dagfit_queue_wait_seconds", "The oldest queued job's age.", waited),
            GaugeMetricFamily("dagfit_workers", "Workers that hold a lease.", workers),
        ]


routes = APIRouter(tags=["health"])


class _Exposition(Response):
    media_type = "text/plain"


@routes.get("/metrics", response_class=_Exposition)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format. It answers while the database is away."""
    state = request.app.state
    scrape = _Scrape(list(_in_memory_metrics(state)), state.store.database)
    # Not in the routes' threads, which heavy requests may all have taken.
    content = await asyncio.to_thread(prometheus.generate_latest, scrape)
    return Response(content, media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)
