"""Train the paper's ablations, its method as printed, and CenterNet's head, on one small trunk.

    ./run python benchmarks/ablations.py DATA --out work_dirs/ablations

DATA is a set of one class with a test split; the figures are of dota-dense. Finished runs are
kept, so it resumes. Prints a Markdown table. ``--also no_drift …`` adds any of configs/ablations.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from mmengine.config import Config
from mmengine.registry import RUNNERS

from o2dnet_mmrotate import config_path

HEADS = {
    "default": "o2dnet_hg104_dota",
    "as printed": "o2dnet_hg104_dota_paper",
    "CenterNet": "centernet_hg104_dota",
}
PAPERS_OWN = ["position_only", "single_branch"]
PLAIN_DECODER = "plain_decoder"  # it changes no training, so it rescores the default's weights
TRUNK = {"min_stride": 4, "max_stride": 16, "without": ["blocks.3", "blocks.4"], "widths": []}
BATCH, SIDE = 2, 192


def head_of(variant: str) -> Config:
    name = HEADS.get(variant, f"ablations/o2dnet_hg104_dota_{variant}")
    return Config.fromfile(config_path(name)).model.bbox_head


def run(data: Path, variant: str, seed: int, steps: int, out: Path) -> dict[str, dict]:
    """Test figures, by variant."""
    work_dir = out / f"{variant}, seed {seed}, {steps} steps"
    result = work_dir / "result.json"
    if not result.exists():
        config = Config(Config.fromfile(config_path("_base_/tiny")).to_dict())
        config.model.backbone.update(TRUNK)
        config.model.neck.update(out_channels=32)
        config.model.bbox_head = head_of(variant)
        config.model.bbox_head.update(num_classes=1, heatmap_channels=0, line_channels=64)
        config.train_dataloader.batch_size = BATCH
        config.train_dataloader.dataset.update(data_root=str(data), val_share=0)
        config.train_dataloader.dataset.pipeline[0].update(size=SIDE, stride=4, levels=[1])
        config.test_dataloader.dataset.data_root = str(data)
        config.val_cfg = config.val_dataloader = config.val_evaluator = None
        config.default_hooks.checkpoint = None
        config.train_cfg.max_iters, config.randomness.seed = steps, seed
        config.update(work_dir=str(work_dir), experiment_name=str(work_dir), log_level="ERROR")
        runner = RUNNERS.build(config)
        runner.train()
        figures = {variant: runner.test()}
        if variant == "default":
            decoder = runner.model.bbox_head.decoder
            options = {
                key: item for key, item in head_of(PLAIN_DECODER).decoder.items() if key != "type"
            }
            runner.model.bbox_head.decoder = type(decoder)(**options)
            figures[PLAIN_DECODER] = runner.test()
        result.write_text(json.dumps(figures))
    return json.loads(result.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--also", nargs="+", default=[])
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    options = parser.parse_args()
    rows: dict[str, list] = {}
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        jobs = [
            pool.submit(run, options.data, variant, seed, options.steps, options.out)
            for seed in range(options.seeds)
            for variant in [*HEADS, *PAPERS_OWN, *options.also]
        ]
        for job in jobs:
            for name, figures in job.result().items():
                rows.setdefault(name, []).append([figures["dota/map_area"], figures["dota/map75"]])
    print("| Head | AP50: mean (least to most) | AP75 |\n|---|---|---|")
    for name, scores in rows.items():
        cells = [
            f"{ap.mean():.1f} ({ap.min():.1f} to {ap.max():.1f})" for ap in 100 * np.array(scores).T
        ]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
