"""A GPU gives what the CPU gives. This file needs no fixture of the others."""

from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS

from o2dnet_mmrotate import Detector, config_path
from o2dnet_mmrotate.cli.main import main
from o2dnet_mmrotate.workflows.synthetic import generate_scene, write_generated_set

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
STORED = Path(__file__).parent / "stored" / "format_1"


@pytest.fixture(autouse=True)
def exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def test_detections_equal_the_cpus():
    cpu, gpu = (
        Detector.load(STORED / "model.pth", device=device).detect(STORED / "scene.png")
        for device in ("cpu", "cuda")
    )
    assert gpu.names.tolist() == cpu.names.tolist() != []
    np.testing.assert_allclose(gpu.corners, cpu.corners, atol=0.01)


@pytest.mark.parametrize("name", ["o2dnet_hg104_dota", "centernet_hg104_dota", "o2dnet_tiny_dota"])
def test_every_loss_term_equals_the_cpus_and_nearly_so_in_bf16(name):
    settings = Config.fromfile(config_path(name)).model.bbox_head
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmrotate"):
        head = MODELS.build({**settings, "in_channels": 16})
    _, labels = generate_scene(np.random.default_rng(0))
    boxes = torch.tensor(labels.corners.reshape(-1, 8)).float()
    truth = InstanceData(bboxes=boxes, labels=torch.tensor(labels.labels))
    features = torch.randn(2, 16, 64, 64)

    def terms(device, bf16=False):
        head.to(device)
        batch = [truth.to(device), truth[:0].to(device)]
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
            found = head.loss_by_feat(*head([features.to(device)]), batch, [], batch[::-1])
        return {term: value.item() for term, value in found.items()}

    assert terms("cuda") == pytest.approx(terms("cpu"), rel=1e-3, abs=1e-4)
    assert terms("cuda", bf16=True) == pytest.approx(terms("cpu"), rel=0.05, abs=1e-2)


def test_a_model_trained_on_the_gpu_detects_on_the_cpu(tmp_path):
    write_generated_set(tmp_path / "set", {"train": 20, "val": 2})
    options = ["--steps", "150", "--no-pretrained", "--out", str(tmp_path / "out")]
    assert main(["train", str(tmp_path / "set"), *options]) == 0
    pixels, labels = generate_scene(np.random.default_rng(99))
    found = Detector.load(tmp_path / "out" / "model.pth", device="cpu").detect(pixels)
    assert 0.7 < len(found) / len(labels) < 1.3
