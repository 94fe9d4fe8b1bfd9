# An object whose disc holds no cell's centre is not learned.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(assigner=dict(centre_cell=False)))
