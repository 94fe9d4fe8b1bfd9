"""The output folder of ``o2dnet train``: whose it is, and whether a run can go on in it."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.errors import InputError
from ...core.files import check_writable, checksum, write_text
from ...core.ownership import OutputFolder
from ...formats.discovery.folders import TRAINING_RUN
from ...sampling.training_set import TrainingSet

MODEL, EXPORTED, START, CONFIG = "model.pth", "model.onnx", "start.pth", "config.py"
REPORT, VALIDATED, LOG = "report.html", "validation.txt", "log"


def fingerprint(data: TrainingSet, options: dict) -> str:
    """Changes with the options, the labels, and any byte of an image."""
    digest = hashlib.sha256(repr([data.classes, options, len(data.train)]).encode())
    for image in [*data.train, *data.val]:
        digest.update(repr([image.name, image.part, checksum(image.path)]).encode())
        for column in vars(image.labels).values():
            digest.update(column.tobytes())
    return digest.hexdigest()


@contextmanager
def claim(out: Path, run: str, say: Callable[[str], None]) -> Iterator[OutputFolder]:
    """Hold ``out`` for the run with this fingerprint, which goes on there if it is unfinished."""
    with OutputFolder(out, "train") as folder:
        if _claim(out, run):
            say(f"going on with the unfinished run in {out}")
        yield folder


@contextmanager
def publishing(folder: OutputFolder, say: Callable[[str], None]) -> Iterator[Path]:
    """Yield a folder to write in. Its files move to the run's, but never over an edited one."""
    with folder.staging() as stage:
        yield stage.path
    for conflict in stage.conflicts:
        say(conflict)


def _claim(out: Path, run: str) -> bool:
    mark = out / TRAINING_RUN
    if (out / MODEL).exists():
        raise InputError(f"{out}: holds a finished model; give another --out")
    if not mark.exists():
        ours = (CONFIG, REPORT, EXPORTED, START, VALIDATED, LOG)
        if taken := [name for name in ours if (out / name).exists()]:
            raise InputError(f"{out / taken[0]}: is in the way; give another --out")
    elif any((out / LOG).glob("*.pth")) and mark.read_text():
        if mark.read_text() == run:
            return True
        raise InputError(
            f"{out}: holds an unfinished run with other data or options; "
            "repeat its command to finish it, or give another --out"
        )
    shutil.rmtree(out / LOG, ignore_errors=True)
    check_writable(out / MODEL)
    write_text(mark, run)
    return False
