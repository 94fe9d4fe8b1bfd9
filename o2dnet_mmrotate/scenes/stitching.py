"""Join the detections of overlapping tiles, so that each object comes back once and whole.

This is not NMS: two detections from one tile never remove each other, and a score never decides
which box stays. Detections from *different* tiles are matched one to one, by the part of them that
both tiles could see.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.components import connected_groups
from ..core.objects import Detections
from ..core.overlap import find_overlaps, nearby_pairs
from ..core.quads import area, corners_to_hboxes, is_horizontal
from ..core.windows import box_along, clearance, clipped, visible_share
from .tiling import Tile

SAME_OBJECT_IOU = 0.4
SEAM_MARGIN = 2.0  # tile pixels; a box this close to a seam was cut by it
NEAR_SEAM, NEAR_SHARE = 16.0, 0.1  # of its size: a box that ends so near one may have been
NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Pieces:
    """Every tile's detections, in the scene's pixels."""

    found: Detections
    tile: IntArray  # (N,) which tile saw it
    windows: FloatArray  # (tiles, 4); an edge of the scene lies at infinity, being no seam
    scales: FloatArray  # (tiles,)

    @property
    def own_windows(self) -> FloatArray:
        """(N, 4): the window of each detection's tile."""
        return self.windows[self.tile]


def stitch(tiles: Sequence[Tile], detections: Sequence[Detections]) -> Detections:
    """``detections[i]`` is in the pixels of ``tiles[i]``. The result is best first."""
    parts = [tile.to_scene(part) for tile, part in zip(tiles, detections) if len(part)]
    found = Detections.concatenate(parts or detections[:1])
    if len(tiles) > 1 and len(found):
        owners = np.repeat(np.arange(len(tiles)), [len(part) for part in detections])
        scales = np.array([tile.scale for tile in tiles])
        found = _merge(Pieces(found, owners, _open_windows(tiles, scales), scales))
    return found[np.argsort(-found.scores, kind="stable")]


def _open_windows(tiles: Sequence[Tile], scales: FloatArray) -> FloatArray:
    windows, far = np.array([tile.window for tile in tiles]), 1e8
    for scale in np.unique(scales):
        level = windows[scales == scale]
        outer = np.concatenate([level[:, :2].min(axis=0), level[:, 2:].max(axis=0)])
        windows[scales == scale] = np.where(level == outer, [-far, -far, far, far], level)
    return windows


def _merge(pieces: Pieces) -> Detections:
    found, scales = pieces.found, pieces.scales[pieces.tile]
    hboxes = corners_to_hboxes(found.corners)
    room, size = clearance(hboxes, pieces.own_windows), (hboxes[:, 2:] - hboxes[:, :2]).max(axis=1)
    clear = room > np.maximum(NEAR_SEAM / scales, NEAR_SHARE * size)
    one, other = _same_objects(pieces, clear)
    # A box that stops just short of a seam is cut if its match goes on beyond that seam.
    own, match = np.append(one, other), np.append(other, one)
    beyond = clearance(hboxes[match], pieces.own_windows[own]) * scales[own] < -SEAM_MARGIN
    goes_on = np.bincount(own[beyond], minlength=len(found)) > 0
    whole = clear | ((room * scales > SEAM_MARGIN) & ~goes_on)
    count, group = connected_groups(len(found), one, other)

    # A group's leader sorts last: of whole views the finest, then the one with most room round
    # it; failing those, the largest piece.
    seen = area(found.corners) * visible_share(found.corners, pieces.own_windows)
    order = np.lexsort((np.where(whole, room, seen), scales * whole, group))
    ends = np.cumsum(np.bincount(group, minlength=count))
    leaders = order[ends - 1]
    leader = leaders[group]

    scores, peers = found.scores.copy(), whole == whole[leader]
    np.maximum.at(scores, leader[peers], found.scores[peers])
    found = replace(found, scores=scores)
    # A chain of matches can join two neighbours; the leader's tile told them apart.
    kept = found[whole & (pieces.tile == pieces.tile[leader])]

    cut, starts = leaders[~whole[leaders]], np.append(0, ends)
    members = [order[starts[index] : ends[index]] for index in group[cut]]
    corners = np.reshape([_joined(pieces, part) for part in members], (-1, 4, 2))
    spurious = _seen_whole_elsewhere(pieces, cut) & (ends - starts[:-1] == 1)[group[cut]]
    return Detections.concatenate([kept, found[cut].with_corners(corners)[~spurious]])


def _same_objects(pieces: Pieces, whole: BoolArray) -> tuple[IntArray, IntArray]:
    """Pairs from different tiles that are each other's best match between those two tiles."""
    found, tile = pieces.found, pieces.tile
    hboxes = corners_to_hboxes(found.corners)
    shared = np.flatnonzero(np.bincount(nearby_pairs(hboxes, pieces.windows)[0]) > 1)
    pairs = find_overlaps(found.corners[shared], found.corners[shared])
    one, other, iou = shared[pairs.first], shared[pairs.second], pairs.iou
    rivals = (tile[one] < tile[other]) & (found.labels[one] == found.labels[other])
    one, other, iou = one[rivals], other[rivals], iou[rivals]

    if (cut := ~(whole[one] & whole[other])).any():
        iou[cut] = np.maximum(iou[cut], _iou_where_both_see(pieces, one[cut], other[cut]))
    order = np.argsort(-iou, kind="stable")[: int((iou > SAME_OBJECT_IOU).sum())]
    taken: set[tuple[int, int]] = set()  # (detection, the other tile)
    links = []
    for first, second in zip(one[order].tolist(), other[order].tolist()):
        claims = (first, int(tile[second])), (second, int(tile[first]))
        if taken.isdisjoint(claims):
            taken.update(claims)
            links.append((first, second))
    one, other = np.array(links, dtype=np.int64).reshape(-1, 2).T
    return one, other


def _iou_where_both_see(pieces: Pieces, one: IntArray, other: IntArray) -> FloatArray:
    first, second = pieces.windows[pieces.tile[one]], pieces.windows[pieces.tile[other]]
    low = np.maximum(first[:, :2], second[:, :2])
    common = np.column_stack([low, np.maximum(np.minimum(first[:, 2:], second[:, 2:]), low)])
    real = (common[:, 2:] > low).all(axis=1)
    ours = clipped(pieces.found.corners[one[real]], common[real])
    theirs = clipped(pieces.found.corners[other[real]], common[real])
    shared = shapely.area(shapely.intersection(ours, theirs))
    iou = np.zeros(len(one))
    iou[real] = shared / np.maximum(shapely.area(ours) + shapely.area(theirs) - shared, 1e-12)
    return iou


def _joined(pieces: Pieces, members: IntArray) -> FloatArray:
    """One box round an object that no tile saw whole. The largest piece comes last."""
    corners = pieces.found.corners[members]
    if len(members) == 1:
        return corners[-1]
    seen = clipped(corners, pieces.windows[pieces.tile[members]])
    outline = shapely.union_all(seen)
    if shapely.area(seen[-1]) >= NEARLY_ALL * outline.area:
        return corners[-1]
    # The largest piece's direction suits a long object; a near-square one needs the outline's.
    along = box_along(np.array([outline]), pieces.found[members[-1:]].rboxes[:, 4])[0]
    tightest = shapely.minimum_rotated_rectangle(outline)
    if is_horizontal(corners).all() or tightest.area >= NEARLY_ALL * area(along[None])[0]:
        return along
    return shapely.get_coordinates(tightest)[:4]


def _seen_whole_elsewhere(pieces: Pieces, cut: IntArray) -> BoolArray:
    """Whether a tile of the same scale saw the place of each fragment with room round it."""
    hboxes = corners_to_hboxes(pieces.found.corners[cut])
    fragment, tile = nearby_pairs(hboxes, pieces.windows)
    scale = pieces.scales[tile]
    roomy = clearance(hboxes[fragment], pieces.windows[tile]) * scale > SEAM_MARGIN
    same_scale = scale == pieces.scales[pieces.tile[cut[fragment]]]
    return np.bincount(fragment[roomy & same_scale], minlength=len(cut)) > 0
