"""The output folder of ``o2dnet train``: whose it is, and whether a run can go on in it."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.files import check_writable, write_text
from ...formats.discovery.folders import TRAINING_RUN
from ...formats.records import Sample

MODEL, CONFIG, REPORT, DATA, LOG = "model.pth", "config.py", "report.html", "data", "log"
EXPORTED = "model.onnx"


def fingerprint(samples: Sequence[Sample], classes: Sequence[str], options: dict) -> str:
    digest = hashlib.sha256(repr([classes, options]).encode())
    for sample in samples:
        assert sample.image and sample.labels is not None
        digest.update(repr([sample.name, sample.image.stat().st_size]).encode())
        for column in vars(sample.labels).values():
            digest.update(column.tobytes())
    return digest.hexdigest()


def claim(out: Path, run: str) -> bool:
    """Whether ``out`` holds this run's progress. If not, it is made ready to start in."""
    mark = out / TRAINING_RUN
    if (out / MODEL).exists():
        raise InputError(f"{out}: holds a finished model; give another --out")
    if not mark.exists():
        ours = (CONFIG, REPORT, EXPORTED, DATA, LOG)
        if taken := [name for name in ours if (out / name).exists()]:
            raise InputError(f"{out / taken[0]}: is in the way; give another --out")
    elif any((out / LOG).glob("*.pth")) and mark.read_text():
        if mark.read_text() == run:
            return True
        raise InputError(
            f"{out}: holds an unfinished run with other data or options; "
            "repeat its command to finish it, or give another --out"
        )
    for folder in (DATA, LOG):
        shutil.rmtree(out / folder, ignore_errors=True)
    check_writable(out / MODEL)
    write_text(mark, run)
    return False
