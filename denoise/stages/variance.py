"""Mends the new history from its neighbours: variance where it is short, holes, and clamping."""

from denoise.compiler import Static, func, kernel, ti
from denoise.frame import Planes
from denoise.packing import vec2, vec3
from denoise.stages.guides import Guide, Guides, clamp, inside, pack_guide, slope_at, surface_at
from denoise.stages.reproject import RECENT_BLEND
from denoise.stages.signals import (
    INDIRECT,
    TINY,
    History,
    Scratch,
    brightness,
    pack_history,
    pick,
    read_halves,
)

SHORT_HISTORY = 4.0
"""Frames. Below this, variance is partly taken from the neighbours."""
LINE_VARIANCE = (1.0, 1.0, 1.0)
"""The weight of the variance along the calmest line through a pixel, which an edge does not raise."""
AREA_VARIANCE = (0.1, 0.5, 0.3)
"""The weight of the variance over all four lines."""
CLAMP_DEVIATIONS = 2.5
"""How far the long history may lie from the short one, in standard errors of their difference."""
ADAPTIVE_CLAMP_DEVIATIONS = 5.0
"""The same where the gradient sees to changes of light."""
CONFIDENCE_POWER = 0.7
"""A pixel weighs as its history's length to this power, so new pixels are filled from old ones."""

_SAME_DEPTH = 0.02  # as a share of depth, per pixel of distance
_SAME_NORMAL = 0.7  # a cosine
_OTHER_SURFACE = 1e-3  # weight of a tap on another surface; a hole with no other neighbours takes those
_LEAST_LENGTH = 0.02  # frames; gives a filled hole some weight among its like


@func
def _from_neighbours(
    planes: Static, scratch: Static, signal: ti.i32, y: ti.i32, x: ti.i32, here: Guide, own: History
) -> History:
    """Estimates variance along four lines of five pixels, and gives a pixel without samples their mean."""
    mean, weights, squares, pairs, calmest = vec3(0.0), 0.0, 0.0, 0.0, 1.0 / TINY
    for line in range(4):
        dx, dy = ti.select(line == 3, -1, ti.min(line, 1)), ti.select(line == 1, 0, 1)
        total, line_squares, line_weights = vec3(0.0), 0.0, 0.0
        for k in range(-2, 3):
            row, column = y + k * dy, x + k * dx
            if inside(planes, row, column):
                there, tap = surface_at(planes, row, column), read_halves(scratch, signal, row, column)
                off_plane = abs(there.nearness / here.nearness - 1.0 - k * here.slope.dot(vec2(dx, dy)))
                same = (off_plane <= _SAME_DEPTH * abs(k)) & (there.normal.dot(here.normal) > _SAME_NORMAL)
                weight = ti.min(tap.length, 1.0) * ti.select(same | (k == 0), 1.0, _OTHER_SURFACE)
                step = tap.color - own.color
                total += weight * step
                line_squares += weight * step.dot(step)
                line_weights += weight
                nearby = weight * tap.length * ti.select(abs(k) == 1, 1.0, 0.1)
                mean += nearby * tap.color
                weights += nearby
        spread = ti.max(line_squares - total.dot(total / ti.max(line_weights, TINY)), 0.0)
        squares += spread
        pairs += ti.max(line_weights - 1.0, 0.0)
        if line_weights > 1.9:
            calmest = ti.min(calmest, spread / (line_weights - 1.0))
    result = own
    if own.length == 0.0:
        result.color = mean / ti.max(weights, TINY)
        result.recent = brightness(result.color)
    # With nothing to compare a pixel to, its noise is taken to be as large as its value.
    overall = ti.select(pairs > 0.5, squares / ti.max(pairs, 0.5), result.color.dot(result.color))
    estimate = pick(LINE_VARIANCE, signal) * ti.min(calmest, overall) + pick(AREA_VARIANCE, signal) * overall
    trust = clamp((own.length - 1.0) / (SHORT_HISTORY - 1.0), 0.0, 1.0)
    result.variance = own.variance + (1.0 - trust) * ti.max(
        estimate * ti.max(own.length, 1.0) - own.variance, 0.0
    )
    return result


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
                gap += tap.recent - brightness(tap.color)
                variance += tap.variance
    # Brightness has up to three times the summed variance; a running mean has b / (2 - b) of a sample's.
    noise = ti.sqrt(variance * (3.0 * RECENT_BLEND / (2.0 - RECENT_BLEND)))
    pull = ti.max(abs(gap) - deviations * noise, 0.0) / (abs(gap) + TINY)
    result = own
    if pull > 0.0:
        level = brightness(own.color)
        grey = vec3(ti.max(own.recent - level, 0.0) / 3.0)
        result.color += pull * (own.color * (ti.min(own.recent, level) / (level + TINY) - 1.0) + grey)
        result.length = 1.0 / ((1.0 - pull) / own.length + pull * RECENT_BLEND * 2.0)
    return result


@kernel
def mend(
    planes: Planes, scratch: Scratch, count: Static, deviations: ti.f32, history: Planes, guides: Guides
) -> None:
    """Moves each signal's `History` from `scratch` to `history`, and writes this frame's guides."""
    for y, x in guides:
        here = surface_at(planes, y, x)
        if here.nearness > 0.0:
            here.slope = slope_at(planes, y, x, here.nearness)
        for signal in range(count):
            own = read_halves(scratch, signal, y, x)
            if here.nearness > 0.0:
                if own.length < SHORT_HISTORY:
                    own = _from_neighbours(planes, scratch, signal, y, x, here, own)
                else:
                    own = _clamped(scratch, signal, y, x, own, deviations)
                if signal <= INDIRECT:
                    here.confidence = ti.exp(CONFIDENCE_POWER * ti.log(own.length + _LEAST_LENGTH))
            history[signal, y, x] = pack_history(own)
        guides[y, x] = pack_guide(here)
