"""The shape of a tree from the order of points along the Z curve (Karras 2012).

It is a poorer tree than `build` makes, but takes a fraction of a millisecond and never waits for the device.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracer.bvh.build import LEAF, Topology

_BITS = 7  # of a cell, on each axis
_SPREAD = sum((np.arange(1 << _BITS) >> bit & 1) << 3 * bit for bit in range(_BITS))


def along_curve(points: NDArray[Any], apart: NDArray[np.bool_]) -> Topology:
    """One tree over two or more (n, 3) points. Those marked `apart` get a branch of their own."""
    offsets = np.ascontiguousarray(points.T)
    offsets = offsets - offsets.min(axis=1, keepdims=True)
    x, y, z = np.take(_SPREAD, (offsets * (((1 << _BITS) - 1) / max(offsets.max(), 1e-30))).astype(np.intp))
    keys = np.where(apart, 1 << 3 * _BITS, x | y << 1 | z << 2)
    keys, order = np.divmod(np.sort(keys * len(keys) + np.arange(len(keys))), len(keys))  # stable, and quick
    ranks = np.arange(len(keys)) - np.searchsorted(keys, keys)  # among the points of a cell
    rank_bits = int(ranks.max()).bit_length()
    keys = keys << rank_bits | ranks

    # Each gap between neighbours is a node, over all the keys that agree above the bit in which they differ.
    heights = np.frexp(keys[:-1] ^ keys[1:])[1].astype(np.int64)
    prefixes = keys[1:] >> heights
    gaps = np.arange(len(heights))
    first, end = np.searchsorted(keys, [prefixes << heights, prefixes + 1 << heights])
    root = heights.argmax()
    numbers = gaps.copy()
    numbers[[0, root]] = root, 0
    walls = np.concatenate([[64], heights, [64]])
    is_right, below = walls[first] < walls[end], gaps != root  # the lower of a run's two walls is its parent
    children = np.full((len(gaps), 2), LEAF)
    children[np.where(is_right, first, end)[below] - 1, is_right[below].astype(int)] = numbers[below]
    runs = np.column_stack([first, gaps + 1, end])
    return Topology(order, runs.take(numbers, axis=0), children.take(numbers, axis=0), int(heights[root]))
