"""Triangle meshes and the skins that bend them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenes import checks, limits
from scenes.checks import Doubles, Floats, Integers, finite
from scenes.errors import SceneError, within
from scenes.material import Material
from scenes.transforms import lengths, normalized, perpendicular


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """Triangles with one material, as a glTF primitive. Nodes that share a mesh are instances of it.

    Anything array-like is accepted. It is checked, converted and kept as a read-only copy.
    """

    positions: Floats
    """(V, 3), metres."""
    triangles: Integers
    """(T, 3), counter-clockwise seen from the front."""
    material: Material = field(default_factory=Material)
    normals: Floats | None = None
    """(V, 3), made unit; a zero or NaN one is rebuilt from the triangles. None shades flat."""
    tangents: Floats | None = None
    """(V, 4): the unit direction of +u, and the bitangent's sign. Kept only beside normals."""
    uv0: Floats | None = None
    """(V, 2), with (0, 0) at the top left of an image."""
    uv1: Floats | None = None
    colors: Floats | None = None
    """(V, 4), linear, from 0 to 1; multiplies base colour and alpha. (V, 3) is made opaque."""
    joints: Integers | None = None
    """(V, K) positions in the node's `Skin.joints`; K is padded to a multiple of 4."""
    weights: Floats | None = None
    """(V, K), made to sum to 1."""
    morph_positions: Floats | None = None
    """(M, V, 3) displacements."""
    morph_normals: Floats | None = None
    """(M, V, 3) displacements. Kept only beside normals."""
    name: str = ""

    def __post_init__(self) -> None:
        with within(f"mesh {self.name!r}"):
            checks.instance("material", self.material, Material)
            for step in (self._geometry, self._frames, self._surface, self._influences, self._morphs):
                checks.settle(self, step())

    def __repr__(self) -> str:
        return f"Mesh({self.name!r}, {len(self.triangles):,} triangles, material {self.material.name!r})"

    @property
    def morph_count(self) -> int:
        return 0 if self.morph_positions is None else len(self.morph_positions)

    @cached_property
    def last_joint(self) -> int:
        """The highest position in a skin that the mesh uses, or -1."""
        return -1 if self.joints is None else int(self.joints.max())

    @cached_property
    def bounds(self) -> Doubles:
        """(2, 3): the least and the greatest corner of the undeformed triangles."""
        used = np.zeros(len(self.positions), bool)
        used[self.triangles.ravel()] = True
        columns = np.ascontiguousarray(self.positions[used].T)
        return np.array([columns.min(axis=1), columns.max(axis=1)], np.float64)

    def _geometry(self) -> dict[str, Any]:
        positions = finite("positions", self.positions, (None, 3), np.float32, limits.LARGEST_COORDINATE)
        triangles = checks.indices("triangles", self.triangles, (None, 3), len(positions))
        if not len(triangles):
            raise SceneError("there are no triangles; leave the mesh out")
        limits.TRIANGLES.check(len(triangles))
        limits.VERTICES.check(len(positions))
        return {"positions": positions, "triangles": triangles}

    def _frames(self) -> dict[str, Any]:
        if self.normals is None:
            return {"tangents": None, "morph_normals": None}
        normals, broken = _directions(checks.shaped("normals", self.normals, self.positions.shape))
        if broken.any():
            normals[broken] = smooth_normals(self.positions, self.triangles)[broken]
        values = {"normals": checks.frozen(normals, np.float32)}
        if self.tangents is not None:
            given = checks.shaped("tangents", self.tangents, (len(normals), 4))
            tangents, broken = _directions(given[:, :3])
            tangents[broken] = perpendicular(normals[broken])
            signs = np.where(given[:, 3:] < 0, np.float32(-1), np.float32(1))
            values["tangents"] = checks.frozen(np.hstack([tangents, signs]), np.float32)
        return values

    def _surface(self) -> dict[str, Any]:
        count = len(self.positions)
        values = {
            name: finite(name, uv, (count, 2), np.float32)
            for name, uv in (("uv0", self.uv0), ("uv1", self.uv1))
            if uv is not None
        }
        if self.colors is not None:
            colors = finite("colors", self.colors, (count, None), np.float32)
            if colors.shape[1] == 3:
                colors = np.pad(colors, ((0, 0), (0, 1)), constant_values=1)
            values["colors"] = finite("colors", colors.clip(0, 1), (count, 4), np.float32)
        return values

    def _influences(self) -> dict[str, Any]:
        if self.joints is None and self.weights is None:
            return {}
        if self.joints is None or self.weights is None:
            raise SceneError("joints and weights go together; give both or neither")
        joints = checks.indices("joints", self.joints, (len(self.positions), None), limits.NODES.most)
        weights = finite("weights", self.weights, joints.shape, np.float32).clip(0, None).astype(np.float64)
        padding = ((0, 0), (0, -joints.shape[1] % 4 if joints.size else 4))
        joints, weights = np.pad(joints, padding), np.pad(weights, padding)
        joints[weights == 0] = 0  # Exporters leave any number beside a weight of zero.
        weights[weights.sum(axis=1) == 0, 0] = 1
        weights /= weights.sum(axis=1, keepdims=True)
        return {"joints": checks.frozen(joints, np.int32), "weights": checks.frozen(weights, np.float32)}

    def _morphs(self) -> dict[str, Any]:
        if self.morph_positions is None and self.morph_normals is None:
            return {}
        given = np.zeros_like(self.morph_normals) if self.morph_positions is None else self.morph_positions
        shape = (None, *self.positions.shape)
        positions = finite("morph_positions", given, shape, np.float32, limits.LARGEST_COORDINATE)
        if not len(positions):
            return {"morph_positions": None, "morph_normals": None}
        values = {"morph_positions": positions}
        if self.morph_normals is not None:
            values["morph_normals"] = finite("morph_normals", self.morph_normals, positions.shape, np.float32)
        return values


@dataclass(frozen=True, eq=False)
class Skin:
    """A skeleton. A vertex goes to the weighted sum of `world_from_node[joint] @ inverse_bind`.

    As in glTF, the transform of the node that holds a skinned mesh plays no part.
    """

    joints: Integers
    """(J,) node indices."""
    inverse_bind: Doubles = field(repr=False)
    """(J, 4, 4) `joint_from_mesh`."""

    def __post_init__(self) -> None:
        joints = checks.indices("a skin's joints", self.joints, (None,), limits.NODES.most)
        inverse_bind = finite("inverse_bind", self.inverse_bind, (len(joints), 4, 4), np.float64)
        checks.settle(self, {"joints": joints, "inverse_bind": inverse_bind})


def smooth_normals(positions: NDArray[Any], triangles: NDArray[Any]) -> Floats:
    """(V, 3) unit normals: the mean of the triangles at each vertex, by area. +Y where that is zero."""
    a, b, c = (positions[triangles[:, corner]].astype(np.float64) for corner in range(3))
    areas = np.cross(b - a, c - a)
    sums = [np.bincount(triangles.ravel(), np.repeat(areas[:, axis], 3), len(positions)) for axis in range(3)]
    normals = np.stack(sums, axis=1)
    size = lengths(normals)
    return np.where(size > 0, normals / np.where(size > 0, size, 1), (0, 1, 0)).astype(np.float32)


def _directions(vectors: NDArray[Any]) -> tuple[Floats, NDArray[np.bool_]]:
    """Unit copies of (V, 3), and which of them had no direction."""
    with np.errstate(all="ignore"):
        units = normalized(vectors.astype(np.float32))
        return units, ~(lengths(units)[:, 0] > 0.5)
