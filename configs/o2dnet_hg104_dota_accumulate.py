# The batch of 32 on one small GPU, as 8 accumulated steps of 4, in bf16 where there is bf16.
_base_ = "o2dnet_hg104_dota.py"

steps = 8  # MMEngine counts each of them as an iteration

train_dataloader = dict(batch_size=32 // steps)
optim_wrapper = dict(type="Bfloat16OptimWrapper", accumulative_counts=steps)
train_cfg = dict(max_iters=300_000 * steps, val_interval=20_000 * steps)
param_scheduler = [
    dict(type="MultiStepLR", by_epoch=False, milestones=[100_000 * steps, 200_000 * steps])
]
