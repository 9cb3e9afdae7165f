"""The layout of the hierarchy that rays traverse, and fitting its nodes to their items.

One array of 16-byte records holds nodes and triangles.

    triangle      first vertex x, y, z | index among the scene's triangles
                  first edge           | size (upper 16 bits of a float), traits (lower 16)
                  second edge          | link to the leaf's next triangle, or END

    precise node  left centre x, y, z (f32) | left link
                  right centre x, y, z      | right link
                  half extents x, y, z: the left child's in the upper 16 bits, the right's in the lower | -

    compact node  the first two records alone. The lowest 11 bits of each centre are its half extent, as a
                  float with 6 bits of exponent; to the centre they are noise that its upper bits allow for.

A box as centre and half extent is tested with multiply-adds alone, whatever the ray's signs, and it needs
no grid. A GPU's cache serves scattered rays one record at a time, so compact nodes are faster there. A
scene gets precise ones if its detail is too fine for its distance from the origin.

A link of 0 or more is a node's address. Below that, `~link` is a triangle's address, or INSTANCE plus
an instance's index. END leads nowhere.
"""

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.device import Records
from denoise.packing import as_word, record_of, uvec4, vec3, xyz
from tracer.bvh import boxes as box_array
from tracer.bvh.build import LEAF, Topology
from tracer.vectors import largest, pack_pair, signed

TRIANGLE, PRECISE, COMPACT = 3, 3, 2
"""Records in each."""
INSTANCE = 1 << 30
END = -(1 << 31)
STACK = 64
"""Links that a ray can put aside: the greatest depth of the top tree and one below it, and two marks."""

COMPACT_ROUNDING = 2.0**-13 * 1.001
"""Of a compact centre: half a unit of its 12 bits of mantissa."""
_ROUNDING = 2.0**-22  # two units in the last place of a coordinate
_NOWHERE = 1e15  # the centre of an empty child
_CODE_BITS, _CODE_SHIFT = 11, 18
_CODE_MASK, _CODE_ZERO = (1 << _CODE_BITS) - 1, 96 << 23  # codes run from 2⁻³¹ to 2³³
_CODE_ONE = 64 << 23  # one bit, so that decoding is two instructions; it leaves the value 2³² too small
HALF_UNIT = {PRECISE: 1.0, COMPACT: 2.0**32}


@ti.dataclass
class Child:
    center: vec3
    half: vec3  # in units of HALF_UNIT
    link: ti.i32


@func
def children(bvh: Static, node: ti.i32, layout: Static) -> tuple[Child, Child]:
    left, right = bvh[node], bvh[node + 1]
    first, second = (
        (left & _CODE_MASK) << _CODE_SHIFT | _CODE_ONE,
        (right & _CODE_MASK) << _CODE_SHIFT | _CODE_ONE,
    )
    if ti.static(layout == PRECISE):  # the right child's bits only enlarge the left's half extents a little
        first = bvh[node + 2]
        second = first << 16
    return Child(xyz(left), xyz(first), signed(left[3])), Child(xyz(right), xyz(second), signed(right[3]))


class Nodes:
    """The inner nodes of some trees at `address`. `leaf_links` gives the link for each place in the order."""

    def __init__(
        self, topology: Topology, address: int, layout: int, leaf_links: NDArray[np.integer]
    ) -> None:
        self._address, self._layout, self._items = address, layout, len(topology.order)
        table = np.zeros((len(topology.runs), 2, 4), np.int32)  # for each child: first, end, link
        table[..., 0], table[..., 1] = topology.runs[:, :2], topology.runs[:, 1:]
        links = np.where(table[..., 0] < table[..., 1], np.append(leaf_links, END)[table[..., 0]], END)
        table[..., 2] = np.where(topology.children == LEAF, links, address + layout * topology.children)
        self._table, self._count = device.upload(table.reshape(-1, 4)), len(table)

    def fit(self, boxes: DeviceArray, bvh: DeviceArray) -> None:
        """Writes the nodes around `boxes`, which are in the trees' order."""
        box_array.summarize(boxes, self._items)
        _fit(self._table, self._count, boxes, self._items, self._address, self._layout, bvh)


@func
def _compacted(center: ti.f32, half: ti.f32) -> ti.u32:
    bits = as_word(ti.min(ti.max(half + COMPACT_ROUNDING * abs(center), 2.0**-31), 2.0**32))
    code = (bits - _CODE_ZERO + (1 << _CODE_SHIFT) - 1) >> _CODE_SHIFT
    magnitude = ti.max(as_word(abs(center)), ti.u32(_CODE_MASK)) + (1 << _CODE_BITS - 1) - code
    return as_word(center) >> 31 << 31 | magnitude >> _CODE_BITS << _CODE_BITS | code


@kernel
def _fit(
    table: Records,
    count: ti.i32,
    boxes: Records,
    items: ti.i32,
    address: ti.i32,
    layout: ti.i32,
    bvh: Records,
) -> None:
    for node in range(count):
        halves = uvec4(0)
        for side in range(2):
            child = table[2 * node + side]
            box = box_array.union(boxes, items, signed(child[0]), signed(child[1]))
            center, half = vec3(_NOWHERE), vec3(0.0)
            if box.low[0] <= box.high[0]:
                center, half = 0.5 * (box.low + box.high), 0.5 * (box.high - box.low)
                half += _ROUNDING * (abs(center) + largest(half))
            record = record_of(center, child[2])
            for axis in ti.static(range(3)):
                halves[axis] = halves[axis] << 16 | pack_pair(0.0, half[axis])
                if layout == COMPACT:
                    record[axis] = _compacted(center[axis], half[axis])
            bvh[address + layout * node + side] = record
        if layout == PRECISE:
            bvh[address + layout * node + 2] = halves
