"""The Cornell box, two metres on a side."""

import math

import numpy as np

from scenes import shapes
from scenes.animation import Animation, Track
from scenes.builtin.parts import DOWNWARD, UP, lamp, matte
from scenes.camera import Camera
from scenes.scene import Scene
from scenes.transforms import axis_angle, look_at

LOOP_SECONDS = 8


def cornell() -> Scene:
    """The classic Lambert box, in which the ceiling light and the short block drift gently."""
    white = matte((0.725, 0.71, 0.68), name="white")
    red = matte((0.63, 0.065, 0.05), name="red")
    green = matte((0.14, 0.45, 0.091), name="green")

    scene = Scene("cornell")
    for name, center, material in (
        ("floor", (0, 0, 0), white),
        ("ceiling", (0, 2, 0), white),
        ("back wall", (0, 1, -1), white),
        ("left wall", (-1, 1, 0), red),
        ("right wall", (1, 1, 0), green),
    ):
        inward = look_at(center, 2 * np.array(center) - (0, 1, 0))
        scene.add(shapes.quad((2, 2), material), matrix=inward, name=name)
    tall_block, short_block = shapes.box((0.6, 1.2, 0.6), white), shapes.box((0.6, 0.6, 0.6), white)
    scene.add(tall_block, translation=(-0.33, 0.6, -0.29), rotation=axis_angle(UP, 0.31), name="tall block")
    block = scene.add(
        short_block, translation=(0.33, 0.3, 0.37), rotation=axis_angle(UP, -0.29), name="short block"
    )
    panel = shapes.quad((0.47, 0.38), lamp((17, 12, 4)))
    light = scene.add(panel, translation=(0, 1.99, 0), rotation=DOWNWARD, name="light")
    scene.add(camera=Camera.look_at((0, 1, 3.9), (0, 1, 0), fov_y=math.radians(38), name="front"))

    times = np.linspace(0, LOOP_SECONDS, 241)
    swing = np.sin(2 * np.pi * times / LOOP_SECONDS)
    tracks = [
        Track(block, "translation", times, block.translation + np.outer(swing, (0.12, 0, 0.04))),
        Track(block, "rotation", times, axis_angle(UP, -0.29 + 0.3 * swing)),
        Track(light, "translation", times, light.translation + np.outer(swing, (-0.2, 0, 0))),
    ]
    scene.animations.append(Animation("drift", tracks))
    return scene
