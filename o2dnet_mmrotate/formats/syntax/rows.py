"""Text files of one object a row, however they were saved."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

from ...core.arrays import FloatArray

_LINE_END = re.compile(r"\r*\n|\r")
_DECIMAL_COMMA = re.compile(r"\d,\d+\s+[-+]?\d")
_COMMENT = re.compile(r"#(?![A-Z])")  # #N/A and #REF! are a spreadsheet's errors
_SPACED_NUMBERS = re.compile(r"(?:[-+.\d]+\s+){8}")
_QUOTED = re.compile(r'(?<!\S)"([^"]*)"(?!\S)')  # a lone quote, as in 12", is part of a name
_COLUMN_NAMES = re.compile(r"\bx_?1\b.*\by_?1\b", re.IGNORECASE)


def numbered_lines(text: str, *, comments: bool = True) -> Iterator[tuple[int, str]]:
    """The lines that hold something, stripped, without comments or a row of column names."""
    for number, line in enumerate(_LINE_END.split(text) if "\r" in text else text.split("\n"), 1):
        # A BOM in the middle is left where two files were joined; Ctrl-Z ends DOS files.
        line = line.strip(" \t\xa0\ufeff\x1a")
        if not line.strip(',;" \t') or (comments and _COMMENT.match(line)):
            continue
        if number > 3 or line[0].isdigit() or not _COLUMN_NAMES.search(line):
            yield number, line


def split_fields(line: str) -> list[str]:
    """Split at spaces and tabs, or at commas or semicolons where those separate the row."""
    # A comma after eight spaced numbers is part of a name.
    spaced = ("," in line or ";" in line) and _SPACED_NUMBERS.match(line)
    if line.count(";") >= 4 and not spaced:
        delimiter = ";"
    elif line.count(",") >= 4 and not spaced and not _DECIMAL_COMMA.search(line):
        delimiter = ","
    else:
        return (_QUOTED.sub(r"\1", line) if '"' in line else line).split()
    row = next(csv.reader([line.rstrip(delimiter)[:10_000]], delimiter=delimiter))
    return [field.strip().strip('"') for field in row]


def is_number(text: str) -> bool:
    """Whether ``float`` takes it."""
    try:
        float(text)
    except (ValueError, OverflowError):
        return False
    return True


def joined_rows(table: FloatArray, decimals: int = 2) -> list[str]:
    """Each row of numbers (N, columns) to the given precision, without trailing zeros."""
    template = " ".join(["%.12g"] * table.shape[1])
    return [template % row for row in map(tuple, (table.round(decimals) + 0).tolist())]
