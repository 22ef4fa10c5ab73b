"""Better transforms for single columns, each kept only if it makes the rows clearly likelier.

A flexible transform follows a column's heaps, but it also bends any straight line that the column
has with others. Which matters more differs from column to column.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.data import Batch
from engine.joint.blueprint import Blueprint
from engine.joint.ensemble import Member
from engine.joint.member import Smoothing, with_links_completed
from engine.threads import ordered_map
from engine.transforms.fitting import Column
from engine.transforms.transform import Transform

_DRAWS, _MOST_CELLS = 100_000, 4_000_000
_ROWS_TO_JUDGE = 2500
_OWN_COLUMN = 2.0
"""The weight of a column's own likelihood beside the row's: samples are judged column by column."""
_MOST_JUDGED = 40
"""Other columns are judged by their own values alone."""


class Offer(NamedTuple):
    """A transform that is proposed for a column.

    alone: what it gains for each row in the likelihood of its own column, if that is known.
    """

    transform: Transform
    alone: float = 0.0


def matched_transforms(
    members: Sequence[Member], columns: Mapping[str, Column], seed: int
) -> dict[str, Offer]:
    """Those that would make the members' draws of a column like its own, where they are not."""
    blueprint, found = members[0].mixture.blueprint, {}
    count = min(_DRAWS, _MOST_CELLS // (len(blueprint.numbers) + len(blueprint.labels.variables)))
    rng = np.random.default_rng(seed)
    drawn = np.hstack(
        [own.mixture.scores(own.parameters, count // len(members), rng) for own in members]
    )
    for number, scores in zip(blueprint.numbers, drawn, strict=True):
        assert number.transform is not None
        found[number.name] = Offer(
            *columns[number.name].matched(number.transform, scores[~np.isnan(scores)])
        )
    return found


def with_better_transforms(
    member: Member, offers: Mapping[str, Offer], rows: Batch, smoothing: Smoothing
) -> Blueprint:
    """The member's blueprint, with each offer that gains more than its knots cost, by AIC.

    rows: those that it was fitted on, in an order that has no meaning.
    """
    blueprint, some = member.mixture.blueprint, rows.take(slice(_ROWS_TO_JUDGE))
    offered = {name: offer.transform for name, offer in offers.items()}
    current = {number.name: number.transform for number in blueprint.numbers}
    if not (names := [name for name in current if offered[name] != current[name]]):
        return blueprint

    def likelihood(changed: Sequence[str]) -> float:
        """After one step of EM."""
        own = _with(blueprint, {name: offered[name] for name in changed})
        mixture, scored = member.mixture.over(own), own.scored(some)
        pieces = with_links_completed(own, scored)
        parameters = mixture.maximise(mixture.expect(member.parameters, pieces), smoothing)
        return float(some.row_weights @ (mixture.log_likelihoods(parameters, pieces) + scored.logs))

    judged = names[:_MOST_JUDGED]
    before, *after = ordered_map(likelihood, [[], *([name] for name in judged)])
    share = some.total_weight / rows.total_weight
    better = [
        name
        for name, own in zip(judged, after, strict=True)
        if own - before + _OWN_COLUMN * offers[name].alone * some.total_weight
        > share * _added_knots(offered[name], current[name])
    ]
    return _with(blueprint, {name: offered[name] for name in (*better, *names[_MOST_JUDGED:])})


def _added_knots(offered: Transform, current: Transform | None) -> float:
    """Those among the usual scores. A heap takes two, for one probability."""
    new = np.setdiff1d(offered.values, current.values if current else ())
    return float(np.count_nonzero(abs(offered.continuous_score(new)[0]) < 3) * 0.75)


def _with(blueprint: Blueprint, transforms: Mapping[str, Transform]) -> Blueprint:
    if not transforms:
        return blueprint
    numbers = (replace(v, transform=transforms.get(v.name, v.transform)) for v in blueprint.numbers)
    return replace(blueprint, numbers=tuple(numbers))
