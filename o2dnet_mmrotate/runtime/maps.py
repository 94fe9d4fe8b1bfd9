"""What a network sees in an image, or what an assigner asks of it, for drawing."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.decoding import Decoded, Votes
from .decoders import Decoder


@dataclass(frozen=True)
class Maps:
    """Everything is in cells of ``stride`` pixels."""

    heat: FloatArray  # (classes, H, W)
    votes: Votes
    objects: Decoded
    stride: int

    @classmethod
    def of_votes(
        cls, votes: Votes, size_hw: tuple[int, ...], stride: int, decoder: Decoder
    ) -> Maps:
        """With the votes' scores as the heat. ``size_hw`` is in pixels."""
        rows, columns = (math.ceil(side / stride) for side in size_hw)
        heat = np.zeros((votes.labels.max(initial=0) + 1, rows, columns))
        heat[votes.labels, votes.xy[:, 1], votes.xy[:, 0]] = votes.scores
        return cls(heat, votes, decoder.find_objects(votes), stride)
