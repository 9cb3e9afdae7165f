"""Temporal accumulation: finds each pixel's history and adds this frame's sample to it."""

from denoise.compiler import Static, func, kernel, ti
from denoise.frame import EMISSION, MOTION, Planes
from denoise.packing import as_float, sanitized, uvec2, vec2, vec3
from denoise.stages.gradient import response
from denoise.stages.guides import Guide, Guides, clamp, inside, motion_at, slope_at, surface_at, unpack_guide
from denoise.stages.reflection import follow_reflection
from denoise.stages.resample import sinc_weights, without_ringing
from denoise.stages.signals import (
    ALBEDO_FLOOR,
    BRIGHTEST,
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

DEPTH_TOLERANCE = 0.015
"""A history tap may lie this far off the pixel's plane, as a share of depth."""
GUESSED_DEPTH_TOLERANCE = 0.1
"""The same for a frame without `previous_depth`."""
NORMAL_TOLERANCE = (0.8, 1.0, 0.5)
"""The squared difference of normals at which a history tap's weight reaches 0; 1 is 60°."""
BORROWED_LENGTH = 0.4
"""The share of its length that history keeps when it comes from beside the four nearest taps."""
SHARPNESS = (1.0, 0.5, 0.7)
"""From 0 (history is read bilinearly) to 1 (with a sinc of four taps)."""
SHARPNESS_NOISE = 3.0
"""History is read less sharply by this times its relative variance: there blur helps, and ringing biases."""
OVERSHOOT = 0.2
FORGETTING = (1.0, 1.0, 1.0)
RESPONSE_SHARE = (1.0, 1.0, 1.0)
RECENT_BLEND = 0.25
"""The blend factor of the short history that the long one is clamped to."""
FIREFLY_LEVEL = 300.0
"""In exposed radiance. Below this a sample is never limited, and the filter spreads it out instead."""
FIREFLY_RATIO = 30.0
"""Above that level, how much brighter than its history and all its neighbours a sample may be."""

_BESIDE = 1e-3  # weight of the outer taps: they count only where the nearest four all fail


@func
def _fetch(
    history: Static,
    guides: Static,
    signal: ti.i32,
    here: Guide,
    position: vec2,
    nearness: ti.f32,
    slack: ti.f32,
) -> History:
    """Reads 4×4 taps around a position in last frame, each tested on its own. Length 0 if none passes."""
    corner = ti.floor(position)
    fraction = position - corner
    across, down = sinc_weights(fraction[0], 4), sinc_weights(fraction[1], 4)
    soft, sharp, moments = vec3(0.0), vec3(0.0), vec3(0.0)
    soft_weight, sharp_weight, low, high = 0.0, 0.0, BRIGHTEST, 0.0
    depth, normal_scale = 1.0 / nearness, 1.0 / pick(NORMAL_TOLERANCE, signal)
    for j in range(4):
        vertical = ti.select(j < 2, ti.select(j == 0, down[0], down[1]), ti.select(j == 2, down[2], down[3]))
        for i in range(4):
            row, column = ti.i32(corner[1]) + j - 1, ti.i32(corner[0]) + i - 1
            if inside(guides, row, column):
                there, tap = unpack_guide(guides[row, column]), unpack_history(history[signal, row, column])
                offset = vec2(i - 1.0, j - 1.0) - fraction
                off_plane = abs(there.nearness * depth - 1.0 - here.slope.dot(offset))
                turn = there.normal - here.normal
                valid = clamp(2.0 - 2.0 * normal_scale * turn.dot(turn), 0.0, 1.0)
                valid = ti.select((off_plane < slack) & (there.object == here.object), valid, 0.0)
                valid = ti.select(there.nearness > 0.0, valid, 0.0)
                bilinear = ti.max(1.0 - abs(offset[0]), 0.0) * ti.max(1.0 - abs(offset[1]), 0.0)
                weight = valid * (
                    bilinear + _BESIDE * (2.0 - abs(offset[0])) * (2.0 - abs(offset[1])) * BESIDE
                )
                soft += weight * tap.color
                moments += weight * vec3(tap.variance, tap.recent, tap.length)
                soft_weight += weight
                horizontal = ti.select(
                    i < 2, ti.select(i == 0, across[0], across[1]), ti.select(i == 2, across[2], across[3])
                )
                sharp += (valid * horizontal * vertical - weight) * tap.color
                sharp_weight += valid * horizontal * vertical - weight
                if valid * bilinear > 0.0:
                    low, high = ti.min(low, brightness(tap.color)), ti.max(high, brightness(tap.color))
    scale = 1.0 / ti.max(soft_weight, TINY)
    soft, moments = soft * scale, moments * scale
    support = ti.min(soft_weight, 1.0)
    signal_level = moments[2] * soft.dot(soft)
    amount = pick(SHARPNESS, signal) * signal_level / (signal_level + SHARPNESS_NOISE * moments[0] + TINY)
    # A tap that failed counts as the bilinear value.
    sharp = soft + (sharp - sharp_weight * soft) * amount
    color = without_ringing(
        soft, sharp, ti.min(low, brightness(soft)), ti.max(high, brightness(soft)), OVERSHOOT
    )
    length = moments[2] * ti.min(BORROWED_LENGTH + 2.0 * support, 1.0)
    return History(color, moments[0], moments[1] + brightness(color - soft), length, 0.0)


BESIDE = 0.001


@func
def _without_firefly(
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
    focal: ti.f32,
    eye_x: ti.f32,
    eye_y: ti.f32,
    eye_z: ti.f32,
    scratch: Scratch,
) -> None:
    """Writes each signal's new `History` to `scratch`. `history` and `guides` are last frame's.

    `change` is read only if `changed`. `focal` is in pixels, and the eye is `reflection.epipole`.
    """
    for y, x in ti.ndrange(planes.shape[1], planes.shape[2]):
        here, motion = surface_at(planes, y, x), motion_at(planes, y, x)
        sampled = planes[EMISSION, y, x][3] != 0
        position, depth, slack = vec2(x, y) + motion, 0.0, DEPTH_TOLERANCE
        if here.nearness > 0.0:
            here.slope = slope_at(planes, y, x, here.nearness)
            depth = sanitized(as_float(planes[MOTION, y, x][2]))
            if depth == 0.0:
                depth, slack = 1.0 / here.nearness, GUESSED_DEPTH_TOLERANCE
            depth = clamp(depth, 1.0 / BRIGHTEST, BRIGHTEST)
            slack += abs(here.slope[0]) + abs(
                here.slope[1]
            )  # the two frames' jitters differ by up to a pixel
        for signal in range(count):
            past = History(vec3(0.0), 0.0, 0.0, 0.0, 0.0)
            if here.nearness > 0.0:
                if cut == 0:
                    blend, shift, slip = least_blend * pick(FORGETTING, signal), vec2(0.0), 0.0
                    if ti.static(count > 1):
                        if (signal == GLOSSY) & (abs(eye_x) + abs(eye_y) + abs(eye_z) > 0.0):
                            eye = vec3(eye_x, eye_y, eye_z)
                            seen = follow_reflection(planes, y, x, here, position, depth, eye, focal)
                            blend, shift, slip = ti.max(blend, seen.blend), seen.shift, seen.slip
                    along = here.slope.dot(shift)
                    nearness = ti.max(1.0 + along, 0.1) / depth
                    past = _fetch(
                        history, guides, signal, here, position + shift, nearness, slack + 0.2 * abs(along)
                    )
                    if changed:
                        urge = response(change, signal == GLOSSY, position + shift) * pick(
                            RESPONSE_SHARE, signal
                        )
                        blend += (1.0 - blend) * ti.min(urge, 1.0)
                    past.length = ti.min(past.length * (1.0 - blend), (1.0 - blend) / blend)
                    past.slip = slip
                albedo = reflectance(planes, count, signal, y, x)
                known = brightness(past.color * albedo)
                value = _without_firefly(planes, count, signal, y, x, known, FIREFLY_LEVEL / exposure)
                # A black surface, like a hole, tells nothing of the light.
                if sampled & ((brightness(albedo) >= ALBEDO_FLOOR) | (brightness(value) > 0.0)):
                    value = demodulated(value, albedo)
                    past.length += 1.0
                    share, step = 1.0 / past.length, value - past.color
                    past.color += share * step
                    past.variance = (1.0 - share) * (past.variance + share * step.dot(step))
                    past.recent += ti.max(share, RECENT_BLEND) * (brightness(value) - past.recent)
            words = pack_history(past)
            scratch[2 * signal, y, x] = uvec2(words[0], words[1])
            scratch[2 * signal + 1, y, x] = uvec2(words[2], words[3])
