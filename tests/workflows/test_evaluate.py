"""Detecting and scoring in one step, and training from Python."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, STORED

import o2dnet_mmrotate
from o2dnet_mmrotate import Detector, InputError
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.quads import corners_to_hboxes, hboxes_to_corners
from o2dnet_mmrotate.formats.labels.dota import write_dota
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.workflows.synthetic import CLASSES, write_generated_set
from o2dnet_mmrotate.workflows.training import job
from o2dnet_mmrotate.workflows.training.curve import Recorder

MODEL = STORED / "format_1/model.onnx"


@pytest.fixture
def data(tmp_path):
    write_generated_set(tmp_path / "set", {"train": 4, "val": 3, "test": 5}, size=192)
    return tmp_path / "set"


def relabel(data, change, names=CLASSES):
    for sample in read_labelled_set(data).samples():
        path = sample.image.parent.with_name("labelTxt") / f"{sample.name}.txt"
        write_dota(path, change(sample.labels), names)
    (data / "classes.txt").unlink()


@pytest.mark.parametrize("as_tiles", [False, True])
def test_evaluate_gives_what_detect_and_score_give(o2dnet, data, tmp_path, as_tiles):
    relabel(data, lambda labels: labels, ("Car", "crane", "roof"))
    if as_tiles:
        o2dnet("prepare", data, "--out", data := tmp_path / "tiles", "--size", 128)
    o2dnet("detect", MODEL, data / "val", "--out", tmp_path / "found", "--format", "task1")
    expected = o2dnet("score", data, tmp_path / "found", "--json").json
    said = o2dnet("evaluate", MODEL, data, "--split", "val", "--json")
    assert {key: said.json[key] for key in expected} == expected
    assert expected["per_class"]["Car"]["ap50_area"] > 0.8 and "no class crane" in said.err

    scores = Detector.load(MODEL).evaluate(str(data), split="val")
    assert all(hasattr(scores, key) for key in expected)
    assert (scores.map_area, scores.per_class["crane"].ap50_area) == (expected["map_area"], 0)
    assert json.dumps(scores.to_dict()) and f"{scores.map_area:.4f}" in str(scores)


def test_the_split_is_test_then_val_then_train_and_a_wrong_one_is_refused(o2dnet, data):
    for split, images in dict(test=5, val=3, train=4).items():
        said = o2dnet("evaluate", MODEL, data, "--json")
        assert (said.json["split"], said.json["images"]) == (split, images)
        assert ("scores too high" in said.err) == (split == "train")
        if split == "val":
            error = o2dnet("evaluate", MODEL, data, "--split", "test", fails=True).err
            assert "named 'test', but in: train, val" in error
        shutil.rmtree(data / split / "labelTxt" if split == "test" else data / split)


def test_several_models_stand_side_by_side(o2dnet, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relabel(data, lambda labels: labels, ("car", "ship", "roof"))
    both = o2dnet("evaluate", MODEL, "ships-sar", data, "--json", "--report").json
    assert [one["model"] for one in both] == [str(MODEL), "ships-sar"]
    assert sorted(path.name for path in tmp_path.glob("*.html")) == [
        "evaluation-1.html",
        "evaluation-2.html",
    ]
    table = o2dnet("evaluate", MODEL, "ships-sar", data).out
    rows = {name: cells for name, *cells in (re.split("  +", row) for row in table.splitlines())}
    assert rows["mean AP50 area"] == [f"{one['map_area']:.4f}" for one in both]
    assert float(rows["car"][0]) > 0.8 and rows["car"][1] == "0.0000"
    assert re.search(r"ms an image +[\d.,]+ +[\d.,]+", table)


def test_a_report_replaces_no_other_kind_of_file_and_other_classes_are_refused(o2dnet, data):
    listed = data / "classes.txt"
    assert "is no report" in o2dnet("evaluate", "--report", listed, MODEL, data, fails=True).err
    assert listed.read_text().split() == [*CLASSES]
    assert (
        "none of the model's classes (ship)"
        in o2dnet("evaluate", "ships-sar", data, fails=True).err
    )


def test_oriented_detections_meet_horizontal_labels_as_hulls(data):
    relabel(
        data, lambda one: replace(one, corners=hboxes_to_corners(corners_to_hboxes(one.corners)))
    )
    scores = Detector.load(MODEL).evaluate(data)
    assert scores.per_class["barge"].ap50_area > 0.8 and "scored by its hull" in scores.notes[0]


def test_the_report_pictures_a_missing_label_and_a_wrong_class(data, tmp_path):
    write_generated_set(data, {"test": 12}, size=192)
    path = data / "test/labelTxt/test007.txt"
    found = Detector.load(MODEL).detect(data / "test/images/test007.png")
    roofs = found[found.names == "roof"]  # the best gets a wrong label, and the rest none
    write_dota(path, Labels(roofs.corners[:1], np.array([1]), np.array([0])), CLASSES)
    Detector.load(MODEL).evaluate(data, report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert re.search(r"<h2[^>]*>(.*?)<", page)[1] == "What to do next"
    for heading, about in {"No label": "", "Labelled as another class": ", labelled barge"}.items():
        figures = page.partition(f"<h3>{heading}</h3>")[2].partition("</div>")[0]
        assert re.search(
            rf'data:image/png[^"]+"><figcaption>roof, score [\d.]+{about}; test007', figures
        )


@pytest.mark.parametrize(
    "options",
    [dict(minutes=0), dict(steps=0), dict(steps=1.5), dict(minutes=1, steps=1), dict(seed=-1)],
)
def test_train_refuses_bad_options_before_any_work(tmp_path, options):
    with pytest.raises(InputError, match=[*options][-1]):
        o2dnet_mmrotate.train(tmp_path, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_run_that_python_began_is_ended_by_the_command_with_its_whole_curve(
    o2dnet, data, tmp_path, monkeypatch
):
    out, start, record = tmp_path / "out", STORED / "format_1/model.pth", Recorder.record
    write_generated_set(data, {"train": 8, "val": 8}, size=192)

    def stop_at_six(recorder, step, *more):
        record(recorder, step, *more)
        if step == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(job, "SAVE_SECONDS", 0)
    monkeypatch.setattr(job, "SHARE_OF_TIME", 1000)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, "record", stop_at_six)
        o2dnet_mmrotate.train(data, out=out, steps=8, model=start, only=("car", "roof"))
    curves, measure = [], Recorder.curve
    monkeypatch.setattr(Recorder, "curve", lambda *all: curves.append(measure(*all)) or curves[0])
    said = o2dnet("train", data, "--out", out, "--steps", 8, "--model", start, "--only", "car,roof")
    (curve,) = curves
    assert "going on with" in said.err and curve.losses[:, 0].tolist() == [*range(1, 9)]
    assert [point.step for point in curve.points] == [2, 4, 6, 8] and curve.on_training.ap50 > 0.5
    assert len({point.ap50_95 for point in curve.points}) > 1 and curve.points[-1] == curve.final
    page = (out / "report.html").read_text()
    assert "validation score against step" in page and "training loss against step" in page
    assert re.search(r'href="#Training">.*?<li>(.*?)</li>', page)[1] in said.err
    assert not list(out.glob("log/**/*.pth"))


def test_the_manuals_training_example_runs_and_the_model_is_written_last(
    data, tmp_path, monkeypatch
):
    relabel(data, lambda labels: labels, ("car", "ship", "roof"))
    monkeypatch.chdir(tmp_path)
    data.rename("my_data")
    example = re.search(r"```python(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    quick = f"steps=1, model={str(STORED / 'format_1/model.pth')!r}"
    moved, move, names = [], o2dnet_mmrotate.core.ownership.move, {}
    monkeypatch.setattr(
        "o2dnet_mmrotate.core.ownership.move",
        lambda *both: moved.append(both[1].name) or move(*both),
    )
    exec(example.replace("minutes=30", quick), names)
    assert (
        isinstance(names["detector"], Detector)
        and names["scores"].per_class["roof"].ap50_area > 0.8
    )
    assert moved[-1] == "model.pth" and {"report.html", "model.onnx"} < {*moved}


def test_a_loss_row_that_a_kill_tore_is_passed_over(tmp_path):
    (tmp_path / "loss.csv").write_text(
        "1,9.00000\n2,8.00000\n3,7.2,7.50000\n2,6.00000\n3,5.0\n9,1.0\n"
    )
    np.testing.assert_array_equal(Recorder(tmp_path).losses(3), [[1, 9], [2, 6], [3, 5]])
