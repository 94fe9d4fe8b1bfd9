"""What the report advises, from hand-made figures."""

from pathlib import Path

import numpy as np
import pytest
from helpers import detections_of, labels_of

from o2dnet_mmrotate.core.objects import DIFFICULT, Labels
from o2dnet_mmrotate.reports.advice import Training, next_steps
from o2dnet_mmrotate.reports.learning import LearningCurve, Point, longer_training
from o2dnet_mmrotate.sampling.images import LabelledImage
from o2dnet_mmrotate.sampling.training_set import TrainingSet
from o2dnet_mmrotate.scoring.analysis import analyse
from o2dnet_mmrotate.scoring.suspects import Doubt, suspect_labels

CLASSES = ("ship", "boat")


def row(count, y=0):
    return [(50 * n, y, 30, 10, 0) for n in range(count)]


def suspects_of(labels, found):
    """With 60 more ships that are labelled and found."""
    truth = {"a": labels, "b": labels_of(*row(60))}
    results = {"a": found, "b": detections_of(*row(60), scores=np.linspace(0.5, 0.9, 60))}
    suspects = suspect_labels(analyse(truth, results, CLASSES))
    return {
        doubt: [(one.image, *one.corners.mean(0)) for one in own] for doubt, own in suspects.items()
    }


SHIP, MOVED = (100, 50, 30, 10, 0), (115, 50, 30, 10, 0)


@pytest.mark.parametrize(
    ("labels", "found", "doubt"),
    [
        (labels_of(SHIP), detections_of(SHIP), None),
        (Labels(), detections_of(SHIP), Doubt.MISSING),
        (Labels(), detections_of(SHIP, scores=0.55), None),  # weaker than most right ones
        (Labels(), detections_of(SHIP, labels=1), None),  # of a class that is not known well
        (labels_of((100, 50, 200, 90, 0), labels=1), detections_of(SHIP), Doubt.MISSING),
        (labels_of((100, 50, 200, 90, 0), difficulty=DIFFICULT), detections_of(SHIP), None),
        (labels_of(SHIP, labels=1), detections_of(SHIP), Doubt.OTHER_CLASS),
        (labels_of(MOVED), detections_of(SHIP), Doubt.OFF),
        (labels_of(SHIP, SHIP), detections_of(SHIP), Doubt.TWICE),
        (labels_of(SHIP), detections_of(), Doubt.EMPTY),
        (labels_of(SHIP), detections_of(SHIP, scores=0.1), None),
        (  # a stray box across two labelled neighbours
            labels_of((100, 44, 30, 10, 0), (100, 56, 30, 10, 0)),
            detections_of((100, 44, 30, 10, 0), (100, 56, 30, 10, 0), (100, 50, 22, 14, 90)),
            None,
        ),
    ],
)
def test_each_kind_of_bad_label_is_told_from_a_good_one(labels, found, doubt):
    assert suspects_of(labels, found) == ({doubt: [("a", 100, 50)]} if doubt else {})


def curve_of(steps, *ap50_95, on_training=None):
    points = [Point(steps * n // len(ap50_95), 2 * ap, ap, 99) for n, ap in enumerate(ap50_95, 1)]
    fitted = on_training and Point(steps, on_training, 0, 99)
    return LearningCurve(np.zeros((0, 2)), points[-1], points * (len(points) > 1), fitted)


@pytest.mark.parametrize(
    ("curve", "verdict"),
    [
        (
            curve_of(4000, 0.1, 0.2, 0.3, 0.35),
            "probably help: AP50:95 went from 0.20 at step 2,000",
        ),
        (curve_of(4000, 0.1, 0.34, 0.3, 0.35, on_training=0.8), "unlikely to help much"),
        (curve_of(4000, 0.1, 0.2, 0.3, 0.35, on_training=0.95), "More labelled images would"),
        (curve_of(4000, 0, 0, 0, 0), "Check the labels first"),
        (curve_of(4000, 0.35), "is unknown"),
        (curve_of(40, 0.35), "40 steps is a short run"),
        (curve_of(40, 0.35, 0.35), "so short a run shows little"),
        (curve_of(40, 0, 0), "hardly begun"),
    ],
)
def test_the_verdict_on_longer_training_follows_the_curve(curve, verdict):
    assert verdict in longer_training(curve)


@pytest.mark.parametrize(
    ("boats", "images", "scale", "steps", "found_as", "cause"),
    [
        (4, 3, 1, 4000, 1, "it has few training objects, 12; label more"),
        (40, 3, 1, 4000, 0, "10 of its 20 are taken for ship"),
        (40, 3, 0.3, 4000, 1, "its objects are only 3.0 px wide"),
        (40, 2, 1, 4000, 1, "its 80 training objects are in only 2 images"),
        (40, 3, 1, 200, 1, "200 steps are too few"),
        (10, 3, 1, 4000, 1, "it has 30 training objects to a typical 135; label more"),
        (40, 3, 1, 4000, 1, "0 false alarms, and 10 of 20 missed"),
    ],
)
def test_a_weak_class_is_named_with_its_likeliest_cause(
    boats, images, scale, steps, found_as, cause
):
    def image(count):
        labels = labels_of(*row(80), *row(count, 50), labels=[0] * 80 + [1] * count)
        return LabelledImage("a", Path("a.png"), labels, (4000, 100))

    data = TrainingSet(CLASSES, [image(boats * (n < images)) for n in range(3)], [], [])
    truth = labels_of(*row(60), *row(20, 50), labels=[0] * 60 + [1] * 20)
    scores = [0.9] * 30 + [0.7] * 30 + [0.8] * 10
    found = detections_of(*row(60), *row(10, 50), labels=[0] * 60 + [found_as] * 10, scores=scores)
    analysis = analyse({"a": truth}, {"a": found}, CLASSES)
    advice = next_steps(analysis, {}, Training(data, scale, curve_of(steps, 0.4)))
    (line,) = advice["Classes"]
    assert line.startswith("boat: ") and cause in line
