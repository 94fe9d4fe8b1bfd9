"""Which files are labels, of which images, and in which split."""

import json
import re
import shlex
from pathlib import PurePosixPath

import pytest
from helpers import write_files
from hypothesis import given
from hypothesis import strategies as st
from label_files import DOTA_ROW, IMAGE, YOLO_ROW, coco, counts, read, tags, xml

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.formats.discovery.folders import unique_names
from o2dnet_mmrotate.formats.reading import read_labelled_set

OTHER_IMAGE = (101, 50)
TWO = f"{DOTA_ROW}\n{DOTA_ROW}"
ORIENTED = xml(tags("robndbox", cx=30, cy=30, w=20, h=9, angle=1))
WRONG = xml(name="wrong")


def hrsc(count):
    ship = tags("HRSC_Object", mbox_cx=30, mbox_cy=30, mbox_w=20, mbox_h=9, mbox_ang=1)
    return f"<HRSC_Image><Annotated>{count}</Annotated>{ship * count}</HRSC_Image>"


def each(pattern, names, content):
    return {pattern.format(name): content for name in names.split()}


def ssdd(variant, content):
    files = {}
    for part, names in {"": "1 2 9", "_train": "2", "_test": "1 9", "_test_inshore": "1"}.items():
        files |= each(f"{variant}/voc_style/JPEGImages{part}/{{}}.jpg", names, IMAGE)
        files |= each(f"{variant}/voc_style/Annotations{part}/{{}}.xml", names, content)
    return files | each(f"{variant}/voc_style/JPEGImages_RBox_GT/{{}}.jpg", "1 2 9", OTHER_IMAGE)


def yolo(*stems):
    """Each stem is a path with {} for ``images`` or ``labels``."""
    images = {f"{stem.format('images')}.png": IMAGE for stem in stems}
    return images | {f"{stem.format('labels')}.txt": YOLO_ROW for stem in stems}


LAYOUTS = {
    "voc": (
        each("JPEGImages/{}.jpg", "a b c d", IMAGE)
        | each("Annotations/{}.xml", "a b c d", xml())
        | {
            "ImageSets/Main/trainval.txt": "a\r\nb\r\n",
            "ImageSets/Main/val.txt": "b",
            "ImageSets/Main/test.txt": "c",
            "ImageSets/Main/ship_train.txt": "a  1\nc -1",
            "ImageSets/Segmentation/train.txt": "c",
            "SegmentationClass/a.png": IMAGE,
        },
        {"train/a": 1, "val/b": 1, "test/c": 1},
    ),
    "two years of voc": (
        each("VOC{}/JPEGImages/a.jpg", "2007 2012", IMAGE)
        | each("VOC{}/Annotations/a.xml", "2007 2012", xml())
        | {"VOC2007/ImageSets/Main/test.txt": "a", "VOC2012/ImageSets/Main/train.txt": "a"},
        {"train/a": 1, "test/a": 1},
    ),
    "a list of test images alone": (
        each("{}.png", "a b", IMAGE) | each("{}.txt", "a b", DOTA_ROW) | {"test.txt": "./b.png"},
        {"train/a": 1, "test/b": 1},
    ),
    "lists beside folders that restart their numbers": (
        each("{}/1.png", "train test", IMAGE)
        | each("{}/1.txt", "train test", DOTA_ROW)
        | {"train.txt": "1"},
        {"train/1": 1, "test/1": 1},
    ),
    "a folder with more than its image set": (
        each("Train/{}.png", "a b", IMAGE)
        | each("Train/{}.xml", "a b", xml())
        | {"ImageSets/trainval.txt": "a"},
        {"train/a": 1},
    ),
    "lists that overlap": (
        each("{}.png", "a b", IMAGE)
        | each("{}.txt", "a b", DOTA_ROW)
        | {"train.txt": "a\nb", "test.txt": "b"},
        {"train/a": 1, "test/b": 1},
    ),
    "lists of labels with no images": (
        each("Annotations/{}.xml", "a b", xml())
        | {"ImageSets/train.txt": "a", "ImageSets/test.txt": "b"},
        {"train/a": 1, "test/b": 1},
    ),
    "hrsc2016": (
        each("FullDataSet/AllImages/{}.bmp", "1 2 3 4", IMAGE)
        | each("FullDataSet/Annotations/{}.xml", "1 2 3", hrsc(1))
        | each("FullDataSet/{}/1.png", "LandMask Segmentations", IMAGE)
        | {"FullDataSet/Annotations/4.xml": hrsc(0)}
        | each("Train/AllImages/{}.bmp", "1 2", IMAGE)
        | each("Train/Annotations/{}.xml", "1 2", hrsc(1))
        | {
            "Test/AllImages/3.bmp": IMAGE,
            "Test/Annotations/3.xml": hrsc(1),
            "Train/Segmentations/1.png": IMAGE,
            "Train/sysdata.xml": "<HRSC_SysData/>",
        }
        | {
            "ImageSets/train.txt": "1",
            "ImageSets/val.txt": "2",
            "ImageSets/trainval.txt": "1\n2",
            "ImageSets/test.txt": "3",
        },
        {"train/1": 1, "val/2": 1, "test/3": 1},
    ),
    "dior-r": (
        each("JPEGImages-trainval/{}.jpg", "1 2", IMAGE)
        | {"JPEGImages-test/3.jpg": IMAGE}
        | each("Annotations/Oriented Bounding Boxes/{}.xml", "1 2 3", ORIENTED)
        | each("Annotations/Horizontal Bounding Boxes/{}.xml", "1 2 3", WRONG)
        | {
            "ImageSets/Main/train.txt": "1",
            "ImageSets/Main/val.txt": "2",
            "ImageSets/Main/test.txt": "3",
        },
        {"train/1": 1, "val/2": 1, "test/3": 1},
    ),
    "fair1m": (
        each(
            "{}/1.tif", "train/part1/images train/part2/images validation/images test/images", IMAGE
        )
        | each("{}/labelXml/1.xml", "train/part1 train/part2 validation", ORIENTED),
        {"train/part1-1": 1, "train/part2-1": 1, "val/1": 1, "test/1": None},
    ),
    "dronevehicle": (
        each("train/{}/1.jpg", "trainimg trainimgr", IMAGE)
        | {"val/valimg/1.jpg": IMAGE, "val/vallabel/1.xml": ORIENTED}
        | {"train/trainlabel/1.xml": ORIENTED, "train/trainlabelr/1.xml": "<annotation/>"},
        {"train/trainimg-1": 1, "train/trainimgr-1": 0, "val/1": 1},
    ),
    "dota v2.0": (
        {
            "train/images/P1.png": IMAGE,
            "test-dev/images/P2.png": IMAGE,
            "train/labelTxt-v2.0/DOTA-v2.0_train/P1.txt": TWO,
            "train/labelTxt-v2.0/DOTA-v2.0_train_hbb/P1.txt": DOTA_ROW,
            "test-dev/test-dev_info.json": json.dumps(dict(images=[], categories=[])),
        }
        | each("{}.txt", "train/meta/P1 test-dev/meta/P2", "acquisition dates:None\ngsd:0.8"),
        {"train/P1": 2, "test/P2": None},
    ),
    "all of ssdd": (
        ssdd("RBox_SSDD", ORIENTED)
        | ssdd("BBox_SSDD", WRONG)
        | ssdd("PSeg_SSDD", WRONG)
        | ssdd("BBox_RBox_PSeg_SSDD", WRONG)
        | {
            "BBox_SSDD/coco_style/images/train/2.jpg": IMAGE,
            "BBox_SSDD/coco_style/annotations/train.json": coco(["2.jpg"]),
            "plot.png": IMAGE,
        }
        | each("RBox_SSDD/voc_style/ImageSets/Main/{}.txt", "test test_inshore", "1\n9")
        | {"RBox_SSDD/voc_style/ImageSets/Main/train.txt": "2"},
        {"train/2": 1, "test/1": 1, "test/9": 1},
    ),
    "ssdd as coco": (
        each("images/test/{}.jpg", "1 9", IMAGE)
        | {"images/test_inshore/1.jpg": IMAGE}
        | {
            "annotations/test.json": coco(["1.jpg", "9.jpg"]),
            "annotations/test_inshore.json": coco(["1.jpg"]),
        },
        {"test/1": 1, "test/9": 1},
    ),
    "coco's download": (
        {"train2017/a.png": IMAGE, "test2017/b.png": IMAGE}
        | {
            "annotations/instances_train2017.json": coco(),
            "annotations/person_keypoints_train2017.json": coco(bbox=[1, 1, 5, 5]),
        },
        {"train/a": 1},
    ),
    "coco with folders and suffixes": (
        each("images/{}", "x/a.png y/a.png y/a.jpg", IMAGE)
        | {"x.json": coco(["x/a.png", "y\\a.png", "y/a.jpg"])},
        {"train/x-a": 1, "train/y-a-jpg": 1, "train/y-a-png": 1},
    ),
    "coco with the images of one split": (
        {"val/a.png": IMAGE, "train.json": coco(bbox=[1, 1, 0, 0]), "val.json": coco()},
        {"train/a": 0, "val/a": 1},
    ),
    "one stem in folders of the same names": (
        each("{}/a.png", "01/02 02/01 港 湾", IMAGE)
        | each("{}/a.txt", "01/02 港", DOTA_ROW)
        | each("{}/a.txt", "02/01 湾", TWO),
        {"train/01-02-a": 1, "train/02-01-a": 2, "train/港-a": 1, "train/湾-a": 2},
    ),
    "no label crosses to the next folder": (
        each("{}.png", "x/images/a y/images/b y/images/c", IMAGE)
        | each("{}.txt", "x/ann/a x/ann/c y/ann/b", DOTA_ROW),
        {"train/a": 1, "train/b": 1, "train/y-images-c": None, "train/x-ann-c": 1},
    ),
    "names that differ a little": (
        each("images/{}.png", "a B c d_e", IMAGE)
        | each("labels/{}.txt", "3fa9c1d0-a b c.png 0123abcd__d%20e", YOLO_ROW),
        {"train/a": 1, "train/B": 1, "train/c": 1, "train/d_e": 1},
    ),
    "more yolo labels than images": (yolo("{}/a") | {"labels/b.txt": YOLO_ROW}, {"train/a": 1}),
    "an empty yolo split": (
        yolo("{}/train/a") | each("images/val/{}.png", "b c", IMAGE) | {"labels/val/b.txt": ""},
        {"train/a": 1, "val/b": 0, "val/c": 0},
    ),
    "cvat's darknet": (
        {
            "obj_train_data/a.png": IMAGE,
            "obj_train_data/a.txt": YOLO_ROW,
            "obj.names": "ship",
            "obj.data": "classes = 1",
            "train.txt": "data/obj_train_data/a.png",
        },
        {"train/a": 1},
    ),
    "strays beside coco": (
        {
            "a.png": IMAGE,
            "x.json": coco(),
            "a.txt": "looked at on 3 May",
            "a.xml": "<metadata/>",
            "old.geojson": "{",
            "notes.json": "{}",
        },
        {"train/a": 1},
    ),
    "an empty file beside coco": (
        {"a.png": IMAGE, "x.json": coco(), "labels/a.txt": ""},
        {"train/a": 1},
    ),
    "a stray yaml": (
        {"images/a.png": IMAGE, "x.json": coco(), "data.yaml": "names: [wrong]\ntrain: images"},
        {"train/a": 1},
    ),
}

YAMLS = {
    "path before the yaml's folder": (
        "path: v2\ntrain: images/train",
        yolo("{}/train/old", "v2/{}/train/a"),
        {"train/a": 1},
    ),
    "a path under datasets": (
        "path: set\ntrain: images/train",
        yolo("../datasets/set/{}/train/a"),
        {"train/a": 1},
    ),
    "a list of sets": (
        "train: [images, ../more/images]",
        yolo("{}/a", "../more/{}/b"),
        {"train/a": 1, "train/b": 1},
    ),
    "validation and nulls": (
        "train: images/x\nvalidation: images/y\ntest:  # none",
        yolo("{}/x/a", "{}/y/b"),
        {"train/a": 1, "val/b": 1},
    ),
    "cvat's subsets": (
        "path: .\nTrain: Train.txt\nValidation: Validation.txt",
        yolo("{}/Train/a", "{}/Validation/b")
        | {
            "Train.txt": "data/images/Train/a.png",
            "Validation.txt": "data/images/Validation/b.png",
        },
        {"train/a": 1, "val/b": 1},
    ),
    "lists that leave some out": (
        "train: one.txt\nval: images/b.png",
        yolo("{}/a", "{}/b", "{}/c")
        | {"one.txt": "./images/a.png\n./images/d.png", "images/d.png": IMAGE},
        {"train/a": 1, "train/d": 0, "val/b": 1},
    ),
    "val for train": ("train: images\nval: images", yolo("{}/a"), {"train/a": 1}),
    "val for test": (
        "train: images/x\nval: images/y\ntest: images/y",
        yolo("{}/x/a", "{}/y/b"),
        {"train/a": 1, "val/b": 1, "test/b": 1},
    ),
    "val within train": (
        "train: images\nval: images/y",
        yolo("{}/x/a", "{}/y/b"),
        {"train/a": 1, "val/b": 1},
    ),
    "no val in a roboflow export": (
        "train: ../train/images\nval: ../valid/images",
        yolo("train/{}/a"),
        {"train/a": 1},
    ),
    "yolov5-obb": (
        "path: ../gone\ntrain: train/images",
        {"train/images/a.png": IMAGE, "train/labelTxt/a.txt": TWO},
        {"train/a": 2},
    ),
    "ultralytics' dota": (
        "train: images/train",
        yolo("{}/train/a") | {"labels/train_original/a.txt": TWO},
        {"train/a": 1},
    ),
    "a pose set": (
        "train: images\nkpt_shape: [2, 2]",
        yolo("{}/a") | {"labels/a.txt": "0 .3 .6 .4 .4 .3 .6 .3 .6"},
        {"train/a": 1},
    ),
    "a download": (
        "train: images\ndownload: |\n  raise SystemExit(3)",
        yolo("{}/a"),
        {"train/a": 1},
    ),
}


def assert_accounted_for(data, root):
    listed = [place for places in data.account.listed.values() for place in places]
    for file in (path for path in root.rglob("*") if path.is_file()):
        assert file in data.account.used or str(file) in listed, file


@pytest.mark.parametrize("case", LAYOUTS)
def test_each_image_is_read_once_in_its_split(tmp_path, case):
    files, expected = LAYOUTS[case]
    data = read(tmp_path, files)
    assert counts(data) == expected and data.classes in (("ship",), ("0",))
    assert_accounted_for(data, tmp_path)


@pytest.mark.parametrize("given", ["", "data.yaml"], ids=["folder", "file"])
@pytest.mark.parametrize("case", YAMLS)
def test_every_form_of_yaml_is_followed(tmp_path, monkeypatch, case, given):
    text, files, expected = YAMLS[case]
    (tmp_path / "proj").mkdir()
    monkeypatch.chdir(
        write_files(tmp_path / "proj", {**files, "data.yaml": f"names: [ship]\n{text}"})
    )
    for root in (".", "../proj", tmp_path / "proj"):
        data = read_labelled_set(f"{root}/{given}")
        assert (counts(data), data.classes) == (expected, ("ship",))


def test_yolos_classes_come_from_nc_or_from_the_nearest_list(tmp_path):
    assert read(tmp_path / "a", yolo("{}/a") | {"x.yml": "nc: 2\ntrain: images"}).classes == (
        "0",
        "1",
    )
    lists = {"train/_darknet.labels": "ship\ntug", "val/labels/classes.txt": "tug\nship"}
    data = read(tmp_path / "b", yolo("train/{}/a", "val/{}/b") | lists)
    assert [data.classes[sample.labels.labels[0]] for sample in data.samples()] == ["ship", "tug"]


STOPS = {
    "labels astray": (
        yolo("{}/a") | {"images/b.png": IMAGE, "labels/b copy.txt": YOLO_ROW},
        r"match no image \(.*b copy\.txt\).*background \(.*b\.png\)",
    ),
    "labels in the wrong split": (
        yolo("{}/train/a", "{}/val/b")
        | {"images/val/c.png": IMAGE, "labels/train/c.txt": YOLO_ROW},
        "match no image",
    ),
    "a mistyped folder in a list": (
        yolo("train/{}/a") | {"x.yaml": "nc: 1\ntrain: [train/images, ../typo/train/images]"},
        "typo/train/images does not exist",
    ),
    "a mistyped split": (
        yolo("{}/train/a", "{}/val/b") | {"x.yaml": "nc: 1\ntrain: images/train\nval: images/vall"},
        "images/vall does not exist",
    ),
    "a mistyped train": (yolo("{}/a") | {"x.yaml": "nc: 1\ntrain: imgs"}, "none of its train"),
    "a cut-off split": (
        {"train/a.png": IMAGE, "train.json": coco(), "val.json": coco()[:-9]},
        r"val\.json:1: not valid JSON",
    ),
    "a damaged file among labels": (
        yolo("{}/a") | {"images/b.png": IMAGE, "labels/b.txt": "ship"},
        r"b\.txt:1: expected a number",
    ),
    "either image": (
        each("{}/a.png", "day night", IMAGE) | {"labels/a.txt": DOTA_ROW},
        "could be .*day.* or .*night",
    ),
    "yolo with no images": ({"a.txt": YOLO_ROW}, "has no images"),
}


@pytest.mark.parametrize("case", STOPS)
def test_what_would_mislead_stops(tmp_path, case):
    files, message = STOPS[case]
    with pytest.raises(InputError, match=message):
        read(tmp_path, files)


@pytest.mark.parametrize(
    "rivals",
    [
        {"a.txt": DOTA_ROW, "a.xml": WRONG},
        {"Annotations/a.xml": xml(), "Annotations 2/a.xml": WRONG},
        {"a.xml": xml(), "fixed/a.xml": WRONG},
        {"x.json": coco(), "a.xml": WRONG},
        {"bbox/a.xml": xml(), "bbox/b.xml": xml(), "a.xml": WRONG},
        {"x.json": coco(["a.png", "b.png"]), "labels/a.txt": DOTA_ROW.replace("ship", "wrong")},
    ],
)
def test_where_two_sets_fit_the_message_has_the_options_that_choose(tmp_path, rivals):
    with pytest.raises(InputError) as error:
        read(tmp_path, {"a.png": IMAGE, "b.png": IMAGE, **rivals})
    options = re.findall(r"--labels ('.*?'|\S+)", str(error.value))
    chosen = [read_labelled_set(tmp_path, label_folder=shlex.split(text)[0]) for text in options]
    assert sorted(data.classes for data in chosen) == [("ship",), ("wrong",)]


def test_yolo_images_whose_labels_were_not_chosen_are_not_background(tmp_path):
    data = read(tmp_path, yolo("day/{}/a", "night/{}/b"), label_folder="day")
    assert counts(data) == {"train/a": 1, "train/b": None}


def detected(folder, files):
    """Results, with the twins that mark them as detect's."""
    return {
        f"{folder}{where}{name}": text * (not where)
        for name, text in files.items()
        for where in ("", ".detect/written/")
    }


def test_results_in_a_folder_of_the_data_are_read_only_when_asked_for(tmp_path):
    results = detected("found/", {"a.txt": TWO, "b.txt": TWO, "classes.txt": "tug\nship"})
    results |= {"found/detections.coco.json": coco(), "found/a.detections.png": IMAGE}
    data = read(tmp_path, {"a.png": IMAGE, "b.png": IMAGE, "a.xml": xml(), **results})
    assert (counts(data), data.classes) == ({"train/a": 1, "train/b": None}, ("ship",))
    assert "results of detect" in data.problems[0] and "found/a.txt" in data.problems[0]
    (tmp_path / "found/detections.coco.json").unlink()
    for asked in (
        read_labelled_set(tmp_path, label_folder="found"),
        read_labelled_set(tmp_path / "found"),
    ):
        assert counts(asked) == {"train/a": 2, "train/b": 2}


def test_results_beside_their_images_are_labels_unless_they_would_displace_real_ones(tmp_path):
    files = {"a.png": IMAGE, "b.png": IMAGE, "a.txt": DOTA_ROW} | detected("", {"b.txt": TWO})
    assert counts(read(tmp_path / "one", files)) == {"train/a": 1, "train/b": 2}
    files = {"a.png": IMAGE, "b.png": IMAGE, "x.json": coco()} | detected(
        "", {"a.txt": TWO, "b.txt": TWO}
    )
    assert counts(read(tmp_path / "two", files)) == {"train/a": 1}
    files = {"a.png": IMAGE, "a.xml": WRONG} | detected("", {"a.txt": TWO, "classes.txt": "ship"})
    assert read(tmp_path / "three", files).classes == ("wrong",)


def test_results_in_several_formats_are_read_once(tmp_path):
    files = {"a.png": IMAGE, "detections.coco.json": coco()} | detected(
        "", {"a.txt": TWO, "a.csv": "class"}
    )
    assert counts(read(tmp_path, files)) == {"train/a": 2}


PARTS = st.sampled_from(["a", "b", "a-b", "a-1", "a-png"])


@given(
    st.sets(
        st.tuples(
            st.lists(PARTS, min_size=1, max_size=3).map("/".join), st.sampled_from([".png", ".jpg"])
        ),
        max_size=12,
    )
)
def test_no_two_files_share_a_name(files):
    names = unique_names([PurePosixPath("/root", *["".join(file)]) for file in sorted(files)])
    assert len({*names}) == len(files) and not any("/" in name for name in names)
