"""Where everything is at one instant, and how much room it takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from scenes.checks import Doubles, Floats
from scenes.mesh import Mesh
from scenes.node import Node
from scenes.transforms import transform_points


@dataclass(frozen=True, eq=False)
class Pose:
    world_from_node: Doubles = field(repr=False)
    """(N, 4, 4), read-only. While nothing moves, poses share the very same array."""
    morph_weights: dict[int, Floats] = field(repr=False)
    """(M,) for every node with morph targets, by node index."""

    def positions(self, node: Node, mesh: Mesh) -> Doubles:
        """(V, 3) world positions of one of the node's meshes: morphed, then skinned or transformed."""
        positions = mesh.positions.astype(np.float64)
        if mesh.morph_positions is not None:
            positions += np.tensordot(self.morph_weights[node.index], mesh.morph_positions, axes=1)
        if node.skin is None or mesh.joints is None or mesh.weights is None:
            return transform_points(self.world_from_node[node.index], positions)
        world_from_mesh = self.world_from_node[node.skin.joints] @ node.skin.inverse_bind
        skinned = np.zeros_like(positions)
        for joints, weights in zip(mesh.joints.T, mesh.weights.T, strict=True):
            skinned += weights[:, None] * transform_points(world_from_mesh[joints], positions[:, None])[:, 0]
        return skinned


def boxes(nodes: Sequence[Node], pose: Pose) -> Doubles:
    """(n, 2, 3): a world-space box for each instance. That of a turned rigid mesh is loose."""
    found = [np.empty((0, 2, 3))]
    rigid = defaultdict(list)
    for node in nodes:
        for mesh in node.meshes:
            if mesh.morph_count or (node.skin and mesh.joints is not None):
                points = pose.positions(node, mesh)
                found.append(np.array([[points.min(axis=0), points.max(axis=0)]]))
            else:
                rigid[mesh].append(node.index)
    for mesh, instances in rigid.items():
        matrices = pose.world_from_node[instances]
        low, high = mesh.bounds
        center = transform_points(matrices, (low + high)[None] / 2)
        reach = (np.abs(matrices[:, :3, :3]) @ (high - low) / 2)[:, None]
        found.append(np.concatenate([center - reach, center + reach], axis=1))
    return np.concatenate(found)


def enclosing(parts: Doubles) -> Doubles:
    """(2, 3): the box around (n, 2, 3) boxes, or a point at the origin if there are none."""
    return np.array([parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)]) if len(parts) else np.zeros((2, 3))
