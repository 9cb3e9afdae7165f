"""OBJ's faces, whose corners index positions, UVs and normals separately, as meshes."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenes import limits
from scenes.checks import Floats, Integers, finite
from scenes.material import Material
from scenes.mesh import Mesh, smooth_normals
from scenes.obj.polygons import triangulate
from scenes.obj.records import ABSENT, Records

VERTEX, UV, NORMAL = range(3)
FLAT = ("", "0", "off")


def labels(records: Records, *keywords: str) -> tuple[list[str], Integers]:
    """The names that these statements give to faces ("" before the first), and which one each face has."""
    last_word = {0: ""} | {face: name for face, keyword, name in records.statements if keyword in keywords}
    last_word.pop(len(records.face_sizes), None)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(last_word.values()))}
    runs = np.diff([*last_word, len(records.face_sizes)])
    return list(numbers), np.repeat(np.array([numbers[name] for name in last_word.values()], np.int32), runs)


def build_meshes(records: Records, materials: Callable[[list[str]], list[Material]]) -> Iterator[Mesh]:
    """One mesh for each object or group and material, named after the group. `materials` looks up names."""
    positions = finite("positions", records.vertices[:, :3], (None, 3), np.float32, limits.LARGEST_COORDINATE)
    corners = records.corners
    if records.face_sizes.max() > 3:
        corners = corners[triangulate(positions, corners[:, VERTEX], records.face_sizes)]
    corners = corners.reshape(-1, 3, 3)
    faces = np.repeat(np.arange(len(records.face_sizes), dtype=np.int32), records.face_sizes - 2)
    normals = _with_smoothed_normals(records, positions, corners, faces)
    # The extra last row is what `ABSENT` indexes.
    uvs = np.pad(records.uvs, ((0, 1), (0, 0)))
    uvs[:, 1] = 1 - uvs[:, 1]
    colors = _colors(records.vertices[:, 3:])

    group_names, groups = labels(records, "o", "g")
    material_names, uses = labels(records, "usemtl")
    surfaces = materials(material_names)
    smooth = _have_normals(corners)
    parts = (groups[faces].astype(np.int64) * len(surfaces) + uses[faces]) * 2 + smooth
    order = np.argsort(parts, kind="stable")
    boundaries = np.flatnonzero(np.diff(parts[order])) + 1
    limits.INSTANCES.check(len(boundaries) + 1)

    scratch = np.empty(len(positions), np.int32)
    for members in np.split(order, boundaries):
        first, last = members[[0, -1]]
        in_a_row = last - first + 1 == len(members)
        chosen = corners[first : last + 1] if in_a_row else corners[members]  # a slice spares a copy
        unique, triangles = _weld(chosen.reshape(-1, 3), scratch)
        material = surfaces[uses[faces[first]]]
        yield Mesh(
            positions[unique[:, VERTEX]],
            triangles.reshape(-1, 3),
            material,
            normals[unique[:, NORMAL]] if smooth[first] else None,
            uv0=uvs[unique[:, UV]] if (unique[:, UV] != ABSENT).any() else None,
            colors=None if colors is None or material.base_color_texture else colors[unique[:, VERTEX]],
            name=group_names[groups[faces[first]]],
        )


def _have_normals(corners: Integers) -> NDArray[np.bool_]:
    first, second, third = corners[..., NORMAL].T != ABSENT
    return np.asarray(first & second & third)


def _colors(given: Floats) -> Floats | None:
    """Linear vertex colours from sRGB, which scanners write from 0 to 1 or from 0 to 255."""
    if np.isnan(given).all():
        return None
    scale = 255 if np.nanmax(given) > 2 else 1
    encoded: Floats = np.nan_to_num(given / scale, nan=1).clip(0, 1)
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return linear.astype(np.float32)


def _with_smoothed_normals(records: Records, positions: Floats, corners: Integers, faces: Integers) -> Floats:
    """The file's normals, then new ones for smoothing groups that have none. Enters those in `corners`."""
    names, groups = labels(records, "s")
    in_a_group = np.array([name.lower() not in FLAT for name in names])[groups[faces]]
    chosen = np.flatnonzero(in_a_group & ~_have_normals(corners))
    if not len(chosen):
        return records.normals
    keys = np.column_stack([corners[chosen, :, VERTEX].ravel(), np.repeat(groups[faces[chosen]], 3)])
    unique, shared = _weld(keys, np.empty(len(positions), np.int32))
    corners[chosen, :, NORMAL] = len(records.normals) + shared.reshape(-1, 3)
    return np.vstack([records.normals, smooth_normals(positions[unique[:, VERTEX]], shared.reshape(-1, 3))])


def _weld(keys: Integers, scratch: Integers) -> tuple[Integers, Integers]:
    """The distinct rows of `keys`, and where each row is among them. Column 0 indexes `scratch`.

    Most corners of a vertex agree, and are merged in linear time. Only those on seams are sorted.
    """
    rows = np.arange(len(keys), dtype=np.int32)
    scratch[keys[:, 0]] = rows
    twins = scratch[keys[:, 0]]
    seams = np.flatnonzero(reduce(np.logical_or, (column[twins] != column for column in keys.T[1:])))
    if len(seams):
        ranks: NDArray[Any] = keys[seams, 0].astype(np.int64)
        for column in keys[seams].T[1:]:
            _, first, ranks = np.unique((ranks << 32) + column, return_index=True, return_inverse=True)
        twins[seams] = seams[first[ranks]]
    kept = twins == rows
    rows[kept] = np.arange(np.count_nonzero(kept), dtype=np.int32)
    return keys[kept], rows[twins]
