# What measures best for a small model and a short schedule. docs/method.md gives the reasons.
_base_ = "runtime.py"

model = dict(
    data_preprocessor=dict(pad_value=-2),  # black once normalised, as round the mosaic's crops
    backbone=dict(
        type="TimmBackbone", model_name="resnet18.a1_in1k", max_stride=16, frozen_stride=2
    ),
    neck=dict(type="TopDownNeck", out_channels=64, separable=True),
    bbox_head=dict(
        type="MiddleLineHead",
        num_classes=1,
        num_branches=1,
        per_class_regression=False,
        class_biases=True,
        crowd_balance=0.5,
        heatmap_channels=32,
        line_channels=128,
        refine=True,
        refiner=dict(own_features=True),
        hard_cells=32,
        learn_roundness=True,
        learn_offset=True,
        assigner=dict(type="DriftRegionAssigner", stretch=0.3, nearest_wins=True),
        decoder=dict(type="ConnectedComponentDecoder"),
        loss_intersection=dict(type="IntersectionLoss", loss_weight=12.0),
        loss_line=dict(
            type="LineLoss",
            gaussian_weight=12.0,
            square_weight=11.0,
            order_free=True,
            loss_weight=0.5,
        ),
    ),
)

# The labels decide the scale and the levels, and the model then resizes its own input.
mosaic = dict(type="ObjectMosaic", scale=None, stride=4, colour_jitter=0.15)
train_pipeline = [mosaic, _base_.pack_train]
test_pipeline = [_base_.load_image, _base_.load_labels, _base_.pack_test]

# Worker processes would take cores from a CPU run, and the mosaic costs little.
train_dataloader = dict(batch_size=4, num_workers=0, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline, split="test"))

bfloat16 = True  # where the device has it
optim_wrapper = dict(
    type="OptimWrapper",
    constructor="MuonConstructor",
    paramwise_cfg=dict(backbone_lr_mult=0.3),
    optimizer=dict(type="MuonAdamW", lr=2.5e-3, weight_decay=0.05, foreach=True),
    clip_grad=dict(max_norm=35),
)
# The decay ends wherever train_cfg.max_iters says.
param_scheduler = [dict(type="WarmupDecayLR", by_epoch=False)]
train_cfg = dict(type="IterBasedTrainLoop", max_iters=2200, val_interval=1000)
default_hooks = dict(checkpoint=dict(interval=500))
