"""Places vertices on the device: morphs them, then skins or transforms them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.device import Records
from denoise.packing import as_float, as_word, pack_direction, pack_fractions, record_of, uvec4, vec3, xyz
from scenes import Pose
from tracer.geometry.layout import Part
from tracer.geometry.records import COORDINATES, DETAIL, POSITION, PREVIOUS, VERTEX, rows
from tracer.vectors import cofactors, mat3, signed

_REST = 5  # records a vertex: position and part, normal, tangent and sign, uv0 and uv1, colour


def matrix_records(matrices: NDArray[Any]) -> NDArray[np.float32]:
    """(n, 4, 4) affine matrices as three records each."""
    return matrices[:, :3].astype(np.float32).reshape(-1, 4)


class Rig:
    """Parts at rest, and what moves them. Their vertices go to the scene's, from `first`.

    The table begins with two records for each part. Its influences and morph targets follow.

        skin   first vertex | first matrix, or -1 | address of the influences | groups of four joints
        morph  address of the targets | their number | first weight | object ID

    A pose is three records for each matrix, and then one for each morph weight.
    """

    def __init__(self, parts: list[Part], first: int) -> None:
        self._first = first
        self.count = sum(len(part.mesh.positions) for part in parts)
        self._morphed: list[int] = []
        rest = np.zeros((self.count, _REST, 4), np.float32)
        table = np.zeros((len(parts), 8), np.int32)
        joints, binds, extras = [], [], [table.reshape(-1, 4).view(np.float32)]
        vertex, matrices, weights = 0, 0, 0
        address = 2 * len(parts)
        for k, part in enumerate(parts):
            node, mesh = part
            _describe(part, k, rest[vertex : vertex + len(mesh.positions)])
            influences = _influences(part)
            morphs = _morphs(part)
            groups = len(influences) // (2 * len(mesh.positions))
            table[k, :4] = vertex, matrices if node else -1, address, groups
            table[k, 4:] = address + len(influences), mesh.morph_count, weights, node.index if node else -1
            if node:
                skin = node.skin if part.skinned else None
                joints.append(skin.joints if skin else np.array([node.index]))
                binds.append(skin.inverse_bind if skin else np.eye(4)[None])
                matrices += len(joints[-1])
                if mesh.morph_count:
                    self._morphed.append(node.index)
            extras += [influences, morphs]
            vertex, weights = vertex + len(mesh.positions), weights + mesh.morph_count
            address += len(influences) + len(morphs)
        self.joints = np.concatenate([np.zeros(0, np.intp), *joints])
        self._binds = np.concatenate([np.zeros((0, 4, 4)), *binds])
        self._rest, self._table = device.upload(rest.reshape(-1, 4)), device.upload(np.concatenate(extras))
        self._stride = 3 * matrices + weights
        self._poses = device.array(ti.math.uvec4, max(2 * self._stride, 1))

    def place(self, pose: Pose, previous: Pose, vertices: DeviceArray) -> None:
        device.write(self._poses, 0, np.concatenate([self._records(pose), self._records(previous)]))
        weights = 3 * len(self.joints)
        _place(self._rest, self._table, self._poses, self._stride, weights, self.count, self._first, vertices)

    def _records(self, pose: Pose) -> NDArray[np.float32]:
        weights = [np.repeat(pose.morph_weights[node][:, None], 4, axis=1) for node in self._morphed]
        matrices = matrix_records(pose.world_from_node[self.joints] @ self._binds)
        return np.concatenate([matrices, *weights], dtype=np.float32)


def _describe(part: Part, index: int, rest: NDArray[np.float32]) -> None:
    mesh = part.mesh
    rest.view(np.int32)[:, 0, 3] = index
    targets = rest[:, 0, :3], rest[:, 1, :3], rest[:, 2], rest[:, 3, :2], rest[:, 3, 2:], rest[:, 4]
    sources = mesh.positions, mesh.normals, mesh.tangents, mesh.uv0, mesh.uv1, mesh.colors
    for target, source in zip(targets, sources, strict=True):
        if source is not None:
            target[...] = source


def _influences(part: Part) -> NDArray[np.float32]:
    """For each vertex and each four joints: a record of joints and one of weights."""
    joints, weights = part.mesh.joints, part.mesh.weights
    if not part.skinned or joints is None or weights is None:
        return np.zeros((0, 4), np.float32)
    return np.stack([joints.view(np.float32).reshape(-1, 4), weights.reshape(-1, 4)], axis=1).reshape(-1, 4)


def _morphs(part: Part) -> NDArray[np.float32]:
    """For each vertex and each target: a record of position and one of normal."""
    mesh = part.mesh
    records = np.zeros((len(mesh.positions), mesh.morph_count, 2, 4), np.float32)
    for k, displacements in enumerate((mesh.morph_positions, mesh.morph_normals)):
        if displacements is not None:
            records[:, :, k, :3] = displacements.swapaxes(0, 1)
    return records.reshape(-1, 4)


@func
def _blended(
    table: Static, poses: Static, joints: ti.i32, influences: ti.i32, groups: ti.i32
) -> tuple[mat3, vec3]:
    """The weighted sum of a vertex's joints, or the first joint alone if it has no influences."""
    linear = mat3(0.0)
    translation = vec3(0.0)
    for k in range(ti.max(4 * groups, 1)):
        joint, weight = 0, 1.0
        if groups:
            at = influences + 2 * (k >> 2)
            joint = signed(table[at][k & 3])
            weight = as_float(table[at + 1][k & 3])
        if weight > 0.0:
            turn, shift = rows(poses, joints + 3 * joint)
            linear, translation = linear + turn * weight, translation + shift * weight
    return linear, translation


@kernel
def _place(
    rest: Records,
    table: Records,
    poses: Records,
    stride: ti.i32,
    weights: ti.i32,
    count: ti.i32,
    first: ti.i32,
    vertices: Records,
) -> None:
    for vertex in range(count):
        source, target = _REST * vertex, VERTEX * (first + vertex)
        start, tangent, color = rest[source], rest[source + 2], rest[source + 4]
        skin = ti.cast(table[2 * signed(start[3])], ti.i32)
        morph = ti.cast(table[2 * signed(start[3]) + 1], ti.i32)
        local = vertex - skin[0]
        for past in range(2):
            position, normal = xyz(start), xyz(rest[source + 1])
            for k in range(morph[1]):
                weight = as_float(poses[past * stride + weights + morph[2] + k][0])
                at = morph[0] + 2 * (local * morph[1] + k)
                position, normal = position + xyz(table[at]) * weight, normal + xyz(table[at + 1]) * weight
            linear = ti.Matrix.identity(ti.f32, 3)
            translation = vec3(0.0)
            if skin[1] >= 0:
                influences = skin[2] + 2 * skin[3] * local
                linear, translation = _blended(table, poses, past * stride + 3 * skin[1], influences, skin[3])
            position = linear @ position + translation
            if past:
                vertices[target + PREVIOUS] = record_of(position, ti.u32(morph[3]))
            else:
                normals, determinant = cofactors(linear)
                sign = ti.select(determinant < 0.0, -1.0, 1.0)
                vertices[target + POSITION] = record_of(position, _packed(normals @ normal * sign))
                vertices[target + COORDINATES] = rest[source + 3]
                vertices[target + DETAIL] = uvec4(
                    _packed(linear @ xyz(tangent)),
                    as_word(as_float(tangent[3]) * sign),
                    pack_fractions(as_float(color[0]), as_float(color[1])),
                    pack_fractions(as_float(color[2]), as_float(color[3])),
                )


@func
def _packed(direction: vec3) -> ti.u32:
    return ti.select(abs(direction).sum() > 0.0, pack_direction(direction), ti.u32(0))
