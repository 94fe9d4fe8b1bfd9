"""Time detection by the command and from Python, on one image and on thousands.

./run python benchmarks/detecting.py SSDD [IMAGES]    # 2,320 by default
"""

import statistics
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import cv2
from timing import measured

from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.rasters.video import writing_video

START = "import sys, pathlib, o2dnet_mmrotate as o; d = o.Detector.load('ships-sar'); "
PROGRAMS = {
    "detect_each": "all(found is not None for found in d.detect_each(sys.argv[1]))",
    "detect in a loop": "[d.detect(path) for path in pathlib.Path(sys.argv[1]).iterdir()]",
}
FRAMES, FRAME_WH = 250, (1280, 720)


def linked_set(source: Path, count: int, target: Path) -> Path:
    for folder in ("images", "labelTxt"):
        (target / folder).mkdir(parents=True)
        files = sorted(source.glob(f"*/{folder}/*"), key=lambda path: path.name)
        for number, file in enumerate(islice(cycle(files), count)):
            (target / folder / f"{number:05}{file.suffix}").symlink_to(file.resolve())
    return target


def commands(data: Path, out: Path) -> dict[str, tuple]:
    images = data / "images"
    return {
        "o2dnet detect": ("o2dnet", "detect", "ships-sar", images, "--out", out),
        **{name: (sys.executable, "-c", START + code, images) for name, code in PROGRAMS.items()},
        "o2dnet evaluate": ("o2dnet", "evaluate", "ships-sar", data),
    }


def main(source: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one, many = (linked_set(source, size, folder / f"set{size}") for size in (1, count))
        cold = [commands(one, folder / f"out{run}") for run in range(5)]
        print(f"| | One image | {count:,} images |")
        for title, command in commands(many, folder / "out").items():
            seconds = statistics.median(measured(*run[title])[0] for run in cold)
            print(
                "| {} | {:.2f} s | {:.1f} s, {:.0f} MB |".format(
                    title, seconds, *measured(*command)
                )
            )
        with writing_video(video := folder / "video.mp4", 25) as write:
            for image in islice(cycle((many / "images").iterdir()), FRAMES):
                write(cv2.resize(read_image(image), FRAME_WH))
        for title, command in {
            "o2dnet detect": ("o2dnet", "detect", "ships-sar", video, "--out", folder / "drawn"),
            "detect_each": (sys.executable, "-c", START + PROGRAMS["detect_each"], video),
        }.items():
            seconds, megabytes = measured(*command)
            print(
                f"{title}, 720p video: {FRAMES / seconds:.1f} frames a second, {megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 2320)
