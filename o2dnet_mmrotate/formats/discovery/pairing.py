"""Which image a label file, a record or a row of a list means."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Sequence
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
        self._fit = cache(self._folder_fit)
        # Many folders of frames may share every stem, so the usual cases are looked up directly.
        self._placed: dict[tuple, list[Path]] = defaultdict(list)
        for stem, twins in folders.by_stem.items():
            for image in twins if len(twins) > 1 else ():
                self._placed[stem, folders.place(image.parent)].append(image)
                self._placed[stem, image.parent.name].append(image)

    def best(
        self,
        name: Name,
        file: Path,
        split: str | None,
        *,
        own: bool = False,
        barred: Container = (),
    ) -> list[Path]:
        """The images of ``split`` that ``name`` in ``file`` fits best: none, one, or a tie.

        Args:
            own: ``file`` is for that image alone, so its folder is the twin of the image's.
            barred: Places that have labels of their own, and so take none from another.
        """
        images = self.folders.by_stem.get(name.stem, [])
        if len(images) > 1 and (own or name.folders):
            key = self.folders.place(file.parent) if own else name.folders[-1]
            images = self._placed.get((name.stem, key), images)
        if barred:
            place, own_place = self.folders.place, self.folders.place(file.parent)
            images = [
                item
                for item in images
                if (at := place(item.parent)) == own_place or at not in barred
            ]
        if split:
            images = [item for item in images if splits_agree(split, self.folders.split_of(item))]
        if len(images) > 1:
            fits = [
                (
                    *self._fit(name.folders, file.parent, split, item.parent),
                    item.suffix == name.suffix,
                )
                for item in images
            ]
            best = max(fits)
            images = [image for image, fit in zip(images, fits) if fit == best]
        return list(dict.fromkeys(self.originals.get(image, image) for image in images))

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
        walked = next((twin for twin in twins if twin.samefile(image)), image)
        return self.originals.get(walked, walked)

    @cached_property
    def _by_loose_stem(self) -> dict[str, str | None]:
        stems: dict[str, str | None] = {}
        for stem in self.folders.by_stem:
            stems[_loose(stem)] = None if _loose(stem) in stems else stem
        return stems

    def _folder_fit(
        self, written: tuple[str, ...], source: Path, split: str | None, folder: Path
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
    folders = index.folders
    paired_places = {folders.place(source.path) for source in sources if source.format.read} & {
        folders.place(folder) for folder in {image.parent for image in folders.images}
    }
    for source in sources:
        own, place = bool(source.format.read), folders.place(source.path)
        barred = paired_places if own and place in paired_places else ()
        for listing in source.listings:
            if listing.image is None:
                name = Name((), listing.name, "") if own else Name.of(listing.name)
                images = index.best(name, listing.file, listing.split, own=own, barred=barred)
                listing.image = _only(images, listing)
            else:
                listing.image = index.originals.get(listing.image, listing.image)
    claimed = {
        listing.image
        for source in sources
        if not (source.weak or source.from_detect or source.format.last_resort)
        for listing in source.listings
    }
    for source in sources:
        for listing in source.listings:
            if listing.image is None and (image := _looser(listing, source, index)) not in claimed:
                listing.image = image
                if image and stem_key(image) != Name.of(listing.name).stem:
                    source.account.add(NEAR_NAME, [f"{source.place_of(listing)} to {image.name}"])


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
