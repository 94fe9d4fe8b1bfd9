"""As on Windows, where a file that is open can be neither replaced nor deleted."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import STORED, UTM
from imagery import radar, write_raster, write_video

from o2dnet_mmrotate.core import files
from o2dnet_mmrotate.workflows.synthetic import write_generated_set

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds open files in /proc")


def open_files():
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            yield Path(os.readlink(f"/proc/self/fd/{name}"))


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    def guarded(change, count):
        def run(*paths, **options):
            own = [Path(path).resolve() for path in paths[:count] if not options.get("dir_fd")]
            is_open = any(held.is_relative_to(path) for held in open_files() for path in own)
            if is_open or (len(own) == 2 and own[1].is_dir()):
                raise PermissionError(13, "Access is denied", str(paths[0]))
            return change(*paths, **options)

        return run

    monkeypatch.setattr(os, "replace", guarded(os.replace, 2))
    monkeypatch.setattr(Path, "unlink", guarded(Path.unlink, 1))
    monkeypatch.setattr(files, "RETRY_SECONDS", (0.001, 0.001))


def test_a_file_that_is_let_go_in_time_is_replaced(tmp_path, monkeypatch):
    files.write_text(path := tmp_path / "a.txt", "old")
    with path.open() as held:
        monkeypatch.setattr(files.time, "sleep", lambda _: held.close())
        files.write_text(path, "new")
    assert path.read_text() == "new"


def test_a_file_that_stays_open_is_named_and_kept(o2dnet, tmp_path):
    files.write_text(path := tmp_path / "a.onnx", "old")
    with path.open():
        error = o2dnet("export", "ships-sar", "--out", path, fails=True).err
    assert f"{path}: is open in another program" in error
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["a.onnx"]


def test_a_batch_goes_past_an_open_result_and_a_rerun_writes_it(o2dnet, tmp_path):
    for name in "ab":
        write_raster(tmp_path / f"in/{name}.tif", radar((128, 96), (60, 50)))
    command = ("detect", "ships-sar", tmp_path / "in", "--out", tmp_path / "out")
    o2dnet(*command)
    a, b = tmp_path / "out/a.csv", tmp_path / "out/b.csv"
    with a.open():
        error = o2dnet(*command, "--min-score", 1, fails=True).err
    assert f"{a}: is open in another program" in error and "close it and run again" in error
    assert "ship" in a.read_text() and "ship" not in b.read_text()
    assert "(1 finished before)" in o2dnet(*command, "--min-score", 1).out
    assert "ship" not in a.read_text()


def test_no_command_holds_what_it_replaces(o2dnet, tmp_path):
    write_generated_set(data := tmp_path / "set", {"train": 3, "val": 1}, size=128)
    model, out = STORED / "format_1/model.onnx", tmp_path / "out"
    formats = [f"--format={kind}" for kind in ("gpkg", "csv", "picture", "task1", "coco", "dota")]
    for count in (1, 2):
        sea = radar((200, 96), *[(50, 50), (140, 50)][:count])
        raster = write_raster(tmp_path / "a.tif", sea, **UTM)
        video = write_video(tmp_path / "b.mp4", [sea] * 2)
        assert (
            f"{count} objects" in o2dnet("detect", "ships-sar", raster, "--out", out, *formats).out
        )
        o2dnet("detect", "ships-sar", video, "--out", out)
        o2dnet("prepare", data, "--out", tmp_path / "tiles", "--size", 96)
        o2dnet("evaluate", model, data, "--report", tmp_path / "report.html")
        (tmp_path / f"copy{count}").mkdir()
        o2dnet("convert", data, "--to", "yolo", "--out", tmp_path / f"copy{count}")
        shutil.rmtree(data)
        write_generated_set(data, {"train": 2, "val": 1}, size=128, seed=count)
    assert not list(tmp_path.glob("tiles/train/images/train002*"))
