"""How mouse and keys move a camera. Drags are in window heights, to the right and down."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from scenes import Camera, transforms
from scenes.checks import Doubles

TURN = math.pi  # radians for a drag over the window's height
STEEPEST = math.radians(89)
ZOOM_STEP = 0.87  # of the distance, for each notch of the wheel


def orbit(camera: Camera, distance: float, right: float, down: float) -> Camera:
    """Turns about the point `distance` ahead, keeping the horizon. At a distance of 0 it looks around."""
    across, _, back, eye = camera.world_from_camera[:3].T
    elevation = math.asin(np.clip(back[1], -1, 1))
    limit = max(STEEPEST, abs(elevation))  # a file's camera may look straight down
    pitch = np.clip(elevation + TURN * down, -limit, limit) - elevation
    turn = _rotation((0, 1, 0), -TURN * right) @ _rotation(across, -pitch)
    matrix = turn @ camera.world_from_camera
    matrix[:3, 3] = eye + distance * (matrix[:3, 2] - back)
    return camera.moved(matrix)


def pan(camera: Camera, distance: float, right: float, down: float) -> Camera:
    """Slides so that what lies `distance` ahead follows the cursor."""
    height = 2 * (camera.half_height or distance * math.tan(camera.fov_y / 2))
    return fly(camera, (-right * height, down * height, 0))


def zoom(camera: Camera, distance: float, notches: float) -> tuple[Camera, float]:
    """Moves toward the point `distance` ahead, and gives the distance that is left."""
    factor = ZOOM_STEP**notches
    if camera.half_height:
        return replace(camera, half_height=float(np.clip(camera.half_height * factor, 1e-6, 1e9))), distance
    remaining = float(np.clip(distance * factor, 1e-6, 1e9))  # a micrometre to beyond any scene
    return fly(camera, (0, 0, remaining - distance)), remaining


def fly(camera: Camera, metres: ArrayLike) -> Camera:
    """Moves along the camera's own axes: right, up and back."""
    matrix = camera.world_from_camera.copy()
    matrix[:3, 3] += matrix[:3, :3] @ np.asarray(metres, np.float64)
    return camera.moved(matrix)


def _rotation(axis: ArrayLike, angle: float) -> Doubles:
    return transforms.compose(np.zeros(3), transforms.axis_angle(axis, angle), np.ones(3))
