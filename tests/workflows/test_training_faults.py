"""Training that is killed, run again, or diverges."""

import os
import subprocess
import sys

import pytest
import torch
from helpers import CONFIGS, ROOT, STORED
from mmengine.config import Config
from mmengine.registry import RUNNERS

from o2dnet_mmrotate import Detector, InputError
from o2dnet_mmrotate.plugin.engine import budget
from o2dnet_mmrotate.plugin.engine.checkpoints import read_checkpoint
from o2dnet_mmrotate.rasters.images import write_image
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.workflows.synthetic import write_generated_set

START = STORED / "format_1/model.pth"
WITH_TESTS = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
STEPS = 6


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    write_generated_set(root := tmp_path_factory.mktemp("scenes"), {"train": 4, "val": 1}, size=128)
    return root


@pytest.fixture
def config(scenes, tmp_path):
    """The stored model's network, from its weights, with a checkpoint every two steps."""
    config = Config(Config.fromfile(CONFIGS / "o2dnet_demo.py").to_dict())
    config.model = read_checkpoint(START)["meta"]["o2dnet"]["network"]
    config.train_dataloader.dataset.data_root = str(scenes)
    config.train_cfg.max_iters = STEPS
    config.default_hooks.checkpoint.update(interval=2, save_optimizer=True)
    config.update(load_from=str(START), work_dir=str(tmp_path / "run"), log_level="ERROR")
    return config


def train(config, **changes):
    return RUNNERS.build(Config({**config.to_dict(), **changes})).train()


def adam_steps(saved):
    return max(int(state["step"]) for state in saved["optimizer"]["state"].values())


def weights_equal(one, other):
    one, other = (read_checkpoint(path)["state_dict"] for path in (one, other))
    return all(torch.equal(one[name], other[name]) for name in one)


def test_mim_killed_while_saving_resumes_its_own_run_and_not_the_pretrained(config, tmp_path):
    config.dump(path := tmp_path / "config.py")
    mim, run = ["mim", "train", "mmrotate", path], tmp_path / "run"
    config.custom_imports.imports.append("kill_while_saving")
    config.dump(killed := tmp_path / "killed.py")
    assert subprocess.run([*mim[:-1], killed], env=WITH_TESTS, capture_output=True).returncode
    assert [path.name for path in run.glob("iter*")] == ["iter_2.pth"]
    written = (run / "iter_2.pth").stat().st_mtime_ns
    (run / "last_checkpoint").write_text("")  # as a kill a moment later could leave it

    subprocess.run([*mim, "--resume"], check=True, capture_output=True)
    assert (run / "iter_2.pth").stat().st_mtime_ns == written
    assert not list(run.glob(".*"))
    config.custom_imports.imports.pop()
    train(config, work_dir=str(tmp_path / "whole"))
    resumed, whole = (read_checkpoint(tmp_path / name / "iter_4.pth") for name in ("run", "whole"))
    assert adam_steps(resumed) == 4
    assert resumed["optimizer"]["param_groups"] == whole["optimizer"]["param_groups"]
    assert resumed["param_schedulers"] == whole["param_schedulers"]


def test_resuming_before_any_checkpoint_starts_from_the_pretrained_weights(config, tmp_path):
    train(config, resume=True)
    assert adam_steps(read_checkpoint(tmp_path / f"run/iter_{STEPS}.pth")) == STEPS
    first, start = (
        read_checkpoint(path)["state_dict"] for path in (tmp_path / "run/iter_2.pth", START)
    )
    name = "backbone.conv1.weight"
    torch.testing.assert_close(first[name], start[name], atol=0.01, rtol=0)


@pytest.mark.parametrize("folder", ["run", "elsewhere"])
def test_a_named_checkpoint_of_the_same_schedule_is_resumed(config, tmp_path, folder):
    train(config)
    (tmp_path / "run/iter_4.pth").unlink()
    named = {"load_from": str(tmp_path / "run/iter_2.pth"), "work_dir": str(tmp_path / folder)}
    train(config, resume=True, **named)
    assert adam_steps(read_checkpoint(tmp_path / folder / "iter_4.pth")) == 4
    assert not (tmp_path / "elsewhere/iter_2.pth").exists()


def test_a_rerun_changes_nothing_of_a_finished_run(config, tmp_path):
    train(config)
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir() if path.is_file()}
    with pytest.raises(InputError, match=r"iter_6\.pth: is from an earlier run"):
        train(config, randomness=dict(seed=1))
    train(config, resume=True)
    assert {path: path.read_bytes() for path in before} == before


def test_one_seed_gives_one_result(config, tmp_path):
    for name, seed in dict(a=3, b=3, c=4).items():
        train(config, work_dir=str(tmp_path / name), randomness=dict(seed=seed))
    a, b, c = (tmp_path / name / "iter_6.pth" for name in "abc")
    assert weights_equal(a, b) and not weights_equal(a, c)


@pytest.mark.parametrize(
    ("spoiled", "named"), [("loss", "loss_intersection\\."), ("gradient", "the weight backbone")]
)
def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(
    config, tmp_path, spoiled, named
):
    runner = RUNNERS.build(config)

    def spoil(values):
        return values * torch.nan if runner.iter == 3 else values

    if spoiled == "loss":
        runner.model.bbox_head.loss_intersection.register_forward_hook(lambda *io: spoil(io[-1]))
    else:
        runner.model.backbone.conv1.weight.register_hook(spoil)
    with pytest.raises(InputError, match=f"step 4; not finite: {named}"):
        runner.train()
    assert runner.last_checkpoint().name == "iter_2.pth"
    assert not (tmp_path / "run/iter_4.pth").exists()


def test_our_train_killed_while_saving_goes_on_where_it_was(o2dnet, scenes, tmp_path, monkeypatch):
    command = ["train", scenes, "--model", START, "--steps", str(STEPS), "--out", tmp_path]
    program = (
        "import kill_while_saving, o2dnet_mmrotate.workflows.training.job as job;"
        "job.SAVE_SECONDS = 0; import o2dnet_mmrotate.__main__"
    )
    done = subprocess.run([sys.executable, "-c", program, *command], env=WITH_TESTS)
    assert done.returncode == -9 and not (tmp_path / "model.pth").exists()
    assert "other data or options" in o2dnet(*command, "--seed", 1, fails=True).err
    image = next(scenes.glob("train/images/*.png"))
    whole, pixels = image.read_bytes(), read_image(image)
    write_image(image, pixels[::-1].copy())
    assert "other data or options" in o2dnet(*command, fails=True).err
    image.write_bytes(whole)

    seen, before_step = [], budget.BudgetHook.before_train_iter

    def watch(hook, runner, **batch):
        saved = {"optimizer": runner.optim_wrapper.state_dict()}
        seen.append((adam_steps(saved) + 1, runner.optim_wrapper.param_groups[0]["lr"]))
        before_step(hook, runner, **batch)

    monkeypatch.setattr(budget.BudgetHook, "before_train_iter", watch)
    assert "going on with the unfinished run" in o2dnet(*command).err
    wrapper = Config.fromfile(tmp_path / "config.py").optim_wrapper
    rate = wrapper.optimizer.lr * wrapper.paramwise_cfg.backbone_lr_mult
    assert seen == [
        (step, pytest.approx(rate * step / 30 * (1 - (step - 1) / STEPS)))
        for step in range(2, STEPS + 1)
    ]
    assert Detector.load(tmp_path / "model.pth").classes == ("car", "barge", "roof")


def test_what_is_left_of_the_schedule_is_spread_over_the_time_given(monkeypatch):
    monkeypatch.setattr(budget.time, "monotonic", iter([100, 130, 160]).__next__)
    share = budget.time_budget(deadline=160)
    assert [share(step, 0.4) for step in range(3)] == pytest.approx([0.4, 0.7, 1])


def test_our_train_repeats_exactly_for_a_number_of_steps(o2dnet, scenes, tmp_path):
    for name, seed in dict(a=3, b=3, c=4).items():
        options = ("--steps", 3, "--seed", seed, "--no-pretrained")
        o2dnet("train", scenes, "--out", tmp_path / name, *options)
    a, b, c = (tmp_path / name / "model.pth" for name in "abc")
    assert weights_equal(a, b) and not weights_equal(a, c)
