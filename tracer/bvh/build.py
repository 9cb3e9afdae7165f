"""Builds the shape of binary trees over boxes, top down, by the binned surface area heuristic (Wald 2007).

All nodes of one depth, in all trees, are split together. The device does the work that grows with the
items; the host keeps the list of nodes. The result does not depend on the order in which threads run.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.device import Floats, Integers, Records, Words
from denoise.packing import vec3, xyz
from tracer.bvh import boxes as box_array
from tracer.vectors import FAR, TINY, along

LEAF = -1

_BINS = 32
_BIN, _HIGH, _ITEMS, _COST = 8, 3, 6, 7  # floats in a bin: low, high, items, cost of it and those above
_SAMPLED = 4096  # a larger node is split by an even sample of its items, to bound one thread's work
_CHUNK = 512  # items that one thread sorts
_NODE_COST = 1.0  # of visiting a node, in items tested
_KEEP, _HALVE = -1, 3  # in place of an axis


@dataclass(frozen=True)
class Topology:
    """Binary trees whose subtrees cover runs of the reordered items. Node k is the root of tree k."""

    order: NDArray[np.integer]  # (items,) which item stands at each place
    runs: NDArray[np.integer]  # (nodes, 3) first place, first place of the right child, end
    children: NDArray[np.integer]  # (nodes, 2) a node, or LEAF; a root's leaf may be empty
    depth: int  # at most

    def table(self, first: int, stride: int, leaf_links: NDArray[np.integer]) -> NDArray[np.int32]:
        """A record for each child: its first place, its end, its link, and where the right child starts.

        Node k has the link `first + stride * k`, and a leaf that of its first place.
        """
        table = np.empty((len(self.runs), 2, 4), np.int32)
        table[..., 0], table[..., 1], table[..., 3] = self.runs[:, :2], self.runs[:, 1:], self.runs[:, 1:2]
        leaves = leaf_links.take(self.runs[:, :2], mode="clip")
        table[..., 2] = np.where(self.children == LEAF, leaves, first + stride * self.children)
        return table.reshape(-1, 4)


def build(boxes: DeviceArray, sizes: NDArray[Any], leaf_size: int, deepest: int) -> Topology:
    """One tree over each consecutive run of `sizes` boxes. Leaves `boxes` in no useful order."""
    count = int(sizes.sum())
    sorted_boxes = device.array(ti.math.uvec4, boxes.shape[0])
    places = device.upload(np.arange(count, dtype=np.int32))
    ends = np.cumsum(sizes)
    pending = np.stack([ends - sizes, ends], axis=1).astype(np.int32)
    runs, children = [], []
    nodes = 0
    for depth in range(deepest + 1):
        axes, planes = np.empty(len(pending), np.int32), np.empty(len(pending), np.float32)
        _choose_splits(boxes, pending, len(pending), leaf_size if depth else 1, axes, planes)
        lengths = pending[:, 1] - pending[:, 0]
        # Halving from here on still ends within the depth that the traversal stack allows.
        axes[(axes != _KEEP) & (lengths > 2.0 ** (deepest - depth - 1))] = _HALVE
        split = (axes != _KEEP) | (depth == 0)
        if depth:
            children.append(np.where(split, nodes + np.cumsum(split) - 1, LEAF).reshape(-1, 2))
        if not split.any():
            break
        pending = pending[split]
        middles = _partition(boxes, pending, axes[split], planes[split], sorted_boxes, places)
        boxes, sorted_boxes = sorted_boxes, boxes
        runs.append(np.stack([pending[:, 0], middles, pending[:, 1]], axis=1))
        nodes += len(pending)
        pending = runs[-1][:, [0, 1, 1, 2]].reshape(-1, 2).astype(np.int32, order="C")
    order = places.to_numpy()[:count].view(np.int32)
    tables = np.concatenate(runs, dtype=np.int32), np.concatenate(children, dtype=np.int32)
    return Topology(order, *_depth_first(*tables, len(sizes)), depth)


def _depth_first(runs: NDArray[Any], children: NDArray[Any], roots: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Renumbers all but the roots, siblings side by side, so that a ray's way down touches few pages."""
    parents = np.flatnonzero(children.ravel() != LEAF) // 2
    order = np.append(np.arange(roots), roots + np.argsort(runs[parents, 0], kind="stable"))
    numbers = np.full(len(order) + 1, LEAF, np.int32)
    numbers[order] = np.arange(len(order))
    return runs[order], numbers[children[order]]


def _partition(
    boxes: DeviceArray,
    runs: NDArray[np.int32],
    axes: NDArray[np.int32],
    planes: NDArray[np.float32],
    sorted_boxes: DeviceArray,
    places: DeviceArray,
) -> NDArray[Any]:
    """Sorts each run, stably, into the two sides of its plane, and returns where the second starts."""
    first, end = runs.T
    pieces = np.maximum((end - first + _CHUNK - 1) // _CHUNK, 1)
    leading = np.cumsum(pieces) - pieces
    run = np.repeat(np.arange(len(runs)), pieces)
    chunks = np.empty((len(run), 5), np.int32)  # first, end, axis, where the left and the right side go
    chunks[:, 0] = first[run] + (np.arange(len(run)) - leading[run]) * _CHUNK
    chunks[:, 1] = np.minimum(chunks[:, 0] + _CHUNK, end[run])
    chunks[:, 2] = axes[run]
    lefts = np.empty(len(run), np.int32)
    chunk_planes = planes[run]
    _sort_chunks(boxes, chunks, chunk_planes, len(run), 0, lefts, sorted_boxes, places)
    before = np.cumsum(lefts) - lefts
    before -= before[leading][run]
    middles = first + np.add.reduceat(lefts, leading)
    chunks[:, 3] = first[run] + before
    chunks[:, 4] = middles[run] + chunks[:, 0] - first[run] - before
    _sort_chunks(boxes, chunks, chunk_planes, len(run), 1, lefts, sorted_boxes, places)
    return np.asarray(np.where((middles == first) | (middles == end), (first + end + 1) // 2, middles))


@func
def _half_area(low: vec3, high: vec3) -> ti.f32:
    """With a little of the squared size, so that flat and collinear boxes can still be told apart."""
    x, y, z = ti.max(high - low, 0.0)
    return x * y + y * z + z * x + 1e-3 * (x * x + y * y + z * z)


@func
def _grow(low: Static, high: Static, bins: Static, k: ti.i32) -> None:
    """Widens a box to hold bin `k`."""
    low = ti.min(low, vec3([bins[_BIN * k + c] for c in ti.static(range(3))]))
    high = ti.max(high, vec3([bins[_BIN * k + _HIGH + c] for c in ti.static(range(3))]))


@kernel
def _choose_splits(
    boxes: Records, runs: device.Table, count: ti.i32, leaf_size: ti.i32, axes: Integers, planes: Floats
) -> None:
    """Planes are compared with low + high, twice a box's centre."""
    ti.loop_config(block_dim=32)
    for node in range(count):
        first = runs[node, 0]
        length = runs[node, 1] - runs[node, 0]
        best_axis = ti.select(length > leaf_size, _HALVE, _KEEP)
        best_plane = 0.0
        if length > 1:
            stride = (length + _SAMPLED - 1) // _SAMPLED
            samples = length // stride
            bounds = box_array.empty()
            least, most = vec3(FAR), vec3(-FAR)
            for k in range(samples):
                box = box_array.load(boxes, first + k * stride)
                bounds = box_array.joined(bounds, box)
                least = ti.min(least, box.low + box.high)
                most = ti.max(most, box.low + box.high)
            as_leaf = _half_area(bounds.low, bounds.high) * (length - _NODE_COST)
            best = ti.select(length > leaf_size, FAR, as_leaf)
            used = ti.min(2 * length, _BINS)
            bins = ti.Vector.zero(ti.f32, _BIN * _BINS)
            for axis in range(3):
                start = along(least, axis)
                width = along(most - least, axis) / used
                if width > TINY:
                    for k in range(used):
                        for c in ti.static(range(_COST)):
                            bins[_BIN * k + c] = (FAR, -FAR, 0.0)[c // 3]
                    for k in range(samples):
                        box = box_array.load(boxes, first + k * stride)
                        offset = along(box.low + box.high, axis) - start
                        at = _BIN * ti.min(ti.i32(offset / width), used - 1)
                        for c in ti.static(range(3)):
                            bins[at + c] = ti.min(bins[at + c], box.low[c])
                            bins[at + _HIGH + c] = ti.max(bins[at + _HIGH + c], box.high[c])
                        bins[at + _ITEMS] = bins[at + _ITEMS] + 1.0
                    low, high = vec3(FAR), vec3(-FAR)
                    items = 0.0
                    for k in range(1, used):
                        _grow(low, high, bins, used - k)
                        items += bins[_BIN * (used - k) + _ITEMS]
                        bins[_BIN * (used - k) + _COST] = _half_area(low, high) * items
                    low, high = vec3(FAR), vec3(-FAR)
                    items = 0.0
                    for k in range(1, used):
                        _grow(low, high, bins, k - 1)
                        items += bins[_BIN * (k - 1) + _ITEMS]
                        cost = _half_area(low, high) * items + bins[_BIN * k + _COST]
                        if cost < best:
                            best = cost
                            best_axis = axis
                            best_plane = start + k * width
        axes[node], planes[node] = best_axis, best_plane


@kernel
def _sort_chunks(
    boxes: Records,
    chunks: device.Table,
    planes: Floats,
    count: ti.i32,
    move: ti.i32,
    lefts: Integers,
    sorted_boxes: Records,
    places: Words,
) -> None:
    """Counts the items on the left of each chunk's plane, or moves them all to their sides."""
    for chunk in range(count):
        axis = chunks[chunk, 2]
        plane = planes[chunk]
        left, right = 0, 0
        for item in range(chunks[chunk, 0], chunks[chunk, 1]):
            low, high = boxes[2 * item], boxes[2 * item + 1]
            is_left = ti.select((axis == _HALVE) | (along(xyz(low) + xyz(high), axis) < plane), 1, 0)
            if move:
                place = ti.select(is_left, chunks[chunk, 3] + left, chunks[chunk, 4] + right)
                sorted_boxes[2 * place], sorted_boxes[2 * place + 1] = low, high
                places[place] = high[3]
            left, right = left + is_left, right + 1 - is_left
        lefts[chunk] = left
