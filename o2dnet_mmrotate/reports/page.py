"""The HTML report: one file, with no script and nothing to fetch."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np

from ..core.arrays import FloatArray, Pixels
from ..core.files import write_text
from ..rasters.images import png_bytes
from ..rasters.raster import Raster
from ..scoring.analysis import Analysis, Band, Mistake
from .drawing import draw_outlines
from .tables import dota_protocol, dota_rows

CROP_SIDE = 200  # pixels
LABEL_COLOUR, DETECTION_COLOUR, MISTAKE_COLOUR = (60, 255, 90), (255, 70, 200), (255, 230, 0)
CURVE_POINTS = 200
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { margin-top: 2rem; font-size: 1.2rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left }
.row { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: start; overflow-x: auto }
figure { margin: 0; width: 200px; font-size: 13px; overflow-wrap: anywhere }
.matrix td, .matrix th { padding: .15rem .45rem; white-space: nowrap; vertical-align: bottom }
.matrix th + th { writing-mode: sideways-lr; text-align: left; vertical-align: middle }
svg text { font-size: 10px; fill: #555 }
"""


def write_report(
    path: Path,
    title: str,
    analysis: Analysis,
    images: Mapping[str, Path],
    *,
    tiles: bool,
    notes: Sequence[str] = (),
) -> None:
    """``images`` gives the files to cut pictures from, where there are any."""
    scores, names = analysis.scores, [*analysis.classes, "background"]
    curves = [
        _figure(_curve(*curve), f"{name}: AP50 {scores.per_class[name].ap50_area:.3f}")
        for name, curve in analysis.curves.items()
    ]
    confusion = [["labelled ↓  detected →", *names]]
    for name, row in zip(names, analysis.confusion.tolist()):
        confusion.append([name, *(count or "·" for count in row)])
    own = dict(zip(analysis.classes, analysis.class_min_scores))
    thresholds = ["threshold", *(f"{own[name]:.2f}" for name in scores.per_class), ""]
    key = "The mistake is yellow. Other labels of its class are green, and detections pink."
    body = [
        f"<h1>{escape(title)}</h1><p>{escape(dota_protocol(scores, tiles=tiles))}.</p>",
        *(f"<p>{escape(note)}</p>" for note in notes),
        _row([_table([[*row, cell] for row, cell in zip(dota_rows(scores), thresholds)])]),
        "<h2>Precision against recall</h2>",
        _row(curves),
        "<h2>Confusion</h2><p>At each class's threshold, where its F1 is best, "
        "and a polygon overlap above 0.5.</p>",
        f'<div class="matrix">{_row([_table(confusion)])}</div>',
        "<h2>AP by size and elongation</h2>",
        _row(
            [
                _bands("√area, pixels", analysis.by_size),
                _bands("length / width", analysis.by_elongation),
            ]
        ),
        f"<h2>Worst misses</h2><p>{key}</p>",
        _row([_mistake(miss, analysis, images) for miss in analysis.misses]),
        f"<h2>Worst false alarms</h2><p>{key}</p>",
        _row([_mistake(alarm, analysis, images) for alarm in analysis.false_alarms]),
    ]
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    viewport = '<meta name="viewport" content="width=device-width, initial-scale=1">'
    write_text(
        path, "\n".join(['<!doctype html><html lang="en">', head, viewport, *body, "</html>"])
    )


def _row(parts: Sequence[str]) -> str:
    return f'<div class="row">{"".join(parts) or "None."}</div>'


def _figure(content: str, caption: str) -> str:
    return f"<figure>{content}<figcaption>{escape(caption)}</figcaption></figure>"


def _table(rows: Sequence[Sequence[object]]) -> str:
    lines = (
        "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows)
    )
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _bands(heading: str, bands: Sequence[Band]) -> str:
    rows: list[list[object]] = [[heading, "objects", "AP50"]]
    for band in bands:
        span = f"{band.low:g} to {band.high:g}" if np.isfinite(band.high) else f"over {band.low:g}"
        rows.append([span, band.objects, "–" if band.ap50 is None else f"{band.ap50:.3f}"])
    return _table(rows)


def _curve(recall: FloatArray, precision: FloatArray) -> str:
    steps = np.linspace(0, 1, CURVE_POINTS + 1)
    heights = np.append(precision, 0)[np.searchsorted(recall, steps)]
    points = " ".join(f"{25 + 170 * x:.1f},{175 - 170 * y:.1f}" for x, y in zip(steps, heights))
    return (
        '<svg width="200" height="195" role="img" aria-label="precision against recall">'
        '<rect x="25" y="5" width="170" height="170" fill="none" stroke="#bbb"/>'
        f'<polygon points="25,175 {points} 195,175" fill="#2b6cb022" stroke="#2b6cb0"/>'
        '<text x="14" y="186">0</text><text x="14" y="12">1</text><text x="190" y="187">1</text>'
        '<text x="97" y="189">recall</text>'
        '<text transform="translate(18 112) rotate(-90)">precision</text></svg>'
    )


def _mistake(mistake: Mistake, analysis: Analysis, images: Mapping[str, Path]) -> str:
    x, y = mistake.corners.mean(axis=0)
    name = analysis.classes[mistake.label]
    caption = f"{name}, score {mistake.score:.2f}; {mistake.image} at ({x:.0f}, {y:.0f})"
    if mistake.image not in images:
        return _figure("", caption)
    data = base64.b64encode(png_bytes(_crop(mistake, analysis, images[mistake.image])))
    return _figure(
        f'<img alt="{escape(name)}" src="data:image/png;base64,{data.decode()}">', caption
    )


def _crop(mistake: Mistake, analysis: Analysis, image: Path) -> Pixels:
    scale = CROP_SIDE / max(2 * np.ptp(mistake.corners, axis=0).max(), 64)
    with Raster(image) as raster:
        whole = np.maximum(np.multiply(raster.size_wh, scale).astype(int), 1)
        size = np.minimum(whole, CROP_SIDE)
        origin = np.clip(mistake.corners.mean(axis=0) * scale - size / 2, 0, whole - size).astype(
            int
        )
        (left, top), (width, height) = origin.tolist(), size.tolist()
        pixels = raster.read(left, top, width, height, scale)
    picture = np.zeros((height, width, 3), np.uint8) if pixels is None else pixels.copy()
    labels, found = analysis.truth[mistake.image], analysis.results[mistake.image]
    shown = (found.labels == mistake.label) & (
        found.scores >= analysis.class_min_scores[mistake.label]
    )
    for corners, colour in (
        (labels.corners[labels.labels == mistake.label], LABEL_COLOUR),
        (found.corners[shown], DETECTION_COLOUR),
        (mistake.corners[None], MISTAKE_COLOUR),
    ):
        draw_outlines(picture, corners * scale - origin, colour)
    return picture
