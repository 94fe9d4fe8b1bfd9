# The fastest network. docs/method.md gives the reasons.
_base_ = "small.py"

model = dict(
    # The first batch norm does the normalising, which saves two passes over the image.
    data_preprocessor=dict(mean=None, std=None, pad_value=0),
    backbone=dict(
        model_name="mobilenetv4_conv_small.e2400_r224_in1k",
        min_stride=8,
        frozen_stride=0,
        max_stride=32,
        without=["blocks.3.2", "blocks.3.3", "blocks.3.4", "blocks.3.5", "blocks.4"],
        widths=[
            ("conv_stem", 16),
            ("blocks.1.0", 64),
            ("blocks.2.5.pw_exp", 256),
            ("blocks.3.0.pw_exp", 384),
        ],
    ),
    neck=dict(out_channels=(48, 96, 128), extra_levels=1, extra_kernel=3, separable=False),
    # Little is done for each foreground cell, so that a crowded tile costs little more.
    bbox_head=dict(
        heatmap_channels=0,
        line_channels=64,
        line_kernel=1,
        foot_share=0.7,
        decoder=dict(threshold=0.2),
        refiner=dict(read_channels=12, along=(-1.3, -0.7, 0, 0.7, 1.3), across=(-1.2, 0, 1.2)),
    ),
)

mosaic = dict(_base_.mosaic, stride=8)
train_pipeline = [mosaic, _base_.pack_train]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(paramwise_cfg=dict(backbone_lr_mult=0.2), optimizer=dict(lr=3.5e-3))
default_hooks = dict(freeze=dict(type="FreezeStemHook", after=0.05))
