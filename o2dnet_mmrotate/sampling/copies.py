"""Finding images that are copies of each other: also flipped, turned, resized or recoloured."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.spatial import KDTree

from ..core.arrays import FloatArray, IntArray
from ..core.cores import usable_cores
from ..rasters.raster import Raster
from .images import LabelledImage

SIDE = 24  # of a thumbnail
FREQUENCIES, CANDIDATES = 5, 4
SAME_PIXELS = 0.999  # correlation of thumbnails
# A fixed camera also gives similar pixels, so below that the labels must agree as well.
SIMILAR_PIXELS, SIMILAR_LABELS = 0.9, 0.9


def find_copies(images: Sequence[LabelledImage]) -> IntArray:
    """(P, 2) index pairs. Each image is read once, at a low resolution."""
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        pixels = _standardised(np.array(list(pool.map(_thumbnail, images))))
    labels = _standardised(np.array([_label_map(image) for image in images]))
    # Flips change only the signs of cosine coefficients, and a transposition swaps them.
    spectra = abs(dctn(pixels, axes=(1, 2), norm="ortho")[:, :FREQUENCIES, :FREQUENCIES])
    rows, columns = np.triu_indices(FREQUENCIES)
    keys = spectra[:, rows, columns] + spectra[:, columns, rows]
    nearest = KDTree(keys).query(keys, k=list(range(1, min(CANDIDATES + 1, len(keys)) + 1)))[1]

    pairs = []
    for other in nearest.T:
        alike, agree = (_correlations(maps, maps[other]) for maps in (pixels, labels))
        same = (alike > SAME_PIXELS) | ((alike > SIMILAR_PIXELS) & (agree > SIMILAR_LABELS))
        (one,) = np.nonzero(same.any(axis=0) & (other != np.arange(len(other))))
        pairs.append(np.column_stack([one, other[one]]))
    return np.concatenate(pairs)


def _thumbnail(image: LabelledImage) -> FloatArray:
    if image.path.suffix.lower() in (".jpg", ".jpeg"):  # these decode many times faster when small
        try:
            with Image.open(image.path) as photo:
                photo.draft("L", (4 * SIDE, 4 * SIDE))
                return _shrunk(np.asarray(photo.convert("L")))
        except (OSError, SyntaxError, ValueError):
            pass  # the reader below names the fault
    with Raster(image.path) as raster:
        small = raster.whole(min(1, 8 * SIDE / min(raster.size_wh)))
    return _shrunk(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))


def _shrunk(grey: np.ndarray) -> FloatArray:
    return np.asarray(cv2.resize(grey.astype(np.float32), (SIDE, SIDE), None, 0, 0, cv2.INTER_AREA))


def _label_map(image: LabelledImage) -> FloatArray:
    """A bump of one thumbnail pixel at each object's centre."""
    centres = image.labels.corners.mean(axis=1) / image.size_wh * SIDE
    across, down = np.exp(-np.square(centres.T[..., None] - np.arange(SIDE) - 0.5))
    return (down.T @ across).astype(np.float32)


def _standardised(maps: FloatArray) -> FloatArray:
    """Mean 0 and norm 1; a flat map, which is like no other, becomes zeros."""
    maps = maps - maps.mean(axis=(1, 2), keepdims=True)
    norms = np.linalg.norm(maps, axis=(1, 2), keepdims=True)
    return maps / np.maximum(norms, 1e-2) * (norms > 1e-2)


def _correlations(one: FloatArray, other: FloatArray) -> FloatArray:
    """(8, N): for each flip and quarter turn."""
    views = [
        np.rot90(side, turns, (1, 2)) for side in (other, other[:, ::-1]) for turns in range(4)
    ]
    return np.array([np.einsum("nij,nij->n", one, view) for view in views])
