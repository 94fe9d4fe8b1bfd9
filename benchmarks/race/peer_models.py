"""YOLO26n-obb and RTMDet-R tiny: to train in MMEngine, and as graphs from pixels to boxes."""

import math
import warnings
from functools import partial
from pathlib import Path

import torch
from mmdet.models.data_preprocessors import DetDataPreprocessor
from mmengine.config import Config
from mmengine.hub import get_config
from mmengine.model import BaseModel
from mmrotate.registry import MODELS
from torch import Tensor, nn

from o2dnet_mmrotate.core.middle_lines import MiddleLines
from o2dnet_mmrotate.core.quads import boxes_to_corners

SIDE_STEP = 32  # both take sides that are multiples of this


def rtmdet_config(classes: int, *, on_gpu: bool) -> Config:
    """MMRotate's own model, from scratch. Its IoU loss needs CUDA; on a CPU it takes KLD."""
    model = get_config("mmrotate::rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py").model
    model.backbone.init_cfg = None
    model.data_preprocessor.pad_size_divisor = SIDE_STEP
    model.bbox_head.num_classes = classes
    if not on_gpu:
        kld = {"type": "GDLoss", "loss_type": "kld", "fun": "log1p", "tau": 1, "sqrt": False}
        model.bbox_head.exp_on_reg, model.bbox_head.loss_bbox = True, {**kld, "loss_weight": 2.0}
    return model


@MODELS.register_module()
class Yolo26(BaseModel):
    """Ultralytics' network and loss, fed by an MM pipeline of quadrilaterals."""

    def __init__(self, classes: int) -> None:
        from ultralytics.cfg import get_cfg
        from ultralytics.nn.tasks import OBBModel

        super().__init__(DetDataPreprocessor(mean=[0] * 3, std=[255] * 3, bgr_to_rgb=True))
        self.network = OBBModel("yolo26n-obb.yaml", nc=classes, verbose=False)
        self.network.args = get_cfg()

    def init_weights(self) -> None:
        """Ultralytics has done it."""

    def shift_loss(self, done: float) -> None:
        """As its trainer does, move weight to the NMS-free head as training goes on."""
        if loss := getattr(self.network, "criterion", None):
            loss.updates = done * (self.network.args.epochs - 1) - 1
            loss.update()

    def forward(self, inputs: Tensor, data_samples: list, mode: str) -> dict[str, Tensor]:
        quads = [sample.gt_instances.bboxes for sample in data_samples]
        boxes = MiddleLines.from_corners(boxes_to_corners(torch.cat(quads))).to_rboxes()
        boxes[:, :4] /= inputs.shape[-1]
        boxes[:, 4] = (boxes[:, 4] + math.pi / 4) % math.pi - math.pi / 4
        image = torch.arange(len(quads)).repeat_interleave(torch.tensor([*map(len, quads)]))
        image = image.to(boxes)
        labels = torch.cat([sample.gt_instances.labels for sample in data_samples]).to(boxes)
        batch = {"img": inputs, "batch_idx": image, "cls": labels, "bboxes": boxes}
        return {"loss": self.network(batch)[0].sum()}


class YoloGraph(nn.Module):
    """RGB (1, H, W, 3) of uint8 to rotated boxes (K, 5) and scores (classes, K), with no cap."""

    def __init__(self, network: nn.Module, *, nms_free: bool) -> None:
        super().__init__()
        network.end2end = nms_free
        self.network = network.float().eval().fuse(verbose=False)
        for layer in self.network.modules():  # as its exporter does
            if hasattr(layer, "forward_split"):
                layer.forward = layer.forward_split
        head = self.network.model[-1]
        head.export, head.dynamic, head.format = True, True, "onnx"
        head.postprocess = partial(torch.transpose, dim0=1, dim1=2)  # a threshold replaces top-K

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        rows = self.network(images.permute(0, 3, 1, 2).float() / 255)[0]
        return torch.cat([rows[:4], rows[-1:]]).T, rows[4:-1]


class RtmdetGraph(nn.Module):
    """The same, before its NMS."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        head, colours = self.model.bbox_head, self.model.data_preprocessor
        planes = (images.permute(0, 3, 1, 2).flip(1).float() - colours.mean) / colours.std
        levels = head(self.model.extract_feat(planes))
        logits, distances, angles = (
            torch.cat([level[0].flatten(1) for level in maps], dim=1).T for maps in levels
        )
        sizes = [level.shape[2:] for level in levels[0]]
        points = torch.cat(head.prior_generator.grid_priors(sizes, device=images.device))
        boxes = head.bbox_coder.decode(points, torch.cat([distances, angles], dim=1))
        return boxes, logits.T.sigmoid()


def export_graph(graph: nn.Module, path: Path) -> None:
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            graph.cpu().eval(),
            (torch.zeros(1, 256, 320, 3, dtype=torch.uint8),),
            path,
            input_names=["images"],
            dynamic_axes={"images": {1: "height", 2: "width"}},
            opset_version=17,
            dynamo=False,
        )
