# Everything as the paper prints it, for those who study the paper. It learns far worse.
_base_ = "o2dnet_hg104_dota.py"

model = dict(
    bbox_head=dict(
        offset_gain=False,
        balance_objects=False,
        assigner=dict(centre_cell=False),
        decoder=dict(method="plain", threshold=0.3),
        loss_intersection=dict(loss_weight=1.0),
        loss_line=dict(from_intersection=False, relative=False, loss_weight=0.5),
    )
)
optim_wrapper = dict(clip_grad=None)
