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
EDGE_SHARE = 0.72
"""The sample's share at a step that is wholly clear, before it is limited to 1."""
EDGE_MARGIN = 0.46
"""The share of the step by which the sample may leave its neighbours' range, which is itself blurred."""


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
) -> vec3:
    """`smooth` is a pixel's filtered direct light. Plane `side` of `scratch` holds its neighbours'."""
    result = smooth
    if (here.nearness > 0.0) & (planes[EMISSION, y, x][3] != 0):
        low, high = smooth, smooth
        for k in range(8):
            dx, dy = direction(k)
            reach = 2 - (k & 1)
            row, column = y + dy * reach, x + dx * reach
            if inside(guides, row, column):
                there, tap = unpack_guide(guides[row, column]), rgb(unpack_tap(scratch[side, row, column]))
                if same_surface(here, there, vec2(dx, dy) * reach):
                    low, high = ti.min(low, tap), ti.max(high, tap)
        past, span = unpack_history(history[DIRECT, y, x]), high - low
        noise = past.variance * (EDGE_NOISE + EDGE_YOUTH / ti.max(past.length, 1.0))
        clear = span.dot(span) / (span.dot(span) + noise + TINY)
        value = demodulated(sample(planes, count, DIRECT, y, x), reflectance(planes, count, DIRECT, y, x))
        value = clamp(value, low - EDGE_MARGIN * span, high + EDGE_MARGIN * span)
        result += (value - smooth) * ti.min(EDGE_SHARE * clear * clear, 1.0)
    return result
