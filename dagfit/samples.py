"""The service's sample tables as DataFrames, so that a newcomer needs no file."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from dagfit.frames import plain_fields
from engine.errors import InvalidInput, listing, quoted
from engine.sample_tables import SAMPLE_TABLES
from engine.shapes import Shape, validated


class _Draw(Shape):
    rows: int | None = Field(ge=1, strict=True)
    seed: int | None = Field(ge=0, strict=True)


def sample_table(name: str, *, rows: int | None = None, seed: int | None = None) -> pd.DataFrame:
    """A simulated table: by default the service's own rows, or else others from the same source."""
    if (table := SAMPLE_TABLES.get(name)) is None:
        message = f"There is no sample table {quoted(name)}, only {listing(list(SAMPLE_TABLES))}."
        raise InvalidInput("unknown_sample_table", message)
    draw = validated(_Draw, plain_fields({"rows": rows, "seed": seed}))
    rng = np.random.default_rng(table.seed if draw.seed is None else draw.seed)
    return pa.table(table.draw(rng, draw.rows or table.rows)).to_pandas(date_as_object=False)
