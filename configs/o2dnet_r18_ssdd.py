# Radar ships (SSDD) on a CPU. Validation is a tenth of train; `mim test` scores the test split.
_base_ = "_base_/small.py"

data_root = "data/ssdd"

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
