"""The layout of the hierarchy that rays traverse, and fitting its nodes to their items.

One array of 16-byte records holds nodes and triangles, three records each.

    node      left centre x, y, z (f32) | left link
              right centre x, y, z      | right link
              half extents x, y, z: the left child's in the upper 16 bits, the right's in the lower | 0
              (a GPU adds that 0 to something, so that the record is fetched in one load)

    triangle  first vertex x, y, z | index among the scene's triangles
              first edge           | size (upper 16 bits of a float), traits (lower 16)
              second edge          | link to the leaf's next triangle, or END

A box as centre and half extent is tested with multiply-adds alone, whatever the ray's signs, and it
needs no grid: a coin on a ten-kilometre plane keeps tight boxes.

A link of 0 or more is a node's address. Below that, `~link` is a triangle's address, or INSTANCE plus
an instance's index.
"""

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.device import Records
from denoise.packing import record_of, uvec4, vec3, xyz
from tracer.bvh import boxes as box_array
from tracer.bvh.boxes import Box
from tracer.bvh.build import Topology
from tracer.vectors import largest, pack_pair, signed, unpack_pair

RECORDS = 3
ADDRESS_BITS = 28  # room for the largest scene, with its pieces and its nodes
INSTANCE = 1 << 30
END = -(1 << 31)
STACK = 64
"""Links that a ray can put aside: the greatest depth of the top tree and one below it, and two marks."""

_NOWHERE = -1e18  # the half extent of an empty child: still finite when multiplied by a ray's reciprocals
_ROUNDING = 2.0**-22  # two units in the last place of a coordinate


class Nodes:
    """The inner nodes of some trees at `address`. `leaf_links` gives the link for each place in the order."""

    def __init__(self, topology: Topology, address: int, leaf_links: NDArray[np.integer]) -> None:
        self._address = address
        self._items, self._count = len(topology.order), len(topology.runs)
        self._table = device.array(ti.math.uvec4, 2 * self._count)
        self.reshape(topology, leaf_links)

    def reshape(self, topology: Topology, leaf_links: NDArray[np.integer]) -> None:
        """Takes another shape with as many nodes and items."""
        links = np.concatenate([leaf_links, [END]])
        device.write(self._table, 0, topology.table(self._address, RECORDS, links))

    def fit(self, boxes: DeviceArray, bvh: DeviceArray) -> None:
        """Writes the nodes around `boxes`, which are in the trees' order."""
        box_array.summarize(boxes, self._items)
        _fit(self._table, self._count, boxes, self._items, self._address, bvh)


@kernel
def _fit(table: Records, count: ti.i32, boxes: Records, items: ti.i32, address: ti.i32, bvh: Records) -> None:
    for node in range(count):
        halves = uvec4(0)
        for side in range(2):
            child = table[2 * node + side]
            box = box_array.union(boxes, items, signed(child[0]), signed(child[1]))
            center, half = vec3(0.0), vec3(_NOWHERE)
            if box.low[0] <= box.high[0]:
                center, half = 0.5 * (box.low + box.high), 0.5 * (box.high - box.low)
                half += _ROUNDING * (abs(center) + largest(half))
            bvh[address + RECORDS * node + side] = record_of(center, child[2])
            for axis in ti.static(range(3)):
                halves[axis] = halves[axis] << 16 | pack_pair(0.0, half[axis])
        bvh[address + RECORDS * node + 2] = halves


@func
def child_box(bvh: Static, node: ti.i32, side: ti.i32) -> Box:
    center = xyz(bvh[node + side])
    halves = bvh[node + 2]
    half = vec3(0.0)
    for axis in ti.static(range(3)):
        half[axis] = unpack_pair(halves[axis] << ti.u32(16 * side))[0]
    return Box(center - half, center + half, 0.0)
