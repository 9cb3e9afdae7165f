"""Models put together from many small solids, quickly. Texture coordinates are in metres."""

import math
from collections import defaultdict
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenes.checks import Doubles
from scenes.material import Material
from scenes.mesh import Mesh
from scenes.shapes import grid_triangles
from scenes.transforms import lengths, normalized, perpendicular, transform_points

_grid_triangles = cache(grid_triangles)


class Piece(NamedTuple):
    positions: NDArray[Any]  # (V, 3)
    normals: NDArray[Any]  # (V, 3), of any length
    uv: NDArray[Any]  # (V, 2)
    triangles: NDArray[Any]  # (T, 3)
    colors: NDArray[Any] | None = None  # (V, 3)


def stand(x: float = 0, y: float = 0, z: float = 0, turn: float = 0, scale: float = 1) -> Doubles:
    """The matrix that scales, turns about the vertical by `turn` radians, and moves."""
    cos, sin = scale * math.cos(turn), scale * math.sin(turn)
    return np.array([[cos, 0, sin, x], [0, scale, 0, y], [-sin, 0, cos, z], [0, 0, 0, 1]], np.float64)


def points(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Doubles:
    """(..., 3) from coordinates that broadcast."""
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1).astype(np.float64)


def moved_boxes(matrix: Doubles, boxes: Doubles) -> Doubles:
    """(n, 2, 3): upright boxes around these ones, transformed."""
    centers = transform_points(matrix, boxes.mean(axis=1))
    reach = (boxes[:, 1] - boxes[:, 0]) @ np.abs(matrix[:3, :3]).T / 2
    return np.stack([centers - reach, centers + reach], axis=1)


class Model:
    """Add solids, then read `meshes` and `boxes`, which are kept from then on."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._pieces: dict[Material, list[Piece]] = defaultdict(list)
        self._boxes: list[Doubles] = []

    @cached_property
    def meshes(self) -> list[Mesh]:
        """One for each material."""
        return [
            Mesh(whole.positions, whole.triangles, material, whole.normals, uv0=whole.uv, colors=whole.colors)
            for material, whole in self._joined.items()
        ]

    @cached_property
    def boxes(self) -> Doubles:
        """(n, 2, 3): the least and the greatest corner of each solid."""
        return np.concatenate(self._boxes)

    @cached_property
    def _joined(self) -> dict[Material, Piece]:
        return {material: _joined(pieces) for material, pieces in self._pieces.items()}

    def include(self, other: "Model", matrix: Doubles) -> None:
        """Adds a copy of a finished model, placed by a `stand`."""
        for material, piece in other._joined.items():
            positions = transform_points(matrix, piece.positions)
            normals = piece.normals @ matrix[:3, :3].T
            self._pieces[material].append(piece._replace(positions=positions, normals=normals))
        self._boxes.append(moved_boxes(matrix, other.boxes))

    def block(self, material: Material, low: ArrayLike, high: ArrayLike, bevel: float = 0) -> None:
        """Boxes between corners (..., 3)."""
        self.blocks(material, np.add(low, high) / 2, np.abs(np.subtract(high, low)), bevel)

    def blocks(
        self,
        material: Material,
        centers: ArrayLike,
        sizes: ArrayLike,
        bevel: float = 0,
        pitch: float = 0,
        colors: Doubles | None = None,
    ) -> None:
        """Boxes (..., 3) with edges rounded over `bevel`, each tipped about X by `pitch` radians."""
        middle, half = (np.reshape(a, (-1, 1, 3)) for a in np.broadcast_arrays(centers, np.divide(sizes, 2)))
        signs, normals, axes, triangles = _cube()
        rounding = np.minimum(bevel, 0.9 * half.min(axis=2, keepdims=True))
        corners = signs * (half - rounding * (normals == 0))
        uv = np.take_along_axis(corners + middle, axes[None], axis=2)
        cos = math.cos(pitch)
        sin = math.sin(pitch)
        tipped = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
        self._add(
            material,
            corners @ tipped + middle,
            normals @ tipped,
            uv,
            triangles[: 44 if bevel else 12],
            colors,
        )

    def rods(
        self, material: Material, starts: ArrayLike, ends: ArrayLike, radius: float, sides: int = 6
    ) -> None:
        """Open cylinders between points (..., 3)."""
        first, last = (np.reshape(a, (-1, 3)) for a in np.broadcast_arrays(starts, ends))
        self.pipes(material, np.stack([first, last], axis=1), radius, sides)

    def pipes(self, material: Material, paths: ArrayLike, radius: ArrayLike, sides: int = 6) -> None:
        """Tubes along paths (..., points, 3) that bend in about one plane. `radius` may be (points,)."""
        path = np.reshape(paths, (-1, *np.shape(paths)[-2:])).astype(np.float64)
        along = normalized(np.gradient(path, axis=1))
        plane = np.cross(along[:, 0], along[:, path.shape[1] // 2])
        plane = np.where(lengths(plane) > 0.01, plane, perpendicular(along[:, 0]))  # else it is straight
        first = normalized(np.cross(plane[:, None], along))[:, :, None]
        angle = np.linspace(0, math.tau, sides + 1)[:, None]
        outward = np.cos(angle) * first + np.sin(angle) * np.cross(first, along[:, :, None])
        self._grids(material, path[:, :, None] + np.reshape(radius, (-1, 1, 1)) * outward, outward)

    def lathe(
        self,
        material: Material,
        profile: ArrayLike,
        at: ArrayLike = (0, 0, 0),
        sides: int = 20,
        flutes: int = 0,
    ) -> None:
        """A climbing profile of (radius, y), turned about the vertical through each of `at` (..., 3).

        A point given twice is a sharp edge.
        """
        radius, y = np.asarray(profile, np.float64)[::-1].T[..., None]
        angle = np.linspace(0, math.tau, max(sides, 4 * flutes) + 1)
        radius = radius * (1 - 0.08 * np.abs(np.sin(angle * flutes / 2)))
        grid = points(radius * np.sin(angle), y, radius * np.cos(angle))
        self._grids(material, grid + np.reshape(at, (-1, 1, 1, 3)), _grid_normals(grid, closed=True))

    def sheet(self, material: Material, grid: Doubles) -> None:
        """Smooth surfaces through (..., rows, columns, 3). From the front, rows go down and columns right."""
        self._grids(material, grid.reshape(-1, *grid.shape[-3:]), _grid_normals(grid, closed=False))

    def panel(self, material: Material, grid: Doubles) -> None:
        """A flat grid (rows, columns, 3) that faces along Z, textured like the blocks beside it."""
        corners = grid.reshape(1, -1, 3)
        self._add(material, corners, np.eye(3)[2], corners[..., :2], _grid_triangles(*grid.shape[:2]))

    def cards(self, material: Material, centers: Doubles, across: Doubles, up: Doubles) -> None:
        """Rectangles (n, 3) with these half sides, each showing one square metre of the texture."""
        uv = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])
        corners = centers[:, None] + (2 * uv[:, :1] - 1) * across[:, None] - (2 * uv[:, 1:] - 1) * up[:, None]
        self._add(material, corners, np.cross(across, up)[:, None], uv, _grid_triangles(2, 2))
        self._boxes[-1] = np.array([[corners.min(axis=(0, 1)), corners.max(axis=(0, 1))]])

    def _grids(self, material: Material, grids: Doubles, normals: Doubles) -> None:
        """(n, rows, columns, 3)."""
        count, rows, columns, _ = grids.shape
        u = lengths(np.diff(grids, axis=2, prepend=grids[:, :, :1]))[..., 0].mean(1, keepdims=True).cumsum(2)
        v = lengths(np.diff(grids, axis=1, prepend=grids[:, :1]))[..., 0].mean(2, keepdims=True).cumsum(1)
        uv = np.stack(np.broadcast_arrays(u, v), axis=-1).reshape(count, -1, 2)
        positions = grids.reshape(count, -1, 3)
        normals = np.broadcast_to(normals, grids.shape).reshape(count, -1, 3)
        self._add(material, positions, normals, uv, _grid_triangles(rows, columns))

    def _add(
        self,
        material: Material,
        positions: Doubles,
        normals: Doubles,
        uv: Doubles,
        triangles: NDArray[Any],
        colors: Doubles | None = None,
    ) -> None:
        """(n, V, 3) solids that share their `triangles`, and have one of `colors` (n, 3) each."""
        count, vertices, _ = positions.shape
        if not count:
            return
        piece = Piece(
            positions.reshape(-1, 3),
            np.broadcast_to(normals, positions.shape).reshape(-1, 3),
            np.broadcast_to(uv, (count, vertices, 2)).reshape(-1, 2),
            (triangles + vertices * np.arange(count)[:, None, None]).reshape(-1, 3),
            None if colors is None else colors.repeat(vertices, axis=0),
        )
        self._pieces[material].append(piece)
        self._boxes.append(np.stack([positions.min(axis=1), positions.max(axis=1)], axis=1))


def _joined(pieces: list[Piece]) -> Piece:
    starts = np.cumsum([0, *(len(piece.positions) for piece in pieces)])
    colors = None
    if any(piece.colors is not None for piece in pieces):
        colors = np.concatenate([np.ones_like(p.positions) if p.colors is None else p.colors for p in pieces])
    return Piece(
        np.concatenate([piece.positions for piece in pieces]),
        np.concatenate([piece.normals for piece in pieces]),
        np.concatenate([piece.uv for piece in pieces]),
        np.concatenate([piece.triangles + start for piece, start in zip(pieces, starts, strict=False)]),
        colors,
    )


def _grid_normals(grid: Doubles, closed: bool) -> Doubles:
    """A `closed` grid's last column repeats its first."""
    down, right = np.array(np.gradient(grid, axis=(-3, -2)))
    if closed:
        right[..., 0, :] = right[..., -1, :] = right[..., 0, :] + right[..., -1, :]
    return np.cross(normalized(down), normalized(right))


@cache
def _cube() -> tuple[Doubles, Doubles, NDArray[Any], NDArray[Any]]:
    """24 vertices' signs, normals and texture axes; 12 triangles for the faces, then 32 for the bevels."""
    keys = list(product(range(3), product((-1, 1), repeat=3)))  # the axis of the face, and the corner
    signs = np.array([corner for _, corner in keys], np.float64)
    axis_of = np.array([axis for axis, _ in keys])
    normals = signs * np.eye(3)[axis_of]
    faces = [np.flatnonzero(normals[:, axis] == sign) for axis, sign in product(range(3), (-1, 1))]
    edges = [
        np.flatnonzero((axis_of != axis) & (np.delete(signs, axis, axis=1) == pair).all(axis=1))
        for axis, pair in product(range(3), product((-1, 1), repeat=2))
    ]
    halves = np.array(faces + edges)[:, [0, 1, 3, 0, 3, 2]].reshape(-1, 3)
    triangles = np.vstack([halves, np.arange(24).reshape(3, 8).T])
    a, b, c = (signs + normals)[triangles.T]
    inward = (np.cross(b - a, c - a) * (a + b + c)).sum(axis=1) < 0
    triangles[inward] = triangles[inward, ::-1]
    return signs, normals, np.array([(2, 1), (0, 2), (0, 1)])[axis_of], triangles
