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

    def __iter__(self):
        return itertools.repeat({})


@pytest.fixture
def step(monkeypatch):
    """Takes a step on three processes, whose loss is ``slope() · weight²``; gives the gradient."""
    monkeypatch.setattr(processes, "mosaic_of", lambda _: SimpleNamespace(pool_megabytes=3))
    model, hook = torch.nn.Linear(1, 1, bias=False), processes.CpuProcessesHook(processes=3)
    model.data_preprocessor, model.parse_losses = lambda batch, _: batch, lambda loss: (loss,)
    wrapper = SimpleNamespace(backward=torch.Tensor.backward, optim_context=nullcontext)
    runner = SimpleNamespace(model=model, optim_wrapper=wrapper, train_dataloader=Batches())
    vars(runner).update(distributed=False, seed=0, iter=0)

    def take(slope, weight):
        if not hook.pipes:
            model.forward = lambda mode: slope() * model.weight.square().sum()
            hook.before_train(runner)
        model.weight.data.fill_(weight), model.zero_grad()
        hook.before_train_iter(runner)
        wrapper.backward(model(mode="loss"))
        return model.weight.grad.item()

    yield take
    hook.after_train(runner)


def test_gradients_are_averaged_at_the_weights_of_this_step(step):
    first = os.getpid()

    def slope():
        return 1 if os.getpid() == first else 4

    assert [step(slope, weight) for weight in (1, 5)] == [6, 30]


@pytest.mark.parametrize("killed", [False, True])
def test_a_failure_in_another_process_stops_the_run_with_its_cause(step, killed):
    first = os.getpid()

    def slope():
        if os.getpid() == first:
            return 1
        if killed:
            os._exit(1)
        raise InputError("a.png: is cut off")

    with pytest.raises(InputError, match="was killed" if killed else "is cut off"):
        step(slope, 1)
