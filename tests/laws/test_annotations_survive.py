"""A fit that starts from a network keeps that network's layout, display names and comments."""

import pytest

import dagfit
from engine.specs.registry import SPECS
from tests.engine.formats.test_annotations import GENIE

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

DRAWN = dagfit.load(GENIE.encode())
FROM_A_GRAPH = [method for method, spec in SPECS.items() if "graph" in spec.model_fields]


def annotations(model):
    return model.engine_model.network.annotations


@pytest.mark.parametrize("method", FROM_A_GRAPH)
def test_a_refit_and_its_update_keep_them(method):
    rows = DRAWN.sample(40, seed=0)
    refitted = dagfit.fit(rows, method, graph=DRAWN)
    updated = refitted.update(DRAWN.sample(10, seed=1))
    assert annotations(refitted) == annotations(updated) == annotations(DRAWN)


def test_the_title_of_a_state_that_the_data_lacks_is_dropped():
    rows = DRAWN.sample(40, seed=0)
    node = {"name": "Hose", "state_titles": {"ON": "Full on", "burst": "Burst"}}
    fitted = dagfit.fit(rows, "mle", graph={"nodes": [node]})
    assert annotations(fitted).of("Hose").state_titles == {"on": "Full on"}


@pytest.mark.parametrize("suffix", ["json", "dsc", "xdsl"])
def test_a_saved_model_keeps_them(tmp_path, suffix):
    DRAWN.save(path := tmp_path / f"garden.{suffix}")
    loaded = dagfit.load(path)
    assert annotations(loaded) == annotations(DRAWN)
    assert loaded.document["lineage"]["imported"]["format"] == (
        "xdsl" if suffix == "json" else suffix
    )
