"""The tree over a scene's other trees: those in world space, and instances."""

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, kernel, ti
from denoise.device import Records
from denoise.packing import vec3
from tracer.bvh import boxes as box_array
from tracer.bvh.boxes import Box
from tracer.bvh.build import Topology, build
from tracer.bvh.curve import along_curve
from tracer.bvh.nodes import INSTANCE, RECORDS, Nodes, child_box
from tracer.geometry.records import WORLD_FROM_OBJECT, affine
from tracer.vectors import signed


class TopTree:
    """Over `members`, (n, 2): a tree's root and its instance, which is 0 for a tree in world space.

    It takes the first records of the hierarchy.
    """

    def __init__(self, members: NDArray[np.integer], deepest: int) -> None:
        self._members = np.pad(members, ((0, 0), (0, 2))).astype(np.int32)
        self._deepest = deepest
        self._table = device.upload(self._members)
        self._boxes = box_array.allocate(len(members))
        alone = len(members) == 1 and members[0, 1] == 0
        self.root = int(members[0, 0]) if alone else 0

    @staticmethod
    def records(members: int) -> int:
        return RECORDS * max(members - 1, 1)

    def build(self, instances: DeviceArray, bvh: DeviceArray) -> None:
        _bound_members(self._table, len(self._members), instances, bvh, self._boxes)
        topology = build(self._boxes, np.array([len(self._members)]), 1, self._deepest)
        self._nodes = Nodes(topology, 0, self._reorder(topology))
        self.fit(instances, bvh)

    def reshape(self, positions: NDArray[np.floating]) -> None:
        """A quick new shape, for instances 1 and up at `positions`. The next `fit` writes it."""
        instance = self._members[:, 1]
        topology = along_curve(positions[instance - 1], instance == 0)
        if topology.depth <= self._deepest:
            self._nodes.reshape(topology, self._reorder(topology))

    def _reorder(self, topology: Topology) -> NDArray[np.integer]:
        """Puts the members in the tree's order, and gives their links."""
        self._members = self._members.take(topology.order, axis=0)
        device.write(self._table, 0, self._members)
        roots, instance = self._members[:, :2].T
        return np.asarray(np.where(instance, ~(INSTANCE + instance), roots))

    def fit(self, instances: DeviceArray, bvh: DeviceArray) -> None:
        _bound_members(self._table, len(self._members), instances, bvh, self._boxes)
        self._nodes.fit(self._boxes, bvh)


@kernel
def _bound_members(members: Records, count: ti.i32, instances: Records, bvh: Records, boxes: Records) -> None:
    for k in range(count):
        member = members[k]
        linear, translation = affine(instances, signed(member[1]), WORLD_FROM_OBJECT)
        bounds = Box(translation, translation, 0.0)
        for side in range(2):
            box = child_box(bvh, signed(member[0]), side)
            if box.low[0] <= box.high[0]:
                center = linear @ (0.5 * (box.low + box.high)) + translation
                half = abs(linear) @ (0.5 * (box.high - box.low)) + vec3(2.0**-22) * abs(center)
                moved = Box(center - half, center + half, 0.0)
                if side:
                    moved = box_array.joined(bounds, moved)
                bounds = moved
        box_array.store(boxes, k, bounds)
