"""The tangents that glTF implies where a file gives none, after MikkTSpace (Mikkelsen 2008)."""

from dataclasses import replace

import numpy as np

from scenes.mesh import Mesh
from scenes.transforms import normalized

_PER_VERTEX = ("positions", "normals", "uv0", "uv1", "colors", "joints", "weights")


def with_tangents(mesh: Mesh, uv_set: int) -> Mesh:
    """At each vertex, the mean direction of +u in the normal's plane, by the angles of its triangles.

    Equal vertices share it, and one on a mirror seam of the UVs is split. A mesh that morphs is left to the
    frames of its triangles, which follow its shape.
    """
    uv = (mesh.uv0, mesh.uv1)[uv_set]
    if mesh.tangents is not None or mesh.normals is None or uv is None or mesh.morph_count:
        return mesh
    corners = mesh.positions[mesh.triangles].astype(np.float64)
    normals = mesh.normals[mesh.triangles]
    (u_b, v_b), (u_c, v_c) = (
        np.subtract(uv[mesh.triangles[:, k]], uv[mesh.triangles[:, 0]], dtype=float).T for k in (1, 2)
    )
    winding = np.sign(u_b * v_c - v_b * u_c)
    onward = np.roll(corners, -1, axis=1) - corners
    along_u = (onward[:, 0] * v_c[:, None] + onward[:, 2] * v_b[:, None]) * winding[:, None]
    directions, first, second = (
        normalized(vectors - normals * np.einsum("tci,tci->tc", vectors, normals)[..., None])
        for vectors in (np.broadcast_to(along_u[:, None], corners.shape), onward, -np.roll(onward, 1, axis=1))
    )
    angles = np.arccos(np.einsum("tci,tci->tc", first, second).clip(-1, 1))
    weighted = (directions * angles[..., None]).reshape(-1, 3)

    mirrored = np.repeat(winding > 0, 3)  # v runs down the image, and the bitangent up
    rows = np.hstack([mesh.positions, mesh.normals, uv]) + np.float32(0)  # -0 becomes 0
    _, welded = np.unique(rows.view("V32")[:, 0], return_inverse=True)
    groups = 2 * welded[mesh.triangles.ravel()] + mirrored
    sums = np.column_stack([np.bincount(groups, column) for column in weighted.T])
    kept, triangles = np.unique(2 * mesh.triangles.ravel() + mirrored, return_inverse=True)
    vertices, sides = np.divmod(kept, 2)
    fields = {name: getattr(mesh, name)[vertices] for name in _PER_VERTEX if getattr(mesh, name) is not None}
    tangents = np.column_stack([sums[2 * welded[vertices] + sides], 1 - 2 * sides])
    return replace(mesh, triangles=triangles.reshape(-1, 3).astype(np.int32), tangents=tangents, **fields)
