# DOTA v2.0, which has 18 classes.
_base_ = "o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(num_classes=18))
train_dataloader = dict(dataset=dict(dota_version="2.0"))
val_dataloader = dict(dataset=dict(dota_version="2.0"))
test_dataloader = dict(dataset=dict(dota_version="2.0"))
