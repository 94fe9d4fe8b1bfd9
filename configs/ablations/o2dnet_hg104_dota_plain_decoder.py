# The paper's decoder: each 8-connected region is one object.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(decoder=dict(method="plain", threshold=0.3)))
