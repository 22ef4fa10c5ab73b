"""The families of an iterative fit, each kept from the spreads of zero that its rows allow."""

from engine.cluster import over_parts
from engine.data import Source
from engine.inference.exact.planning import Statistics, added
from engine.learn.task import Families, Task, summarised


def iterating_families(task: Task, source: Source, guessed: Statistics) -> Families:
    """guessed: the statistics of a sample whose missing cells were filled in."""
    families = {name: f.for_iteration(guessed[name]) for name, f in task.families.items()}
    latent = set(task.latent)
    floored = {
        name: family
        for name, family in families.items()
        if family.has_floor and latent.isdisjoint(family.node.member_names)
    }
    if not floored:
        return families
    observed = None
    for found in over_parts(lambda part: summarised(floored, source[part]), len(source)):
        observed = added(observed, found)
    assert observed is not None
    return families | {name: f.floored_by(observed[name]) for name, f in floored.items()}
