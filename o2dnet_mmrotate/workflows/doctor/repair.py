"""Install what is missing. Every package that is already there is held at its version."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from ...core.errors import InputError
from .checks import (
    MMCV,
    NEEDS,
    NO_DISPLAY_LIBRARY,
    findings,
    gpu_runtime_is_overwritten,
    python_says,
    version_of,
)
from .mmcv_source import make_quick_to_compile

# The fork's packages and imaug are installed without their own requirements, some of which are
# old versions with no build for Python 3.14. These are what they import.
FORK_NEEDS = (
    "addict", "click", "colorama", "faster-coco-eval", "imageio", "matplotlib", "model-index",
    "opendatalab", "pandas", "requests", "rich", "scikit-image", "setuptools", "six", "tabulate",
    "termcolor", "terminaltables", "yapf",
)  # fmt: skip
HELD = {"numpy", *(name for need in NEEDS for name in need.names)}


def repair(say: Callable[[str], None]) -> None:
    """Install what training lacks. ``say`` is told of each step."""
    if gpu_runtime_is_overwritten():
        # pip goes on listing onnxruntime, so that the next install does not bring it back.
        say("Putting back onnxruntime-gpu")
        gpu = f"onnxruntime-gpu=={version_of('onnxruntime-gpu')}"
        _pip_install("--force-reinstall", "--no-deps", gpu)
    missing = {found.need.module: found.need.requirement for found in findings() if found.missing}
    if version_of("mmengine") or version_of("mmengine-lite"):
        missing = _from_upstream(missing)
    mmcv = missing.pop("mmcv", None)
    if mmcv:
        _check_compiler()
    if missing:
        say(f"Installing {', '.join(missing.values())}")
    fork = [wanted for wanted in missing.values() if wanted.startswith("onedl")]
    others = [wanted for wanted in missing.values() if wanted not in fork]
    if fork:
        _pip_install(*others, *FORK_NEEDS)
        _pip_install("--no-deps", *fork, "imaug")
    elif others:
        _pip_install(*others)
    if mmcv:
        say(f"Compiling {mmcv} for this torch, which takes a minute or two")
        build_mmcv()
    loads, error = python_says("import cv2")
    if not loads and any(library in error for library in NO_DISPLAY_LIBRARY):
        say("Putting back the OpenCV that needs no display")
        headless = f"opencv-python-headless=={version_of('opencv-python-headless')}"
        _pip_install("--force-reinstall", "--no-deps", headless)
    alias_for_mim()


def _from_upstream(missing: dict[str, str]) -> dict[str, str]:
    """The fork's packages would be unpacked over upstream's, which have the same modules."""
    if absent := [module for module in missing if module.startswith("mm")]:
        raise InputError(
            f"{', '.join(absent)} cannot be added beside upstream's MMEngine; "
            "follow MMRotate's own install guide, or use a new environment"
        )
    return {**missing, "mim": "openmim"} if "mim" in missing else missing


def _pip_install(*arguments: str, **environment: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        held = Path(folder, "held.txt")
        versions = {name: version_of(name) for name in HELD}
        held.write_text("".join(f"{name}=={is_at}\n" for name, is_at in versions.items() if is_at))
        _pip("install", "--constraint", str(held), *arguments, **environment)


def _pip(*arguments: str, **environment: str) -> None:
    command = [sys.executable, "-m", "pip", *arguments]
    if subprocess.run(command, env={**os.environ, **environment}).returncode:
        raise InputError(f"pip {arguments[0]} failed, for the reason above")


def build_mmcv() -> None:
    """Compile mmcv's operators, which MMRotate imports and O²-DNet never calls."""
    _check_compiler()
    _pip_install("--quiet", "setuptools>=80", "wheel", "ninja")
    # With isolation, mmcv sees no torch and leaves out its operators.
    options = ("--no-build-isolation", "--no-cache-dir", "--no-deps", "--quiet")
    with tempfile.TemporaryDirectory() as folder:
        source_only = ("--no-binary", MMCV.names[0], "--dest", folder)
        _pip("download", *options, *source_only, MMCV.requirement)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        (setup,) = Path(folder).glob("*/setup.py")
        make_quick_to_compile(setup.parent)
        _pip_install(
            *options,
            str(setup.parent),
            PATH=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]),
            **({} if shutil.which("nvcc") else {"CUDA_VISIBLE_DEVICES": ""}),
        )


def _check_compiler() -> None:
    if not shutil.which(os.environ.get("CXX", "c++")):
        raise InputError("building mmcv needs a C++ compiler; install one, such as g++")


def alias_for_mim() -> None:
    """mim looks for a distribution named mmrotate, and would install the 0.x one over the fork."""
    if (version := version_of("onedl-mmrotate")) and not version_of("mmrotate"):
        site = metadata.distribution("onedl-mmrotate").locate_file("")
        alias = Path(str(site), f"mmrotate-{version}.dist-info")
        alias.mkdir(exist_ok=True)
        (alias / "top_level.txt").write_text("mmrotate\n")
        (alias / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: mmrotate\nVersion: {version}\n"
        )
