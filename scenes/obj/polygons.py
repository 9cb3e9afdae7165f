"""Polygons, convex or not, as triangles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenes import limits
from scenes.checks import Doubles, Floats, Integers


def triangulate(positions: Floats, vertices: Integers, sizes: Integers) -> Integers:
    """(T, 3) corner numbers for polygons of `sizes` corners each, whose corners are at `positions[vertices]`.

    A polygon of n corners gives n - 2 triangles in a row, with its winding.
    """
    counts = sizes - 2
    first_corner, first_triangle = (np.cumsum(n, dtype=np.int32) - n for n in (sizes, counts))
    apex = np.repeat(first_corner, counts)
    second = np.arange(len(apex), dtype=np.int32) + np.repeat(first_corner - first_triangle + 1, counts)
    triangles = np.column_stack([apex, second, second + 1])

    # A fan covers its polygon exactly if none of its triangles faces the other way.
    a, b, c = (positions[vertices[corner]] for corner in triangles.T)
    areas = np.cross(b - a, c - a).astype(np.float64)
    normals = np.add.reduceat(areas, first_triangle)
    flipped = np.einsum("ij,ij->i", areas, np.repeat(normals, counts, axis=0)) < 0
    concave = np.logical_or.reduceat(flipped, first_triangle)

    quads = concave & (sizes == 4)
    triangles[first_triangle[quads, None] + [0, 1]] = first_corner[quads, None, None] + [[1, 2, 3], [1, 3, 0]]
    for face in np.flatnonzero(concave & ~quads):
        limits.CONCAVE_CORNERS.check(sizes[face])
        points = positions[vertices[first_corner[face] :][: sizes[face]]]
        ears = _clip_ears(_flattened(points, normals[face]))
        triangles[first_triangle[face] :][: counts[face]] = first_corner[face] + np.array(ears)
    return triangles


def _flattened(points: Floats, normal: Doubles) -> NDArray[np.complex128]:
    """A polygon in the complex plane, counter-clockwise."""
    axis = int(np.abs(normal).argmax())
    x, y = (points[:, (axis + step) % 3].astype(np.float64) for step in (1, 2))
    return np.asarray(x + 1j * np.copysign(1, normal[axis]) * y)


def _turn(a: Any, b: Any, c: Any) -> Any:
    """Positive where a, b, c run counter-clockwise."""
    return (b - a).real * (c - a).imag - (b - a).imag * (c - a).real


def _clip_ears(points: NDArray[np.complex128]) -> list[tuple[int, int, int]]:
    """Cut off corners that hold no other point (Meisters 1975), and fan the rest of a crossed polygon."""
    ring = list(range(len(points)))
    triangles = []
    plain = points.tolist()
    at = misses = 0
    while len(ring) > 3 and misses < len(ring):
        at %= len(ring)
        ear = ring[at - 1], ring[at], ring[(at + 1) % len(ring)]
        a, b, c = (plain[corner] for corner in ear)
        if _turn(a, b, c) > 0 and not _holds_any(a, b, c, points):
            triangles.append(ear)
            del ring[at]
            at = at - 1
            misses = 0
        else:
            at, misses = at + 1, misses + 1
    return triangles + [(ring[0], ring[k], ring[k + 1]) for k in range(1, len(ring) - 1)]


def _holds_any(a: complex, b: complex, c: complex, points: NDArray[np.complex128]) -> bool:
    inside = points[(_turn(a, b, points) >= 0) & (_turn(b, c, points) >= 0) & (_turn(c, a, points) >= 0)]
    return bool(((inside != a) & (inside != b) & (inside != c)).any())
