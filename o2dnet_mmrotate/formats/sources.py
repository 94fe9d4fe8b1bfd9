"""What a label format is: how it recognises a file, and what it lists in one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..core.files import read_text
from .account import Account
from .discovery.folders import Folders
from .records import CocoIds, RawLabels
from .syntax.documents import read_json
from .syntax.markup import root_tag
from .syntax.rows import is_number, numbered_lines, split_fields


class Candidate:
    """A file that may hold labels. Each view of it is parsed once, for all formats that ask."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def text(self) -> str:
        """Its text."""
        return read_text(self.path)

    @property
    def lines(self) -> Iterator[str]:
        """Its lines of text that hold something."""
        return (line for _, line in numbered_lines(self.text))

    @cached_property
    def row(self) -> list[str]:
        """The fields of its first line that has at least four numbers, if any has."""
        rows = map(split_fields, self.lines)
        return next((fields for fields in rows if sum(map(is_number, fields[:9])) >= 4), [])

    @cached_property
    def numbers(self) -> list[float]:
        """That row as numbers, if it holds nothing else."""
        try:
            return list(map(float, self.row))
        except ValueError:
            return []

    @cached_property
    def json(self) -> Any:
        """Its JSON document."""
        return read_json(self.path)

    @cached_property
    def tag(self) -> str:
        """The tag at the top of its XML."""
        return root_tag(self.path)


@dataclass(eq=False)
class Listing:
    """One image's labels in a label file: found, but not yet read."""

    file: Path
    name: str  # the image, as the file names it, or else the file's own stem
    read: Callable[[], RawLabels | None] | None  # None, or giving None: not labelled
    split: str | None = None  # where the file, or its place, says
    image: Path | None = None  # set by pairing, unless the format knows it
    coco_ids: CocoIds | None = None


@dataclass(eq=False)
class Source:
    """One set of labels: a folder of files, one an image, or a file for many images."""

    format: LabelFormat
    path: Path
    listings: list[Listing]
    classes: Sequence[str] = ()  # where it declares them
    layers: Sequence[Path] = ()  # where several files are read together
    account: Account = field(default_factory=Account)  # counts only if this source is used
    weak: bool = False  # none of its files has an object to show that they are labels
    from_detect: bool = False

    @property
    def files(self) -> Sequence[Path]:
        """All that it is read from."""
        if self.format.read:
            return [listing.file for listing in self.listings]
        return self.layers or [self.path]

    def place_of(self, listing: Listing) -> str:
        """Where one image's labels are, for messages."""
        return str(listing.file) if self.format.read else f"{listing.file}: {listing.name}"


@dataclass(frozen=True, eq=False)
class LabelFormat:
    """A label format. It has ``read`` if each image has a file of its own, and else ``open``."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Candidate], bool]
    read: Callable[[Path], RawLabels | None] | None = None
    open: Callable[[Sequence[Candidate], Folders], list[Source]] | None = None
    prefix: str = ""  # what a label file's name may have before its image's
    own_image: Callable[[Path], Path | None] | None = None  # for a file that matches no image
    numbered: bool = False  # it writes each class's index, and not its name
    omits_background: bool = False  # an image with no file has no objects
    last_resort: bool = False  # such files are often there for another purpose
