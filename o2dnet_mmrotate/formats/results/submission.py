"""The zip that DOTA's evaluation server takes: flat, with one file for each class."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.files import check_writable
from ...core.objects import Detections
from ..classes import DOTA_CLASSES, class_indices, class_key, dota_classes
from ..syntax.archives import write_zip
from .dota_results import COORDINATES, result_texts


def dota_version_of(names: Iterable[str]) -> str | None:
    """The earliest version that has all of these classes."""
    keys = {class_key(name) for name in names}
    return next((version for version, known in DOTA_CLASSES.items() if keys <= {*known}), None)


@dataclass(frozen=True)
class Submission:
    """A zip to write. Making one checks the options and the path, so make it before inference."""

    path: Path
    task: int = 1
    version: str | None = None  # by default, the earliest that has the model's classes

    def __post_init__(self) -> None:
        if self.task not in COORDINATES:
            raise InputError(f"the task must be 1 or 2, not {self.task!r}")
        if self.version is not None:
            dota_classes(self.version)
        if self.path.suffix.lower() != ".zip":
            raise InputError(f"{self.path}: a submission's name must end in .zip")
        check_writable(self.path)

    def server_classes(self, classes: Sequence[str]) -> tuple[str, ...]:
        """The classes that the server wants files for. Refuses a model's that DOTA lacks."""
        if (earliest := dota_version_of(classes)) is None:
            foreign = [name for name in classes if dota_version_of([name]) is None]
            raise InputError(f"the model has classes that DOTA has not: {', '.join(foreign)}")
        return DOTA_CLASSES[self.version or earliest]

    def check_scene(self, scene: str) -> None:
        """Refuse a scene's name that the server could not read."""
        if re.search(r"\s", scene):
            raise InputError(f"{scene!r}: the server splits rows at spaces; rename this image")

    def write(self, results: Mapping[str, Detections]) -> None:
        """Write the zip, from each scene's detections."""
        classes = next(iter(results.values())).classes
        wanted = self.server_classes(classes)
        indices = class_indices(wanted)
        renumbered = np.array([indices.get(class_key(name), -1) for name in classes])
        theirs = {
            scene: replace(found, labels=renumbered[found.labels])[renumbered[found.labels] >= 0]
            for scene, found in results.items()
        }
        write_zip(self.path, result_texts(theirs, wanted, self.task))
