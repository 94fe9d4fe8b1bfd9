# The batch of 32 over 8 GPUs, with batch norm's statistics taken over all of them.
_base_ = "o2dnet_hg104_dota.py"

train_dataloader = dict(batch_size=4)
sync_bn = "torch"
