"""Find what DOTA's server would reject or misread. It is far stricter than our readers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..formats.classes import DOTA_CLASSES
from ..formats.results.dota_results import COORDINATES, result_file_name
from ..formats.results.submission import dota_version_of
from ..formats.syntax.archives import opened_zip, read_member
from ..rasters.images import is_image
from ..scenes.tiling import scene_of

_FILE_NAME = re.compile(r"Task([12])_(.+)\.txt")
_NUMBER = rb" [-+]?(?:\d{1,20}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"


@dataclass(frozen=True)
class CheckedSubmission:
    """What a well-formed zip holds."""

    task: int
    version: str
    scenes: int
    detections: int
    empty_files: list[str]


def check_submission(path: Path, version: str | None = None) -> CheckedSubmission:
    """Read a zip as DOTA's server would, and refuse whatever that could not take."""
    with opened_zip(path) as archive:
        task, version = _check_names(path, archive.namelist(), version)
        rows = {
            name: _scene_ids(f"{path}/{name}", read_member(archive, name), task)
            for name in archive.namelist()
        }
    empty = [name for name, scenes in rows.items() if not scenes]
    scenes = set().union(*rows.values())
    return CheckedSubmission(task, version, len(scenes), sum(map(len, rows.values())), empty)


def _check_names(path: Path, names: list[str], version: str | None) -> tuple[int, str]:
    if nested := [name for name in names if "/" in name or "\\" in name]:
        raise InputError(f"{path}: {nested[-1]} is in a folder; zip the files, not their folder")
    matches = [match for name in names if (match := _FILE_NAME.fullmatch(name))]
    if not matches:
        raise InputError(f"{path}: holds no Task1_<class>.txt or Task2_<class>.txt file")
    task = int(matches[0][1])
    known = [match[2] for match in matches if match[2] in DOTA_CLASSES["2.0"]]
    version = version or dota_version_of(known) or "1.0"
    wanted = [result_file_name(task, name) for name in DOTA_CLASSES[version]]
    if missing := [name for name in wanted if name not in names]:
        raise InputError(f"{path}: missing for DOTA v{version}: {', '.join(missing)}")
    if extra := [name for name in names if name not in wanted or names.count(name) > 1]:
        raise InputError(
            f"{path}: repeated, or no part of Task {task} in DOTA v{version}: {', '.join(extra)}"
        )
    return task, version


def _scene_ids(where: str, data: bytes, task: int) -> list[bytes]:
    if data.startswith(b"\xef\xbb\xbf"):
        raise InputError(f"{where}:1: starts with a BOM, which would be read into the scene's id")
    row = re.compile(rb"(\S+)(?:%s){%d}" % (_NUMBER, COORDINATES[task] + 1))
    ids, checked = [], set()
    for number, line in enumerate(data.splitlines(), start=1):
        if not (match := row.fullmatch(line.strip())):
            raise InputError(
                f"{where}:{number}: expected a scene id, a score and {COORDINATES[task]} finite "
                f"coordinates between single spaces, found {line.decode(errors='replace')!r:.100}"
            )
        ids.append(match[1])
        if match[1] not in checked:
            checked.add(match[1])
            _check_id(match[1].decode(errors="replace"), f"{where}:{number}")
    return ids


def _check_id(name: str, where: str) -> None:
    if is_image(Path(name)):
        raise InputError(f"{where}: {name} is a file name; a scene's id has no suffix")
    if scene_of(name) != name:
        raise InputError(f"{where}: {name} is a tile id; stitch the tiles into {scene_of(name)}")
