"""The geometry that says which pixels may share light, packed for one load a tap."""

from typing import Any

from denoise.compiler import Static, func, ti
from denoise.frame import MOTION, SURFACE
from denoise.packing import as_float, as_word, sanitized, unpack_direction, uvec4, vec2, vec3

Guides: Any = ti.types.ndarray(ti.math.uvec4, 2)

Guide: Any = ti.types.struct(
    nearness=ti.f32, normal=vec3, roughness=ti.f32, slope=vec2, confidence=ti.f32, object=ti.u32
)
"""One pixel's surface.

nearness: one over depth, which is linear across a plane; 0 where nothing was hit.
slope: its change over a pixel to the right and down, as a share of it.
confidence: the weight of this pixel's light as a neighbour. object: the low 16 bits of the ID.
"""

_NEAREST = 1e-12  # depths outside this and its inverse are clamped, so ratios of them stay finite
_FASTEST = 1e6  # pixels a frame; off any screen, and still an exact integer
_STILL = 2e-3  # pixels a frame; twice the rounding error in a still camera's motion
_FULL_MOTION = 0.3  # pixels a frame; about where resampling blurs as much as it ever does
_SAME_DEPTH = 0.02  # as a share of depth, for each pixel of distance
_SAME_NORMAL = 0.7  # a cosine
_SINE = sum((1 + (0, 1, 1, 1, 0, -1, -1, -1)[k % 8]) << 2 * k for k in range(11))  # two bits a step


def direction(index: ti.i32) -> tuple[ti.i32, ti.i32]:
    """The step to each of the eight neighbours, in order round the pixel; 8 is 0 again. Odd is diagonal."""
    return (_SINE >> 2 * index & 3) - 1, (_SINE >> 2 * index + 4 & 3) - 1


@func
def same_surface(here: Guide, there: Guide, offset: vec2) -> ti.i32:
    """Whether a tap a few pixels away lies in the centre's plane and faces the same way."""
    off_plane = abs(there.nearness / here.nearness - 1.0 - here.slope.dot(offset))
    near = off_plane <= _SAME_DEPTH * ti.max(abs(offset[0]), abs(offset[1]))
    return near & (there.normal.dot(here.normal) > _SAME_NORMAL)


@func
def inside(array: Static, y: ti.i32, x: ti.i32) -> ti.i32:
    """Whether a pixel lies within the last two axes of an array."""
    return (ti.u32(y) < ti.u32(array.shape[-2])) & (ti.u32(x) < ti.u32(array.shape[-1]))


def clamp(value: Any, low: Any, high: Any) -> Any:
    return ti.min(ti.max(value, low), high)


@func
def nearness_of(word: ti.u32) -> ti.f32:
    depth = sanitized(as_float(word))
    return ti.select(depth > 0.0, 1.0 / clamp(depth, _NEAREST, 1.0 / _NEAREST), 0.0)


@func
def bounded(word: ti.u32, largest: ti.f32) -> ti.f32:
    """A float of either sign, limited in size; 0 for NaN and infinity."""
    return as_float(as_word(ti.min(sanitized(as_float(word << 1 >> 1)), largest)) | word >> 31 << 31)


@func
def motion_at(planes: Static, y: ti.i32, x: ti.i32) -> vec2:
    """In pixels, finite, and exactly zero at rest."""
    words = planes[MOTION, y, x]
    motion = vec2(bounded(words[0], _FASTEST), bounded(words[1], _FASTEST))
    return motion * ti.select(motion.dot(motion) < _STILL * _STILL, 0.0, 1.0)


@func
def movement(motion: vec2) -> ti.f32:
    """From 0 at rest to 1."""
    return ti.min((abs(motion[0]) + abs(motion[1])) / _FULL_MOTION, 1.0)


@func
def surface_at(planes: Static, y: ti.i32, x: ti.i32) -> Guide:
    """A frame's guide, without slope and confidence."""
    words = planes[SURFACE, y, x]
    roughness = ti.min(sanitized(as_float(words[3])), 1.0)
    return Guide(
        nearness_of(words[0]), unpack_direction(words[1]), roughness, vec2(0.0), 0.0, words[2] & 0xFFFF
    )


@func
def slope_at(planes: Static, y: ti.i32, x: ti.i32, nearness: ti.f32) -> vec2:
    """The smaller of the two one-sided differences, so that a silhouette is not taken for a slope."""
    slope = vec2(0.0)
    for axis in ti.static(range(2)):
        at, last = (x, y)[axis], planes.shape[2 - axis] - 1
        low, high = ti.max(at - 1, 0), ti.min(at + 1, last)
        before = nearness - nearness_of(planes[SURFACE, (y, low)[axis], (low, x)[axis]][0])
        after = nearness_of(planes[SURFACE, (y, high)[axis], (high, x)[axis]][0]) - nearness
        smaller = clamp(before, ti.min(after, 0.0), ti.max(after, 0.0))
        slope[axis] = clamp(
            ti.select((at == 0) | (at == last), before + after, smaller) / nearness, -1.0, 1.0
        )
    return slope


@func
def pack_guide(guide: Guide) -> uvec4:
    """Nearness; normal and roughness, a byte each; two slopes; confidence and object, 16 bits each."""
    shape = ti.u32(guide.roughness * 255.0 + 0.5) << 24
    for c in ti.static(range(3)):
        shape |= ti.u32(guide.normal[c] * 127.0 + 128.5) << 8 * c
    slope = (as_word(guide.slope[0]) + 0x8000) >> 16 << 16 | (as_word(guide.slope[1]) + 0x8000) >> 16
    return uvec4(as_word(guide.nearness), shape, slope, as_word(guide.confidence) >> 16 << 16 | guide.object)


def _byte(word: ti.u32, index: int) -> ti.f32:
    """1 + byte / 256, by bit operations, since a conversion runs at an eighth of their rate."""
    moved = word << 15 - 8 * index if index < 2 else word >> 8 * index - 15
    return as_float(moved & 0x7F8000 | 0x3F800000)


@func
def unpack_guide(words: uvec4) -> Guide:
    return Guide(
        as_float(words[0]),
        vec3([(_byte(words[1], c) - 1.5) * (256.0 / 127.0) for c in ti.static(range(3))]),
        (_byte(words[1], 3) - 1.0) * (256.0 / 255.0),
        vec2(as_float(words[2] >> 16 << 16), as_float(words[2] << 16)),
        as_float(words[3] >> 16 << 16),
        words[3] & 0xFFFF,
    )
