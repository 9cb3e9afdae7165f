"""What moves in the hall. Each function adds its nodes and returns their tracks."""

import math

import numpy as np

from scenes import shapes
from scenes.animation import Track
from scenes.builtin.gallery.exhibits import plinth
from scenes.builtin.gallery.finishes import Finishes
from scenes.builtin.gallery.parts import arch
from scenes.builtin.gallery.room import CORNICE, FAR, VAULT_RISE
from scenes.builtin.parts import UP, lamp
from scenes.camera import Camera
from scenes.checks import Doubles
from scenes.material import Material
from scenes.mesh import Mesh
from scenes.scene import Scene
from scenes.transforms import axis_angle, look_at, quaternion_from

LOOP_SECONDS = 24
TIMES = np.linspace(0, LOOP_SECONDS, 20 * LOOP_SECONDS + 1)
PHASE = 2 * np.pi * TIMES / LOOP_SECONDS
"""Goes once around in each loop, so that any whole multiple of it ends where it began."""


def mobile(scene: Scene, finishes: Finishes) -> list[Track]:
    """A chain of balanced arms, each with a plate at one end and the next arm at the other."""
    colors = (
        finishes.red_enamel,
        finishes.iron,
        finishes.yellow_enamel,
        finishes.cobalt,
        finishes.red_enamel,
        finishes.porcelain,
    )
    parent = None
    hook = np.array([0.1, CORNICE + VAULT_RISE, -1.4])
    drop = 2.15
    tracks = []
    for level, color in enumerate(colors):
        size = 0.8**level
        bow = arch(1.15 * size, -drop - 0.2 * size, 0.2 * size, points=17)[2:-2]
        wires = (shapes.tube(path, 0.007, finishes.iron, 5) for path in (bow, [(0, 0, 0), (0, -drop, 0)]))
        plates = [_plate(bow[0], -0.42 * size, color)]
        if level == len(colors) - 1:
            plates.append(_plate(bow[-1], 0.3 * size, finishes.yellow_enamel))
        parent = scene.add([shapes.merged(wires), *plates], parent=parent, translation=hook, name="mobile")
        turn = (0.2, 2.7, 0.5, 2.6, 0.4, 2.9)[level] + 0.6 * np.sin((1 + level % 3) * PHASE) * (-1) ** level
        tracks.append(Track(parent, "rotation", TIMES, axis_angle(UP, turn)))
        hook = bow[-1]
        drop = 0.2
    return tracks


def _plate(tip: Doubles, reach: float, material: Material) -> Mesh:
    """A plectrum of sheet metal that starts at `tip` and extends along X by twice `reach`."""
    around = np.linspace(0, 2 * np.pi, 41)
    x, y = reach * (1 - np.cos(around)), 0.72 * reach * np.sin(around) * (1 - 0.35 * np.cos(around))
    rim = np.column_stack([x, y - 0.25 * np.abs(x), 0.3 * y])
    return shapes.surface(tip + np.array([np.broadcast_to(rim.mean(axis=0), rim.shape), rim]), material)


def orrery(scene: Scene, finishes: Finishes) -> list[Track]:
    """In the apse, a brass knot turns and a glowing ball circles it."""
    stand = plinth(scene, (0, 0, FAR - 0.4), (1.0, 0.9), finishes.black_marble)
    t = np.linspace(0, 2 * np.pi, 160, endpoint=False)
    trefoil = 0.3 * np.column_stack(
        [np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -1.2 * np.sin(3 * t)]
    )
    knot = shapes.placed(shapes.tube(trefoil, 0.15, finishes.brass, 18, closed=True), (0, 1.2, 0))
    post = shapes.placed(shapes.cylinder(0.03, 0.2, finishes.brass, 12), (0, 0.1, 0))
    sculpture = scene.add([knot, post], parent=stand, name="knot")

    ball = scene.add(shapes.sphere(0.16, lamp((90, 68, 42), "moon"), 16, 8), parent=stand, name="moon")
    angle = 3 * PHASE + 0.3
    orbit = np.column_stack([1.35 * np.cos(angle), 1.7 + 0.55 * np.cos(angle), 1.35 * np.sin(angle)])
    return [
        Track(sculpture, "rotation", TIMES, axis_angle(UP, PHASE)),
        Track(ball, "translation", TIMES, orbit),
    ]


def camera(scene: Scene) -> list[Track]:
    """A slow stroll up the hall and back."""
    node = scene.add(camera=Camera(fov_y=math.radians(48), name="stroll"))
    forward = (1 - np.cos(PHASE)) / 2
    sway = np.outer(np.sin(PHASE), (0.6, 0, 0))
    eye = np.array([-0.9, 1.6, 5.6]) + np.outer(forward, (0.9, 0, -2.4)) + sway
    world_from_camera = look_at(eye, (0.9, 2.1, FAR))
    return [
        Track(node, "translation", TIMES, eye),
        Track(node, "rotation", TIMES, quaternion_from(world_from_camera[:, :3, :3])),
    ]
