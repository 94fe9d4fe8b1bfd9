"""Every format gives back what was written, and no damage to a file escapes as a traceback.

To fuzz for longer: ``pytest tests/formats/test_properties.py --hypothesis-profile fuzz``.
"""

import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import STORED, detections_of, labels_of, write_files
from hypothesis import given
from hypothesis import strategies as st
from label_files import DRAWN

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.core.objects import CUT, IGNORED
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


def as_held(target, labels):
    """What a format can hold of these labels, and the words that must report the rest."""
    marks = labels.difficulty
    if target != "yolo":
        lost = {"written as difficult": (marks == CUT).sum() * (target != "dota")}
        return replace(
            labels, difficulty=np.where((marks == CUT) & (target != "dota"), 1, marks)
        ), lost
    shapes, frame = shapely.polygons(labels.corners), shapely.box(0, 0, 128, 128)
    shows = shapely.area(shapely.intersection(shapes, frame)) > 0
    kept = shows & (marks != IGNORED)
    lost = {
        "ignored regions": (marks == IGNORED).sum(),
        "outside their image": (~shows & (marks != IGNORED)).sum(),
        "cut to their image": (kept & ~shapely.covers(frame, shapes)).sum(),
        "written as plain": (kept & (marks != 0)).sum(),
    }
    return replace(labels, difficulty=0 * marks)[kept], lost


anywhere, whole_side = st.integers(-30, 160).map(lambda n: n + 0.3), st.integers(2, 200)
marked = st.tuples(
    anywhere, anywhere, whole_side, st.integers(2, 40), st.integers(-180, 180), st.integers(0, 3)
)


@pytest.mark.parametrize("target", FORMATS)
@given(st.lists(marked, min_size=1, max_size=5), names)
def test_labels_survive_every_format_or_the_loss_is_reported(target, objects, name):
    objects = np.array(objects)
    indices, marks = np.arange(len(objects)) % 2, objects[:, 5].astype(int)
    labels = labels_of(*objects[:, :5], labels=indices, difficulty=marks)
    data = LabelledSet("dota", (name, "ship"), {"train": [Sample("a", SCENE, labels)]})
    with tempfile.TemporaryDirectory() as folder:
        said = convert(data, target, Path(folder, "out")).account.problems()
        back = read_labelled_set(Path(folder, "out"))
    (sample,), (expected, lost) = back.samples(), as_held(target, labels)
    assert back.classes == data.classes and list(back.splits) == ["train"]
    assert sample.labels.labels.tolist() == expected.labels.tolist()
    assert sample.labels.difficulty.tolist() == expected.difficulty.tolist()
    for words, count in lost.items():
        assert [line.split(": ")[-1] for line in said if words in line] == [str(count)][:count]
    for written, drawn in zip(sample.labels.corners, expected.corners):
        if target == "yolo" and (np.abs(drawn - 64) > 64).any():
            visible = shapely.Polygon(drawn) & shapely.box(0, 0, 128, 128)
            assert visible.buffer(0.01).covers(shapely.Polygon(written))
            assert shapely.Polygon(written).area >= 0.63 * visible.area  # true of any convex shape
        else:
            np.testing.assert_allclose(written, drawn, atol=0.01)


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
FUZZED = [
    *("cvat voc", "cvat labelme", "roboflow voc", "fair1m", "hrsc", "cvat box", "cvat mask"),
    *("coco packed mask", "studio box and label apart", "studio short", "studio polygon"),
    *("studio brush mask", "labelme mask", "yolo in pixels"),
]
ROW = "10 20 50 20 50 40 10 40"
BOX = "<robndbox><cx>30</cx><cy>30</cy><w>9</w><h>20</h><angle>1</angle></robndbox>"
WRITTEN_BY_HAND = {
    **{case: dict([DRAWN[case]]) for case in FUZZED},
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
