"""Marks where a frame's guides disagree with the frame before or with each other. No denoiser is involved."""

from typing import Any

from denoise import device
from denoise.channels import ALBEDO, EMISSION, MOTION, SURFACE
from denoise.compiler import Static, func, kernel, ti
from denoise.frame import Frame, Planes
from denoise.image import Image, Pixels
from denoise.metrics import LUMINANCE
from denoise.packing import as_float, unpack_color, unpack_direction, vec2, vec3, vec4
from tracer.app.viewer.views import GAMMA

MARKS = {
    "motion error": (1.0, 0.2, 0.2),
    "depth against normal": (0.85, 0.35, 1.0),
    "rejected history": (1.0, 0.8, 0.2),
    "no signal": (0.15, 0.3, 0.65),
}
"""What each sRGB colour means."""

MOTION_ERROR, DEPTH_AGAINST_NORMAL, REJECTED, NO_SIGNAL = MARKS.values()
SAME_DEPTH = 0.03  # relative, beyond the range of nine neighbours, which is wide at a grazing angle
SAME_ALBEDO = 0.15  # beyond the range of nine neighbours; more than texture filtering and jitter explain
SAME_NORMAL = 0.5  # the cosine of 60°, which leaves room for normal maps


class GuideCheck:
    """Call it with each frame in turn."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.image = Image(size)
        self._previous = device.array(vec4, size[::-1])  # depth, object ID and albedo luminance
        self._first = True

    def __call__(self, frame: Frame) -> Image:
        assert frame.view is not None
        camera_from_world = frame.view.world_from_camera[:3, :3].T.ravel().tolist()
        lens = (*frame.view.intrinsics, float(frame.view.orthographic))
        _check(
            frame.planes, self._previous, self._first or frame.cut, camera_from_world, lens, self.image.pixels
        )
        _remember(frame.planes, self._previous)
        self._first = False
        return self.image


@func
def _summary(planes: Static, y: ti.i32, x: ti.i32) -> vec4:
    surface, albedo = planes[SURFACE, y, x], planes[ALBEDO, y, x]
    brightness = unpack_color(albedo[0], albedo[1]).dot(vec3(LUMINANCE))
    return vec4(as_float(surface[0]), ti.f32(ti.bit_cast(surface[2], ti.i32)), brightness, 0.0)


@func
def _position(planes: Static, lens: Static, y: ti.i32, x: ti.i32) -> vec3:
    """In camera space."""
    depth = as_float(planes[SURFACE, y, x][0])
    spread = ti.select(lens[4] != 0.0, 1.0, depth)
    return vec3((x + 0.5 - lens[2]) / lens[0] * spread, (lens[3] - y - 0.5) / lens[1] * spread, -depth)


@func
def _tangent(planes: Static, lens: Static, y: ti.i32, x: ti.i32, down: ti.i32, right: ti.i32) -> vec3:
    """The unit direction of the surface along a pixel step, or 0 where it has an edge or a crease."""
    here = _position(planes, lens, y, x)
    before = here - _position(planes, lens, y - down, x - right)
    after = _position(planes, lens, y + down, x + right) - here
    smooth = (before - after).norm() < 0.2 * (before + after).norm()
    return (before + after).normalized(1e-30) * ti.select(smooth, 1.0, 0.0)


@kernel
def _remember(planes: Planes, previous: Pixels) -> None:
    for y, x in previous:
        previous[y, x] = _summary(planes, y, x)


_Rotation: Any = ti.types.vector(9, ti.f32)
_Lens: Any = ti.types.vector(5, ti.f32)


@kernel
def _check(
    planes: Planes, previous: Pixels, cut: ti.i32, rotation: _Rotation, lens: _Lens, out: Pixels
) -> None:
    for y, x in out:
        now, motion = _summary(planes, y, x), planes[MOTION, y, x]
        source = ti.floor(vec2(x, y) + 0.5 + vec2(as_float(motion[0]), as_float(motion[1])), ti.i32)
        expected, nearest, farthest, darkest, brightest = as_float(motion[2]), 1e30, 0.0, 1e30, 0.0
        for k in range(9):
            row, column = source[1] + k // 3 - 1, source[0] + k % 3 - 1
            if (0 <= row < out.shape[0]) and (0 <= column < out.shape[1]):
                then = previous[row, column]
                darkest, brightest = ti.min(darkest, then[2]), ti.max(brightest, then[2])
                if then[1] == now[1]:
                    nearest, farthest = ti.min(nearest, then[0]), ti.max(farthest, then[0])
        found = (nearest < (1.0 + SAME_DEPTH) * expected) & (farthest > (1.0 - SAME_DEPTH) * expected)
        bent = 0.0
        if (0 < y < out.shape[0] - 1) and (0 < x < out.shape[1] - 1):
            flat = _tangent(planes, lens, y, x, 1, 0).cross(_tangent(planes, lens, y, x, 0, 1))
            normal = unpack_direction(planes[SURFACE, y, x][1])
            seen = vec3(
                [
                    vec3([rotation[3 * r + c] for c in ti.static(range(3))]).dot(normal)
                    for r in ti.static(range(3))
                ]
            )
            bent = SAME_NORMAL * flat.norm() - abs(flat.dot(seen))
        beside = ti.select(x > 0, x - 1, ti.min(1, out.shape[1] - 1))  # the holes of 0.5 spp are no fault
        color = vec3(0.2 + 0.4 * ti.min(now[2], 1.0))
        if now[0] == 0.0:
            color = vec3(NO_SIGNAL)
        elif (cut != 0) | (found == 0):
            color = vec3(REJECTED)
        elif (now[2] < darkest - SAME_ALBEDO) | (now[2] > brightest + SAME_ALBEDO):
            color = vec3(MOTION_ERROR)
        elif bent > 0.0:
            color = vec3(DEPTH_AGAINST_NORMAL)
        elif (planes[EMISSION, y, x][3] | planes[EMISSION, y, beside][3]) == 0:
            color = vec3(NO_SIGNAL)
        out[y, x] = vec4(color**GAMMA, 0.0)
