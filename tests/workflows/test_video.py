"""Detection in videos."""

import csv
import struct
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from imagery import radar, write_video
from PIL import Image

from o2dnet_mmrotate import Detector, InputError
from o2dnet_mmrotate.rasters.video import Video, writing_video
from o2dnet_mmrotate.reports.lettering import class_colour

FRAMES = [radar((160, 96), (50 + 15 * n, 56), seed=n) for n in range(4)]


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.MP4", "mp4v"), ("a.avi", "MJPG"), ("a.mkv", "FFV1")]
)
def test_each_frame_gives_rows_and_is_drawn(o2dnet, tmp_path, name, codec):
    video = write_video(tmp_path / name, [FRAMES[0] * 0, *FRAMES], codec)
    command = ("detect", "ships-sar", tmp_path, "--out", tmp_path)
    assert "4 objects in 5 frames" in o2dnet(*command).out
    rows = rows_of(tmp_path / "a.csv")
    assert [(row["frame"], float(row["seconds"])) for row in rows] == [
        (str(n), n / 5) for n in range(1, 5)
    ]
    centres = [np.mean([float(row[f"x{n}"]) for n in "1234"]) for row in rows]
    assert centres == pytest.approx([50, 65, 80, 95], abs=3)

    drawn = Video(tmp_path / "a.detections.mp4")
    frames = [frame.pixels.astype(int) for frame in drawn.frames()]
    assert drawn.rate == 5 and [frame.shape for frame in frames] == [(96, 160, 3)] * 5
    assert np.argmax(class_colour(0)) == 1
    green = [(frame[..., 1] - frame[..., 0] > 40)[30:].sum() for frame in frames]
    assert green[0] == 0 and min(green[1:]) > 50
    assert "(1 finished before)" in o2dnet(*command).out
    write_video(video, FRAMES[:2], codec)
    assert "2 objects in 2 frames" in o2dnet(*command).out


def test_frames_are_rgb_and_turned_as_a_player_shows_them(tmp_path):
    frame = np.zeros((32, 64, 3), np.uint8)
    frame[:16, :16, 0] = 255
    data = bytearray(write_video(tmp_path / "a.mp4", [frame]).read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)  # a phone, upright
    (tmp_path / "a.mp4").write_bytes(data)
    ((pixels, _, _),) = Video(tmp_path / "a.mp4").frames()
    np.testing.assert_allclose(pixels[8, 24], [255, 0, 0], atol=8)
    assert pixels.shape == (64, 32, 3)


def test_a_frame_with_no_time_follows_the_one_before(tmp_path):
    frames = Video(write_video(tmp_path / "a.mpg", FRAMES * 3, "PIM1", rate=25)).frames()
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(12) / 25)


def test_a_cut_off_video_keeps_its_results_and_fails(o2dnet, tmp_path):
    video = write_video(tmp_path / "a.avi", FRAMES * 3, "MJPG")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    error = o2dnet("detect", "ships-sar", video, "--out", tmp_path / "out", fails=True).err
    assert "a.avi: is cut off or damaged after" in error and "of its 12 frames" in error
    assert 3 <= len(rows_of(tmp_path / "out/a.csv")) <= 6
    seen = []
    with pytest.raises(InputError, match="cut off"):
        seen.extend(found.frame for found in Detector.load("ships-sar").detect_each(video))
    assert seen[:3] == [0, 1, 2]


def test_videos_beside_images_are_named_apart_and_bad_ones_stop_nothing(o2dnet, tmp_path):
    video, out = write_video(tmp_path / "in/a.mp4", FRAMES), tmp_path / "out"
    Image.fromarray(FRAMES[0]).save(tmp_path / "in/a.png")
    (bad := tmp_path / "b.mov").write_text("not a video")
    said = o2dnet("detect", "ships-sar", video.parent, "--out", out)
    assert "1 images" in said.out and "passed over unless they are named: 1" in said.err
    command = ("detect", "ships-sar", bad, video, video.parent, "--out", out, "--format")
    error = o2dnet(*command, "csv", fails=True).err
    assert "b.mov: not a video" in error and "passed over" not in error
    assert sorted(len(rows_of(path)) for path in out.glob("*.csv")) == [1, 4]
    assert not list(out.glob("*.mp4"))
    assert "no --format but csv and picture" in o2dnet(*command, "dota", fails=True).err


def test_odd_sides_are_kept_and_a_write_that_fails_is_an_error(tmp_path, monkeypatch):
    with writing_video(tmp_path / "a.mp4", 5) as write:
        write(np.zeros((33, 65, 3), np.uint8))
    assert next(Video(tmp_path / "a.mp4").frames()).pixels.shape == (34, 66, 3)

    monkeypatch.setattr(cv2, "VideoWriter", Mock())  # takes frames, and writes nothing
    with (
        pytest.raises(OSError, match="not be written"),
        writing_video(tmp_path / "b.mp4", 5) as write,
    ):
        write(np.zeros((32, 64, 3), np.uint8))
