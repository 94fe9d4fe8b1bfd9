# Trains on train and val together; `mim test` writes the evaluation server's zip.
_base_ = "o2dnet_hg104_dota.py"

train_dataloader = dict(dataset=dict(split="trainval"))
val_cfg = val_dataloader = val_evaluator = None
test_dataloader = dict(dataset=dict(split="test"))
test_evaluator = dict(submission="work_dirs/dota_submission.zip", task=1)
