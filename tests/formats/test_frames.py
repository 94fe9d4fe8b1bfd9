"""Labels land on their objects, whatever size or turn of the image they were drawn on."""

import numpy as np
import pytest
from label_files import (
    BNDBOX,
    CORNERS,
    DOTA_ROW,
    IMAGE,
    assert_same_box,
    coco,
    labelme,
    read,
    tags,
    xml,
)
from PIL import Image

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.formats.image_frames import ImageFrames
from o2dnet_mmrotate.rasters.raster import read_image


def photo(path, orientation):
    """Stored with a white ship at CORNERS. Returns the ship's corners as the photo is shown."""
    pixels, exif = np.zeros((50, 100, 3), np.uint8), Image.Exif()
    pixels[20:40, 10:50], exif[0x0112] = 255, orientation
    Image.fromarray(pixels).save(path, exif=exif)
    rows, columns = np.nonzero(read_image(path)[..., 0] > 127)
    return [
        [x, y] for x in (columns.min(), columns.max() + 1) for y in (rows.min(), rows.max() + 1)
    ]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("factor", [1, 3])
def test_labels_of_the_stored_photo_turn_with_it(tmp_path, orientation, factor):
    shown = photo(tmp_path / "a.jpg", orientation)
    shape = dict(points=(np.array(CORNERS) * factor).tolist())
    data = read(
        tmp_path, {"a.json": labelme(shape, imageWidth=100 * factor, imageHeight=50 * factor)}
    )
    assert_same_box(next(data.samples()).labels.corners, shown)
    assert "before the photo's EXIF turn" in data.problems[0]


@pytest.mark.parametrize(
    ("orientation", "name", "content", "doubt"),
    [
        (6, "a.xml", xml(size_wh=(50, 100)), False),
        (6, "a.txt", DOTA_ROW, True),
        (3, "a.xml", xml(size_wh=IMAGE), True),
        (
            6,
            "x.json",
            coco(
                ["a.jpg"], dict(width=100, height=50), dict(info=dict(contributor="Label Studio"))
            ),
            True,
        ),
    ],
)
def test_other_labels_of_a_turned_photo_stay_and_any_doubt_is_named(
    tmp_path, orientation, name, content, doubt
):
    photo(tmp_path / "a.jpg", orientation)
    data = read(tmp_path, {name: content})
    assert_same_box(next(data.samples()).labels.corners, CORNERS)
    assert any("EXIF" in line and "a.jpg" in line for line in data.problems) == doubt


@pytest.mark.parametrize(
    ("stated", "scale", "said"),
    [
        ((200, 100), (0.5, 0.5), "scaled to fit"),
        ((200, 50), (0.5, 1), "scaled to fit"),
        ((50, 100), (1, 1), "kept as written"),  # width for height
        ((8, 8), (1, 1), "kept as written"),  # too small to hold the object
        ((0, 0), (1, 1), ""),
    ],
)
def test_labels_are_scaled_from_the_size_that_they_state(tmp_path, stated, scale, said):
    data = read(tmp_path, {"a.png": IMAGE, "a.xml": xml(BNDBOX, stated)})
    assert_same_box(next(data.samples()).labels.corners, np.multiply(CORNERS, scale))
    assert len(data.problems) == bool(said) and said in "".join(data.problems)


def test_labels_of_an_image_turned_since_stop(tmp_path):
    box = tags("bndbox", xmin=10, ymin=70, xmax=40, ymax=90)
    with pytest.raises(InputError, match=r"a\.xml:2: was drawn on an image of 50 × 100"):
        read(tmp_path, {"a.png": IMAGE, "a.xml": xml(box, (50, 100))})


def test_objects_outside_an_image_of_no_stated_size_are_named(tmp_path):
    (problem,) = read(tmp_path, {"a.png": (9, 9), "a.txt": DOTA_ROW}).problems
    assert "another size" in problem and "a.png" in problem


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_header_has_the_size_that_the_image_is_shown_at(tmp_path, suffix, orientation):
    photo(path := tmp_path / f"a.{suffix}", orientation)
    assert ImageFrames()[path].size_wh == read_image(path).shape[1::-1]
