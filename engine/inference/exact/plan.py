"""An exact plan: compiled once from a network's structure, then run over any number of rows.

Families that are observed in every row are looked up. The rest go through one elimination, where
evidence enters as a vector for each row and variable, so a plan serves every pattern of missing
cells among its hidden variables. Each CPD enters in the form that it offers: as tables, as a
linear Gaussian, or by its density at each state of its hidden discrete parents.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.cost import Cost, afford, checkpoint, is_limited
from engine.cpd.base import AnyFamily, Node
from engine.data import MISSING, Batch, Layout
from engine.errors import quoted
from engine.inference.distributions import NormalMixture
from engine.inference.exact import tracing
from engine.inference.exact.compiler import BYTES_PER_CELL, compile_elimination
from engine.inference.exact.numbering import Numbering
from engine.inference.exact.ordering import NotExact, too_wide
from engine.inference.exact.pass_cost import Pass, PassCost
from engine.inference.exact.row_factors import NO_ROW_FACTORS, RowFactors
from engine.inference.exact.terms import Completions, LinkedGaussians, LoneGaussian, Term
from engine.inference.rates import NS, TOO_WIDE, on_threads
from engine.inference.transformed import moments_in_own_units, with_observed
from engine.network import Network
from engine.variables import Variable, configurations

_CHUNK_FLOATS = 2**21
_CHUNK_COST = 2**24
_MOST_CHUNK_ROWS = 65_536
_LEAST_LOG = -700.0
_PASSES_OF_MANY_ROWS = 16
_ONE_ROW = np.ones(1)


class Purpose(NamedTuple):
    """All that a plan depends on beside the network's structure.

    hidden: the variables that may be missing. absent: those of them that always are.
    soft: the variables with a likelihood vector. learning: expected statistics are wanted.
    maximising: the best completion is wanted, so nothing may be summed away beforehand.
    """

    hidden: frozenset[str]
    absent: frozenset[str] = frozenset()
    targets: tuple[str, ...] = ()
    soft: tuple[str, ...] = ()
    learning: bool = False
    maximising: bool = False


@dataclass(frozen=True, eq=False)
class Beliefs:
    """For N rows. An impossible row has a `log_evidence` of −∞ and zeros elsewhere.

    posteriors: (states, N) probabilities of a discrete target; (2, N) mean and sd of another.
    mixtures: the whole posterior of each continuous target's score, if that was asked for. Where
        a target with a transform is observed, it means nothing.
    """

    log_evidence: Floats
    posteriors: dict[str, Floats] = field(default_factory=dict)
    mixtures: dict[str, NormalMixture] = field(default_factory=dict, kw_only=True)


class Plan:
    """Exact inference for one `Purpose`, whatever the network's parameters.

    reusable: as in `afford`. Every pass states its own cost before it starts.

    among: the only nodes whose CPDs count. Their other parents must be observed.
    """

    def __init__(
        self,
        network: Network,
        purpose: Purpose,
        most_bytes: int,
        reusable: bool = False,
        among: frozenset[str] | None = None,
    ) -> None:
        self.purpose = purpose
        hidden, variables = purpose.hidden, network.layout.by_name
        numbering = Numbering.of(network)
        flags = numbering.flags(hidden)
        observed, open_nodes = _relevant(numbering, purpose, flags, among)
        self._observed = numbering.named(observed)
        self._tabled, tabled = numbering.named(open_nodes), open_nodes
        terms: list[Term] = []
        # Helpers are summed out, so they would spoil a maximum.
        untabled = (
            numbering.untabled | numbering.helped if purpose.maximising else numbering.untabled
        )
        if not untabled.isdisjoint(self._tabled):
            terms = _terms(network, [*filter(untabled.__contains__, self._tabled)], purpose)
            self._tabled = [name for name in self._tabled if name not in untabled]
            tabled = numbering.numbers(self._tabled)
        soft = [variables[name] for name in purpose.soft]
        self._own = own = RowFactors(terms, soft) if terms or soft else NO_ROW_FACTORS
        most_cells, floats = most_bytes // BYTES_PER_CELL, own.floats_per_row
        if floats > most_cells:
            widest = max(own.scopes, key=configurations)
            raise too_wide([variable.name for variable in widest], floats, most_cells)

        self._targets: list[Variable] = []
        labels, numbers, self._observed_targets = [], [], []
        self._watch_given, self._transformed = purpose.learning, False
        for name in purpose.targets:
            if (variable := variables[name]).discrete:
                self._targets.append(variable)
                labels.append(name)
                continue
            numbers.append(name)
            self._transformed |= bool(variable.transform)
            if name in hidden:
                self._watch_given = True
            else:
                self._observed_targets.append(name)

        product = numbering.product(
            flags, open_nodes, tabled, own.scopes, self._watch_given, labels
        )
        self._table_cells = product.table_cells
        self._known_spans: dict[str, list[slice]] | None = None
        passes = (
            _PASSES_OF_MANY_ROWS if purpose.learning or len(hidden) > len(purpose.absent) else 1
        )
        self._elimination = compile_elimination(product, most_cells, passes, reusable)
        self._network = network
        self._known_cost: PassCost | None = None
        self._only_tables = own is NO_ROW_FACTORS and numbering.plain.issuperset(self._observed)
        program = self._elimination.program
        self.cost = self._elimination.cost + floats
        """Roughly the multiplications for each row."""
        self.work = self.cost + own.work + 10 * len(self._observed)
        """`cost`, with the time of the densities that enter the elimination or pass it by."""
        rows = min(_CHUNK_FLOATS // (floats + 1), max(_CHUNK_COST // (self.cost + 1), 32))
        self.chunk_rows = max(min(rows, _MOST_CHUNK_ROWS), 1)
        self._mixture_floats = components = 3 * len(numbers) * own.cells
        self.mixture_chunk_rows = max(
            min(self.chunk_rows, 4 * _CHUNK_FLOATS // (components + 1)), 1
        )
        if self._transformed:
            self.chunk_rows = self.mixture_chunk_rows
        self.floats_per_row = program.cells + floats
        self.floats_per_draw = 6 * self._elimination.longest_sum + len(variables)
        self.floats_per_draw += own.floats_per_draw
        nodes = len(observed) + len(open_nodes)
        self.nbytes = self._elimination.nbytes + own.nbytes + 500 * nodes + 3000

    @property
    def _pass_cost(self) -> PassCost:
        if self._known_cost is None:
            network, purpose = self._network, self.purpose
            self._known_cost = PassCost(
                network,
                self._elimination,
                self._own.terms,
                [network.cpds[name] for name in self._observed],
                purpose.hidden,
                purpose.targets,
                self._own.floats_per_row,
                self._table_cells,
                len(self._tabled) - len(purpose.absent.intersection(self._tabled)),
            )
        return self._known_cost

    def pass_cost(
        self, like: Batch, rows: int, kind: Pass = Pass.SUMS, draws: int = 0, mixtures: bool = False
    ) -> Cost:
        """Of one pass over so many rows. like: rows that lack about as many cells."""
        cost = self._pass_cost.of(kind, like, rows, draws)
        if (mixtures or self._transformed) and self._mixture_floats:
            floats = rows * self._mixture_floats
            held = 8 * floats + 150 * rows * self._own.cells
            return Cost(1.5 * cost.seconds + 30 * NS * floats, cost.memory + held)
        return cost + Cost(memory=8 * draws * self.floats_per_draw) if draws else cost

    def cost_of(
        self, like: Batch, rows: int, kind: Pass = Pass.SUMS, mixtures: bool = False
    ) -> Cost:
        """Of any number of rows, in chunks."""
        at_once = self.mixture_chunk_rows if mixtures else self.chunk_rows
        if rows <= at_once:
            return self.pass_cost(like, rows, kind, 0, mixtures)
        chunks = -(-rows // at_once)
        return on_threads(self.pass_cost(like, -(-rows // chunks), kind, 0, mixtures), chunks)

    def _afford(self, batch: Batch, kind: Pass, draws: int = 0, mixtures: bool = False) -> None:
        if is_limited():
            afford(self.pass_cost(batch, batch.rows, kind, draws, mixtures), TOO_WIDE)

    def tables(self, network: Network) -> Floats:
        """The parameters that the elimination reads, which every chunk of rows shares."""
        parts, cpds = [], network.cpds
        for name in self._tabled:
            if (table := (cpd := cpds[name]).table) is not None:
                parts.append(table.p.ravel())
            else:
                parts += [factor.p for factor in cpd.factors or ()]
        return np.concatenate(parts) if parts else np.empty(0)

    @property
    def _spans(self) -> dict[str, list[slice]]:
        """Where each node's tables lie in `tables`."""
        if self._known_spans is None:
            spans, end = {}, 0
            for name in self._tabled:
                table = (cpd := self._network.cpds[name]).table
                sizes = [len(f.p) for f in cpd.factors or ()] if table is None else [table.p.size]
                spans[name] = [slice(end, end := end + size) for size in sizes]
            self._known_spans = spans
        return self._known_spans

    def log_tables(self, network: Network) -> Floats:
        """A table that was made from logarithms, as a logistic node's is, may have lost some."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.tables(network))
        for name, (span, *more) in self._spans.items():
            cpd = network.cpds[name]
            if not more and cpd.table is None and logs[span].min() < _LEAST_LOG:
                [factor] = cpd.factors or ()
                logs[span] = cpd.log_density(Layout(factor.variables).every_row())
        return logs

    def beliefs(
        self,
        network: Network,
        tables: Floats,
        batch: Batch,
        soft: Mapping[str, Floats],
        mixtures: bool = False,
    ) -> Beliefs:
        self._afford(batch := batch.with_companions(), Pass.SUMS, 0, mixtures)
        weights = _ONE_ROW if batch.rows == 1 else np.ones(batch.rows)
        log_p, posterior = self._run(network, tables, batch, soft, weights, None)
        if np.count_nonzero(impossible := log_p == -np.inf):
            posterior[:, impossible] = 0
        found: dict[str, Floats] = {}
        at = self._own.cells if self._watch_given else 0
        for target in self._targets:
            cells, at = posterior[at : at + target.size], at + target.size
            if np.count_nonzero(totals := np.add.reduce(cells)) < len(totals):
                totals[totals == 0] = 1.0
            found[target.name] = cells / totals
        whole: dict[str, NormalMixture] = {}
        for name in self._observed_targets:
            values = np.where(log_p > -np.inf, batch.column(name), 0.0)
            found[name] = np.stack([values, np.zeros(batch.rows)])
            whole |= {name: NormalMixture.certain(values)} if mixtures else {}
        for term in (*self._own.linked, *self._own.densities) if self._watch_given else ():
            asked = self.purpose.targets
            if names := [n.name for n in term.nodes if n.name in asked and n.name not in found]:
                of_cells = posterior[self._own.cells_of[term]]
                assert isinstance(term, LinkedGaussians | Completions)
                if plain := isinstance(term, LinkedGaussians) and not self._transformed:
                    moments = term.moments(network.cpds, batch, of_cells)
                    found |= {name: moments[name] for name in names}
                if mixtures or not plain:
                    own = term.mixtures(network.cpds, batch, of_cells, names)
                    found |= {} if plain else moments_in_own_units(batch, own, log_p)
                    whole |= with_observed(batch, own) if mixtures else {}
        return Beliefs(log_p, {name: found[name] for name in self.purpose.targets}, mixtures=whole)

    def expectations(
        self, network: Network, tables: Floats, batch: Batch, families: Mapping[str, AnyFamily]
    ) -> tuple[Floats, dict[str, Any]]:
        """Each row's log-likelihood, and the expected statistics of each of `families`."""
        self._afford(batch := batch.with_companions(), Pass.COUNTS)
        counts = np.zeros(self._table_cells)
        log_p, posterior = self._run(network, tables, batch, {}, batch.row_weights, counts)
        found = {n: families[n].summarise(batch) for n in self._observed if n in families}
        for name, spans in self._spans.items():
            if name in families:
                own = [counts[span] for span in spans]
                found[name] = families[name].from_counts(network.cpds[name], own)
        for terms, cells in self._own.groups:
            for term in terms:
                found |= term.statistics(network.cpds, batch, posterior[cells], families)
        return log_p, {name: found[name] for name in families}

    def counts(
        self, network: Network, tables: Floats, batch: Batch, soft: Mapping[str, Floats]
    ) -> tuple[Floats, Floats, dict[str, Floats]]:
        """Each row's log-likelihood, its targets' posteriors times its weight, and tables' counts.

        For a network of tables alone. soft: (states, N), a likelihood for each row.
        """
        counts = np.zeros(self._table_cells)
        log_p, posterior = self._run(network, tables, batch, soft, batch.row_weights, counts)
        return log_p, posterior, {name: counts[span] for name, [span] in self._spans.items()}

    def label_conditionals(
        self, network: Network, tables: Floats, batch: Batch, names: Collection[str]
    ) -> dict[str, Floats]:
        """(states, N) for the discrete targets `names`: ln P(row, with that state in the cell).

        Unless the row is impossible, ln P(row) is taken off. This is the derivative by the
        cell's evidence, so one reverse pass serves every cell.
        """
        self._afford(batch := batch.with_companions(), Pass.SUMS)
        blanked = replace(batch, codes=batch.codes.copy())
        blanked.codes[[batch.layout.slots[name] for name in names]] = MISSING
        known, given = self._given_logs(network, blanked, {})
        ones, logs = np.ones(batch.rows), partial(self.log_tables, network)
        log_p, slopes = self._elimination.run(tables, batch.codes, given, ones, None, logs, True)
        impossible = known + log_p == -np.inf
        slopes[:, impossible] += known[impossible]
        found, at = {}, self._own.cells if self._watch_given else 0
        for target in self._targets:
            found[target.name], at = slopes[at : at + target.size], at + target.size
        return {name: found[name] for name in names}

    def number_conditionals(self, network: Network, batch: Batch) -> dict[str, Floats]:
        """(4, N) for each hidden continuous target, as in `LinkedGaussians.conditionals`."""
        self._afford(batch := batch.with_companions(), Pass.CONDITIONALS)
        known, given = self._given_logs(network, batch, {})
        # A state that one outlying number rules out may be the likeliest without it.
        log_p, slopes = self._elimination.run_in_logs(
            self.log_tables(network), batch.codes, given, np.ones(batch.rows), slopes=True
        )
        logs = np.where(known + log_p > -np.inf, slopes[: len(given)] + given, -np.inf)
        found: dict[str, Floats] = {}
        asked = set(self.purpose.targets)
        for term in self._own.linked:
            if names := [node.name for node in term.nodes if node.name in asked]:
                own = term.conditionals(network.cpds, batch, logs[self._own.cells_of[term]], names)
                found |= zip(names, own.swapaxes(0, 1), strict=True)
        return found

    def best(
        self, network: Network, batch: Batch, soft: Mapping[str, Floats] | None = None
    ) -> tuple[Floats, Batch]:
        """Each row with its most probable discrete states filled in, and its log-probability."""
        self._afford(batch := batch.with_companions(), Pass.BEST)
        known, given = self._given_logs(network, batch, soft or {})
        log_p, codes = tracing.best(self._elimination, self.log_tables(network), batch.codes, given)
        return known + log_p, replace(batch, codes=codes, values=batch.values.copy())

    def draws(
        self, network: Network, batch: Batch, origins: Ints, uniforms: tracing.Uniforms
    ) -> tuple[Floats, Batch]:
        """Each row's log-probability, and the rows `origins` with their missing cells drawn.

        Cells that the plan leaves out, because no evidence lies below them, stay missing.
        """
        self._afford(batch := batch.with_companions(), Pass.DRAWS, len(origins))
        known, given = self._given_logs(network, batch, {})
        tables, logs = self.tables(network), partial(self.log_tables, network)
        log_p, codes = tracing.draws(
            self._elimination, tables, logs, batch.codes, given, origins, uniforms
        )
        drawn = Batch(batch.layout, codes, batch.values.take(origins, 1))
        for term in self._own.linked:
            term.draw(network.cpds, drawn, origins, uniforms)
        return known + log_p, drawn

    def _run(
        self,
        network: Network,
        tables: Floats,
        batch: Batch,
        soft: Mapping[str, Floats],
        weights: Floats,
        counts: Floats | None,
    ) -> tuple[Floats, Floats]:
        known, given = self._given_logs(network, batch, soft)
        logs = partial(self.log_tables, network)
        log_p, posterior = self._elimination.run(tables, batch.codes, given, weights, counts, logs)
        return known + log_p, posterior

    def _given_logs(
        self, network: Network, batch: Batch, soft: Mapping[str, Floats]
    ) -> tuple[Floats, Floats]:
        """What each row has outside the elimination, and the factors that it brings into it.

        A row in which anything overflowed has NaN outside it, for the caller to refuse.
        """
        known, given = np.zeros(batch.rows), np.zeros((self._own.cells, batch.rows))
        if self._only_tables:  # Nothing can overflow.
            self._look_up(network, batch, known)
            return known, given
        with np.errstate(over="ignore", invalid="ignore"):
            self._look_up(network, batch, known)
            self._own.add_logs(network.cpds, batch, soft, known, given)
        if not (given.max(initial=0) < np.inf and known.max(initial=0) < np.inf):
            lost = ~((given < np.inf).all(0) & (known < np.inf))
            known[lost], given[:, lost] = np.nan, 0.0
        return known, given

    def _look_up(self, network: Network, batch: Batch, logs: Floats) -> None:
        for name in self._observed:
            network.cpds[name].add_log_density(batch, logs)


def _relevant(
    numbering: Numbering, purpose: Purpose, hidden: Flags, among: frozenset[str] | None
) -> tuple[Ints, Ints]:
    """The nodes whose family is observed, and the others. Barren ones are left out if they may."""
    absent = frozenset() if purpose.learning or purpose.maximising else purpose.absent
    flags = hidden if absent is purpose.hidden else numbering.flags(absent)
    observed, open_nodes = numbering.relevant(hidden, flags, purpose.targets + purpose.soft)
    if among:
        counted = numbering.flags(among)
        return observed[counted[observed]], open_nodes[counted[open_nodes]]
    return observed, open_nodes


def _terms(network: Network, names: Sequence[str], purpose: Purpose) -> list[Term]:
    """For the nodes with a hidden member that do not enter as tables."""
    nodes, cpds = [network.nodes[name] for name in names], network.cpds
    _require_observed_numbers(network, nodes, purpose)
    linear = [node for node in nodes if cpds[node.name].linear_in_scores]
    terms = [*gaussian_terms(linear, purpose.hidden, purpose.targets)]
    for node in nodes:
        if not cpds[node.name].linear_in_scores:
            checkpoint()
            terms.append(Completions([node], purpose.hidden))
    return terms


def required(plan: Plan | NotExact) -> Plan:
    """The plan, for work that nothing approximate can stand in for."""
    if isinstance(plan, NotExact):
        raise plan.anew()
    return plan


def _require_observed_numbers(network: Network, nodes: Sequence[Node], purpose: Purpose) -> None:
    """A missing number is integrated out only among linear Gaussians, or if nothing needs it."""
    needed = {parent.name for node in nodes for parent in node.continuous_parents}
    asked = (name for name in purpose.targets if not network.cpds[name].has_normal_scores)
    needed.update(asked)
    for node in nodes:
        cpd = network.cpds[node.name]
        if cpd.linear_in_scores:
            continue
        missing = [
            parent.name for parent in cpd.continuous_parents if parent.name in purpose.hidden
        ]
        if missing:
            why = f"its continuous parent {quoted(missing[0])}"
        elif not cpd.variable.discrete and node.name in purpose.hidden and node.name in needed:
            why = "it"
        else:
            continue
        raise NotExact(
            "no_exact_method",
            f"The {node.family} node {quoted(node.name)} has no exact answer while {why} is "
            "missing.",
            node=node.name,
        )


def gaussian_terms(
    nodes: Iterable[Node], hidden: frozenset[str], targets: Sequence[str]
) -> Iterator[Term]:
    """One term for each set of linear Gaussians that hidden values link."""
    groups: dict[str, list[tuple[int, Node]]] = {}
    for at, node in enumerate(nodes):
        own = groups[node.name] = [(at, node)]
        for parent in node.continuous_parents:
            if parent.name in hidden and (other := groups[parent.name]) is not own:
                own, other = sorted((own, other), key=len, reverse=True)
                own += other
                groups |= {member.name: own for _, member in other}
    for group in {id(group): group for group in groups.values()}.values():
        members = [node for _, node in sorted(group, key=lambda entry: entry[0])]
        alone = len(members) == 1 and not (members[0].name in targets and members[0].name in hidden)
        yield (LoneGaussian if alone else LinkedGaussians)(members, hidden)
