"""Coding columns of text by their distinct labels, several times faster than Arrow does."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Flags, Ints
from engine.kernels import kernel
from engine.kernels.inner import fused, inner, signed
from engine.kernels.text.text_bytes import WORD_BYTES, read_word

MOST_LABELS = 127
TOO_MANY = MOST_LABELS + 1

_SLOTS, _SLOT_SHIFT = 2**10, np.uint64(64 - 10)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_ONE, _WORD, _TWO_WORDS = np.uint64(1), np.uint64(WORD_BYTES), np.uint64(2 * WORD_BYTES)
_MASKS = np.array([divmod(256**size - 1, 2**64)[::-1] for size in range(17)], np.uint64)
"""By a short cell's size, which bits of the two words from its start are its own."""
_TAIL, _SIZE, _KEY_WORDS = np.uint64(1), np.uint64(2), np.uint64(3)
_HALF, _LOW_HALF = np.uint64(32), np.uint64(2**32 - 1)
_PROBES_PER_ROW = 8
_STRIP_ROWS = 32
"""So few that their text stays in the nearest cache from one column to the next."""
_BAND_ROWS = 4 * _STRIP_ROWS
_FEW_LABELS = 8
"""A vectorised pass for each of so many is quicker than one pass that looks each cell up."""
_SHORT_MASKS, _LAST_BYTE = np.append(_MASKS[:WORD_BYTES, 0], _MASKS[0, 0]), np.uint64(56)
_CACHE_LINE_WORDS = 8
"""Between the columns' words, which would otherwise compete for the same few lines of the cache."""


@kernel
def encode(
    text: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    gap: int,
    codes: NDArray[np.int8],
    firsts: Ints,
    counts: Ints,
    found: Ints,
) -> None:
    """Numbers each column's labels in order of appearance, if they are few.

    Cells are numbered row by row, and cell i is the bytes from starts[i] to starts[i + 1] − gap.
    The text is padded. Fills `codes` (C, N) and each label's first cell in `firsts`
    (C, MOST_LABELS). Counts its cells in `counts`, likewise, and the labels in `found` (C,).
    A column is given up once that is `TOO_MANY`.
    """
    width, rows = codes.shape
    slots = np.zeros((width, _SLOTS), np.uint8)
    keys = np.zeros((width, 3 * (1 + MOST_LABELS)), np.uint64)
    words = np.empty((width, _BAND_ROWS + _CACHE_LINE_WORDS), np.uint64)
    entries, left = np.empty(_BAND_ROWS, np.uint64), np.empty(width, np.bool_)
    for top in range(0, rows, _BAND_ROWS):
        _recognise_band(text, starts, np.uint64(gap), top, keys, found, words, entries, codes, left)
        _encode_band(text, starts, np.uint64(gap), top, left, slots, keys, codes, firsts, found)
    for column in range(width):
        if found[column] < TOO_MANY:
            _count(codes[column], counts[column, : found[column]])


@inner
def _recognise_band(
    text: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    gap: np.uint64,
    top: int,
    keys: NDArray[np.uint64],
    found: Ints,
    words: NDArray[np.uint64],
    entries: NDArray[np.uint64],
    codes: NDArray[np.int8],
    left: Flags,
) -> None:
    """Codes `_BAND_ROWS` rows in the columns of a few short labels, and marks the others as `left`.

    words, entries: room to work in.
    """
    width, rows = codes.shape
    have_words = False
    for column in range(width):
        left[column] = True
        if top + _BAND_ROWS <= rows and _are_few_and_short(keys[column], found[column]):
            if not have_words:
                _read_words(text, starts, gap, np.uint64(top * width), words)
                have_words = True
            band = codes[column, top : top + _BAND_ROWS]
            left[column] = not _recognise(words[column], keys[column], found[column], entries, band)


@fused
def _are_few_and_short(keys: NDArray[np.uint64], found: int) -> bool:
    short = 0 < found <= _FEW_LABELS
    for entry in range(1, min(found, _FEW_LABELS) + 1):
        short &= ~keys[np.uint64(entry) * _KEY_WORDS + _SIZE] < _WORD
    return short


@inner
def _read_words(
    text: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    gap: np.uint64,
    cell: np.uint64,
    words: NDArray[np.uint64],
) -> None:
    """Each cell of a band as a word, whose last byte is its size. All of 8 bytes or more are alike.

    It goes through the text in order, which is what makes it quick.
    """
    start = np.uint64(starts[cell])
    for row in range(_BAND_ROWS):
        for column in range(len(words)):
            cell += _ONE
            following = np.uint64(starts[cell])
            size = min(following - start - gap, _WORD)
            words[column, row] = read_word(text, start) & _SHORT_MASKS[size] | size << _LAST_BYTE
            start = following


@inner
def _recognise(
    words: NDArray[np.uint64],
    keys: NDArray[np.uint64],
    found: int,
    entries: NDArray[np.uint64],
    codes: NDArray[np.int8],
) -> bool:
    """Whether each of a column's `words` is one of its labels. Only then are the `codes` right."""
    for row in range(len(codes)):
        entries[row] = 0
    for code in range(found):
        entry = np.uint64(code + 1)
        word = keys[entry * _KEY_WORDS] | ~keys[entry * _KEY_WORDS + _SIZE] << _LAST_BYTE
        for row in range(len(codes)):
            entries[row] |= entry * np.uint64(words[row] == word)
    unknown = 0
    for row in range(len(codes)):
        codes[row] = entries[row] - _ONE
        unknown |= entries[row] == 0
    return not unknown


@inner
def _encode_band(
    text: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    gap: np.uint64,
    top: int,
    left: Flags,
    slots: NDArray[np.uint8],
    keys: NDArray[np.uint64],
    codes: NDArray[np.int8],
    firsts: Ints,
    found: Ints,
) -> None:
    """The columns that are `left`, by their hash tables."""
    width, rows = codes.shape
    strip = _STRIP_ROWS if width > 1 else _BAND_ROWS
    for row in range(top, min(top + _BAND_ROWS, rows), strip):
        for column in range(width):
            if left[column] and found[column] < TOO_MANY:
                found[column] = _encode_strip(
                    text,
                    starts,
                    gap,
                    np.uint64(row * width + column),
                    np.uint64(width),
                    slots[column],
                    keys[column],
                    codes[column, row : row + strip],
                    firsts[column],
                    found[column],
                )


@inner
def _count(codes: NDArray[np.int8], counts: Ints) -> None:
    """Apart from the look-up, where each addition would hold up the next cell's."""
    if len(counts) > _FEW_LABELS:
        for code in codes:
            counts[np.uint8(code)] += 1
        return
    for label in range(len(counts)):
        count = np.int32(0)
        for row in range(len(codes)):
            count = np.int32(count + (codes[row] == np.int8(label)))
        counts[label] += count


@inner
def _encode_strip(
    text: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    gap: np.uint64,
    cell: np.uint64,
    width: np.uint64,
    slots: NDArray[np.uint8],
    keys: NDArray[np.uint64],
    codes: NDArray[np.int8],
    firsts: Ints,
    found: int,
) -> int:
    """Some rows of one column, from `cell` down. Returns its new number of labels.

    slots: a hash table of entries, each a code plus one. keys: two words of each entry's label,
    which are all of a short one, and its size, inverted so that no cell matches the entry 0.
    """
    for row in range(len(codes)):
        start = np.uint64(starts[cell])
        size = np.uint64(starts[cell + _ONE]) - start - gap
        head, tail = read_word(text, start), read_word(text, start + _WORD)
        if size <= _TWO_WORDS:
            head, tail = head & _MASKS[size, 0], tail & _MASKS[size, 1]
        else:
            tail = read_word(text, start + size - _WORD)
        slot = ((head + tail * _MIX) * _MIX) >> _SLOT_SHIFT
        while True:
            entry = np.uint64(slots[slot])
            key = entry * _KEY_WORDS
            same = keys[key] == head and keys[key + _TAIL] == tail and keys[key + _SIZE] == ~size
            if same and size > _TWO_WORDS:
                other, done = np.uint64(starts[firsts[entry - _ONE]]), _WORD
                while same and done + _WORD < size:
                    same = read_word(text, start + done) == read_word(text, other + done)
                    done += _WORD
            if same or not entry:
                break
            slot = (slot + _ONE) & np.uint64(_SLOTS - 1)
        if not same:
            if found == MOST_LABELS:
                return TOO_MANY
            firsts[found] = cell
            found += 1
            entry = slots[slot] = np.uint64(found)
            key = entry * _KEY_WORDS
            keys[key], keys[key + _TAIL], keys[key + _SIZE] = head, tail, ~size
        codes[row] = entry - _ONE
        cell += width
    return found


@kernel
def encode_many(
    text: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    slots: NDArray[np.uint64],
    codes: NDArray[np.int32],
    firsts: NDArray[np.int32],
) -> int:
    """The number of labels in one column, however many, or 0 if their hashes collide too often.

    Fills `codes` and `firsts`, both (N,), as `encode` does with no gap. slots: zeros, a power of
    two and at least 2 N. Each becomes half of a label's hash, and then its code plus one.
    """
    found, probes, last_slot = 0, 0, np.uint64(len(slots) - 1)
    for row in range(len(codes)):
        start = np.uint64(starts[row])
        size = np.uint64(starts[row + 1]) - start
        mixed, done = size, np.uint64(0)
        while done < size:
            mixed = (mixed ^ _word_of(text, start, size, done)) * _MIX
            mixed ^= mixed >> _HALF
            done += _WORD
        mixed *= _MIX
        slot, code = (mixed >> _HALF) & last_slot, found
        while slots[slot]:
            if slots[slot] >> _HALF == mixed >> _HALF:
                candidate = signed(slots[slot] & _LOW_HALF) - 1
                other, done = np.uint64(starts[firsts[candidate]]), np.uint64(0)
                same = np.uint64(starts[firsts[candidate] + 1]) - other == size
                while same and done < size:
                    same = _word_of(text, start, size, done) == _word_of(text, other, size, done)
                    done += _WORD
                if same:
                    code = candidate
                    break
            slot, probes = (slot + _ONE) & last_slot, probes + 1
        if probes > _PROBES_PER_ROW * len(codes):
            return 0
        if code == found:
            firsts[found] = row
            found += 1
            slots[slot] = (mixed & ~_LOW_HALF) | np.uint64(found)
        codes[row] = code
    return found


@inner
def _word_of(
    text: NDArray[np.uint8], start: np.uint64, size: np.uint64, done: np.uint64
) -> np.uint64:
    """The word at `done` in a cell, with zeros past the cell's end."""
    return read_word(text, start + done) & _MASKS[min(size - done, _WORD), 0]


@kernel
def renumber(
    codes: NDArray[np.int8],
    labels: NDArray[np.int32],
    ranks: NDArray[np.int8],
    counts: Ints,
    merged: NDArray[np.int8],
) -> None:
    """Adds a chunk with a dictionary of its own to a column that has one for all its chunks.

    labels: the column's label for each code. ranks: each label's place in order of appearance, or
    −1 until it appears. Updates `ranks` and the `counts` by rank, and fills `merged` with ranks.
    """
    found = 0
    for rank in ranks:
        found += rank >= 0
    # Once each of a few labels has its rank, the order of the remaining rows is of no account.
    unranked = 0
    for label in labels:
        unranked += ranks[label] < 0
    row = 0
    while row < len(codes) and (unranked or len(labels) > _FEW_LABELS):
        label = np.uint32(labels[np.uint8(codes[np.uint64(row)])])
        rank = ranks[label]
        if rank < 0:
            rank = ranks[label] = np.int8(found)
            found, unranked = found + 1, unranked - 1
        merged[np.uint64(row)] = rank
        counts[np.uint8(rank)] += 1
        row += 1
    if row < len(codes):
        for code, label in enumerate(labels):
            rank = ranks[label]
            counts[rank] += _replace(codes[row:], np.int8(code), rank, merged[row:])


@inner
def _replace(codes: NDArray[np.int8], code: np.int8, rank: np.int8, out: NDArray[np.int8]) -> int:
    """Writes `rank` wherever `code` stands, and returns how often."""
    count = np.int32(0)
    for row in range(len(codes)):
        same = np.int8(-np.int8(codes[row] == code))
        out[row] = (out[row] & ~same) | (rank & same)
        count = np.int32(count - same)
    return signed(count)
