"""Arches and bands, which the room and its contents are built from."""

import numpy as np
from numpy.typing import ArrayLike

from scenes import shapes
from scenes.checks import Doubles
from scenes.material import Material
from scenes.mesh import Mesh


def arch(half_width: float, spring: float, rise: float, z: float = 0, points: int = 25) -> Doubles:
    """(points, 3): half an ellipse from left to right, which starts at the height `spring`."""
    angle = np.linspace(0, np.pi, points)
    return np.column_stack([-half_width * np.cos(angle), spring + rise * np.sin(angle), np.full(points, z)])


def band(first: ArrayLike, second: ArrayLike, material: Material) -> Mesh:
    """The sheet between two lines of equally many points."""
    return shapes.surface(np.array([first, second]), material)
