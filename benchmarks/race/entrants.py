"""Who takes part.

Ours is the command ``o2dnet train``, timed from start to exit. A peer has the same time for its
steps alone, and is never pretrained. It trains by our recipe (our sampler, levels, optimiser and
schedule round its own network and loss); YOLO also in its makers' trainer.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entrant:
    network: str
    pretrained: bool = False
    makers_recipe: bool = False
    time_share: float = 1.0


ENTRANTS = {
    "o2dnet": Entrant("o2dnet", pretrained=True),
    "o2dnet-scratch-half-time": Entrant("o2dnet", time_share=0.5),
    "yolo": Entrant("yolo"),
    "yolo-makers": Entrant("yolo", makers_recipe=True),
    "rtmdet": Entrant("rtmdet"),
}
