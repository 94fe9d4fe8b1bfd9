"""Train each ablation's head, and CenterNet's, for the same steps on a small trunk.

    ./run python benchmarks/ablations.py DATA --out work_dirs/ablations

DATA holds ssdd/ and dota-dense/. Finished runs are kept, so it resumes. Prints a Markdown table.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from mmengine.config import Config
from mmengine.runner import Runner

CONFIGS = Path(__file__).parents[1] / "configs"
DATA_SETS = {"ssdd": "o2dnet_r18_ssdd.py", "dota-dense": "o2dnet_r18_dense.py"}
BASE = "default"
VARIANTS = {
    BASE: CONFIGS / "o2dnet_hg104_dota.py",
    "small models' head": CONFIGS / "o2dnet_r18_ssdd.py",
    "centernet": CONFIGS / "centernet_hg104_dota.py",
    "as printed": CONFIGS / "o2dnet_hg104_dota_paper.py",
    **{
        path.stem.removeprefix("o2dnet_hg104_dota_"): path
        for path in sorted((CONFIGS / "ablations").glob("*.py"))
        if "shared_regression" not in path.name  # with one class it changes nothing
    },
}
TRUNK = {
    "model_name": "mobilenetv4_conv_small.e2400_r224_in1k",
    "max_stride": 32,
    "frozen_stride": 0,
}


def run(data: Path, variant: str, seed: int, steps: int, out: Path) -> dict[str, float]:
    work_dir = out / data.name / f"{variant}, seed {seed}, {steps} steps"
    result = work_dir / "result.json"
    if not result.exists():
        config = Config.fromfile(CONFIGS / DATA_SETS[data.name])
        config.model.backbone.update(TRUNK)
        config.model.bbox_head = Config.fromfile(VARIANTS[variant]).model.bbox_head
        config.model.bbox_head.update(num_classes=1, heatmap_channels=0, line_channels=128)
        config.train_dataloader.dataset.update(data_root=str(data), val_share=0)
        config.test_dataloader.dataset.data_root = str(data)
        config.val_cfg = config.val_dataloader = config.val_evaluator = None
        config.default_hooks.checkpoint = None
        config.train_cfg.max_iters, config.randomness.seed = steps, seed
        config.work_dir, config.experiment_name = str(work_dir), str(work_dir)
        config.log_level = "ERROR"
        runner = Runner.from_cfg(config)
        runner.train()
        result.write_text(json.dumps(runner.test()))
    return json.loads(result.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=350)
    parser.add_argument("--seeds", type=int, default=3, help="for the default, to show the noise")
    parser.add_argument("--sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        rows = {
            f"{variant}, seed {seed}": [
                pool.submit(run, options.data / name, variant, seed, options.steps, options.out)
                for name in options.sets
            ]
            for variant in VARIANTS
            for seed in range(options.seeds if variant == BASE else 1)
        }
        print("| Head |", " | ".join(f"{name} AP50 / AP75" for name in options.sets), "|")
        print("|---" * (1 + len(options.sets)) + "|")
        for name, runs in rows.items():
            scores = [(job.result()["dota/map_area"], job.result()["dota/map75"]) for job in runs]
            cells = [f"{100 * ap50:.1f} / {100 * ap75:.1f}" for ap50, ap75 in scores]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
