"""Run MMRotate's stock train or test tool in several CPU processes, which its launchers cannot.

torchrun --standalone --nproc-per-node 2 tools/torchrun_cpu.py train CONFIG [OPTION...]
torchrun --standalone --nproc-per-node 2 tools/torchrun_cpu.py test CONFIG CHECKPOINT
"""

import runpy
import sys
from pathlib import Path

import mmrotate
import torch.distributed
from mmengine.model import MMDistributedDataParallel
from mmengine.registry import MODEL_WRAPPERS


@MODEL_WRAPPERS.register_module()
class CpuDataParallel(MMDistributedDataParallel):
    """MMEngine always passes ``device_ids``, which DDP refuses for a model on the CPU."""

    def __init__(self, module: torch.nn.Module, device_ids: list[int]) -> None:
        super().__init__(module, broadcast_buffers=False)


def main() -> None:
    if sys.argv[1:2] not in (["train"], ["test"]):
        sys.exit(__doc__)
    tool = Path(mmrotate.__file__).parent / ".mim" / "tools" / f"{sys.argv[1]}.py"
    arguments = sys.argv[2:]
    if "--cfg-options" not in arguments:
        arguments.append("--cfg-options")
    arguments.insert(arguments.index("--cfg-options") + 1, "model_wrapper_cfg.type=CpuDataParallel")
    sys.argv = [str(tool), *arguments, "--launcher", "pytorch"]

    # With a process group running, MMEngine skips its own set-up, which calls CUDA.
    torch.distributed.init_process_group("gloo")
    runpy.run_path(str(tool), run_name="__main__")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
