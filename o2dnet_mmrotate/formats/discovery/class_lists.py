"""Files that name a data set's classes: ``classes.txt``, Darknet's lists, and YOLO's YAML."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...core.errors import InputError
from ..account import Account
from ..labels.dota import CLASS_LIST, read_class_list
from . import yolo_yaml
from .folders import Folders, shared_start


class ClassLists:
    """The lists of a data set, each read when it is first needed."""

    def __init__(self, paths: Sequence[Path], folders: Folders, account: Account) -> None:
        # Nearest the top first, and there classes.txt before the others.
        self.paths = sorted(
            paths, key=lambda path: (len(path.parts), path.name.lower() != CLASS_LIST)
        )
        self.folders, self.account = folders, account

    def declared(self) -> list[str]:
        """The classes in the ``classes.txt`` nearest the top, if there is one."""
        path = next((path for path in self.paths if path.name.lower() == CLASS_LIST), None)
        return list(self._read(path).values()) if path else []

    def numbering(self, folder: Path) -> dict[str, str]:
        """The class of each index in a folder's label files, from the list nearest to them."""

        def nearness(path: Path) -> tuple[int, int]:
            parts = self.folders.parts(path.parent)
            shared = shared_start(parts, self.folders.parts(folder))
            return -shared, len(parts) - shared

        return next(filter(None, map(self._read, sorted(self.paths, key=nearness))), {})

    def _read(self, path: Path) -> dict[str, str]:
        names: dict[str, str] = {}
        if path.suffix.lower() not in yolo_yaml.SUFFIXES:
            names = {str(index): name for index, name in enumerate(read_class_list(path))}
        else:
            with suppress(InputError):  # any program's YAML may lie there
                names = yolo_yaml.class_names(path) or {}
        if names:
            self.account.used.add(path)
        return names
