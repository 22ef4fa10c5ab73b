"""Large text is split and coded by kernels, and must be read exactly as small text is."""

import random
from itertools import product

import pyarrow as pa
import pytest

from engine.datasets import ingest, storing_costs
from engine.datasets.reading.distinct import KERNEL_ROWS, distinct
from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.numbers.spellings import are_plain
from engine.datasets.reading.raw_table import bytes_as_strings, is_coded
from engine.datasets.reading.text import delimited
from engine.datasets.reading.text.block_parsers import parsed_by_arrow, parsed_by_kernel
from engine.datasets.reading.text.fields import rows_of
from engine.datasets.reading.text_block import TextBlock
from engine.errors import Refusal
from engine.kernels.text import dictionary, numerals
from tests.app.datasets.uploads import SETTINGS, Upload

LABELS = ["", " ", "a", " a", "b ", "NA", "é", "1", "1.0", "007", "-2.5", "1,5", 'x"y', '"', "p;q"]
LABELS += ["n" * size for size in (7, 8, 9, 15, 16, 17, 63, 64, 65)]
LABELS += [f"{'m' * 9}{middle}{'m' * 9}" for middle in "ab"]
FLAWS = [
    "\n",
    "\n\n",
    '"',
    ' "',
    '" ',
    ",",
    ";",
    "\r",
    "\r\n",
    "\0",
    "\ufeff",
    "\x1a",
    "ü",
    "\udcff",
]


def lines_of(chance, separator, width, rows):
    def written(cell):
        needed = separator in cell or '"' in cell
        return '"' + cell.replace('"', '""') + '"' if needed or chance.random() < quoting else cell

    def column():
        if chance.random() < 0.3:
            most = chance.choice([100, 140, 10**6])
            return [str(chance.randrange(most)) for _ in range(rows)]
        return chance.choices(chance.sample(LABELS, chance.randint(1, 6)), k=rows)

    quoting = chance.choice([0, 0, 0.3, 1])
    cells = zip(*(column() for _ in range(width)), strict=True)
    return "".join(separator.join(map(written, row)) + "\n" for row in cells)


def block_of(text):
    return TextBlock.of(text.encode(), 1)


@pytest.mark.parametrize("seed", range(40))
def test_the_kernel_splits_as_arrow_does(seed):
    chance = random.Random(seed)
    separator, width = chance.choice(",;\t|"), chance.randint(1, 6)
    block = block_of(lines_of(chance, separator, width, chance.choice([1, 31, 33, 600])))
    found, expected = (
        parse(block, separator, width) for parse in (parsed_by_kernel, parsed_by_arrow)
    )
    found.validate(full=True)
    assert found.to_pydict() == expected.to_pydict()
    assert bytes_as_strings(found) == pytest.approx(bytes_as_strings(expected), abs=4.001)


def test_whatever_the_kernel_takes_is_read_so_by_the_slow_parser():
    chance, taken = random.Random(0), 0
    for _ in range(2000):
        # The filler moves the rest across the edge of a bit mask.
        text = "x" * chance.randint(52, 64) + ","
        text += "".join(chance.choices('",\na ', [4, 2, 1, 2, 0.3], k=chance.randint(0, 9))) + "\n"
        rows = list(rows_of(text, ",", 1))
        width = len(rows[0].cells)
        if (found := parsed_by_kernel(block_of(text), ",", width)) is not None:
            taken += 1
            assert found.to_pydict() == parsed_by_arrow(block_of(text), ",", width).to_pydict()
            cells = [[cell.strip() for cell in row.values()] for row in found.to_pylist()]
            assert cells == [[cell.strip() for cell in row.cells] for row in rows]
    assert taken > 200


@pytest.mark.parametrize(("labels", "coded"), [(127, True), (128, False)])
def test_a_column_of_many_labels_is_left_as_strings(labels, coded):
    table = parsed_by_kernel(block_of("".join(f"{at},a\n" for at in range(labels))), ",", 2)
    assert list(map(is_coded, table.columns)) == [coded, True]
    assert table.column(0).to_pylist() == list(map(str, range(labels)))


@pytest.mark.parametrize("seed", range(20))
def test_a_rare_label_is_told_from_the_short_ones_around_it(seed):
    chance = random.Random(seed)
    alike = ["", "\0", "a", "a\0", "a\0\0", "\1", "a" * 6, "a" * 7, "a" * 6 + "b"]
    rare = [*alike, "a" * 8, "a" * 7 + "\7", "a" * 9, "a" * 263, "\0" * 8]
    columns = []
    for _ in range(3):
        cells = chance.choices(chance.sample(alike, chance.randint(1, 9)), k=KERNEL_ROWS + seed)
        for label in chance.sample(rare, chance.randint(0, 2)):
            cells[chance.randrange(len(cells))] = label
        columns.append(cells)
    text = "".join(",".join(row) + "\n" for row in zip(*columns, strict=True))
    table = parsed_by_kernel(block_of(text), ",", 3)
    for cells, coded, size in zip(columns, table.columns, bytes_as_strings(table), strict=True):
        assert size == pytest.approx(sum(map(len, cells)) + 4 * len(cells))
        for chunks in [pa.array(cells)], [coded.chunk(0)[:700], coded.chunk(0)[700:]]:
            found = distinct(chunks, with_kernel=True)
            assert found.labels.to_pylist() == list(dict.fromkeys(cells))
            assert found.counts.tolist() == list(map(cells.count, dict.fromkeys(cells)))
            assert found.labels.take(found.indices).to_pylist() == cells


@pytest.mark.parametrize("size", [3, 127, 128, 400])
def test_chunks_with_dictionaries_of_their_own_are_merged(size):
    chance, chunks = random.Random(size), []
    for at in range(12):
        labels = [str(chance.randrange(size)) for _ in range(chance.choice([3, 8, 100, 100]))]
        codes = pa.array(chance.choices(range(len(labels)), k=60), pa.int8())
        chunk = pa.DictionaryArray.from_arrays(codes, labels)[chance.randrange(60) :]
        chunks.append(chunk if at % 4 else chunk.cast(pa.string()))
    cells = [cell for chunk in chunks for cell in chunk.to_pylist()]
    found = distinct(chunks, with_kernel=True)
    assert found.labels.to_pylist() == list(dict.fromkeys(cells))
    assert found.counts.tolist() == list(map(cells.count, dict.fromkeys(cells)))
    assert found.labels.take(found.indices).to_pylist() == cells


def test_plain_numbers_are_those_of_the_pattern():
    short = ("".join(each) for size in range(7) for each in product("-0.1e", repeat=size))
    labels = pa.array(["sliced off", *short, "+1E+9", "1 ", "/", "1:", "１", "-" + "9" * 400])[1:]
    assert (are_plain(labels, True) == are_plain(labels, False)).all()


def test_labels_whose_hashes_collide_are_left_to_arrow(monkeypatch):
    encode_many, results = dictionary.encode_many, []

    def in_a_crowded_table(text, starts, slots, codes, firsts):
        slots[: len(slots) // 2] = 1
        results.append(encode_many(text, starts, slots, codes, firsts))
        return results[-1]

    monkeypatch.setattr(dictionary, "encode_many", in_a_crowded_table)
    cells = list(map(str, range(3000)))
    assert distinct([pa.array(cells)], with_kernel=True).labels.to_pylist() == cells
    assert results == [0]


def outcome(content, settings, options):
    try:
        upload = Upload(content, settings, **options)
    except Refusal as refusal:
        return refusal.code, refusal.message, refusal.line
    return upload.result, [content.to_pybytes() for content in upload.contents]


@pytest.mark.parametrize("seed", range(60))
def test_the_same_is_stored_or_refused_without_the_fast_paths(seed, monkeypatch):
    chance = random.Random(seed)
    separator, width = chance.choice(",;\t"), chance.randint(1, 4)
    text = lines_of(chance, separator, width, 300)
    text = text.replace("é", chance.choice("eeé")).replace(
        "\n", chance.choice(["", "", separator]) + "\n"
    )
    for flaw in chance.choices(FLAWS, k=chance.choice([0, 1, 1, 3])):
        at = chance.choice([len(text), chance.randrange(len(text))])
        text = text[:at] + flaw + text[at:]
    content = f"{separator.join('ABCD'[:width])}\n{text}".encode(errors="surrogateescape")
    options = {"skip_footer": chance.choice([None, None, 40]), "encoding": "utf-8"}
    settings = SETTINGS.model_copy(update={"max_row_length": chance.choice([80, 2**20, 2**20])})
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", chance.choice([500, 4000]))
    monkeypatch.setattr(ingest, "PARTITION_ROWS", chance.choice([70, 1000]))
    monkeypatch.setattr(storing_costs, "_PARTITION_BYTES", chance.choice([9000, 2**20]))
    with monkeypatch.context() as plainly:
        plainly.setattr(InputFile, "_ascii_lines", lambda *_: None)
        expected = outcome(content, settings, options)
    monkeypatch.setattr("engine.datasets.reading.input_file._KERNEL_BYTES", 0)
    monkeypatch.setattr(delimited, "_KERNEL_LINES", 0)
    monkeypatch.setattr(ingest, "_KERNEL_BYTES", 0)
    monkeypatch.setattr("engine.datasets.reading.distinct.KERNEL_ROWS", 0)
    assert outcome(content, settings, options) == expected


def test_a_small_upload_waits_for_no_kernel(monkeypatch):
    monkeypatch.delattr(dictionary, "encode")
    monkeypatch.delattr(numerals, "are_plain")
    monkeypatch.delattr("engine.datasets.reading.text_block.ascii_lines")
    assert Upload("A,B\n" + "0,1\n1,0\n" * 500_000).result.rows == 1_000_000
