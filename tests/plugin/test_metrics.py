import zipfile

import pytest
import torch
from helpers import write_files

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.plugin.engine import metrics
from o2dnet_mmrotate.plugin.engine.metrics import DOTASceneMetric, ICDAR2015Metric


def sample(root, name, boxes, truth=None, score=0.9):
    found = dict(
        bboxes=torch.tensor(boxes, dtype=torch.float).reshape(-1, 4),
        scores=torch.full((len(boxes),), score),
        labels=torch.zeros(len(boxes), dtype=torch.long),
    )
    instances = [dict(bbox=box, bbox_label=0, ignore_flag=0) for box in truth or []]
    return dict(
        img_id=name, img_path=str(root / "images" / f"{name}.png"), ori_shape=(800, 800),
        pred_instances=found, instances=instances, labelled=truth is not None,
    )  # fmt: skip


def evaluate(metric, samples):
    metric.dataset_meta = dict(classes=("ship",))
    metric.process(None, samples)
    return metric.evaluate(len(samples))


@pytest.fixture
def said(monkeypatch):
    lines = []
    monkeypatch.setattr(metrics, "print_log", lambda text, *_: lines.append(text))
    return lines


def two_views(root):
    box, moved = [650, 10, 700, 30], [50, 10, 100, 30]
    return [
        sample(root, "a__b__1__0___0", [box], [box]),
        sample(root, "a__b__1__600___0", [moved], [moved]),
    ]


def test_tiles_are_stitched_and_scored_on_the_scenes_labels(tmp_path, said):
    rows = "650 10 700 10 700 30 650 30 ship 0\n9 9 30 9 30 30 9 30 ship 0"
    write_files(tmp_path, {"scene_labels/a__b.txt": rows})
    assert evaluate(DOTASceneMetric(), two_views(tmp_path))["dota/map_area"] == 0.5
    assert "1 whole images" in said[0]


def test_without_scene_labels_it_scores_tiles_and_says_so(tmp_path, said):
    assert evaluate(DOTASceneMetric(), two_views(tmp_path))["dota/map_area"] == 1
    assert "tiles, not whole scenes" in said[0]


@pytest.mark.parametrize("truth", [None, []])
def test_without_labels_it_says_so_and_gives_no_figure(tmp_path, said, truth):
    assert evaluate(DOTASceneMetric(), [sample(tmp_path, "a", [[0, 0, 9, 9]], truth)]) == {}
    assert "no labels" in said[0]


def test_a_bad_submission_path_fails_before_inference(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        DOTASceneMetric(submission=str(tmp_path / "file" / "out.zip"))


def test_a_failed_merge_costs_no_inference(tmp_path, monkeypatch, o2dnet):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(metrics.TiledScene, "stitched", lambda _: 1 / 0)
        evaluate(DOTASceneMetric(submission=str(tmp_path / "out.zip")), two_views(tmp_path))
    o2dnet("merge", tmp_path / "out.tiles.npz", "--out", tmp_path / "out.zip", "--task", "2")
    rows = zipfile.ZipFile(tmp_path / "out.zip").read("Task2_ship.txt")
    assert rows == b"a__b 0.8999999761581421 650.00 10.00 700.00 30.00\n"


def test_the_icdar_metric_scores_what_it_submits(tmp_path):
    box = [10, 10, 50.4, 30]
    samples = [
        sample(tmp_path, "img_1", [box], [box]),
        sample(tmp_path, "img_2", [box], [box], 0.2),
    ]
    figures = evaluate(ICDAR2015Metric(submission=str(tmp_path / "out.zip")), samples)
    assert figures == pytest.approx({"icdar/precision": 1, "icdar/recall": 0.5, "icdar/f1": 2 / 3})
    archive = zipfile.ZipFile(tmp_path / "out.zip")
    texts = {name: archive.read(name) for name in archive.namelist()}
    assert texts == {"res_img_1.txt": b"10,10,50,10,50,30,10,30\r\n", "res_img_2.txt": b""}
