"""The tools and habits of MMRotate's users, on our model and configs."""

import runpy
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import mmrotate
import numpy as np
import pytest
import torch
from helpers import CONFIGS, STORED
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmdet.structures import DetDataSample
from mmengine.config import Config
from mmengine.registry import RUNNERS, DefaultScope
from mmengine.runner import Runner
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS
from mmrotate.structures.bbox import RotatedBoxes

from o2dnet_mmrotate import Detector, train
from o2dnet_mmrotate.plugin.engine.runner import _skip_replay
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.workflows.synthetic import write_generated_set

TOOLS = Path(mmrotate.__file__).parent / ".mim" / "tools"


def tool(name, *arguments):
    matplotlib.use("agg")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(next(TOOLS.rglob(f"{name}.py"))), run_name="__main__")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A model that works, with its config, which looks at images at half their size."""
    root = tmp_path_factory.mktemp("run")
    write_generated_set(root / "set", {"train": 3, "val": 2})
    train(root / "set", root / "first", steps=1, model=STORED / "format_1/model.pth")
    config = Config.fromfile(root / "first/config.py")
    config.train_dataloader.dataset.pipeline[0].update(scale=0.5, levels=[1])
    config.update(work_dir=str(root / "mim"), log_level="ERROR")
    config.dump(root / "config.py")
    RUNNERS.build(config).train()
    image, model = root / "set/val/images/val000.png", root / "mim/iter_1.pth"
    found = Detector.load(model, device="cpu").detect(image, min_score=0)
    assert len(found) > 5
    return SimpleNamespace(config=root / "config.py", model=model, image=image, found=found)


@pytest.mark.parametrize("as_array", [False, True])
def test_the_inference_apis_give_what_detect_gives(run, as_array):
    image = read_image(run.image)[..., ::-1].copy() if as_array else str(run.image)
    model = init_detector(str(run.config), str(run.model), device="cpu")
    instances = inference_detector(model, image).pred_instances
    inferencer = DetInferencer(str(run.config), str(run.model), device="cpu", scope="mmrotate")
    result = inferencer(image, return_vis=True)
    assert result["visualization"][0].shape == (256, 256, 3)
    for boxes in (instances.bboxes, result["predictions"][0]["bboxes"]):
        np.testing.assert_allclose(np.array(boxes)[:3, :4], run.found.rboxes[:3, :4], atol=0.5)


def test_score_thr_drops_the_weak_detections(run):
    least = float(run.found.scores[2:4].mean())
    options = {"model.test_cfg": dict(score_thr=least)}
    model = init_detector(str(run.config), str(run.model), device="cpu", cfg_options=options)
    assert len(inference_detector(model, str(run.image)).pred_instances) == 3


def test_browse_dataset_draws_the_mosaics(run, tmp_path):
    tool("browse_dataset", run.config, "--output-dir", tmp_path, "--not-show")
    side_by_side = (256, 512, 3)  # labels, and predictions
    assert [read_image(path).shape for path in tmp_path.iterdir()] == [side_by_side] * 3


def test_get_flops_counts_the_network(capsys):
    tool("get_flops", CONFIGS / "o2dnet_tiny_dota.py", "--shape", 256)
    assert 0.15 < float(capsys.readouterr().out.split("Flops: ")[1].split()[0]) < 0.3


def test_the_confusion_matrix_tool_reads_dumped_results(run, tmp_path):
    tool("test", run.config, run.model, "--out", tmp_path / "found.pkl", "--work-dir", tmp_path)
    tool("confusion_matrix", run.config, tmp_path / "found.pkl", tmp_path)
    assert read_image(tmp_path / "confusion_matrix.png").std() > 0


def test_tensorboard_gets_the_losses_and_the_scores(run, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    config = Config.fromfile(run.config)
    config.visualizer.update(name="board", vis_backends=[dict(type="TensorboardVisBackend")])
    config.default_hooks.logger.interval, config.work_dir = 1, str(tmp_path)
    config.default_hooks.visualization.update(draw=True, interval=1)
    RUNNERS.build(config).train()
    tags = EventAccumulator(str(next(tmp_path.rglob("events.*")))).Reload().Tags()
    assert {"loss_intersection", "dota/map_area"} <= {*tags["scalars"]} and tags["images"]


@pytest.mark.parametrize("name", ["tiny_dota", "r18_ssdd"])
def test_the_stock_tool_accepts_amp(name, monkeypatch):
    built = []
    runner = SimpleNamespace(train=lambda: None)
    monkeypatch.setattr(RUNNERS, "build", lambda config: built.append(config) or runner)
    tool("train", CONFIGS / f"o2dnet_{name}.py", "--amp")
    assert built[0].optim_wrapper.type == "AmpOptimWrapper"


def test_without_amp_the_small_configs_take_bfloat16_where_they_can(run):
    runner: Runner = RUNNERS.build(Config.fromfile(run.config))
    wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    assert type(wrapper).__name__ == "Bfloat16OptimWrapper"


def test_a_published_checkpoint_opens(run, tmp_path):
    tool("publish_model", run.model, tmp_path / "out.pth")
    for _ in range(100):  # it renames the file in a process that it does not wait for
        if published := [*tmp_path.glob("out-*.pth")]:
            break
        time.sleep(0.05)
    found = Detector.load(published[0], device="cpu").detect(run.image, min_score=0)
    np.testing.assert_array_equal(found.corners, run.found.corners)


def stock_detector(**head):
    network = dict(
        type="mmdet.RetinaNet",
        data_preprocessor=dict(
            type="mmdet.DetDataPreprocessor", pad_size_divisor=32, boxtype2tensor=False
        ),
        backbone=dict(type="mmdet.ResNet", depth=18, base_channels=8),
        neck=dict(type="mmdet.FPN", in_channels=[8, 16, 32, 64], out_channels=8, num_outs=5),
        bbox_head={"type": "mmrotate.MiddleLineHead", "num_classes": 2, "in_channels": 8, **head},
        train_cfg=dict(
            assigner=dict(type="mmdet.MaxIoUAssigner", pos_iou_thr=0.5), allowed_border=-1
        ),
        test_cfg=dict(score_thr=0.5, nms=dict(type="nms_rotated", iou_threshold=0.1)),
    )
    with DefaultScope.overwrite_default_scope("mmrotate"):
        return MODELS.build(Config(network))


def stock_batch():
    truth = InstanceData(bboxes=RotatedBoxes([[30, 30, 20, 8, 0.5]]), labels=torch.tensor([1]))
    sample = DetDataSample(
        gt_instances=truth, metainfo=dict(img_shape=(64, 96), scale_factor=(1, 1))
    )
    return dict(inputs=[torch.rand(3, 64, 96)], data_samples=[sample])


def test_the_head_learns_and_predicts_in_a_stock_detector():
    torch.manual_seed(0)
    model, batch = stock_detector(heatmap_channels=16, line_channels=32), stock_batch()
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(80):
        optimiser.zero_grad()
        model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))[0].backward()
        optimiser.step()
    found = model.test_step(batch)[0].pred_instances
    assert found.labels.tolist() == [1]
    assert found.bboxes[0].tolist() == pytest.approx([30, 30, 20, 8, 0.5], abs=2)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [(dict(stride=8), "stride is 8, but .* stride of 4"), (dict(in_channels=9), "is 9, but .* 8")],
)
def test_a_wrong_stride_or_width_in_a_stock_detector_is_named(wrong, message):
    with pytest.raises(ValueError, match=message):
        stock_detector(**wrong).test_step(stock_batch())


def test_a_resumed_loop_that_would_replay_its_batches_loads_none_of_them():
    loaded, ran = iter(range(100)), []
    loop = SimpleNamespace(dataloader_iterator=loaded, run_iter=ran.append)
    _skip_replay(loop)
    for _ in range(50):
        next(loop.dataloader_iterator)
    loop.run_iter(next(loop.dataloader_iterator))
    assert ran == [0]
