"""Every family, by the name that documents give it."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag

from engine.cpd.base import AnyFamily
from engine.cpd.gaussian import GaussianDocument, GaussianFamily
from engine.cpd.logistic import LogisticDocument, LogisticFamily
from engine.cpd.neural import NeuralDocument, NeuralFamily
from engine.cpd.noisy_or import NoisyOrDocument, NoisyOrFamily
from engine.cpd.table import TableDocument, TableFamily

FAMILIES: dict[str, type[AnyFamily]] = {
    "table": TableFamily,
    "gaussian": GaussianFamily,
    "logistic": LogisticFamily,
    "noisy_or": NoisyOrFamily,
    "neural": NeuralFamily,
}


def _family_of(cpd: Any) -> str:
    named = cpd.get("family", "table") if isinstance(cpd, dict) else getattr(cpd, "family", "")
    return f"<{named}>"


AnyCpdDocument = Annotated[
    Annotated[TableDocument, Tag("<table>")]
    | Annotated[GaussianDocument, Tag("<gaussian>")]
    | Annotated[LogisticDocument, Tag("<logistic>")]
    | Annotated[NoisyOrDocument, Tag("<noisy_or>")]
    | Annotated[NeuralDocument, Tag("<neural>")],
    Discriminator(
        _family_of,
        custom_error_type="unknown_family",
        custom_error_message=f"a CPD is an object whose family is one of {', '.join(FAMILIES)}",
    ),
]
