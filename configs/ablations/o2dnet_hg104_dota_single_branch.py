# The paper's ablation: every object goes to branch 2.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(num_branches=1))
