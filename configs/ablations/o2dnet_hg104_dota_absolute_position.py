# Eq. 2 as printed: smooth L1 in cells.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(loss_line=dict(relative=False)))
