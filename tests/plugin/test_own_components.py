"""A model trained with the user's own parts detects and exports."""

import re
import subprocess
import sys

from helpers import ROOT, STORED
from mmengine.config import Config
from mmengine.registry import RUNNERS

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.workflows.synthetic import write_generated_set

BACKBONE = """
import torch
from mmrotate.registry import MODELS

@MODELS.register_module()
class OneLayer(torch.nn.Conv2d):
    def __init__(self):
        super().__init__(3, 16, 8, stride=8)

    def forward(self, images):
        return (super().forward(images / 255),)
"""


def test_the_manuals_loss_trains_and_only_an_own_backbone_needs_importing(tmp_path, monkeypatch):
    section = (ROOT / "docs/configs.md").read_text().split("## Your own components")[1]
    loss, config = re.findall(r"```python\n(.*?)```", section, re.S)[:2]
    for name, text in dict(my_loss=loss, my_config=config, my_backbone=BACKBONE).items():
        (tmp_path / f"{name}.py").write_text(text)
    write_generated_set(tmp_path / "data/ssdd", {"train": 2, "val": 1}, size=128)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    __import__("my_backbone")
    config = Config(Config.fromfile("my_config.py").to_dict())
    config.model.backbone, config.model.bbox_head.num_classes = dict(type="OneLayer"), 3
    config.train_cfg.max_iters = config.default_hooks.checkpoint.interval = 2
    runner = RUNNERS.build(Config({**config.to_dict(), "work_dir": "run", "log_level": "ERROR"}))
    runner.train()
    assert runner.message_hub.get_scalar("train/loss_area").current() > 0

    # In a new process, where neither module has been imported.
    program = (
        "from o2dnet_mmrotate.cli.main import main; import sys;"
        "export = ['export', 'run/iter_2.pth', '--out', 'a.onnx'];"
        "print(main(export), main([*export, '--import', 'my_backbone']), 'my_loss' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split()[-3:] == ["1", "0", "False"]
    assert "OneLayer is not registered; name its module with --import" in done.stderr
    assert Detector.load("a.onnx").detect(STORED / "format_1/scene.png").classes == (
        "car",
        "barge",
        "roof",
    )
