"""Columns that were the index of a DataFrame, or R's row names.

An index repeats after tables are joined or rows are oversampled, and then gives away the class.
"""

import re

from engine.datasets.profiling.tally import Tally
from engine.datasets.reading.raw_table import RawTable

ROW_NUMBERS = "row numbers"
ROW_LABELS = "row labels: the index of a DataFrame"

# What pandas, Dask and readr call an index that had no name.
_INDEX_NAME = re.compile(r"Unnamed: 0(?:\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1")
_NO_NAME = re.compile(r"Unnamed: \d+")
_RESET_NAME = re.compile(r"index|level_0")
_ENOUGH_NUMBERS = 20


def index_columns(table: RawTable) -> set[int]:
    """Those that the file declares or names so, and those without a name in front of the rest."""
    names = table.names
    named = (at for at in range(len(names)) if not is_nameless(table, at))
    by_name = {at for at, name in enumerate(names) if _INDEX_NAME.fullmatch(name)}
    return table.index | by_name | set(range(next(named, 0)))


def is_nameless(table: RawTable, at: int) -> bool:
    return at in table.unnamed or bool(_NO_NAME.fullmatch(table.names[at]))


def was_reset(name: str, at: int, tally: Tally) -> bool:
    """`reset_index` puts row numbers in front, under a name that a measurement may have too."""
    many = tally.different >= max(_ENOUGH_NUMBERS, tally.rows / 10)
    return at < 2 and bool(_RESET_NAME.fullmatch(name)) and many and tally.low >= 0
