"""Check that the COCO config can learn: fit a few images, and score those same images.

./run python benchmarks/coco_overfit.py COCO --out work_dirs/coco_overfit
"""

import argparse
import json
from pathlib import Path

from mmengine.config import Config
from mmengine.runner import Runner

CONFIG = Path(__file__).parents[1] / "configs" / "o2dnet_r18_coco.py"
IMAGES, STEPS, SIDE = 4, 300, 320


def main(root: Path, out: Path) -> None:
    document = json.loads((root / "annotations" / "instances_train2017.json").read_text())
    document["images"] = document["images"][:IMAGES]
    kept = {image["id"] for image in document["images"]}
    document["annotations"] = [item for item in document["annotations"] if item["image_id"] in kept]
    out.mkdir(parents=True, exist_ok=True)
    labels = out.absolute() / "few.json"
    labels.write_text(json.dumps(document))
    print(f"{IMAGES} images, {len(document['annotations'])} objects")

    config = Config.fromfile(CONFIG)
    load, resize, boxes, pack = config.test_pipeline
    resize.scale = (SIDE, SIDE)
    few = {"data_root": str(root), "ann_file": str(labels), "data_prefix": {"img": "train2017"}}
    config.train_dataloader.update(batch_size=2, num_workers=0)
    config.train_dataloader.dataset.update(few, pipeline=[load, boxes, resize, pack])
    config.val_dataloader.dataset.update(few, pipeline=[load, resize, boxes, pack])
    config.val_evaluator.ann_file = str(labels)
    config.train_cfg.max_iters = STEPS
    config.param_scheduler[0].milestones = [STEPS * 3 // 4]
    config.default_hooks.checkpoint, config.work_dir = None, str(out)
    Runner.from_cfg(config).train()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    main(**vars(parser.parse_args()))
