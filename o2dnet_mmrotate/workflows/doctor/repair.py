"""Install what is missing. Every package that is already there is held at its version."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from ...core.errors import InputError
from .checks import (
    NEEDS,
    NO_DISPLAY_LIBRARY,
    findings,
    gpu_runtime_is_overwritten,
    pip_command,
    python_says,
    version_of,
)

FORK_PYTHON = (3, 10)
# mmcv puts C++17 after any flags that it is given, and newer torch needs C++20: hence a wrapper.
LAST_FLAGS = ("-std=c++20", "-O0", "-g0", "-w")
HELD = {"numpy", *(name for need in NEEDS for name in need.names)}


def repair(say: Callable[[str], None]) -> None:
    """Install what training lacks. ``say`` is told of each step."""
    if gpu_runtime_is_overwritten():
        # pip goes on listing onnxruntime, so that the next install does not bring it back.
        say("Putting back onnxruntime-gpu")
        gpu = f"onnxruntime-gpu=={version_of('onnxruntime-gpu')}"
        _pip_install("--force-reinstall", "--no-deps", gpu)
    missing = {found.need.module: found.need.requirement for found in findings() if found.missing}
    if version_of("mmengine") or version_of("mmengine-lite") or sys.version_info < FORK_PYTHON:
        missing = _from_upstream(missing)
    mmcv = missing.pop("mmcv", None)
    if mmcv:
        _compiler()
    if missing:
        say(f"Installing {', '.join(missing.values())}")
        _pip_install(*missing.values())
    if mmcv:
        say(f"Compiling {mmcv} for this torch, which takes some minutes")
        _build_mmcv(mmcv)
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
            f"{', '.join(absent)} cannot be added beside upstream's MMEngine, or before Python "
            "3.10; follow MMRotate's own install guide, or use a new environment"
        )
    return {**missing, "mim": "openmim"} if "mim" in missing else missing


def _pip_install(*arguments: str, **environment: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        held = Path(folder, "held.txt")
        versions = {name: version_of(name) for name in HELD}
        held.write_text("".join(f"{name}=={is_at}\n" for name, is_at in versions.items() if is_at))
        command = [sys.executable, "-m", "pip", "install", "--constraint", str(held), *arguments]
        if subprocess.run(command, env={**os.environ, **environment}).returncode:
            raise InputError(
                f"this failed, for the reason above: {pip_command('install', *arguments)}"
            )


def _compiler() -> str:
    if not (path := shutil.which(os.environ.get("CXX", "c++"))):
        raise InputError("building mmcv needs a C++ compiler; install one, such as g++")
    return path


def _build_mmcv(requirement: str) -> None:
    """MMRotate imports mmcv's operators, and O²-DNet calls none: so build them the quick way."""
    _pip_install("setuptools>=80", "wheel", "ninja")
    _, includes = python_says(
        "from torch.utils.cpp_extension import include_paths; print(*include_paths(), sep=':')"
    )
    with tempfile.TemporaryDirectory() as folder:
        # Nearly all of the time goes to parsing torch's headers, so that is done once.
        header = Path(folder, "torch_types.h")
        header.write_text("#include <torch/types.h>\n")
        flags = [*shlex.split(sysconfig.get_config_var("CFLAGS") or ""), "-fPIC", *LAST_FLAGS]
        folders = [f"-I{path}" for path in includes.split(":")]
        subprocess.run([_compiler(), *flags, *folders, "-x", "c++-header", header])
        compiler, last = Path(folder, "g++"), shlex.join([*LAST_FLAGS, "-include", str(header)])
        compiler.write_text(f'#!/bin/sh\nexec {shlex.quote(_compiler())} "$@" {last}\n')
        compiler.chmod(0o755)
        _pip_install(
            "--no-build-isolation",  # with it, mmcv sees no torch and leaves out its operators
            "--no-cache-dir",
            requirement,
            CXX=str(compiler),
            PATH=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]),
            **({} if shutil.which("nvcc") else {"CUDA_VISIBLE_DEVICES": ""}),
        )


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
