"""Every format gives back what was written, and no damage to a file escapes as a traceback.

To fuzz for longer: ``pytest tests/formats/test_properties.py --hypothesis-profile fuzz``.
"""

import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import STORED, detections_of, labels_of, write_files
from hypothesis import given
from hypothesis import strategies as st

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.formats.imagery_file import read_imagery
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.formats.records import LabelledSet, Sample
from o2dnet_mmrotate.formats.results.dota_results import read_class_results, result_texts
from o2dnet_mmrotate.formats.syntax.archives import write_zip
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.scenes.tile_results import load_tiled_scenes
from o2dnet_mmrotate.workflows.convert import convert

SCENE = STORED / "format_1" / "scene.png"  # 128 px a side
FORMATS = ["dota", "yolo", "coco", "labelme"]
place, side = st.floats(20, 100), st.floats(2, 40)
boxes = st.lists(st.tuples(place, place, side, side, st.floats(-180, 180)), min_size=1, max_size=5)
PARTS = [
    "<script>",
    "=cmd",
    "../",
    "a b",
    "é",
    "#",
    "'",
    '"',
    ",",
    ";",
    "%20",
    "7",
    "no",
    "\\",
    ":",
]
names = st.lists(st.sampled_from(PARTS), min_size=1, max_size=3).map("".join)
names = names.filter(lambda name: not re.fullmatch('".*"', name))  # a spreadsheet's own quotes


@pytest.mark.parametrize("target", FORMATS)
@given(boxes, names)
def test_labels_survive_every_format(target, boxes, name):
    labels = labels_of(*boxes, labels=np.arange(len(boxes)) % 2)
    data = LabelledSet("dota", (name, "ship"), {"train": [Sample("a", SCENE, labels)]})
    with tempfile.TemporaryDirectory() as folder:
        convert(data, target, Path(folder, "out"))
        back = read_labelled_set(Path(folder, "out"))
    (sample,) = back.samples()
    assert back.classes == data.classes
    assert sample.labels.labels.tolist() == labels.labels.tolist()
    np.testing.assert_allclose(sample.labels.corners, labels.corners, atol=0.01)


@given(boxes, names, names, st.floats(1e-9, 1))
def test_results_survive_a_zip(boxes, image, name, score):
    found = detections_of(*boxes, scores=score, classes=(name,))
    with tempfile.TemporaryDirectory() as folder:
        write_zip(path := Path(folder, "a.zip"), result_texts({image: found}, found.classes))
        (back,) = read_class_results(path)
    assert (back.name, {*back.images}, {*back.scores}) == (name, {image}, {score})
    np.testing.assert_allclose(back.coordinates, found.corners.reshape(-1, 8), atol=0.01)


TOKENS = [
    *(b"", b"null", b"[]", b"{}", b"[[]]", b"true", b'""', b'"x"', b"-1", b"0", b"1e999", b"NaN"),
    *(b"9" * 400, b"0.5", b"\x00", b"\xff", b"\n", b'"', b",", b"<", b"&", b"*a", b"[1,2,3]"),
]
TOKEN = re.compile(rb'\[[^\[\]]*\]|"[^"]*"|[\w.-]+|.', re.DOTALL)
edits = st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(TOKENS)), min_size=1, max_size=3)
ROW = "10 20 50 20 50 40 10 40"
BOX = "<robndbox><cx>30</cx><cy>30</cy><w>9</w><h>20</h><angle>1</angle></robndbox>"
WRITTEN_BY_HAND = {
    "xml": {"a.xml": f"<annotation><object><name>ship</name>{BOX}</object></annotation>"},
    "icdar": {"gt_a.txt": f"{ROW.replace(' ', ',')},word\n{ROW.replace(' ', ',')},###"},
    "ucas-aod": {"PLANE/a.txt": f"{ROW} 0 10 20 40 20", "PLANE/a.png": (64, 64)},
    "imagery": {
        "a.txt": f"{ROW} ship",
        "imagery.json": (STORED / "format_1/tiles/imagery.json").read_text(),
    },
}


def damaged(content, edits):
    tokens = TOKEN.findall(content)
    for index, token in edits:
        tokens[index % len(tokens)] = token
    return b"".join(tokens)


@pytest.fixture(scope="module", params=[*FORMATS, *WRITTEN_BY_HAND])
def good_set(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("good") / "set"
    if request.param in FORMATS:
        sample = Sample("a", SCENE, labels_of((30, 30, 20, 9, 10), (70, 70, 9, 9, 0)))
        convert(LabelledSet("dota", ("ship",), {"train": [sample]}), request.param, root)
    else:
        files = WRITTEN_BY_HAND[request.param]
        write_files(root, files if request.param == "ucas-aod" else {"a.png": (64, 64), **files})
    assert len(next(read_labelled_set(root).samples()).labels)
    return root


@given(st.integers(0, 99), edits)
def test_damaged_labels_are_read_or_refused_by_name(good_set, which, edits):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(shutil.copytree(good_set, Path(folder, "set")))
        texts = sorted(path for path in root.rglob("*.*") if path.suffix != ".png")
        path = texts[which % len(texts)]
        path.write_bytes(damaged(path.read_bytes(), edits))
        try:
            data = read_labelled_set(root)
            read_imagery(root)
        except InputError as error:
            assert folder in str(error)
        else:
            labelled = [sample.labels for sample in data.samples() if sample.labels]
            assert all(np.isfinite(labels.corners).all() for labels in labelled)
            assert all(labels.labels.max() < len(data.classes) for labels in labelled)


def zip_bytes():
    found = detections_of((30, 30, 20, 9, 10))
    with tempfile.TemporaryDirectory() as folder:
        write_zip(path := Path(folder, "a.zip"), result_texts({"a": found}, found.classes))
        return path.read_bytes()


def stored(name):
    return (STORED / "format_1" / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "read"),
    [
        ("a.zip", zip_bytes(), lambda path: list(read_class_results(path))),
        ("a.npz", stored("scene.tiles.npz"), load_tiled_scenes),
        ("a.png", stored("scene.png"), read_image),
    ],
    ids=["zip", "tile results", "image"],
)
@given(st.lists(st.tuples(st.integers(-200, 200), st.integers(0, 255)), min_size=1, max_size=3))
def test_damaged_binary_files_are_read_or_refused_by_name(name, content, read, changes):
    content = bytearray(content)
    for index, value in changes:
        content[index % len(content)] = value
    with tempfile.TemporaryDirectory() as folder:
        try:
            read(write_files(Path(folder), {name: bytes(content)}) / name)
        except InputError as error:
            assert name in str(error)
