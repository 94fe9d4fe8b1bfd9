"""Who takes part.

Each peer trains by our recipe (our crops, optimiser and schedule round its own network and loss)
and by its makers' (YOLO's whole trainer; RTMDet's optimiser). No peer is pretrained.
"""

from dataclasses import dataclass

DATA_SETS = {"ssdd": "o2dnet_r18_ssdd", "dota-dense": "o2dnet_r18_dense"}  # and their recipes


@dataclass(frozen=True)
class Entrant:
    network: str
    pretrained: bool = False
    makers_recipe: bool = False
    time_share: float = 1.0


ENTRANTS = {
    "tiny": Entrant("o2dnet", pretrained=True),
    "tiny-half-time": Entrant("o2dnet", pretrained=True, time_share=0.5),
    "tiny-scratch": Entrant("o2dnet"),
    "tiny-scratch-half-time": Entrant("o2dnet", time_share=0.5),
    "yolo": Entrant("yolo"),
    "yolo-makers": Entrant("yolo", makers_recipe=True),
    "rtmdet": Entrant("rtmdet"),
    "rtmdet-makers": Entrant("rtmdet", makers_recipe=True),
}
