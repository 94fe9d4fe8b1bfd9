"""Line charts as SVG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.arrays import FloatArray
from .learning import LearningCurve

COLOURS = ("#2b6cb0", "#c05621")
LEFT, TOP, RIGHT, BOTTOM = 34, 8, 14, 28  # margins, in pixels
MOST_POINTS = 200
LOSS_POINTS = 60


def chart(
    lines: Mapping[str, FloatArray],
    titles_xy: Sequence[str],
    limits_xy: Sequence[float],
    size_wh: tuple[int, int],
) -> str:
    """Named lines (N, 2) on axes from 0 to their limits. A line of few points shows each."""
    (width, height), (x_title, y_title) = size_wh, titles_xy
    across, up = width - LEFT - RIGHT, height - TOP - BOTTOM
    parts = [f'<rect x="{LEFT}" y="{TOP}" width="{across}" height="{up}" class="frame"/>']
    for share in (0, 0.5, 1):
        x, y = LEFT + share * across, TOP + (1 - share) * up
        parts += [
            f'<path d="M{LEFT} {y}h{across}" class="frame"/>',
            f'<text x="{x}" y="{TOP + up + 12}">{_tick(share * limits_xy[0])}</text>',
            f'<text x="{LEFT - 12}" y="{y + 3}">{_tick(share * limits_xy[1])}</text>',
        ]
    for number, (colour, (name, line)) in enumerate(zip(COLOURS, lines.items())):
        points = (line / limits_xy).clip(0, 1) * (across, -up) + (LEFT, TOP + up)
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(f'<polyline points="{path}" stroke="{colour}"/>')
        if len(points) < 10:
            parts += [
                f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>' for x, y in points
            ]
        place = f'x="{LEFT + 30}" y="{TOP + 14 * (number + 1)}"'
        parts.append(f'<text {place} style="fill:{colour}">{name}</text>')
    parts += [
        f'<text x="{LEFT + across / 2}" y="{height - 3}">{x_title}</text>',
        f'<text transform="translate(8 {TOP + up / 2}) rotate(-90)">{y_title}</text>',
    ]
    described = f'role="img" aria-label="{y_title} against {x_title}"'
    return f'<svg width="{width}" height="{height}" {described}>{"".join(parts)}</svg>'


def _tick(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def precision_chart(recall: FloatArray, precision: FloatArray) -> str:
    """Precision against recall."""
    steps = np.linspace(0, 1, MOST_POINTS + 1)
    heights = np.append(precision, 0)[np.searchsorted(recall, steps)]
    return chart(
        {"": np.column_stack([steps, heights])}, ("recall", "precision"), (1, 1), (200, 190)
    )


def learning_charts(curve: LearningCurve) -> list[str]:
    """The validation scores by step, where there are any, and the loss."""
    charts, steps, size = [], curve.final.step, (340, 220)
    if curve.points:
        points = np.array(curve.points)
        lines = {"AP50": points[:, [0, 1]], "AP50:95": points[:, [0, 2]]}
        charts.append(chart(lines, ("step", "validation score"), (steps, 1), size))
    if len(curve.losses):
        stretches = np.array_split(curve.losses, min(LOSS_POINTS, len(curve.losses)))
        means = np.array([stretch.mean(axis=0) for stretch in stretches])
        top = 1.25 * max(np.percentile(means[:, 1], 90), 1e-9)  # the first steps' is far higher
        charts.append(chart({"": means}, ("step", "training loss"), (steps, top), size))
    return charts
