"""An image as a ramp within each pixel, which can be moved by a fraction of a pixel almost without blur.

This is van Leer's (1977) third advection scheme. A moved pixel is the exact mean and best-fitting ramp of
the four pixels that it overlaps. It keeps energy, and unlike a sinc it does not ring beside a lamp.
"""

from typing import Any

from denoise.compiler import Static, func, ti
from denoise.packing import uvec2, vec2, vec3
from denoise.stages.guides import clamp
from denoise.stages.signals import TINY, rgb

Slopes: Any = ti.types.ndarray(ti.math.uvec2, 2)
"""Each pixel's two slopes over its mean, as signed square roots in ten bits a colour."""

Ramp: Any = ti.types.struct(mean=vec3, across=vec3, down=vec3)
"""Colour within a pixel: its mean, and its change over one pixel to the right and down."""

STEEPEST = 4.0
"""Of both slopes together, over the mean. At 2 a corner of the pixel reaches black."""
ESTIMATED_SLOPE = 0.66
"""A slope that is not stored, over the difference of two neighbours. A half is exact for gentle ramps."""

_RANGE = 12.0  # of a stored slope over the mean; twice that of all light in one side of the pixel


@func
def limited(ramp: Ramp) -> Ramp:
    mean = ti.max(ramp.mean, 0.0)
    scale = ti.min(STEEPEST * mean / (abs(ramp.across) + abs(ramp.down) + TINY), 1.0)
    return Ramp(mean, ramp.across * scale, ramp.down * scale)


@func
def pack_slopes(ramp: Ramp) -> uvec2:
    """Of a `limited` ramp."""
    words = uvec2(0)
    for c in ti.static(range(3)):
        scale = 1.0 / (_RANGE * ramp.mean[c] + TINY)
        for axis in ti.static(range(2)):
            share = (ramp.across[c], ramp.down[c])[axis] * scale
            words[axis] |= ti.u32(share * ti.rsqrt(abs(share) + TINY) * 511.0 + 512.5) << 10 * c
    return words


@func
def unpack_ramp(mean: vec3, slopes: uvec2) -> Ramp:
    ramp = Ramp(mean, vec3(0.0), vec3(0.0))
    for c in ti.static(range(3)):
        roots = vec2(slopes[0] >> 10 * c & 0x3FF, slopes[1] >> 10 * c & 0x3FF) - 512.0
        ramp.across[c], ramp.down[c] = roots * abs(roots) * (mean[c] * (_RANGE / 511.0**2))
    return ramp


@func
def _color(pixels: Static, y: ti.i32, x: ti.i32) -> vec3:
    return rgb(pixels[clamp(y, 0, pixels.shape[0] - 1), clamp(x, 0, pixels.shape[1] - 1)])


@func
def _ramp(pixels: Static, slopes: Static, stored: Static, y: ti.i32, x: ti.i32) -> Ramp:
    ramp = Ramp(_color(pixels, y, x), vec3(0.0), vec3(0.0))
    if ti.static(stored):
        row, column = clamp(y, 0, pixels.shape[0] - 1), clamp(x, 0, pixels.shape[1] - 1)
        ramp = unpack_ramp(ramp.mean, slopes[row, column])
    else:
        ramp.across = ESTIMATED_SLOPE * (_color(pixels, y, x + 1) - _color(pixels, y, x - 1))
        ramp.down = ESTIMATED_SLOPE * (_color(pixels, y + 1, x) - _color(pixels, y - 1, x))
        ramp = limited(ramp)
    return ramp


@func
def moved(pixels: Static, slopes: Static, stored: Static, position: vec2) -> Ramp:
    """The pixel whose centre is at `position`. Slopes that are not `stored` come from the neighbours."""
    corner = ti.floor(position)
    fraction, result = position - corner, Ramp()
    for j in range(2):
        for i in range(2):
            tap = _ramp(pixels, slopes, stored, ti.i32(corner[1]) + j, ti.i32(corner[0]) + i)
            # The overlap's size, and its centre as seen from the tap; from the new pixel it is the opposite.
            width, height = abs(1 - i - fraction[0]), abs(1 - j - fraction[1])
            right, below = 0.5 * (fraction[0] - i), 0.5 * (fraction[1] - j)
            value = tap.mean + tap.across * right + tap.down * below
            result.mean += width * height * value
            result.across += width * height * (tap.across * (width * width) - value * (12.0 * right))
            result.down += width * height * (tap.down * (height * height) - value * (12.0 * below))
    return limited(result)
