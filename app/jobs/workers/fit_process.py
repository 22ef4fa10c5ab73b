"""A warm process that fits one job at a time, so that the API keeps answering."""

import ctypes

from app.http.problems import ProblemDocument
from app.jobs.work import Outcome
from app.processes.child import Child
from app.processes.forkserver import CONTEXT, run_fit_process
from engine.steps import Progress


class FitProcess(Child):
    """It is sent a `Work`. threads: shared memory, which it reads between steps."""

    def __init__(self, log_format: str) -> None:
        self.threads = CONTEXT.RawValue(ctypes.c_int, 1)
        super().__init__(run_fit_process, self.threads, log_format)

    def receive(self, seconds: float | None) -> Progress | Outcome | ProblemDocument | None:
        return super().receive(seconds)
