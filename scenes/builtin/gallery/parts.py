"""Pieces that both the room and its contents are built from."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from scenes import shapes
from scenes.checks import Doubles
from scenes.material import Material
from scenes.mesh import Mesh

UP = (0, 1, 0)
LOOP_SECONDS = 24
TIMES = np.linspace(0, LOOP_SECONDS, 20 * LOOP_SECONDS + 1)
PHASE = 2 * np.pi * TIMES / LOOP_SECONDS
"""Goes once around in each loop, so that any whole multiple of it ends where it began."""

_CUBE = shapes.box()


def block(corner: ArrayLike, opposite: ArrayLike, material: Material) -> Mesh:
    """The box between two corners, with UVs in metres."""
    positions = np.where(_CUBE.positions < 0, np.minimum(corner, opposite), np.maximum(corner, opposite))
    return in_metres(replace(_CUBE, positions=positions, material=material))


def in_metres(mesh: Mesh) -> Mesh:
    """The mesh with its positions for UVs, as seen along the axis that each vertex faces."""
    assert mesh.normals is not None
    axes = np.array([(2, 1), (0, 2), (0, 1)])[np.abs(mesh.normals).argmax(axis=1)]
    return replace(mesh, uv0=np.take_along_axis(mesh.positions, axes, axis=1))


def arch(half_width: float, spring: float, rise: float, z: float = 0, points: int = 25) -> Doubles:
    """(points, 3): half an ellipse from left to right, which starts at the height `spring`."""
    angle = np.linspace(0, np.pi, points)
    return np.column_stack([-half_width * np.cos(angle), spring + rise * np.sin(angle), np.full(points, z)])


def band(first: ArrayLike, second: ArrayLike, material: Material) -> Mesh:
    """The sheet between two lines of equally many points."""
    return shapes.surface(np.array([first, second]), material)
