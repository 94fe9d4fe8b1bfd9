# All that measures best on small data, scaled up for DOTA. NOT trained or tuned on full DOTA.
_base_ = "_base_/small.py"

data_root = "{{$DOTA_TILES:data/split_800_dota}}"

model = dict(
    backbone=dict(model_name="resnet50.a1_in1k", max_stride=32),
    neck=dict(out_channels=128, separable=False),
    bbox_head=dict(
        num_classes=15,
        heatmap_channels=128,
        line_channels=256,
    ),
)

# Full resolution, any angle, and scales from 2/3 to 3/2.
train_pipeline = [dict(_base_.mosaic, size=512, scale=1.0, scale_jitter=1.5), _base_.pack_train]

dota = dict(data_root=data_root, dota_version="1.0")
train_dataloader = dict(batch_size=32, num_workers=4, dataset=dict(pipeline=train_pipeline, **dota))
val_dataloader = dict(
    num_workers=2, dataset=dict(pipeline=_base_.test_pipeline, split="val", **dota)
)
test_dataloader = val_dataloader

optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_iters=60_000, val_interval=10_000)
default_hooks = dict(checkpoint=dict(interval=5000))
