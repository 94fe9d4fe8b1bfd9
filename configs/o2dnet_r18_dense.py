# Packed vehicles and boats, as one class, in whole scenes, on a CPU.
_base_ = "_base_/small.py"

data_root = "data/dota-dense"

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
train_cfg = dict(max_iters=500)
