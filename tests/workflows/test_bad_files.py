"""Files that are absurd, damaged or hostile, and disks that fill."""

import csv
import io
import json
import resource
import signal
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import onnx
import pytest
import torch
from helpers import STORED, corners_of, write_files, write_polygons

from o2dnet_mmrotate import Detector, InputError
from o2dnet_mmrotate.formats.classes import DOTA_V1
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.formats.results.dota_results import read_class_results

CHECKPOINT, MODEL, SCENE = (
    STORED / "format_1" / name for name in ("model.pth", "model.onnx", "scene.png")
)
MEMORY_CAP = 2**30


def limited(kind, most, *arguments, on_excess=signal.SIG_IGN):
    """Run a command under a limit. Past a file's size limit, a write fails, or else kills."""
    program = (
        f"import resource, signal; resource.setrlimit({kind}, ({most}, {most}));"
        f"signal.signal(signal.SIGXFSZ, signal.{on_excess.name}); import o2dnet_mmrotate.__main__"
    )
    threads = ["OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"]  # each reserves memory
    command = ["env", *threads, sys.executable, "-B", "-c", program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def with_settings(path, **changes):
    graph = onnx.load(MODEL)
    (entry,) = (entry for entry in graph.metadata_props if entry.key == "o2dnet")
    entry.value = json.dumps({**json.loads(entry.value), **changes})
    onnx.save(graph, path)
    return path


def png_of(side):
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(bytes(999)), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def tiff_of(side):
    """One deflated tile, as large as the image."""
    tags = {256: side, 257: side, 258: 8, 259: 8, 262: 1, 322: side, 323: side, 324: 8, 325: 9}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def zip_of(method, claimed):
    """64 MB of zeros that claim another size."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", method, compresslevel=1) as archive:
        archive.writestr("Task1_ship.txt", bytes(2**26))
        archive.infolist()[0].file_size = claimed
    return file.getvalue()


LAUGHS = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))
ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(10))
ABSURD = {
    "huge.png": (lambda: png_of(10**6), "over the limit"),
    "hollow.png": (lambda: png_of(30_000), "cannot read"),
    "block.tif": (lambda: tiff_of(40_000), "over the limit"),
    "huge.zip": (lambda: zip_of(zipfile.ZIP_DEFLATED, 2**31 - 9), "over the limit"),
    "false.zip": (lambda: zip_of(zipfile.ZIP_DEFLATED, 9), "cannot be read"),
    "bzip.zip": (lambda: zip_of(zipfile.ZIP_BZIP2, 9), "deflate"),
    "laughs.xml": (
        lambda: f'<!DOCTYPE x [<!ENTITY a0 "ha">{LAUGHS}]><annotation>&a10;</annotation>',
        "cannot read",
    ),
    "long.xml": (lambda: b"<annotation>" + b"<a/>" * 2**24 + b"</annotation>", "over the limit"),
    "laughs.yaml": (lambda: f"a0: &a0 ha\n{ALIASES}train: .\nnames: [*a10]", "laughs.yaml"),
}


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_sizes_are_refused_within_a_gigabyte(tmp_path, name):
    make, cause = ABSURD[name]
    path = write_files(tmp_path / "in", {name: make()}) / name
    command = ("detect", MODEL, path, "--out", tmp_path / "out")
    if path.suffix == ".zip":
        command = ("score", STORED / "format_1/tiles/train/scene_labels", path)
    if path.suffix in (".xml", ".yaml"):
        command = ("inspect", write_files(path.parent, {f"{path.stem}.jpg": (9, 9)}))
    said = limited(resource.RLIMIT_DATA, MEMORY_CAP, *command)
    assert name in said and cause in said


@pytest.mark.parametrize("on_excess", [signal.SIG_IGN, signal.SIG_DFL], ids=["full", "killed"])
@pytest.mark.parametrize("command", ["prepare", "detect", "submit"])
def test_a_write_that_is_cut_short_leaves_no_partial_file(o2dnet, tmp_path, command, on_excess):
    scenes = write_files(
        tmp_path / "in", {"a.png": SCENE.read_bytes(), "a.txt": "1 1 9 1 9 9 1 9 x"}
    )
    model = with_settings(tmp_path / "m.onnx", classes=DOTA_V1[:3])
    arguments, name = {
        "prepare": ((scenes, "--size", 128), ""),
        "detect": ((model, scenes, "--format", "picture"), ""),
        "submit": ((model, scenes), "a.zip"),
    }[command]

    def written(folder):
        shown = (
            path for path in folder.rglob("[!.]*.*") if path.suffix in (".png", ".txt", ".zip")
        )
        return {
            path.relative_to(folder): path.stat().st_size for path in shown if path.stat().st_size
        }

    o2dnet(command, *arguments, "--out", tmp_path / "whole" / name)
    whole, again = (
        written(tmp_path / "whole"),
        (command, *arguments, "--out", tmp_path / "cut" / name),
    )
    said = limited(resource.RLIMIT_FSIZE, max(whole.values()) - 9, *again, on_excess=on_excess)
    assert on_excess == signal.SIG_DFL or str(tmp_path / "cut") in said
    assert written(tmp_path / "cut").items() < whole.items()
    o2dnet(*again)
    assert written(tmp_path / "cut") == whole


def test_a_map_layer_cannot_point_at_another_file(o2dnet, tmp_path):
    other = write_polygons(tmp_path / "other.gpkg", [corners_of((9, 9, 2, 1, 0))[0]], "EPSG:4326")
    layer = f'<OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>'
    write_files(tmp_path, {"a.geojson": f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"})
    options = ("--out", tmp_path / "out", "--area", tmp_path / "a.geojson")
    assert "a.geojson: is a VRT" in o2dnet("detect", MODEL, SCENE, *options, fails=True).err


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("trick", ["pickle", "type", "teacher", "config text"])
def test_opening_a_model_never_runs_what_it_holds(tmp_path, trick):
    mark, saved = tmp_path / "ran", torch.load(CHECKPOINT, weights_only=True)
    program = write_files(tmp_path, {"program.py": f"open({str(mark)!r}, 'w')"}) / "program.py"
    network = saved["meta"]["o2dnet"]["network"]
    if trick == "pickle":
        saved["extra"] = RunsCode(mark)
    elif trick == "type":
        network["backbone"] = dict(type="io.open", file=str(mark), mode="w")
    elif trick == "teacher":
        network["backbone"] = dict(
            type="mmdet.KnowledgeDistillationSingleStageDetector",
            teacher_config=str(program),
            backbone=network["backbone"],
            neck=None,
            bbox_head=dict(type="mmdet.RetinaHead", num_classes=1, in_channels=8),
        )
    else:
        saved["meta"].update(cfg=program.read_text(), config=program.read_text())
    torch.save(saved, path := tmp_path / "model.pth")
    if trick == "config text":
        Detector.load(path)
    else:
        with pytest.raises(InputError, match=r"model\.pth"):
            Detector.load(path)
    assert not mark.exists()


def test_a_wrong_newer_or_cut_off_model_gets_a_clear_message(o2dnet, tmp_path):
    saved = torch.load(CHECKPOINT, weights_only=True)
    torch.save(saved["state_dict"], tmp_path / "bare.pth")
    saved["meta"]["o2dnet"]["format_version"] = 99
    torch.save(saved, tmp_path / "newer.pth")
    with_settings(tmp_path / "newer.onnx", format_version=99)
    with_settings(tmp_path / "odd.onnx", tile_size="large")
    cut = {f"cut{path.suffix}": path.read_bytes()[:9999] for path in (CHECKPOINT, MODEL)}
    write_files(tmp_path, {**cut, "empty.pth": "", "image.pth": SCENE.read_bytes()})
    causes = dict(
        bare="no O²-DNet settings",
        newer="upgrade",
        odd="damaged",
        cut="cut off",
        empty="cut off",
        image="another kind",
        absent="no such file",
    )
    for path in [*tmp_path.iterdir(), tmp_path / "absent.pth"]:
        said = o2dnet("detect", path, SCENE, "--out", tmp_path / "out", fails=True).err
        assert path.name in said and causes[path.stem] in said


def test_hostile_names_stay_text_from_a_model_to_its_score(o2dnet, tmp_path):
    classes, image = (
        ["=cmd|' /c calc'!A1", "../../up", "<script>alert(1)</script>"],
        "=a <script> b",
    )
    model = with_settings(tmp_path / "m.onnx", classes=classes)
    scenes, out = (
        write_files(tmp_path / "in", {f"{image}.png": SCENE.read_bytes()}),
        tmp_path / "a/b",
    )
    formats = [part for name in ("csv", "task1", "dota") for part in ("--format", name)]
    o2dnet("detect", model, scenes, "--out", out, *formats)
    assert list((tmp_path / "a").iterdir()) == [out]

    rows = csv.DictReader((out / f"{image}.csv").read_text().splitlines())
    assert {row["class"] for row in rows} == {f"'{classes[0]}", classes[2]}
    results = {part.name: part.images for part in read_class_results(out)}
    assert results.keys() == {*classes} and {*results[classes[0]]} == {image}

    write_files(
        scenes, {name: (out / name).read_text() for name in (f"{image}.txt", "classes.txt")}
    )
    assert list(read_labelled_set(scenes).classes) == classes
    scored = o2dnet("score", scenes, out, "--json", "--report", tmp_path / "report.html").json
    np.testing.assert_allclose(scored["map_area"], 1)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;alert" in page
