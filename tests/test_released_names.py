"""Every Python name that a released manual mentions can be imported from where it was."""

from pkgutil import resolve_name

import pytest

NAMES = """
app.main app.datasets.ingest app.db.tables app.jobs.methods app.jobs.service app.jobs.work
app.models.loaded app.queries engine.classifiers engine.kernels engine.data:Batch
engine.cpd.base:CPD.factors engine.cpd.base:Family engine.cpd.gradient:GradientFamily
engine.cpd.registry:FAMILIES engine.formats.draft:Draft engine.formats.registry:FORMATS
engine.inference.answers:infer engine.learn.task:Task engine.network:Network
engine.structure.problem:Problem engine.structure.search:ALGORITHMS
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_it_is_there(name):
    assert resolve_name(name)
