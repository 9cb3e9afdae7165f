"""Simple meshes with normals and UVs, centred on the origin unless they say otherwise. Sizes are metres."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenes import checks
from scenes.errors import SceneError
from scenes.material import Material
from scenes.mesh import Mesh, smooth_normals
from scenes.transforms import compose, look_at, normalized, transform_points


def quad(size: ArrayLike = (1, 1), material: Material | None = None) -> Mesh:
    """A rectangle of `size` (width, height) in the XY plane that faces +Z and shows an image upright."""
    u, v = np.meshgrid([0, 1], [0, 1])
    width, height = checks.finite("size", size, (2,), np.float64)
    points = np.stack([(u - 0.5) * width, (0.5 - v) * height, 0 * u], axis=-1)
    return surface(points, material, normals=np.broadcast_to((0, 0, 1), points.shape), name="quad")


def box(size: ArrayLike = (1, 1, 1), material: Material | None = None) -> Mesh:
    """A box with the whole image on each of its faces."""
    outward = np.vstack([np.eye(3), -np.eye(3)])
    stretch = np.diag([*checks.finite("size", size, (3,), np.float64), 1])
    placements = stretch @ look_at(outward / 2, (0, 0, 0))
    face = quad(material=material)
    return merged([transformed(face, matrix) for matrix in placements], "box")


def sphere(radius: float = 1, material: Material | None = None, segments: int = 48, rings: int = 24) -> Mesh:
    angle = np.linspace(0, np.pi, rings + 1)
    outward = np.stack([np.sin(angle).round(15), -np.cos(angle)], axis=1)
    return lathe(radius * outward, material, segments, normals=outward, name="sphere")


def cylinder(
    radius: float = 1, height: float = 1, material: Material | None = None, segments: int = 48
) -> Mesh:
    """A closed cylinder along Y."""
    bottom, top = (radius, -height / 2), (radius, height / 2)
    profile = [(0, -height / 2), bottom, bottom, top, top, (0, height / 2)]
    return lathe(profile, material, segments, name="cylinder")


def torus(
    radius: float = 1,
    tube_radius: float = 0.25,
    material: Material | None = None,
    segments: int = 48,
    sides: int = 24,
) -> Mesh:
    """A ring around Y."""
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    outward = np.stack([-np.cos(angle), -np.sin(angle).round(15)], axis=1)
    return lathe(tube_radius * outward + (radius, 0), material, segments, normals=outward, name="torus")


def lathe(
    profile: ArrayLike,
    material: Material | None = None,
    segments: int = 48,
    *,
    normals: ArrayLike | None = None,
    name: str = "lathe",
) -> Mesh:
    """Turn a `profile` of (radius, y) points about Y. Where it climbs, the surface faces outward.

    A point given twice makes a sharp edge. `normals` are (radial, y), and by default follow the profile.
    """
    points = checks.finite("profile", profile, (None, 2), np.float64)
    if normals is None:
        steps = np.pad(normalized(np.diff(points, axis=0)), ((1, 1), (0, 0)))
        normals = (steps[:-1] + steps[1:])[:, ::-1] * (1, -1)
    azimuth = np.arange(segments + 1) % segments * 2 * np.pi / segments

    def turned(section: NDArray[Any]) -> NDArray[Any]:
        radial, y = section[::-1].T[..., None]
        return np.stack(np.broadcast_arrays(-radial * np.sin(azimuth), y, -radial * np.cos(azimuth)), axis=-1)

    return surface(turned(points), material, normals=turned(np.asarray(normals)), name=name)


def tube(
    path: ArrayLike,
    radius: ArrayLike,
    material: Material | None = None,
    sides: int = 12,
    *,
    closed: bool = False,
) -> Mesh:
    """An open-ended pipe along (n, 3) points, with one radius or (n,). A `closed` path joins its ends."""
    points = checks.finite("path", path, (None, 3), np.float64)
    if closed:
        around = np.arange(len(points) + 1) % len(points)
        along = normalized(np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0))[around]
        points, radius = points[around], np.broadcast_to(radius, len(points))[around]
    else:
        along = normalized(np.gradient(points, axis=0))
    # Carry one direction along the path without twist; a loop spreads what twist is left over its length.
    across = [look_at(along[0], (0, 0, 0))[:3, 0]]
    for direction in along[1:]:
        across.append(normalized(across[-1] - direction * (across[-1] @ direction)))
    first = np.array(across)
    second = np.cross(across, along)
    twist = np.arctan2(first[0] @ second[-1], first[0] @ first[-1]) if closed else 0
    angle = np.linspace(0, 2 * np.pi, sides + 1) + np.linspace(0, twist, len(points))[:, None]
    outward = np.cos(angle)[..., None] * first[:, None] + np.sin(angle)[..., None] * second[:, None]
    skin = points[:, None] + np.reshape(radius, (-1, 1, 1)) * outward
    return surface(skin, material, normals=outward, name="tube")


def surface(
    points: ArrayLike,
    material: Material | None = None,
    *,
    normals: ArrayLike | None = None,
    name: str = "surface",
) -> Mesh:
    """A smooth sheet through a grid of (rows, columns, 3) points, without its triangles of zero area.

    Seen from the front, rows go down and columns go right, as in the image that the UVs spread over it.
    """
    grid = checks.finite("points", points, (None, None, 3), np.float32)
    rows, columns, _ = grid.shape
    positions = grid.reshape(-1, 3)
    triangles = grid_triangles(rows, columns)
    corners = positions[triangles]
    triangles = triangles[(corners != np.roll(corners, 1, axis=1)).any(axis=2).all(axis=1)]
    uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1).reshape(-1, 2)
    smooth = smooth_normals(positions, triangles) if normals is None else np.reshape(normals, (-1, 3))
    return Mesh(positions, triangles, material or Material(), smooth, uv0=uv.astype(np.float32), name=name)


def grid_triangles(rows: int, columns: int) -> NDArray[Any]:
    """(T, 3): two for each cell of a grid whose points are numbered row by row."""
    top_left = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.asarray(top_left + np.array([0, columns, columns + 1, 0, columns + 1, 1])).reshape(-1, 3)


def transformed(mesh: Mesh, matrix: ArrayLike) -> Mesh:
    """A rigid mesh with a (4, 4) transform baked in. Its front stays its front in a mirror."""
    if mesh.morph_count or mesh.joints is not None:
        raise SceneError(f"mesh {mesh.name!r} deforms; place it with a node instead")
    affine: NDArray[Any] = checks.finite("matrix", matrix, (4, 4), np.float64)
    linear = affine[:3, :3]
    cofactors = np.cross(linear[[1, 2, 0]], linear[[2, 0, 1]])
    sign = -1 if np.linalg.det(linear) < 0 else 1
    tangents: NDArray[Any] | None = mesh.tangents
    if tangents is not None:
        tangents = np.hstack([tangents[:, :3] @ linear.T, sign * tangents[:, 3:]])
    return replace(
        mesh,
        positions=transform_points(affine, mesh.positions),
        triangles=mesh.triangles[:, ::sign],
        normals=None if mesh.normals is None else mesh.normals @ (sign * cofactors.T),
        tangents=tangents,
    )


def placed(
    mesh: Mesh, translation: ArrayLike = (0, 0, 0), rotation: ArrayLike = (0, 0, 0, 1), scale: ArrayLike = 1
) -> Mesh:
    """`transformed`, by parts."""
    turn = normalized(np.asarray(rotation, np.float64))
    return transformed(mesh, compose(np.asarray(translation), turn, np.broadcast_to(scale, 3)))


def merged(meshes: Iterable[Mesh], name: str = "") -> Mesh:
    """Rigid meshes as one, with the first one's material and the attributes that all of them have."""
    parts: Sequence[Mesh] = list(meshes)
    offsets = np.cumsum([0] + [len(part.positions) for part in parts[:-1]])
    attributes = {
        attribute: np.concatenate([getattr(part, attribute) for part in parts])
        for attribute in ("positions", "normals", "tangents", "uv0", "uv1", "colors")
        if all(getattr(part, attribute) is not None for part in parts)
    }
    triangles = np.concatenate([part.triangles + offset for part, offset in zip(parts, offsets, strict=True)])
    return Mesh(triangles=triangles, material=parts[0].material, name=name, **attributes)
