"""Temporal anti-aliasing of the whole linear image: the mean over jitters is a box filter.

Each pixel's spare word holds its history's length and the motion it was found by. History that moved
differently from what now lies on it belongs to another surface, which needs no guides to see.
"""

from typing import Any

from denoise.compiler import Static, func, kernel, ti
from denoise.frame import SURFACE, Planes
from denoise.image import Pixels
from denoise.packing import unpack_color, vec2, vec3, vec4
from denoise.stages.footprint import Ramp, Slopes, limited, moved, pack_slopes
from denoise.stages.gradient import response
from denoise.stages.guides import clamp, inside, motion_at, movement, nearness_of
from denoise.stages.signals import (
    BRIGHTEST,
    GLOSSY,
    INDIRECT,
    TINY,
    Scratch,
    brightness,
    reflectance,
    unpack_history,
)

SILHOUETTE = 0.031
"""A neighbour nearer by this share of depth lends its motion, so that an edge moves with its object."""
LEARNING = 1.2
"""How fast a pixel's ramp follows the samples within it, against its mean."""
NEIGHBOUR_SLOPE = 1.2
"""The share of the slope between a pixel's neighbours that a new ramp starts with."""
NEIGHBOUR_RATE = 0.045
"""How fast a ramp is drawn to that slope, against the mean's blend factor."""
SMOOTHING = 0.2
"""Each neighbour's weight in a first frame, where it stands in for the other jitters."""
SHARPENING = 0.12
"""Each neighbour's negative weight in motion, which makes up for the blur of resampling."""
CONTRAST_LIMIT = 0.13
"""Those three fade between pixels whose squared difference exceeds their product over this."""
RESAMPLING_BLEND = 0.11
"""The blend factor that is added for history which lies halfway between pixels on one axis."""
ESTIMATED_BLUR = 1.4
"""Its factor where slopes are not stored."""
FLAT_BLEND = 0.55
"""The share of that which remains where the picture is flat, and resampling has nothing to blur."""
DETAIL = 0.004
"""The summed squared contrast with four neighbours at which a picture is halfway to not being flat."""
MISMATCH = 0.7
"""In pixels a frame: the difference in motion at which history is no longer trusted."""
PARALLAX_SHARE = 0.16
"""How much of the difference between a pixel's own and its lent motion counts towards that."""
MISMATCH_BLEND = 0.11
"""The blend factor that is added for history which is not trusted."""
DISOCCLUSION_BLEND = 1.9
"""And this over the length of the light's history, which is short if the surface was hidden."""
BOX_MARGIN = 0.17
"""Trusted history may leave the range of the 3×3 pixels by this share of that range."""
MOVING_CLAMP = 0.3
"""The share of what lies outside that is removed each frame, when only the camera moves."""
SLIP_BLEND = 0.8
"""The blend factor that is added where all light is a reflection that slides over its surface."""
CHANGE_BLEND = 1.0
"""The weight of the gradient's response."""
CHANGE_CLAMP = 3.0
"""The same for the share that is removed outside the range."""
FIXED_BLEND = 0.1
"""The least blend factor where light may have changed and no gradient says where."""

_LONGEST = 63.0  # frames; lengths are kept in quarters, in a byte
_ROUNDING = 0.36  # pixels: two motions that are equal can round a quarter apart on both axes

_Surroundings: Any = ti.types.struct(
    center=vec3,
    low=vec3,
    high=vec3,
    across=vec3,
    down=vec3,
    curve=vec3,
    detail=ti.f32,
    row=ti.i32,
    column=ti.i32,
)
"""This frame around a pixel: its range, slopes, Laplacian and contrast, and the pixel that lends motion."""


@func
def _survey(planes: Static, scratch: Static, side: ti.i32, y: ti.i32, x: ti.i32) -> _Surroundings:
    words = scratch[side, y, x]
    center = unpack_color(words[0], words[1])
    found = _Surroundings(center=center, low=center, high=center, row=y, column=x)
    level = ti.min(brightness(center), BRIGHTEST)
    nearest = nearness_of(planes[SURFACE, y, x][0]) * (1.0 + SILHOUETTE)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            row, column = clamp(y + dy, 0, planes.shape[1] - 1), clamp(x + dx, 0, planes.shape[2] - 1)
            words = scratch[side, row, column]
            tap, nearness = unpack_color(words[0], words[1]), nearness_of(planes[SURFACE, row, column][0])
            found.low, found.high = ti.min(found.low, tap), ti.max(found.high, tap)
            if nearness > nearest:
                nearest, found.row, found.column = nearness, row, column
            if (dy == 0) != (dx == 0):
                other = ti.min(brightness(tap), BRIGHTEST)
                mild = level * other / (level * other + CONTRAST_LIMIT * (level - other) ** 2 + TINY)
                found.across += (tap - center) * (mild * 0.5 * dx)
                found.down += (tap - center) * (mild * 0.5 * dy)
                found.curve += (tap - center) * mild
                found.detail += (level - other) ** 2 / ((level + other) ** 2 + TINY)
    return found


@func
def _remembered(length: ti.f32, motion: vec2) -> ti.i32:
    """Length and motion in quarters, a byte each: exact as a float. Motion wraps."""
    steps = ti.cast(ti.floor(motion * 4.0 + 0.5), ti.i32)
    return ti.i32(ti.min(length, _LONGEST) * 4.0 + 0.5) << 16 | (steps[0] & 0xFF) << 8 | steps[1] & 0xFF


@func
def _mismatch(memory: ti.i32, motion: vec2, own_motion: vec2) -> ti.f32:
    """From 0 to 1: how likely history is to belong to another surface."""
    now = _remembered(0.0, motion)
    drift = vec2(((memory >> 8) - (now >> 8)) << 24 >> 24, (memory - now) << 24 >> 24) * 0.25
    pixels = ti.max(drift.norm() - _ROUNDING, 0.0) + PARALLAX_SHARE * (motion - own_motion).norm()
    return ti.min(pixels / MISMATCH, 1.0)


@func
def _boxed(past: Ramp, around: _Surroundings, margin: ti.f32, strength: ti.f32) -> Ramp:
    """History, drawn into the range of this frame's 3×3 pixels. Its slopes fade as its mean is moved."""
    room = (around.high - around.low) * margin
    mean = past.mean * (1.0 - strength) + clamp(past.mean, around.low - room, around.high + room) * strength
    kept = ti.min(mean, past.mean) / (ti.max(mean, past.mean) + TINY)
    return Ramp(mean, past.across * kept, past.down * kept)


@func
def _updated(past: Ramp, around: _Surroundings, weight: ti.f32, jittered: ti.f32, jitter: vec2) -> Ramp:
    """Fits the ramp to one more sample, which lies at `jitter`. What it predicts does not flicker."""
    drawn = ti.max(weight * (NEIGHBOUR_RATE + (1.0 - NEIGHBOUR_RATE) * weight), 0.5 * (1.0 - jittered))
    across = past.across + drawn * (NEIGHBOUR_SLOPE * around.across - past.across)
    down = past.down + drawn * (NEIGHBOUR_SLOPE * around.down - past.down)
    value = around.center - across * jitter[0] - down * jitter[1]
    lesson = (value - past.mean) * (12.0 * LEARNING * weight * (1.0 - weight))  # a jitter's variance is 1/12
    mean = past.mean * (1.0 - weight) + value * weight
    return limited(Ramp(mean, across + lesson * jitter[0], down + lesson * jitter[1]))


@kernel
def resolve(
    planes: Planes,
    scratch: Scratch,
    side: ti.i32,
    history: Planes,
    change: Scratch,
    previous: Pixels,
    previous_slopes: Slopes,
    count: Static,
    stored: Static,
    cut: ti.i32,
    unseen: ti.i32,
    measured: ti.i32,
    least_blend: ti.f32,
    jittered: ti.f32,
    jitter_x: ti.f32,
    jitter_y: ti.f32,
    pixels: Pixels,
    slopes: Slopes,
) -> None:
    """Blends the image in plane `side` of `scratch` with `previous`. Slopes are used only if `stored`.

    `measured` says that `change` holds a gradient, and `unseen` that something may have changed which that
    does not show. `jittered` is 1 for point samples and 0 for frames that come anti-aliased.
    """
    for y, x in pixels:
        around = _survey(planes, scratch, side, y, x)
        motion = motion_at(planes, around.row, around.column)
        position = vec2(x, y) + motion
        row, column = ti.i32(ti.floor(position[1] + 0.5)), ti.i32(ti.floor(position[0] + 0.5))
        past, length, moving = Ramp(), 0.0, movement(motion)
        if (cut == 0) & inside(previous, row, column):
            memory, fraction = ti.i32(previous[row, column][3]), position - ti.floor(position)
            mismatch = _mismatch(memory, motion, motion_at(planes, y, x))
            detail = (around.detail + FLAT_BLEND * DETAIL) / (around.detail + DETAIL)
            blur = 4.0 * fraction.dot(1.0 - fraction) * (1.0 if ti.static(stored) else ESTIMATED_BLUR)
            blend = least_blend + RESAMPLING_BLEND * blur * detail
            diffuse = unpack_history(history[ti.static(min(INDIRECT, count - 1)), around.row, around.column])
            known, share = diffuse.length, 0.0
            if ti.static(count > 1):
                glossy = unpack_history(history[GLOSSY, y, x])
                share = brightness(glossy.color * reflectance(planes, count, GLOSSY, y, x))
                share = ti.min(share / (brightness(around.center) + TINY), 1.0)
                blend += SLIP_BLEND * share * glossy.slip
                known = ti.select(known > 0.0, known, glossy.length)  # a metal has no diffuse history
            blend += mismatch * MISMATCH_BLEND
            if nearness_of(planes[SURFACE, around.row, around.column][0]) > 0.0:
                blend += mismatch * DISOCCLUSION_BLEND / ti.max(known, 1.0)
            strength = MOVING_CLAMP * moving + mismatch + unseen
            if measured:
                urge = (1.0 - share) * response(change, 0, position) + share * response(change, 1, position)
                blend += CHANGE_BLEND * urge
                strength += CHANGE_CLAMP * urge
            elif unseen:
                blend = ti.max(blend, FIXED_BLEND)
            length = clamp(1.0 / blend - 1.0, 0.0, (memory >> 16) * 0.25)
            past = moved(previous, previous_slopes, stored, position)
            past = _boxed(past, around, BOX_MARGIN * (1.0 - mismatch), ti.min(strength, 1.0))

        weight = 1.0 / (length + 1.0)
        around.center += around.curve * (
            jittered * (SMOOTHING * weight - SHARPENING * moving * (1.0 - weight))
        )
        ramp = _updated(past, around, weight, jittered, vec2(jitter_x, jitter_y))
        pixels[y, x] = vec4(ramp.mean, _remembered(length + 1.0, motion))
        if ti.static(stored):
            slopes[y, x] = pack_slopes(ramp)
