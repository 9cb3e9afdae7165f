"""Temporal anti-aliasing of the whole linear image: the mean over jitters is a box filter.

Each pixel's spare word holds its history's length and the motion it was found by. History that moved
differently from what now lies on it belongs to another surface, which needs no guides to see.
"""

from denoise.compiler import Static, func, kernel, ti
from denoise.frame import SURFACE, Planes
from denoise.image import Pixels
from denoise.packing import unpack_color, vec2, vec3, vec4
from denoise.stages.gradient import response
from denoise.stages.guides import clamp, motion_at, nearness_of
from denoise.stages.resample import sinc_weights, without_ringing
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

SILHOUETTE = 0.03
"""A neighbour nearer by this share of depth lends its motion, so that an edge moves with its object."""
RECENTERING = (0.6, 0.6)
"""How far a sample is moved back from its jitter along the image's gradient: in a first frame, in motion."""
SMOOTHING = 0.05
"""Each neighbour's weight in a first frame, where it stands in for the other jitters."""
SHARPENING = 0.03
"""Each neighbour's negative weight in motion, which makes up for the blur of resampling."""
CONTRAST_LIMIT = 0.3
"""Those three fade between pixels whose squared difference exceeds their product over this."""
RESAMPLING_BLEND = 0.1
"""The blend factor that is added for history which lies halfway between pixels on one axis."""
FLAT_BLEND = 0.3
DETAIL = 0.01
OVERSHOOT = 0.4
"""See `without_ringing`."""
MISMATCH = 0.7
"""In pixels a frame: the difference in motion at which history is no longer trusted."""
MISMATCH_BLEND = 0.1
DISOCCLUSION_BLEND = 1.0
BOX_MARGIN = 0.3
"""Trusted history may leave the range of the 3×3 pixels by this share of that range."""
MOVING_CLAMP = 0.3
"""The share of what lies outside that is removed each frame, when only the camera moves."""
SLIP_BLEND = 0.5
"""The blend factor that is added where all light is a reflection that slides over its surface."""
CHANGE_BLEND = 1.0
FIXED_BLEND = 0.1
"""The least blend factor where light may have changed and no gradient says where."""

_LONGEST = 63.0  # frames; lengths are kept in quarters, in a byte


@func
def _remembered(length: ti.f32, motion: vec2) -> ti.f32:
    """Length and motion in quarters, a byte each, as a whole number. Motion wraps."""
    steps = ti.cast(ti.floor(motion * 4.0 + 0.5), ti.i32)
    return ti.f32(
        ti.i32(ti.min(length, _LONGEST) * 4.0 + 0.5) << 16 | (steps[0] & 0xFF) << 8 | steps[1] & 0xFF
    )


@func
def _resampled(previous: Static, position: vec2, taps: Static) -> vec3:
    corner = ti.floor(position)
    fraction = position - corner
    across, down = sinc_weights(fraction[0], taps), sinc_weights(fraction[1], taps)
    top, left = ti.i32(corner[1]), ti.i32(corner[0])
    columns = [clamp(left + i + 1 - taps // 2, 0, previous.shape[1] - 1) for i in ti.static(range(taps))]
    sharp, soft, low, high = vec4(0.0), vec4(0.0), BRIGHTEST, 0.0
    for j in range(taps):
        row = clamp(top + j + 1 - taps // 2, 0, previous.shape[0] - 1)
        line, vertical = vec4(0.0), 0.0
        for i in ti.static(range(taps)):
            line += across[i] * previous[row, columns[i]]
            vertical = ti.select(j == i, down[i], vertical)
        sharp += vertical * line
    for j in range(2):
        row = clamp(top + j, 0, previous.shape[0] - 1)
        first, second = previous[row, columns[taps // 2 - 1]], previous[row, columns[taps // 2]]
        soft += (first * (1.0 - fraction[0]) + second * fraction[0]) * ti.select(
            j, fraction[1], 1.0 - fraction[1]
        )
        low = ti.min(low, brightness(first), brightness(second))
        high = ti.max(high, brightness(first), brightness(second))
    return without_ringing(
        vec3(soft[0], soft[1], soft[2]), vec3(sharp[0], sharp[1], sharp[2]), low, high, OVERSHOOT
    )


@kernel
def resolve(
    planes: Planes,
    scratch: Scratch,
    side: ti.i32,
    history: Planes,
    change: Scratch,
    previous: Pixels,
    count: Static,
    taps: Static,
    cut: ti.i32,
    changed: ti.i32,
    measured: ti.i32,
    least_blend: ti.f32,
    jittered: ti.f32,
    jitter_x: ti.f32,
    jitter_y: ti.f32,
    pixels: Pixels,
) -> None:
    """Blends the image in plane `side` of `scratch` with `previous`, read through `taps`² pixels.

    `changed` says that light may have changed, and `measured` that `change` says where. `jittered` is 1
    for point samples and 0 for frames that come anti-aliased.
    """
    for y, x in pixels:
        words = scratch[side, y, x]
        center = unpack_color(words[0], words[1])
        level = ti.min(brightness(center), BRIGHTEST)
        low, high, rise, curve, detail = center, center, vec3(0.0), vec3(0.0), 0.0
        nearest, near_y, near_x = nearness_of(planes[SURFACE, y, x][0]) * (1.0 + SILHOUETTE), y, x
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                row, column = clamp(y + dy, 0, pixels.shape[0] - 1), clamp(x + dx, 0, pixels.shape[1] - 1)
                words = scratch[side, row, column]
                tap, nearness = unpack_color(words[0], words[1]), nearness_of(planes[SURFACE, row, column][0])
                low, high = ti.min(low, tap), ti.max(high, tap)
                if nearness > nearest:
                    nearest, near_y, near_x = nearness, row, column
                if (dy == 0) != (dx == 0):
                    other = ti.min(brightness(tap), BRIGHTEST)
                    mild = level * other / (level * other + CONTRAST_LIMIT * (level - other) ** 2 + TINY)
                    rise += (tap - center) * (mild * 0.5 * (dx * jitter_x + dy * jitter_y))
                    curve += (tap - center) * mild
                    detail += (level - other) ** 2 / ((level + other) ** 2 + TINY)

        motion = motion_at(planes, near_y, near_x)
        position = vec2(x, y) + motion
        row, column = ti.i32(ti.floor(position[1] + 0.5)), ti.i32(ti.floor(position[0] + 0.5))
        past, length, moving = vec3(0.0), 0.0, 0.0
        if (cut == 0) & (0 <= row < pixels.shape[0]) & (0 <= column < pixels.shape[1]):
            past, memory = _resampled(previous, position, taps), ti.i32(previous[row, column][3])
            now = ti.i32(_remembered(0.0, motion))
            drift = vec2(((memory >> 8) - (now >> 8)) << 24 >> 24, (memory - now) << 24 >> 24) * 0.25
            parallax = motion - motion_at(planes, y, x)
            mismatch = ti.max(drift.norm() - 0.36, 0.0) + PARALLAX_SHARE * parallax.norm()
            mismatch = ti.min(mismatch / MISMATCH, 1.0)
            fraction = position - ti.floor(position)
            blur = 4.0 * fraction.dot(1.0 - fraction)
            moving = ti.min(4.0 * (abs(motion[0]) + abs(motion[1])), 1.0)

            blend = least_blend + RESAMPLING_BLEND * blur * (detail + FLAT_BLEND * DETAIL) / (detail + DETAIL)
            known = unpack_history(history[ti.static(min(INDIRECT, count - 1)), near_y, near_x]).length
            blend += mismatch * (
                MISMATCH_BLEND + ti.select(nearest > 0.0, DISOCCLUSION_BLEND / ti.max(known, 1.0), 0.0)
            )
            share = 0.0
            if ti.static(count > 1):
                glossy = unpack_history(history[GLOSSY, y, x])
                share = brightness(glossy.color * reflectance(planes, count, GLOSSY, y, x))
                share = ti.min(share / (level + TINY), 1.0)
                blend += SLIP_BLEND * share * glossy.slip
            if changed & measured:
                urge = (1.0 - share) * response(change, 0, position) + share * response(change, 1, position)
                blend += CHANGE_BLEND * urge
            elif changed:
                blend = ti.max(blend, FIXED_BLEND)
            blend = ti.min(blend, 1.0)
            length = ti.min((memory >> 16) * 0.25, (1.0 - blend) / blend)

            margin = (high - low) * (BOX_MARGIN * (1.0 - mismatch))
            strength = ti.select(changed, 1.0, ti.min(MOVING_CLAMP * moving + mismatch, 1.0))
            past = past * (1.0 - strength) + clamp(past, low - margin, high + margin) * strength

        weight = 1.0 / (length + 1.0)
        recentering = RECENTERING[0] * weight + RECENTERING[1] * moving * (1.0 - weight)
        smoothing = SMOOTHING * weight - SHARPENING * moving * (1.0 - weight)
        value = ti.max(center + jittered * (smoothing * curve - recentering * rise), 0.0)
        pixels[y, x] = vec4(past * (1.0 - weight) + value * weight, _remembered(length + 1.0, motion))


PARALLAX_SHARE = 0.3
