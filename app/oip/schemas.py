"""The protocol's documents."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from engine.json_pieces import LongArray
from engine.questions.options import Inference, Target
from engine.shapes import Body, Whole, optional

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip

_HINTS = frozenset({"content_type", "headers", "priority", "timeout", "datatype"})
"""What clients and gateways add by themselves. None of it changes an answer."""


class _Parameters(Body):
    @model_validator(mode="before")
    @classmethod
    def _without_hints(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if name not in _HINTS}


class _WithParameters(Body):
    @field_validator("parameters", mode="before", check_fields=False)
    @classmethod
    def _null_is_empty(cls, given: Any) -> Any:
        return {} if given is None else given


class InputParameters(_Parameters):
    binary_data_size: Whole | None = Field(None, ge=0, description="In place of `data`.")


class Input(_WithParameters):
    """One column."""

    name: str
    shape: list[Annotated[Whole, Field(ge=0)]] = Field(max_length=32)
    datatype: Datatype
    parameters: InputParameters = InputParameters()
    data: list[Any] | None = None

    @field_validator("data", mode="wrap")
    @classmethod
    def _unless_long(cls, data: Any, check: ValidatorFunctionWrapHandler) -> Any:
        """A long array is read only once its shape has been accepted."""
        return data if type(data) is LongArray else check(data)


class OutputParameters(_Parameters):
    binary_data: bool | None = None


class WantedOutput(_WithParameters):
    name: str
    parameters: OutputParameters = OutputParameters()


class RequestParameters(_Parameters, Inference):
    target: Target = None
    explain: bool = False
    binary_data_output: bool = False


class InferRequest(_WithParameters):
    id: str | None = None
    model_name: str | None = Field(None, description="KServe's client repeats it. The URL decides.")
    parameters: RequestParameters = RequestParameters()
    inputs: list[Input] = Field(min_length=1)
    outputs: list[WantedOutput] | None = None


class Tensor(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class Output(Tensor):
    parameters: dict[str, int] | None = optional()
    data: list[str | float | bool | None] | None = optional()


class InferAnswer(BaseModel):
    model_name: str
    model_version: str
    id: str | None = optional()
    parameters: dict[str, str] = Field(description="`target`, `method` and any `warnings`.")
    outputs: list[Output]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: Literal["dagfit"] = "dagfit"
    inputs: list[Tensor]
    outputs: list[Tensor]


class ModelReady(BaseModel):
    name: str
    ready: Literal[True] = True


class ServerMetadata(BaseModel):
    name: Literal["dagfit"] = "dagfit"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class Live(BaseModel):
    live: Literal[True] = True


class Ready(Live):
    ready: Literal[True] = True
