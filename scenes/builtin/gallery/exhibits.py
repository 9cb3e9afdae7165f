"""What stands still in the hall: paintings, sculptures, a bench and a tree."""

import math

import numpy as np
from numpy.random import Generator

from scenes import shapes
from scenes.builtin.gallery import patterns
from scenes.builtin.gallery.finishes import Finishes, canvas
from scenes.builtin.gallery.room import BAY_CENTERS, HALF_WIDTH
from scenes.builtin.parts import DOWNWARD, UP, block, lamp
from scenes.checks import Doubles
from scenes.material import Image, Material
from scenes.mesh import Mesh
from scenes.node import Node
from scenes.scene import Scene
from scenes.transforms import axis_angle, normalized

CREAM, OCHRE, RUST, NAVY, SAGE = (238, 226, 200), (228, 166, 48), (200, 72, 38), (28, 48, 92), (118, 156, 146)
WINE, ROSE = (112, 26, 34), (226, 150, 120)


def place_exhibits(scene: Scene, finishes: Finishes, random: Generator) -> None:
    paintings = (
        patterns.color_field(random, NAVY, [(0.06, 0.4, SAGE), (0.46, 0.94, CREAM)]),
        patterns.dunes(random, CREAM, RUST, [ROSE, OCHRE, SAGE, NAVY]),
        patterns.color_field(random, RUST, [(0.06, 0.56, OCHRE), (0.62, 0.94, WINE)]),
        patterns.quarter_circles(random, [CREAM, OCHRE, RUST, NAVY, SAGE], 4, 4),
        patterns.dunes(random, NAVY, CREAM, [SAGE, ROSE, RUST, WINE]),
    )
    fittings = _frame_and_light(finishes)
    inward = axis_angle(UP, -math.pi / 2)
    for z, painting in zip(BAY_CENTERS, paintings, strict=True):
        scene.add(
            [_painting(painting), *fittings],
            translation=(HALF_WIDTH, 2.25, z),
            rotation=inward,
            name="painting",
        )

    stand = plinth(scene, (-2.35, 0, 0.5), (0.62, 0.8), finishes.white_marble)
    scene.add(
        shapes.sphere(0.4, finishes.steel, 64, 32), parent=stand, translation=(0, 0.4, 0), name="steel ball"
    )

    stand = plinth(scene, (2.3, 0, -0.6), (0.8, 0.7), finishes.white_marble)
    scene.add(
        _vase([0.1, 0.2, 0.26, 0.22, 0.08, 0.055, 0.09], 0.95, finishes.cobalt),
        parent=stand,
        translation=(0.1, 0, -0.1),
    )
    scene.add(
        _vase([0.06, 0.15, 0.15, 0.05, 0.05], 0.36, finishes.porcelain),
        parent=stand,
        translation=(-0.22, 0, 0.2),
    )

    stand = plinth(scene, (2.35, 0, -5.6), (0.5, 1.0), finishes.black_marble)
    scene.add(_flame(finishes.copper), parent=stand)

    scene.add(_bench(finishes), translation=(0.35, 0, -1.2), name="bench")
    scene.add(_tree(finishes, random), translation=(-2.85, 0, -6.7), scale=1.15, name="tree")


def plinth(
    scene: Scene, foot: tuple[float, float, float], size: tuple[float, float], material: Material
) -> Node:
    """A square plinth of `size` (width, height) on a recessed foot. The node's origin is on top of it."""
    half = size[0] / 2
    height = size[1]
    body = block((-half, 0.04 - height, -half), (half, 0, half), material)
    recess = block((0.04 - half, -height, 0.04 - half), (half - 0.04, 0.04 - height, half - 0.04), material)
    return scene.add(shapes.merged([body, recess]), translation=np.add(foot, (0, height, 0)), name="plinth")


def _painting(image: Image) -> Mesh:
    return shapes.placed(shapes.quad((1.9, 2.1), canvas(image)), (0, 0, 0.05))


def _frame_and_light(finishes: Finishes) -> list[Mesh]:
    x, y, bar = 0.95, 1.05, 0.05
    brass = [
        *(block((side * x, -y, 0), (side * (x + bar), y, 0.08), finishes.brass) for side in (-1, 1)),
        *(
            block((-x - bar, side * y, 0), (x + bar, side * (y + bar), 0.08), finishes.brass)
            for side in (-1, 1)
        ),
        *(
            block((arm - 0.01, y + 0.33, 0), (arm + 0.01, y + 0.35, 0.5), finishes.brass)
            for arm in (-0.3, 0.3)
        ),
        block((-0.6, y + 0.31, 0.5), (0.6, y + 0.36, 0.6), finishes.brass),
    ]
    strip = shapes.quad((1.14, 0.07), lamp((100, 78, 52), "picture light"))
    return [shapes.merged(brass), shapes.placed(strip, (0, y + 0.305, 0.55), DOWNWARD)]


def _rounded(points: Doubles, passes: int = 3) -> Doubles:
    """A smooth curve with the same ends, by cutting corners (Chaikin 1974)."""
    for _ in range(passes):
        cuts = np.stack(
            [0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], axis=1
        )
        points = np.vstack([points[0], *cuts, points[-1]])
    return points


def _vase(radii: list[float], height: float, material: Material) -> Mesh:
    """A vessel that follows `radii` from its foot to its lip."""
    outside = np.column_stack([radii, np.linspace(0, height, len(radii))])
    inside = [(radii[-1] * 0.85, height), (radii[-2] * 0.7, height * 0.9), (0, height * 0.9)]
    return shapes.lathe(_rounded(np.vstack([outside, inside]), passes=2), material, 36, name="vase")


def _flame(material: Material) -> Mesh:
    height = np.linspace(1, 0, 49)[:, None]
    around = np.linspace(0, 2 * np.pi, 49)
    girth = 0.2 * np.sin(np.pi * (0.1 + 0.9 * height)) ** 0.8 * (1 + 0.3 * np.cos(3 * around))
    turn = around + 4 * height
    points = np.stack([girth * np.sin(turn), 1.4 * height + 0 * around, girth * np.cos(turn)], axis=-1)
    return shapes.surface(points, material, name="flame")


def _bench(finishes: Finishes) -> list[Mesh]:
    """Leather rolls on a brass frame."""
    profile = _rounded(
        np.array([(0, -0.36), (0.075, -0.36), (0.075, -0.3), (0.075, 0.3), (0.075, 0.36), (0, 0.36)]), 2
    )
    roll = shapes.lathe(profile, finishes.leather, 16)
    lying = axis_angle((0, 0, 1), math.pi / 2)
    rolls = (shapes.placed(roll, (0, 0.41, z), lying, (0.8, 1, 1.15)) for z in np.linspace(-0.98, 0.98, 15))
    legs = (
        block((x - 0.015, 0, z - 0.015), (x + 0.015, 0.33, z + 0.015), finishes.brass)
        for x in (-0.32, 0.32)
        for z in (-0.9, 0.9)
    )
    return [
        shapes.merged(rolls),
        shapes.merged([block((-0.35, 0.33, -1.05), (0.35, 0.37, 1.05), finishes.brass), *legs]),
    ]


def _tree(finishes: Finishes, random: Generator) -> list[Mesh]:
    """A small bay tree in a pot."""
    fork = np.array([0, 1.35, 0])
    boughs, leaves_each = 16, 130
    tips = fork + (0, 0.7, 0) + normalized(random.normal(size=(boughs, 3))) * (0.45, 0.6, 0.45)
    trunk = _rounded(np.array([(0, 0.5, 0), (0.05, 0.8, 0.02), (-0.04, 1.1, 0), fork]), 1)
    limbs = (_rounded(np.array([fork, (fork + tip) / 2 + (0, 0.1, 0), tip]), 1) for tip in tips)
    wood = [
        shapes.tube(trunk, 0.035, finishes.bark, 8),
        *(shapes.tube(limb, 0.012, finishes.bark, 4) for limb in limbs),
    ]

    scatter = random.normal(0, 0.12, (boughs * leaves_each, 3)).clip(-0.25, 0.25)
    stems = np.repeat(tips, leaves_each, axis=0) + scatter
    along = normalized(random.normal(size=stems.shape) + 2 * (stems - fork - (0, 0.7, 0)))
    across = normalized(np.cross(along, random.normal(UP, 0.5, stems.shape)))
    outline = np.array([(0, 0), (0.05, 0.024), (0.13, 0), (0.05, -0.024)])
    corners = stems[:, None] + outline @ np.stack([along, across], axis=1)
    triangles = np.arange(4 * len(stems), dtype=np.int32).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]]
    foliage = Mesh(corners.reshape(-1, 3), triangles.reshape(-1, 3), finishes.leaf, name="leaves")
    return [_vase([0.2, 0.31, 0.36, 0.34, 0.37], 0.62, finishes.terracotta), shapes.merged(wood), foliage]
