"""The HTML report: one file, with no script and nothing to fetch."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.files import check_writable, write_text
from ..rasters.images import png_bytes
from ..rasters.raster import Raster, RasterPreprocessing
from ..scoring.analysis import WORST, Analysis, Band, Mistake
from ..scoring.suspects import Doubt, suspect_labels
from .advice import CLASSES, LABELS, TRAINING, Training, next_steps
from .charts import learning_charts, precision_chart
from .close_ups import close_up
from .learning import LearningCurve
from .tables import dota_protocol, dota_rows

DOCTYPE = "<!doctype html>"
LISTED = 1000  # labels of one doubt, of which the first are pictured
MISSES, FALSE_ALARMS = "Worst misses", "Worst false alarms"
KEY = "Labels are green and detections pink; the one in question is thick."
DOUBTS = {
    Doubt.MISSING: "The model is sure of an object that has no label.",
    Doubt.OTHER_CLASS: "The model is sure of another class than the label's.",
    Doubt.OFF: "The model is sure of the object, but its box and the label's differ.",
    Doubt.TWICE: "Two labels of one class cover the same place.",
    Doubt.EMPTY: "The model sees nothing at a label, in a class that it seldom misses.",
}
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 68rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2rem; font-size: 1.25rem }
h3 { margin: 1rem 0 .25rem; font-size: 1rem }
p, ul { margin: .25rem 0 .75rem }
a { color: #2b6cb0 }
.next { background: #f3f7fb; border-left: 4px solid #2b6cb0; padding: .1rem 1rem }
.next h2 { margin-top: .75rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left }
.row { display: flex; flex-wrap: wrap; gap: 1rem; align-items: start; overflow-x: auto }
figure { margin: 0; width: 200px; font-size: 13px; line-height: 1.3; overflow-wrap: anywhere }
.matrix td, .matrix th { padding: .15rem .45rem; white-space: nowrap; vertical-align: bottom }
.matrix th + th { writing-mode: sideways-lr; text-align: left; vertical-align: middle }
svg text { font-size: 10px; fill: #555; text-anchor: middle }
polyline { fill: none; stroke-width: 1.5 }
.frame { fill: none; stroke: #ccc }
"""


def check_report_path(path: Path) -> None:
    """Fail now, before long work, unless a report can be written there."""
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        with path.open("rb") as file:
            if not DOCTYPE.encode().startswith(file.read(len(DOCTYPE))):
                raise InputError(f"{path}: is no report, and would be replaced; give another name")
    check_writable(path)


@dataclass(frozen=True)
class Report:
    """What a report is about."""

    title: str
    analysis: Analysis
    images: Mapping[str, Path]  # the files to cut pictures from, where there are any
    tiles: bool = False  # whether those are tiles, and not whole scenes
    imagery: RasterPreprocessing | None = None  # how the model sees them
    notes: Sequence[str] = ()  # on how they were scored
    training: Training | None = None

    def write(self, path: Path) -> list[str]:
        """Write the page, and give its lines of advice."""
        suspects = suspect_labels(self.analysis)
        advice = next_steps(self.analysis, suspects, self.training)
        suspects = {  # those that can be pictured come first
            doubt: sorted(places, key=lambda one: one.image not in self.images)
            for doubt, places in suspects.items()
        }
        galleries = self._galleries(suspects)
        page = [
            f'{DOCTYPE}<html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(self.title)}</title><style>{STYLE}</style>",
            f"<h1>{escape(self.title)}</h1>",
            *_next_steps(advice),
            *self._scores(),
            *(_learning(self.training.curve) if self.training else ()),
            *self._labels(suspects, galleries),
            *(
                f"<h2>{title}</h2>{_paragraph(KEY)}{galleries[title]}"
                for title in (MISSES, FALSE_ALARMS)
                if galleries[title]
            ),
            *_details(self.analysis),
            "</html>",
        ]
        write_text(path, "\n".join(page))
        return [line for lines in advice.values() for line in lines]

    def _scores(self) -> Iterator[str]:
        scores = self.analysis.scores
        own = dict(zip(self.analysis.classes, self.analysis.class_min_scores))
        thresholds = ["threshold", *(f"{own[name]:.2f}" for name in scores.per_class), ""]
        yield f'<h2 id="{CLASSES}">Scores</h2>'
        yield from map(_paragraph, [f"{dota_protocol(scores, tiles=self.tiles)}.", *self.notes])
        yield _row([_table([[*row, cell] for row, cell in zip(dota_rows(scores), thresholds)])])

    def _labels(
        self, suspects: Mapping[Doubt, Sequence[Mistake]], galleries: Mapping[object, str]
    ) -> Iterator[str]:
        yield f'<h2 id="{LABELS}">Labels that look wrong or missing</h2>'
        if suspects:
            yield _paragraph(f"The model may be the one that is wrong, so look. {KEY}")
        for doubt, places in suspects.items():
            yield f"<h3>{doubt.value.capitalize()}</h3>{_paragraph(DOUBTS[doubt])}"
            yield galleries[doubt]
            if rest := [f"<li>{escape(self._caption(one))}</li>" for one in places[WORST:LISTED]]:
                summary = f"<summary>The next {len(rest):,}</summary>"
                yield f"<details>{summary}<ul>{''.join(rest)}</ul></details>"
        if not suspects:
            yield _paragraph("None was found.")
        if self.training:
            yield (
                "<p>Only the validation images were searched. For the others, run "
                "<code>o2dnet evaluate MODEL DATA --split train --report</code>.</p>"
            )

    def _galleries(self, suspects: Mapping[Doubt, Sequence[Mistake]]) -> dict[object, str]:
        """Pictures of each doubt's first places, and of the worst mistakes that are not those."""
        shown: dict[object, Sequence[Mistake]] = {key: own[:WORST] for key, own in suspects.items()}
        taken = {(one.image, one.corners.tobytes()) for own in shown.values() for one in own}
        for title, own in (
            (MISSES, self.analysis.misses),
            (FALSE_ALARMS, self.analysis.false_alarms),
        ):
            shown[title] = [one for one in own if (one.image, one.corners.tobytes()) not in taken]
        everything, pictures = [one for own in shown.values() for one in own], {}
        for image in {one.image for one in everything} & self.images.keys():
            with Raster(self.images[image], self.imagery) as raster:  # a scene is decoded once
                for one in (one for one in everything if one.image == image):
                    data = base64.b64encode(png_bytes(close_up(raster, one, self.analysis)))
                    pictures[one] = f'<img alt="" src="data:image/png;base64,{data.decode()}">'
        return {
            key: _row([_figure(pictures.get(one, ""), self._caption(one)) for one in own])
            * bool(own)
            for key, own in shown.items()
        }

    def _caption(self, mistake: Mistake) -> str:
        (x, y), names = mistake.corners.mean(axis=0), self.analysis.classes
        about = names[mistake.label] + f", score {mistake.score:.2f}" * bool(mistake.score)
        if mistake.labelled_as is not None:
            about += f", labelled {names[mistake.labelled_as]}"
        return f"{about}; {mistake.image} at ({x:.0f}, {y:.0f})"


def _next_steps(advice: Mapping[str, Sequence[str]]) -> Iterator[str]:
    yield '<section class="next"><h2>What to do next</h2>'
    for topic, lines in advice.items():
        items = "".join(f"<li>{escape(line)}</li>" for line in lines)
        yield f'<h3><a href="#{topic}">{topic}</a></h3><ul>{items}</ul>'
    yield "</section>"


def _learning(curve: LearningCurve) -> Iterator[str]:
    yield f'<h2 id="{TRAINING}">Learning curve</h2>'
    yield _row(learning_charts(curve))
    scored = "There was no time to score the run on its way."
    if curve.points:
        scored = (
            f"The scores are of {curve.points[-1].objects:,} validation objects, each of the same "
            "weight, so they differ from the table's."
        )
    yield _paragraph(
        f"{scored} The learning rate falls to 0 by the last step. That alone lowers the loss and "
        "lifts the score, and then flattens both, however long the run is. So an earlier point is "
        "lower than a run of that length would end, and a flat last quarter proves nothing."
    )


def _details(analysis: Analysis) -> Iterator[str]:
    yield "<h2>Precision against recall</h2>"
    aps = {name: score.ap50_area for name, score in analysis.scores.per_class.items()}
    yield _row([
        _figure(precision_chart(*curve), f"{name}: AP50 {aps[name]:.3f}")
        for name, curve in analysis.curves.items()
    ])  # fmt: skip
    names = [*analysis.classes, "background"]
    confusion = [["labelled ↓  detected →", *names]]
    for name, row in zip(names, analysis.confusion.tolist()):
        confusion.append([name, *(count or "·" for count in row)])
    yield "<h2>Confusion</h2>"
    yield _paragraph("At each class's threshold, where its F1 is best, and an overlap above 0.5.")
    yield f'<div class="matrix">{_row([_table(confusion)])}</div>'
    yield "<h2>AP by size and elongation</h2>"
    by_size = _bands("√area, the images' pixels", analysis.by_size)
    yield _row([by_size, _bands("length / width", analysis.by_elongation)])


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _row(parts: Sequence[str]) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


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
