"""The hall: a ribbed vault, arched windows on the left, an apse at the far end, and their light."""

import itertools
import math

import numpy as np

from scenes import shapes
from scenes.builtin.gallery.finishes import Finishes
from scenes.builtin.gallery.parts import arch, band
from scenes.builtin.parts import UP, UPWARD, block, in_metres, lamp
from scenes.checks import Doubles
from scenes.environment import sky
from scenes.light import Light
from scenes.material import Material
from scenes.mesh import Mesh
from scenes.scene import Scene
from scenes.transforms import axis_angle, look_at

HALF_WIDTH, CORNICE, VAULT_RISE = 4.0, 4.6, 2.0
BAY, BAYS, FAR = 3.2, 5, -8.0
NEAR = FAR + BAYS * BAY
BAY_CENTERS = FAR + BAY * (np.arange(BAYS) + 0.5)
WINDOW_RADIUS, SILL, WINDOW_SPRING, WALL_DEPTH = 0.9, 0.6, 3.3, 0.35
APSE_RADIUS, APSE_SPRING = 1.9, 3.2
TOWARD_SUN = (-1.0, 0.4, 0.38)


def build_room(scene: Scene, finishes: Finishes) -> None:
    _shell(scene, finishes)
    _apse(scene, finishes)
    left, right = (axis_angle(UP, side * math.pi / 2) for side in (1, -1))
    window = _window_bay(finishes)
    pier = _pier(finishes)
    rib = _rib(finishes.plaster)
    for z in BAY_CENTERS:
        scene.add(window, translation=(-HALF_WIDTH, 0, z), rotation=left, name="window")
    for z in np.linspace(FAR, NEAR, BAYS + 1):
        scene.add(rib, translation=(0, 0, z), name="rib")
        scene.add(pier, translation=(-HALF_WIDTH, 0, z), rotation=left, name="pier")
        scene.add(pier, translation=(HALF_WIDTH, 0, z), rotation=right, name="pier")

    # Strips hidden on top of the cornices wash the vault.
    cove = shapes.quad((0.12, NEAR - FAR), lamp((13, 10.5, 7.5), "cove light"))
    for x in (-HALF_WIDTH + 0.2, HALF_WIDTH - 0.2):
        scene.add(cove, translation=(x, CORNICE + 0.01, (NEAR + FAR) / 2), rotation=UPWARD, name="cove light")
    scene.add(
        light=Light("directional", (1, 0.9, 0.76), 20, name="sun"), matrix=look_at(TOWARD_SUN, (0, 0, 0))
    )
    scene.environment = sky(TOWARD_SUN, strength=4.5, ground=(0.36, 0.38, 0.33))


def _shell(scene: Scene, finishes: Finishes) -> None:
    outside, top = HALF_WIDTH + WALL_DEPTH, CORNICE + VAULT_RISE
    scene.add(
        block((-outside, -0.2, FAR - APSE_RADIUS - 1), (outside, 0, NEAR), finishes.parquet), name="floor"
    )
    scene.add(
        block((HALF_WIDTH, 0, FAR), (outside, CORNICE, NEAR), finishes.green_plaster), name="picture wall"
    )
    scene.add(
        block((-outside, 0, NEAR), (outside, top, NEAR + WALL_DEPTH), finishes.plaster), name="near wall"
    )
    near, far = (arch(HALF_WIDTH, CORNICE, VAULT_RISE, z, points=49) for z in (NEAR, FAR))
    scene.add(in_metres(band(near, far, finishes.plaster)), name="vault")
    # Reach from the wall, bottom and top of the skirting and of the three steps of the cornice.
    mouldings = (
        (0.03, 0, 0.22),
        (0.1, CORNICE - 0.26, CORNICE - 0.18),
        (0.22, CORNICE - 0.18, CORNICE - 0.08),
        (0.32, CORNICE - 0.08, CORNICE),
    )
    for side in (-1, 1):
        strips = (
            block(
                (side * (HALF_WIDTH - reach), low, FAR),
                (side * (HALF_WIDTH + 0.1), high, NEAR),
                finishes.trim,
            )
            for reach, low, high in mouldings
        )
        scene.add(shapes.merged(strips), name="mouldings")


def _pierced_wall(half_width: float, height: float, radius: float, spring: float, material: Material) -> Mesh:
    """A wall that faces +Z, with an arched opening that reaches down to the floor."""
    front, back = (arch(radius, spring, radius, z) for z in (0, -WALL_DEPTH))
    sides = [block((s * radius, 0, -WALL_DEPTH), (s * half_width, height, 0), material) for s in (-1, 1)]
    above = band(front * (1, 0, 1) + (0, height, 0), front, material)
    return in_metres(shapes.merged([*sides, above, band(front, back, material)]))


def _architrave(radius: float, foot: float, spring: float, width: float, material: Material) -> Mesh:
    """The raised border of an arched opening."""

    def outline(size: float, z: float) -> Doubles:
        return np.vstack([(-size, foot, z), arch(size, spring, size, z), (size, foot, z)])

    lines = [
        outline(radius + width, 0),
        outline(radius + width, 0.05),
        outline(radius, 0.05),
        outline(radius, 0),
    ]
    return shapes.merged(band(first, second, material) for first, second in itertools.pairwise(lines))


def _window_bay(finishes: Finishes) -> list[Mesh]:
    radius, spring = WINDOW_RADIUS, WINDOW_SPRING
    z = 0.08 - WALL_DEPTH
    hub = np.array([0, spring, z])
    bars = [
        *(np.array([(x, SILL, z), (x, spring, z)]) for x in np.linspace(-radius, radius, 4)),
        *(np.array([(-radius, y, z), (radius, y, z)]) for y in np.linspace(SILL, spring, 5)),
        *(arch(size, spring, size, z) for size in (radius / 3, radius)),
        *(np.array([hub + (tip - hub) / 3, tip]) for tip in arch(radius, spring, radius, z, points=5)[1:-1]),
    ]
    return [
        _pierced_wall(BAY / 2, CORNICE, radius, spring, finishes.plaster),
        block((-radius, 0, -WALL_DEPTH), (radius, SILL - 0.05, 0), finishes.plaster),
        block(
            (-radius - 0.16, SILL - 0.05, -WALL_DEPTH - 0.05),
            (radius + 0.16, SILL, 0.1),
            finishes.white_marble,
        ),
        _architrave(radius, SILL, spring, 0.12, finishes.trim),
        shapes.merged(shapes.tube(bar, 0.024, finishes.iron, sides=6) for bar in bars),
    ]


def _pier(finishes: Finishes) -> Mesh:
    # Half width, reach from the wall, bottom and top of the base, the shaft and the capital.
    courses = (
        (0.25, 0.19, 0, 0.3),
        (0.2, 0.14, 0.3, CORNICE - 0.4),
        (0.24, 0.18, CORNICE - 0.4, CORNICE - 0.19),
    )
    return shapes.merged(
        block((-half, low, 0), (half, high, reach), finishes.plaster) for half, reach, low, high in courses
    )


def _rib(material: Material) -> Mesh:
    section = ((0, 0.2), (0.14, 0.2), (0.14, -0.2), (0, -0.2))
    lines = [arch(HALF_WIDTH - drop, CORNICE, VAULT_RISE - drop, z, points=49) for drop, z in section]
    return in_metres(
        shapes.merged(band(first, second, material) for first, second in itertools.pairwise(lines))
    )


def _apse(scene: Scene, finishes: Finishes) -> None:
    radius, spring = APSE_RADIUS, APSE_SPRING
    wall = _pierced_wall(HALF_WIDTH + WALL_DEPTH, CORNICE + VAULT_RISE, radius, spring, finishes.plaster)
    scene.add(
        [wall, _architrave(radius, 0, spring, 0.24, finishes.trim)], translation=(0, 0, FAR), name="far wall"
    )

    # Half of a fluted drum under a quarter of a sphere.
    around = np.linspace(0, np.pi, 18 * 6 + 1)
    climb = np.linspace(np.pi / 2, 0, 11)[:, None]
    reach = np.vstack([np.cos(climb), [[1]]]) * (radius + 0.07 * np.abs(np.sin(18 * around)))
    heights = np.vstack([spring + radius * np.sin(climb), [[0]]]) + 0 * around
    niche = shapes.surface(
        np.stack([-reach * np.cos(around), heights, -reach * np.sin(around)], axis=-1), finishes.red_plaster
    )
    scene.add(niche, translation=(0, 0, FAR - WALL_DEPTH), name="apse")
