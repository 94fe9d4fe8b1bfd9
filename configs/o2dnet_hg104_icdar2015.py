# ICDAR 2015 text. Validation is a tenth of train; `mim test` scores the test split.
_base_ = "_base_/paper_recipe.py"

data_root = "data/icdar2015"

model = dict(
    # The paper starts from CornerNet: give the path of mmdet's checkpoint.
    backbone_checkpoint=None,
    bbox_head=dict(
        num_classes=1, decoder=dict(box_type="qbox"), loss_line=dict(vertical_weight=0.0)
    ),
)

train_pipeline = [
    dict(type="ObjectMosaic", size=512, levels=[1], upright=True),
    dict(type="mmdet.PhotoMetricDistortion"),
    _base_.pack_train,
]
test_pipeline = [_base_.load_image, _base_.load_labels, _base_.pack_test]
train_dataloader = dict(dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline, split="test"))

val_evaluator = dict(type="ICDAR2015Metric", min_score=0.5)
test_evaluator = dict(submission="work_dirs/icdar2015_submission.zip", **val_evaluator)
default_hooks = dict(settings=dict(tile_size=None))
