"""Non-local means (Buades et al. 2005), with the variance-scaled distance of Rousselle et al. 2012."""

from denoise.catalog import QUALITIES
from denoise.compiler import kernel, ti
from denoise.frame import Frame, Planes, emitted
from denoise.packing import pack_color, vec2, vec3, vec4
from denoise.stages.atrous import plane_weight
from denoise.stages.guides import Guides, clamp, inside, unpack_guide
from denoise.stages.signals import (
    ALBEDO_FLOOR,
    TINY,
    Scratch,
    pack_tap,
    reflectance,
    unpack_history,
    unpack_tap,
)
from denoise.svgf import Quality, Spatial, focal_length

RADII = (4, 7, 10)
"""Of the search window, for each quality. Time grows with its area."""
STRENGTH = 1.0
"""Rousselle's k²: the excess distance, in variances, at which a patch's weight is 1/e."""
NORMAL_SHARPNESS = 8.0
"""One over the squared difference of normals at which a tap's weight is 1/e."""

_PATCH = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))


class NonLocalMeans(Spatial):
    """Averages, in one frame, the light of pixels on the same surface whose surroundings look alike."""

    name = "nlm"
    qualities = (Quality(1, 1, False),) * 3

    def _filter(self, frame: Frame) -> int:
        _gather(self._history, self._scratch)
        radius = RADII[QUALITIES.index(self.settings.quality)]
        _search(frame.planes, self._guides, radius, focal_length(frame), self._scratch)
        return 1


@kernel
def _gather(history: Planes, scratch: Scratch) -> None:
    for y, x in ti.ndrange(history.shape[1], history.shape[2]):
        past = unpack_history(history[0, y, x])
        scratch[0, y, x] = pack_tap(vec4(past.color, past.variance))


@kernel
def _search(planes: Planes, guides: Guides, radius: ti.i32, focal: ti.f32, scratch: Scratch) -> None:
    for y, x in guides:
        here, bottom, right = unpack_guide(guides[y, x]), guides.shape[0] - 1, guides.shape[1] - 1
        total, weights = vec3(0.0), TINY
        if here.nearness > 0.0:
            patch = [
                unpack_tap(scratch[0, clamp(y + j, 0, bottom), clamp(x + i, 0, right)])
                for j, i in ti.static(_PATCH)
            ]
            for row in range(y - radius, y + radius + 1):
                for column in range(x - radius, x + radius + 1):
                    if inside(guides, row, column):
                        there, offset = unpack_guide(guides[row, column]), vec2(column - x, row - y)
                        weight = plane_weight(here, there, offset, radius, focal) * there.confidence
                        distance, color = 0.0, vec3(0.0)
                        for k in ti.static(range(len(_PATCH))):
                            at = clamp(row + _PATCH[k][0], 0, bottom), clamp(column + _PATCH[k][1], 0, right)
                            tap = unpack_tap(scratch[0, at[0], at[1]])
                            if ti.static(k == 0):
                                color = vec3(tap[0], tap[1], tap[2])
                            change = vec3([tap[c] - patch[k][c] for c in ti.static(range(3))])
                            noise = tap[3] + patch[k][3] + TINY
                            distance += change.dot(change) / noise - 1.0
                        turn = there.normal - here.normal
                        distance = ti.max(distance, 0.0) / (STRENGTH * len(_PATCH))
                        weight *= ti.exp(-distance - NORMAL_SHARPNESS * turn.dot(turn))
                        total += weight * color
                        weights += weight
        albedo = ti.max(reflectance(planes, 1, 0, y, x), ALBEDO_FLOOR)
        scratch[1, y, x] = pack_color(total / weights * albedo + emitted(planes, y, x))
