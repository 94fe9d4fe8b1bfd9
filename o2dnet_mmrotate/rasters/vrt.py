"""What a GDAL VRT points at, checked before GDAL opens any of it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ..core.errors import InputError
from ..core.files import read_bytes

MAX_VRT_BYTES = 2**26  # a hundred thousand sources
MAX_DEPTH = 16  # of VRTs that name VRTs
# All in lower case, as GDAL ignores the case. These elements name a raster:
NAMING = frozenset({"sourcefilename", "sourcedataset", "dempath"})
# and these, as in gdalbuildvrt's, gdal_translate's and gdalwarp's files, name nothing. Left out
# are code, raw bytes, geolocation arrays, processing steps and whatever GDAL adds later.
PLAIN = re.compile(
    "vrtdataset|vrtrasterband|maskband|overview(list)?|(source|target|dem)?srs|gcp(list)?|"
    "(src|dst)?(inv)?geotransform|block[xy]size|description|unittype|offset|scale|"
    "category(names)?|colortable|entry|colorinterp|(hide)?nodata(value)?|"
    "(simple|complex|averaged|kernelfiltered|nodatafrommask)source|source(band|properties)|"
    "(src|dst)(rect|min|max|alphaband|nodata(real|imag))|scale(offset|ratio)|exponent|clip|lut|"
    "colortablecomponent|usemaskband|maskvaluethreshold|remappedvalue|kernel|size|coefs|"
    "pixelfunction(type|arguments)|sourcetransfertype|skipnoncontributingsources|"
    "gdalwarpoptions|warpmemorylimit|resampl(ealg|ing)|workingdatatype|options?|cutline(blenddist)?|"
    "band(list|mapping)|(base|src|dst|reproject)?(approx|genimgproj|reprojection|gcp|tps|rpc)?"
    "(homography)?transformer|homography|"
    "maxerror\\w*|order|reversed|refine|minimumgcps|tolerance|areaofinterest|"
    "height(offset|scale)|pixerrthreshold|dem(interpolation|missingvalue|applyvdatumshift)|"
    "pansharpeningoptions|algorithm(options)?|weights|numthreads|bitdepth|"
    "spatialextentadjustment|panchroband|spectralband|openoptions|ooi"
)
UNREAD = frozenset({"metadata", "histograms", "gdalrasterattributetable"})  # free-form contents
# An address, one of GDAL's virtual file systems, a driver's prefix, or a data set written out.
NOT_A_FILE = re.compile(r"://|^[/\\]vsi|^\\\\|^\w\w+:(?!\d\d)|<", re.IGNORECASE)
ADDRESS = re.compile(r"\s*(\w+://|[/\\]vsi)", re.IGNORECASE)


def is_vrt(path: Path) -> bool:
    """Whether GDAL would take the file for a virtual raster, whatever its name."""
    with path.open("rb") as file:
        header = file.read(1024)
    return b"<VRTDataset" in header or b"<GDALTileIndexDataset" in header


def rasters_named_by(path: Path) -> list[Path]:
    """Every file that a VRT reads, through any other VRTs. Refuses all but local files."""
    found: dict[Path, None] = {}

    def visit(vrt: Path, above: tuple[Path, ...]) -> None:
        for raster in _named_in(vrt):
            if raster.resolve() in above or len(above) > MAX_DEPTH:
                raise InputError(f"{vrt}: names {raster}, which leads round in a circle")
            if raster not in found:
                found[raster] = None
                if is_vrt(raster):
                    visit(raster, (*above, raster.resolve()))

    visit(path, (path.resolve(),))
    return list(found)


def _named_in(vrt: Path) -> list[Path]:
    try:
        root = ElementTree.fromstring(read_bytes(vrt, MAX_VRT_BYTES), forbid_dtd=True)
    except (ParseError, DefusedXmlException, LookupError) as error:
        raise InputError(f"{vrt}: cannot read it as a VRT: {error}") from None
    if root.tag != "VRTDataset":
        raise InputError(f"{vrt}: is not the VRT of a raster")
    return [_local_file(element, vrt) for element in _naming_elements(root, vrt)]


def _naming_elements(root: Element, vrt: Path) -> Iterator[Element]:
    waiting = [root]
    while waiting:
        element = waiting.pop()
        if part := _unchecked_part(element):
            raise InputError(f"{vrt}: a VRT may name local raster files only, and it has {part}")
        if element.tag.lower() in NAMING:
            yield element
        elif element.tag.lower() not in UNREAD:
            waiting.extend(element)


def _unchecked_part(element: Element) -> str | None:
    """What in this element could make GDAL read or run something else, if anything."""
    tag = element.tag.lower()
    if tag in NAMING:
        return f"elements inside <{element.tag}>" if len(element) else None
    if tag in UNREAD:
        keys = (value.upper() for item in element.iter() for value in item.attrib.values())
        return "OVERVIEW_FILE" if "OVERVIEW_FILE" in keys else None
    if not PLAIN.fullmatch(tag):
        return f"<{element.tag}>"
    for key, value in [*element.attrib.items(), ("", element.text or "")]:
        # GDAL reads an attribute as it would an element of that name.
        hidden = key.lower() in NAMING or key.lower().startswith("pixelfunction")
        if hidden or ADDRESS.match(value) or value.upper() in ("VRTRAWRASTERBAND", "ROOT_PATH"):
            return f"{value.strip()!r:.80}"
    return None


def _local_file(element: Element, vrt: Path) -> Path:
    name = (element.text or "").lstrip()
    flags = [value for key, value in element.attrib.items() if key.lower() == "relativetovrt"]
    if NOT_A_FILE.search(name) or flags not in ([], ["0"], ["1"]):
        raise InputError(f"{vrt}: a VRT may name local raster files only, not {name!r:.200}")
    path = vrt.resolve().parent / name if flags == ["1"] else Path(name).absolute()
    if not os.path.isfile(path):
        raise InputError(f"{vrt}: names {name!r:.200}, and there is no such file")
    return path
