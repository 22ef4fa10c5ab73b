"""A classifier from a raw table."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from engine.classifiers.learner import ClassifierLearner, FittedClassifier
from engine.classifiers.recipe import Algorithm
from engine.cpd.base import Node
from engine.cpd.documents import Label
from engine.cpd.registry import FAMILIES, default_family
from engine.errors import InvalidInput, Notice, quoted
from engine.learn.canonical import CanonicalLearner
from engine.learn.task import Fitted
from engine.reports.classifier import classifier_report
from engine.shapes import Whole
from engine.specs.base import Extras, FitInputs, FitSpec, Prepared
from engine.specs.inputs.columns import Columns
from engine.specs.priors import PriorChoice
from engine.specs.unused import unused_option
from engine.variables import Variable


class ClassifierSpec(FitSpec):
    """Predict `target` from every column that is not ignored or excluded."""

    method: Literal["classifier"]
    target: Label = Field(examples=["Survived"])
    algorithm: Literal["auto"] | Algorithm = Field(
        "auto", description="`auto` chooses among the others by cross-validation."
    )
    k: Whole = Field(2, ge=0, le=8, description="kdb: a column's parents beside the class.")
    prior: PriorChoice | None = Field(None, description="For tables. Default: smoothed.")

    @property
    def predicted(self) -> str:
        return self.target

    def prepare(self, inputs: FitInputs) -> Prepared:
        if self.prior and self.prior.kind == "graph":
            message = "A classifier has no graph of tables, so its prior is `uniform` or `bdeu`."
            raise InvalidInput("unsupported_option", message, option="prior")
        self.refuse_time("`joint`, and ask its `filter`")
        if self.algorithm == "additive":
            self.refuse_intervals("An additive classifier's")
        columns = Columns(self, inputs)
        columns.observations_only = True
        about = inputs.dataset.columns[inputs.dataset.position(self.target, "target")]
        # A few integers are classes, even if their file declares them as numbers.
        name, few = about.name, about.distinct is not None
        columns.add_column(name, "target", discrete=few, may_bin=False)
        columns.add_the_rest()
        variables = list(columns.variables.values())
        most = inputs.limits.max_table_cells
        self._require_sound(variables[0], variables[1:], most)
        task = columns.task_without_edges(self.prior.prior() if self.prior else None)
        source = columns.source(task, used=lambda batch: ~batch.missing(name))
        around = self.prior.around if self.prior else None
        own = ClassifierLearner(
            name, self.algorithm, self.k, most, around, tables_only=self.intervals is True
        )
        notices = [*columns.warnings(source), *self._unused_options()]
        return Prepared(task, source, CanonicalLearner(own), notices, _extras, target=name)

    def _unused_options(self) -> Iterator[Notice]:
        unused = {
            "k": self.k != ClassifierSpec.model_fields["k"].default
            and self.algorithm not in ("auto", "kdb"),
            "prior": self.prior is not None and self.algorithm == "additive",
        }
        for option in filter(unused.get, unused):
            yield unused_option(option, f"on the algorithm {quoted(self.algorithm)}")

    def _require_sound(self, target: Variable, features: list[Variable], most: int) -> None:
        name = quoted(target.name)
        if not target.discrete:
            raise InvalidInput(
                "not_discrete",
                f"The target {name} is continuous. Cut it into classes with `discretize.cuts`, "
                "or make each of its numbers a class with `kinds`.",
                node=target.name,
                option="target",
            )
        if target.size < 2:
            message = f"The target {name} is {quoted(target.states[0])} in every row."
            raise InvalidInput(
                "constant_target",
                message + " A classifier needs two classes.",
                node=target.name,
                option="target",
            )
        if not features:
            message = f"No column is left to predict {name} from. `include` puts ignored ones back."
            raise InvalidInput("no_columns", message, option="include")
        if self.algorithm in FAMILIES:
            FAMILIES[self.algorithm].check(Node(target, tuple(features), self.algorithm), most)
        else:
            widest = max(features, key=lambda variable: variable.size)
            if widest.discrete:
                FAMILIES[default_family(widest)].check(Node(widest, (target,)), most)


def _extras(fitted: Fitted) -> Extras:
    assert isinstance(fitted, FittedClassifier)
    return Extras({}, classifier_report(fitted))
