"""Which image a label file, a record or a row of a list means."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ...core.errors import InputError
from ...rasters.images import IMAGE_SUFFIXES
from ..account import Reason
from ..sources import Listing, Source
from .folders import Folders, refuse_twins, shared_start, splits_agree, stem_key
from .inventory import UNREAD_IMAGE_SUFFIXES

# Folders of masks, or of images with their labels drawn on.
RENDERING_WORDS = {
    "gt", "mask", "masks", "landmask", "segmentations", "segmentationclass", "segmentationobject",
    "vis", "visualization", "preview", "previews", "thumbnails",
}  # fmt: skip
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's
NEAR_NAME = Reason("files", "labels given to an image whose name differs a little", left_out=False)


class Name(NamedTuple):
    """An image's path, as a file writes it."""

    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    def of(cls, written: str) -> Name:
        """From a path of any system, with or without its suffix."""
        *folders, name = unicodedata.normalize("NFC", written).replace("\\", "/").split("/")
        stem, suffix = os.path.splitext(name)
        if suffix.lower() not in IMAGE_SUFFIXES and suffix.lower() not in UNREAD_IMAGE_SUFFIXES:
            stem, suffix = name, ""
        return cls(tuple(part for part in folders if part.strip(".")), stem, suffix)


class ImageIndex:
    """A data set's images by stem. Where stems repeat, their folders decide."""

    def __init__(self, folders: Folders, originals: dict[Path, Path]) -> None:
        self.folders, self.originals = folders, originals
        self.fit = cache(self._fit)
        # Many folders of frames may share every stem, so the usual cases are looked up directly.
        self._placed: dict[tuple, list[Path]] = defaultdict(list)
        for stem, twins in folders.by_stem.items():
            for image in twins if len(twins) > 1 else ():
                self._placed[stem, folders.place(image.parent)].append(image)
                self._placed[stem, image.parent.name].append(image)

    def best(self, name: Name, file: Path, split: str | None, *, own: bool = False) -> list[Path]:
        """The images of ``split`` that ``name`` in ``file`` fits best: none, one, or a tie.

        Args:
            own: ``file`` is for that image alone, so its folder is the twin of the image's.
        """
        images = self.folders.by_stem.get(name.stem, [])
        if len(images) > 1 and (own or name.folders):
            key = self.folders.place(file.parent) if own else name.folders[-1]
            images = self._placed.get((name.stem, key), images)
        if split:
            images = [item for item in images if splits_agree(split, self.folders.split_of(item))]
        if len(images) < 2:
            return images
        fits = {
            image: (
                self.fit(file.parent, image.parent, name.folders, split),
                image.suffix == name.suffix,
            )
            for image in images
        }
        best = max(fits.values())
        return list(
            {self.original(image): image for image in images if fits[image] == best}.values()
        )

    def original(self, image: Path) -> Path:
        """The image that is read for this one, which may be only a copy."""
        return self.originals.get(image, image)

    def near_name(self, name: Name) -> Name:
        """The name without what tools add to it: a prefix, escapes, or another letter case."""
        for stem in (name.stem, _UPLOAD_PREFIX.sub("", name.stem)):
            for spelling in (stem, unquote(stem)):
                if found := self._by_loose_stem.get(_loose(spelling)):
                    return name._replace(stem=found)
        return name

    def as_walked(self, image: Path) -> Path:
        """A path to an image, spelt as the data set spells it if it is one of its own."""
        twins = self.folders.by_stem.get(stem_key(image), [])
        return next((twin for twin in twins if twin.samefile(image)), image)

    @cached_property
    def _by_loose_stem(self) -> dict[str, str | None]:
        stems: dict[str, str | None] = {}
        for stem in self.folders.by_stem:
            stems[_loose(stem)] = None if _loose(stem) in stems else stem
        return stems

    def _fit(
        self, source: Path, folder: Path, written: tuple[str, ...] = (), split: str | None = None
    ) -> tuple[int, ...]:
        """Evidence that ``folder`` has the image which a file in ``source`` means, best first."""
        folders = self.folders
        parts, source_parts = folders.parts(folder), folders.parts(source)
        return (
            shared_start(written[::-1], parts[::-1]),
            split is not None and folders.split_of(folder / "image") == split,
            folder == source,
            not RENDERING_WORDS & folders.words(folder),
            folders.place(folder) == folders.place(source),
            shared_start(source_parts, parts),
            shared_start(source_parts[::-1], parts[::-1]),
        )


def _loose(stem: str) -> str:
    return stem.casefold().replace(" ", "_")


def pair(sources: Sequence[Source], index: ImageIndex) -> None:
    """Give each listing its image. Looser rules may then claim only the images that are left."""
    listings = [(source, listing) for source in sources for listing in source.listings]
    for source, listing in listings:
        if listing.image is None:
            own = bool(source.format.read)
            name = Name((), listing.name, "") if own else Name.of(listing.name)
            listing.image = _only(index.best(name, listing.file, listing.split, own=own), listing)
    _undo_crossings([source for source in sources if source.format.read], index)
    for _, listing in listings:
        listing.image = listing.image and index.original(listing.image)
    claimed = {
        listing.image
        for source, listing in listings
        if not (source.weak or source.from_detect or source.format.last_resort)
    }
    for source, listing in listings:
        image = None if listing.image else _looser(listing, source, index)
        if image and index.original(image) not in claimed:
            listing.image = index.original(image)
            if stem_key(image) not in (listing.name, Name.of(listing.name).stem):
                source.account.add(NEAR_NAME, [f"{source.place_of(listing)} to {image.name}"])


def _undo_crossings(sources: Sequence[Source], index: ImageIndex) -> None:
    """Where folders of images each have their labels, one whose image is gone takes no other's."""
    fits = {
        (source, folder): index.fit(source.path, folder)
        for source in sources
        for folder in {listing.image.parent for listing in source.listings if listing.image}
    }
    best: dict[Source | Path, tuple[int, ...]] = {}
    for both, fit in fits.items():
        for one in both:
            best[one] = max(fit, best.get(one, ()))
    for (source, folder), fit in fits.items():
        for listing in source.listings if fit < min(best[source], best[folder]) else ():
            if listing.image and listing.image.parent == folder:
                listing.image = None


def _looser(listing: Listing, source: Source, index: ImageIndex) -> Path | None:
    if source.format.own_image and (image := source.format.own_image(listing.file)):
        return index.as_walked(image)
    written, own = Name.of(listing.name), bool(source.format.read)
    name = written if written.stem in index.folders.by_stem else index.near_name(written)
    if own and name.stem == listing.name:  # it has been tried
        return None
    # A file for many images may take one from another split's folder, as COCO's minival does.
    images = index.best(name, listing.file, listing.split if own else None, own=own)
    return images[0] if len(images) == 1 else None


def _only(images: list[Path], listing: Listing) -> Path | None:
    if len(images) > 1:
        refuse_twins(images)
        raise InputError(f"{listing.file}: {listing.name} could be {images[0]} or {images[1]}")
    return images[0] if images else None
