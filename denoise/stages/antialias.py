"""Temporal anti-aliasing of the whole linear image: the mean over jitters is a box filter.

Each pixel's spare word holds its history's length, and what `wakes` needs to tell whose history it is.
"""

from typing import Any

from denoise import device
from denoise.compiler import Static, func, kernel, limit_registers, ti
from denoise.frame import SURFACE, Planes, emitted
from denoise.image import Pixels
from denoise.packing import unpack_color, vec2, vec3, vec4
from denoise.stages import wakes
from denoise.stages.footprint import Ramp, Slopes, limited, moved, pack_slopes
from denoise.stages.gradient import response
from denoise.stages.guides import Guides, clamp, inside, motion_at, movement, nearness_of
from denoise.stages.signals import (
    BRIGHTEST,
    GLOSSY,
    INDIRECT,
    TINY,
    Scratch,
    brightness,
    reflectance,
    rgb,
    unpack_history,
)
from denoise.stages.wakes import LEAST_PARALLAX, abuts_mover, drift_of, remembered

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
SHARPENING = 0.13
"""Each neighbour's negative weight in motion, which makes up for the blur of resampling."""
CONTRAST_LIMIT = 0.13
"""Those two, and the neighbours' slope, fade where two pixels' squared difference over their product
exceeds one over this.
"""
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
UNDERSHOOT = 0.9
"""A pixel is at least this share of the darkest around it, so that a steep ramp leaves no dark fringe."""
ARRIVAL = 1.8
"""Doubtful history gives way to an emitter this many times as bright.

A thin lamp loses its history in the frames that miss it. Taking it in full in the others keeps its energy.
"""
SLIP_BLEND = 1.0
"""The blend factor that is added where all light is a reflection that slides over its surface."""
CHANGE_BLEND = 1.0
"""The weight of the gradient's response."""
FIXED_BLEND = 0.1
"""The least blend factor where light may have changed and no gradient says where."""

_LAMP = 10.0  # history this much brighter than the pixel is a lamp that this jitter missed, not a reflection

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
def _known(history: Static, count: Static, y: ti.i32, x: ti.i32) -> ti.f32:
    """For how many frames a pixel's light has been followed; at least 1."""
    length = 0.0
    for signal in range(ti.static(min(INDIRECT, count - 1)), count):  # a metal has no diffuse history
        if length < 1.0:
            length = unpack_history(history[signal, y, x]).length
        if length < 1.0:  # a hole that moves with the checkerboard never gets any
            row, column = ti.min(y ^ 1, history.shape[1] - 1), ti.min(x ^ 1, history.shape[2] - 1)
            beside = unpack_history(history[signal, y, column])
            below = unpack_history(history[signal, row, x])
            length = ti.max(beside.length, below.length)
    return ti.max(length, 1.0)


@func
def _boxed(past: Ramp, around: _Surroundings, margin: ti.f32, strength: ti.f32) -> Ramp:
    """History, drawn into the range of this frame's 3×3 pixels. Its slopes fade as its mean is moved."""
    room = (around.high - around.low) * margin
    mean = past.mean * (1.0 - strength) + clamp(past.mean, around.low - room, around.high + room) * strength
    kept = ti.min(mean, past.mean) / (ti.max(mean, past.mean) + TINY)
    return Ramp(mean, past.across * kept, past.down * kept)


@func
def _updated(
    past: Ramp, around: _Surroundings, darkest: vec3, weight: ti.f32, jittered: ti.f32, jitter: vec2
) -> Ramp:
    """Fits the ramp to one more sample, which lies at `jitter`. What it predicts does not flicker."""
    drawn = ti.max(weight * (NEIGHBOUR_RATE + (1.0 - NEIGHBOUR_RATE) * weight), 0.5 * (1.0 - jittered))
    across = past.across + drawn * (NEIGHBOUR_SLOPE * around.across - past.across)
    down = past.down + drawn * (NEIGHBOUR_SLOPE * around.down - past.down)
    value = around.center - across * jitter[0] - down * jitter[1]
    lesson = (value - past.mean) * (12.0 * LEARNING * weight * (1.0 - weight))  # a jitter's variance is 1/12
    mean = ti.max(past.mean * (1.0 - weight) + value * weight, UNDERSHOOT * darkest)
    return limited(Ramp(mean, across + lesson * jitter[0], down + lesson * jitter[1]))


@kernel
def mark_surprises(
    planes: Planes, guides: Guides, previous: Pixels, stamp: ti.i32, marks: device.Table
) -> None:
    for probe in range(wakes.probes(planes)):
        wakes.mark_surprise(planes, guides, previous, 3, stamp, probe, marks)


@kernel
def resolve(
    planes: Planes,
    scratch: Scratch,
    side: ti.i32,
    history: Planes,
    change: Scratch,
    previous: Pixels,
    previous_slopes: Slopes,
    marks: device.Table,
    stamp: ti.i32,
    count: Static,
    stored: Static,
    cut: ti.i32,
    changed: ti.i32,
    flickered: ti.i32,
    measured: ti.i32,
    least_blend: ti.f32,
    jittered: ti.f32,
    jitter_x: ti.f32,
    jitter_y: ti.f32,
    pixels: Pixels,
    slopes: Slopes,
) -> None:
    """Blends the image in plane `side` of `scratch` with `previous`. Slopes are used only if `stored`.

    `changed` says that the scene has, `flickered` that its emitters have, and `measured` that `change` holds
    a gradient. `jittered` is 1 for point samples and 0 for frames that come anti-aliased.
    """
    limit_registers(64)
    for y, x in pixels:
        around = _survey(planes, scratch, side, y, x)
        motion = motion_at(planes, around.row, around.column)
        position, parallax = vec2(x, y) + motion, (motion - motion_at(planes, y, x)).norm()
        lent = ti.select(parallax > LEAST_PARALLAX, 1, 0)
        if changed:
            lent |= abuts_mover(planes, y, x)
        row, column = ti.i32(ti.floor(position[1] + 0.5)), ti.i32(ti.floor(position[0] + 0.5))
        past, length, darkest = Ramp(), 0.0, around.low
        if (cut == 0) & inside(previous, row, column):
            darkest = ti.min(darkest, rgb(previous[row, column]))
            past = moved(previous, previous_slopes, stored, position)
            memory, fraction = ti.i32(previous[row, column][3]), position - ti.floor(position)
            drift, level, was = drift_of(memory, motion), brightness(around.center), brightness(past.mean)
            mismatch = ti.min((drift + PARALLAX_SHARE * parallax) / MISMATCH, 1.0)
            detail = (around.detail + FLAT_BLEND * DETAIL) / (around.detail + DETAIL)
            blur = 4.0 * fraction.dot(1.0 - fraction) * (1.0 if ti.static(stored) else ESTIMATED_BLUR)
            blend = least_blend + RESAMPLING_BLEND * blur * detail
            share = 0.0
            if ti.static(count > 1):
                glossy = unpack_history(history[GLOSSY, y, x])
                share = brightness(glossy.color * reflectance(planes, count, GLOSSY, y, x))
                share = ti.min(share / (ti.max(level, was / _LAMP) + TINY), 1.0)
                blend += SLIP_BLEND * share * glossy.slip
            blend += mismatch * MISMATCH_BLEND
            if (mismatch > 0.0) & (nearness_of(planes[SURFACE, around.row, around.column][0]) > 0.0):
                blend += mismatch * DISOCCLUSION_BLEND / _known(history, count, around.row, around.column)
            if measured:
                urge = (1.0 - share) * response(change, 0, position) + share * response(change, 1, position)
                blend += CHANGE_BLEND * urge
            elif changed:
                blend = ti.max(blend, FIXED_BLEND)
            wake = memory >> 16 & 1 & ~lent  # an edge has just left, and may have spilled into this pixel
            wake |= wakes.is_marked(marks, stamp, row, column)
            strength = ti.min(drift / MISMATCH + wake + flickered, 1.0)
            if strength > 0.0:
                glow = brightness(emitted(planes, y, x))
                blend += strength * ti.max(glow - ARRIVAL * was, 0.0) / (glow + TINY)
            length = clamp(1.0 / blend - 1.0, 0.0, (memory >> 17) * 0.5)
            past = _boxed(past, around, BOX_MARGIN * (1.0 - mismatch), strength)

        weight = 1.0 / (length + 1.0)
        smoothing = SMOOTHING * weight - SHARPENING * movement(motion) * (1.0 - weight)
        around.center += around.curve * (jittered * smoothing)
        ramp = _updated(past, around, darkest, weight, jittered, vec2(jitter_x, jitter_y))
        pixels[y, x] = vec4(ramp.mean, remembered(length + 1.0, lent, motion))
        if ti.static(stored):
            slopes[y, x] = pack_slopes(ramp)
