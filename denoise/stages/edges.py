"""Gives hard shadows their edges back.

History holds each pixel's mean light, so an edge in it is a ramp some pixels wide, and beside sunlight
even a small share of that ramp is glaring. Where the step across a pixel is large against the noise, this
frame's own sample says which side it is on. Anti-aliasing then resolves that like any other edge.
"""

from denoise.compiler import Static, func, ti
from denoise.frame import EMISSION
from denoise.packing import vec2, vec3
from denoise.stages.guides import Guide, clamp, direction, inside, same_surface, unpack_guide
from denoise.stages.signals import (
    DIRECT,
    TINY,
    brightness,
    demodulated,
    reflectance,
    rgb,
    sample,
    unpack_history,
    unpack_tap,
)

EDGE_NOISE = 0.42
"""The squared step, in variances of a sample, that is half clear of the noise."""
EDGE_YOUTH = 0.69
"""Added to that over the history's length."""
EDGE_SHARE = 0.95
"""The sample's share at a step that is wholly clear."""
EDGE_MARGIN = 0.46
"""The share of the step by which the sample may leave its neighbours' range, which is itself blurred."""

_LEAST_SHARE = 0.02  # taken off every share, so that most pixels need not read their sample


@func
def _sampled(planes: Static, count: Static, y: ti.i32, x: ti.i32, smooth: vec3, floor: ti.f32) -> vec3:
    """This frame's direct light. In a hole, the mean of the two opposite neighbours that agree best."""
    result, best, last, last_known = smooth, 1.0 / TINY, smooth, 0
    hole = ti.select(planes[EMISSION, y, x][3] == 0, 1, 0)
    for k in range(1 + 3 * hole):
        step = hole * (2 * (k & 1) - 1)
        row, column = y + step * (k >> 1), x + step * (1 - (k >> 1))
        value, known = smooth, 0
        if inside(planes, row, column):
            albedo = reflectance(planes, count, DIRECT, row, column)
            value = demodulated(sample(planes, count, DIRECT, row, column), albedo, floor)
            known = ti.select((planes[EMISSION, row, column][3] != 0) & (brightness(albedo) >= floor), 1, 0)
        gap = (value - last).dot(value - last)
        if hole == 0:
            result = ti.select(known, value, smooth)
        elif (k & 1 & known & last_known != 0) & (gap < best):
            result, best = 0.5 * (value + last), gap
        last, last_known = value, known
    return result


@func
def with_edges(
    planes: Static,
    history: Static,
    guides: Static,
    scratch: Static,
    count: Static,
    side: ti.i32,
    y: ti.i32,
    x: ti.i32,
    here: Guide,
    smooth: vec3,
    floor: ti.f32,
) -> vec3:
    """`smooth` is a pixel's filtered direct light. Plane `side` of `scratch` holds its neighbours'."""
    result = smooth
    if here.nearness > 0.0:
        past = unpack_history(history[DIRECT, y, x])
        low, high, variance = smooth, smooth, past.variance
        for k in range(4):  # a knight's move each, in a pinwheel
            ahead, aside = direction(2 * k)
            dx, dy = 2 * ahead + aside, 2 * aside - ahead
            row, column = y + dy, x + dx
            if inside(guides, row, column):
                there, tap = unpack_guide(guides[row, column]), rgb(unpack_tap(scratch[side, row, column]))
                if same_surface(here, there, vec2(dx, dy)):
                    low, high = ti.min(low, tap), ti.max(high, tap)
                    # Deep in a penumbra a pixel may not have seen the light yet, though its neighbours have.
                    variance = ti.max(variance, unpack_history(history[DIRECT, row, column]).variance)
        span = high - low
        noise = variance * (EDGE_NOISE + EDGE_YOUTH / ti.max(past.length, 1.0))
        clear = span.dot(span) / (span.dot(span) + noise + TINY)
        share = EDGE_SHARE * clear * clear - _LEAST_SHARE
        if share > 0.0:
            value = _sampled(planes, count, y, x, smooth, floor)
            result += (clamp(value, low - EDGE_MARGIN * span, high + EDGE_MARGIN * span) - smooth) * share
    return result
