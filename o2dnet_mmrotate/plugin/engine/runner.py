"""MMEngine's runner, made safe to kill and to run again."""

from __future__ import annotations

import os
import re
import warnings
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import master_only
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from ...core.cores import usable_cores
from ...core.errors import InputError
from ...core.files import atomic, remove_partials
from ...core.memory import reuse_freed_memory
from ..models.detector import O2DNet
from .checkpoints import read_checkpoint
from .loading import check_fits, match_classes
from .settings_hook import unwrapped


@RUNNERS.register_module()
class ResumableRunner(Runner):
    """Saves whole checkpoints or none, and never starts again over those of an earlier run."""

    _resume: bool
    _load_from: str | None
    _fine_tuning = False

    def last_checkpoint(self) -> Path | None:
        """The one that MMEngine noted or, if a kill spoiled the note, the highest numbered."""
        folder = Path(self.work_dir)
        note = folder / "last_checkpoint"
        noted = Path(note.read_text().strip() if note.exists() else "")
        numbered = {
            int(match[1]): path
            for path in folder.glob("*.pth")
            if (match := re.fullmatch(r"(?:iter|epoch)_(\d+)", path.stem))
        }
        found = [folder / noted.name, noted, *map(numbered.__getitem__, sorted(numbered)[::-1])]
        return next((path for path in found if path.is_file()), None)

    def setup_env(self, env_cfg: dict) -> None:
        """Python 3.14 has a start method of its own, and MMEngine would warn of replacing it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Multi-processing start method")
            super().setup_env(env_cfg)

    def dump_config(self) -> None:
        """Save the config in the work folder, unless an earlier run is there."""
        if not self.last_checkpoint():  # else it is the record of how that was trained
            super().dump_config()

    def train(self) -> torch.nn.Module:
        """Train, refusing a work folder that holds another run's checkpoint."""
        if (earlier := self.last_checkpoint()) and not self._resume:
            raise InputError(
                f"{earlier}: is from an earlier run; "
                "go on from it with --resume, or give another --work-dir"
            )
        if self.rank == 0:
            remove_partials(Path(self.work_dir))
        reuse_freed_memory()
        self._fine_tuning = not self._resume or self._checkpoint_to_resume() is None
        try:
            return super().train()
        finally:
            self._fine_tuning = False

    @staticmethod
    def build_dataloader(dataloader: Any, *more: Any, **options: Any) -> Any:
        """With no more workers than there are cores to spare for each process."""
        if isinstance(dataloader, dict) and dataloader.get("num_workers"):
            spare = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
            dataloader = {
                **dataloader,
                "num_workers": min(dataloader["num_workers"], max(spare, 1)),
            }
        return Runner.build_dataloader(dataloader, *more, **options)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        """A config's ``bfloat16 = True`` gives way to ``--amp``, which needs the plain wrapper."""
        plain = isinstance(optim_wrapper, dict) and optim_wrapper.get("type") == "OptimWrapper"
        if plain and self.cfg.get("bfloat16"):
            optim_wrapper = {**optim_wrapper, "type": "Bfloat16OptimWrapper"}
        return super().build_optim_wrapper(optim_wrapper)

    def train_on(self, dataset: Any) -> None:
        """Use a data set that is already built, in place of the config's."""
        self._train_dataloader = {**self.cfg.to_dict()["train_dataloader"], "dataset": dataset}

    def load_checkpoint(self, filename: str, *more: Any, **options: Any) -> dict:
        """MMEngine would give one class another's weights, and test a half-loaded network."""
        model = unwrapped(self)
        if not isinstance(model, O2DNet):
            return super().load_checkpoint(filename, *more, **options)
        fresh = {name: weight.clone() for name, weight in model.state_dict().items()}
        checkpoint = super().load_checkpoint(filename, *more, **options)
        if self._fine_tuning:
            match_classes(
                model, fresh, checkpoint, self.train_dataloader.dataset.metainfo["classes"]
            )
        else:
            check_fits(fresh, checkpoint, filename)
        return checkpoint

    def load_or_resume(self) -> None:
        """MMEngine would resume from ``load_from``, even where that is only a place to start."""
        if self._resume and not self._has_loaded:
            source = self._checkpoint_to_resume()
            self._resume = source is not None
            self._load_from = str(source) if source else self._load_from
        super().load_or_resume()

    def _checkpoint_to_resume(self) -> Path | None:
        own, given = self.last_checkpoint(), Path(self._load_from or "")
        try:
            saved = read_checkpoint(given)
            done, steps = saved["meta"]["iter"], saved["message_hub"]["runtime_info"]["max_iters"]
        except (InputError, KeyError):  # none is given, or it holds weights alone
            return own
        in_this_run = given.resolve().parent == Path(self.work_dir).resolve()
        moved_here = own is None and done < steps == self.max_iters
        return given if in_this_run or moved_here else own

    def resume(self, filename: str, **options: Any) -> None:  # type: ignore[override]
        """Go on from a checkpoint, after checking that it is plain data."""
        # MMEngine would unpickle anything, and evaluate a `config` that it found.
        if "config" in read_checkpoint(Path(filename)).get("meta", {}):
            raise InputError(f"{filename}: is from before MMEngine, and cannot be resumed")
        super().resume(filename, **options)
        np.random.seed([self.seed, self.iter])  # or the first steps' crops would come again
        _skip_replay(self.train_loop)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *more: Any, **options: Any) -> None:
        """Write a checkpoint whole, or not at all."""
        if "://" in out_dir:  # an object store takes whole files anyway
            return super().save_checkpoint(out_dir, filename, *more, **options)
        with atomic(Path(out_dir, filename)) as partial:
            super().save_checkpoint(out_dir, partial.name, *more, **options)


def _skip_replay(loop: Any) -> None:
    """On resuming, upstream's loop loads every earlier batch again, only to drop it.

    So it is given blanks, and each step fetches its own batch.
    """
    batches = getattr(loop, "dataloader_iterator", None)
    if batches is not None and not hasattr(batches, "skip_iter"):  # the fork skips by itself
        run_iter = loop.run_iter
        loop.dataloader_iterator, loop.run_iter = repeat(None), lambda _: run_iter(next(batches))
