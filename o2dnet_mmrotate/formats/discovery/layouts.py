"""Recognise a data set's format from its files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ...core.errors import InputError
from ...core.files import read_text
from ..classes import distinct
from ..labels import dota, gis, icdar, ucas_aod, yolo
from ..labels.coco import coco_layout, is_coco
from ..labels.labelme import read_labelme
from ..labels.voc_xml import read_voc_xml
from ..records import Entry, Layout, RawLabels
from ..syntax.documents import read_json
from ..syntax.rows import is_number, numbered_lines, split_fields
from .folders import UNFINISHED, Folders, stem_key, unique_names, words_of
from .pairing import Pair, pair_files

READERS: dict[str, Callable[[Path], RawLabels]] = {
    "dota": dota.read_dota,
    "icdar": icdar.read_icdar,
    "labelme": read_labelme,
    "ucas-aod": ucas_aod.read_ucas_aod,
    "voc-xml": read_voc_xml,
}
BY_SUFFIX = {".xml": "voc-xml", ".json": "labelme"}


def find_layout(path: Path, label_folder: str | None = None) -> Layout:
    """``path`` is a data set's folder, a YOLO YAML or a COCO JSON."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file():
        return _named_by(path)
    if any((folder / UNFINISHED).exists() for folder in (path, path.absolute().parent)):
        raise InputError(f"{path}: these tiles are unfinished; run the same o2dnet prepare again")
    folders = Folders(path)
    if not label_folder and (layout := _yolo_among(folders.with_suffix(".yaml", ".yml"), path)):
        return layout
    layers = [
        file
        for file in folders.with_suffix(*gis.SUFFIXES)
        if (label_folder or "") in str(file.relative_to(path))
    ]
    if layers and not _has_file_for_each_image(folders):
        return gis.gis_layout(layers, folders)
    if documents := _coco_documents(folders, label_folder):
        return coco_layout(documents, folders)
    return _paired_layout(folders, label_folder)


def _named_by(path: Path) -> Layout:
    if path.suffix.lower() in (".yaml", ".yml"):
        return yolo.yolo_layout(path, yolo.read_yaml(path))
    if path.suffix.lower() == ".json" and is_coco(document := read_json(path)):
        beside = path.absolute().parent
        root = beside.parent if beside.name.lower() == "annotations" else beside
        return coco_layout({path.absolute(): document}, Folders(root))
    raise InputError(f"{path}: give a data set's folder, a YOLO YAML or a COCO JSON")


def _yolo_among(paths: Iterable[Path], root: Path) -> Layout | None:
    documents = {path: yolo.read_yaml(path) for path in paths if path.parent == root}
    found = [path for path, item in documents.items() if isinstance(item, dict) and "names" in item]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} both describe the data set; give one of them")
    return yolo.yolo_layout(found[0], documents[found[0]]) if found else None


def _has_file_for_each_image(folders: Folders) -> bool:
    """Whether labels come as files named after their images."""
    stems = {stem_key(image) for image in folders.images}
    return any(stem_key(path) in stems for path in folders.with_suffix(".txt", ".xml", ".json"))


def _coco_documents(folders: Folders, label_folder: str | None) -> dict[Path, dict]:
    """JSON files that no image is named after, unless label files of another kind are there."""
    if _has_file_for_each_image(folders):
        return {}
    documents = {}
    for path in folders.with_suffix(".json"):
        other_task = {"captions", "keypoints"} & {*words_of(path.stem)}
        if not other_task and (label_folder or "") in str(path.relative_to(folders.root)):
            document = read_json(path)
            if is_coco(document):
                documents[path] = document
    return documents


def _paired_layout(folders: Folders, label_folder: str | None) -> Layout:
    pairs, notes = pair_files(folders, label_folder)
    if not pairs:
        raise InputError(f"{folders.root}: holds no images and no label files")
    declared = _declared_classes(folders)
    texts = [pair.label for pair in pairs if pair.label and pair.label.suffix.lower() == ".txt"]
    text_format = _text_format(texts)

    def format_of(label: Path) -> str:
        return BY_SUFFIX.get(label.suffix.lower(), text_format)

    def reader(pair: Pair) -> Callable[[], RawLabels] | None:
        if pair.label is None:
            return RawLabels if text_format == "yolo" and pair.split in labelled else None
        if format_of(pair.label) == "yolo":
            names = dict(enumerate(declared)) if declared else None
            return partial(yolo.read_yolo, pair.label, pair.image, names)
        return partial(READERS[format_of(pair.label)], pair.label)

    labelled = {pair.split for pair in pairs if pair.label}
    entries = []
    for split in dict.fromkeys(pair.split for pair in pairs):
        members = [pair for pair in pairs if pair.split == split]
        home = split or ("train" if labelled else "test")
        names = unique_names([_naming_path(pair) for pair in members])
        entries += [
            Entry(home, name, pair.image, reader(pair)) for pair, name in zip(members, names)
        ]
    formats = sorted({format_of(pair.label) for pair in pairs if pair.label})
    classes = distinct(declared) if declared else None
    return Layout(" and ".join(formats) or "images", entries, classes, notes)


def _naming_path(pair: Pair) -> Path:
    path = pair.image or pair.label
    assert path is not None
    return path if pair.image else path.with_name(path.name.removeprefix(icdar.LABEL_PREFIX))


def _declared_classes(folders: Folders) -> list[str] | None:
    lists = [path for path in folders.others if path.name.lower() == dota.CLASS_LIST]
    return dota.read_class_list(min(lists, key=lambda path: len(path.parts))) if lists else None


def _text_format(paths: list[Path]) -> str:
    """From the first rows that look like labels. The reader then holds every row to it."""
    votes: list[str] = []
    for path in paths:
        rows = [line for _, line in numbered_lines(read_text(path)) if not dota.HEADER.match(line)]
        votes += [_row_format(split_fields(row), path) for row in rows[:9]]
        if len(votes) >= 9:
            break
    return max(votes, key=votes.count, default="dota")


def _row_format(fields: list[str], path: Path) -> str:
    if path.name.startswith(icdar.LABEL_PREFIX) and not (
        len(fields) == 10 and fields[9] in ("0", "1")
    ):
        return "icdar"
    if all(map(is_number, fields)):
        if len(fields) == ucas_aod.COLUMNS:
            return "ucas-aod"
        if len(fields) in (5, 9) and all(abs(float(field)) <= 2 for field in fields[1:]):
            return "yolo"
    return "dota"
