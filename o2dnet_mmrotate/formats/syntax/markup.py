"""XML files, without entities, and with errors that name the place."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from ...core.errors import InputError
from ...core.files import read_bytes

MAX_XML_BYTES = 2**26  # about 150,000 objects in one image


class _ReachedRoot(Exception):
    pass


def root_tag(path: Path) -> str:
    """The tag at the top, read from the file's start. Entities are declared there, and refused."""

    def reach_root(tag: str, _: Any) -> None:
        raise _ReachedRoot(tag)

    def refuse_entity(*_: Any) -> None:
        raise ValueError("it declares entities")

    if not path.is_file():
        raise InputError(f"{path}: no such file")
    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EntityDeclHandler = reach_root, refuse_entity
    try:
        with _naming_errors(path), path.open("rb") as file:
            parser.ParseFile(file)
    except _ReachedRoot as reached:
        return str(reached)
    raise AssertionError("expat refuses a file with no element")


class XmlFile:
    """A parsed file whose top is ``<tag>``."""

    def __init__(self, path: Path, tag: str, limit: int = MAX_XML_BYTES) -> None:
        self.path, self._data = path, read_bytes(path, limit)
        if b"!" in self._data:  # as in <!ENTITY
            root_tag(path)
        with _naming_errors(path):
            self.root = ElementTree.fromstring(self._data)
        if self.root.tag != tag:
            raise InputError(f"{path}: expected <{tag}> at the top, found <{self.root.tag}>")

    def each(self, tag: str) -> Iterator[tuple[Element, str]]:
        """Every element with this tag and its ``file:line``, which ElementTree does not keep."""
        line, counted = 1, 0
        starts = re.finditer(rb"<%s[\s>/]" % tag.encode(), self._data)
        for element in self.root.iter(tag):
            if start := next(starts, None):
                line += self._data.count(b"\n", counted, start.start())
                counted = start.start()
            yield element, f"{self.path}:{line}"


def child_texts(element: Element, tags: tuple[str, ...], where: str) -> list[Any]:
    """The text of each of these children, or an error that names the first one missing."""
    texts = [element.findtext(tag) for tag in tags]
    if None in texts:
        raise InputError(f"{where}: <{element.tag}> has no <{tags[texts.index(None)]}>")
    return texts


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except ElementTree.ParseError as error:
        raise InputError(f"{path}:{error.position[0]}: not valid XML: {error}") from None
    except expat.ExpatError as error:
        raise InputError(f"{path}:{error.lineno}: not valid XML: {error}") from None
    except (ValueError, LookupError) as error:  # entities, or an unknown encoding
        raise InputError(f"{path}: cannot read this XML: {error}") from None
