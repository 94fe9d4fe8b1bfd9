"""What a drawn image shows, and what it never hides."""

from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
from helpers import detections_of
from skimage.color import deltaE_ciede2000, rgb2lab

from o2dnet_mmrotate.core.objects import SourceImage
from o2dnet_mmrotate.rasters.raster import Raster
from o2dnet_mmrotate.reports import annotation, lettering
from o2dnet_mmrotate.reports.lettering import DARK, class_colour, shown_name

GREY = 128


def plot(found, size_hw=(400, 600), **options):
    image = SourceImage(lambda: Raster(np.full(size_hw, GREY, np.uint8)))
    return replace(found, image=image).plot(**options)


def shows(picture, colour):
    return (picture == colour).all(axis=2)


@pytest.mark.parametrize(("classes", "least"), [(15, 20), (20, 18)])
def test_colours_tell_the_classes_apart(classes, least):
    colours = rgb2lab(np.array([[class_colour(label) for label in range(classes)]]) / 255)[0]
    assert min(deltaE_ciede2000(*pair) for pair in combinations(colours, 2)) > least


def test_a_lone_object_is_named_and_the_legend_takes_an_empty_corner(monkeypatch):
    texts, letter = [], lettering.lettering
    for module in ("annotation", "drawing"):
        monkeypatch.setattr(
            f"o2dnet_mmrotate.reports.{module}.lettering",
            lambda text, *more: texts.append(text) or letter(text, *more),
        )
    found = detections_of((30, 12, 50, 16, 0), (300, 200, 60, 20, 0), labels=[0, 1], scores=0.87)
    picture = plot(found)
    assert sorted(texts) == ["boat 0.87", "boat: 1", "ship 0.87", "ship: 1"]
    assert shows(picture[172:188, 270:330], class_colour(1)).mean() > 0.3  # its tag, just above it
    assert (picture[8:16, 10:50] == GREY).all() and picture[0, -1].max() < 2 * DARK[0]


def test_no_name_hides_a_packed_car_park():
    cars = [(x, y, 22, 10, 90) for x in range(100, 500, 12) for y in range(100, 300, 26)]
    found = detections_of(*cars, scores=np.linspace(0.9, 0.5, len(cars)))
    picture, inside = plot(found), np.zeros((400, 600), np.uint8)
    cv2.fillPoly(
        inside,
        list(detections_of(*[(*car[:2], 17, 5, 90) for car in cars]).corners.astype(np.int32)),
        1,
    )
    assert (picture[inside > 0] == GREY).mean() > 0.99
    assert not shows(picture[90:294, 95:500], DARK).any()


def test_names_cover_little_of_a_picture_of_many_lone_objects():
    found = detections_of(
        *[(x, y, 8, 6, 0) for x in range(50, 1000, 90) for y in range(50, 1000, 60)]
    )
    covered = (plot(found, (1000, 1000)) != GREY).any(axis=2).mean()
    assert annotation.MOST_COVERED < covered < annotation.MOST_COVERED + 0.025


@pytest.mark.parametrize("size_hw", [(1, 1), (5, 300), (300, 5), (64, 64)])
def test_any_size_keeps_its_shape_with_many_classes_or_none(size_hw):
    classes = tuple(f"class number {n}" for n in range(80))
    found = detections_of(*[(n, 9, 30, 9, n) for n in range(80)], labels=range(80), classes=classes)
    assert plot(found, size_hw).shape == (*size_hw, 3)
    assert (plot(found[:0], size_hw) == GREY).all()


def test_a_large_image_is_drawn_smaller_with_its_objects_in_place():
    picture = plot(detections_of((1500, 500, 400, 200, 0)), (1000, 2000), longest=500)
    assert picture.shape == (250, 500, 3) and picture[125, 325, 1] > 200 > picture[125, 335, 1]


def test_a_name_that_no_font_has_is_shown_by_its_number(monkeypatch):
    monkeypatch.setattr(lettering, "SYSTEM_FONTS", ("absent.ttf", None))  # None: Pillow's own
    assert shown_name.__wrapped__("舰船", 3) == "class 3"
    assert shown_name("a" * 40, 3) == "a" * 25 + "..."
