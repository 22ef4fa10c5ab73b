"""The tests of independence, by name. The first that suits a table is its default."""

from engine.structure.constraint_based.fisher_z import FisherZ
from engine.structure.constraint_based.g_squared import ChiSquared, GSquared
from engine.structure.constraint_based.independence import IndependenceTest
from engine.structure.constraint_based.mixed import Mixed

TESTS: dict[str, type[IndependenceTest]] = {
    "g2": GSquared,
    "chi2": ChiSquared,
    "fisher_z": FisherZ,
    "mixed": Mixed,
}
