"""Cameras that the scene does not have: paths from TOML files, and turntables."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from denoise.errors import UsageError
from scenes import Camera, Scene, SceneError, checks, transforms
from scenes.checks import Doubles
from scenes.errors import within
from scenes.framing import FILL, FOV_Y, TOWARD_CAMERA
from scenes.pose import boxes, enclosing
from scenes.scene import FRAMED_INSTANTS
from tracer.app import options

type CameraPath = Callable[[float], Camera]  # of the time in seconds

_LEAST_STEP = 1e-9  # seconds between keys; the cubic divides by its third power

# The fields of a key, with their shapes and defaults. A half height of 0 is a perspective camera.
_KEY: dict[str, tuple[tuple[int, ...], Any]] = {
    "time": ((), None),
    "eye": ((3,), None),
    "target": ((3,), None),
    "up": ((3,), (0, 1, 0)),
    "fov": ((), 40),
    "half_height": ((), 0),
}


def read_path(path: Path) -> CameraPath:
    """A smooth curve through a file's `[[keys]]` that never overshoots them, and holds beyond their ends."""
    from scipy.interpolate import PchipInterpolator

    keys = options.read_toml(path).get("keys")
    if not keys or not isinstance(keys, list) or not all(isinstance(key, dict) for key in keys):
        raise UsageError(f"{path} holds no camera path. Give it [[keys]], each with time, eye and target.")
    rows = []
    for number, key in enumerate(keys, 1):
        with within(f"{path}: key {number}"):
            rows.append(_row(key))
    times, values = np.split(np.array(rows), [1], axis=1)
    if (np.diff(times[:, 0]) < _LEAST_STEP).any():
        raise UsageError(f"{path}: the keys are not in order. Give each a later time than the one before.")
    if len(rows) == 1:
        return lambda _: _camera(values[0])
    with np.errstate(over="ignore"):  # the reciprocal of a vanishing slope, which gives a flat tangent
        curve = PchipInterpolator(times[:, 0], values)
    return lambda time: _camera(curve(np.clip(time, times[0, 0], times[-1, 0])))


def key_of(time: float, camera: Camera) -> dict[str, Any]:
    """A camera as one of a path's `[[keys]]`."""
    _, up, back, eye = camera.world_from_camera[:3].T
    lens = {"half_height": camera.half_height} if camera.half_height else {"fov": math.degrees(camera.fov_y)}
    return {"time": time, "eye": eye.tolist(), "target": (eye - back).tolist(), "up": up.tolist(), **lens}


def turntable(scene: Scene, aspect: float, seconds: float) -> CameraPath:
    """Once around the scene in `seconds`, at a distance that keeps all of its animation in view."""
    parts = animated_boxes(scene)
    low, high = enclosing(parts)
    center = (low + high) / 2
    # All the way round, the scene stays inside an upright cylinder, of which the rims come nearest the edges.
    radius = np.linalg.norm(np.abs(parts - center).max(axis=1)[:, ::2], axis=1).max(initial=0)
    rim = np.linspace(0, 2 * np.pi, 90)
    points = np.array(
        [[radius * np.cos(a), y - center[1], radius * np.sin(a)] for a in rim for y in (low[1], high[1])]
    )
    seen = points @ transforms.look_at(TOWARD_CAMERA, (0, 0, 0))[:3, :3]
    slopes = FILL * math.tan(FOV_Y / 2) * np.array([aspect, 1])
    distance = (np.abs(seen[:, :2]) / slopes + seen[:, 2:]).max() or 1.0
    x, y, z = distance * transforms.normalized(np.array(TOWARD_CAMERA))

    def camera(time: float) -> Camera:
        cos, sin = math.cos(math.tau * time / seconds), math.sin(math.tau * time / seconds)
        return Camera.look_at(
            center + np.array([x * cos + z * sin, y, z * cos - x * sin]), center, fov_y=FOV_Y
        )

    return camera


def animated_boxes(scene: Scene) -> Doubles:
    """(n, 2, 3): boxes around the scene's meshes at instants all through its animation."""
    duration = scene.animation.duration if scene.animation else 0
    times = np.unique(np.linspace(0, duration, FRAMED_INSTANTS))
    return np.concatenate([boxes(scene.nodes, scene.pose(time)) for time in times])


def _row(key: dict[str, Any]) -> Doubles:
    if unknown := sorted(set(key) - set(_KEY)):
        raise SceneError(f"there is no field '{unknown[0]}'; a key may hold {', '.join(_KEY)}")
    if lacking := [name for name, (_, default) in _KEY.items() if default is None and name not in key]:
        raise SceneError(f"it has no {lacking[0]}; give each key a time, an eye and a target")
    row = np.hstack(
        [
            checks.finite(name, key.get(name, default), shape, np.float64)
            for name, (shape, default) in _KEY.items()
        ]
    )
    _camera(row[1:])
    return row


def _camera(values: Doubles) -> Camera:
    eye, target, up, (fov, half_height) = np.split(values, [3, 6, 9])
    return Camera.look_at(eye, target, up, math.radians(fov), half_height=half_height or None)
