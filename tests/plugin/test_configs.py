"""Every config trains a step and predicts through its own pipeline, with its network shrunk."""

import json
import shutil
import zipfile

import pytest
import torch
import yaml
from helpers import CONFIGS, ROOT, write_files
from mmdet.datasets import CocoDataset
from mmengine.config import Config
from mmengine.registry import RUNNERS
from mmrotate.registry import DATASETS

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.formats.classes import DOTA_V1
from o2dnet_mmrotate.plugin.engine.configs import Targets
from o2dnet_mmrotate.plugin.models.decoders import to_detections
from o2dnet_mmrotate.runtime.ceiling import Encoding
from o2dnet_mmrotate.scoring.dota import best_overlap

ALL = sorted(path for path in CONFIGS.rglob("*.py") if path.parent.name != "_base_")
QUAD = "20 20 70 30 66 50 16 40"
SMALL_HOURGLASS = dict(stage_channels=[8] * 6, stage_blocks=[1] * 6, feat_channel=8)


def coco_json(with_labels):
    box = dict(image_id=1, category_id=1, bbox=[10, 10, 50, 30], area=1500)
    document = dict(
        info={},
        images=[dict(id=1, file_name="a.png", width=96, height=64)],
        categories=[
            dict(id=n + 1, name=name) for n, name in enumerate(CocoDataset.METAINFO["classes"])
        ],
    )
    labels = [dict(id=1, iscrowd=0, **box), dict(id=2, iscrowd=1, **box)]
    return json.dumps({**document, "annotations": labels} if with_labels else document)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Two images a split, at the path where each config looks."""
    files = {}
    for split in ("train", "val", "test"):
        for name in (f"{split}1", f"{split}2"):
            for root, folder, stem, text in [
                ("data/split_800_dota", "annfiles", f"{name}__1__0___0", f"{QUAD} ship 0"),
                ("data/ssdd", "labelTxt", name, f"{QUAD} ship 0"),
                ("data/dota-dense", "labelTxt", name, f"{QUAD} object 0"),
                ("demo/generated_scenes", "labelTxt", name, f"{QUAD} a\n{QUAD} b\n{QUAD} c"),
            ]:
                files[f"{root}/{split}/images/{stem}.png"] = (96, 64)
                files[f"{root}/{split}/{folder}/{stem}.txt"] = text
            files[f"data/icdar2015/{split}_images/{name}.png"] = (96, 64)
            files[f"data/icdar2015/{split}_gt/gt_{name}.txt"] = QUAD.replace(" ", ",") + ",a,b"
        files[f"data/coco/{split}2017/a.png"] = (96, 64)
        files[f"data/coco/annotations/instances_{split}2017.json"] = coco_json(True)
    files["data/coco/annotations/image_info_test-dev2017.json"] = coco_json(False)
    return write_files(tmp_path_factory.mktemp("workspace"), files)


def shrunk(path, work_dir):
    config = Config.fromfile(path)
    backbone = config.model.backbone
    if backbone.type == "mmdet.HourglassNet":
        backbone.update(SMALL_HOURGLASS)
    elif backbone.type == "TimmBackbone":
        backbone.pretrained = False
    else:
        backbone.update(init_cfg=None, base_channels=8)
    config.model.bbox_head.update(heatmap_channels=8, line_channels=16)
    config.model.bbox_head.decoder.threshold = 0.04  # below an untrained network's scores
    for step in config.train_dataloader.dataset.pipeline:
        if step.type == "ObjectMosaic":
            step.size = 128
    for loader in filter(
        None, [config.train_dataloader, config.val_dataloader, config.test_dataloader]
    ):
        loader.update(batch_size=2, num_workers=0)
    config.train_cfg.update(max_iters=2, val_begin=3)
    config.merge_from_dict(
        dict(work_dir=str(work_dir), log_level="ERROR", experiment_name=path.stem)
    )
    config.default_hooks.checkpoint.save_optimizer = False
    config.visualizer.name = path.stem  # one of each name lives for the whole process
    return config


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.stem)
def test_config_trains_predicts_and_leaves_a_checkpoint_that_opens(
    path, workspace, tmp_path, monkeypatch
):
    monkeypatch.chdir(workspace)
    config = shrunk(path, tmp_path)
    if "coco" in path.stem:  # 80 classes of foreground would take long to decode
        for loader in (config.train_dataloader, config.test_dataloader):
            for step in loader.dataset.pipeline:
                step.update({"scale": (64, 64)} if "scale" in step else {})
    runner = RUNNERS.build(config)
    reached = set()
    for name, weight in runner.model.named_parameters():
        if weight.requires_grad:
            weight.register_hook(lambda gradient, name=name: reached.add(name))
    runner.train()
    # A weight with no gradient would halt a distributed run.
    assert reached >= {name for name, w in runner.model.named_parameters() if w.requires_grad}
    head, logged = runner.model.bbox_head, runner.message_hub.log_scalars
    for term in ("intersection", *head.loss_line.weights, *["refined"] * bool(head.refiner)):
        assert 0 < logged[f"train/loss_{term}"].current() < float("inf")
    figures = runner.test()
    if "testdev" in path.stem:
        assert (
            json.loads((workspace / "work_dirs/coco_testdev.bbox.json").read_text())[0]["image_id"]
            == 1
        )
    else:
        assert {"dota/map_11point", "icdar/f1", "coco/bbox_mAP"} & figures.keys()
    if "submission" in path.stem:
        assert len(zipfile.ZipFile(workspace / "work_dirs/dota_submission.zip").namelist()) == 15

    # The checkpoint alone gives what the config's own test pipeline gives.
    batch = next(iter(runner.test_dataloader))
    with torch.no_grad():
        expected = runner.model.eval().test_step({key: part[:1] for key, part in batch.items()})[0]
    found = Detector.load(tmp_path / "iter_2.pth", device="cpu").detect(
        expected.img_path, min_score=0
    )
    theirs = to_detections(expected.pred_instances.to_dict(), found.classes)
    assert len(found) > 0 and len(found) == pytest.approx(len(theirs), rel=0.1)
    iou, partner = best_overlap(found, Labels(theirs.corners, theirs.labels))
    assert (iou > 0.9).mean() > 0.8
    assert found.scores[iou > 0.9] == pytest.approx(theirs.scores[partner[iou > 0.9]], rel=0.02)
    shutil.rmtree(tmp_path)


def test_the_model_index_lists_every_config():
    (metafile,) = yaml.safe_load((ROOT / "model-index.yml").read_text())["Import"]
    models = yaml.safe_load((ROOT / metafile).read_text())["Models"]
    assert sorted(ROOT / model["Config"] for model in models) == ALL


def test_inspect_assumes_the_flagship_configs_settings():
    flagship = Targets(CONFIGS / "o2dnet_hg104_dota.py").encoding()
    assert {**vars(flagship), "decode": None} == {**vars(Encoding()), "decode": None}


def test_one_variable_points_at_existing_tiles_and_val_is_cut_by_scene(tmp_path, monkeypatch):
    files = {}
    for tile in (f"P{scene}__1024__{x}___0" for scene in range(10) for x in (0, 824)):
        files[f"trainval/images/{tile}.png"] = (32, 32)
        files[f"trainval/annfiles/{tile}.txt"] = f"{QUAD} ship 0"
    monkeypatch.setenv("DOTA_TILES", str(write_files(tmp_path, files)))
    config = Config.fromfile(CONFIGS / "o2dnet_hg104_dota.py")
    train, val = (
        DATASETS.build(loader.dataset)
        for loader in (config.train_dataloader, config.val_dataloader)
    )

    def scenes(dataset):
        return {dataset.get_data_info(n)["img_id"].split("__")[0] for n in range(len(dataset))}

    assert (len(train), len(val), train.metainfo["classes"]) == (18, 2, DOTA_V1)
    assert scenes(train).isdisjoint(scenes(val))
