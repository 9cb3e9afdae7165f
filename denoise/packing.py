"""How values are packed into 32-bit words. Integer operations only, so every back end agrees."""

from typing import Any

from denoise.compiler import func, ti

vec2: Any = ti.math.vec2
vec3: Any = ti.math.vec3
vec4: Any = ti.math.vec4
uvec2: Any = ti.math.uvec2
uvec4: Any = ti.math.uvec4

LARGEST = 1e30
"""Colours are stored up to this value, which leaves room to add many of them."""


def as_float(word: ti.u32) -> ti.f32:
    return ti.bit_cast(word, ti.f32)


def as_word(value: ti.f32) -> ti.u32:
    return ti.bit_cast(ti.cast(value, ti.f32), ti.u32)


@func
def xyz(record: uvec4) -> vec3:
    """The first three words of a record, as floats."""
    return vec3(as_float(record[0]), as_float(record[1]), as_float(record[2]))


@func
def record_of(vector: vec3, last: ti.u32) -> uvec4:
    """Three floats and a word."""
    return uvec4(as_word(vector[0]), as_word(vector[1]), as_word(vector[2]), last)


@func
def sanitized(value: ti.f32) -> ti.f32:
    """`value` within [0, LARGEST]; 0 for NaN and infinity. By its bits, which fast math cannot fold away."""
    bits = as_word(value)
    return ti.min(as_float(ti.select(bits < ti.u32(0x7F800000), bits, ti.u32(0))), LARGEST)


@func
def pack_color(color: vec3) -> uvec2:
    """Three sanitised floats of 21 bits: the range of single precision, and 13 bits of mantissa."""
    red = (as_word(sanitized(color[0])) + 0x200) >> 10
    green = (as_word(sanitized(color[1])) + 0x200) >> 10
    blue = (as_word(sanitized(color[2])) + 0x200) >> 10
    return uvec2(red << 11 | blue >> 10, green << 11 | blue & 0x3FF)


@func
def unpack_color(first: ti.u32, second: ti.u32) -> vec3:
    blue = (first & 0x7FF) << 20 | (second & 0x3FF) << 10
    return vec3(as_float(first >> 11 << 10), as_float(second >> 11 << 10), as_float(blue))


@func
def pack_fractions(low: ti.f32, high: ti.f32) -> ti.u32:
    """Two values in [0, 1], 16 bits each."""
    return ti.u32(low * 65535.0 + 0.5) | ti.u32(high * 65535.0 + 0.5) << 16


@func
def unpack_fractions(word: ti.u32) -> vec2:
    return vec2(ti.f32(word & 0xFFFF), ti.f32(word >> 16)) * (1.0 / 65535.0)


@func
def pack_direction(direction: vec3) -> ti.u32:
    """Octahedral map (Cigolle et al. 2014), 16 bits an axis. The six axes are exact; no direction is 0."""
    scale = 1.0 / ti.max(abs(direction[0]) + abs(direction[1]) + abs(direction[2]), 1e-30)
    x, y = direction[0] * scale, direction[1] * scale
    if direction[2] < 0.0:
        x, y = ti.select(x < 0.0, abs(y) - 1.0, 1.0 - abs(y)), ti.select(y < 0.0, abs(x) - 1.0, 1.0 - abs(x))
    return ti.u32(x * 32767.0 + 32768.5) | ti.u32(y * 32767.0 + 32768.5) << 16


@func
def unpack_direction(word: ti.u32) -> vec3:
    """A unit vector."""
    x = (ti.f32(word & 0xFFFF) - 32768.0) * (1.0 / 32767.0)
    y = (ti.f32(word >> 16) - 32768.0) * (1.0 / 32767.0)
    z = 1.0 - abs(x) - abs(y)
    fold = ti.max(-z, 0.0)
    x += ti.select(x < 0.0, fold, -fold)
    y += ti.select(y < 0.0, fold, -fold)
    return vec3(x, y, z) * ti.rsqrt(x * x + y * y + z * z)
