"""Vectors, quaternions (x, y, z, w) and affine matrices. Every function works on stacks of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenes.checks import Doubles
from scenes.errors import SceneError

# Shorter vectors have no direction: their squared length would underflow 32-bit floating point.
SHORTEST = 1e-18
# The sine of the angle between directions whose cross product is mostly rounding error.
PARALLEL = 1e-9


def lengths(vectors: NDArray[Any]) -> NDArray[Any]:
    """Euclidean length along the last axis, which is kept."""
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)))[..., None]


def normalized(vectors: NDArray[Any]) -> NDArray[Any]:
    """Unit vectors along the last axis. Zero stays zero."""
    return np.asarray(vectors / np.maximum(lengths(vectors), SHORTEST))


def perpendicular(vectors: NDArray[Any]) -> NDArray[Any]:
    """Some unit vector at a right angle to each of (..., 3)."""
    return normalized(np.cross(vectors, np.eye(3)[np.abs(vectors).argmin(axis=-1)]))


def transform_points(matrix: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """Apply (..., 4, 4) to (..., V, 3)."""
    return np.asarray(points @ matrix[..., :3, :3].swapaxes(-1, -2) + matrix[..., None, :3, 3])


def axis_angle(axis: ArrayLike, angle: ArrayLike) -> Doubles:
    """Quaternions (..., 4) that turn by `angle` (...) radians about one `axis`, counter-clockwise."""
    half = np.asarray(angle, np.float64)[..., None] / 2
    return np.concatenate([np.sin(half) * normalized(np.asarray(axis, np.float64)), np.cos(half)], axis=-1)


def _rotation_from_products() -> Doubles:
    """A rotation matrix is linear in the products q_i q_j: this (16, 9) table maps one to the other.

    R = (w^2 - v.v) I + 2 v v^T + 2 w [v]x, for a unit quaternion q = (v, w).
    """
    table = np.zeros((4, 4, 3, 3))
    identity = np.eye(3)
    table[3, 3] = identity
    for i in range(3):
        table[i, i] -= identity
        table[i, :3, i] += 2 * identity
        table[i, 3] = table[3, i] = np.cross(identity, identity[i])
    return np.asarray((table + table.swapaxes(0, 1)) / 2).reshape(16, 9)


ROTATION_FROM_PRODUCTS = _rotation_from_products()


def compose(translation: Doubles, rotation: Doubles, scale: Doubles) -> Doubles:
    """Matrices (..., 4, 4) that scale, then rotate by a unit quaternion, then translate."""
    stack = rotation.shape[:-1]
    products = np.einsum("...i,...j->...ij", rotation, rotation).reshape(*stack, 16)
    # A row at a time: one large product would wake the threads of BLAS, which cost ten times the work.
    rotations = (products[..., None, :] @ ROTATION_FROM_PRODUCTS)[..., 0, :]
    matrix = np.zeros((*stack, 4, 4))
    matrix[..., :3, :3] = (rotations * np.concatenate([scale] * 3, axis=-1)).reshape(*stack, 3, 3)
    matrix[..., :3, 3] = translation
    matrix[..., 3, 3] = 1
    return matrix


def decompose(matrix: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Translation, rotation and scale of (..., 4, 4). A mirror negates the X scale; shear is lost."""
    axes = matrix[..., :3, :3].swapaxes(-1, -2)
    scale = lengths(axes)[..., 0]
    scale[..., 0] *= np.where(np.linalg.det(axes) < 0, -1, 1)
    rotation = (normalized(axes) * np.sign(scale)[..., None]).swapaxes(-1, -2)
    return matrix[..., :3, 3], quaternion_from(rotation), scale


def quaternion_from(rotation: Doubles) -> Doubles:
    """The quaternion, with w >= 0, of the rotation nearest to (..., 3, 3) (Bar-Itzhack 2000)."""
    stack = rotation.shape[:-2]
    agreement = (rotation.reshape(*stack, 9) @ ROTATION_FROM_PRODUCTS.T).reshape(*stack, 4, 4)
    quaternion = np.linalg.eigh(agreement).eigenvectors[..., -1]
    return np.asarray(quaternion * np.where(quaternion[..., 3:] < 0, -1, 1), np.float64)


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0, 1, 0)) -> Doubles:
    """Rigid matrices (..., 4, 4) that stand at `eye` and point their -Z at `target`."""
    back = normalized(np.subtract(eye, target, dtype=np.float64))
    if not lengths(back).all():
        raise SceneError("there is no direction to look in; set the eye and the target apart")
    right = np.cross(np.asarray(up, np.float64), back)
    # Straight up or down, `up` says nothing about roll.
    right = np.where(lengths(right) > PARALLEL, normalized(right), np.cross(perpendicular(back), back))
    matrix = np.zeros((*back.shape[:-1], 4, 4))
    matrix[..., :3, :3] = np.stack([right, np.cross(back, right), back], axis=-1)
    matrix[..., :3, 3] = eye
    matrix[..., 3, 3] = 1
    return matrix
