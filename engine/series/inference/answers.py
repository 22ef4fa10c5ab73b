"""The way in: marginals along series, by the most exact method that the steps allow."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.data import Batch
from engine.errors import Notice
from engine.inference.answers import Method
from engine.inference.approximate.precision import too_few_samples
from engine.inference.exact.ordering import NotExact
from engine.network import Network
from engine.series.inference.marginals import Given, Inferred, Marginals, Resumed
from engine.series.inference.particles import ParticleFilter
from engine.series.inference.program import Compiled
from engine.series.inference.sweep import Sweep
from engine.series.windows import blanked

PARTICLES = 2000
"""Unless a request gives `samples`."""
_BY_DEFAULT = Method(samples=PARTICLES)
MERGED = (
    "Hidden labels switch between hidden numbers, so at each step the normal distributions that "
    "meet in one state were merged into one (GPB2, and Kim's smoother)."
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Steps in the layout of a dynamic network, and how they are to be inferred."""

    network: Network
    steps: Batch
    most_bytes: int
    how: Method = _BY_DEFAULT
    resumed: Sequence[Resumed] = ()

    @property
    def modelled(self) -> list[str]:
        """The nodes that the calendar does not give."""
        return [name for name, node in self.network.nodes.items() if not node.options.calendar]

    def sweep(
        self,
        pruned: bool = False,
        masked: Sequence[str] = (),
        best: bool = False,
        ends: bool = False,
    ) -> Sweep:
        """After its forward pass. It raises `NotExact` where only particles would do."""
        if any(own.belief.exact is None for own in self.resumed):
            raise NotExact("no_exact_method", "The `state` holds particles.", option="state")
        compiled = Compiled(self.network, self.steps, self.most_bytes, pruned, masked)
        sweep = Sweep(compiled, self.network, self.resumed)
        sweep.afford(1)
        sweep.forward(best, ends)
        if sweep.merged and self.how.kind == "exact":
            raise NotExact("no_exact_method", f"{MERGED} Leave `method` out.", option="method")
        return sweep

    def infer(
        self,
        given: Given = "so far",
        targets: Sequence[str] = (),
        shaped: bool = False,
        ends: bool = False,
    ) -> Inferred:
        """shaped: numbers' quantiles will be asked. ends: so will each series' last belief."""
        reason = ""
        if self.how.kind != "likelihood_weighting":
            try:
                return self._swept(given, targets, shaped, ends)
            except NotExact as error:
                if self.how.kind == "exact":
                    raise
                reason = error.message
        count = self.how.samples if self.how.budget is None else PARTICLES
        particles = ParticleFilter(self.network, self.steps, count, self.how.seed)
        return particles.run(self.resumed, given, targets, reason)

    def _swept(self, given: Given, targets: Sequence[str], shaped: bool, ends: bool) -> Inferred:
        masked = self.modelled if given == "past" else []
        pruned = not masked and self.steps.incomplete.isdisjoint(
            name for name in targets if not self.network.children[name]
        )
        sweep = self.sweep(pruned, masked, ends=ends)
        if not targets:
            marginals = Marginals(self.steps, {}, {})
        elif given == "all":
            marginals = sweep.smoothed(targets, shaped)
        else:
            shown = blanked(self.steps, masked) if masked else self.steps
            marginals = sweep.probed(sweep.compiled.scores(shown), shown, targets, shaped)[1]
        if sweep.merged:
            return Inferred(sweep.logs, marginals, sweep.ends, "gpb2", MERGED)
        return Inferred(sweep.logs, marginals, sweep.ends)


def approximation_notices(found: Inferred) -> list[Notice]:
    if found.method == "gpb2":
        return [Notice("approximate", found.reason)]
    if found.effective_samples is None:
        return []
    message = f"A particle filter estimated this answer. {found.reason}".strip()
    return [Notice("sampled", message), *too_few_samples(found.effective_samples)]
