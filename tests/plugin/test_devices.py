"""What would slow a GPU, or stop Apple's, and can be seen on a CPU."""

import onnxruntime
import pytest
import torch
from helpers import CONFIGS, STORED
from mmengine.config import Config
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS
from torch.utils._python_dispatch import TorchDispatchMode

from o2dnet_mmrotate import Detector, InputError

# Their results' sizes or values are needed on the host.
WAITS = (
    "_local_scalar_dense",
    "nonzero",
    "bincount",
    "unique",
    "masked_select",
    "repeat_interleave.Tensor",
)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.waits, self.dtypes = [], 0, set()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        self.names.append(name := str(operation))
        masked = (
            ".index" in name
            and isinstance(arguments[1], list)
            and any(index is not None and index.dtype == torch.bool for index in arguments[1])
        )
        self.waits += masked or any(word in name for word in WAITS)
        self.dtypes.add(getattr(result, "dtype", None))
        return result


def instances(count):
    boxes = torch.rand(count, 5) * torch.tensor([64, 64, 30, 10, 3]) + torch.tensor([0, 0, 4, 4, 0])
    extras = dict(
        is_hull=torch.rand(count) < 0.5, axes=torch.rand(count, 2, 2), background=torch.zeros(count)
    )
    return InstanceData(bboxes=boxes, labels=torch.randint(15, (count,)), **extras)


@pytest.mark.parametrize("name", ["hg104", "tiny"])
def test_targets_and_loss_take_the_same_few_operations_at_any_batch_size(name, monkeypatch):
    settings = Config.fromfile(CONFIGS / f"o2dnet_{name}_dota.py").model.bbox_head
    head, seen, copies = MODELS.build({**settings, "in_channels": 4}), [], []
    to_host = torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: copies.append(1) or to_host(tensor))
    for images in (1, 2, 32):  # the first fills caches
        outputs = head([torch.rand(images, 4, 16, 16)])
        truth, ignored = ([instances(count) for _ in range(images)] for count in (9, 2))
        copies.clear()
        with Operations() as operations:
            head.loss_by_feat(*outputs, truth, [{}] * images, ignored)
        seen.append(operations)
    assert seen[1].names == seen[2].names
    assert seen[2].waits + len(copies) <= 3
    assert torch.float64 not in seen[2].dtypes


@pytest.mark.parametrize("name", ["model.pth", "model.onnx"])
def test_a_gpu_that_is_asked_for_is_never_replaced_by_the_cpu(name, monkeypatch):
    # As with onnxruntime-gpu on a machine whose CUDA does not load.
    listed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    with pytest.raises(InputError, match="cannot use device 'cuda:99'"):
        Detector.load(STORED / "format_1" / name, device="cuda:99")
