# Radar ships (SSDD) on a CPU. Validation is a tenth of train; `mim test` scores the test split.
_base_ = "_base_/small.py"

data_root = "data/ssdd"
scale = 0.75

train_pipeline = [
    _base_.load_image,
    _base_.load_labels,
    # SSDD's corners are rounded down to whole pixels; the offset was measured on a cut of train.
    dict(type="ObjectMosaic", size=256, scale=scale, turn_share=0.25, label_offset=(0.75, 1.0)),
    _base_.pack_train,
]
test_pipeline = [
    _base_.load_image,
    dict(type="mmdet.Resize", scale_factor=scale),
    _base_.load_labels,
    _base_.pack_test,
]
train_dataloader = dict(dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
