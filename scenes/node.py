"""A place in the scene graph, and what it carries."""

from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from scenes import checks, limits
from scenes.camera import Camera
from scenes.checks import Doubles, Floats, Shape
from scenes.errors import SceneError
from scenes.hierarchy import PARTS, Hierarchy
from scenes.light import Light
from scenes.mesh import Mesh, Skin
from scenes.transforms import lengths


def checked_part(part: str, value: Any, stack: Shape = ()) -> Doubles:
    """Translations or scales (..., 3), or quaternions (..., 4) made unit. One number scales all axes."""
    if part == "scale" and np.isscalar(value):
        value = (value,) * 3
    shape = (*stack, 4 if part == "rotation" else 3)
    result = checks.finite(part, value, shape, np.float64, limits.LARGEST_COORDINATE)
    if part != "rotation":
        return result
    size = lengths(result)
    if not size.all():
        raise SceneError("a rotation is (0, 0, 0, 0); the quaternion for no rotation is (0, 0, 0, 1)")
    return np.asarray(result / size)


def checked_matrices(value: Any, stack: Shape = ()) -> Doubles:
    """Affine matrices (..., 4, 4) for column vectors."""
    matrices = checks.finite("matrix", value, (*stack, 4, 4), np.float64, limits.LARGEST_COORDINATE)
    # Loose enough for a matrix that was inverted in 32 bits.
    if np.abs(matrices[..., 3, :] - (0, 0, 0, 1)).max(initial=0) > 1e-4:
        raise SceneError(
            "the last row of a matrix must be (0, 0, 0, 1); put the translation in the last column"
        )
    return matrices


def checked_weights(value: Any, count: int) -> Floats:
    return checks.finite("morph_weights", value, (count,), np.float32, limits.LARGEST_COORDINATE)


class _Part:
    """A node's translation, rotation or scale. Reading gives a read-only copy: assign to change it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, node: "Node", owner: type | None = None) -> Doubles:
        return checks.frozen(node.hierarchy.parts(np.array([node.index]))[0, PARTS[self.name]], np.float64)

    def __set__(self, node: "Node", value: ArrayLike) -> None:
        node.hierarchy.set_part(node.index, self.name, checked_part(self.name, value))


class Node:
    """Made by `Scene.add`. What it carries is fixed; its local transform and morph weights can be set.

    `index` is its position in `Scene.nodes` and in a pose, and its object ID in a frame.
    """

    __slots__ = (
        "_morph_weights",
        "camera",
        "hierarchy",
        "index",
        "light",
        "meshes",
        "name",
        "parent",
        "skin",
    )

    translation = _Part()
    rotation = _Part()
    scale = _Part()

    def __init__(
        self,
        hierarchy: Hierarchy,
        index: int,
        name: str,
        parent: "Node | None",
        meshes: tuple[Mesh, ...],
        light: Light | None = None,
        camera: Camera | None = None,
        skin: Skin | None = None,
        morph_weights: Floats | None = None,
    ) -> None:
        self.hierarchy: Final = hierarchy
        self.index: Final = index
        self.name: Final = name
        self.parent: Final = parent
        self.meshes: Final = meshes
        self.light: Final = light
        self.camera: Final = camera
        self.skin: Final = skin
        self._morph_weights = morph_weights

    def __repr__(self) -> str:
        return f"Node({self.index}, {self.name!r})"

    @property
    def matrix(self) -> Doubles:
        """(4, 4) `parent_from_node`."""
        return checks.frozen(self.hierarchy.matrices[self.index], np.float64)

    @matrix.setter
    def matrix(self, value: ArrayLike) -> None:
        self.hierarchy.set_matrices(np.array([self.index]), checked_matrices(value)[None])

    @property
    def morph_weights(self) -> Floats | None:
        """(M,), or None if the meshes have no morph targets."""
        return self._morph_weights

    @morph_weights.setter
    def morph_weights(self, value: ArrayLike) -> None:
        if self._morph_weights is None:
            raise SceneError(f"node {self.name!r} has no morph targets; give its mesh `morph_positions`")
        self._morph_weights = checked_weights(value, len(self._morph_weights))
