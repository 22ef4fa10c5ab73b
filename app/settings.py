"""Every setting. Each is a `DAGFIT_*` environment variable; some are also flags."""

from pathlib import Path

from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from engine.threads import CORES
from engine.variables import MOST_STATES

MIB = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DAGFIT_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = Path("dagfit-data")
    database_url: str | None = Field(None, repr=False)
    demo: bool = False
    job_slots: PositiveInt = min(CORES, 4)

    max_upload_bytes: PositiveInt = 4096 * MIB
    max_json_bytes: PositiveInt = 256 * MIB
    max_columns: PositiveInt = 20_000
    max_states: int = Field(10_000, ge=2, le=MOST_STATES)
    max_request_rows: PositiveInt = 1_000_000
    max_table_cells: PositiveInt = 1_000_000
    max_inference_bytes: PositiveInt = 512 * MIB
    model_cache_bytes: PositiveInt = 256 * MIB
