"""Which pixel each slot of a wave stands for, its camera ray, and where a point lands on the screen.

Slots come in tiles of 8×8 pixels, so a warp's rays start close together. At half a sample a pixel, a
tile's first 32 slots are one colour of the checkerboard, so whole warps rest.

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

TILE = 64
NOW, BEFORE, BEFORE_FROM_NOW, RECORDS = 0, 5, 10, 13
MOST_LAYERS = 256

_Values: Any = ti.types.vector(4 * RECORDS, ti.f32)
_OFF_SCREEN = 1e5  # pixels of motion for a point behind the previous camera


def slots_of(size: tuple[int, int]) -> int:
    return TILE * -(-size[0] // 8) * -(-size[1] // 8)


def set_views(views: DeviceArray, frame: Frame, previous_jitter: tuple[float, float], near: float) -> None:
    assert frame.view and frame.previous_view
    values: list[float] = []
    for view, jitter in ((frame.view, frame.jitter), (frame.previous_view, previous_jitter)):
        values += [
            *view.world_from_camera[:3].ravel().tolist(),
            *view.intrinsics,
            *jitter,
            near,
            view.orthographic,
        ]
    now, before, change = frame.view.world_from_camera, frame.previous_view.world_from_camera, np.eye(3, 4)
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


@func
def pixel_of(slot: ti.i32, width: ti.i32, checkered: ti.i32) -> tuple[ti.i32, ti.i32]:
    """Column and row, for a slot counted from the first wave. They can lie beyond the image."""
    across = ti.u32((width + 7) >> 3)
    down = ti.u32(slot >> 6) // across
    y = ti.select(checkered, slot >> 2, slot >> 3) & 7
    x = ti.select(checkered, (slot & 3) << 1 | (y ^ slot >> 5) & 1, slot & 7)
    return ti.i32(ti.u32(slot >> 6) - down * across) << 3 | x, ti.i32(down) << 3 | y


@inline
def in_rows(number: ti.i32, checkered: ti.i32) -> ti.i32:
    """The slot of a tile's pixels when they are counted row by row, which is how memory holds them."""
    return ti.select(checkered, number & -TILE | ((number ^ number >> 3) & 1) << 5 | number >> 1 & 31, number)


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
    return ti.min(ti.max(motion, -_OFF_SCREEN), _OFF_SCREEN), ti.max(-before[2], 0.0) * ti.select(
        finite, 1.0, 0.0
    )
