"""A sample of a raster's values, and the values that only fill its border."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from .sources import Patch, Source, Window

RUN = 8  # neighbours in a row that are sampled together, which shows the noise
RUNS = 2**15  # in a sample
WINDOWS, WINDOW_PIXELS = 64, 2**18  # the most that is read of a raster full of data
CORNER_RUN = 16  # this many equal pixels along an edge, from a corner, may be a border
BORDER_GAP = 0.1  # of the data's range: a border above it by less would be saturated data
SENTINEL = 9999  # a flat value this far from zero is a mark, and no measurement


@dataclass(frozen=True)
class Sample:
    """Short runs of pixels from all over one or more rasters."""

    runs: FloatArray  # (N, RUN, bands), NaN where there is no data
    is_complete: bool  # whether they were drawn from every window

    @classmethod
    def pooled(cls, samples: Sequence[Sample], *, of_all: bool) -> Sample:
        """Join samples, in three bands. ``of_all`` says that no raster was left out."""
        every = 1 + sum(len(sample.runs) for sample in samples) // (4 * RUNS)
        runs = [one.runs[::every][..., [0, min(1, one.runs.shape[2] - 1), -1]] for one in samples]
        return cls(np.concatenate(runs), of_all and all(one.is_complete for one in samples))


def read_data(
    source: Source, window: Window, bands: Sequence[int], border: Collection[float] = ()
) -> Patch | None:
    """Read a window, with border values and those that are not finite marked as no data."""
    if (patch := source.read(window, bands)) is None:
        return None
    values, masks = patch.values, [] if patch.valid is None else [patch.valid]
    if values.dtype not in (np.uint8, np.uint16):
        with np.errstate(over="ignore"):  # what float32 cannot hold is a no-data value
            values = values.astype(np.float32, copy=False)
        masks.append(np.isfinite(values).all(axis=2))
    masks += [(values != values.dtype.type(value)).any(axis=2) for value in border]
    if not masks:
        return patch
    valid = np.logical_and.reduce(masks) if len(masks) > 1 else masks[0]
    return Patch(values, valid) if valid.any() else None


def take_sample(source: Source, bands: Sequence[int], border: Collection[float]) -> Sample:
    """Sample windows spread over the raster; if few of them hold data, look in the others too."""
    windows = source.split(Window(0, 0, *source.size_wh), WINDOW_PIXELS)
    parts: list[FloatArray] = []
    generator, looked = np.random.default_rng(0), 0
    order, each = generator.permutation(len(windows)), RUNS // min(len(windows), WINDOWS)
    while looked < len(windows) and len(parts) < WINDOWS // 4:
        batch = order[looked : max(4 * looked, WINDOWS)]
        looked += len(batch)
        for index in np.sort(batch):  # in the file's order, as a PNG cannot be read backwards
            if patch := read_data(source, windows[index], bands, border):
                parts.append(_runs_of(patch, each, generator))
    runs = np.concatenate([np.empty((0, RUN, len(bands)), np.float32), *parts])
    return Sample(runs, looked == len(windows))


def _runs_of(patch: Patch, most: int, generator: np.random.Generator) -> FloatArray:
    values = patch.values
    valid = np.ones(values.shape[:2], bool) if patch.valid is None else patch.valid
    if spare := -values.shape[1] % RUN:
        values = np.pad(values, [(0, 0), (0, spare), (0, 0)])
        valid = np.pad(valid, [(0, 0), (0, spare)])
    values, valid = values.reshape(-1, RUN, values.shape[2]), valid.reshape(-1, RUN)
    chosen = np.flatnonzero(valid.any(axis=1))
    if len(chosen) > most:
        # The brightest run is always there, as a lone ship could slip between the others.
        brightest = np.where(valid, values[..., 0], np.float32("-inf")).argmax() // RUN
        chosen = np.append(generator.choice(chosen, most, replace=False), brightest)
    return np.where(valid[chosen, :, None], values[chosen].astype(np.float32), np.float32("nan"))


def find_border(source: Source, bands: Sequence[int]) -> list[float]:
    """Values that mean no data though the file does not say so, such as 0, −9999 or 65535.

    One runs along an edge from a corner, and is zero or lies outside all the other values.
    """
    candidates = _corner_values(source, bands)
    if all(value <= -SENTINEL or (value == 0 and source.dtype.kind == "u") for value in candidates):
        return candidates
    others = take_sample(source, bands, candidates).runs
    if not others.size:
        return [value for value in candidates if not 0 < value < SENTINEL]
    low, high = float(np.nanmin(others)), float(np.nanmax(others))
    return [
        value
        for value in candidates
        if value == 0 < high or value < min(low, 0) or value > high + BORDER_GAP * (high - low)
    ]


def _corner_values(source: Source, bands: Sequence[int]) -> list[float]:
    (width, height), run, found = source.size_wh, CORNER_RUN, set()
    if min(width, height) < 2 * run:
        return []
    for top, row in ((0, 0), (height - run, -1)):
        for left, column in ((0, 0), (width - run, -1)):
            if patch := read_data(source, Window(left, top, run, run), bands):
                edges = (patch.values[row], patch.values[:, column])
                if patch.valid is None or patch.valid[row, column]:
                    found |= {float(edge[0, 0]) for edge in edges if (edge == edge[0, 0]).all()}
    return sorted(found)
