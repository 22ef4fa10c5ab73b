"""Arrow's typed values as the labels that the same table would have as text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from engine.datasets.reading.declarations import Declared, of_categories
from engine.datasets.reading.input_file import ReadingContext
from engine.datasets.reading.pandas_metadata import pandas_metadata
from engine.datasets.reading.raw_table import ArrowRows, RawTable, named, positions
from engine.errors import InvalidInput, listing, quoted

_CELLS_PER_BATCH = 2**20
# Making one has pandas register the type, without which Arrow would read only its storage.
_PERIOD = pa.array(pd.PeriodIndex([], freq="D").array).type.extension_name
DAMAGE = pa.ArrowException, OSError, ValueError, LookupError, TypeError
"""What reading a damaged table raises. The last three come from an extension type's metadata."""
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

    categories = {
        at: Categories(context, (chunk.dictionary for chunk in column.chunks), names[at])
        for at, column in enumerate(table.columns)
        if types.is_dictionary(column.type)
    }
    raw = RawTable(names, batches(), {"format": "arrow"}, ".", unnamed, expected_rows=len(table))
    return with_declarations(raw, table.schema, table.column_names, categories)


class Categories:
    """The labels of a column's dictionaries, in order, until they are too many to be states."""

    def __init__(
        self, context: ReadingContext, dictionaries: Iterable[pa.Array], name: str
    ) -> None:
        self._context, self._most, self._name = context, context.limits.max_states, name
        self._labels: dict[str, None] | None = {}
        for dictionary in dictionaries:
            self.add(dictionary)

    def add(self, dictionary: pa.Array) -> None:
        if self._labels is None:
            return
        labels = labels_of(dictionary[: self._most + 1], self._name).to_pylist()
        new = dict.fromkeys(label for label in labels if label not in self._labels)
        few = len(self._labels) + len(new) <= self._most
        if few and self._context.has_room_for_states(len(new), sum(map(len, new))):
            self._labels |= new
        else:
            self._labels = None

    @property
    def declared(self) -> Declared:
        return of_categories(list(self._labels or ()), self._most)


def with_declarations(
    table: RawTable, schema: pa.Schema, fields: Sequence[str], categories: Mapping[int, Categories]
) -> RawTable:
    """fields: the schema's names for the table's columns."""
    if pandas := pandas_metadata(schema):
        for at, field in enumerate(fields):
            if field in pandas.categorical:
                table.declared[at] = Declared("states")
            if field in pandas.index_fields:
                table.index.add(at)
    table.declared |= {at: own.declared for at, own in categories.items()}
    return table


def as_pandas_spells(column: pa.Array) -> pa.Array:
    """Booleans as `True` and `False`, which is how a DataFrame is written as text."""
    if types.is_dictionary(column.type) and types.is_boolean(column.type.value_type):
        return pa.DictionaryArray.from_arrays(column.indices, as_pandas_spells(column.dictionary))
    return pc.if_else(column, "True", "False") if types.is_boolean(column.type) else column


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
        column = _plain(column, name)
    if types.is_duration(column.type):
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        column = pc.divide(counts, _PER_SECOND[column.type.unit])
    try:
        labels = _of_times(column) if types.is_timestamp(column.type) else column.cast(pa.string())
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


def _plain(column: pa.ExtensionArray, name: str) -> pa.Array:
    """Its storage, unless that means nothing alone: a period is stored as a count since 1970."""
    if isinstance(column.type, pa.UuidType):
        return pa.array([own and str(own) for own in column.to_pylist()], pa.string())
    if column.type.extension_name != _PERIOD:
        return column.storage
    try:
        periods = pd.PeriodIndex(column.to_pandas())
        return pa.array(list(map(str, periods)), pa.string(), mask=periods.isna())
    except (ValueError, TypeError, OverflowError):
        message = f"Column {quoted(name)} holds periods that cannot be read. Send them as text."
        raise InvalidInput("not_text", message, column=name) from None


def _of_times(times: pa.Array) -> pa.StringArray:
    """In UTC, which is how they are held, if this system does not know their zone."""
    try:
        return times.cast(pa.string())
    except pa.ArrowInvalid:
        in_utc = times.cast(pa.timestamp(times.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(in_utc, "Z", "")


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
