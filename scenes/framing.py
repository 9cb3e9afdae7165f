"""A camera for scenes that bring none."""

import itertools
import math

import numpy as np

from scenes.camera import Camera
from scenes.checks import Doubles
from scenes.pose import enclosing
from scenes.transforms import look_at

# Mostly from glTF's front, so that labels read well; a little to the right and above, to show depth.
TOWARD_CAMERA = (0.18, 0.13, 1.0)
FOV_Y = math.radians(32)
# How much of the image's width or height the scene takes.
FILL = 0.9


def frame(boxes: Doubles, aspect: float) -> Camera:
    """The nearest camera that shows all of the (n, 2, 3) boxes in an image of `aspect` (width / height)."""
    if not len(boxes):
        return Camera.look_at(TOWARD_CAMERA, (0, 0, 0), fov_y=FOV_Y, name="automatic")
    world_from_camera = look_at(TOWARD_CAMERA, (0, 0, 0))
    axes = world_from_camera[:3, :3]
    centers = boxes.mean(axis=1)
    reaches = (boxes[:, 1] - boxes[:, 0]) / 2

    def support(direction: Doubles) -> float:
        """How far the boxes reach along a direction given in camera axes."""
        world = axes @ direction
        return float((centers @ world + reaches @ np.abs(world)).max())

    # Slide each side of the view's pyramid inward until it touches. Two opposite sides then meet at a
    # position and a distance, and the farther of the two distances serves both.
    slopes = FILL * math.tan(FOV_Y / 2) * np.array([aspect, 1])
    touch = np.empty((2, 2))
    for axis, side in itertools.product(range(2), repeat=2):
        touch[axis, side] = support(np.eye(3)[axis] * (-1) ** side + (0, 0, slopes[axis]))
    low, high = enclosing(boxes)
    clear_of_scene = support(np.eye(3)[2]) + (0.1 * math.dist(low, high) or 1)
    distance = max(*(touch.mean(axis=1) / slopes), clear_of_scene)
    world_from_camera[:3, 3] = axes @ (*((touch[:, 0] - touch[:, 1]) / 2), distance)
    return Camera(world_from_camera, FOV_Y, name="automatic")
