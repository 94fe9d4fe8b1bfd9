# COCO. Every box is upright, so only branch 1 learns to fire. Crowds are ignored.
_base_ = "_base_/paper_recipe.py"

data_root = "{{$COCO_ROOT:data/coco}}"

model = dict(
    # The paper starts from CornerNet: give the path of mmdet's checkpoint.
    backbone_checkpoint=None,
    bbox_head=dict(num_classes=80, decoder=dict(box_type="hbox")),
)

load_boxes = dict(type="mmdet.LoadAnnotations", with_bbox=True)
train_pipeline = [
    _base_.load_image,
    load_boxes,
    dict(
        type="RandomResize",
        scale=(511, 511),
        ratio_range=(0.6, 1.4),
        resize_type="mmdet.Resize",
        keep_ratio=True,
    ),
    dict(type="mmdet.RandomCrop", crop_size=(511, 511), allow_negative_crop=True),
    dict(type="mmdet.RandomFlip", prob=0.5),
    dict(type="mmdet.PhotoMetricDistortion"),
    _base_.pack_train,
]
test_pipeline = [
    _base_.load_image,
    dict(type="mmdet.Resize", scale=(511, 511), keep_ratio=True),
    load_boxes,
    dict(
        type="mmdet.PackDetInputs",
        meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor"),
    ),
]

coco = dict(_delete_=True, type="mmdet.CocoDataset", data_root=data_root)
train_dataloader = dict(
    dataset=dict(
        ann_file="annotations/instances_train2017.json",
        data_prefix=dict(img="train2017"),
        pipeline=train_pipeline,
        **coco,
    )
)
val_dataloader = dict(
    dataset=dict(
        ann_file="annotations/instances_val2017.json",
        data_prefix=dict(img="val2017"),
        pipeline=test_pipeline,
        test_mode=True,
        **coco,
    )
)
test_dataloader = val_dataloader
val_evaluator = dict(
    type="mmdet.CocoMetric", ann_file=f"{data_root}/annotations/instances_val2017.json"
)
test_evaluator = val_evaluator

visualizer = dict(type="mmdet.DetLocalVisualizer")
default_hooks = dict(settings=dict(tile_size=None))
