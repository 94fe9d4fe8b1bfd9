"""The checks that need a GPU. Ultralytics must be importable, as for benchmarks/peers.py.

    python benchmarks/gpu.py DATA [STEP...]

DATA holds ssdd/, dota-dense/ and dota-tiles/.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

import mmrotate
import torch
from head import time_step
from mmengine.config import Config
from mmengine.registry import RUNNERS, init_default_scope
from race.peer_runtime import NMS_IOU, TIMED_FROM, PeerNetwork
from race.speed import FILES, table, test_images, tile_rows, unshrunk

from o2dnet_mmrotate import Detector, config_path
from o2dnet_mmrotate.formats.classes import DOTA_V1
from o2dnet_mmrotate.formats.labels.dota import CLASS_LIST, read_class_list

HERE = Path(__file__).parent
TOOLS = Path(mmrotate.__file__).parent / ".mim" / "tools"  # what mim runs
BATCH, STEPS, WARMUP = 32, 40, 15


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True)


def tests(data: Path, out: Path) -> None:
    python("-m", "pytest", "-q", "--noconftest", HERE.parent / "tests" / "test_gpu.py")


def flagship(data: Path, out: Path) -> None:
    """Hourglass-104 at the paper's batch, in bf16, on tiles of real scenes."""
    python("-m", "o2dnet_mmrotate", "prepare", data / "dota-dense", "--out", out / "tiles")
    config = Config.fromfile(config_path("o2dnet_hg104_dota"))
    config.train_dataloader.dataset.update(data_root=str(out / "tiles"), val_share=0)
    (name,) = read_class_list(out / "tiles" / CLASS_LIST)
    config.train_dataloader.dataset.metainfo = {"classes": (name, *DOTA_V1[1:])}  # all 15 heatmaps
    config.train_dataloader.num_workers = 12
    config.optim_wrapper.type, config.train_cfg.max_iters = "Bfloat16OptimWrapper", STEPS
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    config.default_hooks.checkpoint = None
    config.update(work_dir=str(out / "flagship"), log_level="ERROR")
    runner = RUNNERS.build(config)
    runner.train()
    step, waiting, loss = (
        runner.message_hub.get_scalar(f"train/{name}").data[0]
        for name in ("time", "data_time", "loss")
    )
    step, waiting = statistics.mean(step[WARMUP:]), statistics.mean(waiting[WARMUP:])
    print(
        f"flagship: {BATCH / step:.1f} images a second, {waiting / step:.1%} waiting for data, "
        f"{torch.cuda.max_memory_allocated() / 2**30:.1f} GiB, loss {loss[0]:.1f} to {loss[-1]:.1f}"
    )
    del runner
    init_default_scope("mmrotate")
    time_step("o2dnet_hg104_dota.py", BATCH, 512, objects=100, runs=5)


def ships(data: Path, out: Path) -> None:
    """The whole schedule of o2dnet_tiny_ssdd.py."""
    roots = [f"{s}_dataloader.dataset.data_root={data / 'ssdd'}" for s in ("train", "val", "test")]
    config = config_path("o2dnet_tiny_ssdd")
    options = ("--work-dir", out / "ships", "--cfg-options", *roots)
    python(TOOLS / "train.py", config, "--resume", *options)
    python(TOOLS / "test.py", config, (out / "ships/last_checkpoint").read_text(), *options)


def peers(data: Path, out: Path) -> None:
    """All entrants at once, sharing the GPU. RTMDet-R has its own IoU loss here."""
    options = ("--minutes", 5, "--jobs", 5, "--no-timing")
    python(HERE / "peers.py", data / "dota-tiles/horizontal", "--out", out / "peers", *options)


def latency(data: Path, out: Path) -> None:
    """From an array on the host to boxes on the host, in eager PyTorch and fp32."""
    detectors = {}
    for name, file in FILES.items():
        path = out / "peers" / file
        if path.stem in NMS_IOU:
            graph = torch.load(path.with_suffix(".graph"), weights_only=False)
            graph.to("cuda", memory_format=torch.channels_last)

            def run(images, graph=graph):
                return graph(torch.from_numpy(images).cuda())

            detectors[name] = Detector(PeerNetwork(run, path, TIMED_FROM, levels=False))
        else:
            detectors[name] = unshrunk(Detector.load(path.with_suffix(".pth"), device="cuda"))
    with torch.inference_mode():
        print(table(list(FILES), tile_rows(detectors, test_images(data / "dota-tiles/horizontal"))))


def ablations(data: Path, out: Path) -> None:
    """Each for the longer schedule that a GPU allows."""
    options = ("--steps", 6000, "--jobs", 15)
    python(HERE / "ablations.py", data / "dota-dense", "--out", out / "ablations", *options)


if __name__ == "__main__":
    steps = {step.__name__: step for step in (tests, flagship, ships, peers, latency, ablations)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("steps", nargs="*", default=list(steps), help=", ".join(steps))
    parser.add_argument("--out", type=Path, default=Path("work_dirs/gpu"))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("this needs a CUDA GPU")
    print(torch.cuda.get_device_name(), "torch", torch.__version__, flush=True)
    for name in options.steps:
        steps[name](options.data.absolute(), options.out.absolute())
