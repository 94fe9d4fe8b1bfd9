# ICDAR 2015 text on a CPU.
_base_ = "_base_/small.py"

data_root = "data/icdar2015"

model = dict(bbox_head=dict(decoder=dict(box_type="qbox"), loss_line=dict(vertical_weight=0.0)))

train_pipeline = [
    _base_.load_image,
    _base_.load_labels,
    dict(type="ObjectMosaic", size=256, upright=True, object_share=0.65),
    _base_.pack_train,
]
test_pipeline = [_base_.load_image, _base_.load_labels, _base_.pack_test]
train_dataloader = dict(dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))

val_evaluator = dict(type="ICDAR2015Metric", min_score=0.45)
test_evaluator = dict(submission="work_dirs/icdar2015_submission.zip", **val_evaluator)
train_cfg = dict(max_iters=500)
default_hooks = dict(settings=dict(tile_size=None))
