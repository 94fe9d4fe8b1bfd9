"""Scores as text."""

from __future__ import annotations

from collections.abc import Sequence

from ..scoring.dota import DotaScores
from ..scoring.icdar import IcdarScores

FIGURES = {
    "AP50 11-point": "ap50_11point",
    "AP50 area": "ap50_area",
    "AP75": "ap75",
    "AP50:95": "ap50_95",
}


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column is set to the left, and the others to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    )


def dota_protocol(scores: DotaScores, *, tiles: bool) -> str:
    """A sentence that says what was scored, and how."""
    unit = "tiles, not whole scenes," if tiles else "whole images,"
    return (
        f"DOTA Task 1 on {scores.images:,} {unit} by exact polygon overlap, difficult objects "
        f"ignored; mean over the classes that have objects ({len(scores.per_class)})"
    )


def dota_rows(scores: DotaScores) -> list[list[object]]:
    """A header, a row for each class, and a row of means."""
    rows: list[list[object]] = [["class", "objects", "detections", *FIGURES]]
    for name, score in scores.per_class.items():
        figures = (f"{getattr(score, figure):.4f}" for figure in FIGURES.values())
        rows.append([name, score.objects, score.detections, *figures])
    rows.append(["mean", "", "", *(f"{scores.mean(figure):.4f}" for figure in FIGURES.values())])
    return rows


def class_table(scores: DotaScores) -> str:
    """Each class's scores and their means, and the classes that have none."""
    lines = [table(dota_rows(scores))]
    if scores.without_truth:
        lines.append(f"Left out, having no object to find: {', '.join(scores.without_truth)}")
    return "\n".join(lines)


def dota_table(scores: DotaScores, *, tiles: bool) -> str:
    """The same, under a line that names the protocol."""
    return f"Protocol: {dota_protocol(scores, tiles=tiles)}.\n{class_table(scores)}"


def icdar_table(scores: IcdarScores) -> str:
    """The protocol, the counts, and precision, recall and F1."""
    figures = "  ".join(f"{name} {value:.4f}" for name, value in scores.summary.items())
    return (
        f"Protocol: ICDAR 2015 on {scores.images:,} images, unreadable words ignored.\n"
        f"{scores.matched:,} of {scores.objects:,} words matched by {scores.detections:,} "
        f"detections\n{figures}"
    )
