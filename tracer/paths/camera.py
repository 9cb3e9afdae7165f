"""A pixel's camera ray, and where a point lands on the screen.

`views` holds this frame's view, the previous one, and three rows of previous_camera_from_camera. A view is

    three rows of world_from_camera | fx, fy, cx, cy | jitter (2), near, whether orthographic

After those comes a record for each layer of the frame: its jitter, less the first's.
"""

from typing import Any

import numpy as np

from denoise import device
from denoise.compiler import DeviceArray, Static, func, inline, kernel, ti
from denoise.device import Records
from denoise.frame import Frame
from denoise.packing import as_float, as_word, uvec4, vec2, vec3
from tracer.geometry.records import rows
from tracer.vectors import dot, root

NOW, BEFORE, BEFORE_FROM_NOW, RECORDS = 0, 5, 10, 13
MOST_LAYERS = 256

_Values: Any = ti.types.vector(4 * RECORDS, ti.f32)
_OFF_SCREEN = 1e5  # pixels of motion for a point behind the previous camera


def set_views(views: DeviceArray, frame: Frame, previous_jitter: tuple[float, float], near: float) -> None:
    assert frame.view and frame.previous_view
    values: list[float] = []
    for view, jitter in ((frame.view, frame.jitter), (frame.previous_view, previous_jitter)):
        values += view.world_from_camera[:3].ravel().tolist()
        values += [*view.intrinsics, *jitter, near, view.orthographic]
    now, before = frame.view.world_from_camera, frame.previous_view.world_from_camera
    change = np.eye(3, 4)
    if not np.array_equal(now, before):  # in double precision, so that motion stays exact far from the origin
        change = before[:3, :3].T @ np.column_stack([now[:3, :3], now[:3, 3] - before[:3, 3]])
    _set_records(values + change.ravel().tolist(), views)


def set_layers(views: DeviceArray, jitters: list[tuple[float, float]]) -> None:
    shifts = np.pad(np.subtract(jitters, jitters[0])[1:], ((0, 0), (0, 2)))
    device.write(views, RECORDS + 1, shifts.astype(np.float32))


@func
def layer_shift(views: Static, layer: ti.i32) -> vec2:
    record = views[RECORDS + layer]
    return vec2(as_float(record[0]), as_float(record[1]))


@kernel
def _set_records(values: _Values, views: Records) -> None:
    """As arguments, since copying an array would wait for the device on some back ends."""
    for k in ti.static(range(RECORDS)):
        views[k] = uvec4([as_word(values[4 * k + c]) for c in ti.static(range(4))])


@inline
def is_orthographic(views: Static, which: ti.i32) -> ti.i32:
    return views[which + 4][3] != 0


@func
def _lens(views: Static, which: ti.i32) -> tuple[vec2, vec2, ti.i32]:
    """Pixels per unit right and down, the principal point, and whether the view is orthographic."""
    lens = views[which + 3]
    scale = vec2(as_float(lens[0]), -as_float(lens[1]))
    return scale, vec2(as_float(lens[2]), as_float(lens[3])), is_orthographic(views, which)


@func
def line_of_sight(views: Static, which: ti.i32, x: ti.f32, y: ti.f32) -> tuple[vec3, vec3, ti.f32]:
    """In camera space: where a pixel's ray starts, its unit direction, and the angle that the pixel spans."""
    scale, center, orthographic = _lens(views, which)
    extra = views[which + 4]
    point = (vec2(x, y) + 0.5 - center + vec2(as_float(extra[0]), as_float(extra[1]))) / scale
    origin, direction = vec3(point, -as_float(extra[2])), vec3(0.0, 0.0, -1.0)
    if not orthographic:
        direction = vec3(point, -1.0)
        origin, direction = direction * as_float(extra[2]), direction / root(dot(direction, direction))
    return origin, direction, direction[2] * root(-direction[2]) / scale[1]


@func
def camera_ray(views: Static, which: ti.i32, x: ti.f32, y: ti.f32) -> tuple[vec3, vec3, vec2]:
    """Origin, direction and the pixel's cone, in world space."""
    origin, direction, size = line_of_sight(views, which, x, y)
    turn, position = rows(views, which)
    cone = ti.select(
        is_orthographic(views, which), vec2(size, 0.0), vec2(size * root(dot(origin, origin)), size)
    )
    return turn @ origin + position, turn @ direction, cone


@func
def _projected(views: Static, which: ti.i32, point: vec3) -> vec2:
    scale, center, orthographic = _lens(views, which)
    return point.xy * scale / ti.select(orthographic, 1.0, ti.max(-point[2], 1e-20)) + center


@func
def motion_of(views: Static, point: vec3, finite: ti.i32, displacement: vec3) -> tuple[vec2, ti.f32]:
    """Motion in pixels and previous depth of a camera-space point or direction, once `displacement` off."""
    turn, shift = rows(views, BEFORE_FROM_NOW)
    axes, _ = rows(views, BEFORE)
    before = turn @ point + (shift + displacement @ axes) * ti.select(finite, 1.0, 0.0)
    motion = _projected(views, BEFORE, before) - _projected(views, NOW, point)
    if (before[2] >= 0.0) & (not is_orthographic(views, BEFORE)):
        motion = vec2(_OFF_SCREEN)
    motion = ti.min(ti.max(motion, -_OFF_SCREEN), _OFF_SCREEN)
    return motion, ti.max(-before[2], 0.0) * ti.select(finite, 1.0, 0.0)
