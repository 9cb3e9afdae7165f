"""Trees over triangles: splitting the large ones beforehand, and writing the leaves."""

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.device import Records
from denoise.packing import as_float, as_word, record_of, vec3
from tracer.bvh import boxes as box_array
from tracer.bvh.boxes import Box
from tracer.bvh.build import LEAF, build
from tracer.bvh.nodes import END, RECORDS, Nodes
from tracer.geometry.records import SEE_THROUGH, corners, traits_of
from tracer.vectors import TINY, cross, largest, pack_pair, signed

_LEAF_SIZE = 4
_DEEPEST = 40
_EXTRA_PIECES = 0.3  # of the triangles that may be split
_MOST_PIECES = 256


class TriangleTrees:
    """One tree over each run of `sizes` triangles from `first`. The first `splittable` never move."""

    def __init__(
        self, triangles: DeviceArray, vertices: DeviceArray, first: int, sizes: list[int], splittable: int = 0
    ) -> None:
        self._triangles, self._vertices = triangles, vertices
        pieces = np.ones(sum(sizes), np.int32)
        pieces[:splittable] = _piece_counts(triangles, vertices, first, splittable)
        before = np.concatenate([[0], np.cumsum(pieces)])
        self._count = int(before[-1])
        self._trees = len(sizes)
        references = np.zeros((self._count, 4), np.int32)  # triangle, piece, pieces, whether a leaf ends here
        owner = np.repeat(np.arange(len(pieces), dtype=np.int32), pieces)
        references[:, 0] = first + owner
        references[:, 2] = pieces[owner]
        references[:, 1] = np.arange(self._count) - before[owner]
        self._references = device.upload(references)
        self._boxes = box_array.allocate(self._count)
        self._write(-1, device.array(ti.math.uvec4, 1))
        topology = build(self._boxes, np.diff(before[np.cumsum([0, *sizes])]), _LEAF_SIZE, _DEEPEST)
        references = references[topology.order]
        references[topology.runs[:, 1:][topology.children == LEAF] - 1, 3] = 1
        device.write(self._references, 0, references)
        self._topology, self.depth = topology, topology.depth
        self.records = RECORDS * (len(topology.runs) + self._count)

    def place(self, address: int) -> NDArray[np.intp]:
        """Takes `records` records from `address`, and gives the root of each tree."""
        self._leaves = address + RECORDS * len(self._topology.runs)
        self._nodes = Nodes(self._topology, address, ~(self._leaves + RECORDS * np.arange(self._count)))
        return address + RECORDS * np.arange(self._trees)

    def fit(self, bvh: DeviceArray) -> None:
        """Writes leaves and nodes for the vertices as they now are."""
        self._write(self._leaves, bvh)
        self._nodes.fit(self._boxes, bvh)

    def _write(self, address: int, bvh: DeviceArray) -> None:
        _write_leaves(
            self._references, self._count, self._triangles, self._vertices, address, self._boxes, bvh
        )


def _piece_counts(triangles: DeviceArray, vertices: DeviceArray, first: int, count: int) -> NDArray[np.int32]:
    """Shares out the extra pieces by priority (Karras and Aila 2013)."""
    if not count:
        return np.ones(0, np.int32)
    priorities = np.empty(count, np.float32)
    _prioritize(triangles, vertices, first, count, priorities)
    usual = max(float(priorities.mean()), TINY)
    sample = priorities[:: count // 50_000 + 1] / usual
    scales = np.geomspace(0.05, 2, 40, dtype=np.float32)
    extra = np.array([np.minimum(np.floor(scale * sample), _MOST_PIECES - 1).mean() for scale in scales])
    scale = scales[max(int(np.searchsorted(extra, _EXTRA_PIECES)) - 1, 0)] / usual
    return np.asarray(np.minimum(1 + scale * priorities, _MOST_PIECES), np.int32)


@kernel
def _prioritize(
    triangles: Records, vertices: Records, first: ti.i32, count: ti.i32, priorities: device.Floats
) -> None:
    """By the area of a triangle's box that splitting could take away."""
    for k in range(count):
        triangle = triangles[first + k]
        a, b, c = corners(vertices, triangle)
        size = ti.max(a, b, c) - ti.min(a, b, c)
        box_area = 2.0 * (size[0] * size[1] + size[1] * size[2] + size[2] * size[0])
        waste = box_area - abs(cross(b - a, c - a)).sum()
        # A shadow ray must meet a see-through triangle once only.
        whole = traits_of(triangle) & SEE_THROUGH
        priorities[k] = ti.select(whole, 0.0, ti.max(waste * largest(size), 0.0) ** (1.0 / 3.0))


@func
def _piece_box(a: Static, b: Static, c: Static, piece: ti.i32, pieces: ti.i32) -> Box:
    """Cuts on planes of a power-of-two grid, so that the pieces of neighbouring triangles line up."""
    box = Box(ti.min(a, b, c), ti.max(a, b, c), 0.0)
    while pieces > 1:
        size = box.high - box.low
        extent = ti.max(largest(size), TINY)
        axis = vec3(0.0, 0.0, 1.0)
        if size[0] == extent:
            axis = vec3(1.0, 0.0, 0.0)
        elif size[1] == extent:
            axis = vec3(0.0, 1.0, 0.0)
        cell = as_float(as_word(0.75 * extent) & 0x7F800000)
        plane = ti.round((0.5 * (box.low + box.high) * axis).sum() / cell) * cell
        left, right = box_array.empty(), box_array.empty()
        start, end, third = a, b, c
        for _ in range(3):
            height = (start * axis).sum() - plane
            rise = ((end - start) * axis).sum()
            if height <= 0.0:
                left = box_array.joined(left, Box(start, start, 0.0))
            if height >= 0.0:
                right = box_array.joined(right, Box(start, start, 0.0))
            if (height < 0.0) != ((end * axis).sum() < plane):
                point = start - (end - start) * (height / rise)
                slack = 2.0**-21 * (abs(start) + abs(end))  # the rounding of `point`
                crossing = Box(point - slack, point + slack, 0.0)
                left, right = box_array.joined(left, crossing), box_array.joined(right, crossing)
            start, end, third = end, third, start
        share = (plane - (box.low * axis).sum()) / extent
        on_left = ti.min(ti.max(ti.i32(pieces * share + 0.5), 1), pieces - 1)
        if piece < on_left:
            pieces = on_left
        else:
            piece, pieces = piece - on_left, pieces - on_left
            left = right  # from here on, the side that is kept
        low = ti.min(ti.max(left.low, box.low), box.high)
        box = Box(low, ti.max(ti.min(left.high, box.high), low), 0.0)
    return box


@kernel
def _write_leaves(
    references: Records,
    count: ti.i32,
    triangles: Records,
    vertices: Records,
    address: ti.i32,
    boxes: Records,
    bvh: Records,
) -> None:
    """The box of each reference and, unless `address` is negative, its triangle."""
    for k in range(count):
        reference = references[k]
        triangle = triangles[signed(reference[0])]
        a, b, c = corners(vertices, triangle)
        box = _piece_box(a, b, c, signed(reference[1]), signed(reference[2]))
        box_array.store(boxes, k, box)
        if address >= 0:
            at = address + RECORDS * k
            size = largest(ti.max(abs(b - a), abs(c - a)))
            bvh[at] = record_of(a, reference[0])
            bvh[at + 1] = record_of(b - a, pack_pair(size, 0.0) | traits_of(triangle))
            bvh[at + 2] = record_of(c - a, ti.u32(ti.select(reference[3], END, ~(at + RECORDS))))
