"""The account of a data set: each file and record is used, or listed with a reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..rasters.images import is_image

EXAMPLES = 3  # places that one line of text names


class Reason(NamedTuple):
    """Why something is listed."""

    kind: Literal["images", "files", "records"]
    text: str
    left_out: bool = True  # otherwise it is used, but changed or in doubt
    expected: bool = False  # such as a README: listed, but not a problem


@dataclass
class Account:
    """The files that were used, and the places (``file`` or ``file:line``) under each reason."""

    used: set[Path] = field(default_factory=set)
    listed: dict[Reason, list[str]] = field(default_factory=dict)

    def add(self, reason: Reason, places: Iterable[object]) -> None:
        """List each of ``places`` under ``reason``."""
        for place in places:
            self.listed.setdefault(reason, []).append(str(place))

    def merge(self, other: Account) -> None:
        """List all that ``other`` lists."""
        for reason, places in other.listed.items():
            self.add(reason, places)

    def unaccounted(self, files: Iterable[Path]) -> list[Path]:
        """Those of ``files`` that are neither used nor listed."""
        listed = self._places(self.listed)
        return [file for file in files if file not in self.used and str(file) not in listed]

    def problems(self) -> list[str]:
        """A line for each reason that the user should hear of. Records are only counted."""
        return [
            f"{reason.text}: {len(places):,}" + f" ({some(places)})" * (reason.kind != "records")
            for reason, places in self.listed.items()
            if not reason.expected
        ]

    def as_json(self) -> dict[str, Any]:
        """The whole account, with every place."""
        left_out = self._places(reason for reason in self.listed if reason.left_out)
        used = Counter(is_image(file) for file in self.used if str(file) not in left_out)
        return {
            "used": {"images": used[True], "files": used[False]},
            "listed": [
                {
                    "kind": reason.kind,
                    "reason": reason.text,
                    "left_out": reason.left_out,
                    "problem": not reason.expected,
                    "count": len(places),
                    "places": places,
                }
                for reason, places in self.listed.items()
            ],
        }

    def _places(self, reasons: Iterable[Reason]) -> set[str]:
        return {place for reason in reasons for place in self.listed[reason]}


def some(places: Sequence[object]) -> str:
    """The first few places, for a message."""
    return ", ".join(map(str, places[:EXAMPLES])) + ", …" * (len(places) > EXAMPLES)
