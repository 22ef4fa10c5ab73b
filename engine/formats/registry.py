"""Every file format but the service's own JSON, by the name that requests give it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from engine.cost import afford
from engine.errors import quoted
from engine.formats.assembly import Imported, assembled
from engine.formats.dialects import bif, dne, dot, dsc, net, uai, xdsl, xmlbif
from engine.formats.draft import Draft, FileFault, FileLimits
from engine.formats.reading_cost import ADVICE, COUNTS, GRAMMAR, MARKUP, Syntax, text_cost
from engine.formats.writing.outgoing import Writer


class Reader(NamedTuple):
    """A format's parser. sign: matches the start of a file in this format, and in no other."""

    sign: re.Pattern[str]
    read: Callable[[str, FileLimits], Draft]
    syntax: Syntax = GRAMMAR


class NetworkFormat(NamedTuple):
    reader: Reader | None
    write: Writer | None
    media_type: str = "text/plain"


FORMATS = {
    "bif": NetworkFormat(Reader(bif.SIGN, bif.read), bif.write),
    "xmlbif": NetworkFormat(
        Reader(xmlbif.SIGN, xmlbif.read, MARKUP), xmlbif.write, "application/xml"
    ),
    "xdsl": NetworkFormat(Reader(xdsl.SIGN, xdsl.read, MARKUP), xdsl.write, "application/xml"),
    "net": NetworkFormat(Reader(net.SIGN, net.read), net.write),
    "dne": NetworkFormat(Reader(dne.SIGN, dne.read), None),
    "dsc": NetworkFormat(Reader(dsc.SIGN, dsc.read), dsc.write),
    "uai": NetworkFormat(Reader(uai.SIGN, uai.read, COUNTS), uai.write),
    "dot": NetworkFormat(None, dot.write, "text/vnd.graphviz"),
}
READERS = {name: format.reader for name, format in FORMATS.items() if format.reader}
WRITERS = {name: format.write for name, format in FORMATS.items() if format.write}

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_DEFAULT_LIMITS = FileLimits()


def recognised(text: str) -> str:
    """The name of the format that `text` is in."""
    for name, reader in READERS.items():
        if reader.sign.match(text):
            return name
    start = len(text) - len(text.lstrip())
    opening = text[start : start + 40].partition("\n")[0]
    raise FileFault(
        text.count("\n", 0, start) + 1,
        f"The file starts with {quoted(opening)}, and is not a network in JSON, "
        f"{', '.join(READERS).upper()}. Save Netica's binary .neta files as .dne.",
    )


def read(text: str, limits: FileLimits = _DEFAULT_LIMITS) -> Imported:
    """The network in a file of any format. Lines end with a line feed."""
    reader = READERS[recognised(text)]
    if found := _NOT_TEXT.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise FileFault(line, f"The file holds {found[0]!a}, which is not text.")
    afford(text_cost(text, reader.syntax), ADVICE)
    return assembled(reader.read(text, limits), len(text))
