"""A job of each method: the engine's specification, and the stored things that it names."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from app.models.schemas import Name, Reference, VersionReference
from engine.datasets.joining.join import MOST_DATASETS
from engine.formats.document import GraphDocument
from engine.specs.base import FitSpec
from engine.specs.classifier import ClassifierSpec
from engine.specs.joint import JointSpec
from engine.specs.parameters import BayesianSpec, EmSpec, MleSpec, SgdSpec
from engine.specs.regressor import RegressorSpec
from engine.specs.structure import StructureSpec
from engine.specs.update import UpdateSpec


def _kind_of_graph(value: Any) -> str:
    if isinstance(value, str):
        return "<id>"
    named = isinstance(value, dict) and "model" in value
    return "<version>" if named or isinstance(value, VersionReference) else "<document>"


GraphChoice = Annotated[
    Annotated[GraphDocument, Tag("<document>")]
    | Annotated[str, Tag("<id>")]
    | Annotated[VersionReference, Tag("<version>")],
    Discriminator(_kind_of_graph),
    Field(description="A document, a stored graph's id, or a model's version."),
]


Datasets = Annotated[
    Annotated[str, Tag("<id>")]
    | Annotated[list[str], Field(min_length=1, max_length=MOST_DATASETS), Tag("<ids>")],
    Discriminator(lambda value: "<ids>" if isinstance(value, list) else "<id>"),
    Field(description="A dataset's id, or a list of ids, whose rows are one table in that order."),
]


class JobFields(FitSpec):
    model: Name = Field(description="The result is this model's next version.")
    dataset: Datasets

    @property
    def dataset_ids(self) -> list[str]:
        return [self.dataset] if isinstance(self.dataset, str) else self.dataset


class MleJob(MleSpec, JobFields):
    __doc__ = MleSpec.__doc__
    graph: GraphChoice  # type: ignore[assignment]


class BayesianJob(BayesianSpec, JobFields):
    __doc__ = BayesianSpec.__doc__
    graph: GraphChoice  # type: ignore[assignment]


class EmJob(EmSpec, JobFields):
    __doc__ = EmSpec.__doc__
    graph: GraphChoice  # type: ignore[assignment]


class SgdJob(SgdSpec, JobFields):
    __doc__ = SgdSpec.__doc__
    graph: GraphChoice  # type: ignore[assignment]


class StructureJob(StructureSpec, JobFields):
    __doc__ = StructureSpec.__doc__
    graph: GraphChoice | None = Field(None, description="The graph to start from.")  # type: ignore[assignment]


class ClassifierJob(ClassifierSpec, JobFields):
    __doc__ = ClassifierSpec.__doc__


class RegressorJob(RegressorSpec, JobFields):
    __doc__ = RegressorSpec.__doc__


class JointJob(JointSpec, JobFields):
    __doc__ = JointSpec.__doc__


class UpdateJob(UpdateSpec, JobFields):
    """New rows on top of a version of `model`. It keeps that version's graph and prior."""

    base: Reference = Field("latest", description="Looked up when the job is submitted.")
