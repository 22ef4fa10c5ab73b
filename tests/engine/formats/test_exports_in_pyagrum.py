"""Another program reads our files as we mean them."""

import numpy as np
from pytest import approx

from engine.formats.assembly import assembled
from engine.formats.draft import FileLimits
from engine.formats.registry import READERS, WRITERS
from tests.engine.formats.peer import needs_pyagrum, pyagrum, saved
from tests.engine.formats.samples import exported, labelled_network


def as_spelled(text, format):
    """The network with the names that stand in the file."""
    draft = READERS[format].read(text, FileLimits())
    draft.notes = None
    return assembled(draft, len(text)).network


@needs_pyagrum
def test_exports_with_awkward_labels_have_the_same_tables_in_pyagrum(tmp_path):
    files = []
    for seed in range(40):
        # pyAgrum has no variables of one state.
        network = labelled_network(np.random.default_rng(seed), least_states=2)
        for format in sorted((READERS.keys() & WRITERS.keys()) - {"dsc"}):  # It has no DSC.
            text = exported(network, format, ["n/a"]).text
            files.append((format, as_spelled(text, format), saved(tmp_path, seed, format, text)))
    loaded = pyagrum("tables", [path for *_, path in files])
    for (format, network, path), tables in zip(files, loaded, strict=True):
        # pyAgrum calls an XDSL node by its caption, so nodes are matched by position.
        ours = {t["names"][0]: cpd for t, cpd in zip(tables, network.cpds.values(), strict=True)}
        for table in tables:
            members = [ours[name].name for name in table["names"]]
            cpd = ours[table["names"][0]]
            assert tuple(table["states"]) == cpd.variable.states, path
            assert sorted(members) == sorted(cpd.member_names), path
            order = list(cpd.members)
            if format in ("uai", "xdsl"):  # pyAgrum 3.3 reverses these formats' parents.
                order[:-1] = order[-2::-1]
            p = cpd.p.reshape([member.size for member in order])
            for cell, value in table["cells"]:
                at = tuple(cell[members.index(member.name)] for member in order)
                assert value == approx(p[at], abs=1e-7), path
