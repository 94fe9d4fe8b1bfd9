"""Mixed precision that also works on a CPU, where ``AmpOptimWrapper`` asserts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS


@cache
def has_bfloat16(device_type: str) -> bool:
    """Whether the hardware computes in bf16. Emulating it is many times slower than fp32."""
    if device_type == "cuda":
        return torch.cuda.get_device_capability()[0] >= 8
    cpu_info = Path("/proc/cpuinfo")
    return device_type == "cpu" and cpu_info.exists() and "bf16" in cpu_info.read_text()


@OPTIM_WRAPPERS.register_module()
class Bfloat16OptimWrapper(OptimWrapper):
    """Trains in bf16 where the device has it, and otherwise in fp32."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        """Run the forward pass under autocast."""
        device = next(model.parameters()).device.type
        precision = torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device))
        with super().optim_context(model), precision:
            yield
