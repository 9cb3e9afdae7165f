"""Decides which of a scene's meshes are merged, instanced or deformed."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenes import Mesh, Node, Pose, Scene

_MERGED_COPIES = 200_000
"""Triangles that may be spent on copies of still meshes: one tree is traversed faster than instances."""


class Part(NamedTuple):
    """A mesh as it is stored once: placed by a node, or in its own space if `node` is None."""

    node: Node | None
    mesh: Mesh

    @property
    def skinned(self) -> bool:
        return self.node is not None and self.node.skin is not None and self.mesh.joints is not None

    def is_mirrored(self, pose: Pose) -> bool:
        """Whether placing it turns its triangles over. A skin goes by the main joint of its first vertex."""
        node, mesh = self
        if node is None:
            return False
        if node.skin is None or mesh.joints is None or mesh.weights is None:
            return bool(np.linalg.det(pose.world_from_node[node.index]) < 0)
        joint = mesh.joints[0, mesh.weights[0].argmax()]
        matrix = pose.world_from_node[node.skin.joints[joint]] @ node.skin.inverse_bind[joint]
        return bool(np.linalg.det(matrix) < 0)


@dataclass(frozen=True)
class Layout:
    """Each list of parts gets one tree."""

    merged: list[Part]
    """What stands still, in world space."""
    shared: list[list[Part]]
    """What instances refer to."""
    deforming: list[list[Part]]
    """Skinned and morphed meshes, in world space."""
    instances: NDArray[np.intp]
    """(n, 2): a node, and the index in `shared` of what it shows."""

    @property
    def trees(self) -> list[list[Part]]:
        return [parts for parts in (self.merged, *self.shared, *self.deforming) if parts]


def lay_out(scene: Scene, moving: NDArray[np.bool_]) -> Layout:
    """`moving` marks the nodes whose transform changes."""
    users: dict[tuple[Mesh, ...], list[Node]] = defaultdict(list)
    deforming = []
    for node in scene.nodes:
        rigid = node.meshes
        if node.skin or node.morph_weights is not None:
            parts = [Part(node, mesh) for mesh in node.meshes]
            deforming.append([part for part in parts if part.skinned or part.mesh.morph_count])
            rigid = tuple(part.mesh for part in parts if part not in deforming[-1])
        if rigid:
            users[rigid].append(node)

    def copies(meshes: tuple[Mesh, ...]) -> int:
        still = sum(not moving[node.index] for node in users[meshes])
        return max(still - 1, 0) * sum(len(mesh.triangles) for mesh in meshes)

    merged: list[Part] = []
    shared: list[list[Part]] = []
    instances: list[tuple[int, int]] = []
    spent = 0
    for meshes in sorted(users, key=copies):
        spent += copies(meshes)
        placed = []
        for node in users[meshes]:
            if spent > _MERGED_COPIES or moving[node.index]:
                placed.append((node.index, len(shared)))
            else:
                merged += [Part(node, mesh) for mesh in meshes]
        if placed:
            instances += placed
            shared.append([Part(None, mesh) for mesh in meshes])
    return Layout(merged, shared, list(filter(None, deforming)), np.array(instances, np.intp).reshape(-1, 2))
