# Eq. 3 and 4 as printed: taken from the cell, and not divided by the lengths.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(loss_line=dict(from_intersection=False)))
