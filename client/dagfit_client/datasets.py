"""Uploaded tables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dagfit_client.connection import Connection, creating, path_of
from dagfit_client.errors import DagfitError, warn
from dagfit_client.files import Table, as_file
from dagfit_client.shapes import Column, Json, Kind, Notice


class Dataset:
    """`document` is the service's whole answer. `kinds` corrects the guesses in `columns`."""

    def __init__(self, connection: Connection, document: Json) -> None:
        self._connection = connection
        self._show(document)

    def _show(self, document: Json) -> None:
        self.document = document
        self.id: str = document["id"]
        self.name: str | None = document["name"]
        self.rows: int = document["rows"]
        self.columns: dict[str, Column] = {column["name"]: column for column in document["columns"]}
        self.kinds: dict[str, Kind] = document.get("kinds", {})
        self.warnings: list[Notice] = document["warnings"]

    def __repr__(self) -> str:
        return f"<Dataset {self.name or self.id}: {self.rows} rows, {len(self.columns)} columns>"

    def records(self) -> Iterator[dict[str, str | None]]:
        """The rows, with each cell as text and None for an empty one."""
        return self._connection.items(path_of("datasets", self.id, "rows"), limit=1000)

    def rename(self, name: str | None) -> None:
        self._change({"name": name})

    def set_kinds(self, kinds: Mapping[str, Kind | None] | None) -> None:
        """Corrects columns' kinds for later jobs. None clears one correction, or all."""
        self._change({"kinds": None if kinds is None else dict(kinds)})

    def _change(self, fields: Json) -> None:
        self._show(self._connection.json("PATCH", path_of("datasets", self.id), fields))

    def reread(self, *, idempotency_key: str | None = None, **options: Any) -> "Dataset":
        """A new dataset from the same file, with `options` in place of the upload's."""
        path, headers = path_of("datasets", self.id, "reread"), creating(idempotency_key)
        document = self._connection.json("POST", path, options, headers=headers)
        warn(document["warnings"])
        return Dataset(self._connection, document)

    def delete(self) -> None:
        self._connection.send("DELETE", path_of("datasets", self.id))


def upload(
    connection: Connection, data: Table, idempotency_key: str | None = None, **options: Any
) -> Dataset:
    if isinstance(markers := options.get("missing"), list | tuple):
        # The service splits a lone parameter at its commas, and would never see an empty list.
        options["missing"] = [*markers, ""]
    with as_file(data, options.get("columns")) as (file, known):
        document = connection.upload("/datasets", file, known | options, idempotency_key)
    warn(document["warnings"])
    return Dataset(connection, document)


@contextmanager
def stored(connection: Connection, data: "Dataset | Table") -> Iterator[Dataset]:
    """The dataset itself, or an upload that is deleted afterwards."""
    if isinstance(data, Dataset):
        yield data
        return
    dataset = upload(connection, data)
    try:
        yield dataset
    finally:
        discard(dataset)


def discard(dataset: Dataset) -> None:
    """Only an `admin` key may delete. That must not cost the caller an answer, or an error."""
    try:
        dataset.delete()
    except DagfitError as error:
        message = f"The upload stays in the service as dataset {dataset.id}. {error}"
        warn([{"code": "upload_kept", "message": message}])
