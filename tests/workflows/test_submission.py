import dataclasses
import zipfile

import pytest
from helpers import write_files

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.formats.classes import DOTA_CLASSES, DOTA_V1
from o2dnet_mmrotate.plugin.engine.checkpoints import open_checkpoint, save_model

ROW = "P0001 0.912345678 1 2 3 2 3 4 1 4\n"


def zipped(path, changes):
    texts = {**{f"Task1_{name}.txt": ROW for name in DOTA_V1}, **changes}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in texts.items():
            if text is not None:
                archive.writestr(name, text)
    return path


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"Task1_ship.txt": ROW + ROW.replace("P0001", "P0001__1__0___600")},
            "ship.txt:2: P0001__1__0___600 is a tile id",
        ),
        ({"Task1_ship.txt": ROW.replace("P0001", "P0001.png")}, "has no suffix"),
        ({"results/Task1_ship.txt": ROW}, "is in a folder"),
        ({"Task1_ship.txt": None}, "missing for DOTA v1.0: Task1_ship.txt"),
        ({"Task1_airport.txt": ROW}, "missing for DOTA v2.0"),
        ({"notes.txt": ""}, "no part of Task 1"),
        ({"Task1_ship.txt": ROW + "\n" + ROW}, "ship.txt:2: expected a scene id"),
        ({"Task1_ship.txt": ROW.replace(" ", "\t")}, "between single spaces"),
        ({"Task1_ship.txt": ROW.replace("0.912345678", "nan")}, "ship.txt:1: expected"),
        ({"Task1_ship.txt": "\ufeff" + ROW}, "BOM"),
    ],
)
def test_what_the_server_would_reject_is_refused(o2dnet, tmp_path, changes, cause):
    assert cause in o2dnet("check-submission", zipped(tmp_path / "a.zip", changes), fails=True).err


def test_an_empty_class_file_is_only_a_warning(o2dnet, tmp_path):
    outcome = o2dnet("check-submission", zipped(tmp_path / "a.zip", {"Task1_ship.txt": ""}))
    assert "14 detections" in outcome.out and "warning: empty" in outcome.err


@pytest.fixture
def dota_model(demo, tmp_path):
    model, settings = open_checkpoint(demo.model)
    renamed = dataclasses.replace(settings, classes=("small vehicle", "Ship", "storage-tank"))
    save_model(tmp_path / "dota.pth", model.state_dict(), renamed)
    return tmp_path / "dota.pth"


@pytest.mark.parametrize(("task", "version"), [(1, "1.0"), (2, "1.5"), (1, "2.0")])
def test_submit_writes_every_class_file_with_exact_scores(
    o2dnet, demo, dota_model, tmp_path, task, version
):
    image, out = demo.scenes / "test/images/test000.png", tmp_path / "out.zip"
    o2dnet("submit", dota_model, image, "--out", out, "--task", task, "--dota-version", version)
    archive = zipfile.ZipFile(out)
    assert archive.namelist() == [f"Task{task}_{name}.txt" for name in DOTA_CLASSES[version]]
    rows = [
        row.split(" ")
        for row in archive.read(f"Task{task}_small-vehicle.txt").decode().splitlines()
    ]
    found = Detector.load(dota_model).detect(image, min_score=0)
    assert [float(row[1]) for row in rows] == found.scores[found.labels == 0].tolist() != []
    assert {(row[0], len(row)) for row in rows} == {("test000", 10 if task == 1 else 6)}


def test_a_bad_scene_costs_no_finished_inference(o2dnet, demo, dota_model, tmp_path, monkeypatch):
    good = (demo.scenes / "test/images/test000.png").read_bytes()
    write_files(tmp_path, {"in/a.png": good, "in/b.png": good[:5000]})
    command = ("submit", dota_model, tmp_path / "in", "--out", tmp_path / "out.zip")
    assert "b.png" in o2dnet(*command, fails=True).err
    assert not (tmp_path / "out.zip").exists()
    (tmp_path / "in/b.png").unlink()
    monkeypatch.delattr(Detector, "scan")
    assert "in 1 scenes" in o2dnet(*command).out


def test_a_model_of_other_classes_is_refused(o2dnet, demo, tmp_path):
    outcome = o2dnet(
        "submit", demo.model, demo.scenes / "test", "--out", tmp_path / "a.zip", fails=True
    )
    assert "classes that DOTA has not: car, barge, roof" in outcome.err
