# ICDAR 2015 text on a CPU.
_base_ = "_base_/small.py"

data_root = "data/icdar2015"

model = dict(bbox_head=dict(decoder=dict(box_type="qbox"), loss_line=dict(vertical_weight=0.0)))

train_pipeline = [
    dict(_base_.mosaic, scale=1.0, upright=True, object_share=0.65),
    _base_.pack_train,
]
train_dataloader = dict(dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))

val_evaluator = dict(type="ICDAR2015Metric", min_score=0.45)
test_evaluator = dict(submission="work_dirs/icdar2015_submission.zip", **val_evaluator)
train_cfg = dict(max_iters=500)
default_hooks = dict(settings=dict(tile_size=None))
