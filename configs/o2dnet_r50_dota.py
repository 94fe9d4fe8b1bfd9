# ResNet-50 from timm.
_base_ = "o2dnet_hg104_dota.py"

model = dict(backbone=dict(_delete_=True, type="TimmBackbone", model_name="resnet50.a1_in1k"))
