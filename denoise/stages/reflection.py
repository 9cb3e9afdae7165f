"""Where a glossy reflection was one frame ago. It moves with the image in the surface, not the surface."""

from typing import Any

import numpy as np

from denoise.compiler import Static, func, ti
from denoise.frame import MOTION, SURFACE, Frame
from denoise.packing import unpack_direction, vec2, vec3
from denoise.stages.guides import Guide, bounded, clamp, inside
from denoise.stages.signals import TINY, History

Reflection: Any = ti.types.struct(shift=vec2, blend=ti.f32, behind=ti.f32, slip=ti.f32)
"""How a reflection moves.

shift: from the surface's last position, in pixels. blend: the least blend factor.
behind: the image's distance behind the surface over its distance from the eye; 1 at infinity.
slip: from 0 to 1, how visibly it slides over the surface.
"""

DISTANCE_MEMORY = 3.0
"""Last frame's `behind` weighs as this many samples: few paths take the specular lobe."""
FOLLOWED_ROUGHNESS = 0.2
"""At this roughness a reflection is taken to move halfway between its image and the surface."""
MATTE = 0.6
"""From this roughness on it is taken to stay with the surface."""
CURVATURE_GAIN = 2.0
"""A mirror turns a ray by twice its own angle."""
PARALLAX_RESPONSE = 1.8
"""The blend factor when the line of sight turns by one lobe's width in a frame."""
NARROWEST_LOBE = 0.0058
"""In radians. A sharper reflection is followed well enough not to need a shorter history still."""
SLIP_BLUR = 0.72
"""The share of a reflection's blur over which its sliding goes unseen."""

_FARTHEST = 1e15  # keeps sums of distances finite


def epipole(frame: Frame) -> tuple[float, float, float]:
    """This frame's eye in last frame's homogeneous pixels; zeros where there is no parallax to know."""
    now, before = frame.view, frame.previous_view
    if now is None or before is None or now.orthographic or before.orthographic:
        return 0.0, 0.0, 0.0
    offset = now.world_from_camera[:3, 3] - before.world_from_camera[:3, 3]
    x, y, z = np.dot(offset, before.world_from_camera[:3, :3]).tolist()
    fx, fy, cx, cy = before.intrinsics
    return fx * x - (cx - 0.5) * z, -fy * y - (cy - 0.5) * z, -z


@func
def _behind(planes: Static, y: ti.i32, x: ti.i32, before: History, depth: ti.f32) -> ti.f32:
    count = DISTANCE_MEMORY * ti.min(before.length, 1.0)
    total = count * before.behind
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if inside(planes, y + dy, x + dx):
                distance = ti.max(bounded(planes[MOTION, y + dy, x + dx][3], _FARTHEST), -0.5 * depth)
                total += distance / (distance + depth)
                count += ti.select(distance != 0.0, 1.0, 0.0)
    return clamp(total / ti.max(count, TINY), -1.0, 1.0)


@func
def follow_reflection(
    planes: Static,
    y: ti.i32,
    x: ti.i32,
    here: Guide,
    before: History,
    position: vec2,
    depth: ti.f32,
    eye: vec3,
    focal: ti.f32,
) -> Reflection:
    """`before`, `position` and `depth` are the surface's one frame ago. `eye` is `epipole`."""
    flat = _behind(planes, y, x, before, depth)
    # A curved surface holds its image close (the mirror equation). An edge is not curvature.
    bend = vec2(4.0)
    for side in range(2):
        for axis in ti.static(range(2)):
            row, column = y + axis * (2 * side - 1), x + (1 - axis) * (2 * side - 1)
            if inside(planes, row, column):
                turn = unpack_direction(planes[SURFACE, row, column][1]) - here.normal
                bend[axis] = ti.min(bend[axis], turn.dot(turn))
    behind = flat / (1.0 + CURVATURE_GAIN * abs(flat) * focal * ti.sqrt(ti.max(bend[0], bend[1])))

    lobe = here.roughness * here.roughness
    followed = behind / (1.0 + lobe / (FOLLOWED_ROUGHNESS * FOLLOWED_ROUGHNESS))
    away = position * eye[2] - vec2(eye[0], eye[1])
    shift = away * (followed / ti.max(depth - followed * eye[2], 0.01 * depth))
    parallax = ti.min(away.norm() / depth, focal)  # in pixels
    blend = PARALLAX_RESPONSE * parallax / (focal * (lobe + NARROWEST_LOBE))
    slip = parallax * abs(behind) / (1.0 + SLIP_BLUR * lobe * focal * abs(behind))
    return Reflection(clamp(shift, -focal, focal), ti.min(blend, 0.5), flat, ti.min(slip, 1.0))
