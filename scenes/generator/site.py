"""A scene while it is being laid out."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from scenes.checks import Doubles
from scenes.generator.dice import Dice
from scenes.generator.model import Model, moved_boxes
from scenes.generator.palette import Palette
from scenes.material import Material
from scenes.scene import Scene

SECONDS = 4
"""The length of the animation, which loops."""
FPS = 60
TIMES = np.linspace(0, SECONDS, SECONDS * FPS + 1)
EVENT_FRAMES = (3, 30)
"""Cuts, starts, stops and switches come between these frames, so that a clip of 32 has them."""


@dataclass
class Site:
    """What a layout fills in, for the lights, the camera and the action to use."""

    dice: Dice
    palette: Palette
    daylight: bool  # whether the environment is the main light
    placed: list[tuple[Model, Doubles]] = field(default_factory=list)
    sights: list[Doubles] = field(default_factory=list)  # points worth looking at
    viewpoints: list[Doubles] = field(default_factory=list)  # (2, 3) boxes in which a camera may stand
    hooks: list[Doubles] = field(default_factory=list)  # points from which a lamp may hang
    sun_azimuth: float = 0.0  # a `turn` from which the sun gets in
    sun_elevations: tuple[float, float] = (0.1, 1.3)  # radians
    open_air: bool = False
    glows: list[Material] = field(default_factory=list)  # emitters that are part of the layout
    _taken: list[tuple[float, float, float]] = field(default_factory=list)  # circles of floor

    def place(self, model: Model, matrix: Doubles, sight: bool = True) -> None:
        self.placed.append((model, matrix))
        if sight:
            box = model.boxes[self.dice.count(0, len(model.boxes) - 1)]
            self.sights.append(matrix[:3, :3] @ box.mean(axis=0) + matrix[:3, 3])

    def allow_camera(self, low: ArrayLike, high: ArrayLike) -> None:
        self.viewpoints.append(np.array([low, high], np.float64))

    def claim(self, x: float, z: float, radius: float) -> bool:
        """Takes a circle of floor if it is free."""
        free = all(math.hypot(x - a, z - b) > radius + r for a, b, r in self._taken)
        if free:
            self._taken.append((x, z, radius))
        return free

    def free_spot(self, half_x: float, half_z: float, radius: float) -> tuple[float, float] | None:
        """Takes a circle of floor within a rectangle about the origin, if a few tries find one."""
        for _ in range(8 * (radius < min(half_x, half_z))):
            x, z = (self.dice.between(radius - half, half - radius) for half in (half_x, half_z))
            if self.claim(x, z, radius):
                return x, z
        return None

    def boxes(self) -> Doubles:
        """(n, 2, 3) around every solid."""
        return np.concatenate([moved_boxes(matrix, model.boxes) for model, matrix in self.placed])

    def build(self, scene: Scene) -> None:
        """Adds the models: each as a node or, as some exporters have it, all as one."""
        if self.dice.chance(0.15):
            whole = Model("everything")
            for model, matrix in self.placed:
                whole.include(model, matrix)
            scene.add(whole.meshes, name=whole.name)
            return
        copies: dict[Model, list[Doubles]] = {}
        for model, matrix in self.placed:
            copies.setdefault(model, []).append(matrix)
        for model, matrices in copies.items():
            scene.add_instances(model.meshes, matrices, name=model.name)
