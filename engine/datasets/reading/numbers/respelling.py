"""Numbers as ledgers and East Asian keyboards write them: `(12.5)`, `12.5-` and `１２.５`."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import CodedColumn, Ints
from engine.datasets.reading.numbers.spellings import (
    NUMBER_FORMS,
    Form,
    forms_of,
    in_point_spelling,
    is_number,
    matches,
)

_DIGITS = "[0-9][0-9.,' ]*"
_UNUSUAL = rf"\({_DIGITS}\)|{_DIGITS}-|[-0-9.,－．，]*[０-９][0-9.,０-９．，]*"
_NEGATIVE = re.compile(r"\((.*)\)|(.*)-")
_FEW = 12


def respelt(
    labels: pa.StringArray, forms: CodedColumn, counts: Ints, starts: Ints
) -> pa.StringArray:
    """The labels of neighbouring columns, end to end, with such numbers in their usual spelling.

    Only among measurements, because `(1)` and `65-` may just as well be states.
    """
    words = np.flatnonzero(forms == Form.WORD)
    unusual = np.zeros(len(labels), bool)
    unusual[words] = matches(labels.take(words), _UNUSUAL)
    if not unusual.any():
        return labels
    numeric = unusual | (forms >= Form.WHOLE)
    fractions = (forms >= Form.POINT) | (unusual & matches(labels, ".*[.,．].*"))

    def by_column(values: CodedColumn) -> Ints:
        return np.add.reduceat(values.astype(np.int64), starts[:-1])

    measured = (by_column(numeric) > _FEW) | (by_column(fractions) > 0)
    measured &= by_column(counts * numeric) >= 0.9 * by_column(counts * (forms != Form.MISSING))
    chosen = unusual & np.repeat(measured, np.diff(starts))
    usual = pa.array(map(_usual, labels.filter(chosen).to_pylist()), pa.string())
    return pc.replace_with_mask(labels, pa.array(chosen), usual)


def as_plain_numbers(labels: pa.StringArray) -> pa.StringArray:
    """Each label as it would be stored among measurements with a decimal point."""
    labels = pc.utf8_trim_whitespace(labels)
    if (unusual := matches(labels, _UNUSUAL)).any():
        usual = pa.array(map(_usual, labels.filter(unusual).to_pylist()), pa.string())
        labels = pc.replace_with_mask(labels, pa.array(unusual), usual)
    numeric = np.isin(forms_of(labels)[0], NUMBER_FORMS["."])
    return pc.if_else(numeric, in_point_spelling(labels, "."), labels)


def _usual(label: str) -> str:
    usual = unicodedata.normalize("NFKC", label)
    if negative := _NEGATIVE.fullmatch(usual):
        usual = "-" + (negative[1] or negative[2]).strip()
    return usual if is_number(usual) else label
