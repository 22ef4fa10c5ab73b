"""XML with line numbers. A DOCTYPE is passed over; entities and outside files are never read."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.parsers.expat import ErrorString, ExpatError, ParserCreate, errors

from engine.formats.draft import FileFault, Text
from engine.formats.syntax.grammar import check_extent

XML_OPENING = r"(?:\s++|<\?(?s:.*?)\?>|<!--(?s:.*?)-->)*+<(?:!DOCTYPE\s+)?"
"""A pattern for all that comes before the name of the root element."""
XML_SAFE = re.compile(r"(?:[^\s\x00-\x1f\x7f-\x9f\ufffe\uffff]| (?! ))+")
"""Text that every XML reader gives back unchanged."""

# Of no use once the bytes are text, and often not allowed: pasted files have a blank line before
# it, and JavaBayes wrote it in capitals, as XML's drafts did.
_DECLARATION = re.compile(r"\A(\s*+)<\?xml[ \t][^>\n]*+>", re.IGNORECASE)
_MOST_DECLARED_ATTRIBUTES = 200
"""Each element is compared with all that the DOCTYPE declares for it."""


@dataclass(slots=True)
class Element:
    """The tag and the attributes' names are in lower case."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def content(self) -> Text:
        return Text("".join(self.pieces), self.line)

    @property
    def text(self) -> str:
        return self.content.text.strip()

    def every(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def optional(self, tag: str) -> "Element | None":
        if len(found := self.every(tag)) > 1:
            raise FileFault(found[1].line, f"<{self.tag}> has a second <{tag}>.")
        return found[0] if found else None

    def one(self, tag: str) -> "Element":
        if (child := self.optional(tag)) is None:
            raise FileFault(self.line, f"<{self.tag}> has no <{tag}>.")
        return child

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise FileFault(self.line, f"<{self.tag}> has no `{name}`.")
        return self.attributes[name].strip()


class _Builder:
    """Namespaces are not resolved, since a long one would be copied into every name."""

    def __init__(self) -> None:
        self.open, self.count, self.declared = [Element("", {}, 1)], 0, 0
        self.expat = expat = ParserCreate()
        # A long default in the DOCTYPE would otherwise be copied into every element.
        expat.specified_attributes = expat.buffer_text = True
        expat.StartElementHandler, expat.EndElementHandler = self.start, self.end
        expat.CharacterDataHandler, expat.CommentHandler = self.data, self.comment
        expat.EntityDeclHandler, expat.SkippedEntityHandler = self.entity, self.unknown_entity
        expat.AttlistDeclHandler = self.declared_attribute

    def entity(self, *_: object) -> None:
        message = "The DOCTYPE declares an entity, and those are never expanded. Write it out."
        raise FileFault(self.expat.CurrentLineNumber, message)

    def unknown_entity(self, name: str, in_doctype: bool) -> None:
        if not in_doctype:
            raise _malformed(self.expat.CurrentLineNumber, errors.XML_ERROR_UNDEFINED_ENTITY)

    def declared_attribute(self, *_: object) -> None:
        self.declared += 1
        if self.declared > _MOST_DECLARED_ATTRIBUTES:
            message = (
                f"The DOCTYPE declares over {_MOST_DECLARED_ATTRIBUTES} attributes. Remove it."
            )
            raise FileFault(self.expat.CurrentLineNumber, message, "file_too_large")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.count += 1
        check_extent(self.count, len(self.open), line := self.expat.CurrentLineNumber)
        folded = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.rpartition(":")[2].lower(), folded, line)
        self.open[-1].children.append(element)
        self.open.append(element)

    def end(self, tag: str) -> None:
        self.open.pop()

    def data(self, text: str) -> None:
        self.open[-1].pieces.append(text)

    def comment(self, text: str) -> None:
        self.data("\n" * text.count("\n"))


def root(text: str) -> Element:
    builder = _Builder()
    try:
        builder.expat.Parse(_DECLARATION.sub(r"\1", text), True)
    except ExpatError as error:
        raise _malformed(error.lineno, ErrorString(error.code)) from None
    finally:
        del builder.expat  # Its handlers refer back to the builder, which would keep the tree.
    return builder.open[0].children[0]


def _malformed(line: int, cause: str) -> FileFault:
    return FileFault(line, f"The XML is not well formed: {cause}.")


def xml_opening(comments: Iterable[str]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    for comment in comments:
        yield f"<!-- {re.sub('-(?=-)', '- ', comment)} -->"
