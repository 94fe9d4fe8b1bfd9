# The shipped ships-sar: radar ships (SSDD) at their own resolution.
# Validation is a tenth of train; `mim test` scores the test split.
_base_ = "_base_/tiny.py"

data_root = "data/ssdd"

train_pipeline = [
    _base_.load_image,
    _base_.load_labels,
    # SSDD's corners are rounded down to whole pixels; the offset was measured on a cut of train.
    dict(type="ObjectMosaic", size=256, turn_share=0.4, object_share=0.7, label_offset=(0.75, 1.0)),
    _base_.pack_train,
]
test_pipeline = [_base_.load_image, _base_.load_labels, _base_.pack_test]
train_dataloader = dict(batch_size=8, dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
train_cfg = dict(max_iters=7500, val_interval=2500)
default_hooks = dict(settings=dict(min_score=0.48))  # the best F1 on validation
