"""Validation is about a tenth of the data, and independent of training."""

import cv2
import numpy as np
import pytest
import shapely
from affine import Affine
from helpers import labels_of, write_files, write_geotiff
from PIL import Image

from o2dnet_mmrotate import InputError
from o2dnet_mmrotate.core.objects import PLAIN
from o2dnet_mmrotate.formats.records import LabelledSet, Sample
from o2dnet_mmrotate.sampling.training_set import TrainingSet


def texture(seed, size=96):
    coarse = np.random.default_rng(seed).integers(0, 255, (8, 8, 3), dtype=np.uint8)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def sample(folder, name, pixels, labels=None):
    folder.mkdir(exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(folder / name)
    labels = labels_of((30, 20, 20, 8, 30)) if labels is None else labels
    return Sample((folder / name).stem, folder / name, labels)


def data(train, val=(), classes=("ship", "boat")):
    return LabelledSet("dota", classes, {"train": list(train), "val": list(val)})


def names(images):
    return {image.name for image in images}


def lattice(size):
    return labels_of(*[(x, y, 8, 4, 30) for x in range(10, size, 20) for y in range(10, size, 20)])


def ground(images, origins):
    return shapely.union_all(
        [shapely.box(*(image.window + np.tile(origins[image.name], 2))) for image in images]
    )


@pytest.mark.parametrize("kind", ["tiles", "rasters"])
@pytest.mark.parametrize("step", [20, 80])
def test_overlapping_images_give_a_tenth_of_their_ground_and_share_none(tmp_path, kind, step):
    origins, samples = {}, []
    for x in range(0, 241, step):
        for y in range(0, 241, step):
            if kind == "tiles":
                path = write_files(tmp_path, {(name := f"a__1__{x}___{y}.png"): (100, 100)}) / name
            else:
                place = Affine(1, 0, 500_000 + x, 0, -1, 5_000_000 - y)
                flat = np.full((100, 100, 3), 9, np.uint8)
                path = write_geotiff(tmp_path / f"{x}-{y}.tif", flat, transform=place)
            origins[path.stem] = (x, y)
            samples.append(Sample(path.stem, path, lattice(100)))
    split = TrainingSet.of([data(samples)], 0.1)
    assert ground(split.train, origins).intersection(ground(split.val, origins)).area == 0
    train, val = (
        sum((image.labels.difficulty == PLAIN).sum() for image in side) / (25 * len(samples))
        for side in (split.train, split.val)
    )
    assert 0.04 < val < 0.15 and train > 0.8


def test_one_scene_gives_a_strip(tmp_path):
    split = TrainingSet.of([data([sample(tmp_path, "a.png", texture(0, 400), lattice(400))])], 0.1)
    (train,), (val,) = split.train, split.val
    assert shapely.box(*train.part).intersection(shapely.box(*val.part)).area == 0
    assert (len(train.labels), len(val.labels)) == (360, 40)


COPIES = {
    "the same bytes": lambda n, pixels: (f"copy{n}.png", pixels),
    "flipped, darker, smaller and a JPEG": lambda n, pixels: (
        f"other{n}.jpg",
        cv2.resize(pixels[::-1], (64, 64), interpolation=cv2.INTER_AREA) // 2,
    ),
    "turned": lambda n, pixels: (f"other{n}.png", np.rot90(pixels)),
    "named by Roboflow": lambda n, pixels: (f"{n}_png.rf.0a{n}f.jpg", texture(100 + n)),
}


@pytest.mark.parametrize("kind", COPIES)
def test_copies_stay_on_one_side(tmp_path, kind):
    originals = [sample(tmp_path, f"{n}.png", texture(n)) for n in range(30)]
    copies = [sample(tmp_path, *COPIES[kind](n, texture(n))) for n in range(30)]
    val = names(TrainingSet.of([data(originals + copies)], 0.1).val)
    assert len(val) == 6
    assert [own.name in val for own in originals] == [copy.name in val for copy in copies]


def test_frames_of_a_fixed_camera_are_no_copies(tmp_path):
    samples = []
    for n in range(30):
        x, y, pixels = 10 + n % 6 * 14, 10 + n // 6 * 14, texture(0)
        pixels[y - 5 : y + 5, x - 5 : x + 5] += 128
        samples.append(sample(tmp_path, f"{n}.png", pixels, labels_of((x, y, 10, 10, 0))))
    split = TrainingSet.of([data(samples)], 0.1)
    assert len(split.val) == 3 and not any(image.part for image in split.val)


def test_given_validation_loses_its_leaks_and_is_cut_anew_if_it_is_the_training_set(tmp_path):
    train = [sample(tmp_path / "train", f"{n}.png", texture(n)) for n in range(20)]
    val = [sample(tmp_path / "val", f"v{n}.png", texture(n)) for n in (3, 50, 51)]
    split = TrainingSet.of([data(train, val)], 0.1)
    assert names(split.val) == {"v50", "v51"} and len(split.train) == 20
    assert "1 of the 3 validation images" in split.notes[0] and "v3.png" in split.notes[0]

    split = TrainingSet.of([data(train, train)], 0.1)
    assert len(names(split.val)) == 2 and names(split.val).isdisjoint(names(split.train))


def test_each_class_is_validated_but_none_is_lost_to_training(tmp_path):
    kinds = [0] * 60 + [1] * 10 + [2]
    samples = [
        sample(tmp_path, f"{n}.png", texture(n), labels_of((30, 20, 20, 8, 30), labels=label))
        for n, label in enumerate(kinds)
    ]
    val = TrainingSet.of([data(samples, classes=("a", "b", "c"))], 0.1).val
    assert np.bincount([image.labels.labels[0] for image in val], minlength=3).tolist() == [6, 1, 0]


def test_too_little_data_gives_no_validation(tmp_path):
    split = TrainingSet.of([data([sample(tmp_path, "a.png", texture(0))])], 0.1)
    assert (len(split.train), split.val) == (1, [])


def test_sets_join_by_class_name_and_oriented_labels_win(tmp_path):
    boxes = labels_of((30, 20, 20, 8, 0), (60, 60, 20, 8, 0), labels=[0, 1])
    first = data([sample(tmp_path / "a", f"{n}.png", texture(n), boxes) for n in (0, 1)])
    turned = labels_of((30, 20, 20, 8, 30), (9, 9, 9, 9, 9), labels=[0, 2])
    second = data(
        [sample(tmp_path / "b", "0.png", texture(0), turned)], classes=("Boat", "SHIP", "car")
    )
    joined = TrainingSet.of([first, second], 0.01)
    assert joined.classes == ("ship", "boat", "car")
    rows = {
        (im.source, im.name, im.horizontal, im.unlabelled, *im.labels.labels)
        for im in joined.train + joined.val
    }
    assert rows == {(0, "1", True, (2,), 0, 1), (1, "0", False, (), 1, 2)}

    kept = TrainingSet.of([second], 0, only=["CAR"])
    assert kept.classes == ("car",) and kept.train[0].labels.labels.tolist() == [0]
    with pytest.raises(InputError, match="no class is named 'van'; the data has: Boat"):
        TrainingSet.of([second], 0, only=["van"])
