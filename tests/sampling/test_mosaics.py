"""The plan, the sampler and the mosaic, on images whose objects are bright on grey."""

import cv2
import numpy as np
import pytest
from helpers import labels_of
from PIL import Image

from o2dnet_mmrotate.core.levels import Levels, extent
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.quads import corners_to_hboxes, hboxes_to_corners
from o2dnet_mmrotate.rasters.raster import RasterPreprocessing
from o2dnet_mmrotate.sampling import cache, sampler
from o2dnet_mmrotate.sampling.images import LabelledImage
from o2dnet_mmrotate.sampling.mosaic import Augmentation, make_mosaic
from o2dnet_mmrotate.sampling.plan import make_plan

PLAIN_COLOURS = Augmentation(gain_jitter=1)


def image_of(path, labels, size=400, **more):
    pixels = np.full((size, size, 3), 60, np.uint8)
    for corners in labels.corners:
        cv2.fillConvexPoly(
            pixels, ((corners - 0.5) * 16).round().astype(np.int32), (240,) * 3, shift=4
        )
    Image.fromarray(pixels).save(path)
    return LabelledImage(path.stem, path, labels, (size, size), **more)


def sampler_of(images, object_share=0.8, **given):
    np.random.seed(0)
    objects = [sampler.Objects.of(image) for image in images]
    plan = make_plan(sampler.learned_objects(images, objects, RasterPreprocessing()), 8, **given)
    return sampler.Sampler(images, objects, RasterPreprocessing(), plan, object_share=object_share)


def sized(*kinds):
    """From (count, length, width) for each class."""
    parts = [
        labels_of(*[(0, 0, *sides, 0)] * n, labels=label) for label, (n, *sides) in enumerate(kinds)
    ]
    return Labels.concatenate(parts)


@pytest.mark.parametrize(
    ("kinds", "scale", "factors"),
    [
        ([(99, 36, 14)], 1.4, [1]),
        ([(99, 10, 5)], 3.1, [1]),  # 30 (7.07 / 20)^0.3 / 7.07
        ([(99, 800, 100)], 0.23, [1]),
        ([(9999, 36, 14), (30, 200, 200), (30, 190, 190)], 1, [1, 1 / 2]),  # 22.5 for the least
        ([(9999, 36, 14), (1, 900, 600)], 1.4, [1, 1 / 4, 1 / 16]),
        ([(9999, 36, 14), (30, 420, 420), (30, 400, 400)], 1, [1, 1 / 4]),
    ],
)
def test_the_smallest_class_sets_the_scale_and_the_largest_the_levels(kinds, scale, factors):
    plan = make_plan(sized(*kinds), 8)
    assert (plan.scale, plan.levels.factors) == (scale, pytest.approx(factors, 1e-5))


def test_with_orient_the_scale_is_that_of_the_objects_inside_the_hulls():
    ships = labels_of(*[(0, 0, 300, 30, angle) for angle in np.arange(0, 180, 22.5)] * 5)
    hulls = Labels(hboxes_to_corners(corners_to_hboxes(ships.corners)), ships.labels, ships.labels)
    assert make_plan(ships, 8).scale == 0.5  # 30 (94.9 / 20)^0.3 / 94.9
    assert make_plan(hulls, 8).scale < 0.35
    assert [make_plan(each, 8, orient=True).scale for each in (hulls, ships)] == [0.5, 0.5]


def test_long_thin_objects_get_a_mosaic_that_holds_them():
    plan = make_plan(sized((99, 450, 14)), 8)
    assert plan.scale * 14 >= 7 and plan.crop >= 1.2 * plan.scale * 450


def test_the_levels_weights_add_up_to_one_and_each_is_trained_where_it_answers():
    levels, sizes = Levels((1, 1 / 3, 1 / 9)), np.geomspace(1, 5000, 500)
    weights = np.array([levels.weight(sizes, level) for level in range(3)])
    assert weights.sum(axis=0) == pytest.approx(1)
    assert levels.weight(np.array([96.0, 288]), 1) == pytest.approx([0.5, 0.5])
    for level, own in enumerate(weights > 0):
        assert not (levels.too_small(sizes[own], level) | levels.too_large(sizes[own], level)).any()


@pytest.mark.parametrize("scale", [0.3, 0.8, 2.0])
@pytest.mark.parametrize("block_side", [3072, 32])
def test_labels_stay_on_their_objects(tmp_path, monkeypatch, scale, block_side):
    monkeypatch.setattr(cache, "BLOCK_SIDE", block_side)
    monkeypatch.setattr(cache, "BLOCK_MARGIN", 180)
    image = image_of(tmp_path / "a.png", labels_of((401, 381, 21, 11, 0)), size=800)
    drawn, errors = sampler_of([image], 1, scale=scale), []
    for _ in range(10):
        mosaic = make_mosaic(drawn, 384, PLAIN_COLOURS)
        assert len(mosaic.labels) == 4 and not mosaic.ignored.any()
        for corners in mosaic.corners:
            mask = cv2.fillConvexPoly(np.zeros((384, 384)), corners.round().astype(np.int32), 1)
            heat = (mosaic.pixels[..., 0] - 60.0).clip(0) * cv2.dilate(mask, np.ones((5, 5)))
            moments = cv2.moments(heat)
            errors.append(
                np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5 - corners.mean(0)
            )
    assert np.percentile(np.abs(errors), 80) < 0.15


def test_every_class_gets_positives_whatever_its_size_and_however_rare(tmp_path):
    cars = labels_of(
        *[(20 + 30 * x, 20 + 30 * y, 20, 10, 20) for x in range(30) for y in range(30)]
    )
    field = labels_of((500, 500, 900, 600, 0), labels=1)
    court = labels_of((500, 500, 200, 100, 40), labels=2)
    images = [
        image_of(tmp_path / f"{n}.png", own, 1000) for n, own in enumerate([cars, field, court])
    ]
    drawn = sampler_of(images)
    mosaics = [make_mosaic(drawn, 256, PLAIN_COLOURS) for _ in range(50)]
    for label in range(3):
        sizes = np.concatenate(
            [extent(m.corners[(m.labels == label) & ~m.ignored]) for m in mosaics]
        )
        assert len(sizes) > 15 and sizes.max() < 96 * 1.9


def test_what_another_level_answers_for_is_neither_target_nor_background(tmp_path):
    both = labels_of((300, 300, 260, 260, 0), (300, 300, 30, 30, 0), labels=[0, 1])
    drawn = sampler_of([image_of(tmp_path / "a.png", both, 600)], 1, scale=1, factors=[1, 1 / 3])
    mosaics = [make_mosaic(drawn, 512, Augmentation(1, upright=True)) for _ in range(5)]
    seen = {
        (label, axes[0, 0] == 1, ignored)
        for mosaic in mosaics
        for label, axes, ignored in zip(mosaic.labels, mosaic.axes, mosaic.ignored)
    }
    # The class, whether at the finest level, and whether ignored.
    assert seen == {(0, True, True), (0, False, False), (1, True, False), (1, False, True)}


@pytest.mark.parametrize("part", [None, (0, 0, 300, 400)])
def test_no_target_lies_on_padding_and_held_out_ground_is_never_shown(tmp_path, part):
    edge = part[2] if part else 400
    labels = labels_of((edge, 200, 80, 16, 0), (edge + 60, 300, 60, 20, 0))
    image = image_of(tmp_path / "a.png", labels, part=part)
    drawn = sampler_of([image], scale=1)
    for _ in range(20):
        mosaic = make_mosaic(drawn, 256, Augmentation(1, gain_jitter=1))
        covered = np.zeros((256, 256), np.uint8)
        for corners, ignored in zip(mosaic.corners, mosaic.ignored):
            x, y = (0.7 * corners + 0.3 * corners.mean(0)).astype(int).clip(0, 255).T
            assert ignored or (mosaic.pixels[y, x, 0] > 0).sum() >= 3
            cv2.fillConvexPoly(covered, corners.round().astype(np.int32), 1)
        assert not (mosaic.pixels[..., 0] > 200)[cv2.dilate(covered, np.ones((5, 5))) == 0].any()


@pytest.mark.parametrize("horizontal", [True, False])
def test_horizontal_labels_are_turned_only_as_hulls(tmp_path, horizontal):
    image = image_of(tmp_path / "a.png", labels_of((200, 200, 40, 20, 0)), horizontal=horizontal)
    mosaic = make_mosaic(sampler_of([image], 1, scale=1), 256, Augmentation(turn_share=1))
    assert mosaic.is_hull.tolist() == [horizontal] * 4
    np.testing.assert_allclose(
        mosaic.corners[:, 1] - mosaic.corners[:, 0], 40 * mosaic.axes[..., 0], atol=1e-6
    )


def test_a_class_that_a_set_does_not_label_is_only_weak_background_there(tmp_path):
    image = image_of(tmp_path / "a.png", labels_of((200, 200, 40, 20, 0)), unlabelled=(1,))
    mosaic = make_mosaic(sampler_of([image]), 256, PLAIN_COLOURS)
    other = mosaic.labels == 1
    assert mosaic.ignored[other].all() and mosaic.background[other] == pytest.approx([0.1] * 4)
    assert np.ptp(mosaic.corners[other], axis=1).prod(axis=1).sum() == 256**2


def test_a_full_cache_stays_bounded_and_every_image_is_still_seen(tmp_path):
    one = labels_of((100, 100, 36, 14, 0))
    images = [image_of(tmp_path / f"{n}.png", one if n % 2 else one[:0], 400) for n in range(40)]
    drawn, seen = sampler_of(images), set()
    drawn.cache.megabytes = 5
    for _ in range(1500):
        drawn.pixels(pick := drawn.draw())
        seen.add(pick.image.name)
        assert drawn.cache.bytes <= 5 * 2**20
    assert len(seen) == 40
    assert drawn.cache.pixels_read < 1.5 * sampler.PIXELS_READ_A_CROP * 1500
