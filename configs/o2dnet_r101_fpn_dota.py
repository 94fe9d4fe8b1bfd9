# The paper's ResNet-101-FPN ablation, from mmdet's own parts.
_base_ = "o2dnet_hg104_dota.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="mmdet.ResNet",
        depth=101,
        frozen_stages=1,
        init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet101"),
    ),
    neck=dict(type="mmdet.FPN", out_channels=256),
)
