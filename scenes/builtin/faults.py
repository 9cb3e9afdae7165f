"""Small scenes that each provoke one fault of temporal denoisers, throughout their first second."""

import math
from collections.abc import Sequence

import numpy as np

from scenes import shapes
from scenes.animation import Animation, Track
from scenes.builtin.parts import DOWNWARD, UP, UPWARD, block, lamp, matte
from scenes.camera import Camera
from scenes.checks import Color
from scenes.environment import sky
from scenes.light import Light
from scenes.material import Material
from scenes.node import Node
from scenes.scene import Scene
from scenes.transforms import axis_angle, look_at

PAINTS = ((0.7, 0.18, 0.12), (0.75, 0.6, 0.15), (0.15, 0.45, 0.55), (0.3, 0.5, 0.2))


def ghost_history() -> Scene:
    """Provokes stale history: a bright ball and its shadow cross a still, dark room."""
    scene = Scene("ghost-history")
    _room(scene, 4, 3.2, matte((0.1, 0.12, 0.16)), matte((0.3, 0.3, 0.32)))
    _panel(scene, (0, 3.19, 0.8), (1.2, 0.8), (14, 14, 14))
    ball = scene.add(shapes.sphere(0.45, matte((0.9, 0.8, 0.55), emission=(0.9, 0.6, 0.25))), name="ball")
    scene.add(camera=Camera.look_at((0, 1.5, 4.4), (0, 0.9, 0), name="front"))
    scene.animations.append(Animation("crossing", [_shuttle(ball, (-1.6, 0.8, 0), (1.6, 0.8, 0), 2)]))
    return scene


def ghost_disocclusion() -> Scene:
    """Provokes disocclusion blur: the camera slides past near pillars, before a wall of fine shadows."""
    scene = Scene("ghost-disocclusion")
    stone, plaster = matte((0.4, 0.37, 0.33)), matte((0.75, 0.72, 0.66))
    scene.add(
        [block((-12, -0.1, -3), (12, 0, 6), stone), block((-12, 0, -3.1), (12, 6, -3), plaster)], name="yard"
    )
    slats = [block((x, 4.2, -3), (x + 0.2, 4.22, 0.5), stone) for x in np.arange(-12, 12, 0.42)]
    scene.add(shapes.merged(slats), name="pergola")
    for x in np.arange(-3, 3.1, 1):
        scene.add(shapes.cylinder(0.11, 4.2, matte(PAINTS[0])), translation=(x, 2.1, 1.7), name="pillar")
    scene.add(
        light=Light("directional", (1, 0.93, 0.8), 4), matrix=look_at((0.4, 1, 0.8), (0, 0, 0)), name="sun"
    )
    scene.environment = sky(strength=0.3)
    _slide(scene, (-1.5, 1.6, 3.4), (1.5, 1.6, 3.4), 2)
    return scene


def ghost_noise_trail() -> Scene:
    """Provokes a noise trail: the camera races sideways through a hall that only bounced light reaches."""
    scene = Scene("ghost-noise-trail")
    white = matte((0.75, 0.75, 0.73))
    _room(scene, 12, 3, white, matte((0.5, 0.48, 0.45)))
    for k, x in enumerate(np.arange(-10.5, 11, 1.5)):
        scene.add(
            shapes.box((0.25, 3, 0.25), matte(PAINTS[k % 4])),
            translation=(x, 1.5, 1.6 * (k % 2)),
            name="post",
        )
        if k % 2:
            _panel(scene, (x - 0.75, 2.2, 0.4), (0.4, 0.4), (110, 100, 85)).rotation = UPWARD
    _slide(scene, (-6, 1.4, 4.2), (6, 1.4, 4.2), 2)
    return scene


def light_switch() -> Scene:
    """Provokes lag in lighting: a warm lamp and a cool one take turns, and nothing moves."""
    scene = Scene("light-switch")
    _room(scene, 3, 3, matte((0.7, 0.7, 0.68)), matte((0.45, 0.4, 0.35)))
    scene.add(
        shapes.sphere(0.5, Material(base_color=PAINTS[2], roughness=0.3)),
        translation=(0.7, 0.5, 0),
        name="ball",
    )
    crate = shapes.box((0.8, 1.3, 0.8), matte(PAINTS[1]))
    scene.add(crate, translation=(-0.8, 0.65, -0.6), rotation=axis_angle(UP, 0.5), name="crate")
    warm, cool, off = (60, 42, 22), (6, 10, 20), (0, 0, 0)
    tracks = []
    for x, emission, turns in ((-1.8, warm, (warm, off, warm)), (1.8, cool, (off, cool, off))):
        glow = _panel(scene, (x, 2.99, 0.3), (0.6, 0.6), emission).meshes[0].material
        tracks.append(Track(glow, "emission", np.array([0, 0.7, 1.4]), np.array(turns, float), "step"))
    scene.add(camera=Camera.look_at((0, 1.5, 4.6), (0, 1.2, 0), fov_y=math.radians(48), name="front"))
    scene.animations.append(Animation("switching", tracks))
    return scene


def _room(scene: Scene, half_width: float, height: float, walls: Material, floor: Material) -> None:
    """Closed on all sides, from z = -2 to 5."""
    x, y = half_width, height
    corners = [((-x, y, -2), (x, y + 0.1, 5)), ((-x, 0, -2.1), (x, y, -2)), ((-x, 0, 5), (x, y, 5.1))]
    corners += [((side * x, 0, -2), (side * (x + 0.1), y, 5)) for side in (-1, 1)]
    scene.add(shapes.merged(block(*pair, walls) for pair in corners), name="walls")
    scene.add(block((-x, -0.1, -2), (x, 0, 5), floor), name="floor")


def _panel(scene: Scene, center: Sequence[float], size: tuple[float, float], emission: Color) -> Node:
    return scene.add(shapes.quad(size, lamp(emission)), translation=center, rotation=DOWNWARD, name="lamp")


def _shuttle(node: Node, start: Sequence[float], end: Sequence[float], seconds: float) -> Track:
    """There in `seconds`, and back."""
    return Track(
        node, "translation", np.array([0, seconds, 2 * seconds]), np.array([start, end, start], float)
    )


def _slide(scene: Scene, start: Sequence[float], end: Sequence[float], seconds: float) -> None:
    camera = scene.add(camera=Camera(fov_y=math.radians(45), name="dolly"))
    scene.animations.append(Animation("slide", [_shuttle(camera, start, end, seconds)]))
