"""Which of a graph's independences the rows reject."""

import numpy as np
from scipy.special import chdtrc

from engine.causal.data_based.implications import implied
from engine.cost import Cost, afford, checkpoint
from engine.data import Layout
from engine.errors import Notice, counted, listing
from engine.json_text import Json
from engine.model import Model
from engine.multiple_tests import holm
from engine.questions.causal.identify import diagram_of
from engine.questions.causal.options import CheckGraphOptions
from engine.questions.causal.table import whole_table
from engine.questions.rows.coded_rows import Rows
from engine.structure.constraint_based.mixed import mixed_test


def check_graph(model: Model, rows: Rows, options: CheckGraphOptions) -> Json:
    model.refuse_if_dynamic("`check-graph`", "Ask `evaluate` of it and of a `structure` fit.")
    warnings: list[Notice] = []
    table = whole_table(model, rows, options, warnings)
    diagram, known = diagram_of(model, table.absent), table.layout.by_name
    pairs = len(diagram.order) ** 2 / 2
    afford(
        Cost(pairs * (6e-4 + 3e-7 * table.rows), 500 * pairs + 400 * table.rows),
        "Send fewer rows, or ask a smaller network.",
    )
    tested: list[Json] = []
    for x, y, given in implied(diagram):
        checkpoint()
        own = table.select(Layout(known[name] for name in (x, y, *given)))
        own = own.take(own.observed(own.incomplete)) if own.incomplete else own
        statistic, freedom, size = mixed_test(own, x, y, given)
        if freedom:
            figures = {
                "p_value": chdtrc(freedom, statistic),
                "correlation": size,
                "rows": own.total_weight,
            }
            tested.append({"x": x, "y": y, "given": [*given]} | figures)
    for test, p in zip(
        tested, holm(np.array([own["p_value"] for own in tested])).tolist(), strict=True
    ):
        test["adjusted_p_value"] = p
    rejected = [own for own in tested if own["adjusted_p_value"] <= options.alpha]
    rejected.sort(
        key=lambda own: (own["adjusted_p_value"], -own["correlation"], own["x"], own["y"])
    )
    if not tested:
        message = (
            "The graph implies no independence that these rows can test, so they cannot "
            "contradict it."
        )
        warnings.append(Notice("nothing_to_test", message))
    if absent := sorted(name for name in diagram.hidden if model.network.nodes[name].is_a_column):
        message = (
            f"No row shows {listing(absent)}, so {counted(len(absent), 'node')} counted as latent."
        )
        warnings.append(Notice("absent_columns", message, column=absent[0]))
    if table.incomplete - table.absent:
        message = (
            "Each test used the rows that show all its nodes. Cells that are not missing by "
            "chance can fail a true graph."
        )
        warnings.append(Notice("missing_cells", message))
    return {
        "consistent": not rejected,
        "tested": len(tested),
        "rejections": len(rejected),
        "rejected": rejected[: options.limit],
        "alpha": options.alpha,
        "warnings": warnings,
    }
