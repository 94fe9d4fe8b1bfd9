# The fastest model, for DOTA at full resolution. NOT trained or tuned on full DOTA.
_base_ = "_base_/tiny.py"

data_root = "{{$DOTA_TILES:data/split_800_dota}}"

# Position weighs more, for the angle of planes and other squares.
model = dict(bbox_head=dict(num_classes=15, loss_line=dict(position_weight=12.0)))

# Full resolution, any angle, and scales from 2/3 to 3/2.
train_pipeline = [
    _base_.load_image,
    _base_.load_labels,
    dict(type="TrimCutObjects"),
    dict(type="ObjectMosaic", size=512, scale_jitter=1.5, turn_share=0.5),
    _base_.pack_train,
]
test_pipeline = [_base_.load_image, _base_.load_labels, _base_.pack_test]

dota = dict(data_root=data_root, dota_version="1.0")
train_dataloader = dict(
    batch_size=32,
    num_workers=8,
    dataset=dict(pipeline=train_pipeline, repeat_crowded=False, **dota),
)
val_dataloader = dict(num_workers=2, dataset=dict(pipeline=test_pipeline, split="val", **dota))
test_dataloader = val_dataloader

optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(max_iters=60_000, val_interval=10_000)
default_hooks = dict(checkpoint=dict(interval=5000), settings=dict(tile_size=800, overlap=200))
