"""What pandas notes in the schema of an Arrow table or a Parquet file."""

from typing import NamedTuple

import pyarrow as pa


class PandasMetadata(NamedTuple):
    """The names of the fields that were a DataFrame's index, and of those that were categories."""

    index_fields: frozenset[str]
    categorical: frozenset[str]


def pandas_metadata(schema: pa.Schema) -> PandasMetadata | None:
    """None unless pandas wrote the table."""
    try:
        if not (about := schema.pandas_metadata):
            return None
        # A range is described in place, and has no field.
        index = (name for name in about["index_columns"] if isinstance(name, str))
        categorical = (
            column.get("field_name") or column["name"]
            for column in about["columns"]
            if column.get("pandas_type") == "categorical"
        )
        return PandasMetadata(frozenset(index), frozenset(categorical))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None  # The cells can be read without it.
