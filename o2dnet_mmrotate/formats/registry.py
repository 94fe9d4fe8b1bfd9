"""The label formats that are read. A file goes to the first that recognises it."""

from .labels import (
    coco,
    cvat,
    dota,
    gis_labels,
    hrsc,
    icdar,
    label_studio,
    labelme,
    ucas_aod,
    voc_xml,
    yolo,
)

FORMATS = (
    icdar.FORMAT,
    yolo.FORMAT,
    yolo.PIXEL_FORMAT,
    ucas_aod.FORMAT,
    dota.FORMAT,
    cvat.FORMAT,
    hrsc.FORMAT,
    voc_xml.FORMAT,
    coco.FORMAT,
    label_studio.FORMAT,
    labelme.FORMAT,
    gis_labels.FORMAT,
)
