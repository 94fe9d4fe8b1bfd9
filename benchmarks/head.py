"""Time decoding, and the share of a training step that targets and loss take.

./run python benchmarks/head.py
"""

from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS
from timing import median_ms

from o2dnet_mmrotate.core.decoding import Votes
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.quads import rboxes_to_corners
from o2dnet_mmrotate.plugin.models.decoders import ConnectedComponentDecoder
from o2dnet_mmrotate.runtime.ceiling import Encoding, perfect_votes

CONFIGS = Path(__file__).parents[1] / "configs"
# Config, batch, side in pixels, objects an image, timed runs.
STEPS = [
    ("o2dnet_tiny_dota.py", 8, 256, 10, 9),
    ("o2dnet_r18_dota.py", 2, 512, 100, 5),
    ("o2dnet_hg104_dota.py", 1, 512, 1000, 1),
]


def cars(count: int, spacing: float) -> np.ndarray:
    """Rotated boxes of 20 × 10 px on a square grid."""
    side, rng = int(np.ceil(count**0.5)), np.random.default_rng(0)
    centres = (np.stack(np.divmod(np.arange(count), side), axis=1) + 0.5) * spacing
    return np.column_stack([centres, np.tile([20, 10], (count, 1)), rng.uniform(0, 3, count)])


def time_decoding(count: int) -> None:
    corners, zeros = rboxes_to_corners(cars(count, 23.3)), np.zeros(count, dtype=int)
    side = int(corners.max()) + 1
    perfect = perfect_votes(Labels(corners / 4, zeros, zeros), np.full(2, side / 4), Encoding())
    scores = np.random.default_rng(0).uniform(0.3, 1, len(perfect.scores)).astype(np.float32)
    votes = Votes(perfect.labels, perfect.xy, scores, perfect.offsets.astype(np.float32))
    decoder, scale = ConnectedComponentDecoder(), np.full(2, 4.0)
    found = len(decoder.decode(votes, scale))
    milliseconds = median_ms(lambda: decoder.decode(votes, scale))
    print(f"decode {count:,} objects: {milliseconds:.1f} ms, {found:,} found")


def time_step(name: str, batch: int, side: int, objects: int, runs: int) -> None:
    """On a GPU, where there is one, in bf16."""
    on_gpu = torch.cuda.is_available()
    device, wait = ("cuda", torch.cuda.synchronize) if on_gpu else ("cpu", lambda: None)
    model = MODELS.build(Config.fromfile(CONFIGS / name).model).train().to(device)
    head, images = model.bbox_head, torch.randn(batch, 3, side, side, device=device)
    boxes = torch.tensor(cars(objects, side / np.ceil(objects**0.5))).float()
    labels = torch.arange(objects) % head.num_classes
    truth = [InstanceData(bboxes=boxes, labels=labels).to(device)] * batch
    optimiser = torch.optim.Adam(model.parameters(), foreach=True)

    def targets_and_loss() -> None:
        """Forward and backward, from the network's outputs on."""
        targets = head.assigner.assign(head.grid_of(logits[-1]), truth)
        cells = targets.cells + targets.cells  # the second half stands for the hard cells
        offsets = [(targets.offsets.repeat(2, 1, 1) + 0.1).requires_grad_() for _ in logits]
        refined = (offsets[0], offsets[0].mean((1, 2))) if head.refiner else None
        sum(head.losses(logits, cells, offsets, refined, targets).values()).backward()
        wait()

    def step() -> None:
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            terms = head.loss_by_feat(*head(model.extract_feat(images)), truth, [])
        sum(terms.values()).backward()
        optimiser.step()
        optimiser.zero_grad()
        wait()

    with torch.no_grad():
        logits = [maps.clone().requires_grad_() for maps in head(model.extract_feat(images))[0]]
    whole, part = median_ms(step, runs), median_ms(targets_and_loss)
    print(f"{name}: step {whole:,.0f} ms, targets and loss {part:.1f} ms, {part / whole:.1%}")


if __name__ == "__main__":
    init_default_scope("mmrotate")
    for objects in (3_000, 30_000):
        time_decoding(objects)
    for settings in STEPS:
        time_step(*settings)
