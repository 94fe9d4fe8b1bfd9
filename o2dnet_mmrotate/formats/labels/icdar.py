"""ICDAR 2015 and MLT text: labels in ``gt_<image>.txt`` and results in ``res_<image>.txt``."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.files import read_text
from ...core.objects import IGNORED, PLAIN, Detections
from ...core.quads import clockwise, uncross
from ..records import RawLabels, finite_numbers
from ..sources import Candidate, LabelFormat
from ..syntax.archives import read_texts, write_zip
from ..syntax.rows import numbered_lines

CLASSES = ("text",)
LABEL_PREFIX = "gt_"
# MLT puts the word's script before its transcription.
_SCRIPT = r"(?:Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Mixed|None|Symbols)\s*[,;\t]\s*"
_UNREADABLE = re.compile(rf"(?:{_SCRIPT})?###", re.IGNORECASE)
_TEXT_ROW = re.compile(rf"(?:[-.\d ]+,){{8}}(?:###$|{_SCRIPT}(?![01]$))")
_RESULT_NAME = re.compile(r"res_(.+)\.txt", re.IGNORECASE)
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")


def _quad_and_rest(line: str, where: str) -> tuple[list[float], str]:
    """The rest is a transcription, which may hold commas, or a confidence."""
    fields = _SEPARATOR.split(line.replace('"', ""), maxsplit=8)
    if len(fields) < 8:
        raise InputError(f"{where}: expected 8 coordinates, found {line!r:.80}")
    return finite_numbers(fields[:8], where), "".join(fields[8:])


def _recognises(file: Candidate) -> bool:
    if file.path.name.startswith(LABEL_PREFIX):  # unless the rows end in DOTA's difficulty
        return bool(file.row) and file.row[9:] not in (["0"], ["1"])
    return "," in file.text and any(map(_TEXT_ROW.match, file.lines))


def read_icdar(path: Path) -> RawLabels:
    """Read one image's words. Those marked unreadable are ignored regions."""
    raw = RawLabels()
    for number, line in numbered_lines(read_text(path)):
        where = f"{path}:{number}"
        quad, words = _quad_and_rest(line, where)
        unreadable = _UNREADABLE.fullmatch(words.strip(",; "))
        raw.add(quad, CLASSES[0], where, IGNORED if unreadable else PLAIN)
    return raw


def read_icdar_results(source: Path) -> dict[str, Detections]:
    """Read results from a folder or a zip. Every box counts, in the order written."""
    results = {}
    for file in read_texts(source, _RESULT_NAME):
        rows = numbered_lines(file.text)
        quads = [_quad_and_rest(line, f"{file.where}:{number}")[0] for number, line in rows]
        corners = uncross(np.reshape(quads, (-1, 4, 2)))
        labels = np.zeros(len(quads), dtype=np.int64)
        results[file.match[1]] = Detections(CLASSES, corners, labels, np.ones(len(quads)))
    if not results:
        raise InputError(f"{source}: holds no res_<image>.txt file")
    return results


def write_icdar_zip(path: Path, results: Mapping[str, Detections]) -> None:
    """Write the competition's submission: whole-number corners, clockwise, a file an image."""
    texts = {}
    for image, found in results.items():
        quads = clockwise(found.corners.round()).astype(int).reshape(-1, 8)
        texts[f"res_{image}.txt"] = "".join(",".join(map(str, quad)) + "\r\n" for quad in quads)
    write_zip(path, texts)


FORMAT = LabelFormat("icdar", (".txt",), _recognises, read_icdar, prefix=LABEL_PREFIX)
