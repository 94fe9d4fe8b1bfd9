"""Satellite products, as they are delivered, land where they belong."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from helpers import UTM, write_files
from imagery import radar, rpcs_at, write_raster
from pyproj import CRS, Transformer
from rasterio.control import GroundControlPoint
from rasterio.vrt import WarpedVRT

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.rasters import gdal_source
from o2dnet_mmrotate.rasters.earth import wrapped
from o2dnet_mmrotate.rasters.headers import Header
from o2dnet_mmrotate.rasters.raster import read_image

SEA = radar((200, 100), (100, 50))
POINTS = np.array([[13.0, 91], [100, 50], [187.5, 4.25]])


def place_of(path):
    return Header.read(path).on_map()


def assert_round_trip(place):
    degrees = wrapped(place.to_degrees(POINTS))
    np.testing.assert_allclose(place.to_pixels(degrees, "EPSG:4326"), POINTS, atol=0.02)


@pytest.mark.parametrize(("longitude", "latitude"), [(4, 52), (179.9, -17), (-100, 86)])
def test_control_points_follow_a_wide_swath(tmp_path, longitude, latitude):
    """250 km in a straight grid on the ground, which is curved in degrees."""
    swath = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude}"
    to_degrees = Transformer.from_crs(swath, "OGC:CRS84", always_xy=True).transform

    def truth(x, y):
        return to_degrees(*Affine.rotation(12) @ (1250 * (x - 100), 1250 * (50 - y)))

    grid = [(x, y) for x in range(0, 201, 10) for y in range(0, 101, 10)]
    gcps = [GroundControlPoint(y, x, *truth(x, y)) for x, y in grid]
    place = place_of(write_raster(tmp_path / "a.tif", SEA, gcps=gcps, crs="EPSG:4326"))
    expected = np.column_stack(truth(*POINTS.T))
    np.testing.assert_allclose(wrapped(place.to_degrees(POINTS)), expected, atol=3e-4)
    assert place.ground_resolution == pytest.approx(1250, rel=1e-3)
    assert_round_trip(place)


def test_control_points_in_a_line_place_nothing(tmp_path):
    gcps = [GroundControlPoint(n, n, 4 + n / 100, 52) for n in range(4)]
    with pytest.raises(InputError, match="cannot be placed on a map"):
        place_of(write_raster(tmp_path / "a.tif", SEA, gcps=gcps, crs="EPSG:4326"))


@pytest.mark.parametrize("longitude", [30, 179.999])
@pytest.mark.parametrize("kept_in", ["tags", "a.RPB", "a_RPC.TXT", "nitf"])
def test_rpcs_place_pixels_at_the_scenes_mean_height(tmp_path, longitude, kept_in):
    options = {
        "a.RPB": dict(profile="BASELINE", rpb="YES"),
        "a_RPC.TXT": dict(profile="BASELINE", rpctxt="YES"),
    }.get(kept_in, {})
    path = write_raster(tmp_path / "a.tif", SEA, rpcs=rpcs_at(longitude, 10), **options)
    assert not options or (tmp_path / kept_in).exists()
    if kept_in == "nitf":
        rasterio.shutil.copy(path, path := tmp_path / "b.ntf", driver="NITF")
    place = place_of(path)
    found = wrapped(place.to_degrees(np.array([[100.5, 50.5], [200.5, 0.5]])))
    expected = wrapped(np.array([[longitude, 10], [longitude + 0.01, 10.005]]))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert_round_trip(place)
    assert np.isnan(place.to_pixels(np.array([[-40.0, 50]]), "EPSG:4326")).all()


def test_a_nitf_has_its_pixels_and_corners(tmp_path):
    tiff = write_raster(
        tmp_path / "a.tif", SEA, **{**UTM, "transform": UTM["transform"] @ Affine.scale(20)}
    )
    rasterio.shutil.copy(tiff, tmp_path / "b.NTF", driver="NITF")
    assert (read_image(tmp_path / "b.NTF")[..., 0] == SEA).all()
    found, expected = (place_of(path).to_degrees(POINTS) for path in (tmp_path / "b.NTF", tiff))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("image", "world", "prj"),
    [
        ("a.tif", "a.tfw", "a.prj"),
        ("a.JPG", "a.JGW", "a.PRJ"),
        ("a.png", "a.pngw", "a.prj"),
        ("a.webp", "a.wld", "a.prj"),
    ],
)
@pytest.mark.parametrize("dialect", ["WKT1_ESRI", "WKT2_2019"])
def test_a_world_file_takes_its_crs_from_a_prj(tmp_path, image, world, prj, dialect):
    write_files(tmp_path, {image: (200, 100), world: "0.01\r\n0\r\n0\r\n-0.01\r\n4.005\r\n51.995"})
    with pytest.raises(InputError, match=r"needs a \.prj"):
        place_of(tmp_path / image)
    write_files(tmp_path, {prj: "\ufeff" + CRS("EPSG:4326").to_wkt(dialect)})
    np.testing.assert_allclose(place_of(tmp_path / image).to_degrees(POINTS[1]), [5, 51.5])
    write_files(tmp_path, {world: b"\xef\xbb\xbf" + (tmp_path / world).read_bytes()})
    np.testing.assert_allclose(place_of(tmp_path / image).to_degrees(POINTS[1]), [5, 51.5])
    write_files(tmp_path, {prj: "UTM, I think"})
    with pytest.raises(InputError, match=f"{prj}: holds no CRS"):
        place_of(tmp_path / image)


@pytest.mark.parametrize(
    ("crs", "left", "pixel", "longitude"),
    [
        ("EPSG:4326", 200, 0.001, -159.9),
        ("EPSG:4326", 179.95, 0.001, -179.95),
        ("EPSG:3857", 20_037_508.34 - 5000, 100, -179.9551),
    ],
)
def test_longitudes_past_180_go_there_and_back(tmp_path, crs, left, pixel, longitude):
    transform = Affine(pixel, 0, left, 0, -pixel, 10)
    place = place_of(write_raster(tmp_path / "a.tif", SEA, crs=crs, transform=transform))
    assert place.centre[0] == pytest.approx(longitude, abs=1e-4)
    assert_round_trip(place)
    west, _, east, _ = place.footprint().bounds
    assert -180 <= west < east <= 180 and place.footprint().area < 0.03


def test_a_footprint_round_the_pole_holds_the_pole(tmp_path):
    transform = Affine(1000, 0, -100_000, 0, -1000, 50_000)
    place = place_of(write_raster(tmp_path / "a.tif", SEA, crs="EPSG:3413", transform=transform))
    assert place.footprint().bounds == pytest.approx((-180, 88.97, 180, 90), abs=0.01)


def test_metres_that_claim_to_be_degrees_are_refused(tmp_path):
    with pytest.raises(InputError, match="not on the Earth in WGS 84"):
        place_of(write_raster(tmp_path / "a.tif", SEA, **{**UTM, "crs": "EPSG:4326"}))


def vrt_of(source, band="", extra="", relative=1):
    return (
        f'<VRTDataset rasterXSize="200" rasterYSize="100"><VRTRasterBand dataType="Byte" {band}>'
        f'{extra}<SimpleSource><SourceFilename relativeToVRT="{relative}">{source}</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


def test_vrts_as_gdal_writes_them_are_read_and_follow_their_rasters(tmp_path):
    tiff = write_raster(tmp_path / "parts/2024-01-01T10:00.tif", SEA, **UTM, nodata=0)
    rasterio.shutil.copy(tiff, tmp_path / "plain.vrt", driver="VRT")
    write_files(tmp_path, {"deep/nested.vrt": vrt_of("../plain.vrt")})
    for name in ("plain.vrt", "deep/nested.vrt"):
        assert (read_image(tmp_path / name)[..., 0] == SEA).all()
    before = Header.read(tmp_path / "deep/nested.vrt").version
    write_raster(tiff, SEA[::-1], **UTM)
    assert Header.read(tmp_path / "deep/nested.vrt").version != before

    corners = [(0, 0), (0, 200), (100, 0), (100, 200)]
    gcps = [GroundControlPoint(y, x, 30 + x / 1e4, 10 - y / 1e4) for y, x in corners]
    for profile in (UTM, dict(gcps=gcps, crs="EPSG:4326"), dict(rpcs=rpcs_at(30, 10))):
        with (
            rasterio.open(write_raster(tiff, SEA, **profile)) as file,
            WarpedVRT(file, crs="EPSG:3857") as warped,
        ):
            rasterio.shutil.copy(warped, tmp_path / "warped.vrt", driver="VRT")
        assert read_image(tmp_path / "warped.vrt").max() == 255
        assert place_of(tmp_path / "warped.vrt").crs.to_epsg() == 3857


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (vrt_of("/vsizip/a.zip/a.tif", relative=0), "local raster files only"),
        (vrt_of("file:///a.tif"), "local raster files only"),
        (vrt_of("GTIFF_DIR:1:a.tif"), "local raster files only"),
        (vrt_of("missing.tif"), "no such file"),
        (vrt_of("inner.vrt"), "inner.vrt: a VRT may name"),
        (vrt_of("disguised.tif"), "disguised.tif: a VRT may name"),
        (vrt_of("a.vrt"), "in a circle"),
        (vrt_of("a.tif", band='subClass="VRTRawRasterBand"'), "VRTRawRasterBand"),
        (vrt_of("a.tif", band='SourceFilename="notes.txt"'), "notes.txt"),
        (vrt_of("a.tif", extra="<PixelFunctionCode>pass</PixelFunctionCode>"), "PixelFunctionCode"),
        (
            vrt_of("a.tif", extra="<Overview><sourcefilename>b</sourcefilename></Overview>"),
            "no such",
        ),
        ("<OGRVRTDataSource/>", "not the VRT of a raster"),
        ("<VRTDataset", "cannot read it as a VRT"),
    ],
)
def test_a_vrt_that_names_anything_else_is_refused_unopened(tmp_path, monkeypatch, text, cause):
    inner = vrt_of("/vsimem/a.tif")
    write_files(
        tmp_path, {"a.vrt": text, "a.tif": (9, 9), "inner.vrt": inner, "disguised.tif": inner}
    )
    monkeypatch.setattr(gdal_source, "DatasetReader", None)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "a.vrt")


def test_a_vrts_source_must_be_a_raster_and_no_other_file_may_be_a_vrt(tmp_path):
    write_files(tmp_path, {"a.vrt": vrt_of("notes.txt"), "notes.txt": "1 2 3", "b.tif": (9, 9)})
    write_files(tmp_path, {"b.tif.ovr": vrt_of("b.tif"), "c.tif": vrt_of("b.tif")})
    for name, cause in (
        ("a.vrt", "notes.txt: cannot"),
        ("b.tif", "ovr: is a"),
        ("c.tif", "is a VRT"),
    ):
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)
