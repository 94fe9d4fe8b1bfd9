"""Where several sets of labels are of the same images: which one is read."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ...core.errors import InputError
from ..account import Account, Reason
from ..sources import Listing, Source
from .folders import HORIZONTAL_WORDS, ORIENTED_WORDS, Folders
from .splits import Subject

USUAL_FOLDERS = {"labeltxt", "annfiles", "labels"}
REPEATS = Reason("files", "labels that repeat others, read once", expected=True)
RESULTS = Reason("files", "results of detect, not read as labels unless --labels chooses them")

Claim = tuple[Source, Listing]


class Rank(NamedTuple):
    """The higher is read. The first three mark sets that give way however large they are."""

    made_by_hand: bool
    has_objects: bool
    named: bool  # --labels gives the whole name of its folder, file or format
    not_horizontal: bool
    not_last_resort: bool
    in_usual_folder: bool
    oriented: bool


class Rivals:
    """Chooses one listing for each image."""

    def __init__(self, folders: Folders, choice: str | None, account: Account) -> None:
        self.folders, self.choice, self.account = folders, choice, account

    def choose(
        self, claims: Mapping[Source, list[tuple[Subject, Listing]]]
    ) -> dict[Subject, Claim]:
        """The labels to read in one split. A set that labels only other images adds to the rest."""
        chosen: dict[Subject, Claim] = {}
        counts: dict[Source, int] = defaultdict(int)
        for source in sorted(claims, key=self._rank, reverse=True):
            labelled = [subject for subject, listing in claims[source] if listing.read]
            rivals = [
                chosen[item][0] for item in labelled if item in chosen and chosen[item][1].read
            ]
            if source.format.last_resort and not source.from_detect:
                rivals = rivals or [other for other in counts if counts[other]]
            if above := [
                other for other in dict.fromkeys(rivals) if self._rank(other) > self._rank(source)
            ]:
                self._give_way(source, claims[source], above, sum(counts[other] for other in above))
                continue
            for subject, listing in claims[source]:
                other, theirs = chosen.setdefault(subject, (source, listing))
                if theirs is listing or not listing.read:
                    continue
                if not theirs.read:
                    chosen[subject] = source, listing
                elif _agree(listing, theirs):
                    self.account.add(REPEATS, [source.place_of(listing)])
                else:
                    raise self._conflict((other, theirs), (source, listing))
            counts[source] = len(labelled)
        return chosen

    def _give_way(
        self,
        source: Source,
        claims: list[tuple[Subject, Listing]],
        above: list[Source],
        their_count: int,
    ) -> None:
        """List a set as not read, or stop if those above it are so small as to be strays."""
        rank, their_rank = self._rank(source), self._rank(above[0])
        count = sum(listing.read is not None for _, listing in claims)
        if rank[:3] == their_rank[:3] and 2 * their_count <= count:
            raise InputError(
                f"{above[0].path} labels {their_count:,} images and {source.path} labels "
                f"{count:,}; {self._options(above[0], source)}"
            )
        reason = (
            RESULTS
            if source.from_detect
            else Reason(
                "files",
                f"a second set of labels ({source.format.name}), not read as "
                f"{self._short(above[0])} ({above[0].format.name}) is; "
                f"--labels {self._option(source, above[0])} chooses it",
            )
        )
        self.account.add(
            reason, [item.file for _, item in claims] if source.format.read else source.files
        )

    def _rank(self, source: Source) -> Rank:
        parts = self.folders.parts(source.path)
        words = self.folders.words(source.path)
        task_2 = any("task2" in part.lower() for part in parts)  # DOTA's horizontal boxes
        lean = bool(words & ORIENTED_WORDS) - bool(words & HORIZONTAL_WORDS or task_2)
        choice = (self.choice or "").strip("/")
        return Rank(
            made_by_hand=not source.from_detect,
            has_objects=not source.weak,
            not_horizontal=lean >= 0,
            named=choice in (*parts, "/".join(parts) or ".", source.format.name),
            not_last_resort=not (
                source.format.last_resort or (source.from_detect and source.format.open)
            ),
            in_usual_folder=bool(source.format.read and USUAL_FOLDERS & {*map(str.lower, parts)}),
            oriented=lean > 0,
        )

    def _conflict(self, one: Claim, other: Claim) -> InputError:
        places = " and ".join(
            f"{source.place_of(item)} ({source.format.name})" for source, item in (one, other)
        )
        options = "" if one[0] is other[0] else f", or {self._options(one[0], other[0])}"
        return InputError(f"{places} stand for the same image, and differ; remove one{options}")

    def _options(self, one: Source, other: Source) -> str:
        first, second = self._option(one, other), self._option(other, one)
        return f"choose with --labels {first} or --labels {second}"

    def _option(self, source: Source, other: Source) -> str:
        """What ``--labels`` takes to choose ``source`` over ``other``."""
        parts, their_parts = (self.folders.parts(item.path) for item in (source, other))
        if own := [part for part in parts if part not in their_parts]:
            return shlex.quote(own[0])
        return (
            source.format.name
            if source.format is not other.format
            else shlex.quote(self._short(source))
        )

    def _short(self, source: Source) -> str:
        return "/".join(self.folders.parts(source.path)) or "."


def _agree(one: Listing, other: Listing) -> bool:
    first, second = (listing.read and listing.read() for listing in (one, other))
    if not first or not second:
        return not first and not second
    return all(
        getattr(first, name) == getattr(second, name)
        for name in ("outlines", "names", "difficulty", "relative")
    )
