"""The records of a scene's instances, following its poses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records
from denoise.packing import as_word, record_of, uvec4, vec3
from scenes import Pose
from tracer.geometry import records
from tracer.geometry.rig import matrix_records
from tracer.vectors import cofactors


class Instances:
    """Instance k + 1 is placed by `nodes[k]`, and shows the tree at `roots[k]`. 0 is the identity."""

    def __init__(self, nodes: NDArray[Any], roots: NDArray[Any]) -> None:
        self._nodes = nodes
        self._count = 1 + len(nodes)
        identities = np.zeros((self._count, 4), np.int32)
        identities[1:, records.ROOT] = roots
        identities[1:, records.OBJECT_ID] = nodes
        self._identities = device.upload(identities)
        # Two slots of matrices, each for one pose.
        self._matrices = device.upload(np.tile(np.eye(3, 4, dtype=np.float32), (2 * self._count, 1)))
        self._uploaded: list[Pose | None] = [None, None]
        self.records = device.array(ti.math.uvec4, records.INSTANCE_RECORDS * self._count)

    def place(self, pose: Pose, previous: Pose) -> None:
        """The matrices of the last pose are still on the device, and it is usually the `previous` one."""
        slots = [0, 1] if self._uploaded[1] is previous else [1, 0]
        for slot, wanted in zip(slots, (pose, previous), strict=True):
            if self._uploaded[slot] is not wanted:
                self._uploaded[slot] = wanted
                rows = matrix_records(wanted.world_from_node.take(self._nodes, axis=0))
                device.write(self._matrices, 3 * (slot * self._count + 1), rows)
        _place(self._matrices, slots[0], self._identities, self._count, self.records)


@func
def _store_rows(instances: Static, address: ti.i32, linear: Static, translation: vec3) -> None:
    for row in ti.static(range(3)):
        instances[address + row] = record_of(linear[row, :], as_word(translation[row]))


@kernel
def _place(matrices: Records, slot: ti.i32, identities: Records, count: ti.i32, instances: Records) -> None:
    for instance in range(count):
        at = records.INSTANCE_RECORDS * instance
        identity = identities[instance]
        linear, translation = records.rows(matrices, 3 * (slot * count + instance))
        # A mesh that is scaled flat still shows, so a collapsed axis keeps a sliver of thickness.
        normals, determinant = cofactors(linear)
        size = abs(normals).sum()
        if abs(determinant) < 1e-7 * size * ti.sqrt(size):
            linear += normals * (1e-6 * ti.rsqrt(size))
            normals, determinant = cofactors(linear)
        sign = ti.select(abs(determinant) > 1e-36, ti.select(determinant < 0.0, -1.0, 1.0), 0.0)
        inverse = normals.transpose() * (sign / ti.max(abs(determinant), 1e-36))
        _store_rows(instances, at + records.WORLD_FROM_OBJECT, linear, translation)
        _store_rows(instances, at + records.OBJECT_FROM_WORLD, inverse, -(inverse @ translation))
        for row in range(3):
            previous = matrices[3 * ((1 - slot) * count + instance) + row]
            instances[at + records.PREVIOUS_FROM_OBJECT + row] = previous
        instances[at + records.IDENTITY] = uvec4(identity[0], identity[1], as_word(sign), 0)
