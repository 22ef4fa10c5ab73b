"""The entry point: datasets, jobs and models of one service."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeAlias, Unpack, cast

import httpx

from dagfit_client import datasets
from dagfit_client.cells import plain, with_index_columns
from dagfit_client.connection import Connection, creating, path_of
from dagfit_client.datasets import Dataset
from dagfit_client.errors import DagfitError, InvalidRequest, warn
from dagfit_client.files import File, Table, opened
from dagfit_client.jobs import Job, dataset_field, tables_in, uploaded
from dagfit_client.progress import Watcher
from dagfit_client.shapes import AliasChange, JobState, Json, Notes
from dagfit_client.versions import Version

Tables: TypeAlias = "Dataset | Table | Sequence[Dataset | Table]"


class Client:
    """A dagfit service.

    url: by default `DAGFIT_URL`, or else http://127.0.0.1:8000.
    api_key: by default `DAGFIT_API_KEY`.
    timeout: the seconds that the service may be silent during one request.
    retries: how often a request is repeated after a lost connection or a busy answer.
    progress: whether to draw bars (None: on a terminal), or a function that takes a `Progress`.
    http: a client of your own, for proxies or certificates. It keeps its timeout, and stays open.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 600,
        retries: int = 6,
        progress: Watcher = None,
        http: httpx.Client | None = None,
    ) -> None:
        url = url or os.environ.get("DAGFIT_URL") or "http://127.0.0.1:8000"
        api_key = api_key or os.environ.get("DAGFIT_API_KEY")
        self._owns_http = http is None
        self._http = http or httpx.Client(timeout=httpx.Timeout(timeout, connect=min(timeout, 10)))
        self._connection = Connection(self._http, url, api_key, retries, progress)

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def upload(self, data: Table, *, idempotency_key: str | None = None, **options: Any) -> Dataset:
        """Stores a file, a DataFrame (without its index) or rows. `options` are the route's."""
        return datasets.upload(self._connection, data, idempotency_key, **options)

    def sample_tables(self) -> list[Json]:
        """The service's made-up tables, each with its `name`, `description` and `rows`."""
        return list(self._connection.json("GET", "/sample-tables")["items"])

    def store_sample_table(self, name: str, *, idempotency_key: str | None = None) -> Dataset:
        path, headers = path_of("sample-tables", name), creating(idempotency_key)
        return Dataset(self._connection, self._connection.json("POST", path, headers=headers))

    def submit(
        self,
        model: str,
        data: Tables,
        method: str,
        *,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Queues a fit, after uploading `data` unless it is a `Dataset`. `fields` are the job's.

        A list of tables is one table.
        """
        tables = [with_index_columns(table, fields) for table in tables_in(data)]
        stored = uploaded(self._connection, tables, idempotency_key)
        if isinstance(graph := fields.get("graph"), Version):
            fields["graph"] = graph.reference
        if isinstance(base := fields.get("base"), Version):
            if base.model != model:
                raise ValueError(f"`base` must be a version of {model!r}, not of {base.model!r}.")
            fields["base"] = base.version
        body = fields | {"model": model, "method": method} | dataset_field(stored)
        try:
            headers = creating(idempotency_key)
            document = self._connection.json("POST", "/jobs", body, headers=headers)
        except InvalidRequest:
            # Under the caller's own key, the upload may be that of an earlier call.
            for table, dataset in zip(tables, stored, strict=True):
                if dataset is not table and idempotency_key is None:
                    datasets.discard(dataset)
            raise
        return Job(self._connection, document)

    def fit(self, model: str, data: Tables, method: str, **fields: Any) -> Version:
        """`submit`, and wait for the version. An interrupt cancels the job."""
        job = self.submit(model, data, method, **fields)
        try:
            return job.wait()
        except KeyboardInterrupt:
            with suppress(DagfitError):
                job.cancel()
            raise

    def import_network(
        self,
        model: str,
        network: File | Mapping[str, Any],
        *,
        encoding: str | None = None,
        idempotency_key: str | None = None,
    ) -> Version:
        """Stores a network's document, or another program's file, as the model's next version."""
        if isinstance(network, Mapping):
            network = json.dumps(network, default=plain).encode()
        path, options = path_of("models", model, "versions"), {"encoding": encoding, "cpds": False}
        with opened(network) as file:
            document = self._connection.upload(path, file, options, idempotency_key)
        warn(document["warnings"])
        return Version(self._connection, document)

    def dataset(self, id: str) -> Dataset:
        return Dataset(self._connection, self._connection.json("GET", path_of("datasets", id)))

    def job(self, id: str) -> Job:
        return Job(self._connection, self._connection.json("GET", path_of("jobs", id)))

    def version(self, model: str, ref: int | str = "latest") -> Version:
        """`ref` is a number, an alias or `latest`."""
        return Version.fetch(self._connection, model, ref)

    def model(self, name: str) -> Json:
        """Its description, tags and aliases, and its `newest` version in brief."""
        return self._connection.json("GET", path_of("models", name))

    def describe(self, model: str, **notes: Unpack[Notes]) -> Json:
        """Sets a model's `description` or `tags`, and gives the model. None clears one."""
        return self._connection.json("PATCH", path_of("models", model), notes)

    def delete_model(self, model: str, *, force: bool = False) -> None:
        """With all its versions. force: with its aliases too."""
        self._connection.send("DELETE", path_of("models", model), params={"force": force})

    def delete_alias(self, model: str, alias: str, *, expected: int | None = None) -> None:
        """expected: the version that it must point to, or else `Conflict` is raised."""
        path = path_of("models", model, "aliases", alias)
        self._connection.send("DELETE", path, params={"expected": expected})

    def alias_history(self, model: str, alias: str) -> Iterator[AliasChange]:
        """Newest first."""
        found = self.items(path_of("models", model, "aliases", alias, "history"))
        return cast(Iterator[AliasChange], found)

    def datasets(self, **wanted: Any) -> Iterator[Dataset]:
        """wanted: `q` and `order`."""
        return (Dataset(self._connection, item) for item in self.items("/datasets", **wanted))

    def jobs(
        self, model: str | None = None, state: JobState | None = None, **wanted: Any
    ) -> Iterator[Job]:
        found = self.items("/jobs", model=model, state=state, **wanted)
        return (Job(self._connection, item) for item in found)

    def models(self, **wanted: Any) -> Iterator[Json]:
        """wanted: `q`, `tag` and `order`."""
        return self.items("/models", **wanted)

    def versions(self, model: str, **wanted: Any) -> Iterator[Json]:
        """A summary of each, oldest first. wanted: `q`, `tag` and `order`."""
        return self.items(path_of("models", model, "versions"), **wanted)

    def count(self, path: str, **params: Any) -> int:
        """How many items the list at `path` has, without fetching them."""
        return self._connection.json("GET", path, params=params | {"limit": 1})["total"]

    def items(self, path: str, **params: Any) -> Iterator[Json]:
        """Every item of the list at `path`, which is relative to /api/v1."""
        return self._connection.items(path, **params)

    def request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, **params: Any
    ) -> Json:
        """Any route that answers JSON, with the same retries and errors."""
        method = method.upper()
        headers = creating(None) if method == "POST" else {}
        return self._connection.json(method, path, body, params=params, headers=headers)
