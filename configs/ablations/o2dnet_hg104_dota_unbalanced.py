# Every cell weighs the same, as printed, so large objects weigh more.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(balance_objects=False, loss_intersection=dict(loss_weight=1.0)))
