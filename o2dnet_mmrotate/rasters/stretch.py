"""From values of any depth to 8 bits. docs/scenes.md gives the rule and its reasons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from ..core.arrays import FloatArray, Pixels
from .sources import Source
from .survey import Sample

BLACK_PERCENTILE, WHITE_PERCENTILE, PEAK_PERCENTILE = 0.5, 99.9, 99.99
HEADROOM = (12, 24)  # least white, in units of noise: with nothing so bright, and otherwise
SPECKLE_SHARE = 0.15  # noise of this share of the median is radar's; a photograph has less
ABOVE_SPECKLE = 6  # units of noise over the median, which speckle hardly reaches
GLINT_RANGE = 16  # from an object's dimmest part to its glints
LEAST_LEVELS = 8  # fewer distinct values do not show a spacing
MAX_DECIBELS = 100  # either way from zero
LEAST_SPECKLE = 0.4  # decibels of noise

Curve = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True, eq=False)
class Stretch:
    """The values that become black and white."""

    limits: FloatArray  # (bands, 2), after the curve
    curve: Curve | None = None  # from the stored values to brightness, unless that is linear

    def __call__(self, values: np.ndarray) -> Pixels:
        """Convert (H, W, bands) to 8 bits."""
        planes = [self._band(values[..., band], band) for band in range(values.shape[2])]
        return np.atleast_3d(cv2.merge(planes) if len(planes) > 1 else planes[0])

    def _band(self, values: np.ndarray, band: int) -> np.ndarray:
        black, white = self.limits[band].tolist()
        gain = 255 / (white - black)
        if self.curve:
            values = self.curve(values.astype(np.float32))
        if values.dtype != np.uint16 or gain > 255:  # these could overflow OpenCV's rounding
            # Unlike clip, fmax makes NaN black.
            values, black = np.fmin(np.fmax(values, black, dtype=np.float32), white) - black, 0
        return cv2.addWeighted(values, gain, values, 0, -black * gain, dtype=cv2.CV_8U)


def own_stretch(sample: Sample, source: Source) -> Stretch:
    """The stretch of a raster for a model that has no limits: one that learned from 8 bits."""
    sample = _without_holes(sample)
    curve: Curve | None = None
    others: list[Curve | None] = [None, _root]
    if _is_decibels(sample, source):
        curve = partial(_from_decibels, gain=source.gain)
        others = [partial(_from_decibels, gain=2 * source.gain), curve]
    for other in others:  # an 8-bit picture may have been taken for amplitude or for power
        runs = other(sample.runs) if other else sample.runs
        if (limits := _limits_of_8_bits(runs)) is not None:
            return Stretch(limits, other)
    return Stretch(_limits(replace(sample, runs=curve(sample.runs)) if curve else sample), curve)


def linear_limits(sample: Sample, source: Source) -> FloatArray:
    """Black and white (bands, 2) in the values as stored, for a model to learn from and keep."""
    sample = _without_holes(sample)
    if _is_decibels(sample, source):
        return _limits(sample, are_decibels=True)
    limits = _limits_of_8_bits(sample.runs)
    return _limits(sample) if limits is None else limits


def _limits(sample: Sample, *, are_decibels: bool = False) -> FloatArray:
    if not np.isfinite(sample.runs).any():
        return np.tile([0.0, 1.0], (sample.runs.shape[2], 1))
    limits = []
    for runs in np.moveaxis(sample.runs, 2, 0):
        values = _finite(runs)
        black, highest = float(np.percentile(values, BLACK_PERCENTILE)), float(values.max())
        # Decibels have pressed the bright objects together already.
        white = highest if are_decibels else _white(runs, black, is_complete=sample.is_complete)
        white = white if white > black else highest  # as for objects on a flat ground
        limits.append((black, white) if white > black else (white - max(abs(white), 1), white))
    return np.array(limits)


def _white(runs: FloatArray, black: float, *, is_complete: bool) -> float:
    """A high percentile, lowered for radar's glints and raised over open water's noise."""
    values, noise = _finite(runs), _noise(runs)
    median, white, peak = np.percentile(values, [50, WHITE_PERCENTILE, PEAK_PERCENTILE]).tolist()
    # A hull's few glints are many times as bright as the rest of it, which must still be white.
    objects = values[values > max(median + ABOVE_SPECKLE * noise, peak / GLINT_RANGE)]
    if noise > SPECKLE_SHARE * median > 0 and len(objects) > LEAST_LEVELS:
        typical, bright, brightest = np.percentile(objects, [50, 90, 100]).tolist()
        white = min(white, typical) if bright < brightest / 2 else white
    least, enough = black + noise * np.array(HEADROOM)
    return float(max(white, np.clip(values.max(), least, enough) if is_complete else enough))


def _limits_of_8_bits(runs: FloatArray) -> FloatArray | None:
    """The limits that give back an 8-bit picture which was multiplied into a wider type."""
    levels, counts = np.unique(_finite(runs), return_counts=True)
    if not LEAST_LEVELS <= len(levels) <= 256:
        return None
    # Rare levels may be missing from the sample, so the spacing is that of the commonest.
    common = np.argsort(-counts[:-1], kind="stable")[:LEAST_LEVELS]
    gaps = np.diff(levels.astype(np.float64))[common]
    step, lowest, highest = float(np.median(gaps)), float(levels[0]), float(levels[-1])
    span = 260 * step  # 255 steps, each perhaps rounded
    if highest - lowest > span or np.median(abs(gaps - step)) > 0.05 * step:
        return None
    black = 0.0 if lowest >= 0 and highest <= span else lowest
    has_fewer_bits = highest - black < 128 * step and counts[-1] > max(
        int(counts[-2]), LEAST_LEVELS
    )
    white = highest if has_fewer_bits else max(highest, black + 255 * step)
    return np.tile([black, white], (runs.shape[2], 1))


def _is_decibels(sample: Sample, source: Source) -> bool:
    """By the file's unit; else by values that no amplitude has, or by the shape of the speckle."""
    if source.unit.lower() in ("db", "decibel", "decibels") or source.unit.lower().endswith("_db"):
        return True
    runs = sample.runs[..., 0].astype(np.float64) * source.gain + source.offset
    if not len(values := _finite(runs)):
        return False
    median, highest = np.median(values), values.max()
    if median <= -MAX_DECIBELS or highest >= MAX_DECIBELS:
        return False
    if median < -1:
        return True
    whole = runs[np.isfinite(runs).all(axis=1)]
    if not len(whole) or (values == values.round()).all() or _noise(runs) < LEAST_SPECKLE:
        return False
    # Speckle has a long tail towards bright in amplitude, and towards dark in decibels.
    low, middle, high = np.percentile(whole - whole.mean(axis=1, keepdims=True), [5, 50, 95])
    return bool(middle - low > high - middle)


def _without_holes(sample: Sample) -> Sample:
    """Drop a negative value far under all others, such as −9999, wherever in the raster it lies."""
    values = _finite(sample.runs)
    lowest = float(values.min(initial=0))
    others = values[values > lowest]
    if lowest < 0 and len(others) and others.min() - lowest > others.max() - others.min() > 0:
        return replace(sample, runs=np.where(sample.runs > lowest, sample.runs, np.float32("nan")))
    return sample


def _noise(runs: FloatArray) -> float:
    """The median difference between pixels two apart: next neighbours are often blurred."""
    differences = _finite(abs(runs[:, 2:] - runs[:, :-2]))
    return float(np.median(differences)) if len(differences) else 0.0


def _root(power: FloatArray) -> FloatArray:
    return np.sqrt(np.maximum(power, 0))


def _from_decibels(values: FloatArray, gain: float) -> FloatArray:
    """The amplitude, but for a constant factor, of values that are ``gain`` decibels apart."""
    with np.errstate(over="ignore"):
        return np.exp(np.minimum(values * np.float32(gain * np.log(10) / 20), 80))


def _finite(values: FloatArray) -> FloatArray:
    return values[np.isfinite(values)]
