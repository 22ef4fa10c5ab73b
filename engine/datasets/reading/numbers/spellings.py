"""Numbers as people write them: `1234.5`, `1,234.5`, `1.234,5` and `1 234,5`."""

import re
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import CodedColumn, Flags, Floats, Ints
from engine.datasets.reading.string_buffers import text_and_starts
from engine.datasets.schemas import Mark
from engine.kernels.text import numerals


class Form(IntEnum):
    """What a label says about the decimal mark."""

    WORD = 0
    MISSING = 1
    WHOLE = 2  # 12, 1e3, 1 234
    CODE = 3  # 007
    POINT = 4  # 1.5, 1,234.5, 1,234,567
    COMMA = 5  # 1,5, 1.234,5, 1.234.567
    POINT_OR_THOUSANDS = 6  # 1.234
    COMMA_OR_THOUSANDS = 7  # 1,234
    LIST = 8  # 1,2,3, beside which 1,2 is no number


_SIGN = "[-+−]?"
_POWER = "(?:[eE][-+]?[0-9]+)?"
_GAP = "[ '’\u00a0\u202f\u2009]"
_LEAD = "[1-9][0-9]{0,2}"
_SPACED = f"{_LEAD}(?:{_GAP}[0-9]{{3}})+"
_PLAIN = rf"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+){_POWER}"
# The first that matches counts.
_FORMS = {
    Form.CODE: "0[0-9]+",
    Form.WHOLE: f"{_SIGN}(?:[0-9]+{_POWER}|{_SPACED})",
    Form.POINT_OR_THOUSANDS: rf"{_SIGN}{_LEAD}\.[0-9]{{3}}",
    Form.COMMA_OR_THOUSANDS: f"{_SIGN}{_LEAD},[0-9]{{3}}",
    Form.POINT: rf"{_SIGN}(?:(?:[0-9]*|{_SPACED})\.[0-9]+{_POWER}"
    rf"|{_LEAD}(?:,[0-9]{{2,3}})*,[0-9]{{3}}(?:\.[0-9]+)?)",
    Form.COMMA: rf"{_SIGN}(?:(?:[0-9]*|{_SPACED}),[0-9]+{_POWER}"
    rf"|{_LEAD}(?:\.[0-9]{{3}})+(?:,[0-9]+)?)",
}
_NUMBER = "|".join([_PLAIN, *_FORMS.values()])
_IS_NUMBER = re.compile(_NUMBER)
_LIST = "[0-9]+(?:,[0-9]+){2,}"

NUMBER_FORMS = {
    None: [Form.WHOLE, Form.CODE, Form.POINT, Form.POINT_OR_THOUSANDS],
    ".": [Form.WHOLE, Form.CODE, Form.POINT, Form.POINT_OR_THOUSANDS, Form.COMMA_OR_THOUSANDS],
    ",": [Form.WHOLE, Form.CODE, Form.COMMA, Form.POINT_OR_THOUSANDS, Form.COMMA_OR_THOUSANDS],
}


def is_number(text: str) -> bool:
    """Under either decimal mark."""
    return len(text) < 400 and bool(_IS_NUMBER.fullmatch(text.strip()))


def matches(labels: pa.StringArray, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(labels, f"^(?:{pattern})$"))


def flags(array: pa.BooleanArray) -> Flags:
    return array.to_numpy(zero_copy_only=False)


def are_plain(labels: pa.StringArray, with_kernel: bool) -> Flags:
    if not with_kernel:
        return matches(labels, _PLAIN)
    numerals.are_plain(*text_and_starts(labels), plain := np.empty(len(labels), bool))
    return plain


def forms_of(labels: pa.StringArray, with_kernel: bool = False) -> tuple[CodedColumn, Flags]:
    """Each label's `Form`, and whether Arrow can parse it as it stands."""
    plain = are_plain(labels, with_kernel)
    point = pc.find_substring(labels, ".").to_numpy()
    forms = np.where(plain, np.where(point < 0, Form.WHOLE, Form.POINT), Form.WORD).astype(np.int8)
    after_point = pc.binary_length(labels).to_numpy() - point - 1
    unsure = np.flatnonzero(plain & (point > 0) & (after_point == 3))
    if len(unsure):
        either = matches(labels.take(unsure), _FORMS[Form.POINT_OR_THOUSANDS])
        forms[unsure[either]] = Form.POINT_OR_THOUSANDS
    rest: Ints = np.flatnonzero(~plain)
    rest = rest[matches(labels.take(rest), f"{_NUMBER}|{_LIST}")]
    for form, pattern in [*_FORMS.items(), (Form.LIST, _LIST)]:
        if len(rest):
            found = matches(labels.take(rest), pattern)
            forms[rest[found]] = form
            rest = rest[~found]
    return forms, plain


def in_point_spelling(numbers: pa.StringArray, mark: Mark) -> pa.StringArray:
    thousands = "," if mark == "." else r"\."
    bare = pc.replace_substring_regex(numbers, f"{thousands}|{_GAP}", "")
    return pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-")


def values_of(labels: pa.StringArray, numeric: Flags) -> Floats:
    """NaN where a label is not `numeric`, or is too large for a float."""
    values = np.full(len(labels), np.nan)
    numbers = labels if numeric.all() else labels.filter(numeric)
    values[numeric] = pc.cast(numbers, pa.float64()).to_numpy()
    values[np.isinf(values)] = np.nan
    return values
