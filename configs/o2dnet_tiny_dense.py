# Packed vehicles and boats, as one class, in whole scenes at their own resolution.
_base_ = "_base_/tiny.py"

data_root = "data/dota-dense"

train_pipeline = [
    _base_.load_image,
    _base_.load_labels,
    dict(type="ObjectMosaic", size=256, turn_share=0.75),
    _base_.pack_train,
]
test_pipeline = [_base_.load_image, _base_.load_labels, _base_.pack_test]
train_dataloader = dict(dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
train_cfg = dict(max_iters=1500)
