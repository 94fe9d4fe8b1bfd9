import cv2
import numpy as np
import pytest
from affine import Affine
from helpers import corners_of, write_files, write_geotiff, write_polygons
from PIL import Image

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.rasters.images import write_image
from o2dnet_mmrotate.rasters.raster import Raster, RasterPreprocessing, read_image

NOISE = np.random.default_rng(0).integers(1, 256, (90, 120, 3), dtype=np.uint8)


@pytest.mark.parametrize("scale", [0.11, 0.5, 0.75, 1, 2.3])
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_window_at_any_scale_shows_each_point_where_labels_put_it(tmp_path, scale, on_disk):
    ramp = np.dstack([*np.meshgrid(np.arange(250), np.arange(250)), np.zeros((250, 250))])
    image = ramp.astype(np.uint8)
    with Raster(write_geotiff(tmp_path / "a.tif", image) if on_disk else image) as raster:
        pixels = raster.read(5, 8, 12, 10, scale)
    expected = (np.dstack(np.meshgrid(np.arange(5, 17), np.arange(8, 18))) + 0.5) / scale - 0.5
    assert np.abs(pixels[..., :2] - expected).max() <= 1


def test_grey_palette_and_rgb_files_give_rgb(tmp_path):
    for mode in ("L", "RGB"):
        Image.fromarray(NOISE).convert(mode).save(path := tmp_path / f"{mode}.jpg")
        assert abs(read_image(path) - np.array(Image.open(path).convert("RGB"), int)).max() <= 2
    for suffix in ("png", "tif"):
        for mode in ("L", "P", "RGB"):
            image = Image.fromarray(NOISE).convert(mode)
            image.save(tmp_path / f"{mode}.{suffix}")
            assert (
                read_image(tmp_path / f"{mode}.{suffix}") == np.array(image.convert("RGB"))
            ).all()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_alpha_is_a_mask(tmp_path, suffix):
    alpha = np.full((90, 120, 1), 255, np.uint8)
    alpha[:, :60] = 0
    Image.fromarray(np.dstack([NOISE, alpha])).save(tmp_path / f"a.{suffix}")
    with Raster(tmp_path / f"a.{suffix}") as raster:
        assert raster.read(0, 0, 60, 90) is None
        assert (raster.whole() == NOISE * (alpha > 0)).all()


def test_chosen_bands_are_scaled_by_the_stored_limits(tmp_path):
    values = np.tile(np.array([0, 1000, 1500, 9000, 3000], np.uint16), (8, 8, 1))
    imagery = RasterPreprocessing(bands=(5, 3, 2), limits=[[1000, 3000]] * 3)
    with Raster(write_geotiff(tmp_path / "a.tif", values), imagery) as raster:
        assert raster.whole()[0, 0].tolist() == [255, 64, 0]
    with pytest.raises(InputError, match="has bands 1 to 5, so it cannot give 6"):
        Raster(tmp_path / "a.tif", RasterPreprocessing(bands=(6,)))


def test_without_stored_limits_one_scaling_holds_across_windows(tmp_path):
    values = NOISE.astype(np.uint16) * np.where(np.arange(120) < 60, 10, 200)[:, None].astype(
        np.uint16
    )
    cv2.imwrite(str(tmp_path / "a.png"), values)
    with Raster(tmp_path / "a.png") as raster:
        assert raster.read(0, 0, 60, 90).max() < 15 < 250 < raster.read(60, 0, 60, 90).max()


@pytest.mark.parametrize("pixels", [NOISE, NOISE[:1, :1], NOISE[::2, ::-1]])
def test_other_libraries_read_our_png(tmp_path, pixels):
    write_image(tmp_path / "a.png", pixels)
    assert (cv2.imread(str(tmp_path / "a.png"))[..., ::-1] == pixels).all()


def test_values_that_are_not_finite_hold_no_data():
    assert Raster(np.full((4, 4), np.nan, np.float32)).read(0, 0, 4, 4) is None


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_an_empty_or_cut_off_image_is_named_and_never_half_read(tmp_path, suffix, kept):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(NOISE).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"a.{suffix}: "):
        read_image(path)


def test_lengths_are_metres_and_bearings_run_from_north(tmp_path):
    boxes = corners_of((50, 40, 80, 20, 0), (50, 40, 80, 20, -60))
    with Raster(write_geotiff(tmp_path / "a.tif", NOISE)) as raster:
        # UTM shrinks its central meridian by 0.9996.
        assert raster.georeference.ground_resolution == pytest.approx(0.5 / 0.9996, 1e-5)
        np.testing.assert_allclose(
            raster.georeference.measure(boxes),
            [[40.016, 10.004, 90], [40.016, 10.004, 30]],
            atol=2e-3,
        )
    turned = Affine.translation(500_000, 5_000_000) @ Affine.rotation(30) @ Affine.scale(0.5, -0.5)
    with Raster(write_geotiff(tmp_path / "b.tif", NOISE, transform=turned)) as raster:
        assert raster.georeference.measure(boxes)[0, 2] == pytest.approx(60, abs=0.01)


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp"])
def test_labels_drawn_in_a_gis_land_on_their_pixels(tmp_path, suffix):
    boxes = corners_of((50, 40, 40, 10, 30), (20, 20, 9, 9, 0), (900, 40, 40, 10, 0))
    with Raster(write_geotiff(tmp_path / "a.tif", NOISE)) as raster:
        rings = raster.georeference.to_degrees(boxes)
    write_geotiff(tmp_path / "far.tif", NOISE, crs="EPSG:32610")
    write_polygons(tmp_path / f"drawn.{suffix}", rings, "EPSG:4326", Class=["ship", "tank", "ship"])
    data = read_labelled_set(tmp_path)
    near, far = data.samples()
    assert (data.classes, near.labels.labels.tolist(), far.labels) == (
        ("ship", "tank"),
        [0, 1],
        None,
    )
    np.testing.assert_allclose(np.sort(near.labels.corners, 1), np.sort(boxes[:2], 1), atol=0.05)


def test_map_coordinates_that_claim_to_be_degrees_are_refused(tmp_path):
    write_geotiff(tmp_path / "a.tif", NOISE)
    ring = "[[500000,5000000],[500009,5000000],[500009,4999991],[500000,5000000]]"
    write_files(tmp_path, {"a.geojson": f'{{"type":"Polygon","coordinates":[{ring}]}}'})
    with pytest.raises(InputError, match=r"a\.geojson: its coordinates are not degrees"):
        read_labelled_set(tmp_path)


def test_real_geotiffs_open(real_data):
    facts = {}
    for path in (real_data / "geotiff").iterdir():
        with Raster(path) as raster:
            facts[path.name] = (raster.georeference is not None, raster.whole().shape[2])
    assert facts["RGB.byte.tif"] == (True, 3)
    assert facts["RGBA.uint16.tif"][1] == 3
    assert facts["rotated.tif"] == (False, 3)
