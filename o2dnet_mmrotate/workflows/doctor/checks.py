"""What training needs, and what this environment has."""

from __future__ import annotations

import shlex
import subprocess
import sys
from dataclasses import dataclass
from importlib import invalidate_caches, metadata
from importlib.util import find_spec

from packaging.specifiers import SpecifierSet


@dataclass(frozen=True)
class Need:
    """A module that training needs, and the versions of it that work."""

    module: str
    versions: str
    names: tuple[str, ...]  # distributions that give the module; --fix installs the first
    pin: str = ""  # the tested version, which --fix installs

    @property
    def requirement(self) -> str:
        """What to ask pip for."""
        return self.names[0] + (f"=={self.pin}" if self.pin else self.versions)


MMCV = Need("mmcv", ">=2.0", ("onedl-mmcv", "mmcv", "mmcv-lite", "mmcv-full"), "2.3.6")
NEEDS = [
    Need("torch", ">=2.0", ("torch",)),
    Need("torchvision", ">=0.15", ("torchvision",)),
    Need("timm", ">=1.0.7", ("timm",)),
    Need("onnx", ">=1.14", ("onnx",)),
    Need("mmengine", ">=0.10", ("onedl-mmengine", "mmengine", "mmengine-lite"), "0.10.12"),
    MMCV,
    Need("mmdet", ">=3.0", ("onedl-mmdetection", "mmdet"), "3.5.1"),
    Need("mmrotate", ">=1.0.0rc1", ("onedl-mmrotate", "mmrotate"), "1.2.1"),
    Need("mim", ">=0.3", ("onedl-mim", "openmim"), "0.5.1"),
]
NO_OPERATORS = "No module named 'mmcv._ext'"
NO_DISPLAY_LIBRARY = ("libGL.so", "libglib-2.0.so", "libxcb.so", "libgthread-2.0.so")


@dataclass(frozen=True)
class Finding:
    """What this environment has of one need."""

    need: Need
    name: str | None  # the distribution that was found
    version: str | None

    @property
    def missing(self) -> bool:
        """Whether the module cannot be found."""
        return find_spec(self.need.module) is None

    @property
    def too_old(self) -> bool:
        """Whether its version is known, and is not one that works."""
        allowed = SpecifierSet(self.need.versions, prereleases=True)
        return self.version is not None and self.version not in allowed


def version_of(name: str) -> str | None:
    """An installed distribution's version, or None."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def findings() -> list[Finding]:
    """Look up each need, without importing it."""
    invalidate_caches()
    names = [next(filter(version_of, need.names), None) for need in NEEDS]
    return [Finding(need, name, name and version_of(name)) for need, name in zip(NEEDS, names)]


def python_says(code: str) -> tuple[bool, str]:
    """Whether the code ran in a new process, and the last line that it printed."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
    return done.returncode == 0, lines[-1] if lines else f"exit status {done.returncode}"


def load_stack() -> tuple[bool, str]:
    """Whether it all loads together; and the device it would train on, or else the error."""
    return python_says(
        "import torch, mmcv.ops, o2dnet_mmrotate.plugin; torch.zeros(1).numpy();"
        "print(torch.cuda.get_device_name() if torch.cuda.is_available() else 'the CPU')"
    )


def pip_command(*arguments: str) -> str:
    """A shell command that runs this Python's pip."""
    return shlex.join([sys.executable, "-m", "pip", *arguments])


def advice_for(error: str) -> str:
    """The remedy for a stack that is all there, and does not load."""
    if any(library in error for library in NO_DISPLAY_LIBRARY):
        return "o2dnet doctor --fix"
    if "'Sequence' from 'collections'" in error:
        spec = find_spec("mmrotate")
        folder = shlex.quote(next(iter(spec.submodule_search_locations or []), "") if spec else "")
        old, new = "from collections import Sequence", "from collections.abc import Sequence"
        return f"grep -rlZ --include='*.py' '{old}' {folder} | xargs -0 sed -i 's/{old}/{new}/'"
    if NO_OPERATORS in error or "mmcv/_ext" in error:  # none, or built for another torch
        names = [name for name in ("mmcv-lite", "mmcv", "onedl-mmcv") if version_of(name)]
        return f"{pip_command('uninstall', *names)} && o2dnet doctor --fix"
    if "numpy" in error.lower():
        return pip_command("install", "numpy<2", "opencv-python-headless<4.12")
    return "make a new environment, install o2dnet-mmrotate[train] and run o2dnet doctor --fix"


def gpu_runtime_is_overwritten() -> bool:
    """``onnxruntime`` and ``onnxruntime-gpu`` are one module, and the last installed wins."""
    if not version_of("onnxruntime-gpu"):
        return False
    _, providers = python_says("import onnxruntime; print(onnxruntime.get_available_providers())")
    return "CUDAExecutionProvider" not in providers
