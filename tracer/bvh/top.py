"""The tree over a scene's other trees: those in world space, and instances."""

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, kernel, ti
from denoise.device import Records
from tracer.bvh import boxes as box_array
from tracer.bvh.boxes import Box
from tracer.bvh.build import build
from tracer.bvh.nodes import END, HALF_UNIT, INSTANCE, Nodes, children
from tracer.geometry.records import WORLD_FROM_OBJECT, affine
from tracer.vectors import signed

_ROUNDING = 2.0**-22  # of a transformed centre


class TopTree:
    """Over `members`, (n, 2): a tree's root and its instance, which is 0 for a tree in world space.

    It takes the first nodes of the hierarchy: one fewer than the members, and at least one.
    """

    def __init__(self, members: NDArray[np.integer], layout: int, deepest: int) -> None:
        self._members = np.pad(members, ((0, 0), (0, 2))).astype(np.int32)
        self._layout, self._deepest = layout, deepest
        self._table, self._boxes = device.upload(self._members), box_array.allocate(len(members))
        alone = len(members) == 1 and members[0, 1] == 0
        self.root = int(members[0, 0]) if alone else 0

    def rebuild(self, instances: DeviceArray, bvh: DeviceArray) -> None:
        """Gives the tree a new shape, for the members where they now are."""
        _bound_members(self._table, len(self._members), self._layout, instances, bvh, self._boxes)
        topology = build(self._boxes, np.array([len(self._members)]), 1, self._deepest)
        self._members = self._members[topology.order]
        device.write(self._table, 0, self._members)
        roots, instance = self._members[:, :2].T
        self._nodes = Nodes(topology, 0, self._layout, np.where(instance, ~(INSTANCE + instance), roots))
        self.fit(instances, bvh)

    def fit(self, instances: DeviceArray, bvh: DeviceArray) -> None:
        _bound_members(self._table, len(self._members), self._layout, instances, bvh, self._boxes)
        self._nodes.fit(self._boxes, bvh)


@kernel
def _bound_members(
    members: Records, count: ti.i32, layout: Static, instances: Records, bvh: Records, boxes: Records
) -> None:
    for k in range(count):
        member = members[k]
        linear, translation = affine(instances, signed(member[1]), WORLD_FROM_OBJECT)
        bounds, pair = box_array.empty(), children(bvh, signed(member[0]), layout)
        for side in ti.static(range(2)):
            if pair[side].link != END:
                center = linear @ pair[side].center + translation
                half = abs(linear) @ (pair[side].half * HALF_UNIT[layout]) + _ROUNDING * abs(center)
                bounds = box_array.joined(bounds, Box(center - half, center + half, 0.0))
        box_array.store(boxes, k, bounds)
