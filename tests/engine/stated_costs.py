"""An allowance that refuses nothing, and notes what is stated before any work and after."""

from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass, field
from unittest.mock import patch

from engine.cost import Cost, within
from engine.cpd.base import CPD
from engine.inference.exact.plan import Plan


@dataclass
class Statements:
    """later: once a CPD has been evaluated or drawn from. passes: the seconds of all exact ones."""

    first: list[Cost] = field(default_factory=list)
    later: list[Cost] = field(default_factory=list)
    passes: float = 0.0
    working: bool = False

    def afford(self, cost, advice, reusable):
        assert advice.endswith(".")
        if not reusable:
            (self.later if self.working else self.first).append(cost)

    def checkpoint(self):
        pass

    @property
    def whole(self):
        return most(self.first)


def most(costs):
    return Cost(*map(max, zip(*map(astuple, [Cost(), *costs]), strict=True)))


def _kinds(base):
    return [base, *(kind for own in base.__subclasses__() for kind in _kinds(own))]


@contextmanager
def stated():
    found = Statements()

    def noting(work):
        def noted(*arguments):
            found.working = True
            return work(*arguments)

        return noted

    def afford_pass(plan, batch, kind, draws=0, mixtures=False, afford=Plan._afford):
        found.working = True
        found.passes += plan.pass_cost(batch, batch.rows, kind, draws, mixtures).seconds
        afford(plan, batch, kind, draws, mixtures)

    with ExitStack() as patches, within(found):
        patches.enter_context(patch.object(Plan, "_afford", afford_pass))
        for kind in set(_kinds(CPD)):
            for name in {"sample", "add_log_density"} & vars(kind).keys():
                patches.enter_context(patch.object(kind, name, noting(vars(kind)[name])))
        yield found
