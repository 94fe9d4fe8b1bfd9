"""Which of a data set's files are labels, and in which format."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from ...core.errors import InputError
from ...rasters.images import is_image
from ..account import Account, Reason
from ..labels import dota
from ..registry import FORMATS
from ..sources import Candidate, LabelFormat, Listing, Source
from .folders import LABEL_WORDS, Folders, stem_key, words_of

BY_SUFFIX = {
    suffix: [format for format in FORMATS if suffix in format.suffixes]
    for format in FORMATS
    for suffix in format.suffixes
}
UNREAD_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".kml", ".kmz", ".tfrecord", ".mat"}
UNKNOWN = Reason("files", "files in no label format that is read")


# What a file is: of a format, damaged, empty, or something else (None).
Verdict = LabelFormat | InputError | Literal["empty"] | None


@dataclass
class Recognised:
    """The sets of labels among some files, and the files that might have been labels."""

    sources: list[Source] = field(default_factory=list)
    unknown: list[Path] = field(default_factory=list)
    failures: dict[Path, InputError] = field(default_factory=dict)

    def settle(self, used: Sequence[Source], folders: Folders, account: Account) -> None:
        """List the files that were not read, or stop if the labels are likely to be among them."""
        used = [source for source in used if not source.weak]
        documents = {source.path.suffix.lower() for source in used if source.format.open}
        per_image = any(source.format.read for source in used)
        for path, error in self.failures.items():
            sibling = path.suffix.lower() in documents
            if not used or (not per_image and (sibling or _looks_like_labels(path, folders))):
                raise error
        for path in self.unknown:
            if not used and _looks_like_labels(path, folders):
                names = ", ".join(format.name for format in FORMATS)
                raise InputError(f"{path}: is in none of the label formats that are read: {names}")
        for path, error in self.failures.items():
            account.add(Reason("files", f"files that cannot be read, as in {error}"), [path])
        account.add(UNKNOWN, self.unknown)


def may_be_labels(path: Path) -> bool:
    """Whether labels come in files with this suffix, in a format that is read or not."""
    return (suffix := path.suffix.lower()) in BY_SUFFIX or suffix in UNREAD_SUFFIXES


def recognise(
    files: Sequence[Path], folders: Folders, expected: LabelFormat | None = None
) -> Recognised:
    """Sort files into sets of labels: one for each folder and format, or for each large file.

    Args:
        expected: The format of a folder of empty files, where no other folder tells.
    """
    groups: dict[tuple[Path, str], dict[Path, Verdict]] = defaultdict(dict)
    documents: dict[LabelFormat, list[Candidate]] = defaultdict(list)
    for path in files:
        file, suffix = Candidate(path), path.suffix.lower()
        verdict = _verdict(file, suffix)
        if isinstance(verdict, LabelFormat) and verdict.open:
            documents[verdict].append(file)
        else:
            groups[path.parent, suffix][path] = verdict
    everywhere = _by_votes(verdict for group in groups.values() for verdict in group.values())
    readers = [
        *everywhere,
        *filter(None, [expected]),
        *(item for item in FORMATS[::-1] if item.read),
    ]
    found = Recognised()
    for (folder, suffix), verdicts in groups.items():
        default = next((format for format in readers if suffix in format.suffixes), None)
        _add_folder(folder, verdicts, default, folders, found)
    for format, candidates in documents.items():
        assert format.open is not None
        try:
            sources = format.open(candidates, folders)
        except InputError as error:
            found.failures.update((file.path, error) for file in candidates)
            continue
        found.sources += sources
        for source in sources:
            split = folders.split_of(source.path, with_name=True)
            for listing in source.listings:
                if not listing.image:
                    listing.split = listing.split or split
    return found


def _verdict(file: Candidate, suffix: str) -> Verdict:
    try:
        for format in BY_SUFFIX.get(suffix, []):
            if format.recognises(file):
                return format
        return "empty" if suffix == ".txt" and all(map(dota.HEADER.match, file.lines)) else None
    except InputError as error:
        return error


def _by_votes(verdicts: Iterable[Verdict]) -> list[LabelFormat]:
    votes = Counter(verdict for verdict in verdicts if isinstance(verdict, LabelFormat))
    return [format for format, _ in votes.most_common()]


def _add_folder(
    folder: Path,
    verdicts: dict[Path, Verdict],
    default: LabelFormat | None,
    folders: Folders,
    found: Recognised,
) -> None:
    """Add the files of one folder and suffix.

    One that stands where labels do is held to their format, so that its reader names the damage.
    """
    votes = _by_votes(verdicts.values())
    usual = votes[0] if votes else default
    is_text = usual is not None and ".txt" in usual.suffixes
    for_labels = bool(LABEL_WORDS & folders.words(folder))
    only_labels = bool(votes) and not any(map(is_image, folders.files.get(folder, [])))
    sources: dict[LabelFormat, Source] = {}
    for path, verdict in verdicts.items():
        name = stem_key(path)
        if usual and name not in folders.by_stem:
            name = name.removeprefix(usual.prefix)
        damaged = isinstance(verdict, InputError) or (is_text and bool(votes))
        if name in folders.by_stem:
            held = damaged or for_labels or verdict == "empty"
        else:
            held = (damaged and only_labels) or (for_labels and verdict == "empty")
        if isinstance(verdict, LabelFormat) and not is_text:
            format = verdict
        elif usual and (held or isinstance(verdict, LabelFormat)):
            format = usual  # one file's rows can mislead, where a folder's do not
        else:
            if isinstance(verdict, InputError):
                found.failures[path] = verdict
            elif verdict is None:
                found.unknown.append(path)
            continue
        if format not in sources:
            sources[format] = Source(format, folder, [], weak=not votes)
        assert format.read is not None
        listing = Listing(path, name, partial(format.read, path), folders.split_of(path))
        sources[format].listings.append(listing)
    found.sources += sources.values()


def _looks_like_labels(path: Path, folders: Folders) -> bool:
    words = {*words_of(path.stem), *folders.words(path.parent)}
    return stem_key(path) in folders.by_stem or bool(words & {*LABEL_WORDS, "instances"})
