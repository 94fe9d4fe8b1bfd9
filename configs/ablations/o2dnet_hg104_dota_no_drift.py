# Each object has its centre cell alone.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(assigner=dict(radius=0)))
