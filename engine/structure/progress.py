"""One stream of progress for work that is made of several searches and fits."""

from engine.steps import Progress, Steps, T


class Clock:
    """Numbers the steps of several parts in one sequence, and remembers that time is up.

    objective: the best score so far, which progress shows.
    """

    def __init__(self) -> None:
        self.out_of_time = False
        self.objective: float | None = None
        self._step = 0

    def run(self, steps: Steps[T], phase: str | None = None, scored: bool = False) -> Steps[T]:
        """Run one part. Once time is up, parts are told so and nothing more is yielded.

        scored: the part's objective is the score of a graph on the data.
        """
        try:
            progress = next(steps)
            while True:
                if not self.out_of_time:
                    self._step += 1
                    own = progress.objective if scored else self.objective
                    shown = Progress(self._step, own, phase or progress.phase)
                    self.out_of_time = bool((yield shown))
                progress = steps.send(self.out_of_time)
        except StopIteration as ended:
            return ended.value
