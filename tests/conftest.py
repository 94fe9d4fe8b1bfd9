import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import ROOT, Outcome
from hypothesis import settings

from o2dnet_mmrotate.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("fuzz", deadline=None, max_examples=3000, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("O2DNET_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real data; set O2DNET_DATA")
    return folder


@pytest.fixture
def o2dnet(capsys):
    """Runs a command as the shell would, in this process."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (status != 0) == fails, out + err
        return Outcome(out, err, json.loads(out) if "--json" in arguments and not fails else None)

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The README's first command, run once. Other tests use its model and scenes."""
    folder = tmp_path_factory.mktemp("demo")
    done = subprocess.run(["o2dnet", "demo"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(
        said=done.stdout + done.stderr,
        folder=folder / "demo",
        model=folder / "demo" / "demo.pth",
        scenes=folder / "demo" / "generated_scenes",
    )


QUICK_FOLDERS = {"core", "formats", "rasters", "reports", "sampling", "scenes", "scoring"}


def pytest_configure(config):
    if config.getoption("numprocesses"):  # the workers share the cores
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # Each model that a fixture trains is trained by one worker alone.
        group = "demo" if "demo" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
        slow = {"real_data", "demo"} & {*item.fixturenames}
        if item.path.parent.name in QUICK_FOLDERS and not slow:
            item.add_marker(pytest.mark.quick)
