"""Detections on the images of a COCO set, as the lists that pycocotools scores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...core.errors import InputError
from ...core.objects import Detections
from ...formats.discovery.folders import Folders, split_named, splits_agree, stem_key, unique_names
from ...formats.discovery.inventory import OTHER_TASK_NAME, RESULT_NAME
from ...formats.discovery.layouts import find_layout
from ...formats.labels import coco
from ...formats.records import CocoIds
from ...formats.sources import Candidate

RESULT_LIST_END = "coco-results.json"


def coco_images(truth: Path) -> dict[Path, CocoIds]:
    """The images that a COCO file lists and that are there, with their ids."""
    return {
        entry.image: entry.listing.coco_ids
        for entry in find_layout(truth).entries
        if entry.image and entry.listing and entry.listing.coco_ids
    }


def write_result_lists(
    out: Path, inputs: Sequence[Path], results: Mapping[Path, Detections]
) -> list[str]:
    """Write a list into ``out`` for each COCO file that has some of these images.

    Returns notes for the user.

    Args:
        inputs: The files and folders that the images were found in.
    """
    found = {image.resolve(): detections for image, detections in results.items()}
    lists, notes = {}, []
    for truth in dict.fromkeys(file for given in inputs for file in _coco_files_of(given)):
        try:
            ids = {image.resolve(): its_ids for image, its_ids in coco_images(truth).items()}
        except InputError as error:
            notes.append(f"no list of results for pycocotools: {error}")
            continue
        if rows := [(ids[image], found[image]) for image in ids if image in found]:
            lists[truth] = rows
    for (truth, rows), name in zip(lists.items(), unique_names(list(lists))):
        file = f"detections.{f'{name}.' * (len(lists) > 1)}{RESULT_LIST_END}"
        lacking = coco.write_coco_result_list(out / file, rows)
        but = f", without {', '.join(lacking)}, for which that has no category" * bool(lacking)
        notes.append(f"{file} is for pycocotools' loadRes, with the ids of {truth}{but}")
    return notes


def _coco_files_of(given: Path) -> Iterator[Path]:
    """``given`` itself, those in it, and those where COCO's layouts put a folder's labels."""
    given = given.resolve()
    if given.is_dir():
        inside = Folders(given)
        files = [file for file in inside.others if stem_key(file) not in inside.by_stem]
        for folder in [*given.parents][:2]:
            nearby = [*folder.glob("*.json"), *folder.glob("annotations/*.json")]
            split = split_named(given.name)
            files += [
                file for file in sorted(nearby) if splits_agree(split, split_named(file.stem))
            ]
    else:
        files = [given]
    for file in files:
        passed = RESULT_NAME.fullmatch(file.name) or OTHER_TASK_NAME.fullmatch(file.name)
        if file.suffix.lower() == ".json" and not passed:
            with suppress(InputError):  # any program's JSON may lie there
                if coco.FORMAT.recognises(Candidate(file)):
                    yield file
