"""Each tool's shapes give the right box, or stop with the place and cause."""

import base64
import json

import numpy as np
import pytest
from label_files import (
    BNDBOX,
    CORNERS,
    CVAT_BOX,
    DRAWN,
    FAIR,
    IMAGE,
    MASK,
    PACKED,
    RLE,
    ROW,
    SHIP,
    STUDIO_BOX,
    YOLO_ROW,
    assert_same_box,
    attribute,
    coco,
    counts,
    cvat,
    labelme,
    png,
    read,
    region,
    runs,
    studio,
    tags,
    vertices,
    xml,
)
from PIL import Image

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.core.objects import IGNORED


@pytest.mark.parametrize("case", DRAWN)
def test_every_tools_turned_ship_is_the_same_box(tmp_path, case):
    name, content = DRAWN[case]
    data = read(tmp_path, {"a.png": IMAGE, name: content, "classes.txt": "ship"})
    (sample,) = data.samples()
    assert (data.classes, sample.name, sample.labels.difficulty.tolist()) == (("ship",), "a", [0])
    assert_same_box(sample.labels.corners, SHIP, within=0.5 if "mask" in case else 0.01)


REFUSED = {
    "voc angle": ("a.xml", xml(BNDBOX + "<angle>30</angle>"), "a.xml:2: the box has 'angle'"),
    "voc angle inside": (
        "a.xml",
        xml(BNDBOX.replace("<xmin>", "<theta>1</theta><xmin>")),
        "'theta'",
    ),
    "voc attribute": ("a.xml", xml(BNDBOX + attribute("Angle", 30)), "'Angle'"),
    "voc shape": ("a.xml", xml(BNDBOX + vertices("outline", SHIP)), "<outline> is not a shape"),
    "voc lost vertex": (
        "a.xml",
        xml(vertices("polygon", SHIP).replace("<y4>14</y4>", "")),
        "no <y4>",
    ),
    "fair1m in degrees": (
        "a.xml",
        xml(f"<coordinate>geodegree</coordinate><points>{FAIR}</points>"),
        "'geodegree'",
    ),
    "cvat shape": (
        "x.xml",
        cvat('<spline label="ship"/>'),
        "x.xml:2: shape 1: a <spline> is not read",
    ),
    "cvat runs": (
        "x.xml",
        cvat('<mask label="s" rle="1, 999999999999" left="0" top="0" width="2" height="2"/>'),
        "do not fill",
    ),
    "coco angle": (
        "x.json",
        coco(bbox=[1, 2, 3, 4], angle=0.5),
        "annotation 1: the box has 'angle'",
    ),
    "coco rbox": ("x.json", coco(bbox=[1, 2, 3, 4], rbox=[1, 2, 3, 4, 5]), "'rbox'"),
    "coco runs": ("x.json", coco(segmentation={**RLE, "counts": [1, 2]}), "do not fill"),
    "coco packed runs": ("x.json", coco(segmentation={**PACKED, "size": [5, 10]}), "annotation 1"),
    "coco huge mask": (
        "x.json",
        coco(segmentation=dict(size=[10**6] * 2, counts="0")),
        "a mask has",
    ),
    "studio shape": (
        "x.json",
        studio(region("vectorlabels", vertices=[])),
        "task 5: region 1: a region with",
    ),
    "labelme shape": (
        "a.json",
        labelme(dict(shape_type="arc", points=CORNERS)),
        "'arc' of 4 points",
    ),
    "labelme turn": (
        "a.json",
        labelme(dict(shape_type="rectangle", points=CORNERS[::2], rotation=30)),
        "'rotation'",
    ),
    "labelme turn of four": (
        "a.json",
        labelme(dict(shape_type="rectangle", points=CORNERS, angle=30)),
        "'angle'",
    ),
    "a polygon in pixels": (
        "a.txt",
        "0 33 6 50 19 73 36 67 44 40 24 27 14",
        "a.txt:1: expected at most",
    ),
    "yolo angle": ("a.txt", "0 0.5 0.5 0.5 0.2 37", "a.txt:1: the last column is not a score"),
    "yolo lost number": ("a.txt", YOLO_ROW[:-4], "a.txt:1: expected a class and then"),
    "yolo extra number": ("a.txt", f"{YOLO_ROW}\n{YOLO_ROW} 0.5", "a.txt:2: expected a class"),
    "yolo pose": ("a.txt", "0 0.5 0.5 0.2 0.2 0.4 0.4 2 0.6 0.6 2", "holds keypoints"),
    "dota in shares": (
        "a.txt",
        f"{YOLO_ROW[2:]} ship 0",
        "a.txt:1: the coordinates run from 0 to 1",
    ),
    "another format": ("_annotations.csv", "filename,xmin", "none of the label formats"),
    "another json": ("a.json", '{"objects": []}', "a.json: is in none of the label formats"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_not_understood_stops_and_is_never_read_upright(tmp_path, case):
    name, content, message = REFUSED[case]
    with pytest.raises(InputError) as error:
        read(tmp_path, {"a.png": IMAGE, name: content})
    assert name in str(error.value) and message in str(error.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", xml(tags("point", x=1, y=2))),
        ("x.xml", cvat('<polyline label="ship" points="1,1;5,5;9,1"/>')),
        ("x.json", studio(region("keypointlabels", x=1, y=2, width=0.3))),
    ],
)
def test_points_and_lines_are_counted(tmp_path, name, content):
    data = read(tmp_path, {"a.png": IMAGE, name: content})
    assert counts(data) == {"train/a": 0} and "points and lines left out: 1" in data.problems


def test_an_upright_mask_covers_its_pixels_whole_at_any_resolution(tmp_path):
    mask = np.zeros((25, 50), bool)
    mask[10:20, 5:25] = True
    rle, size = dict(size=[25, 50], counts=runs(mask.T.ravel())), dict(width=100, height=50)
    data = read(tmp_path, {"a.png": IMAGE, "x.json": coco(image=size, segmentation=rle)})
    assert_same_box(next(data.samples()).labels.corners, CORNERS)


def test_cocos_own_crowds_stay_ignored(tmp_path):
    crowd = coco(segmentation=RLE, bbox=[10, 20, 40, 20], iscrowd=1)
    (sample,) = read(tmp_path, {"a.png": IMAGE, "x.json": crowd}).samples()
    assert sample.labels.difficulty.tolist() == [IGNORED]


@pytest.mark.parametrize("root", ["survey", "ship"])
def test_roboflows_root_category_is_no_class(tmp_path, root):
    categories = [
        dict(id=0, name=root, supercategory="none"),
        dict(id=3, name="ship", supercategory=root),
    ]
    data = read(tmp_path, {"a.png": IMAGE, "x.json": coco(document=dict(categories=categories))})
    assert next(data.samples()).coco_ids.category_ids == {"ship": 3} and data.classes == ("ship",)


def test_a_cvat_project_keeps_its_subsets_and_declared_classes(tmp_path):
    labels = (
        tags("label", name="tug")
        + tags("label", name="ship")
        + tags("label", name="day", type="tag")
    )
    images = "".join(
        f'<image name="a.png" subset="{s}">{box}</image>'
        for s, box in (("Train", CVAT_BOX), ("Validation", ""))
    )
    document = (
        f"<annotations>{tags('meta', project=f'<labels>{labels}</labels>')}{images}</annotations>"
    )
    data = read(
        tmp_path,
        {
            "images/Train/a.png": IMAGE,
            "images/Validation/a.png": IMAGE,
            "annotations.xml": document,
        },
    )
    assert (data.classes, counts(data)) == (("tug", "ship"), {"train/a": 1, "val/a": 0})


def test_a_cvat_track_labels_the_frames_that_show_it(tmp_path):
    boxes = "".join(CVAT_BOX.replace('label="ship"', f'frame="{n}" outside="{n}"') for n in (0, 1))
    files = {f"images/frame_00000{n}.PNG": IMAGE for n in range(3)}
    data = read(
        tmp_path,
        {**files, "x.xml": f'<annotations><track label="ship">{boxes}</track></annotations>'},
    )
    assert list(counts(data).values()) == [1, 0, 0]


def test_a_label_studio_task_is_read_once_and_only_if_someone_labelled_it(tmp_path):
    one, two = [region(**STUDIO_BOX)], [region(id=n, **STUDIO_BOX) for n in "xy"]
    annotations = {
        "a": [dict(result=two, updated_at="2024-02"), dict(result=one, updated_at="2024-01")],
        "b": [dict(result=[], was_cancelled=True)],
        "c": [dict(result=[])],
        "d": [],
    }
    tasks = [
        dict(data=dict(img=f"{k}.png"), annotations=v, predictions=[dict(result=one)])
        for k, v in annotations.items()
    ]
    data = read(
        tmp_path, {**{f"{name}.png": IMAGE for name in "abcd"}, "x.json": json.dumps(tasks)}
    )
    assert list(counts(data).values()) == [2, None, 0, None]
    assert "earlier or skipped annotations of a task left out: 2" in data.problems


def test_an_embedded_image_is_read_from_outside_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "o2dnet_mmrotate.formats.labels.labelme.user_cache_path", lambda _: tmp_path / "cache"
    )
    document = labelme(dict(points=CORNERS), imageData=png(MASK * 255), imagePath="../../gone.png")
    (sample,) = read(tmp_path / "data", {"a.json": document}).samples()
    assert (np.array(Image.open(sample.image)) == MASK * 255).all() and sample.name == "a"
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["a.json"]


def test_a_labelme_file_that_was_renamed_follows_its_image_path(tmp_path):
    document = labelme(dict(points=CORNERS), imagePath="..\\photos\\a.png")
    assert counts(read(tmp_path, {"photos/a.png": IMAGE, "drawn/first.json": document})) == {
        "train/a": 1
    }


@pytest.mark.parametrize("name", ["gt_a.txt", "a.txt"])
def test_mlts_unreadable_words_are_ignored(tmp_path, name):
    quad = ROW.replace(" ", ",")
    data = read(
        tmp_path, {"a.png": IMAGE, name: f"{quad},Latin,word\n{quad},Arabic,###\n{quad},Latin,1"}
    )
    assert next(data.samples()).labels.difficulty.tolist() == [0, IGNORED, 0]


def test_a_number_may_be_a_class_in_dotas_rows(tmp_path):
    data = read(tmp_path, {"a.png": IMAGE, "a.txt": f"{ROW} 3"})
    assert (data.format, data.classes) == ("dota", ("3",))


def test_one_class_may_be_given_bare_and_spelt_with_underscores(tmp_path):
    files = {
        "a.png": IMAGE,
        "a.txt": f"{ROW} freight_car 0\n{ROW} freight car 0\n{ROW} Freight_car 0",
    }
    assert read(tmp_path, files, classes="freight car").classes == ("freight car",)
    assert len(read(tmp_path, files).classes) == 1


def test_given_classes_name_yolos_indices(tmp_path):
    data = read(tmp_path, {"a.png": IMAGE, "a.txt": f"1{YOLO_ROW[1:]}"}, classes=["tug", "ship"])
    assert next(data.samples()).labels.labels.tolist() == [1]


def test_the_masks_of_cvats_voc_export_are_objects_beside_its_boxes(tmp_path):
    files = {
        "JPEGImages/a.png": IMAGE,
        "Annotations/a.xml": xml(name="tug").replace(
            "<object>", "<segmented>1</segmented><object>"
        ),
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nship:250,50,83::",
    }
    for kind, colour in (("Object", (128, 0, 0)), ("Class", (250, 50, 83))):
        files[f"Segmentation{kind}/a.png"] = base64.b64decode(png(MASK[..., None] * colour))
    data = read(tmp_path, files)
    (sample,) = data.samples()
    assert [data.classes[label] for label in sample.labels.labels] == ["tug", "ship"]
    assert_same_box(sample.labels.corners[1], SHIP, within=0.5)
