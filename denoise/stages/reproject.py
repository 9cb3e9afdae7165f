"""Temporal accumulation: finds each pixel's history and adds this frame's sample to it."""

from typing import Any

from denoise.compiler import Static, func, kernel, ti
from denoise.frame import EMISSION, MOTION, Planes
from denoise.packing import as_float, sanitized, uvec2, vec2, vec3
from denoise.stages.gradient import response
from denoise.stages.guides import (
    Guide,
    Guides,
    clamp,
    inside,
    motion_at,
    movement,
    slope_at,
    surface_at,
    unpack_guide,
)
from denoise.stages.reflection import MATTE, Reflection, follow_reflection
from denoise.stages.signals import (
    BRIGHTEST,
    DIRECT,
    GLOSSY,
    TINY,
    History,
    Scratch,
    brightness,
    demodulated,
    pack_history,
    pick,
    reflectance,
    sample,
    unpack_history,
)

DEPTH_TOLERANCE = 0.017
"""A history tap may lie this far off the pixel's plane, as a share of depth."""
GUESSED_DEPTH_TOLERANCE = 0.1
"""The same for a frame without `previous_depth`."""
NORMAL_TOLERANCE = (1.5, 1.4, 0.55, 1.7)
"""The squared difference of normals at which a history tap's weight reaches 0; 1 is 60°."""
BORROWED_LENGTH = 0.41
"""The share of its length that history keeps when it comes from beside the four nearest taps."""
SHARPNESS_NOISE = 4.0
"""At a relative variance of one over this, history is read half as sharply: blur then helps."""
FORGETTING = (8.0, 1.0, 8.0, 3.9)
"""Each signal's factor on the blend that stability sets, in motion, where each frame blurs its history."""
RESPONSE_SHARE = (1.0, 0.7, 1.0, 0.9)
"""Each signal's factor on the gradient's response."""
RECENT_BLEND = 0.25
"""The blend factor of the short history that the long one is clamped to."""
FIREFLY_LEVEL = 1500.0
"""In exposed radiance. Below this a sample is never limited, and the filter spreads it out instead."""
FIREFLY_RATIO = 30.0
"""Above that level, how much brighter than its history and all its neighbours a sample may be."""

_LEAST_SUPPORT = 1e-3  # of the four nearest taps' weight; below it the ring around them is searched
_LEAST_SHARPNESS = 0.25  # below it the ring is not worth reading, and sharpness fades in from there
_MOST_BLEND = 0.5  # without a gradient that asks for it, history is at least two frames
SLOPE_ERROR = 0.2  # relative; a slope from two pixels is carried over a reflection's whole shift

_RING = [
    (i, j) for j in range(4) for i in range(4) if (0 < i < 3) != (0 < j < 3)
]  # a corner weighs 1/256 at most
_RING_COLUMNS, _RING_ROWS = (sum(tap[axis] << 2 * k for k, tap in enumerate(_RING)) for axis in (0, 1))

_Sums: Any = ti.types.struct(color=vec3, moments=vec3, weight=ti.f32)


@func
def former_depth(planes: Static, y: ti.i32, x: ti.i32, here: Guide) -> vec2:
    """A surface's depth one frame ago, and the share of that by which a history tap may differ."""
    depth, slack = sanitized(as_float(planes[MOTION, y, x][2])), DEPTH_TOLERANCE
    if depth == 0.0:
        depth, slack = 1.0 / here.nearness, GUESSED_DEPTH_TOLERANCE
    # Two frames' jitters differ by up to a pixel.
    return vec2(clamp(depth, 1.0 / BRIGHTEST, BRIGHTEST), slack + abs(here.slope).sum())


@func
def validity(
    guides: Static, tolerance: ti.f32, here: Guide, slack: ti.f32, offset: vec2, y: ti.i32, x: ti.i32
) -> ti.f32:
    """From 0 to 1: whether a pixel of last frame showed the surface `here`, as that was then."""
    there = unpack_guide(guides[y, x])
    off_plane = abs(there.nearness * (1.0 / here.nearness) - 1.0 - here.slope.dot(offset))
    turn = there.normal - here.normal
    facing = clamp(2.0 - turn.dot(turn) * (2.0 / tolerance), 0.0, 1.0)
    return ti.select(
        (off_plane < slack) & (there.object == here.object) & (there.nearness > 0.0), facing, 0.0
    )


@func
def _cubic(offset: ti.f32) -> ti.f32:
    """The Catmull-Rom kernel, for an offset of at most 2."""
    t = abs(offset)
    return (1.0 - t) * ti.select(t < 1.0, 1.0 + t - 1.5 * t * t, 0.5 * (2.0 - t) * (2.0 - t))


@func
def _without_ringing(color: vec3, change: vec3, low: ti.f32, high: ti.f32) -> vec3:
    """Adds as much of `change` as keeps brightness between `low` and `high`."""
    room = ti.select(brightness(change) > 0.0, high - brightness(color), brightness(color) - low)
    return ti.max(color + change * clamp(room / (abs(brightness(change)) + TINY), 0.0, 1.0), 0.0)


@func
def _add(sums: Static, tap: History, weight: ti.f32) -> None:
    sums.color += weight * tap.color
    sums.moments += weight * vec3(tap.variance, tap.lag, tap.length)
    sums.weight += weight


@func
def _fetch(
    history: Static, guides: Static, count: Static, signal: ti.i32, here: Guide, slack: ti.f32, position: vec2
) -> History:
    """History at a position in last frame, from taps that are tested one by one. Length 0 if none passes.

    Four taps are read bilinearly. The eight beside them are read if those all fail, or for direct light that
    is clean enough for a cubic filter to be better.
    """
    corner, tolerance = ti.floor(position), pick(NORMAL_TOLERANCE, count, signal)
    fraction, top, left = position - corner, ti.i32(corner[1]), ti.i32(corner[0])
    near, low, high = _Sums(), 3.0 * BRIGHTEST, 0.0
    # The cubic's difference from the bilinear filter, in which a tap that fails counts as the mean.
    extra, extra_weight = vec3(0.0), 0.0
    for k in range(4):
        row, column, offset = top + (k >> 1), left + (k & 1), vec2(k & 1, k >> 1) - fraction
        inner_row, inner_column = clamp(row, 0, guides.shape[0] - 1), clamp(column, 0, guides.shape[1] - 1)
        valid = validity(guides, tolerance, here, slack, offset, inner_row, inner_column)
        valid *= ti.select(inside(guides, row, column), 1.0, 0.0)
        tap = unpack_history(history[signal, inner_row, inner_column])
        bilinear = (1.0 - abs(offset[0])) * (1.0 - abs(offset[1]))
        _add(near, tap, valid * bilinear)
        weight = valid * (_cubic(offset[0]) * _cubic(offset[1]) - bilinear)
        extra += weight * tap.color
        extra_weight += weight
        low = ti.min(low, ti.select(valid > 0.0, brightness(tap.color), low))
        high = ti.max(high, valid * brightness(tap.color))
    support = near.weight
    scale = 1.0 / ti.max(support, _LEAST_SUPPORT)
    color, moments = near.color * scale, near.moments * scale
    clarity = moments[2] * color.dot(color)
    sharpness = clarity / (clarity + SHARPNESS_NOISE * moments[0] + TINY)
    sharpness = (sharpness - _LEAST_SHARPNESS) / (1.0 - _LEAST_SHARPNESS)
    if (support < _LEAST_SUPPORT) | ((signal == DIRECT) & (sharpness > 0.0) & (fraction.sum() > 0.0)):
        ring = _Sums()
        for k in range(len(_RING)):
            i, j = _RING_COLUMNS >> 2 * k & 3, _RING_ROWS >> 2 * k & 3
            row, column, offset = top + j - 1, left + i - 1, vec2(i - 1, j - 1) - fraction
            if inside(guides, row, column):
                valid = validity(guides, tolerance, here, slack, offset, row, column)
                tap = unpack_history(history[signal, row, column])
                _add(ring, tap, valid * (2.0 - abs(offset[0])) * (2.0 - abs(offset[1])))
                weight = valid * _cubic(offset[0]) * _cubic(offset[1])
                extra += weight * tap.color
                extra_weight += weight
        if support < _LEAST_SUPPORT:
            scale = 1.0 / ti.max(ring.weight, _LEAST_SUPPORT)
            color, moments = ring.color * scale, ring.moments * scale
        else:
            color = _without_ringing(color, (extra - extra_weight * color) * sharpness, low, high)
    length = moments[2] * ti.min(BORROWED_LENGTH + 2.0 * support, 1.0)
    return History(color, moments[0], moments[1], length, 0.0, 0.0)


@func
def without_firefly(
    planes: Static, count: Static, signal: ti.i32, y: ti.i32, x: ti.i32, known: ti.f32, level: ti.f32
) -> vec3:
    """This frame's sample, limited if it is far brighter than `level`, its history and every neighbour."""
    value = sample(planes, count, signal, y, x)
    limit = ti.max(level, FIREFLY_RATIO * known)
    if brightness(value) > limit:
        for k in range(9):
            row, column = y + k // 3 - 1, x + k % 3 - 1
            if (k != 4) & inside(planes, row, column):
                limit = ti.max(limit, FIREFLY_RATIO * brightness(sample(planes, count, signal, row, column)))
        value *= ti.min(limit / brightness(value), 1.0)
    return value


@func
def _with_sample(past: History, value: vec3) -> History:
    """Welford's update of mean and variance."""
    share, step = 1.0 / (past.length + 1.0), value - past.color
    variance = (1.0 - share) * (past.variance + share * step.dot(step))
    lag = past.lag + ti.max(share, RECENT_BLEND) * (brightness(step) - past.lag) - share * brightness(step)
    return History(past.color + share * step, variance, lag, past.length + 1.0, past.behind, past.slip)


@kernel
def accumulate(
    planes: Planes,
    history: Planes,
    guides: Guides,
    change: Scratch,
    count: Static,
    cut: ti.i32,
    changed: ti.i32,
    least_blend: ti.f32,
    exposure: ti.f32,
    floor: ti.f32,
    focal: ti.f32,
    eye_x: ti.f32,
    eye_y: ti.f32,
    eye_z: ti.f32,
    scratch: Scratch,
) -> None:
    """Writes each signal's new `History` to `scratch`. `history` and `guides` are last frame's.

    `change` is read only if `changed`. `floor` is `albedo_floor`, `focal` is in pixels, and the eye is
    `reflection.epipole`.
    """
    for y, x in ti.ndrange(planes.shape[1], planes.shape[2]):
        here, motion = surface_at(planes, y, x), motion_at(planes, y, x)
        sampled = planes[EMISSION, y, x][3] != 0
        position, depth, slack = vec2(x, y) + motion, 0.0, DEPTH_TOLERANCE
        if here.nearness > 0.0:
            here.slope = slope_at(planes, y, x, here.nearness)
            depth, slack = former_depth(planes, y, x, here)
        for signal in range(count):
            past = History()
            if here.nearness > 0.0:
                seen = Reflection()
                if ti.static(count > 1):
                    if (signal == GLOSSY) & (here.roughness < MATTE):
                        before, row, column = History(), ti.i32(position[1] + 0.5), ti.i32(position[0] + 0.5)
                        if (cut == 0) & inside(guides, row, column):
                            before = unpack_history(history[GLOSSY, row, column])
                        eye = vec3(eye_x, eye_y, eye_z)
                        seen = follow_reflection(planes, y, x, here, before, position, depth, eye, focal)
                if cut == 0:
                    haste = 1.0 + (pick(FORGETTING, count, signal) - 1.0) * movement(motion + seen.shift)
                    blend = ti.max(ti.min(least_blend * haste, _MOST_BLEND), seen.blend)
                    along, source = here.slope.dot(seen.shift), position + seen.shift
                    then = here
                    then.nearness = ti.max(1.0 + along, 0.1) / depth
                    past = _fetch(
                        history, guides, count, signal, then, slack + SLOPE_ERROR * abs(along), source
                    )
                    if changed:
                        urge = pick(RESPONSE_SHARE, count, signal) * response(
                            change, signal == GLOSSY, source
                        )
                        blend += (1.0 - blend) * ti.min(urge, 1.0)
                    past.length = ti.min(past.length * (1.0 - blend), (1.0 - blend) / blend)
                past.behind, past.slip = seen.behind, seen.slip
                albedo = reflectance(planes, count, signal, y, x)
                known = brightness(past.color * albedo)
                value = without_firefly(planes, count, signal, y, x, known, FIREFLY_LEVEL / exposure)
                # A black surface, like a hole, tells nothing of the light.
                if sampled & ((brightness(albedo) >= floor) | (brightness(value) > 0.0)):
                    past = _with_sample(past, demodulated(value, albedo, floor))
            words = pack_history(past)
            scratch[2 * signal, y, x] = uvec2(words[0], words[1])
            scratch[2 * signal + 1, y, x] = uvec2(words[2], words[3])
