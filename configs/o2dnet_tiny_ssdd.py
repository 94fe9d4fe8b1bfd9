# Radar ships (SSDD) with the fastest network.
# Validation is a tenth of train; `mim test` scores the test split.
_base_ = "_base_/tiny.py"

data_root = "data/ssdd"

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
train_cfg = dict(max_iters=7500, val_interval=2500)
# Few ships are longer than this, and stitching joins those; 200 px would cost 40% more time.
default_hooks = dict(settings=dict(overlap=64))
