# o2dnet_tiny_dota with cells of 4 px and the full head. NOT trained or tuned on full DOTA.
_base_ = "o2dnet_tiny_dota.py"

model = dict(
    backbone=dict(min_stride=4),
    neck=dict(separable=True),
    bbox_head=dict(line_channels=128, line_kernel=3, refiner=None),
)
