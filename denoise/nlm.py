"""Non-local means (Buades et al. 2005), with the variance-scaled distance of Rousselle et al. 2012."""

from denoise.catalog import QUALITIES
from denoise.compiler import Static, func, kernel, ti
from denoise.frame import Frame, Planes, emitted
from denoise.packing import pack_color, vec2, vec4
from denoise.stages.atrous import plane_weight
from denoise.stages.guides import Guides, clamp, inside, unpack_guide
from denoise.stages.signals import (
    TINY,
    Scratch,
    albedo_floor,
    pack_tap,
    reflectance,
    rgb,
    unpack_history,
    unpack_tap,
)
from denoise.svgf import Quality, Spatial, focal_length

RADII = (3, 4, 6)
"""Of the search window, in taps, for each quality. Time grows with its area.

The window is searched twice, the second time with its taps this many pixels apart: one sample a pixel is
too noisy for a window that is small enough to search in full.
"""
STRENGTH = 5.0
"""Rousselle's k²: the excess distance, in variances, at which a patch's weight is 1/e."""
NORMAL_SHARPNESS = 8.0
"""One over the squared difference of normals at which a tap's weight is 1/e."""

_PATCH = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))


class NonLocalMeans(Spatial):
    """Averages, in one frame, the light of pixels on the same surface whose surroundings look alike."""

    name = "nlm"
    qualities = (Quality(1, (), False),) * 3

    def _filter(self, frame: Frame) -> int:
        _gather(self._history, self._scratch)
        radius = RADII[QUALITIES.index(self.settings.quality)]
        for side, step in enumerate((1, radius)):
            _search(
                frame.planes,
                self._guides,
                side,
                radius,
                step,
                focal_length(frame),
                albedo_floor(frame),
                self._scratch,
            )
        return 0


@kernel
def _gather(history: Planes, scratch: Scratch) -> None:
    for y, x in ti.ndrange(history.shape[1], history.shape[2]):
        past = unpack_history(history[0, y, x])
        scratch[0, y, x] = pack_tap(vec4(past.color, past.variance))


@func
def _tap(scratch: Static, side: ti.i32, y: ti.i32, x: ti.i32) -> vec4:
    return unpack_tap(scratch[side, clamp(y, 0, scratch.shape[1] - 1), clamp(x, 0, scratch.shape[2] - 1)])


@kernel
def _search(
    planes: Planes,
    guides: Guides,
    side: ti.i32,
    radius: ti.i32,
    step: ti.i32,
    focal: ti.f32,
    floor: ti.f32,
    scratch: Scratch,
) -> None:
    """Filters plane `side` of `scratch` into the other. From plane 1 it makes the finished image."""
    for y, x in guides:
        here, total, weights = unpack_guide(guides[y, x]), vec4(0.0), 0.0
        if here.nearness > 0.0:
            patch = [_tap(scratch, side, y + j, x + i) for j, i in ti.static(_PATCH)]
            for dy in range(-radius, radius + 1):
                for dx in range(-radius, radius + 1):
                    row, column = y + dy * step, x + dx * step
                    window = 1.0 - (dx * dx + dy * dy) / (radius + 1.0) ** 2
                    if inside(guides, row, column) & (window > 0.0):
                        there, distance = unpack_guide(guides[row, column]), 0.0
                        taps = [_tap(scratch, side, row + j, column + i) for j, i in ti.static(_PATCH)]
                        for k in ti.static(range(len(_PATCH))):
                            change = rgb(taps[k] - patch[k])
                            distance += change.dot(change) / (taps[k][3] + patch[k][3] + TINY) - 1.0
                        distance = ti.max(distance, 0.0) / (STRENGTH * len(_PATCH))
                        turn = there.normal - here.normal
                        weight = plane_weight(here, there, vec2(dx, dy) * step, radius * step, focal)
                        weight *= window * window * there.confidence
                        weight *= ti.exp(-distance - NORMAL_SHARPNESS * turn.dot(turn))
                        total += weight * vec4(rgb(taps[0]), weight * taps[0][3])
                        weights += weight
        total /= ti.max(weights, TINY)
        if side == 0:
            scratch[1, y, x] = pack_tap(vec4(rgb(total), total[3] / ti.max(weights, TINY)))
        else:
            albedo = ti.max(reflectance(planes, 1, 0, y, x), floor)
            scratch[0, y, x] = pack_color(rgb(total) * albedo + emitted(planes, y, x))
