# One set of regression maps for all classes, as in the paper's section 3.3.2.
_base_ = "../o2dnet_hg104_dota.py"

model = dict(bbox_head=dict(per_class_regression=False))
