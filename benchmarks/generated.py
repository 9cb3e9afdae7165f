"""Scenes of any size, made from numbers: a room, and things to put in front of a camera."""

import math
from dataclasses import replace

import numpy as np

from scenes import Animation, Camera, Light, Material, Node, Scene, Skin, Track, shapes, transforms

JOINTS = 32
DURATION = 2.0
"""Seconds of each animation."""

_TIMES = np.linspace(0, DURATION, 9)
_GREY = {"base_color": (0.7, 0.7, 0.7), "specular": 0.0}


def room(triangles: int = 36, lights: int = 1, emissive: bool = False) -> Scene:
    """A closed room with two boxes, which are 36 triangles, and a rough floor of the rest.

    The lights hang at random; an `emissive` one is a quad, and not a point.
    """
    scene, grey, random = Scene("room"), Material(**_GREY), np.random.default_rng(0)
    scene.add(shapes.box((8, 4, 12), grey), translation=(0, 2, 0))
    for x in (-2, 2):
        scene.add(shapes.box((1, 2, 1), grey), translation=(x, 1, -2))
    if side := math.isqrt((triangles - 36) // 2):
        x, z = np.meshgrid(np.linspace(-4, 4, side + 1), np.linspace(-6, 6, side + 1))
        y = 0.4 + 0.3 * np.sin(3 * x) * np.cos(2 * z) + random.random(x.shape) * min(4 / side, 0.1)
        scene.add(shapes.surface(np.stack([x, y, z], axis=-1), grey))
    panel = shapes.quad((0.1, 0.1), Material(emission=(3000 / lights,) * 3))
    for place in random.uniform((-3.5, 2.2, -5.5), (3.5, 3.8, 5.5), (lights, 3)):
        if emissive:
            scene.add(panel, translation=place)
        else:
            scene.add(light=Light(intensity=30 / lights), translation=place)
    scene.add(camera=Camera.look_at((0, 1.8, 5.5), (0, 1.5, 0), fov_y=1.0))
    return scene


def add_skinned(scene: Scene, triangles: int) -> None:
    """A hose that sways 3 m in front of the camera. Its animation is selected."""
    sides = math.isqrt(triangles // 8)
    heights = np.linspace(-1, 1, triangles // (2 * sides) + 1)
    hose = shapes.tube(heights[:, None] * (0, 1, 0), 0.25, Material(**_GREY), sides)
    along = (hose.positions[:, 1:2].astype(np.float64) + 1) / 2 * (JOINTS - 1)
    below = along.astype(int).clip(0, JOINTS - 2)
    weights = np.hstack([below + 1 - along, along - below])
    joints = [_in_view(scene)]
    for number in range(JOINTS):
        joints.append(scene.add(parent=joints[-1], translation=(0, 2 / (JOINTS - 1) if number else -1, 0)))
    bind = np.tile(np.eye(4), (JOINTS, 1, 1))
    bind[:, 1, 3] = np.linspace(1, -1, JOINTS)
    skin = Skin(np.array([joint.index for joint in joints[1:]]), bind)
    scene.add(replace(hose, joints=np.hstack([below, below + 1]), weights=weights), skin=skin)
    tracks = []
    for number, joint in enumerate(joints[1:]):
        angles = 0.1 * np.sin(2 * np.pi * _TIMES / DURATION + 0.3 * number)
        tracks.append(Track(joint, "rotation", _TIMES, transforms.axis_angle((0, 0, 1), angles)))
    _play(scene, tracks)


def add_instances(scene: Scene, count: int) -> None:
    """Balls of 224 triangles that wander through each other in front of the camera."""
    ball, random = shapes.sphere(0.4 / count ** (1 / 3), Material(**_GREY), 16, 8), np.random.default_rng(1)
    parent, tracks = _in_view(scene), []
    for home in random.uniform(-0.8, 0.8, (count, 3)):
        places = home + random.uniform(-0.2, 0.2, (len(_TIMES), 3))
        node = scene.add(ball, parent=parent, translation=places[0])
        tracks.append(Track(node, "translation", _TIMES, places))
    _play(scene, tracks)


def _in_view(scene: Scene) -> Node:
    camera = scene.add(matrix=scene.camera_at(scene.pose()).world_from_camera)
    return scene.add(parent=camera, translation=(0, 0, -3))


def _play(scene: Scene, tracks: list[Track]) -> None:
    scene.animations.append(Animation("generated", tracks))
    scene.select_animation("generated")
