import numpy as np
import pytest
from helpers import write_files
from label_files import CORNERS, IMAGE, ROW, YOLO_ROW, coco, labelme, tags, xml
from PIL import Image

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.core.quads import area, corners_to_hboxes
from o2dnet_mmrotate.formats.reading import read_labelled_set

SAME_SHIP = {
    "clean": {"a.txt": f"{ROW} ship 0\n"},
    "header and BOM": {"a.txt": f"\ufeffimagesource:GoogleEarth\r\ngsd:null\r\n{ROW} ship 0\r\n"},
    "old line ends and blank rows": {"a.txt": f"\r \r\r\n{ROW} ship 0\r\r"},
    "tabs, no difficulty": {"a.txt": f"{ROW} ship".replace(" ", "\t")},
    "capitals": {"a.TXT": f"{ROW} SHIP 0"},
    "a spreadsheet": {"a.txt": "x1;y1;x2;y2\n" + f'{ROW} "ship" 0'.replace(" ", ";") + "\n;;;;;"},
    "commas": {"a.txt": f"{ROW} ship 0".replace(" ", ", ")},
    "crossed corners": {"a.txt": "10 20 50 20 10 40 50 40 ship 0"},
    "a zero-area box": {"a.txt": f"{ROW} ship 0\n1 1 5 5 9 9 1 1 ship 0"},
    "yolo": {"a.txt": YOLO_ROW, "classes.txt": "ship\n"},
    "yolo horizontal": {"a.txt": "0 0.3 0.6 0.4 0.4", "classes.txt": "ship\n"},
    "rolabelimg": {"a.xml": xml(tags("robndbox", cx=30, cy=30, w=20, h=40, angle=np.pi / 2))},
    "voc": {"a.xml": xml(tags("bndbox", xmin=10, ymin=20, xmax=50, ymax=40))},
    "labelme": {"a.json": labelme(dict(shape_type="rectangle", points=[[50, 40], [10, 20]]))},
    "x-anylabeling": {"a.json": labelme(dict(shape_type="rotation", points=CORNERS, direction=0))},
    "labelme pieces": {
        "a.json": labelme(
            dict(points=[[10, 20], [20, 30], [10, 40]], group_id=1),
            dict(points=[[50, 20], [40, 30], [50, 40]], group_id=1),
            dict(shape_type="point", points=[[0, 0]]),
        )
    },
    "coco numbers as text": {"labels.json": coco(bbox=["10", "20", "40", "20"], iscrowd="0")},
    "coco box": {"labels.json": coco(bbox=[10, 20, 40, 20], segmentation=[])},
    "coco outline": {"labels.json": coco(segmentation=[np.ravel(CORNERS).tolist()])},
    "cvat": {"labels.json": coco(bbox=[20, 10, 20, 40], attributes=dict(rotation=90))},
}


@pytest.mark.parametrize("case", SAME_SHIP)
def test_every_spelling_reads_as_the_same_ship(tmp_path, case):
    data = read_labelled_set(write_files(tmp_path, {"a.png": IMAGE, **SAME_SHIP[case]}))
    (sample,) = data.samples()
    assert (data.classes, sample.name, sample.labels.difficulty.tolist()) == (("ship",), "a", [0])
    np.testing.assert_allclose(corners_to_hboxes(sample.labels.corners), [[10, 20, 50, 40]])
    assert area(sample.labels.corners) == pytest.approx([800])


BAD = {
    "short": ({"a.txt": f"gsd:1\n{ROW} ship 0\n1 2 3 ship"}, "a.txt:3: expected 8 coordinates"),
    "nan": ({"a.txt": f"nan{ROW[2:]} ship 0"}, "a.txt:1: 'nan' is not a finite"),
    "spreadsheet error": ({"a.txt": f"#N/A{ROW[2:]} ship 0"}, "a.txt:1: expected a number"),
    "word": ({"a.txt": f"1O{ROW[2:]} ship 0"}, "a.txt:1: expected a number, found '1O'"),
    "score for difficulty": ({"a.txt": f"{ROW} ship 0.9"}, "a.txt:1: the last column"),
    "extra column": ({"a.txt": f"{ROW} ship 0 1"}, "a.txt:1: expected at most 10"),
    "utf-16": ({"a.txt": f"{ROW} ship".encode("utf-16")}, "a.txt:1: not UTF-8"),
    "unknown": ({"a.txt": f"{ROW} crane", "classes.txt": "ship"}, "a.txt:1: unknown class 'crane'"),
    "yolo class": (
        {"a.txt": f"4{YOLO_ROW[1:]}", "classes.txt": "ship"},
        "a.txt:1: unknown class 4",
    ),
    "two images": ({"a.txt": "", "a.jpg": IMAGE}, "have the same stem"),
    "two label files": (
        {"a.txt": f"{ROW} ship", "a.xml": "<annotation/>"},
        "stand for the same image",
    ),
    "cut-off xml": ({"a.xml": "<annotation>\n<object>"}, "a.xml:2: not valid XML"),
    "xml entity": ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}, "a.xml: cannot read"),
    "xml field": ({"a.xml": xml(tags("robndbox", cx=1))}, "a.xml:2: <robndbox> has no <cy>"),
    "cut-off json": ({"a.json": '{\n"shapes": ['}, "a.json:2: not valid JSON"),
    "json field": ({"a.json": labelme({})}, "a.json: shape 1: not a LabelMe shape: 'points'"),
    "coco class": ({"x.json": coco(category_id=9)}, "annotation 1: no category has id 9"),
    "coco angle": ({"x.json": coco(bbox=[1, 2, 3, 4, 5])}, "annotation 1: bbox has 5 numbers"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_names_the_place_and_cause(tmp_path, case):
    files, message = BAD[case]
    with pytest.raises(InputError) as error:
        read_labelled_set(write_files(tmp_path, {"a.png": IMAGE, **files}))
    assert message in str(error.value)


def test_images_pair_by_stem_whatever_their_suffix_and_name(tmp_path):
    images = ["é 1.5__x.JPG", "b.Png", "background.bmp", "unlabelled.png"]
    files = {f"train/images/{name}": IMAGE for name in images}
    files.update({
        "train/labelTxt/e\u0301 1.5__x.txt": f"{ROW} Tug", "train/labelTxt/b.txt": f"{ROW} tug",
        "train/labelTxt/background.txt": "", "train/labelTxt/._b.txt": b"\xff",
        "notes.txt": "hello",
    })  # fmt: skip
    data = read_labelled_set(write_files(tmp_path, files))
    counts = {
        item.name: None if item.labels is None else len(item.labels) for item in data.samples()
    }
    assert counts == {"é 1.5__x": 1, "b": 1, "background": 0, "unlabelled": None}
    assert data.classes == ("tug",)


@pytest.mark.parametrize(
    ("paths", "images", "labels"),
    [
        ("path: /gone/set\ntrain: images/train", "images/train", "labels/train"),
        ("train: ../train/images\ntest: ../test/images", "train/images", "train/labels"),
        ("train: C:\\\\old\\\\train\\\\images", "train/images", "train/labels"),
        ("train: list.txt", "images/all", "labels/all"),
    ],
)
def test_yolo_layouts_are_found_despite_stale_paths(tmp_path, paths, images, labels):
    files = {f"{images}/a.png": IMAGE, f"{images}/b.png": IMAGE, f"{labels}/a.txt": YOLO_ROW}
    files.update(
        {"data.yaml": f"{paths}\nnames: [no]", "list.txt": "./images/all/a.png\nimages/all/b.png"}
    )
    data = read_labelled_set(write_files(tmp_path, files))
    ship, background = data.splits["train"]
    assert (data.classes, len(background.labels)) == (("no",), 0)
    np.testing.assert_allclose(ship.labels.corners, [CORNERS])


def test_a_raw_dota_download_reads_v1_unless_told_otherwise(tmp_path):
    write_files(tmp_path, {
        "train/images/part1/P1.png": IMAGE, "test/part1/images/P2.png": IMAGE,
        "train/labelTxt-v1.0/labelTxt/P1.txt": f"{ROW} ship 0",
        "train/labelTxt-v1.0/Train_Task2_gt/P1.txt": f"{ROW} horizontal 0",
        "train/labelTxt-v1.5/DOTA-v1.5_train/P1.txt": f"{ROW} container-crane 0",
        "train/labelTxt-v1.5/DOTA-v1.5_train_hbb/P1.txt": f"{ROW} horizontal 0",
    })  # fmt: skip
    assert read_labelled_set(tmp_path).classes == ("ship",)
    later = read_labelled_set(tmp_path, label_folder="v1.5")
    assert (later.classes, later.splits["test"][0].labels) == (("container-crane",), None)


def test_icdar_transcriptions_may_hold_commas_and_hashes_mark_ignored(tmp_path):
    quad = ROW.replace(" ", ",")
    write_files(
        tmp_path, {"img_1.png": IMAGE, "gt_img_1.txt": f"{quad},1,000\n{quad},###\n{quad},a,###"}
    )
    assert next(read_labelled_set(tmp_path).samples()).labels.difficulty.tolist() == [0, 3, 0]


def test_yolo_labels_follow_a_photographs_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", IMAGE[::-1]).save(tmp_path / "a.jpg", exif=exif)
    (sample,) = read_labelled_set(write_files(tmp_path, {"a.txt": YOLO_ROW})).samples()
    np.testing.assert_allclose(sample.labels.corners, [CORNERS])


@pytest.mark.parametrize(
    ("name", "kind", "images", "objects"),
    [
        ("ssdd", "dota", 1160, 2587),
        ("dota-scenes", "dota", 8, 1109),
        ("dota-dense", "dota", 9, 1104),
        ("dota-halfscale-tiles", "dota", 8, 938),
        ("dota-split-tiles", "dota", 4, 355),
        ("dota8", "yolo", 8, 133),
        ("ucas-aod", "ucas-aod", 4, 69),
        ("rolabelimg", "voc-xml", 3, 10),
        ("labelme", "labelme", 4, 17),
        ("icdar2015", "icdar", 250, 1044),
        ("coco-tiny", "coco", 100, 842),
        ("pens", "yolo", 844, 1250),
        ("label-samples/dior-r", "voc-xml", 1, 1),
        ("label-samples/mar20", "voc-xml", 1, 3),
        ("label-samples/hrsc", "hrsc", 0, 1),
        ("label-samples/label-studio", "label-studio", 0, 25),
    ],
)
def test_real_samples_read_right(o2dnet, real_data, name, kind, images, objects):
    report = o2dnet("inspect", real_data / name, "--json").json
    assert (report["format"], report["images"], report["objects"]) == (kind, images, objects)


def test_ssdds_xml_equals_its_dota_labels(real_data):
    sets = (read_labelled_set(real_data / "ssdd/test", label_folder=name) for name in ("xml", None))
    for from_xml, from_text in zip(*(data.samples() for data in sets)):
        np.testing.assert_allclose(from_xml.labels.corners, from_text.labels.corners)
