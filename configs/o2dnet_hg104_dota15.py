# DOTA v1.5, which has 16 classes.
_base_ = "o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(num_classes=16))
train_dataloader = dict(dataset=dict(dota_version="1.5"))
val_dataloader = dict(dataset=dict(dota_version="1.5"))
test_dataloader = dict(dataset=dict(dota_version="1.5"))
