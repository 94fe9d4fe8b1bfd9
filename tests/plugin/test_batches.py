"""Merged batches."""

import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import DefaultScope
from mmrotate.registry import DATASETS, MODELS

from o2dnet_mmrotate import config_path
from o2dnet_mmrotate.plugin.data.collation import merged_collate
from o2dnet_mmrotate.workflows.synthetic import write_generated_set


def test_a_merged_batch_gives_the_losses_of_a_plain_one(tmp_path):
    write_generated_set(tmp_path, {"train": 3, "val": 1})
    config = Config.fromfile(config_path("_base_/tiny"))
    config.model.bbox_head.num_classes = 3
    with DefaultScope.overwrite_default_scope("mmrotate"):
        model = MODELS.build(config.model)
        dataset = DATASETS.build({**config.train_dataloader.dataset, "data_root": str(tmp_path)})
    items = [dataset[0] for _ in range(4)]
    first = items[0]["data_samples"]
    first.gt_instances = first.gt_instances[:0]
    plain, merged = (
        model(**model.data_preprocessor(collate(items), True), mode="loss")
        for collate in (pseudo_collate, merged_collate)
    )
    assert plain["loss_position"] > 0
    torch.testing.assert_close(merged, plain)
