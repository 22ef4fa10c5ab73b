"""A block of lines, against the plain methods of `bytes`."""

import io
import random

import pytest

from engine.datasets.reading.text_block import TextBlock
from engine.kernels.text.text_bytes import PADDING


@pytest.mark.parametrize("seed", range(20))
def test_a_block_says_what_its_bytes_do(seed):
    chance = random.Random(seed)
    lines = [b"x" * size + b"\n" for size in chance.choices([0, 9, 10, 1023, 1024, 5000], k=3)]
    content = b"".join(lines)
    for with_kernel in False, True:
        block = TextBlock.if_ascii(io.BytesIO(content), len(content), 7, with_kernel)
        assert block.padded.tobytes() == content + bytes(PADDING)
        assert (block.content, block.size) == (content, len(content))
        assert (block.first_line, block.lines, block.opening_line) == (7, 3, lines[0])
        for longest in 1, 9, 10, 1023, 5000, 10**6:
            assert block.ends_in_line_within(longest) == (len(lines[-1]) - 1 <= longest)
    assert not TextBlock.of(content + b"x", 1).ends_in_line_within(10**6)


@pytest.mark.parametrize("with_kernel", [False, True])
def test_only_bytes_that_decoding_leaves_alone_are_taken_as_they_are(with_kernel):
    def block_of(content, lacking=0):
        return TextBlock.if_ascii(io.BytesIO(content), len(content) + lacking, 1, with_kernel)

    taken = {byte for byte in range(256) if block_of(b"a" * 40_000 + bytes([byte]) + b"b" * 99)}
    assert taken == set(range(1, 128)) - set(b"\r\x1a")
    assert block_of(b"cut short\n", lacking=1) is None
    assert block_of(b"\n" * 300_000).lines == 300_000
