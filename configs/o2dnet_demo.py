# What `o2dnet demo` trains: a very small network, from scratch, on generated scenes.
_base_ = "_base_/small.py"

data_root = "demo/generated_scenes"

model = dict(
    backbone=dict(
        _delete_=True,
        type="mmdet.ResNet",
        depth=18,
        base_channels=16,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(0, 1, 2),
        norm_eval=False,
    ),
    neck=dict(out_channels=32),
    bbox_head=dict(num_classes=3, line_channels=96),
)

train_pipeline = [
    dict(_base_.mosaic, size=224, scale=1.0, levels=[1], scale_jitter=1.1, colour_jitter=0),
    _base_.pack_train,
]
train_dataloader = dict(
    batch_size=2, dataset=dict(data_root=data_root, pipeline=train_pipeline, val_share=0)
)
val_cfg = val_dataloader = val_evaluator = None
test_dataloader = dict(dataset=dict(data_root=data_root))

optim_wrapper = dict(optimizer=dict(lr=8e-3), paramwise_cfg=dict(backbone_lr_mult=1.0))
train_cfg = dict(max_iters=750)
default_hooks = dict(checkpoint=dict(save_optimizer=False))
