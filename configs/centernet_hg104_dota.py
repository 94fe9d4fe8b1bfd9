# The baseline that the paper argues against (Zhou et al., "Objects as Points"), on the same head.
_base_ = "o2dnet_hg104_dota.py"

model = dict(
    bbox_head=dict(
        assigner=dict(_delete_=True, type="GaussianCentreAssigner"),
        decoder=dict(_delete_=True, type="PeakDecoder", top_k=100),
    )
)
