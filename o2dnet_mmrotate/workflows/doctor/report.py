"""What ``o2dnet doctor`` prints."""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass

from .checks import (
    Finding,
    advice_for,
    findings,
    gpu_runtime_is_overwritten,
    load_stack,
    pip_command,
    version_of,
)

FIX = "o2dnet doctor --fix"


@dataclass(frozen=True)
class Diagnosis:
    """The state of the environment as text, and what would repair it."""

    lines: list[str]
    remedies: list[str]  # commands; none where training works


def diagnose() -> Diagnosis:
    """Check whether this environment can train."""
    found = findings()
    lines = [f"Python {platform.python_version()} at {sys.executable}", ""]
    lines += [f"{'':12}{'Found':32}Needed", *map(_row, found), ""]
    remedies = [pip_command("uninstall", item.name) for item in found if item.name and item.too_old]
    if clash := gpu_runtime_is_overwritten():
        lines.append("onnxruntime has overwritten onnxruntime-gpu, so ONNX models run on the CPU.")
    if remedies or clash or any(item.missing for item in found):
        return Diagnosis(lines, [*remedies, FIX])
    loads, said = load_stack()
    if not loads:
        return Diagnosis([*lines, f"These do not load together: {said}"], [advice_for(said)])
    if version_of("onedl-mmrotate") and not version_of("mmrotate"):
        return Diagnosis([*lines, "mim does not know that onedl-mmrotate is MMRotate."], [FIX])
    return Diagnosis([*lines, f"Ready to train, on {said}."], [])


def _row(item: Finding) -> str:
    found = f"{item.name} {item.version}" if item.name else "a version of no known name"
    if item.missing:
        found = "nothing"
    return f"{item.need.module:12}{found:32}{item.need.versions}{'  too old' * item.too_old}"
