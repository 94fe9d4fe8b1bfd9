"""The built package, its configs, and doctor."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT, write_files
from mmengine.config import Config

from o2dnet_mmrotate import InputError
from o2dnet_mmrotate.workflows.doctor import checks, repair, report
from o2dnet_mmrotate.workflows.synthetic import write_generated_set

NO_TRAINING_STACK = """
import sys
from o2dnet_mmrotate.cli.main import TRAINING_STACK, main
sys.modules.update(dict.fromkeys(TRAINING_STACK))
sys.exit(main())
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel's files, away from the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    for name in ("o2dnet_mmrotate", "configs"):
        shutil.copytree(ROOT / name, folder / "source" / name)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE", "model-index.yml"):
        shutil.copy(ROOT / name, folder / "source")
    build = ["-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", "./source"]
    subprocess.run([sys.executable, *build], cwd=folder, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def test_the_wheel_works_without_torch_and_says_how_to_get_it(installed, tmp_path):
    def plain(command, status=0):
        done = subprocess.run(
            [sys.executable, "-c", NO_TRAINING_STACK, *command.split()],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(installed)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    write_generated_set(tmp_path / "set", {"train": 1}, size=128)
    for labels in tmp_path.glob("set/train/labelTxt/*"):
        labels.write_text("9 9 40 9 40 20 9 20 ship 0")
    (tmp_path / "set/classes.txt").unlink(missing_ok=True)
    assert "in 1 images" in plain("detect ships-sar set --out found --format task1")
    assert "map_area" in plain("score set found --json")
    assert "ship" in plain("inspect set")
    plain("convert set --to yolo --out yolo")
    plain("prepare yolo --out tiles --size 64")
    assert "o2dnet doctor --fix" in plain("train set --out model", status=1)
    assert plain("config o2dnet_tiny_dota").startswith(str(installed))
    assert "ablations/o2dnet_hg104_dota_no_drift" in plain("config").split()


def test_a_users_config_inherits_from_a_packaged_one_as_the_manual_says(tmp_path):
    manual = (ROOT / "docs/configs.md").read_text()
    example = manual.split("```python\n")[1].split("```")[0]
    config = Config.fromfile(write_files(tmp_path, {"mine.py": example}) / "mine.py")
    assert config.model.bbox_head.num_classes == 2
    assert config.model.backbone.model_name.startswith("mobilenetv4")


def test_doctor_finds_this_environment_ready(o2dnet):
    said = o2dnet("doctor").out
    assert "Ready to train" in said and importlib.metadata.version("torch") in said


@pytest.fixture
def machine(monkeypatch):
    """A pretend environment: set its distributions, and read what pip was asked to do."""
    versions, installs = {}, []
    modules = {name: need.module for need in checks.NEEDS for name in need.names}

    def run(command, **_):
        held = command[command.index("--constraint") + 1]
        with open(held) as file:
            installs.append((command[command.index(held) + 1 :], file.read().split()))
        return subprocess.CompletedProcess(command, 0)

    for module in (checks, repair, report):
        monkeypatch.setattr(module, "version_of", versions.get)
    monkeypatch.setattr(
        checks, "find_spec", lambda module: module in map(modules.get, versions) or None
    )
    monkeypatch.setattr(repair, "python_says", lambda _: (True, ""))
    monkeypatch.setattr(repair.subprocess, "run", run)
    return versions, installs


UPSTREAM = dict(torch="2.0.1", torchvision="0.15.2", mmengine="0.10.4", mmcv="2.0.1", mmdet="3.1.0")


def test_fix_adds_only_what_is_missing_and_holds_the_rest(machine):
    versions, installs = machine
    versions.update(UPSTREAM, mmrotate="1.0.0rc1", numpy="1.26.4")
    repair.repair(print)
    ((wanted, held),) = installs
    assert wanted == ["timm>=1.0.7", "onnx>=1.14", "openmim"]
    assert {*held} == {f"{name}=={version}" for name, version in versions.items()}


def test_fix_never_unpacks_the_fork_over_upstream(machine):
    versions, installs = machine
    versions.update(UPSTREAM)
    with pytest.raises(InputError, match="mmrotate cannot be added"):
        repair.repair(print)
    assert not installs


def test_doctor_names_an_old_mmrotate_and_its_repair(o2dnet, machine):
    machine[0].update(UPSTREAM, mmrotate="0.3.4")
    said = o2dnet("doctor", fails=True)
    assert "mmrotate 0.3.4" in said.out and "too old" in said.out
    assert "pip uninstall mmrotate" in said.err


@pytest.mark.parametrize("overwritten", [True, False])
def test_doctor_finds_and_repairs_an_overwritten_gpu_runtime(
    o2dnet, machine, monkeypatch, overwritten
):
    versions, installs = machine
    versions.update(UPSTREAM, mmrotate="1.0.0rc1", timm="1.1", onnx="1.20", openmim="0.3.9")
    versions["onnxruntime-gpu"] = "1.20.1"
    providers = "['CPUExecutionProvider']" if overwritten else "['CUDAExecutionProvider']"
    monkeypatch.setattr(checks, "python_says", lambda _: (True, providers))
    assert ("has overwritten" in o2dnet("doctor", fails=overwritten).out) == overwritten
    repair.repair(print)
    reinstall = ["--force-reinstall", "--no-deps", "onnxruntime-gpu==1.20.1"]
    assert [wanted for wanted, _ in installs] == [reinstall] * overwritten


def test_fix_takes_the_forks_mim_without_the_old_pandas_that_it_asks_for(machine):
    versions, installs = machine
    versions.update({need.names[0]: need.pin or "99" for need in checks.NEEDS[:-1]})
    repair.repair(print)
    needs, mim = (wanted for wanted, _ in installs)
    assert "pandas" in needs and mim == ["--no-deps", "onedl-mim==0.5.1", "imaug"]
