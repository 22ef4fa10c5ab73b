"""A CPD's `uncertainty` as JSON, for the stored form and for a network's own file."""

import base64
import hashlib
from dataclasses import replace
from typing import Annotated

import numpy as np
import orjson
from pydantic import Field

from engine.cost import Cost
from engine.cpd.base import CPD
from engine.cpd.documents import Document, Json, Positive
from engine.cpd.posterior.uncertainty import JointShare, Uncertainty
from engine.cpd.sizes import array_bytes
from engine.errors import InvalidInput, Notice, quoted
from engine.lazy_json import LazyObject, joined, whole
from engine.network import Network

_LOADINGS = np.dtype("<f4")


class JointDocument(Document):
    loadings: str = Field(description="Little-endian single-precision numbers, in base64.")
    conditional_variances: list[Positive]
    unidentified: Annotated[int, Field(ge=0)] = 0


class UncertaintyDocument(Document):
    expected: bool = True
    conservative: bool = False
    statistics: list[float] | None = None
    joint: JointDocument | None = None
    stated: list[float] | None = None


class PosteriorDocument(Document):
    """What intervals rest on where counts are expected ones. It is not meant to be edited."""

    digest: str = Field(description="Of the CPDs that it belongs to.")
    nodes: dict[str, UncertaintyDocument]


def uncertainty_document(cpd: CPD) -> Json:
    own = cpd.uncertainty
    assert own is not None
    document: Json = {"expected": own.expected, "conservative": own.conservative}
    if own.expected and cpd.chart:
        document["statistics"] = cpd.chart.flattened(own.statistics).tolist()
    if joint := own.joint:
        document["joint"] = {
            "loadings": base64.b64encode(joint.loadings.astype(_LOADINGS).tobytes()).decode(),
            "conditional_variances": joint.conditional_variances.tolist(),
            "unidentified": joint.unidentified,
        }
    return document | ({} if own.stated is None else {"stated": own.stated.ravel().tolist()})


def with_uncertainty(cpd: CPD, document: UncertaintyDocument) -> CPD:
    """The CPD with its stored uncertainty. Raises `ValueError` if the document does not fit."""
    if cpd.chart_type is None:
        return replace(cpd, uncertainty=Uncertainty())
    statistics, joint, stated = None if document.expected else cpd.statistics, None, None
    if document.statistics is not None:
        statistics = cpd.chart_type.restored(cpd, np.array(document.statistics))
    if document.joint is not None and statistics is not None:
        joint = _joint(document.joint, cpd.chart_type(cpd, statistics).size)
    if document.stated is not None:
        stated = np.reshape(document.stated, (*_parameters(cpd).shape, 2))
    own = Uncertainty(statistics, joint, document.expected, document.conservative, stated)
    return replace(cpd, uncertainty=own)


def _joint(document: JointDocument, steps: int) -> JointShare:
    loadings = np.frombuffer(base64.b64decode(document.loadings, validate=True), _LOADINGS)
    if not np.isfinite(loadings).all() or not loadings.size:
        raise ValueError("its loadings are not finite numbers")
    variances = np.reshape(document.conditional_variances, steps)
    return JointShare(loadings.reshape(steps, -1), variances, document.unidentified)


def _parameters(cpd: CPD) -> np.ndarray:
    if cpd.table:
        return cpd.table.p
    return cpd.linear_gaussian.parameters if cpd.linear_gaussian else np.empty(0)


def _digest(network: Network) -> str:
    digest = hashlib.sha256()
    for _, cpd in sorted(network.cpds.items()):
        members = [(member.name, member.states) for member in cpd.members]
        # Adding zero turns −0 into 0, as some JSON writers do.
        digest.update(orjson.dumps(members) + (_parameters(cpd) + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def posterior_field(network: Network) -> Json:
    """What a file of the network holds beside its document, so that it keeps its intervals."""
    return whole(lazy_posterior_field(network))


def lazy_posterior_field(network: Network) -> LazyObject:
    if not (known := _with_known_posterior(network)):
        return LazyObject([])
    nodes = LazyObject({cpd.name: uncertainty_document(cpd)} for cpd in known)
    return LazyObject([{"posterior": joined({"digest": _digest(network)}, {"nodes": nodes})}])


def posterior_cost(network: Network) -> Cost:
    cost = Cost()
    for size in (array_bytes(cpd.uncertainty) for cpd in _with_known_posterior(network)):
        cost = cost.then(Cost(1e-8 * size, 10 * size, 2 * size))
    return cost


def _with_known_posterior(network: Network) -> list[CPD]:
    return [cpd for cpd in network.cpds.values() if cpd.uncertainty and cpd.uncertainty.known]


def with_posterior(network: Network, document: PosteriorDocument, notices: list[Notice]) -> Network:
    if document.digest != _digest(network):
        message = "The CPDs were changed after `posterior` was written, so it was left out."
        notices.append(Notice("posterior_dropped", message, option="posterior"))
        return network
    cpds, widths = {}, set()
    for name, own in document.nodes.items():
        try:
            cpd = cpds[name] = with_uncertainty(network.cpds[name], own)
            if cpd.uncertainty and (joint := cpd.uncertainty.joint):
                widths.add((joint.loadings.shape[1], joint.unidentified))
            if len(widths) > 1:
                raise ValueError("its loadings differ in number from the others'")
        except (KeyError, ValueError):
            message = f"`posterior` does not fit {quoted(name)}. Remove it, or export again."
            raise InvalidInput("invalid_node", message, node=name, option="posterior") from None
    return network.with_cpds(cpds)
