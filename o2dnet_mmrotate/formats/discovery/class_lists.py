"""Files that name a data set's classes: ``classes.txt``, Darknet's lists, and YOLO's YAML."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...core.errors import InputError
from ..classes import distinct
from ..labels.dota import CLASS_LIST, read_class_list
from ..sources import Source
from . import yolo_yaml
from .folders import shared_start
from .inventory import detect_folder
from .selection import Selection


class ClassLists:
    """The lists of a data set, each read when it is needed."""

    def __init__(self, selection: Selection, used: Sequence[Source]) -> None:
        self.folders, self.account = selection.folders, selection.account
        paths = selection.inventory.class_lists
        if not any(source.from_detect for source in used):  # a model's classes are not the data's
            paths = [path for path in paths if not detect_folder(path, self.folders)]
        # Nearest the top first, and there classes.txt before the others.
        self.paths = sorted(
            paths,
            key=lambda path: (len(path.parts), path.name.lower() != CLASS_LIST),
        )
        self.of_yaml = selection.description.names if selection.description else {}
        self.yaml_has_names = any(index != name for index, name in self.of_yaml.items())

    def numbering(self, source: Source) -> Mapping[str, str] | None:
        """Each index's class, from the YAML or else the nearest list. None if it writes names."""
        if not source.format.numbered:
            return None
        if self.yaml_has_names:
            return self.of_yaml

        def distance(path: Path) -> tuple[int, int]:
            parts = self.folders.parts(path.parent)
            shared = shared_start(parts, self.folders.parts(source.path))
            return -shared, len(parts) - shared

        return next(filter(None, map(self._read, sorted(self.paths, key=distance))), self.of_yaml)

    def declared(self, numberings: Mapping[Source, Mapping[str, str] | None]) -> tuple[str, ...]:
        """The classes that all these sources declare; else the YAML's; else the top list's."""
        own = [source.classes or [*(names or {}).values()] for source, names in numberings.items()]
        if own and all(own):
            return distinct(name for names in own for name in names)
        if self.yaml_has_names:
            return distinct(self.of_yaml.values())
        path = next((path for path in self.paths if path.name.lower() == CLASS_LIST), None)
        return distinct(self._read(path).values()) if path else ()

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
