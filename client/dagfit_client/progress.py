"""Progress of uploads, jobs and batches: a bar, or calls to a function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from tqdm.auto import tqdm

Task = Literal["upload", "job", "rows"]
_UNITS = {"upload": "B", "job": " steps", "rows": " rows"}


@dataclass(frozen=True)
class Progress:
    """`done` counts an upload's bytes, a job's steps or a question's rows."""

    task: Task
    done: int
    total: int | None
    note: str = ""


Watcher = Callable[[Progress], object] | bool | None
"""True draws bars, and None draws them on a terminal or in a notebook."""


class Report(Protocol):
    def __call__(self, done: int, note: str = "") -> object: ...


@contextmanager
def reporting(watcher: Watcher, task: Task, total: int | None = None) -> Iterator[Report]:
    if callable(watcher):
        yield lambda done, note="": watcher(Progress(task, done, total, note))
        return
    with tqdm(
        desc=task,
        total=total,
        unit=_UNITS[task],
        unit_scale=task != "job",
        disable=None if watcher is None else not watcher,
        delay=0 if watcher else 0.5,
        miniters=0,
    ) as bar:

        def draw(done: int, note: str = "") -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield draw
