"""The cells of a JSON array of rows or of values, as codes of their distinct texts.

A *token* is the text of one key or one value. These kernels check the punctuation between tokens,
and give no token a meaning: that is left to a parser, which then sees each distinct one only once.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from engine.arrays import Flags, Ints
from engine.kernels import kernel
from engine.kernels.inner import fused, inner, signed

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Int32s = NDArray[np.int32]

END = b'\0\0"' + bytes(21)
"""It must follow the text. Whatever was being read ends in it, so no loop checks its bounds."""

MOST_TOKENS = 2**15
MOST_CELLS = 2**17

_SLOT_BITS = 17
_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _E = b'"\\,:-+.09e'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"
_ONES, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_QUOTES, _BACKSLASHES = _ONES * np.uint64(_QUOTE), _ONES * np.uint64(_BACKSLASH)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([2 ** (8 * max(size, 0)) - 1 for size in range(-8, 9)], np.uint64)
_IS_SPACE = np.array([byte in b" \t\r\n" for byte in range(256)])
_IS_BARE = np.array([bytes([byte]).isalnum() or byte in b"+-." for byte in range(256)])
"""The bytes of numbers, and of words such as `null`."""
_LONGEST_PLAIN_NUMBER = 100
"""With an exponent of two digits, it is still finite."""


@fused
def _after_spaces(text: Bytes, at: int) -> int:
    while _IS_SPACE[text[np.uint64(at)]]:
        at += 1
    return at


@fused
def _plain_bytes(word: np.uint64) -> int:
    """How many of its eight come before a quote or a backslash."""
    quotes, escapes = word ^ _QUOTES, word ^ _BACKSLASHES
    # The lowest bit that is left marks the first byte that is zero in either.
    marks = ((quotes - _ONES) & ~quotes | (escapes - _ONES) & ~escapes) & _HIGH_BITS
    return signed(trailing_zeros(marks)) >> 3


@fused
def _string_end(text: Bytes, words: Words, at: int) -> int:
    """at: its opening quote. Sixteen bytes take no branch, since lengths cannot be predicted."""
    at += 1
    while True:
        plain = _plain_bytes(words[np.uint64(at)])
        at += plain + (plain >> 3) * _plain_bytes(words[np.uint64(at + 8)])
        byte = text[np.uint64(at)]
        if byte == _QUOTE:
            return at + 1
        at += 2 * (byte == _BACKSLASH)


@inner
def _nested_end(text: Bytes, words: Words, start: int, most_depth: int) -> int:
    """Of an array or an object, or `start` if it is cut off or too deep."""
    at, depth = start, 0
    while text[at] and depth <= most_depth:
        byte = text[at]
        at = _string_end(text, words, at) if byte == _QUOTE else at + 1
        depth += (byte == _OPEN_ARRAY) + (byte == _OPEN_OBJECT)
        depth -= (byte == _CLOSE_ARRAY) + (byte == _CLOSE_OBJECT)
        if not depth:
            return at
    return start


@fused
def _token_end(text: Bytes, words: Words, at: int, most_depth: int) -> int:
    """`at` if no token starts there."""
    first = text[np.uint64(at)]
    if first == _QUOTE:
        return _string_end(text, words, at)
    if first == _OPEN_ARRAY or first == _OPEN_OBJECT:  # noqa: SIM109
        return _nested_end(text, words, at, most_depth)
    while _IS_BARE[text[np.uint64(at)]]:
        at += 1
    return at


@fused
def _word(words: Words, at: int, size: int) -> int:
    """The eight bytes from `at`, with zeros for any but the first `size`."""
    return signed(words[np.uint64(at)] & _MASKS[np.uint64(min(size, 8) + 8)])


@fused
def _mixed(mixed: np.uint64, word: int) -> np.uint64:
    mixed = (mixed ^ np.uint64(word)) * _MIX
    return mixed ^ (mixed >> np.uint64(32))


@fused
def _interned(
    words: Words, start: int, end: int, seed: np.uint64, slots: Int32s, spans: Ints, count: int
) -> int:
    """The token's number, which is `count` if it is new.

    slots: an open-addressed table of each number plus 1.
    spans: (tokens, 4), each one's start and size, and its first two words.
    """
    size = end - start
    first = _word(words, start, size)
    second = _word(words, start + 8, size - 8)
    mixed = _mixed(_mixed(seed, first), second)
    for done in range(16, size, 8):
        mixed = _mixed(mixed, _word(words, start + done, size - done))
    slot = (mixed * _MIX) >> np.uint64(64 - _SLOT_BITS)
    while slots[slot]:
        token = np.uint64(slots[slot] - 1)
        differ = (spans[token, 1] ^ size) | (spans[token, 2] ^ first) | (spans[token, 3] ^ second)
        done = 16
        while done < size and not differ:
            own = _word(words, start + done, size - done)
            differ = own ^ _word(words, spans[token, 0] + done, size - done)
            done += 8
        if not differ:
            return signed(token)
        slot = (slot + np.uint64(1)) & np.uint64(2**_SLOT_BITS - 1)
    slots[slot], spans[count, 0], spans[count, 1] = count + 1, start, size
    spans[count, 2], spans[count, 3] = first, second
    return count


@kernel
def scan(
    text: Bytes,
    words: Words,
    at: int,
    objects: bool,
    most_depth: int,
    seed: np.uint64,
    slots: Int32s,
    spans: Ints,
    places: Int32s,
    keys: Int32s,
    values: Int32s,
    row_ends: Ints,
) -> tuple[int, int, int, int]:
    """Reads an array's items from `at`, up to its end or to the first that it cannot finish.

    That one is malformed, or cut off by `END`, or there is no room for it. Returns the place after
    the last finished item's `,` or `]`, and the numbers of items, cells and tokens up to there.

    words: words[b] is the eight bytes from text[b], little-endian.
    objects: the items must be objects, whose members are the cells. Else each item is a cell.
    most_depth: of a cell. seed: of the hash, so that no text can be made to collide.
    slots, spans: as in `_interned`. places: gets each key's last cell, and −1 for other tokens.
    keys, values: get each cell's tokens. row_ends: gets the number of cells after each object.
    """
    slots[:] = 0
    items = cells = tokens = row_start = key = 0
    finished = at, items, cells, tokens
    in_object = is_key = False
    while tokens < MOST_TOKENS and cells < MOST_CELLS and items < MOST_CELLS:
        at = _after_spaces(text, at)
        if objects and not in_object:
            if text[at] != _OPEN_OBJECT:
                break
            at, row_start = _after_spaces(text, at + 1), cells
            in_object = is_key = text[at] != _CLOSE_OBJECT
            if not in_object:
                at = _after_spaces(text, at + 1)
        if in_object or not objects:
            end = _token_end(text, words, at, most_depth)
            if end == at or (is_key and text[np.uint64(at)] != _QUOTE):
                break
            token = _interned(words, at, end, seed, slots, spans, tokens)
            if token == tokens:
                places[token] = -1
                tokens += 1
            at = _after_spaces(text, end)
            mark = text[np.uint64(at)]
            if is_key:
                if mark != _COLON:
                    break
                at, key, is_key = at + 1, token, False
                continue
            if in_object and places[np.uint64(key)] >= row_start:
                values[places[key]] = token  # A repeated key keeps its place, with its last value.
            else:
                keys[np.uint64(cells)], values[np.uint64(cells)] = key, token
                places[np.uint64(key)] = cells
                cells += 1
            if in_object:
                if mark == _COMMA:
                    at, is_key = at + 1, True
                    continue
                if mark != _CLOSE_OBJECT:
                    break
                at, in_object = _after_spaces(text, at + 1), False
        mark = text[np.uint64(at)]
        if mark != _COMMA and mark != _CLOSE_ARRAY:
            break
        row_ends[np.uint64(items)] = cells
        at, items = at + 1, items + 1
        finished = at, items, cells, tokens
        if mark == _CLOSE_ARRAY:
            break
    return finished


def scratch() -> tuple[Int32s, Ints, Int32s, Int32s, Int32s, Ints]:
    """The last six arguments of `scan`."""
    slots, places = np.empty(2**_SLOT_BITS, np.int32), np.empty(MOST_TOKENS, np.int32)
    keys, values = np.empty((2, MOST_CELLS), np.int32)
    spans, row_ends = np.empty((MOST_TOKENS, 4), np.int64), np.empty(MOST_CELLS, np.int64)
    return slots, spans, places, keys, values, row_ends


@inner
def _after_digits(text: Bytes, at: int) -> int:
    while _ZERO <= text[at] <= _NINE:
        at += 1
    return at


@inner
def _is_plain_number(text: Bytes, start: int, end: int) -> bool:
    first = start + (text[start] == _MINUS)
    at = _after_digits(text, first)
    if at == first or (text[first] == _ZERO and at > first + 1):
        return False
    if text[at] == _POINT:
        first, at = at + 1, _after_digits(text, at + 1)
        if at == first:
            return False
    if text[at] | 0x20 == _E:
        first = at + 1 + (text[at + 1] == _MINUS) + (text[at + 1] == _PLUS)
        at = _after_digits(text, first)
        if not 1 <= at - first <= 2:
            return False
    return at == end and end - start <= _LONGEST_PLAIN_NUMBER


@kernel
def copy_tokens(text: Bytes, spans: Ints, copies: Bytes, ends: Ints, doubtful: Flags) -> None:
    """Writes the tokens into `copies`, each with a comma after it, and where those `ends`.

    doubtful: set for all but plain numbers, and strings of printable ASCII without an escape.
    """
    size = 0
    for token in range(len(spans)):
        start, end = spans[token, 0], spans[token, 0] + spans[token, 1]
        unusual = False
        for at in range(start, end):
            copies[np.uint64(size)] = byte = text[np.uint64(at)]
            unusual |= (byte < 0x20) | (byte >= 0x80) | (byte == _BACKSLASH)
            size += 1
        copies[size] = _COMMA
        size += 1
        ends[token] = size
        doubtful[token] = unusual or not (
            text[start] == _QUOTE or _is_plain_number(text, start, end)
        )


@kernel
def spread(keys: Int32s, codes: Int32s, starts: Ints, positions: Int32s, columns: Int32s) -> None:
    """Writes each cell's code to columns[positions[its key], its row], unless that position is −1.

    starts: each row's first cell, and then the number of cells.
    """
    for row in range(len(starts) - 1):
        for cell in range(starts[row], starts[row + 1]):
            position = positions[np.uint64(keys[np.uint64(cell)])]
            if position >= 0:
                columns[np.uint64(position), row] = codes[np.uint64(cell)]


@kernel
def number_by_first_sight(codes: Int32s, seen: Int32s, distinct: Int32s, positions: Int32s) -> int:
    """Fills `distinct`, and each code's position there, and returns how many it holds.

    seen: zeros, one for each possible code.
    """
    count = 0
    for cell in range(len(codes)):
        code = np.uint64(codes[cell])
        if not seen[code]:
            distinct[count] = codes[cell]
            count += 1
            seen[code] = count
        positions[cell] = seen[code] - 1
    return count
