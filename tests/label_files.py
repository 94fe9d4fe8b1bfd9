"""Label files as tools write them, for one ship."""

import base64
import io
import json
from itertools import groupby

import numpy as np
import shapely
from helpers import write_files
from PIL import Image
from pycocotools import mask as coco_mask

from o2dnet_mmrotate.formats.reading import read_labelled_set

IMAGE = (100, 50)
ROW = "10 20 50 20 50 40 10 40"
CORNERS = [[10, 20], [50, 20], [50, 40], [10, 40]]
YOLO_ROW = "0 0.1 0.4 0.5 0.4 0.5 0.8 0.1 0.8"
DOTA_ROW = f"{ROW} ship 0"


def tags(outer, **values):
    return f"<{outer}>" + "".join(f"<{k}>{v}</{k}>" for k, v in values.items()) + f"</{outer}>"


BNDBOX = tags("bndbox", xmin=10, ymin=20, xmax=50, ymax=40)


def xml(box=BNDBOX, size_wh=None, name="ship"):
    size = tags("size", width=size_wh[0], height=size_wh[1]) if size_wh else ""
    return f"<annotation>{size}\n<object>\n<name>{name}</name>{box}</object></annotation>"


def labelme(*shapes, **fields):
    return json.dumps(dict(shapes=[{"label": "ship", **shape} for shape in shapes], **fields))


def coco(file_names=("a.png",), image=None, document=None, **annotation):
    """The same annotation on each image. Ids start at 7."""
    annotation = annotation or dict(bbox=[10, 20, 40, 20])
    ids = range(7, 7 + len(file_names))
    return json.dumps({
        "images": [dict(id=n, file_name=name, **(image or {})) for n, name in zip(ids, file_names)],
        "categories": [dict(id=3, name="ship")],
        "annotations": [{"id": n, "image_id": n, "category_id": 3, **annotation} for n in ids],
        **(document or {}),
    })  # fmt: skip


def read(root, files, **options):
    return read_labelled_set(write_files(root, files), **options)


def counts(data):
    """Objects by split and name. None: not labelled."""
    return {
        f"{split}/{sample.name}": None if sample.labels is None else len(sample.labels)
        for split, samples in data.splits.items()
        for sample in samples
    }


def assert_same_box(corners, expected, within=0.01):
    """Whichever corner is first, and whichever way they run."""
    gaps = np.linalg.norm(np.reshape(corners, (4, 1, 2)) - np.reshape(expected, (4, 2)), axis=2)
    assert max(gaps.min(0).max(), gaps.min(1).max()) <= within, corners
    assert shapely.Polygon(np.reshape(corners, (4, 2))).is_valid


# 50 × 10 about (50, 25), turned clockwise by the angle of a 3-4-5 triangle.
SHIP = np.array([[33, 6], [73, 36], [67, 44], [27, 14]])
DEGREES = np.degrees(np.arctan2(3, 4))
HULL = [*SHIP[:2].tolist(), [70, 40], *SHIP[2:].tolist()]  # with a fifth point on the bow
UPRIGHT = tags("bndbox", xmin=25, ymin=20, xmax=75, ymax=30)
MASK = shapely.contains_xy(shapely.Polygon(SHIP), *np.meshgrid(np.r_[:100] + 0.5, np.r_[:50] + 0.5))
PART = MASK[5:45, 26:74]


def runs(values):
    return [0] * int(values[0]) + [len([*run]) for _, run in groupby(values)]


def vertices(outer, points):
    return tags(outer, **{f"{a}{n}": v for n, xy in enumerate(points, 1) for a, v in zip("xy", xy)})


def attribute(name, value):
    return f"<attributes>{tags('attribute', name=name, value=value)}</attributes>"


def cvat(*shapes, meta=""):
    image = f'<image id="0" name="a.png" width="100" height="50">{"".join(shapes)}</image>'
    return f"<annotations><version>1.1</version>{meta}\n{image}</annotations>"


def region(kind="rectanglelabels", id="r", **value):
    names = {kind: ["ship"]} if kind.endswith("labels") else {}
    return dict(id=id, type=kind, original_width=100, original_height=50, value=names | value)


def studio(*results, image="/data/upload/1/3fa9c1d0-a.png"):
    return json.dumps([dict(id=5, data=dict(image=image), annotations=[dict(result=results)])])


def brush(mask):
    """Label Studio's runs: 8-bit values, and lengths of 3, 4, 8 or 16 bits."""
    bits = f"{mask.size * 4:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for value, run in groupby(np.repeat(mask.ravel() * 255, 4).tolist()):
        length = len([*run])
        short = f"000{length - 1:03b}" + f"{value:08b}" * length
        bits += short if length <= 8 else f"111{length - 1:016b}{value:08b}"
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def png(pixels):
    Image.fromarray(pixels.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def yolo(points, *rest):
    return " ".join(map(str, [0, *(np.array(points) / IMAGE).ravel(), *rest]))


CVAT_BOX = f'<box label="ship" xtl="25" ytl="20" xbr="75" ybr="30" rotation="{DEGREES}"/>'
STUDIO_BOX = dict(x=33, y=12, width=50, height=20, rotation=DEGREES)
RLE = dict(size=[50, 100], counts=runs(MASK.T.ravel()))
PACKED = {**RLE, "counts": coco_mask.encode(np.asfortranarray(MASK, np.uint8))["counts"].decode()}
DIOR = [f"{a}_{c}" for c in ("left_top", "right_top", "right_bottom", "left_bottom") for a in "xy"]
FAIR = "".join(f"<point>{x}, {y}</point>" for x, y in [*SHIP, SHIP[0]])
MIT = "".join(tags("pt", x=x, y=y) for x, y in [(25, 20), (75, 20), (75, 30), (25, 30)])
HRSC = dict(mbox_cx=50, mbox_cy=25, mbox_w=50, mbox_h=10, mbox_ang=np.radians(DEGREES))

DRAWN = {
    "cvat voc": ("a.xml", xml(UPRIGHT + attribute("rotation", DEGREES))),
    "cvat labelme": (
        "a.xml",
        xml(
            f"<type>bounding_box</type><polygon>{MIT}</polygon>"
            f"<attributes>occluded=False, rotation={DEGREES}</attributes>"
        ),
    ),
    "roboflow voc": ("a.xml", xml(BNDBOX + vertices("polygon", HULL))),
    "dronevehicle": ("a.xml", xml(vertices("polygon", SHIP))),
    "ssdd": ("a.xml", xml(BNDBOX + vertices("rotated_bndbox", SHIP))),
    "ssdd outline": (
        "a.xml",
        xml(BNDBOX + tags("segm", **{f"point-{n}": f"{x},{y}" for n, (x, y) in enumerate(HULL)})),
    ),
    "dior-r": (
        "a.xml",
        xml(tags("robndbox", **dict(zip(DIOR, SHIP.ravel()))) + "<angle>9</angle>"),
    ),
    "fair1m": (
        "a.xml",
        xml(f"{tags('possibleresult', name='ship')}<points>{FAIR}</points>", name=""),
    ),
    "hrsc": (
        "a.xml",
        f"<HRSC_Image><HRSC_Objects>{tags('HRSC_Object', **HRSC)}</HRSC_Objects></HRSC_Image>",
    ),
    "cvat box": ("annotations.xml", cvat(CVAT_BOX)),
    "cvat ellipse": (
        "x.xml",
        cvat(f'<ellipse label="ship" cx="50" cy="25" rx="25" ry="5" rotation="{DEGREES}"/>'),
    ),
    "cvat pieces": (
        "x.xml",
        cvat(
            *(
                f'<polygon label="ship" group_id="1" points="{points}"/>'
                for points in ("33,6;27,14;40,20", "73,36;67,44;60,30")
            )
        ),
    ),
    "cvat mask": (
        "x.xml",
        cvat(
            f'<mask label="ship" rle="{str(runs(PART.ravel()))[1:-1]}" '
            'left="26" top="5" width="48" height="40"/>'
        ),
    ),
    "coco mask": ("x.json", coco(segmentation=RLE, bbox=[27, 6, 46, 38])),
    "coco packed mask": ("x.json", coco(segmentation=PACKED)),
    "coco mask from cvat": (
        "x.json",
        coco(segmentation=RLE, iscrowd=1, attributes=dict(rotation=DEGREES)),
    ),
    "coco upright outline": (
        "x.json",
        coco(
            bbox=[25, 20, 50, 10],
            segmentation=[[25, 20, 75, 20, 75, 30, 25, 30]],
            attributes=dict(rotation=DEGREES),
        ),
    ),
    "studio box": ("x.json", studio(region(**STUDIO_BOX))),
    "studio local file": (
        "x.json",
        studio(region(**STUDIO_BOX), image="/data/local-files/?d=my%20set/a.png"),
    ),
    "studio box and label apart": (
        "x.json",
        studio(
            region("rectangle", **STUDIO_BOX),
            region("labels", **STUDIO_BOX),
            region("choices", "c", choices=["day"]),
        ),
    ),
    "studio short": (
        "x.json",
        json.dumps(
            [
                dict(
                    image="s3://b/a.png",
                    id=1,
                    label=[
                        dict(
                            STUDIO_BOX,
                            rectanglelabels=["ship"],
                            original_width=100,
                            original_height=50,
                        )
                    ],
                )
            ]
        ),
    ),
    "studio polygon": (
        "x.json",
        studio(region("polygonlabels", points=[[x, 2 * y] for x, y in HULL])),
    ),
    "studio ellipse": (
        "x.json",
        studio(region("ellipselabels", x=50, y=50, radiusX=25, radiusY=10, rotation=DEGREES)),
    ),
    "studio brush mask": ("x.json", studio(region("brushlabels", format="rle", rle=brush(MASK)))),
    "labelme mask": (
        "a.json",
        labelme(dict(shape_type="mask", points=[[26, 5], [73, 44]], mask=png(PART))),
    ),
    "labelme oriented": (
        "a.json",
        labelme(dict(shape_type="oriented_rectangle", points=SHIP.tolist())),
    ),
    "yolo polygon": ("a.txt", yolo(HULL)),
    "yolo with as many columns as ucas-aod": ("a.txt", yolo([*HULL, [30, 10]])),
    "yolo with a score": ("a.txt", yolo(SHIP, 0.93)),
    "yolo polygon with a score": ("a.txt", yolo(HULL, 0.93)),
    "yolo in pixels": ("a.txt", " ".join(map(str, [0, *SHIP.ravel()]))),
}
