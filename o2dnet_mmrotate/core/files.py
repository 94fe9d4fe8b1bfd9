"""Reading text, and writing files whole or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from isal import isal_zlib

from .errors import InputError
from .locking import occupied

MAX_TEXT_BYTES = 2**30  # COCO's training labels, the largest in common use, are 0.5 GB
RETRY_SECONDS = (0.02, 0.08, 0.3, 0.6)  # a virus scanner or an indexer lets go sooner
IN_USE = "is open in another program, or is protected"


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Read a whole file of at most ``limit`` bytes."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {limit:,}")
    return path.read_bytes()


def decode_text(data: bytes, source: object) -> str:
    """Decode UTF-8, with or without a BOM. An error names ``source`` and the line."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}:{line}: not UTF-8 text; save it as UTF-8") from None


def read_text(path: Path) -> str:
    """Read a UTF-8 text file."""
    return decode_text(read_bytes(path), path)


def checksum(path: Path) -> str:
    """Text that tells whether a file's contents have changed: their length and CRC."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            crc = isal_zlib.crc32(block, crc)
        return f"{file.tell()}-{crc:08x}"


def move(source: Path, target: Path) -> None:
    """Put ``source`` in the place of ``target``. If that fails, both stay as they were."""
    _once_free(target, lambda: os.replace(source, target))


def delete(path: Path) -> None:
    """Delete a file, if it is there."""
    _once_free(path, lambda: path.unlink(missing_ok=True))


def _once_free(path: Path, change: Callable[[], None]) -> None:
    """Windows refuses to replace or delete a file that any program has open."""
    for seconds in (0, *RETRY_SECONDS):
        if seconds:
            time.sleep(seconds)
        with suppress(PermissionError):
            return change()
    raise PermissionError(errno.EACCES, f"{IN_USE}; close it and run again", str(path))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name to write to, which becomes ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:100]}.{os.getpid()}.partial")
    try:
        yield partial
        move(partial, path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Clear what ``atomic`` left in a killed run. No other process may be writing there."""
    for partial in folder.glob(".*.[0-9]*.partial"):
        if partial.is_file():
            partial.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes ``path`` only if the block succeeds.

    ``path`` must be new or empty. A second run is refused, and a killed one's files are cleared.
    """
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: is not empty; give a new folder")
    target = path.resolve()
    holder = target.with_name(f".{target.name[:100]}.partial")
    partial, is_ours = holder / "files", False
    try:
        with occupied(holder, name=path, tidy=lambda: shutil.rmtree(partial, ignore_errors=True)):
            is_ours = True
            partial.mkdir()
            yield partial
            if target.exists():  # Windows replaces no folder, even an empty one
                _once_free(path, target.rmdir)
            move(partial, target)
    finally:
        if is_ours:
            shutil.rmtree(holder, ignore_errors=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Write a file whole, or not at all."""
    with atomic(path) as partial:
        partial.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 text file whole, or not at all."""
    write_bytes(path, text.encode())


def check_writable(path: Path) -> None:
    """Fail now, before long work, if the file ``path`` could not be written."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file name")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write in {path.parent}: {error.strerror}") from None
