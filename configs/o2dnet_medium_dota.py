# o2dnet_tiny_dota with cells of 4 px and the full head. NOT trained or tuned on full DOTA.
_base_ = "o2dnet_tiny_dota.py"

model = dict(
    backbone=dict(min_stride=4),
    neck=dict(out_channels=64, extra_kernel=5, separable=True),
    bbox_head=dict(line_channels=128, line_kernel=3, refiner=None),
)
train_pipeline = [dict(_base_.mosaic, stride=4), _base_.pack_train]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
