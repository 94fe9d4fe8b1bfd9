# Offsets are the layer's raw outputs.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(offset_gain=False))
