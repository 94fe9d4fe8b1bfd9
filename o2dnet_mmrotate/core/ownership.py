"""The rule for a folder that a command writes again and again.

A command replaces or removes a file only if it wrote that file, nobody has changed it since, and
the new run covers the inputs that it was made from. Every other file stays as it is.
"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import IN_USE, check_writable, checksum, delete, move, remove_partials, write_text
from .locking import LOCKS, occupied

CLAIMS = "written"  # among a command's records


def records_name(command: str) -> str:
    """The hidden folder in which a command keeps its records of an output folder."""
    return f".{command}"


@dataclass(frozen=True)
class Claim:
    """What a command knows of a file that it wrote. Release 0.2.0's claims are empty."""

    checksums: list[str] = field(default_factory=list)  # the one before, for a kill in between
    inputs: list[str] = field(default_factory=list)


class OutputFolder:
    """A command's output folder, held for one run in a ``with`` block.

    Files are named from the folder, with ``/``. ``.<command>/written/<file>`` holds each claim.
    """

    def __init__(self, path: Path, command: str, *, shared: bool = False) -> None:
        """``shared`` lets the ranks of one ``torchrun`` work in the folder together."""
        self.path, self.command, self.shared = path, command, shared
        self.records = path / records_name(command)  # the command may keep files of its own there
        self.notes: list[str] = []  # of edited files that were kept, and hide nothing new
        self._claims, self._staged = self.records / CLAIMS, self.records / "staged"
        self._resolved, self._held = path.resolve(), ExitStack()

    def __enter__(self) -> OutputFolder:
        check_writable(self.path / LOCKS / "any")
        lock = occupied(self.path, name=self.path, tidy=self._tidy, shared=self.shared)
        self._held.enter_context(lock)
        return self

    def __exit__(self, *_: Any) -> None:
        self._held.close()

    def _tidy(self) -> None:
        """Clear what a killed run left."""
        shutil.rmtree(self._staged, ignore_errors=True)
        remove_partials(self.path)
        for folder, _, _ in os.walk(self.records):
            remove_partials(Path(folder))

    @property
    def is_new(self) -> bool:
        """Whether the folder is missing, or holds nothing but the command's own records."""
        names = os.listdir(self.path) if self.path.exists() else []
        return {*names} <= {self.records.name, LOCKS}

    def identify(self, source: Path) -> str:
        """Name an input by its path from this folder, which holds when both are moved together."""
        source = source.parent.resolve() / source.name
        if source.anchor != self._resolved.anchor:  # another drive
            return source.as_posix()
        return Path(os.path.relpath(source, self._resolved)).as_posix()

    def covers(self, inputs: Collection[str], earlier: Collection[str]) -> bool:
        """Whether ``inputs`` hold some of the ``earlier`` ones, and all that still exist."""
        lacking = {*earlier}.difference(inputs)
        if lacking and len(lacking) == len({*earlier}):
            return False
        return not any(os.path.exists(os.path.normpath(self._resolved / name)) for name in lacking)

    def check(self, files: Iterable[str], inputs: Collection[str] = ()) -> None:
        """Refuse, before any work, if one of these files is somebody else's or another run's."""
        for file in files:
            if os.path.lexists(self.path / file) and (why := self._why_not_ours(file, inputs)):
                raise InputError(f"{self.path / file}: {why}; give another --out")

    @contextmanager
    def staging(self, inputs: Collection[str] = ()) -> Iterator[Stage]:
        """Yield an empty folder. If the block succeeds, its files move here where the rule lets."""
        self._staged.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._staged) as name:
            stage = Stage(Path(name))
            try:
                yield stage
            except OSError as error:  # name the file that the user asked for
                if error.filename:
                    error.filename = str(error.filename).replace(name, str(self.path))
                raise
            stage.files.extend(stage.contents())
            for file in stage.files:
                if why := self._publish(stage.path / file, file, inputs):
                    stage.conflicts.append(
                        f"{self.path / file}: {why}, so it was kept and the new one not written; "
                        f"{'close it' if why == IN_USE else 'move it away'} and run again, "
                        "or give another --out"
                    )

    def remove(self, file: str) -> None:
        """Delete a file that is no longer wanted, if it is still as it was written."""
        path = self.path / file
        if ".." in Path(file).parts or Path(file).is_absolute():
            return
        if path.is_file() and checksum(path) not in (self._claim(file) or Claim()).checksums:
            self.notes.append(f"{path}: was changed after {self.command} wrote it, so it was kept")
        else:
            delete(path)
        delete(self._claims / file)

    def adopt(self, file: str, *, unchanged: bool) -> None:
        """Claim a file that the command wrote before it kept claims, or not through a stage."""
        if (self.path / file).is_file() and self._claim(file) is None:
            self._record(file, Claim([checksum(self.path / file)] if unchanged else []))

    def _publish(self, staged: Path, file: str, inputs: Collection[str]) -> str | None:
        """Move a staged file into place. Gives the reason if it may not be."""
        path, new = self.path / file, checksum(staged)
        # The file is looked at first: another rank may write it, but only after its claim.
        exists = os.path.lexists(path)
        present = [checksum(path)] if exists and path.is_file() else []
        claim = self._claim(file)
        if present == [new]:
            if claim:
                self._record(file, Claim([new], sorted({*claim.inputs, *inputs})))
            return None
        if exists:
            if why := self._why_not_ours(file, inputs):
                return why
            assert claim is not None
            if not claim.checksums:
                return "was written by an earlier release, and may have been edited since"
            if not {*present} & {*claim.checksums}:
                edited = f"was edited after {self.command} wrote it"
                if new != claim.checksums[-1]:
                    return edited
                self.notes.append(f"{path}: {edited}, so it was kept")
                return None
        self._record(file, Claim([*present, new], sorted(inputs)))
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            move(staged, path)
        except PermissionError:
            if not exists:
                raise
            return IN_USE
        return None

    def _why_not_ours(self, file: str, inputs: Collection[str]) -> str | None:
        if (claim := self._claim(file)) is None:
            return f"was not written by {self.command}"
        if not self.covers(inputs, claim.inputs):
            example = os.path.normpath(self.path / min({*claim.inputs}.difference(inputs)))
            return f"belongs to a run on other images, such as {example}"
        return None

    def _claim(self, file: str) -> Claim | None:
        try:
            return Claim(**json.loads((self._claims / file).read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):  # empty or damaged: it vouches for no contents
            return Claim()

    def _record(self, file: str, claim: Claim) -> None:
        write_text(self._claims / file, json.dumps(asdict(claim)))


@dataclass(frozen=True)
class Stage:
    """A folder to write in and, once the block has ended, what became of its files."""

    path: Path
    files: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # a message for each that was held back

    def contents(self) -> list[str]:
        """List the files written so far."""
        paths = (path for path in self.path.rglob("*") if path.is_file())
        return sorted(path.relative_to(self.path).as_posix() for path in paths)
