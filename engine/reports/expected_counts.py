"""Which counts of a model from the first release are expected ones. It did not say."""

from dataclasses import replace

import numpy as np

from engine.cpd.base import CPD
from engine.cpd.posterior.uncertainty import Uncertainty
from engine.errors import Notice
from engine.network import Network
from engine.reports.report import Report


def with_expected_counts_marked(network: Network, report: Report) -> Network:
    """So that no interval takes them for data. A later model marks its own, and is not changed."""
    if report.training is not None:
        return network
    method, request = report.fit.method, report.lineage.request or {}
    hidden = {name for name, node in network.nodes.items() if node.options.latent}
    hidden |= {node.options.missingness_of or "" for node in network.nodes.values()}
    filled = any(notice.code == "fitted_on_filled_rows" for notice in report.warnings)
    iterative = method in ("em", "sgd") or request.get("missing") == "em"

    def expected(cpd: CPD) -> bool:
        if filled or not hidden.isdisjoint(cpd.member_names):
            return True
        if cpd.table:
            return _fractional(cpd) and (
                iterative or (_may_hold_em(report) and not _weighted(report))
            )
        # A search fits a Gaussian under its prior unless it has to run EM.
        return iterative or (method == "structure" and not cpd.has_posterior)

    marked = {
        name: replace(cpd, uncertainty=Uncertainty())
        for name, cpd in network.cpds.items()
        if cpd.uncertainty is None and cpd.statistics is not None and expected(cpd)
    }
    return network.with_cpds(marked) if marked else network


def doubts(network: Network, report: Report) -> list[Notice]:
    """For intervals, where expected counts cannot be told from weighted ones."""
    if report.training is not None or not _may_hold_em(report):
        return []
    updated = report.fit.method == "update"
    cpds = (cpd for cpd in network.cpds.values() if cpd.has_posterior)
    if not any(_fractional(cpd) if cpd.table else updated for cpd in cpds):
        return []
    message = (
        "An earlier release stored this model, and did not note whether EM filled in missing "
        "cells for it or its base. If so, the intervals are too narrow: fit it again."
    )
    return [Notice("counts_may_be_expected", message, option="intervals")]


def _may_hold_em(report: Report) -> bool:
    return report.fit.method in ("structure", "update")


def _weighted(report: Report) -> bool:
    request = report.lineage.request or {}
    return bool(request.get("weights")) or request.get("decay", 1) != 1


def _fractional(cpd: CPD) -> bool:
    counts = cpd.table.counts if cpd.table else None
    return counts is not None and bool(np.abs(counts - np.round(counts)).max() > 1e-9)
