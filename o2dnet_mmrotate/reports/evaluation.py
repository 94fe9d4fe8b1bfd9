"""A model's scores on a data set, as Python and ``--json`` give them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..scoring.dota import ClassScore, DotaScores
from .tables import FIGURES, class_table, dota_protocol, table


@dataclass(frozen=True)
class Scores:
    """Fractions from 0 to 1, each a mean over the classes that have an object to find."""

    map_11point: float  # AP at an IoU of 0.5, by the DOTA devkit's rule
    map_area: float  # the same by the area rule, as are the next two
    map75: float
    map50_95: float
    protocol: str
    images: int
    per_class: dict[str, ClassScore]
    classes_without_truth: tuple[str, ...]

    @classmethod
    def of(cls, scores: DotaScores, *, tiles: bool) -> Scores:
        """From the scorer's. ``tiles`` says that the images are tiles, and not whole scenes."""
        return cls(
            **scores.summary,
            protocol=dota_protocol(scores, tiles=tiles),
            images=scores.images,
            per_class=scores.per_class,
            classes_without_truth=scores.without_truth,
        )

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return asdict(self)

    def __str__(self) -> str:
        scores = DotaScores(self.per_class, self.classes_without_truth, self.images)
        return f"Protocol: {self.protocol}.\n{class_table(scores)}"


@dataclass(frozen=True)
class Evaluation(Scores):
    """What ``Detector.evaluate`` gives. Print it for a table."""

    split: str
    ms_per_image: float  # from the file to its objects, at any score
    notes: list[str]  # on what was scored; with a report, also its advice

    def __str__(self) -> str:
        return (
            f"{super().__str__()}\nThe {self.split} split, at {self.ms_per_image:,.0f} ms an image"
        )


def side_by_side(models: Mapping[str, Evaluation]) -> str:
    """A table with a column for each named model. All were scored on the same images."""
    results = list(models.values())
    rows: list[list[object]] = [["AP50 area", *models]]
    for name in results[0].per_class:
        rows.append([name, *(f"{one.per_class[name].ap50_area:.4f}" for one in results)])
    for title, key in zip(FIGURES, ("map_11point", "map_area", "map75", "map50_95")):
        rows.append([f"mean {title}", *(f"{getattr(one, key):.4f}" for one in results)])
    rows.append(["ms an image", *(f"{one.ms_per_image:,.1f}" for one in results)])
    return f"Protocol: {results[0].protocol}.\n{table(rows)}\nThe {results[0].split} split"
