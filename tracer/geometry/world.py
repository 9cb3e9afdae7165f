"""A scene's geometry and its hierarchy on the device, following the scene's poses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records
from denoise.packing import as_word, record_of, uvec4, vec3
from scenes import Material, Pose, Scene
from tracer.bvh import nodes
from tracer.bvh.leaves import TriangleTrees
from tracer.bvh.top import TopTree
from tracer.geometry import records
from tracer.geometry.layout import Part, lay_out
from tracer.geometry.rig import Rig, cofactors, matrix_records
from tracer.shading.materials import Assets, Materials

_RESHAPE_AFTER = 0.6
"""The top tree gets a new shape when instances have mingled by this share of the gaps between them."""


class World:
    """`materials` gives each material's word in a triangle: its index and traits."""

    def __init__(
        self, scene: Scene, pose: Pose, moving: NDArray[np.bool_], materials: Mapping[Material, int]
    ) -> None:
        self.layout = layout = lay_out(scene, moving)
        self.moving = moving
        self.merged_nodes = np.unique([node.index for node, _ in layout.merged if node]).astype(np.intp)
        trees = layout.trees
        rigid_trees = len(trees) - len(layout.deforming)
        parts = [part for tree in trees for part in tree]
        rigid_parts = sum(map(len, trees[:rigid_trees]))
        table = _triangle_table(parts, pose, materials)
        self.triangles, self.triangle_materials = device.upload(table), table[:, 3].copy()
        sizes = [sum(len(part.mesh.triangles) for part in tree) for tree in trees]
        self.tree_starts = np.cumsum([0, *sizes])
        self.first_shared = int(bool(layout.merged))

        count = sum(len(part.mesh.positions) for part in parts)
        self.vertices = device.array(ti.math.uvec4, max(records.VERTEX * count, 1))
        at_rest = Rig(parts[:rigid_parts], 0)
        at_rest.place(pose, pose, self.vertices)
        self._rig = Rig(parts[rigid_parts:], at_rest.count)
        self._rig.place(pose, pose, self.vertices)
        del at_rest
        self._build_trees(sizes[:rigid_trees], sizes[rigid_trees:])
        self._poses, self._carriers = (pose, pose), np.append(layout.instances[:, 0], self._rig.joints)
        self.moves = False
        """Whether any geometry is not where it was in the previous pose."""
        self._place_instances(pose, pose)
        self._top.build(self.instances, self.bvh)
        self._shaped_for = self._landmarks(pose)

    @property
    def root(self) -> int:
        return self._top.root

    def assets(self, table: Materials) -> Assets:
        return Assets(
            self.triangles, self.vertices, self.instances, table.table, table.texels, table.energy.values
        )

    def follow(self, pose: Pose, previous: Pose) -> bool:
        """Moves instances and deforming meshes, and tells whether any was elsewhere before."""
        shifted = not self._same(pose, self._poses[0])
        if shifted or not self._same(previous, self._poses[1]):
            self._move(pose, previous)
        return shifted

    def _same(self, a: Pose, b: Pose) -> bool:
        """As far as geometry goes: a camera or a lamp may differ."""
        here, there = a.world_from_node, b.world_from_node
        some = self._carriers[:: len(self._carriers) // 8 + 1]  # enough to tell most poses apart
        placed = here is there or all(np.array_equal(here[k], there[k]) for k in (some, self._carriers))
        return placed and all(np.array_equal(w, b.morph_weights[node]) for node, w in a.morph_weights.items())

    def _move(self, pose: Pose, previous: Pose) -> None:
        self.moves = not self._same(pose, previous)
        self._poses = pose, previous
        if self._deforming:
            self._rig.place(pose, previous, self.vertices)
            self._deforming.fit(self.bvh)
        if len(self.layout.instances):
            self._place_instances(pose, previous)
        if self._mingled(pose):
            self._top.reshape(pose.world_from_node[self.layout.instances[:, 0], :3, 3])
            self._shaped_for = self._landmarks(pose)
        if self._deforming or len(self.layout.instances):
            self._top.fit(self.instances, self.bvh)

    def _build_trees(self, rigid_sizes: list[int], deforming_sizes: list[int]) -> None:
        arrays = self.triangles, self.vertices
        splittable = rigid_sizes[0] if self.layout.merged else 0
        rigid = TriangleTrees(*arrays, 0, rigid_sizes, splittable) if rigid_sizes else None
        self._deforming = (
            TriangleTrees(*arrays, sum(rigid_sizes), deforming_sizes) if deforming_sizes else None
        )
        groups = [
            (trees, len(sizes))
            for trees, sizes in ((rigid, rigid_sizes), (self._deforming, deforming_sizes))
            if trees
        ]
        in_world = np.r_[: self.first_shared, len(rigid_sizes) : len(rigid_sizes) + len(deforming_sizes)]
        address, roots = TopTree.records(len(in_world) + len(self.layout.instances)), [np.zeros(0, np.intp)]
        for trees, count in groups:
            roots.append(address + nodes.RECORDS * np.arange(count))
            trees.place(address)
            address += trees.records
        self.bvh = device.array(ti.math.uvec4, address)
        for trees, _ in groups:
            trees.fit(self.bvh)
        tree_roots = np.concatenate(roots)
        self.still_root = int(tree_roots[0]) if self.layout.merged else None
        node, shape = self.layout.instances.T
        members = np.zeros((len(in_world) + len(node), 2), np.intp)
        members[:, 0] = tree_roots[np.append(in_world, self.first_shared + shape).astype(np.intp)]
        members[len(in_world) :, 1] = 1 + np.arange(len(node))
        depth = max((trees.depth for trees, _ in groups), default=0)
        self._top = TopTree(members, nodes.STACK - 2 - depth)

        identities = np.zeros((1 + len(node), 4), np.int32)
        identities[1:, 0], identities[1:, 1] = members[len(in_world) :, 0], node
        self._identities = device.upload(identities)
        self._matrices = device.upload(np.tile(np.eye(3, 4, dtype=np.float32), (2 * len(identities), 1)))
        self._uploaded: list[Pose | None] = [None, None]
        self.instances = device.array(ti.math.uvec4, records.INSTANCE_RECORDS * len(identities))

    def _place_instances(self, pose: Pose, previous: Pose) -> None:
        """The matrices of the last pose are still on the device, and it is usually the `previous` one."""
        placed = self.layout.instances[:, 0]
        slots = [0, 1] if self._uploaded[1] is previous else [1, 0]
        for slot, wanted in zip(slots, (pose, previous), strict=True):
            if self._uploaded[slot] is not wanted:
                self._uploaded[slot] = wanted
                rows = matrix_records(wanted.world_from_node.take(placed, axis=0))
                device.write(self._matrices, 3 * (slot * (1 + len(placed)) + 1), rows)
        _place_instances(self._matrices, slots[0], self._identities, 1 + len(placed), self.instances)

    def _landmarks(self, pose: Pose) -> NDArray[Any]:
        """Where a few hundred instances are, from their mean."""
        placed = self.layout.instances[:: len(self.layout.instances) // 256 + 1, 0]
        positions = pose.world_from_node[placed, :3, 3]
        return np.asarray(positions - positions.sum(axis=0) / max(len(placed), 1))

    def _mingled(self, pose: Pose) -> bool:
        """Whether refitting has made the top tree poor. With few instances no shape is much worse."""
        if len(self.layout.instances) < 64:
            return False
        drift = np.square(self._landmarks(pose) - self._shaped_for).sum()
        gaps = np.square(self._shaped_for).sum() * 4 / len(self.layout.instances) ** (2 / 3)
        return bool(drift > _RESHAPE_AFTER**2 * gaps)


def _triangle_table(parts: list[Part], pose: Pose, materials: Mapping[Material, int]) -> NDArray[np.int32]:
    table = np.empty((sum(len(part.mesh.triangles) for part in parts), 4), np.int32)
    triangle, vertex = 0, 0
    for part in parts:
        mesh = part.mesh
        rows = table[triangle : triangle + len(mesh.triangles)]
        np.add(mesh.triangles[:, ::-1] if part.is_mirrored(pose) else mesh.triangles, vertex, out=rows[:, :3])
        rows[:, 3] = (
            materials[mesh.material] | (mesh.colors is not None) * records.COLORED << records.TRAITS_SHIFT
        )
        triangle, vertex = triangle + len(rows), vertex + len(mesh.positions)
    return table


@func
def _store_rows(instances: Static, address: ti.i32, linear: Static, translation: vec3) -> None:
    for row in ti.static(range(3)):
        instances[address + row] = record_of(linear[row, :], as_word(translation[row]))


@kernel
def _place_instances(
    matrices: Records, slot: ti.i32, identities: Records, count: ti.i32, instances: Records
) -> None:
    for instance in range(count):
        at, identity = records.INSTANCE_RECORDS * instance, identities[instance]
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
            instances[at + records.PREVIOUS_FROM_OBJECT + row] = matrices[
                3 * ((1 - slot) * count + instance) + row
            ]
        instances[at + records.IDENTITY] = uvec4(identity[0], identity[1], as_word(sign), 0)
