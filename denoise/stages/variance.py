"""Mends the new history from its neighbours: variance where it is short, holes, and clamping."""

from denoise.compiler import Static, func, kernel, limit_registers, ti
from denoise.frame import Planes
from denoise.packing import vec2, vec3, vec4
from denoise.stages.guides import (
    Guide,
    Guides,
    direction,
    inside,
    pack_guide,
    same_surface,
    slope_at,
    surface_at,
)
from denoise.stages.reproject import RECENT_BLEND
from denoise.stages.signals import (
    GLOSSY,
    INDIRECT,
    TINY,
    History,
    Scratch,
    brightness,
    pack_history,
    pick,
    read_halves,
    rgb,
)

SHORT_HISTORY = (1.8, 3.0, 2.5, 2.5)
"""Frames. Below this, variance is partly taken from the neighbours."""
SPATIAL_VARIANCE = (1.8, 3.4, 4.1, 4.1)
"""The weight of the variance among the neighbours."""
CALM_LIMIT = (2.4, 34.0, 21.0, 7.0)
"""That is limited to this many times the variance in the calmest direction, which an edge does not raise."""
CLAMP_DEVIATIONS = 2.5
"""How far the long history may lie from the short one, in standard errors of their difference."""
ADAPTIVE_CLAMP_DEVIATIONS = 5.0
"""The same for specular light where there is a gradient, which does not see a reflection slide."""
CONFIDENCE_POWER = 0.6
"""A pixel weighs as its history's length to this power, so new pixels are filled from old ones."""
LONELY = 0.11
"""With nothing to compare it to, a pixel's noise is its value. That guess weighs as this many neighbours."""

_FEWEST = 1.5  # neighbours from which a direction's variance is taken; two, less rounding
_HOLE = 0.9  # frames; a pixel with less is a hole whose history has been cut, or has none
_OTHER_SURFACE = 1e-3  # weight of a tap on another surface; a hole with no other neighbours takes those
_LEAST_LENGTH = 0.02  # frames; gives a filled hole some weight among its like


@func
def _neighbour(
    planes: Static, scratch: Static, signal: ti.i32, y: ti.i32, x: ti.i32, here: Guide, dy: ti.i32, dx: ti.i32
) -> vec4:
    """A nearby pixel's colour, and its weight: from 0 without samples to 1 on the same surface."""
    found = vec4(0.0)
    if inside(planes, y + dy, x + dx):
        tap = read_halves(scratch, signal, y + dy, x + dx)
        same = same_surface(here, surface_at(planes, y + dy, x + dx), vec2(dx, dy))
        found = vec4(tap.color, ti.min(tap.length, 1.0) ** 2 * ti.select(same, 1.0, _OTHER_SURFACE))
    return found


@func
def _filled(planes: Static, scratch: Static, signal: ti.i32, y: ti.i32, x: ti.i32, here: Guide) -> vec3:
    """The mean of the eight neighbours, for a pixel that has no samples to speak of."""
    total, weights = vec3(0.0), TINY
    for k in range(8):
        dx, dy = direction(k)
        tap = _neighbour(planes, scratch, signal, y, x, here, dy, dx)
        total += tap[3] * rgb(tap)
        weights += tap[3]
    return total / weights


@func
def _spatial_variance(
    planes: Static,
    scratch: Static,
    count: Static,
    signal: ti.i32,
    y: ti.i32,
    x: ti.i32,
    here: Guide,
    color: vec3,
) -> ti.f32:
    """Half the mean squared difference from the pixels on eight rays, two on each."""
    # Sums of squares and of weights.
    whole, last, calmest = vec2(color.dot(color), 1.0) * LONELY, vec2(0.0), 1.0 / TINY
    for ray in range(9):  # round to the first again, since a direction is two adjacent rays
        dx, dy = direction(ray)
        sums = vec2(0.0)
        for k in range(1, 3):
            tap = _neighbour(planes, scratch, signal, y, x, here, k * dy, k * dx)
            step = rgb(tap) - color
            sums += tap[3] * vec2(0.5 * step.dot(step), 1.0)
        if ray > 0:
            whole += sums
            if sums[1] + last[1] > _FEWEST:
                calmest = ti.min(calmest, (sums[0] + last[0]) / (sums[1] + last[1]))
        last = sums
    return pick(SPATIAL_VARIANCE, count, signal) * ti.min(
        whole[0] / whole[1], calmest * pick(CALM_LIMIT, count, signal)
    )


@func
def _clamped(
    scratch: Static, signal: ti.i32, y: ti.i32, x: ti.i32, own: History, deviations: ti.f32
) -> History:
    """Pulls the long history to the short one as far as, over 3×3 pixels, noise cannot explain their gap.

    A single bright sample raises the variance as much as the gap, so it loses no energy here.
    """
    gap, variance = 0.0, 0.0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if inside(scratch, y + dy, x + dx):
                tap = read_halves(scratch, signal, y + dy, x + dx)
                gap += tap.lag
                variance += tap.variance
    # Brightness has up to three times the summed variance; a running mean has b / (2 - b) of a sample's.
    noise = ti.sqrt(variance * (3.0 * RECENT_BLEND / (2.0 - RECENT_BLEND)))
    pull = ti.max(abs(gap) - deviations * noise, 0.0) / (abs(gap) + TINY)
    result = own
    if pull > 0.0:
        change = pull * own.lag  # dimming keeps the hue; new light is of a hue not yet known
        result.color = own.color * ti.max(1.0 + ti.min(change, 0.0) / (brightness(own.color) + TINY), 0.0)
        result.color += ti.max(change, 0.0) / 3.0
        result.lag -= change
        result.length = 1.0 / ((1.0 - pull) / own.length + pull * RECENT_BLEND * 2.0)
    return result


@kernel
def mend(
    planes: Planes, scratch: Scratch, count: Static, adaptive: ti.i32, history: Planes, guides: Guides
) -> None:
    """Moves each signal's `History` from `scratch` to `history`, and writes this frame's guides.

    If `adaptive`, a gradient sees to changes in diffuse light, and that is not clamped.
    """
    limit_registers(80)
    for y, x in guides:
        here = surface_at(planes, y, x)
        if here.nearness > 0.0:
            here.slope = slope_at(planes, y, x, here.nearness)
        for signal in range(count):
            own = read_halves(scratch, signal, y, x)
            if here.nearness > 0.0:
                short = pick(SHORT_HISTORY, count, signal)
                if own.length < short:
                    if own.length < _HOLE:
                        own.color += (_filled(planes, scratch, signal, y, x, here) - own.color) * (
                            1.0 - own.length / _HOLE
                        )
                    estimate = _spatial_variance(planes, scratch, count, signal, y, x, here, own.color)
                    doubt = ti.min((short - own.length) / (short - 1.0), 1.0)
                    own.variance += doubt * ti.max(estimate * ti.max(own.length, 1.0) - own.variance, 0.0)
                elif (adaptive == 0) | (signal == GLOSSY):
                    deviations = ti.select(adaptive, ADAPTIVE_CLAMP_DEVIATIONS, CLAMP_DEVIATIONS)
                    own = _clamped(scratch, signal, y, x, own, deviations)
                if signal <= INDIRECT:
                    here.confidence = ti.exp(CONFIDENCE_POWER * ti.log(own.length + _LEAST_LENGTH))
            history[signal, y, x] = pack_history(own)
        guides[y, x] = pack_guide(here)
