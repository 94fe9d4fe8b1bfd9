# O²-DNet on DOTA v1.0: Hourglass-104 from scratch, on 800 px tiles resized to 511.
_base_ = "_base_/paper_recipe.py"

# Tiles from `o2dnet prepare`. The environment variable names others, such as data/split_ss_dota.
data_root = "{{$DOTA_TILES:data/split_800_dota}}"
resize = dict(type="mmdet.Resize", scale_factor=511 / 800, clip_object_border=False)

model = dict(bbox_head=dict(num_classes=15))

train_pipeline = [
    _base_.load_image,
    _base_.load_labels,
    dict(type="TrimCutObjects"),
    resize,
    dict(type="mmdet.RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
    dict(type="mmdet.PhotoMetricDistortion"),
    _base_.pack_train,
]
test_pipeline = [_base_.load_image, resize, _base_.load_labels, _base_.pack_test]

dota = dict(data_root=data_root, dota_version="1.0")
train_dataloader = dict(dataset=dict(pipeline=train_pipeline, **dota))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline, **dota))
# DOTA's test split has no labels, so `mim test` scores val. The _submission config reads test.
test_dataloader = val_dataloader

train_cfg = dict(max_iters=300_000)
param_scheduler = [dict(type="MultiStepLR", by_epoch=False, milestones=[100_000, 200_000])]
default_hooks = dict(settings=dict(tile_size=800, overlap=200))
