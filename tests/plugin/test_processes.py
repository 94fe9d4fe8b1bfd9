"""Training on several CPU processes."""

import itertools
import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from o2dnet_mmrotate import InputError
from o2dnet_mmrotate.plugin.engine import processes


class Batches:
    dataset = None

    def __init__(self):
        self.batch_sampler = SimpleNamespace(batch_size=1)

    def __iter__(self):
        return itertools.repeat({"size": self.batch_sampler.batch_size})


@pytest.fixture
def step(monkeypatch):
    """Gives the gradient of a step on three processes, whose loss is ``slope(batch) · weight²``."""
    monkeypatch.setattr(processes, "mosaic_of", lambda _: SimpleNamespace(pool_megabytes=3))
    model, hook = (
        torch.nn.Linear(1, 1, bias=False),
        processes.CpuProcessesHook(processes=3, extra=2),
    )
    model.data_preprocessor, model.parse_losses = lambda batch, _: batch, lambda loss: (loss,)
    wrapper = SimpleNamespace(backward=torch.Tensor.backward, optim_context=nullcontext)
    runner = SimpleNamespace(model=model, optim_wrapper=wrapper, train_dataloader=Batches())
    vars(runner).update(distributed=False, seed=0, iter=0)

    def take(slope, weight):
        model.weight.data.fill_(weight), model.zero_grad()
        if hook.pipes:
            hook.after_train_iter(runner)
        else:
            model.forward = lambda size, mode: slope(size) * model.weight.square().sum()
            hook.before_train(runner)
        wrapper.backward(model(**next(iter(runner.train_dataloader)), mode="loss"))
        return model.weight.grad.item()

    yield take
    hook.after_train(runner)


def test_gradients_are_averaged_at_the_weights_of_this_step(step):
    # The batches are of 1, 3 and 3.
    assert [step(lambda size: size**3 + 1, weight) for weight in (3, 6)] == [116, 232]


@pytest.mark.parametrize("killed", [False, True])
def test_a_failure_in_another_process_stops_the_run_with_its_cause(step, killed):
    first = os.getpid()

    def slope(_):
        if os.getpid() == first:
            return 1
        if killed:
            os._exit(1)
        raise InputError("a.png: is cut off")

    with pytest.raises(InputError, match="was killed" if killed else "is cut off"):
        step(slope, 1)
