"""From foreground cells to objects by connected components: no NMS and no top-K."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import BoolArray, FloatArray, IntArray
from .components import connected_groups
from .middle_lines import MiddleLines

VOTE_EXPONENT = 4
SURE_IOU, SURE_EXPONENT = 0.85, 2  # a cell of score s must match its neighbour by 0.85 s²
MOST_AT_A_CENTRE = 3  # peaks that each is compared with, which keeps the time linear
FAR = 2**17  # cells; beyond any tile


@dataclass(frozen=True)
class Votes:
    """The foreground cells of one image, sorted by class, then row, then column."""

    labels: IntArray  # (P,)
    xy: IntArray  # (P, 2) column and row
    scores: FloatArray  # (P,) above zero
    offsets: FloatArray  # (P, 4, 2) from the cell's centre to the four endpoints, in cells


@dataclass(frozen=True)
class Decoded:
    """The objects that votes were grouped into."""

    lines: MiddleLines  # in cells
    scores: FloatArray
    labels: IntArray


def decode_uphill(votes: Votes) -> Decoded:
    """Uphill, then join: tells touching regions apart by what their cells vote for."""
    boxes = _voted_boxes(votes)
    rank = _rank(votes.scores)
    better, worse = _best_first(rank, *_touching(votes))

    agree = _agree(boxes, votes.scores, better, worse, share=1.0)
    peak = _climb(rank, better[agree], worse[agree])

    # A region that is flat-topped, or that another object crosses, has several peaks.
    apart = peak[better] != peak[worse]
    one, other = _voting_together(boxes, votes.labels, np.flatnonzero(rank == rank[peak]))
    better, worse = _best_first(
        rank, np.append(peak[better[apart]], one), np.append(peak[worse[apart]], other)
    )
    same = _agree(boxes, votes.scores, better, worse, share=0.5)
    count, group = _components(peak, better[same], worse[same])

    best = _best_in_groups(rank, group, count)
    aligned = _aligned(boxes, np.take(boxes, best[group], axis=1))
    weights = (votes.scores / votes.scores[best[group]]) ** VOTE_EXPONENT
    total = np.bincount(group, weights, count)
    means = np.stack([np.bincount(group, row * weights, count) / total for row in aligned])
    return Decoded(_as_lines(means), votes.scores[best], votes.labels[best])


def decode_plain(votes: Votes) -> Decoded:
    """As the paper has it: each 8-connected region is one object, read at its centre."""
    count, group = _components(np.arange(len(votes.scores)), *_touching(votes))
    sizes = np.bincount(group, minlength=count)
    middle = np.stack([np.bincount(group, axis, count) / sizes for axis in votes.xy.T], axis=1)
    nearness = 1 / (1 + np.square(votes.xy - middle[group]).sum(1))
    return _read_at(votes, _best_in_groups(_rank(nearness), group, count))


def decode_peaks(votes: Votes, *, limit: int) -> Decoded:
    """CenterNet's rule: the best ``limit`` cells that none of their 8 neighbours beats."""
    better, worse = _best_first(_rank(votes.scores), *_touching(votes))
    is_peak = np.ones(len(votes.scores), dtype=bool)
    is_peak[worse[votes.scores[worse] < votes.scores[better]]] = False
    peaks = np.flatnonzero(is_peak)
    return _read_at(votes, peaks[np.argsort(-votes.scores[peaks], kind="stable")[:limit]])


def _voted_boxes(votes: Votes) -> FloatArray:
    """Rows cx, cy, ax, ay, bx, by, for half-lines a and b. Rows gather faster than columns."""
    lines = MiddleLines.from_endpoints(votes.offsets)
    boxes = np.empty((6, len(lines)), dtype=np.float32)
    boxes[:2] = lines.centre.T + votes.xy.T + 0.5
    boxes[2:] = lines.halves.reshape(-1, 4).T
    return boxes


def _as_lines(boxes: FloatArray) -> MiddleLines:
    return MiddleLines(boxes[:2].T, boxes[2:].T.reshape(-1, 2, 2))


def _read_at(votes: Votes, cells: IntArray) -> Decoded:
    lines = _as_lines(_voted_boxes(votes)[:, cells])
    return Decoded(lines, votes.scores[cells], votes.labels[cells])


def _touching(votes: Votes) -> tuple[IntArray, IntArray]:
    """Each pair of 8-neighbours of one class, once."""
    # A spare column and row keep rows and classes from wrapping round into each other.
    x, y = votes.xy.T
    width, height = x.max(initial=0) + 2, y.max(initial=0) + 2
    place = (votes.labels.astype(np.int64) * height + y) * width + x
    padded = np.append(place, np.full(3, np.iinfo(np.int64).max))
    firsts = [np.flatnonzero(padded[1:-2] == place + 1)]
    seconds = [firsts[0] + 1]
    below_left = np.searchsorted(place, place + width - 1)
    for step in range(3):
        firsts.append(np.flatnonzero(padded[below_left + step] <= place + width + 1))
        seconds.append(below_left[firsts[-1]] + step)
    return np.concatenate(firsts), np.concatenate(seconds)


def _rank(scores: FloatArray) -> IntArray:
    """Distinct integers that order as the scores do, the earlier cell winning a tie.

    A positive float's bits order as it does, so this needs no sort. The low 32 bits give the cell.
    """
    bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    return (bits << 32) - np.arange(len(scores))


def _cell_of(rank: IntArray) -> IntArray:
    return -rank & 0xFFFFFFFF


def _best_first(rank: IntArray, one: IntArray, other: IntArray) -> tuple[IntArray, IntArray]:
    better = _cell_of(np.maximum(rank[one], rank[other]))
    return better, one + other - better


def _best_in_groups(rank: IntArray, group: IntArray, count: int) -> IntArray:
    best = np.full(count, np.iinfo(np.int64).min)
    np.maximum.at(best, group, rank)
    return _cell_of(best)


def _voting_together(
    boxes: FloatArray, labels: IntArray, cells: IntArray
) -> tuple[IntArray, IntArray]:
    """Pairs among ``cells`` that vote for centres of one class about a cell apart, or less."""
    x, y = np.nan_to_num(boxes[:2, cells].astype(np.float64)).clip(-FAR, FAR)
    row = 4 * FAR
    place = (labels[cells] * row + np.floor(y)) * row + x
    order = np.argsort(place)
    place, cells = place[order], cells[order]
    padded = np.append(place, np.full(MOST_AT_A_CENTRE, np.inf))
    firsts, seconds = [], []
    beside, below = np.arange(1, len(place) + 1), np.searchsorted(place, place + row - 1)
    for start, end in ((beside, place + 1), (below, place + row + 1)):
        first, step = np.nonzero(padded[start[:, None] + range(MOST_AT_A_CENTRE)] <= end[:, None])
        firsts.append(cells[first])
        seconds.append(cells[start[first] + step])
    return np.concatenate(firsts), np.concatenate(seconds)


def _agree(
    boxes: FloatArray, scores: FloatArray, holder: IntArray, voter: IntArray, *, share: float
) -> BoolArray:
    """Whether two cells vote for one object.

    The voter's centre must lie within ``share`` of both of the holder's half-lines. The surer the
    voter is, the more closely its whole box must match: sure cells that differ see two objects,
    such as packed neighbours whose boxes overlap, or ships that cross.
    """
    cx, cy, ax, ay, bx, by = np.take(boxes, holder, axis=1)
    x, y, *halves = np.take(boxes, voter, axis=1)
    area = np.maximum(np.abs(ax * by - ay * bx), 1e-12)

    def in_frame(dx: FloatArray, dy: FloatArray) -> FloatArray:
        """(2, P) absolute components along the holder's half-lines."""
        return np.abs([dx * by - dy * bx, dx * ay - dy * ax]) / area

    step = in_frame(x - cx, y - cy)
    reach = in_frame(*halves[:2]) + in_frame(*halves[2:])
    # IoU with the box, in the holder's frame, round the voter's: exact for parallel boxes.
    shared = (np.minimum(1, step + reach) - np.maximum(-1, step - reach)).clip(0).prod(axis=0)
    iou = shared / (4 + 4 * reach.prod(axis=0) - shared)
    return (step <= share).all(axis=0) & (iou >= SURE_IOU * scores[voter] ** SURE_EXPONENT)


def _climb(rank: IntArray, better: IntArray, worse: IntArray) -> IntArray:
    """The peak that each cell reaches by always stepping to its best linked neighbour."""
    uphill = rank.copy()
    np.maximum.at(uphill, worse, rank[better])
    peak = _cell_of(uphill)
    while not np.array_equal(further := peak[peak], peak):
        peak = further
    return peak


def _components(peak: IntArray, one: IntArray, other: IntArray) -> tuple[int, IntArray]:
    """The number of groups and each cell's group, once the given pairs of peaks are joined."""
    is_peak = peak == np.arange(len(peak))
    number, size = np.cumsum(is_peak) - 1, int(is_peak.sum())
    count, group = connected_groups(size, number[one], number[other])
    return count, group[number[peak]].astype(np.int64)


def _aligned(boxes: FloatArray, reference: FloatArray) -> FloatArray:
    """The same boxes, with their lines in the reference's order and pointing its way."""

    def dot(one: FloatArray, other: FloatArray) -> FloatArray:
        return one[0] * other[0] + one[1] * other[1]

    a, b, ref_a, ref_b = boxes[2:4], boxes[4:6], reference[2:4], reference[4:6]
    swap = abs(dot(b, ref_a)) + abs(dot(a, ref_b)) > abs(dot(a, ref_a)) + abs(dot(b, ref_b))
    a, b = np.where(swap, b, a), np.where(swap, a, b)
    a_sign, b_sign = np.copysign(1, dot(a, ref_a)), np.copysign(1, dot(b, ref_b))
    return np.concatenate([boxes[:2], a * a_sign, b * b_sign])
