"""A block of lines, against the plain methods of `bytes`."""

import io
import random

import pytest

from engine.datasets.reading import text_block
from engine.datasets.reading.text_block import TextBlock
from engine.kernels.text.text_bytes import PADDING


@pytest.mark.parametrize("seed", range(20))
def test_a_block_says_what_its_bytes_do(seed, monkeypatch):
    monkeypatch.setattr(text_block, "_SCANNED_AT_ONCE", 100)
    chance = random.Random(seed)
    lines = [b"x" * size + b"\n" for size in chance.choices([0, 9, 10, 1023, 1024, 5000], k=3)]
    content = b"".join(lines)
    for block in TextBlock.of(content, 7), TextBlock.if_ascii(io.BytesIO(content), len(content), 7):
        assert block.padded.tobytes() == content + bytes(PADDING)
        assert (block.content, block.size) == (content, len(content))
        assert (block.first_line, block.lines, block.opening_line) == (7, 3, lines[0])
        for longest in 1, 9, 10, 1023, 5000, 10**6:
            assert block.ends_in_line_within(longest) == (len(lines[-1]) - 1 <= longest)
    assert not TextBlock.of(content + b"x", 1).ends_in_line_within(10**6)


def test_only_bytes_that_decoding_leaves_alone_are_taken_as_they_are(monkeypatch):
    monkeypatch.setattr(text_block, "_SCANNED_AT_ONCE", 100)

    def is_taken(byte):
        content = b"a" * 250 + bytes([byte]) + b"\n"
        return TextBlock.if_ascii(io.BytesIO(content), len(content), 1) is not None

    assert set(filter(is_taken, range(256))) == set(range(1, 128)) - set(b"\r\x1a")
    assert TextBlock.if_ascii(io.BytesIO(b"cut short\n"), 11, 1) is None
