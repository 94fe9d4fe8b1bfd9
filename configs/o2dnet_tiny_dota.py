# The fastest model, for DOTA at full resolution. NOT trained or tuned on full DOTA.
_base_ = "_base_/tiny.py"

data_root = "{{$DOTA_TILES:data/split_800_dota}}"

model = dict(bbox_head=dict(num_classes=15))

# Full resolution, with the coarser levels that the labels ask for.
mosaic = dict(_base_.mosaic, scale=1.0)
train_pipeline = [mosaic, _base_.pack_train]

dota = dict(data_root=data_root, dota_version="1.0")
train_dataloader = dict(batch_size=32, num_workers=8, dataset=dict(pipeline=train_pipeline, **dota))
val_dataloader = dict(
    num_workers=2, dataset=dict(pipeline=_base_.test_pipeline, split="val", **dota)
)
test_dataloader = val_dataloader

optim_wrapper = dict(paramwise_cfg=dict(backbone_lr_mult=0.3), optimizer=dict(lr=2e-3))
train_cfg = dict(max_iters=60_000, val_interval=10_000)
# A long run has time to train every layer.
default_hooks = dict(checkpoint=dict(interval=5000), freeze=dict(after=1.0))
