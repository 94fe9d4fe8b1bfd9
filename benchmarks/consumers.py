"""Whether the programs that read each format accept all that ``o2dnet convert`` writes.

./run python benchmarks/consumers.py DATA...

Ultralytics and LabelMe are checked where they are installed.
"""

import contextlib
import io
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.formats.records import LabelledSet
from o2dnet_mmrotate.workflows.convert import convert


def ultralytics(folder: Path, data: LabelledSet) -> Iterator[int]:
    from ultralytics.data import YOLODataset, utils

    utils.check_font = lambda _: None  # it would download one
    description = utils.check_det_dataset(folder / "data.yaml", autodownload=False)
    for split in data.splits:
        if any(sample.labels for sample in data.splits[split]):
            dataset = YOLODataset(description[split], data=description, task="obb", augment=False)
            yield from (len(labels["cls"]) for labels in dataset.labels)


def pycocotools(folder: Path, data: LabelledSet) -> Iterator[int]:
    from pycocotools.coco import COCO

    for path in folder.glob("annotations/*.json"):
        api = COCO(path)
        for annotations in api.imgToAnns.values():
            yield len([api.annToRLE(annotation) for annotation in annotations])


def mmrotate(folder: Path, data: LabelledSet) -> Iterator[int]:
    from mmrotate.datasets import DOTADataset

    classes = [name.replace(" ", "-") for name in data.classes]
    for labels in folder.glob("*/labelTxt"):
        dataset = DOTADataset(
            ann_file=str(labels),
            data_prefix={"img_path": ""},
            metainfo={"classes": classes},
            test_mode=True,
        )
        yield from (len(dataset.get_data_info(index)["instances"]) for index in range(len(dataset)))


def labelme(folder: Path, data: LabelledSet) -> Iterator[int]:
    from labelme import LabelFile

    return (len(LabelFile(str(path)).shapes) for path in folder.glob("*/*.json"))


CONSUMERS = {"yolo": ultralytics, "coco": pycocotools, "dota": mmrotate, "labelme": labelme}


def main(paths: list[str]) -> None:
    """Compares what each consumer loads with what our own reader finds in the copy."""
    refused = False
    for path in paths:
        for target, consumer in CONSUMERS.items():
            if not find_spec(consumer.__name__):
                print(f"{consumer.__name__} is not installed")
                continue
            with tempfile.TemporaryDirectory() as name:
                convert(read_labelled_set(path), target, folder := Path(name, "copy"))
                copy = read_labelled_set(folder)
                written = [len(sample.labels) for sample in copy.samples() if sample.labels]
                with contextlib.redirect_stdout(io.StringIO()):
                    loaded = [count for count in consumer(folder, copy) if count]
            print(
                f"{path}: {consumer.__name__} loads {len(loaded):,} of {len(written):,} images "
                f"with objects, and {sum(loaded):,} of {sum(written):,} objects",
                flush=True,
            )
            refused |= len(loaded) != len(written)
    sys.exit(refused)


if __name__ == "__main__":
    main(sys.argv[1:])
