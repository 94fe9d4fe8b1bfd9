"""Sets of result files, in a folder or a zip."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...core.errors import InputError
from ...core.files import MAX_TEXT_BYTES, atomic, decode_text, read_text

# zipfile unpacks the other methods whole, whatever size they claim.
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@dataclass(frozen=True)
class TextFile:
    """A text file from a folder or a zip, and how its name matched."""

    where: str
    match: re.Match[str]
    text: str


@contextmanager
def opened_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip that unpacks within the limit; any damage becomes a message."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(item.file_size for item in archive.infolist())) > MAX_TEXT_BYTES:
                raise InputError(
                    f"{path}: unpacks to {size:,} bytes, over the limit of {MAX_TEXT_BYTES:,}"
                )
            if any(item.compress_type not in BOUNDED_METHODS for item in archive.infolist()):
                raise InputError(f"{path}: is not compressed in the usual way; zip it with deflate")
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a zip: {error}") from None


def read_texts(source: Path, pattern: re.Pattern[str]) -> Iterator[TextFile]:
    """The files whose names match: in a folder, in a zip, or ``source`` itself."""
    if source.is_dir() or (source.is_file() and source.suffix.lower() == ".txt"):
        for path in sorted(source.iterdir()) if source.is_dir() else [source]:
            if match := pattern.fullmatch(path.name):
                yield TextFile(str(path), match, read_text(path))
        return
    with opened_zip(source) as archive:
        for member in sorted(archive.namelist()):
            if match := pattern.fullmatch(PurePosixPath(member).name):
                where = f"{source}/{member}"
                yield TextFile(where, match, decode_text(read_member(archive, member), where))


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """One file's bytes. ``ZipFile.read`` would unpack far past a size that is stated falsely."""
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size + 1)


def write_zip(path: Path, texts: Mapping[str, str]) -> None:
    """Write a deflated zip from file names and their text."""
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, text)
