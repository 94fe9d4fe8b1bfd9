# ResNet-18 from timm, with a narrower head.
_base_ = "o2dnet_hg104_dota.py"

model = dict(
    backbone=dict(_delete_=True, type="TimmBackbone", model_name="resnet18.a1_in1k"),
    neck=dict(type="TopDownNeck", out_channels=64),
    bbox_head=dict(heatmap_channels=64, line_channels=128),
)
