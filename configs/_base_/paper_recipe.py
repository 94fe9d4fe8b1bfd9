# The paper's network and optimiser, with the repairs of docs/method.md.
_base_ = "runtime.py"

model = dict(
    backbone=dict(
        type="mmdet.HourglassNet",
        downsample_times=5,
        num_stacks=2,
        stage_channels=[256, 256, 384, 384, 384, 512],
        stage_blocks=[2, 2, 2, 2, 2, 4],
    ),
    bbox_head=dict(
        type="MiddleLineHead",
        num_branches=2,
        per_class_regression=True,
        assigner=dict(type="DriftRegionAssigner", radius=16),
        decoder=dict(type="ConnectedComponentDecoder"),
        loss_intersection=dict(type="IntersectionLoss", loss_weight=4.0),
        loss_line=dict(type="LineLoss"),
    ),
)

# The whole batch on one device. The _8gpu and _accumulate configs divide it.
train_dataloader = dict(batch_size=32)
auto_scale_lr = dict(enable=False, base_batch_size=32)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="Adam", lr=1e-3), clip_grad=dict(max_norm=35)
)
train_cfg = dict(type="IterBasedTrainLoop", max_iters=200_000, val_interval=20_000)
param_scheduler = [dict(type="MultiStepLR", by_epoch=False, milestones=[66_667, 133_333])]
