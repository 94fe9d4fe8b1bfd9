"""The same scene gives the same pixels, however it is stored."""

import numpy as np
import pytest
import rasterio
from helpers import UTM, write_files
from imagery import radar, write_raster
from PIL import ExifTags, Image, ImageOps

from o2dnet_mmrotate.rasters import survey
from o2dnet_mmrotate.rasters.raster import Raster, RasterPreprocessing, fit_limits, read_image

GREY = radar((160, 120), (50, 40), (110, 80))
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1] // 2])
WIDENED = {
    "16 bits": GREY * np.uint16(257),
    "12 bits": (GREY * (4095 / 255)).round().astype(np.uint16),
    "unscaled int64": GREY.astype(np.int64),
    "big-endian": (GREY * np.uint16(4)).astype(">u2"),
    "float": GREY / 255,
    "colour": (COLOUR / 255).astype(np.float32),
    "power": (GREY / 255) ** 2,
    "decibels": 20 * np.log10(GREY / 255),
    "decibels above zero": 20 * np.log10(GREY.astype(np.float32)),
    "decibels of power": 10 * np.log10(GREY / 255),
}


def amplitudes(size_wh, seed=0):
    """Open water as a radar measures it: 60 on average, with speckle of four looks."""
    return 60 * np.sqrt(np.random.default_rng(seed).gamma(4, 1 / 4, size_wh[::-1]))


def assert_shows(image, expected, within=1):
    with Raster(image) as raster:
        assert abs(raster.whole() - np.atleast_3d(expected).astype(int)).max() <= within


@pytest.mark.parametrize("way", WIDENED)
def test_a_widened_picture_comes_back_from_an_array_or_a_file(tmp_path, way):
    values, expected = WIDENED[way], COLOUR if way == "colour" else GREY
    assert_shows(values, expected)
    native = values.astype(values.dtype.newbyteorder("="))
    assert_shows(write_raster(tmp_path / "a.tif", native), expected)


def test_decibels_packed_in_integers_are_known_by_their_scale(tmp_path):
    path = write_raster(tmp_path / "a.tif", (2000 * np.log10(GREY) + 5000).astype(np.uint16), **UTM)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [0.01], [-98]
    assert_shows(path, GREY, within=15)  # rounding hides the levels, and the darkest sea is black


@pytest.mark.parametrize(
    ("way", "fill"),
    [
        *(("float", fill) for fill in (-9999, -3.4e38, -1.7e308, 9999, np.inf, -np.inf, np.nan)),
        ("12 bits", 0),
        ("12 bits", 65535),
        ("unscaled int64", 2**31 - 1),
        ("decibels", -9999),
        ("decibels above zero", 0),
    ],
)
def test_an_undeclared_border_holds_no_data(way, fill):
    values = np.pad(WIDENED[way], [(0, 0), (200, 3)], constant_values=fill)
    assert_shows(values, np.pad(GREY, [(0, 0), (200, 3)]))
    assert Raster(values).read(0, 0, 200, 120) is None


def test_a_hole_of_minus_9999_does_not_set_the_black():
    hole = np.zeros(GREY.shape, bool)
    hole[90:110, 20:60] = True
    assert_shows(np.where(hole, -9999, GREY / 255), GREY * ~hole)
    assert_shows(np.ma.array(GREY, mask=hole), GREY * ~hole)


def test_saturated_land_in_a_corner_is_no_border():
    grey = GREY.copy()
    grey[:30, :30] = 255
    assert_shows(grey * np.uint16(257), grey)


@pytest.mark.parametrize("nodata", [None, 0])
def test_an_island_of_data_sets_the_stretch_of_an_empty_raster(tmp_path, monkeypatch, nodata):
    monkeypatch.setattr(survey, "WINDOW_PIXELS", 2**12)  # the raster then has 550 windows
    values = np.pad(GREY * np.uint16(4), [(701, 679), (333, 1007)])
    with Raster(write_raster(tmp_path / "a.tif", values, nodata=nodata)) as raster:
        assert (raster.read(333, 701, 160, 120)[..., 0] == GREY).all()


@pytest.mark.parametrize("store", [np.uint16, lambda values: 20 * np.log10(values / 500)])
def test_open_water_stays_dark_and_its_one_ship_is_bright(store):
    values = amplitudes((900, 900))
    assert Raster(store(values)).whole().mean() < 70
    values[400:410, 400:440] *= 15  # a twentieth of the brightest hundredth
    pixels = Raster(store(values)).whole()
    assert pixels.mean() < 35 and np.median(pixels[400:410, 400:440]) > 200


def test_a_hulls_glints_do_not_darken_the_rest_of_it():
    values = amplitudes((300, 300))
    values[100:115, 100:160] = 500 * np.exp(abs(np.random.default_rng(1).normal(0, 1, (15, 60))))
    assert np.median(Raster(values).whole()[100:115, 100:160]) > 200


def test_fitted_limits_are_in_the_values_as_stored(tmp_path):
    values = (20 * np.log10(amplitudes((99, 99)) / 600)).astype(np.float32)
    imagery = fit_limits([write_raster(tmp_path / "a.tif", values)], RasterPreprocessing())
    black, white = imagery.limits[0]
    assert -30 < black < -25 and white == values.max()
    assert Raster(np.full((2, 2), 0.75 * black + 0.25 * white), imagery).whole()[0, 0, 0] == 64


def test_shrinking_averages_what_is_shown_and_not_what_is_stored():
    values = np.pad(WIDENED["decibels"], [(0, 0), (42, 0)], constant_values=-9999)
    shown = Raster(np.pad(GREY, [(0, 0), (42, 0)])).whole(0.25)
    assert abs(Raster(values).whole(0.25) - shown.astype(int)).max() <= 1


@pytest.mark.parametrize("bits", [1, 2, 4, 7, 8, 12, 16])
@pytest.mark.parametrize("photometric", ["MINISBLACK", "MINISWHITE"])
def test_any_depth_runs_from_black_to_white(tmp_path, bits, photometric):
    full = 2**bits - 1
    levels = (GREY * (full / 255)).round()
    stored = (full - levels if photometric == "MINISWHITE" else levels).astype(
        np.uint8 if bits <= 8 else np.uint16
    )
    path = write_raster(tmp_path / "a.tif", stored, nbits=bits, photometric=photometric)
    assert_shows(path, (levels * 255 / full).round())


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "YCbCr", "HSV"])
def test_a_pil_image_of_any_mode_is_read_by_its_colours(mode):
    image = Image.fromarray(COLOUR).convert("P" if mode == "PA" else mode).convert(mode)
    assert_shows(image, np.asarray(image.convert("RGB")), within=0)


@pytest.mark.parametrize(
    "values", [GREY * np.uint16(257), GREY * np.int32(9), GREY / np.float32(9)]
)
def test_a_deep_pil_image_and_its_files_keep_their_depth(tmp_path, values):
    image = Image.fromarray(values)
    assert_shows(image, GREY)
    for suffix in ["tif", "png"][: 1 + (values.dtype == np.uint16)]:
        image.save(tmp_path / f"a.{suffix}")
        assert_shows(tmp_path / f"a.{suffix}", GREY)


def test_min_is_white_above_8_bits_is_stretched_too(tmp_path):
    stored = 1020 - GREY * np.uint16(4)
    assert_shows(
        write_raster(tmp_path / "a.tif", stored, photometric="MINISWHITE"), GREY - GREY.min()
    )


def test_inks_become_light(tmp_path):
    inks = np.dstack([255 - COLOUR, np.zeros_like(GREY)])
    inks[:20, 30:50, 3] = 255
    expected = COLOUR * (inks[..., 3:] == 0)
    for name, scale in (("8.tif", np.uint8(1)), ("16.tif", np.uint16(257))):
        assert_shows(write_raster(tmp_path / name, inks * scale, photometric="CMYK"), expected)
    Image.fromarray(COLOUR).convert("CMYK").save(tmp_path / "turned.tif", tiffinfo={274: 6})
    assert_shows(tmp_path / "turned.tif", np.rot90(COLOUR, -1))
    Image.fromarray(COLOUR).convert("CMYK").save(tmp_path / "a.jpg", quality=100)
    assert_shows(tmp_path / "a.jpg", COLOUR, within=4)
    write_files(tmp_path, {"a.jpg.aux.xml": "<PAMDataset/>"})
    assert_shows(tmp_path / "a.jpg", COLOUR, within=4)


@pytest.mark.parametrize("mode", ["1", "P", "LA"])
def test_a_sidecar_does_not_change_a_pngs_pixels(tmp_path, mode):
    options = dict(transparency=3, bits=4) if mode == "P" else {}
    image = Image.fromarray(COLOUR)
    (image.quantize(16) if mode == "P" else image.convert(mode)).save(tmp_path / "a.png", **options)
    before = read_image(tmp_path / "a.png")
    write_files(tmp_path, {"a.pgw": "1\n0\n0\n-1\n5\n5\n"})
    assert_shows(tmp_path / "a.png", before, within=0)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif", "big.tif"])
def test_a_turned_image_is_upright_and_its_pixels_keep_their_places(tmp_path, orientation, name):
    image = Image.fromarray(COLOUR)
    exif = image.getexif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(tmp_path / name, exif=exif.tobytes(), big_tiff=name == "big.tif")
    upright = np.asarray(ImageOps.exif_transpose(image))
    assert_shows(image, upright, within=0)
    assert_shows(tmp_path / name, upright, within=0)

    wkt = rasterio.CRS.from_string(UTM["crs"]).to_wkt()
    write_files(tmp_path, {f"{name[:-4]}.wld": "1\n0\n0\n-1\n0.5\n-0.5\n", f"{name[:-4]}.prj": wkt})
    with Raster(tmp_path / name) as raster:
        assert (raster.read(7, 20, 50, 31) == upright[20:51, 7:57]).all()
        x, y = raster.georeference.to_map(np.array([7.5, 20.5]))
    assert (COLOUR[int(-y), int(x)] == upright[20, 7]).all()
