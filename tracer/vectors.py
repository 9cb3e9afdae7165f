"""Small functions of numbers and vectors, for kernels."""

import math
from typing import Any

from denoise.compiler import Static, func, inline, on_cpu, ti
from denoise.packing import as_float, as_word, vec2, vec3

mat3: Any = ti.math.mat3

TINY = 1e-30
"""Keeps a divisor from zero, with room for its reciprocal in single precision."""
FAR = 1e30
"""Stands for infinity, which fast math may not produce."""
BELOW_ONE = 1.0 - 2.0**-24


@inline
def dot(a: vec3, b: vec3) -> ti.f32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def greater(a: ti.f32, b: ti.f32) -> ti.f32:
    """`ti.max`, except that a NaN in `b` stays. One instruction on a CPU, where `ti.max` is three."""
    return ti.select(a > b, a, b) if on_cpu() else ti.max(a, b)


@inline
def lesser(a: ti.f32, b: ti.f32) -> ti.f32:
    return ti.select(a < b, a, b) if on_cpu() else ti.min(a, b)


@inline
def largest(vector: vec3) -> ti.f32:
    return greater(vector[0], greater(vector[1], vector[2]))


@inline
def smallest(vector: vec3) -> ti.f32:
    return lesser(vector[0], lesser(vector[1], vector[2]))


@inline
def mean(vector: vec3) -> ti.f32:
    return (vector[0] + vector[1] + vector[2]) * (1.0 / 3.0)


@inline
def saturate(value: ti.f32) -> ti.f32:
    return lesser(greater(value, 0.0), 1.0)


@func
def along(vector: vec3, axis: ti.i32) -> ti.f32:
    """A component, for an `axis` that is only known at run time."""
    return ti.select(axis == 0, vector[0], ti.select(axis == 1, vector[1], vector[2]))


def signed(word: ti.u32) -> ti.i32:
    return ti.cast(word, ti.i32)


@inline
def root(value: ti.f32) -> ti.f32:
    """The square root, or 0 below zero. Three instructions on CUDA, where `ti.sqrt` is ten and a branch."""
    return ti.sqrt(greater(value, 0.0)) if on_cpu() else ti.max(value, 0.0) * ti.rsqrt(ti.max(value, TINY))


@inline
def unit(vector: vec3) -> vec3:
    """`vector` with length 1. Zero stays zero."""
    return vector * ti.rsqrt(greater(dot(vector, vector), 1e-37))


@inline
def cross(a: vec3, b: vec3) -> vec3:
    return vec3(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@func
def cofactors(linear: Static) -> tuple[mat3, ti.f32]:
    """The inverse transpose times the determinant, which stays finite for a flat map; and the determinant."""
    x, y, z = linear[0, :], linear[1, :], linear[2, :]
    return mat3(cross(y, z), cross(z, x), cross(x, y)), dot(x, cross(y, z))


@inline
def reflected(wo: vec3, normal: vec3) -> vec3:
    return normal * (2.0 * dot(wo, normal)) - wo


@func
def around(normal: vec3, height: ti.f32, turn: ti.f32) -> vec3:
    """The unit vector at `height` along `normal`, `turn` of a full circle about it (Duff et al. 2017)."""
    sign = ti.select(normal[2] < 0.0, -1.0, 1.0)
    a = -1.0 / (sign + normal[2])
    b = normal[0] * normal[1] * a
    tangent = vec3(1.0 + sign * normal[0] * normal[0] * a, sign * b, -sign * normal[0])
    bitangent = vec3(b, sign + normal[1] * normal[1] * a, -normal[1])
    radius = root(1.0 - height * height)
    angle = 2.0 * math.pi * turn
    return tangent * (radius * ti.cos(angle)) + bitangent * (radius * ti.sin(angle)) + normal * height


@func
def pack_pair(high: ti.f32, low: ti.f32) -> ti.u32:
    """Two floats cut to their upper 16 bits, rounded away from zero."""
    return (as_word(high) + 0xFFFF) >> 16 << 16 | (as_word(low) + 0xFFFF) >> 16


@func
def unpack_pair(word: ti.u32) -> vec2:
    return vec2(as_float(word >> 16 << 16), as_float(word << 16))


@func
def srgb_encoded(linear: ti.f32) -> ti.f32:
    """IEC 61966-2-1."""
    knee = 0.0031308
    curve = 1.055 * ti.exp(ti.log(ti.max(linear, knee)) / 2.4) - 0.055
    return ti.select(linear < knee, 12.92 * linear, curve)
