"""Arrow's typed values as the labels that the same table would have as text."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from engine.datasets.reading.input_file import ReadingContext
from engine.datasets.reading.raw_table import ArrowRows, RawTable, named, positions
from engine.errors import InvalidInput, listing, quoted

_CELLS_PER_BATCH = 2**20
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def raw_table(table: pa.Table, context: ReadingContext) -> RawTable:
    if nested := [field.name for field in table.schema if is_nested(field.type)]:
        warn_of_nested(nested, context)
        table = table.select([at for at, f in enumerate(table.schema) if not is_nested(f.type)])
    if not (table.num_rows and table.num_columns):
        raise InvalidInput("no_rows", "The table has no rows, or no column of plain values.")
    names, unnamed = named(table.column_names, context)

    def batches() -> Iterator[ArrowRows]:
        for batch in table.to_batches(max(_CELLS_PER_BATCH // len(names), 1)):
            yield pa.table(list(map(labels_of, batch.columns, names)), positions(len(names)))

    return RawTable(names, batches(), {"format": "arrow"}, ".", unnamed)


def is_nested(kind: pa.DataType) -> bool:
    return types.is_nested(kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind)


def warn_of_nested(names: list[str], context: ReadingContext) -> None:
    message = f"Left out {listing(names)}, because a cell cannot hold a list or an object."
    context.warn("nested_columns", message, column=names[0])


def labels_of(column: pa.Array, name: str) -> pa.StringArray:
    """An empty label stands for a null."""
    if types.is_dictionary(column.type):
        return labels_of(column.dictionary, name).take(column.indices).fill_null("")
    if isinstance(column, pa.ExtensionArray):
        uuids = isinstance(column.type, pa.UuidType)
        column = pa.array([u and str(u) for u in column.to_pylist()]) if uuids else column.storage
    if types.is_duration(column.type):
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        column = pc.divide(counts, _PER_SECOND[column.type.unit])
    try:
        labels = column.cast(pa.string())
        labels.validate(full=True)
    except pa.ArrowInvalid:
        raise _not_text(name) from None
    if types.is_floating(column.type):
        labels = _of_floats(column.cast(pa.float64()), labels)
    elif types.is_temporal(column.type) or types.is_decimal(column.type):
        labels = pc.replace_substring_regex(labels, r"\.0+($|[Z+-])", r"\1")
    elif not types.is_primitive(column.type) and pc.any(pc.match_substring(labels, "\0")).as_py():
        raise _not_text(name)
    return labels.fill_null("")


def _of_floats(numbers: pa.Array, labels: pa.StringArray) -> pa.StringArray:
    """NaN is how pandas writes a gap, and Arrow gives long whole numbers an exponent."""
    size = pc.abs(numbers)
    long = pc.and_(pc.greater(size, 1e9), pc.less(size, 1e16))
    if pc.any(whole := pc.and_(long, pc.equal(pc.floor(size), size))).as_py():
        labels = pc.if_else(whole, numbers.cast(pa.int64(), safe=False).cast(pa.string()), labels)
    return pc.if_else(pc.is_nan(numbers), "", labels)


def _not_text(name: str) -> InvalidInput:
    return InvalidInput(
        "not_text",
        f"Column {quoted(name)} holds bytes that are not text. Leave it out.",
        column=name,
    )
