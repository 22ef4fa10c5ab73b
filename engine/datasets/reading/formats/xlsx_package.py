"""The zip archive of a workbook, whose XML is streamed and never built into a tree."""

import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple, NoReturn
from xml.parsers import expat

from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.unsupported import unsupported_format
from engine.errors import InvalidInput, TooLarge, quoted

START, TEXT, END = range(3)
Event = tuple[int, str, Any]
"""Its kind, the element's name without a prefix, and the attributes or the text."""

_READ_AT_ONCE = 2**14
_LONGEST_TAG = 2**20
_MOST_DEPTH = 100
_MOST_NAMES = 10_000


class Link(NamedTuple):
    kind: str
    """The last word of its type, which usual and Strict workbooks share."""
    path: str


class Package:
    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._archive = zipfile.ZipFile(source.seekable())
        self._parts = {part.filename.lower(): part for part in self._archive.infolist()}
        # zipfile never gives more bytes than a part declares.
        source.check_size(sum(part.file_size for part in self._parts.values()))
        if "xl/workbook.bin" in self:
            raise unsupported_format("a binary Excel workbook (xlsb)")
        if "[Content_Types].xml" not in self:
            raise unsupported_format("a zip archive")

    def __contains__(self, path: str) -> bool:
        return path.lower() in self._parts

    def size(self, path: str) -> int:
        return self._parts[path.lower()].file_size

    def events(self, path: str, to_the_end: bool = True) -> Iterator[Event]:
        """to_the_end: false if the caller may stop early, so that no more work is expected."""
        return chain.from_iterable(self._runs_of_events(path, to_the_end))

    def links(self, path: str) -> dict[str, Link]:
        """By id: the parts that one refers to. The package's own path is empty."""
        folder, name = posixpath.split(path)
        listed, links = posixpath.join(folder, "_rels", f"{name}.rels"), {}
        for kind, tag, about in self.events(listed) if listed in self else ():
            if kind == START and tag == "Relationship" and about.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, about["Target"])).lstrip("/")
                if target in self:
                    self._source.effort.hold(300 + 4 * sum(map(len, about.values())))
                    links[about.get("Id", "")] = Link(about["Type"].rpartition("/")[2], target)
        return links

    def _runs_of_events(self, path: str, to_the_end: bool) -> Iterator[list[Event]]:
        about, effort = self._parts[path.lower()], self._source.effort
        # zipfile unpacks the other methods without a bound, and no workbook may use them.
        if about.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{path} is not packed with deflate")
        effort.begin_pass(about.file_size if to_the_end else 0)
        events: list[Event] = []
        parser, fed = _parser(events), 0
        with self._archive.open(about) as part:
            while content := part.read(_READ_AT_ONCE):
                marks = content.count(b"<") + content.count(b"=") / 3
                effort.spend(1e-4 + marks * 1e-6, len(content))
                parser.Parse(content, False)
                if (fed := fed + len(content)) - parser.CurrentByteIndex > _LONGEST_TAG:
                    raise ValueError(f"a tag is over {_LONGEST_TAG:,} bytes")
                if len(parser.intern) > _MOST_NAMES:
                    raise ValueError(f"a part has over {_MOST_NAMES:,} kinds of tag")
                yield events
                events.clear()
        parser.Parse(b"", True)
        yield events


class _LocalNames(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return self.setdefault(name, name.rpartition(":")[2])


def _parser(events: list[Event]) -> expat.XMLParserType:
    """It adds to `events`."""
    add, local, depth = events.append, _LocalNames(), 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > _MOST_DEPTH:
            raise ValueError(f"its XML nests over {_MOST_DEPTH} levels deep")
        add((START, local[name], attributes))

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        add((END, local[name], None))

    def refuse_entities(*_: object) -> NoReturn:
        raise ValueError("its XML declares a document type")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: add((TEXT, "", text))
    parser.StartDoctypeDeclHandler = refuse_entities
    return parser


def too_large(what: str) -> TooLarge:
    return TooLarge(
        "workbook_too_large", f"The workbook has {what}. Save the sheet as CSV, which streams."
    )


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (InvalidInput, TooLarge, MemoryError):
        raise
    except Exception as error:  # Any attribute may be absent or malformed, as may the zip.
        raise InvalidInput(
            "damaged_xlsx",
            f"The file cannot be read as a workbook ({quoted(ascii(str(error))[1:-1])}). Upload it "
            "again; with curl, use --data-binary, because -d changes the bytes.",
        ) from None
