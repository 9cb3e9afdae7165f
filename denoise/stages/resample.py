"""Reading history between its pixels without blurring it."""

from typing import Any

from denoise.compiler import Static, func, ti
from denoise.packing import vec3
from denoise.stages.guides import clamp
from denoise.stages.signals import TINY, brightness

WINDOW_TAPER = 0.7
"""From 0 (a parabola: sharp, and rings) to 1 (its square: soft)."""

_OFF_GRID = 1e-7  # keeps a position off the taps, where the sinc is 0/0; one rounding step below 1


@func
def sinc_weights(fraction: ti.f32, taps: Static) -> Any:
    """A windowed sinc for a position `fraction` past tap `taps / 2 - 1`. It reproduces a ramp exactly.

    The sine is the same for every tap but for its sign, so it cancels in the normalisation.
    """
    position = clamp(fraction, _OFF_GRID**2, 1.0 - _OFF_GRID)
    weights, moment = ti.Vector([0.0] * taps), 0.0
    for k in ti.static(range(taps)):
        distance = (k + 1 - taps // 2) - position
        window = 1.0 - distance * distance * (2.0 / taps) ** 2
        weights[k] = (1 - 2 * (k % 2)) * window * (1.0 + WINDOW_TAPER * (window - 1.0)) / distance
        moment += weights[k] * distance
    scale = 1.0 / weights.sum()
    weights *= scale
    # A window shifts the kernel by up to a fiftieth of a pixel, which would add up from frame to frame.
    weights[taps // 2 - 1] += moment * scale
    weights[taps // 2] -= moment * scale
    return weights


@func
def without_ringing(soft: vec3, sharp: vec3, low: ti.f32, high: ti.f32, overshoot: ti.f32) -> vec3:
    """As far from the bilinear value towards the sharp one as keeps brightness near its taps' range.

    It may leave the range by the share `overshoot` of its darkest tap, so that fine texture keeps its
    peaks and a lamp gets no halo.
    """
    change, start = brightness(sharp - soft), brightness(soft)
    room = ti.select(change > 0.0, high - start, start - low) + overshoot * low
    return ti.max(soft + (sharp - soft) * clamp(room / (abs(change) + TINY), 0.0, 1.0), 0.0)
