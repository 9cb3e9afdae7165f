"""Materials, boxes and turns that several built-in scenes use."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from scenes import shapes
from scenes.checks import Color
from scenes.material import Material
from scenes.mesh import Mesh
from scenes.transforms import axis_angle

UP = (0, 1, 0)
# Rotations that make a quad face the floor or the ceiling.
DOWNWARD = axis_angle((1, 0, 0), math.pi / 2)
UPWARD = axis_angle((1, 0, 0), -math.pi / 2)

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


def matte(color: Color, emission: Color = (0, 0, 0), name: str = "") -> Material:
    """A Lambert surface."""
    return Material(name, color, emission=emission, specular=0, roughness=1)


def lamp(emission: Color, name: str = "lamp", double_sided: bool = False) -> Material:
    """An emitter that reflects nothing."""
    return Material(name, (0, 0, 0), emission=emission, specular=0, roughness=1, double_sided=double_sided)
