"""Fits that run in the service."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from dagfit_client.cells import is_arrow, is_columns, is_frame
from dagfit_client.connection import Connection, path_of
from dagfit_client.datasets import Dataset, upload
from dagfit_client.errors import ApiError, JobFailed, warn
from dagfit_client.files import is_file
from dagfit_client.progress import reporting
from dagfit_client.shapes import JobState, Json
from dagfit_client.versions import Version

_SECONDS_BETWEEN_REPORTS = 1.0


def tables_in(data: Any) -> list[Any]:
    """Those of a list of tables, or else the one table, which may be a list of rows."""
    several = isinstance(data, list | tuple) and data and all(map(_is_a_table, data))
    return list(data) if several else [data]


def _is_a_table(item: Any) -> bool:
    if isinstance(item, list):
        return bool(item) and isinstance(item[0], Mapping)
    in_memory = is_frame(item) or is_arrow(item) or is_columns(item)
    return in_memory or isinstance(item, Dataset) or is_file(item)


def uploaded(connection: Connection, tables: Sequence[Any], key: str | None) -> list[Dataset]:
    """Each table as a dataset. key: the request's idempotency key, which gives each one its own."""
    keys = [f"{key}-{at}" if key and at else key for at in range(len(tables))]
    return [
        table if isinstance(table, Dataset) else upload(connection, table, own_key)
        for table, own_key in zip(tables, keys, strict=True)
    ]


def dataset_field(datasets: Sequence[Dataset]) -> Json:
    ids = [dataset.id for dataset in datasets]
    return {"dataset": ids if len(ids) > 1 else ids[0]}


class Job:
    """`document` is the job as the service last described it."""

    def __init__(self, connection: Connection, document: Json) -> None:
        self._connection, self.document = connection, document
        self.id: str = document["id"]

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.state}>"

    @property
    def state(self) -> JobState:
        return self.document["state"]

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def refresh(self, wait: float = 0) -> None:
        """Waits up to `wait` seconds for the job to end."""
        headers = {"Prefer": f"wait={wait:.3f}"} if wait > 0 else {}
        try:
            self.document = self._connection.json("GET", path_of("jobs", self.id), headers=headers)
        except ApiError as error:
            if error.code != "busy" or not headers:
                raise
            time.sleep(min(wait, _SECONDS_BETWEEN_REPORTS))  # Too many others wait there.
            self.refresh()

    def cancel(self) -> None:
        self.document = self._connection.json("POST", path_of("jobs", self.id, "cancel"))

    def wait(self, timeout: float | None = None) -> Version:
        """The version that it made. After a `TimeoutError` the job goes on."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with reporting(self._connection.watcher, "job") as report:
            while not self.ended:
                self.refresh(min(deadline - time.monotonic(), _SECONDS_BETWEEN_REPORTS))
                report(self.document["progress"]["step"], self._note())
                if not self.ended and time.monotonic() >= deadline:
                    raise TimeoutError(f"Job {self.id} is still {self.state} after {timeout} s.")
        if self.state != "succeeded":
            cancelled = {"detail": f"Job {self.id} was cancelled.", "code": "cancelled"}
            error = self.document["error"] or cancelled
            raise JobFailed(error["detail"], error["code"]).about(error)
        result = self.document["result"]
        version = Version.fetch(self._connection, result["model"], result["version"])
        warn(version.warnings)
        return version

    def _note(self) -> str:
        progress = self.document["progress"]
        value = progress["objective"]
        objective = None if value is None else f"objective {value:.6g}"
        return ", ".join(filter(None, [self.state, progress["phase"], objective]))
