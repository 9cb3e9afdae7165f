"""The variance-guided à-trous filter (Dammertz et al. 2010, Schied et al. 2017), all signals at once.

Colours are compared against the variance of both pixels, not the centre's alone. The weight is then the
same in both directions: a dark pixel takes as much of a bright sample as that gives up, and no energy
is lost. The variance is that of the mean, so the filter narrows as history grows.
"""

import math

from denoise.compiler import DeviceArray, Static, func, kernel, limit_registers, ti
from denoise.frame import Planes, emitted
from denoise.packing import pack_color, vec2, vec3, vec4
from denoise.stages.edges import with_edges
from denoise.stages.guides import Guide, Guides, clamp, direction, inside, unpack_guide
from denoise.stages.signals import (
    DIRECT,
    GLOSSY,
    TINY,
    Scratch,
    pack_tap,
    pick,
    reflectance,
    rgb,
    unpack_history,
    unpack_tap,
)

COLOR_TOLERANCE = (10.0, 26.0, 9.0, 7.3)
"""In the first pass, the squared difference in variances at which a tap's weight is a sixteenth."""
COLOR_TOLERANCE_GROWTH = (0.88, 0.79, 1.0, 0.89)
"""Its factor for each doubling of the step."""
YOUNG_TOLERANCE = (2.4, 2.6, 0.91, 2.2)
"""Its factor for a single frame, which fades as history grows."""
NEIGHBOUR_VARIANCE = 1.15
"""The weight of a tap's variance beside the centre's."""
VARIANCE_FLOOR = (0.0016, 0.11, 0.017, 0.0049)
"""The least relative variance of a sample: a pixel that has seen no bright path yet still may."""
NORMAL_SHARPNESS = (2.0, 0.24, 2.1, 1.4)
"""One over the squared difference of normals at which a tap's weight is a sixteenth."""
NORMAL_SHARPNESS_GROWTH = 0.86
"""Its factor for each doubling of the step."""
NORMAL_CONFIDENCE = 0.18
"""Normals count for more by this share for each unit of confidence: less noise shows more relief."""
LOBE_FLOOR = 0.02
"""In radians: the narrowest lobe by which specular normals are compared."""
ROUGHNESS_SHARPNESS = 8.6
"""The same as for normals, for the roughness of a specular tap."""
LOBE_REACH = 1.0
"""The share of its lobe's width on screen over which a reflection may be blurred."""
DEPTH_TOLERANCE = 1.1
"""How far off the centre's plane a tap may lie, over its distance across the screen."""
SLOPE_TOLERANCE = 0.51
"""And in addition, this share of the plane's own rise over that distance."""
SIDE_WEIGHT = (0.52, 0.51, 0.71, 0.55)
"""Of a tap beside the centre, whose own weight is 1. A corner has the square."""
SIDE_GROWTH = (1.2, 0.99, 1.1, 1.3)
"""Its factor for each doubling of the step."""

_DEPTH_ROUNDING = 1e-3  # relative; covers depth from half-precision files
_HOLE_LENGTH = 0.5  # frames; what a filled hole's mean is worth


def filter_signals(
    planes: DeviceArray,
    history: DeviceArray,
    guides: DeviceArray,
    steps: tuple[int, ...],
    focal: float,
    floor: float,
    scratch: DeviceArray,
) -> int:
    """Filters `history` with taps each of `steps` apart, multiplies albedo back and adds emission.

    Returns the plane of `scratch` that holds the image, as `pack_color` words.
    """
    count = history.shape[0]
    for k, step in enumerate(steps):
        place = k == 0, k == len(steps) - 1, step, math.log2(step), ~k & 1
        _filter(planes, history, guides, count, *place, focal, floor, scratch)
    return ~len(steps) & 1


@func
def plane_weight(here: Guide, there: Guide, offset: vec2, reach: ti.f32, focal: ti.f32) -> ti.f32:
    """1 for a tap on the centre's plane, falling to 0 off it. `offset` and `reach` are in pixels."""
    rise = abs(here.slope[0]) + abs(here.slope[1])
    scale = 1.0 / (reach * (DEPTH_TOLERANCE / focal + SLOPE_TOLERANCE * rise) + _DEPTH_ROUNDING)
    off_plane = there.nearness * (1.0 / here.nearness) - 1.0 - here.slope.dot(offset)
    off_plane = clamp(off_plane * scale, -1.0, 1.0)
    return 1.0 - off_plane * off_plane


@func
def _tap(
    history: Static,
    scratch: Static,
    first: Static,
    count: Static,
    signal: Static,
    side: ti.i32,
    y: ti.i32,
    x: ti.i32,
) -> vec4:
    """A signal's colour and the variance of that."""
    value = vec4(0.0)
    if ti.static(first):
        past = unpack_history(history[signal, y, x])
        variance = past.variance + pick(VARIANCE_FLOOR, count, signal) * past.color.dot(past.color)
        value = vec4(past.color, variance / ti.max(past.length, _HOLE_LENGTH))
    else:
        value = unpack_tap(scratch[2 * signal + side, y, x])
    return value


def _growth(factor: float, level: ti.f32) -> ti.f32:
    return ti.exp(level * ti.log(factor))


@func
def _apart(count: Static, signal: Static, here: Guide, there: Guide, bend: ti.f32, angle: ti.f32) -> ti.f32:
    """1 for surfaces that receive the same light, and more as they differ. `angle` lies between them."""
    value = pick(NORMAL_SHARPNESS, count, signal) * bend
    if ti.static(signal == GLOSSY):
        narrowness = 1.0 / (here.roughness * here.roughness + LOBE_FLOOR)
        reach, rougher = angle * narrowness / LOBE_REACH, there.roughness - here.roughness
        value = value * narrowness + reach * reach + ROUGHNESS_SHARPNESS * rougher * rougher
    return 1.0 + value


@func
def _likeness(center: vec4, tap: vec4, tolerance: ti.f32, apart: ti.f32) -> ti.f32:
    """(apart + squared difference / tolerated variance)⁻⁴: close to a Gaussian, for one division."""
    change = rgb(tap - center)
    noise = tolerance * (center[3] + NEIGHBOUR_VARIANCE * tap[3]) + TINY
    root = noise / (noise * apart + change.dot(change))
    return (root * root) * (root * root)


@kernel
def _filter(
    planes: Planes,
    history: Planes,
    guides: Guides,
    count: Static,
    first: Static,
    last: Static,
    step: ti.i32,
    level: ti.f32,
    side: ti.i32,
    focal: ti.f32,
    floor: ti.f32,
    scratch: Scratch,
) -> None:
    limit_registers(80)
    for y, x in guides:
        here = unpack_guide(guides[y, x])
        centers = [_tap(history, scratch, first, count, s, side, y, x) for s in ti.static(range(count))]
        totals = [vec4(centers[s]) for s in ti.static(range(count))]
        weights = [1.0 for s in ti.static(range(count))]
        if here.nearness > 0.0:
            relief = (1.0 + NORMAL_CONFIDENCE * here.confidence) * _growth(NORMAL_SHARPNESS_GROWTH, level)
            youth, tolerances, sides = 1.0 / ti.max(here.confidence, 1.0), vec3(0.0), vec3(0.0)
            for s in ti.static(range(count)):
                young = 1.0 + youth * (pick(YOUNG_TOLERANCE, count, s) - 1.0)
                tolerances[s] = (
                    pick(COLOR_TOLERANCE, count, s)
                    * young
                    * _growth(pick(COLOR_TOLERANCE_GROWTH, count, s), level)
                )
                sides[s] = pick(SIDE_WEIGHT, count, s) * _growth(pick(SIDE_GROWTH, count, s), level)
            for line in range(4):
                dx, dy = direction(line)
                for sign in ti.static((-1, 1)):  # without a branch, so that the loads of both overlap
                    row, column = y + sign * dy * step, x + sign * dx * step
                    within = inside(guides, row, column)
                    row, column = ti.select(within, row, y), ti.select(within, column, x)
                    there = unpack_guide(guides[row, column])
                    shared = plane_weight(here, there, vec2(dx, dy) * (sign * step), step, focal)
                    shared *= ti.select(within, there.confidence * (1.0 / here.confidence), 0.0)
                    turn = there.normal - here.normal
                    for s in ti.static(range(count)):
                        tap = _tap(history, scratch, first, count, s, side, row, column)
                        apart = _apart(count, s, here, there, turn.dot(turn) * relief, step / focal)
                        weight = sides[s] * ti.select(line & 1, sides[s], 1.0) * shared
                        weight *= _likeness(centers[s], tap, tolerances[s], apart)
                        totals[s] += weight * vec4(tap[0], tap[1], tap[2], weight * tap[3])
                        weights[s] += weight
        color = vec3(0.0)
        for s in ti.static(range(count)):
            mean = rgb(totals[s]) * (1.0 / weights[s])
            if ti.static(last):
                if ti.static(s == DIRECT):
                    mean = with_edges(planes, history, guides, scratch, count, side, y, x, here, mean, floor)
                color += mean * ti.max(reflectance(planes, count, s, y, x), floor)
            else:
                scratch[2 * s + 1 - side, y, x] = pack_tap(vec4(mean, totals[s][3] / weights[s] ** 2))
        if ti.static(last):
            scratch[1 - side, y, x] = pack_color(color + emitted(planes, y, x))
