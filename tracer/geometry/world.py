"""A scene's geometry and its hierarchy on the device, following the scene's poses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import ti
from scenes import Material, Pose, Scene
from tracer.bvh import nodes
from tracer.bvh.leaves import TriangleTrees
from tracer.bvh.top import TopTree
from tracer.geometry import records
from tracer.geometry.instances import Instances
from tracer.geometry.layout import Part, lay_out
from tracer.geometry.rig import Rig
from tracer.shading.materials import Assets, Materials

_RESHAPE_AFTER = 0.6
"""The top tree gets a new shape when instances have mingled by this share of the gaps between them."""


class World:
    """`materials` gives each material's word in a triangle: its index and traits."""

    _deforming: TriangleTrees | None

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
        self.triangles = device.upload(table)
        self.triangle_materials = table[:, 3].copy()
        sizes = [sum(len(part.mesh.triangles) for part in tree) for tree in trees]
        self.tree_starts = np.cumsum([0, *sizes])
        self.first_shared = 1 if layout.merged else 0
        """The first of the trees that instances show."""

        count = sum(len(part.mesh.positions) for part in parts)
        self.vertices = device.array(ti.math.uvec4, max(records.VERTEX * count, 1))
        at_rest = Rig(parts[:rigid_parts], 0)
        at_rest.place(pose, pose, self.vertices)
        self._rig = Rig(parts[rigid_parts:], at_rest.count)
        self._rig.place(pose, pose, self.vertices)
        del at_rest  # its memory goes before the trees are built
        self._build_trees(sizes[:rigid_trees], sizes[rigid_trees:])
        self._poses = pose, pose
        self._carriers = np.append(layout.instances[:, 0], self._rig.joints)
        self.moves = False
        """Whether any geometry is not where it was in the previous pose."""
        self._instances.place(pose, pose)
        self._top.build(self._instances.records, self.bvh)
        self._shaped_for = self._landmarks(pose)

    @property
    def root(self) -> int:
        return self._top.root

    def assets(self, table: Materials) -> Assets:
        return Assets(
            self.triangles,
            self.vertices,
            self._instances.records,
            table.table,
            table.texels,
            table.energy.values,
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
            self._instances.place(pose, previous)
        if self._mingled(pose):
            self._top.reshape(pose.world_from_node[self.layout.instances[:, 0], :3, 3])
            self._shaped_for = self._landmarks(pose)
        if self._deforming or len(self.layout.instances):
            self._top.fit(self._instances.records, self.bvh)

    def _build_trees(self, rigid_sizes: list[int], deforming_sizes: list[int]) -> None:
        """The hierarchy holds the top tree, then the rigid trees, then the deforming ones."""
        rigid = self._deforming = None
        if rigid_sizes:
            splittable = rigid_sizes[0] if self.layout.merged else 0
            rigid = TriangleTrees(self.triangles, self.vertices, 0, rigid_sizes, splittable)
        if deforming_sizes:
            self._deforming = TriangleTrees(self.triangles, self.vertices, sum(rigid_sizes), deforming_sizes)
        groups = [trees for trees in (rigid, self._deforming) if trees]

        # The merged tree and the deforming ones need no instance.
        in_world = [*range(self.first_shared), *(len(rigid_sizes) + k for k in range(len(deforming_sizes)))]
        placed, shown = self.layout.instances.T
        address = TopTree.records(len(in_world) + len(placed))
        roots = np.zeros(0, np.intp)
        for trees in groups:
            roots = np.append(roots, trees.place(address))
            address += trees.records
        self.bvh = device.array(ti.math.uvec4, address)
        for trees in groups:
            trees.fit(self.bvh)
        self.still_root = int(roots[0]) if self.layout.merged else None

        instance_roots = roots[self.first_shared + shown]
        members = np.zeros((len(in_world) + len(placed), 2), np.intp)
        members[:, 0] = np.append(roots[in_world], instance_roots)
        members[len(in_world) :, 1] = 1 + np.arange(len(placed))
        depth = max((trees.depth for trees in groups), default=0)
        self._top = TopTree(members, nodes.STACK - 2 - depth)
        self._instances = Instances(placed, instance_roots)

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
        traits = 0 if mesh.colors is None else records.COLORED
        rows[:, 3] = materials[mesh.material] | traits << records.TRAITS_SHIFT
        triangle, vertex = triangle + len(rows), vertex + len(mesh.positions)
    return table
