"""DOTA labels: ``x1 y1 x2 y2 x3 y3 x4 y4 class [difficulty]``, one file an image."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.files import read_text, write_text
from ...core.objects import DIFFICULT, IGNORED, PLAIN, Labels
from ..classes import one_word
from ..records import RawLabels, finite_numbers
from ..sources import LabelFormat
from ..syntax.rows import is_number, joined_rows, numbered_lines, split_fields

HEADER = re.compile(r'"?[A-Za-z][A-Za-z _]*:')  # imagesource:GoogleEarth, gsd:0.15
CLASS_LIST = "classes.txt"


def read_dota(path: Path) -> RawLabels:
    """Read one image's labels."""
    raw, name = RawLabels(), str(path)
    for number, line in numbered_lines(read_text(path)):
        if HEADER.match(line):
            continue
        where, fields = f"{name}:{number}", split_fields(line)
        if len(fields) < 9:
            raise InputError(f"{where}: expected 8 coordinates and a class, found {line!r:.80}")
        if line.endswith(",###"):
            raise InputError(f"{where}: ### marks ICDAR's labels; name such files gt_<image>.txt")
        quad = finite_numbers(fields[:8], where)
        words, difficulty = fields[8:], PLAIN
        if len(words) > 1:
            difficulty = _difficulty(words.pop(), where)
        elif is_number(words[0]) and float(words[0]) % 1:
            raise InputError(f"{where}: expected a class after 8 coordinates, found {words[0]}")
        if len(words) > 1 and any(map(is_number, words)):
            raise InputError(f"{where}: expected at most 10 columns, found {len(fields)}")
        raw.add(quad, " ".join(words), where, difficulty)
    return raw


def _difficulty(text: str, where: str) -> int:
    if not (is_number(text) and float(text).is_integer() and float(text) >= 0):
        raise InputError(f"{where}: the last column is a difficulty such as 0 or 1, not {text!r}")
    return int(float(text)) if float(text) <= IGNORED else DIFFICULT


def write_dota(path: Path, labels: Labels, classes: Sequence[str]) -> None:
    """Write one image's labels, with their difficulty."""
    words = [one_word(name) for name in classes]
    rows = zip(
        joined_rows(labels.corners.reshape(-1, 8)),
        labels.labels.tolist(),
        labels.difficulty.tolist(),
    )
    write_text(path, "".join(f"{xy} {words[label]} {hard}\n" for xy, label, hard in rows))


def read_class_list(path: Path) -> list[str]:
    """Read class names, one a line."""
    return [name for line in read_text(path).splitlines() if (name := line.strip())]


def write_class_list(folder: Path, classes: Sequence[str]) -> None:
    """Write ``classes.txt``, which keeps the order and spelling that label files cannot."""
    write_text(folder / CLASS_LIST, "".join(f"{name}\n" for name in classes))


# It takes any rows of numbers that no other format does, so its reader names what is wrong.
FORMAT = LabelFormat("dota", (".txt",), lambda file: bool(file.row), read_dota)
