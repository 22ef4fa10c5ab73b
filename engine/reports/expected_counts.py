"""Which counts of a model from the first release are expected ones. It did not say."""

from dataclasses import replace

import numpy as np

from engine.cpd.base import CPD
from engine.cpd.posterior.uncertainty import Uncertainty
from engine.network import Network
from engine.reports.report import Report


def with_expected_counts_marked(network: Network, report: Report) -> Network:
    """So that no interval takes them for data. A later model marks its own, and is not changed."""
    if report.training is not None:
        return network
    method, request = report.fit.method, report.lineage.request or {}
    hidden = {n for n, node in network.nodes.items() if node.options.latent}
    hidden |= {node.options.missingness_of or "" for node in network.nodes.values()}
    filled = any(notice.code == "fitted_on_filled_rows" for notice in report.warnings)
    iterative = method in ("em", "sgd") or request.get("missing") == "em"
    explained = request.get("weights") or request.get("decay", 1) != 1

    def expected(cpd: CPD) -> bool:
        if filled or not hidden.isdisjoint(cpd.member_names):
            return True
        if cpd.table is None:
            # A search fits a Gaussian under a prior unless it has to run EM.
            return iterative or (
                method == "structure" and bool(report.fit.prior) and not cpd.has_posterior
            )
        fractions = np.abs(cpd.statistics - np.round(cpd.statistics)).max() > 1e-9
        return fractions and (iterative or (method in ("structure", "update") and not explained))

    marked = {
        name: replace(cpd, uncertainty=Uncertainty())
        for name, cpd in network.cpds.items()
        if cpd.uncertainty is None and cpd.statistics is not None and expected(cpd)
    }
    return network.with_cpds(marked) if marked else network
