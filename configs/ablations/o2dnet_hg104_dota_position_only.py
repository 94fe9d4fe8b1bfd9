# The paper's ablation: no parallel or vertical loss.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(loss_line=dict(parallel_weight=0.0, vertical_weight=0.0)))
