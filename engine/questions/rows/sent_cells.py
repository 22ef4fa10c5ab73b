"""Cells of a request that are no node's, but say where its row belongs."""

import pyarrow as pa
import pyarrow.compute as pc

from engine.data.decoding import AnswerCells, as_text
from engine.datasets.reading.arrow import labels_of


def trimmed_text(cells: AnswerCells, name: str) -> pa.Array:
    texts = as_text(cells)
    if pa.types.is_dictionary(texts.type):
        texts = texts.dictionary_decode()
    return pc.utf8_trim_whitespace(labels_of(texts, name).cast(pa.string()))
