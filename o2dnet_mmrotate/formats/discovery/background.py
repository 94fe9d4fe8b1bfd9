"""YOLO's rule that an image with no label file has no objects, and where it would mislead."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ...core.errors import InputError
from ..account import Account, Reason, some
from .folders import Folders, stem_key
from .inventory import UNREAD_IMAGE_SUFFIXES
from .rivals import Claim
from .splits import Subject

BACKGROUND = Reason("images", "images with no label file, which YOLO takes for background", False)


def find_background(
    members: Mapping[Subject, tuple[str, ...]],
    chosen: Mapping[Subject, Claim],
    folders: Folders,
    account: Account,
) -> set[Subject]:
    """The images that YOLO's rule makes background. It stops if their labels may be astray."""
    omitting = {
        subject: listing
        for subject, (source, listing) in chosen.items()
        if source.format.omits_background and subject in members
    }
    splits = {split for subject in omitting for split in members[subject]}
    bare = [
        subject
        for subject, homes in members.items()
        if isinstance(subject, Path) and subject not in chosen and splits.intersection(homes)
    ]
    if not bare:
        return set()
    # An image whose label file was passed over is not known to be empty.
    passed = {
        (folders.place(path.parent), stem_key(path))
        for path in folders.others
        if path.suffix.lower() == ".txt"
    }
    bare = [image for image in bare if (folders.place(image.parent), stem_key(image)) not in passed]
    bare_splits = {split for image in bare for split in members[image]}
    bare_stems = set(map(stem_key, bare))
    unread = {
        stem_key(path) for path in folders.others if path.suffix.lower() in UNREAD_IMAGE_SUFFIXES
    }
    astray = [
        listing.file
        for subject, listing in omitting.items()
        if not listing.image
        and listing.name not in unread
        and (bare_splits.intersection(members[subject]) or listing.name in bare_stems)
        and listing.file.stat().st_size
    ]
    if astray:
        raise InputError(
            f"{len(astray):,} label files match no image ({some(astray)}), while {len(bare):,} "
            f"images have none and would be learned as background ({some(bare)}); rename or "
            "remove those label files, or give each background image an empty one"
        )
    account.add(BACKGROUND, bare)
    return {*bare}
