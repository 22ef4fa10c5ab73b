"""A table with missing cells as a search holds it: which cells it shows, and ways to fill the rest.

Equal rows are merged, and rows and states are put in an order that only content decides. So no
draw depends on the order of the rows, the names of labels, or whether a row had copies or a weight.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from engine.arrays import Flags, Ints
from engine.data import MISSING, Batch, Layout, concatenate
from engine.data.cases import as_cases
from engine.data.regimes import Regimes
from engine.inference.exact.planning import Planner
from engine.inference.posterior_sampling import exact_draws
from engine.learn.experiments import by_regime
from engine.network import Network
from engine.steps import Progress, Steps
from engine.structure.scores.sample import Intervened
from engine.variables import Variable

_MOST_DRAWS = 10
_ENOUGH_DRAWS = 20_000
"""A table with fewer rows has each of them filled several times."""
_MOST_COPIES = 200_000
_CELLS_AT_ONCE = 2**21
_WEIGHT = Variable("\0")


@dataclass(frozen=True)
class Filled:
    """Complete rows. origins: (M,), the row of `IncompleteRows.table` that each came from."""

    table: Batch
    intervened: Intervened
    origins: Ints


class IncompleteRows:
    """The rows of a search with missing cells, which it imputes again and again.

    table: the distinct rows, with their regimes, and with each column's states reordered.
    """

    def __init__(self, batch: Batch, intervened: Intervened) -> None:
        table = _in_canonical_order(_merged(replace(batch, regimes=_regimes(intervened))))
        self._given = batch.layout
        self._old_codes = {v.name: _by_first_row(table, v) for v in batch.layout.discrete}
        self.variables = [
            Variable(v.name, tuple(v.states[code] for code in self._old_codes[v.name]))
            if v.discrete
            else v
            for v in batch.variables
        ]
        self.names = [variable.name for variable in self.variables]
        for name, old in self._old_codes.items():
            table.column(name)[:] = np.append(np.argsort(old), MISSING)[table.column(name)]
        self.table = replace(table, layout=Layout(self.variables))
        self._set_in = {
            name: table.regimes.rows_setting(name) for name in intervened if table.regimes
        }

    def as_given(self, filled: Filled) -> Batch:
        """With the states in the order of the batch that was given."""
        batch = filled.table.take(slice(None))
        for name, codes in self._old_codes.items():
            batch.column(name)[:] = codes[batch.column(name)]
        return replace(batch, layout=self._given)

    def counted(self, name: str) -> Flags:
        """(N,): the rows that show a column, where no experiment set it."""
        shown = self.table.observed([name])
        return shown & ~self._set_in[name] if name in self._set_in else shown

    def guessed(self, rng: np.random.Generator) -> Filled:
        """Each row once, with every gap filled from its own column alone."""
        table = self.table.take(slice(None))
        for name in sorted(self.table.incomplete):
            column, missing = table.column(name), self.table.missing(name)
            if not missing.all():
                column[missing] = rng.choice(column[~missing], missing.sum())
            elif size := table.layout.by_name[name].size:
                column[:] = rng.integers(size, size=table.rows)
            else:
                column[:] = rng.normal(size=table.rows)
        return self._from(table, np.arange(table.rows))

    def filled(
        self, network: Network, most_bytes: int, rng: np.random.Generator
    ) -> Steps[Filled | None]:
        """With exact draws from `network`. None if time runs out."""
        complete = self.table.observed(self.table.incomplete)
        places, incomplete = np.flatnonzero(~complete), self.table.take(~complete)
        copies = _copies(incomplete, self.table.total_weight)
        parts, origins = [replace(self.table, regimes=None).take(complete)], [complete.nonzero()[0]]
        for regime in by_regime(incomplete):
            own, source = copies[regime.rows], regime.mutilated(network)
            if not (
                drawn := (yield from drawn_completions(source, regime.batch, own, most_bytes, rng))
            ):
                return None
            parts.append(drawn)
            origins.append(places[regime.rows].repeat(own))
        return self._from(concatenate(parts), np.concatenate(origins))

    def _from(self, table: Batch, origins: Ints) -> Filled:
        intervened = {name: flags[origins] for name, flags in self._set_in.items()}
        return Filled(replace(table, regimes=None), intervened, origins)


def _regimes(intervened: Intervened) -> Regimes | None:
    if not (names := sorted(intervened)):
        return None
    flags = np.column_stack([intervened[name] for name in names])
    patterns, which = np.unique(flags, axis=0, return_inverse=True)
    return Regimes(tuple(frozenset(compress(names, pattern)) for pattern in patterns), which)


def _merged(batch: Batch) -> Batch:
    """Each distinct row once, with the weight of all its copies."""
    # Adding zero drops the sign of −0, and a NaN has many spellings.
    parts = [batch.codes, np.where(np.isnan(batch.values), np.nan, batch.values + 0.0)]
    parts += [batch.regimes.of_rows[None]] if batch.regimes else []
    cells = np.hstack([np.ascontiguousarray(part.T).view(np.uint8) for part in parts if len(part)])
    _, firsts, which = np.unique(
        cells.view(f"V{cells.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    rising = np.argsort(batch.row_weights)
    weights = np.bincount(which[rising], batch.row_weights[rising])
    return batch.take(firsts).weighted(weights.astype(np.float64))


def _in_canonical_order(distinct: Batch) -> Batch:
    """The weights travel as a column, so that no row is written out as its cases."""
    rows = distinct.select(Layout([*distinct.variables, _WEIGHT])).weighted(None)
    rows.column(_WEIGHT.name)[:] = distinct.row_weights
    rows = as_cases([rows])[0]
    return rows.select(distinct.layout).weighted(rows.column(_WEIGHT.name).astype(np.float64))


def _by_first_row(table: Batch, variable: Variable) -> Ints:
    """A column's codes in the order in which they occur, and then those that do not."""
    codes = np.append(table.column(variable.name), np.arange(variable.size))
    return np.argsort(np.unique(codes[codes >= 0], return_index=True)[1])


def drawn_completions(
    network: Network, batch: Batch, copies: Ints, most_bytes: int, rng: np.random.Generator
) -> Steps[Batch | None]:
    """Row i `copies[i]` times over, each filled apart and with an equal share of its weight.

    None if time runs out.
    """
    planner = Planner(network, most_bytes)
    parts: list[Batch] = []
    chunk_of = copies.cumsum() * len(batch.variables) // _CELLS_AT_ONCE
    for rows in np.split(np.arange(batch.rows), np.flatnonzero(np.diff(chunk_of)) + 1):
        if parts and (yield Progress(len(parts), phase="filling cells")):
            return None
        shares = batch.take(rows).weighted(batch.row_weights[rows] / copies[rows].clip(1))
        parts.append(exact_draws(network, planner, shares, copies[rows], rng, stratified=True))
    return concatenate(parts)


def _copies(incomplete: Batch, total_weight: float) -> Ints:
    """(N,): how often each row is filled. A row that stands for many is filled more often."""
    draws = min(max(_ENOUGH_DRAWS // total_weight, 1.0), _MOST_DRAWS)
    draws = min(draws, max(_MOST_COPIES, incomplete.rows) / incomplete.total_weight)
    return np.ceil(incomplete.row_weights * draws).astype(np.int64)
