"""Every setting. Each is a `DAGFIT_*` environment variable; some are also flags."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app import sizing
from engine.limits import MIB, Limits
from engine.machine import CORES, MEMORY
from engine.variables import MOST_STATES


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return value.lower().replace(",", " ").split()
    return value


def _origin(text: str) -> str:
    if not re.fullmatch(r"https?://[^/*?#@]+/?", text):
        raise ValueError(f"{text!r} is not an origin such as https://grafana.example.org:3000")
    return text.removesuffix("/")


def _unless_injected(value: Any) -> Any:
    """Kubernetes and Docker's links set NAME_PORT=tcp://… for each service, such as `dagfit`."""
    if isinstance(value, str) and value.startswith(("tcp://", "udp://", "sctp://")):
        raise PydanticUseDefault
    return value


def _request_memory(settings: dict[str, Any]) -> int:
    return sizing.request_memory_bytes(MEMORY, settings["model_cache_bytes"], settings["worker"])


def _job_memory(settings: dict[str, Any]) -> int:
    for_questions = settings["model_cache_bytes"] + settings["request_memory_bytes"]
    return sizing.job_memory_bytes(MEMORY, for_questions)


NotInjected = BeforeValidator(_unless_injected)
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)]
Origins = Annotated[
    tuple[Annotated[str, AfterValidator(_origin)], ...], NoDecode, BeforeValidator(_listed)
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DAGFIT_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, NotInjected] = Field(8000, ge=0, le=65535)
    data_dir: Path = Path("dagfit-data")
    database_url: str | None = Field(None, repr=False)
    storage_url: str | None = Field(None, repr=False)
    storage_cache_bytes: PositiveInt = 8192 * MIB
    demo: bool = False
    log_format: Literal["auto", "json", "text"] = "auto"
    log_requests: bool = True

    no_auth: bool = False
    allowed_hosts: Names = ()
    cors_origins: Origins = ()
    session_seconds: int = Field(7 * 86_400, ge=1, le=400 * 86_400)

    worker: bool = True
    health_port: Annotated[int | None, NotInjected] = Field(None, ge=0, le=65535)
    job_slots: PositiveInt = min(CORES, 4)
    lease_seconds: float = Field(15, ge=1, le=86_400)
    drain_seconds: float = Field(8, ge=0, le=86_400)
    dask_scheduler: str | None = Field(None, pattern=r"^((tcp|tls)://)?[^/\s]+:[0-9]{1,5}$")
    dask_wait_seconds: float = Field(60, gt=0, le=86_400)
    job_retention_seconds: float | None = Field(None, ge=60, le=1e10)
    max_queued_jobs: PositiveInt = 10_000
    max_job_seconds: float = Field(86_400, gt=0, le=1e7)

    max_connections: int = Field(1024, ge=16, le=100_000)
    max_url_bytes: int = Field(65_535, ge=1024, le=65_535)
    max_header_bytes: int = Field(2**15, ge=1024, le=MIB)
    max_headers: int = Field(100, ge=16, le=10_000)
    max_head_seconds: float = Field(20, gt=0, le=86_400)
    max_idle_seconds: float = Field(75, gt=0, le=86_400)
    max_stall_seconds: float = Field(60, gt=0, le=86_400)
    min_body_bytes_per_second: PositiveInt = 1024
    max_linger_seconds: float = Field(30, ge=0, le=86_400)
    max_unsent_bytes: int = Field(64 * MIB, ge=4 * MIB)

    max_requests_per_second: float = Field(10_000, ge=0.001, le=1e9)
    heavy_request_slots: int = Field(min(2 * CORES, 16), ge=1, le=32)
    max_question_seconds: float = Field(120, gt=0, le=1e7)
    max_stream_seconds: float = Field(3600, gt=0, le=1e7)
    max_wait_seconds: float = Field(300, ge=0, le=1e7)
    max_answer_bytes: PositiveInt = 2048 * MIB
    max_fields_bytes: int = Field(2**14, ge=1024, le=2**16)
    max_upload_bytes: PositiveInt = Limits.max_upload_bytes
    max_json_bytes: PositiveInt = Limits.max_json_bytes
    max_json_depth: int = Field(Limits.max_json_depth, ge=16, le=200)
    max_row_length: PositiveInt = Limits.max_row_length
    max_stored_per_upload_byte: PositiveInt = Limits.max_stored_per_upload_byte
    max_seconds_per_upload_mib: PositiveInt = Limits.max_seconds_per_upload_mib
    max_columns: PositiveInt = Limits.max_columns
    max_states: int = Field(Limits.max_states, ge=2, le=MOST_STATES)
    max_request_rows: PositiveInt = Limits.max_request_rows
    max_table_cells: PositiveInt = Limits.max_table_cells
    max_inference_bytes: PositiveInt = Limits.max_inference_bytes

    # Each default takes from what those above it have left.
    model_cache_bytes: PositiveInt = sizing.model_cache_bytes(MEMORY)
    request_memory_bytes: int = Field(default_factory=_request_memory, ge=64 * MIB)
    max_job_bytes: PositiveInt = Field(default_factory=_job_memory)

    @property
    def bytes_for_all_jobs(self) -> int:
        """What the jobs that run at once may take together."""
        return max(self.max_job_bytes, self._bytes_left_for_jobs())

    def _bytes_left_for_jobs(self) -> int:
        return _job_memory(dict(self))

    @property
    def limits(self) -> Limits:
        return Limits(**{limit.name: getattr(self, limit.name) for limit in fields(Limits)})


class WorkerSettings(Settings):
    """Those of `dagfit worker`, which answers no questions and so leaves its memory to jobs."""

    max_job_bytes: PositiveInt = sizing.job_memory_bytes(MEMORY, for_questions=0)

    def _bytes_left_for_jobs(self) -> int:
        return sizing.job_memory_bytes(MEMORY, for_questions=0)
