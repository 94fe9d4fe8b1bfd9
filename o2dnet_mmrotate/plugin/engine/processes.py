"""Training on several CPU cores as processes that share the weights.

Half of a small network's step is Python, which torch's own threads cannot share out.
"""

from __future__ import annotations

import mmap
import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from ...core.errors import InputError
from .settings_hook import mosaic_of

MOST_PROCESSES = 8


def usable_processes() -> int:
    """One for each of torch's threads, where they can be forked and there is no GPU."""
    if sys.platform != "linux" or torch.cuda.is_available():
        return 1
    return min(torch.get_num_threads(), MOST_PROCESSES)


@HOOKS.register_module()
class CpuProcessesHook(Hook):
    """At each step ``processes`` draw a batch of mosaics each, and average their gradients.

    The run's own process is one of them. It alone keeps the batch norms' statistics and moves the
    weights. The others use that time to draw their batches, and so may take larger ones.

    Args:
        extra: How many mosaics each of the others takes beyond the data loader's batch.
    """

    priority = "LOWEST"  # after the hooks that set the model up, or freeze some of it

    def __init__(self, *, processes: int, extra: int = 0) -> None:
        self.processes, self.extra = processes, extra
        self.pipes: list[Connection] = []

    def before_train(self, runner: Runner) -> None:
        """Share the weights, and fork the other processes."""
        self.weights = list(runner.model.parameters())
        mosaic = mosaic_of(runner.train_dataloader.dataset)
        if runner.distributed or not (
            self.weights[0].is_cpu and mosaic and sys.platform == "linux"
        ):
            raise InputError("CpuProcessesHook is for one CPU run of mosaics on Linux; remove it")
        mosaic.pool_megabytes //= self.processes
        self.threads = torch.get_num_threads(), cv2.getNumThreads()
        torch.set_num_threads(1)  # a forked process cannot start OpenMP's threads again
        cv2.setNumThreads(0)
        for weight in self.weights:
            weight.data = _shared_like(weight).copy_(weight.data)
        self.gradients = [[*map(_shared_like, self.weights)] for _ in range(1, self.processes)]
        context = multiprocessing.get_context("fork")
        for rank, gradients in enumerate(self.gradients, start=1):
            ours, theirs = context.Pipe()
            self.pipes.append(ours)
            context.Process(
                target=self._help, args=(runner, rank, theirs, gradients), daemon=True
            ).start()
            theirs.close()
        runner.optim_wrapper.backward = partial(self._backward, runner.optim_wrapper.backward)
        self.after_train_iter(runner)

    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        """Start the others on the next step, telling them which layers learn."""
        learning = [part.training for part in runner.model.modules()]
        for pipe in self.pipes:
            with suppress(OSError):  # it has failed, and will say why when it is asked
                pipe.send((learning, [weight.requires_grad for weight in self.weights]))

    def after_train(self, runner: Runner) -> None:
        """End the others, and give torch its threads back."""
        for pipe in self.pipes:
            pipe.close()
        torch.set_num_threads(self.threads[0])
        cv2.setNumThreads(self.threads[1])

    def _backward(self, backward: Callable[[Tensor], None], loss: Tensor) -> None:
        backward(loss)
        rows = [row for row, weight in enumerate(self.weights) if weight.grad is not None]
        own: Any = [self.weights[row].grad for row in rows]
        for pipe, gradients in zip(self.pipes, self.gradients):
            try:
                failure = pipe.recv()
            except (EOFError, OSError):
                failure = InputError("a training process was killed, perhaps for want of memory")
            if failure:
                raise failure
            torch._foreach_add_(own, [gradients[row] for row in rows])
        torch._foreach_div_(own, self.processes)

    def _help(
        self, runner: Runner, rank: int, pipe: Connection, gradients: Sequence[Tensor]
    ) -> None:
        """A forked process's whole life. It ends when the run closes its pipe, or dies."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        torch.set_num_threads(1)  # a fork resets it
        for other in self.pipes:
            other.close()
        np.random.seed([runner.seed, runner.iter, rank])
        runner.train_dataloader.batch_sampler.batch_size += self.extra
        model, batches = runner.model, iter(runner.train_dataloader)
        for weight, gradient in zip(self.weights, gradients):
            weight.grad = gradient
        with suppress(EOFError, ConnectionError):
            try:
                while True:
                    batch = model.data_preprocessor(next(batches), True)
                    learning, wanted = pipe.recv()
                    for part, flag in zip(model.modules(), learning):
                        part.training = flag
                    for weight, flag in zip(self.weights, wanted):
                        weight.requires_grad_(flag)
                    torch._foreach_zero_(list(gradients))
                    with runner.optim_wrapper.optim_context(model):
                        losses = model(**batch, mode="loss")
                    model.parse_losses(losses)[0].backward()
                    pipe.send(None)
            except (InputError, ValueError, RuntimeError) as error:
                pipe.send(error)


def _shared_like(tensor: Tensor) -> Tensor:
    """Memory that a fork shares. torch's own lies in /dev/shm, which containers keep small."""
    memory = mmap.mmap(-1, tensor.numel() * tensor.element_size())
    return torch.frombuffer(memory, dtype=tensor.dtype).as_strided(tensor.shape, tensor.stride())
