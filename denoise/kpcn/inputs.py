"""Turns a frame into all the inputs that no weight has a say in. Training reads the same records."""

import math
from typing import Any

from denoise import device
from denoise.compiler import DeviceArray, Static, evaluated, func, kernel, ti
from denoise.frame import EMISSION, SURFACE, Frame, Planes, emitted, radiance, strata
from denoise.kpcn import exposure
from denoise.kpcn.terms import Cues, Moment, Pixel, Signal, Surface
from denoise.packing import as_float, as_word, pack_color, unpack_color, uvec2, uvec4, vec2, vec3, vec4
from denoise.stages import gradient, reflection, wakes
from denoise.stages.antialias import SILHOUETTE
from denoise.stages.guides import (
    Guide,
    Guides,
    clamp,
    inside,
    motion_at,
    pack_guide,
    slope_at,
    surface_at,
    unpack_guide,
)
from denoise.stages.reproject import (
    BORROWED_LENGTH,
    SLOPE_ERROR,
    former_depth,
    validity,
    without_firefly,
)
from denoise.stages.signals import (
    ALBEDO_FLOOR,
    BRIGHTEST,
    GLOSSY,
    History,
    Scratch,
    brightness,
    demodulated,
    pack_tap,
    reflectance,
    rgb,
    unpack_tap,
)
from denoise.stages.wakes import LEAST_PARALLAX, abuts_mover, drift_of, remembered
from denoise.svgf import focal_length

# The records of a pixel, two words each.
_SHAPE = 0  # the first two words of `pack_guide`
_PLANE = 1  # its third; `dark` in 16 bits, and the last cue
_CUES = 2  # a byte each
_MOTION = 3
_EMISSION = 4
_SIGNALS = 5  # for each signal, light and samples; then for each lobe, albedo and response, and a trail

_SETTLING = 10  # frames that the network has to forget what a change or a move left behind
_WAKE = 0.35  # pixels of drift that stand for an edge that has just left, and may have spilled into a pixel
_SURPRISE = 1.0  # and for an object that has jumped or vanished
_FIREFLY_LEVEL = 500.0  # exposed, over three colours; see `reproject.FIREFLY_LEVEL`
_EXACT_ALBEDO = 100.0  # how much lower the floor is where a renderer splits its light by these very albedos
_DARK = 0.012  # exposed, over three colours: 2% of mid grey
_NORMAL_TOLERANCE = (1.5, 0.6)  # diffuse and specular; see `reproject.NORMAL_TOLERANCE`
_LEAST_SUPPORT = 0.03  # of the four nearest taps' weight; below it the best pixel nearby stands in


def records(signals: int) -> int:
    """How many a pixel has."""
    return _SIGNALS + signals + 2 * min(signals, 2)


class Inputs:
    """For frames of one size, in order."""

    def __init__(self, size: tuple[int, int], signals: int) -> None:
        shape, self._signals = (size[1], size[0]), signals
        self.records = device.array(uvec2, (records(signals), *shape))
        # `pack_guide`, with the picture's motion and the reflection's distance in place of the slope.
        self._before, self._after = device.array(uvec4, shape), device.array(uvec4, shape)
        self._change, self._spare = (device.array(uvec2, (2, *strata(size))) for _ in range(2))
        self._meter, self._marks = exposure.Meter(), wakes.Marks(size)
        self._quiet = math.inf  # frames since anything changed

    def read(self, frame: Frame, cut: bool, longest: float) -> Moment:
        """Fills `records`. After a `cut`, no trail leads anywhere."""
        changed = frame.scene_changed and not cut
        measured = changed and frame.gradient_samples is not None
        if measured:
            gradient.estimate(frame.gradient_samples, self._spare, self._change)
        self._before, self._after = self._after, self._before
        marks, focal = self._marks, focal_length(frame)
        marks.next_frame()
        if changed:
            _mark_surprises(frame.planes, self._before, marks.stamp, marks.tiles)
        past = self._before, self._change, marks.tiles, marks.stamp, int(cut), int(changed), int(measured)
        lens = self._meter.read(frame.planes, cut), focal, *reflection.epipole(frame)
        trust = 1.0 if "direct_diffuse" in frame.missing else _EXACT_ALBEDO
        _prepare(frame.planes, self._signals, trust, *past, *lens, self._after, self.records)
        still = frame.still and not cut
        self._quiet = math.inf if cut else self._quiet + 1 if still else 0
        settled = still and max(1 - (_SETTLING / self._quiet) ** 4, 0)
        flags = changed, changed and not measured, changed and frame.emission_changed, still, settled
        return Moment._make(map(float, (*frame.jitter, frame.view is not None, focal, *flags, longest)))


def pixel_at(inputs: DeviceArray, count: int, y: ti.i32, x: ti.i32) -> Pixel:
    """In a kernel. What goes unused is not loaded."""
    shape, plane, cues, motion, emission = (evaluated(inputs[k, y, x]) for k in range(_SIGNALS))
    guide, signals = unpack_guide(uvec4(shape[0], shape[1], plane[0], 0)), []
    for signal in range(count):
        light, albedo = (
            unpack_tap(inputs[k, y, x]) for k in (_SIGNALS + signal, _lobe_record(count, signal))
        )
        signals.append(Signal(rgb(light), light[3], rgb(albedo), albedo[3]))
    return Pixel(
        signals,
        unpack_color(emission[0], emission[1]),
        Surface(guide.nearness, guide.normal, guide.roughness),
        guide.slope[0],
        guide.slope[1],
        as_float(motion[0]),
        as_float(motion[1]),
        evaluated(as_float(plane[1] >> 16 << 16)),
        Cues._make([*_fractions(cues[0]), *_fractions(cues[1]), _fractions(plane[1])[0]]),
    )


def shape_at(inputs: DeviceArray, y: ti.i32, x: ti.i32) -> uvec2:
    """The first two words of `pack_guide`."""
    return evaluated(inputs[_SHAPE, y, x])


def trail_at(
    inputs: DeviceArray, count: int, signal: int, y: ti.i32, x: ti.i32
) -> tuple[Any, Any, list[Any]]:
    """Where a signal's history is: the top row and left column of four pixels, and their weights by rows."""
    words = evaluated(inputs[_lobe_record(count, signal) + 1, y, x])
    top, left = (evaluated(ti.cast(half, ti.i32) - 1) for half in (words[0] >> 16, words[0] & 0xFFFF))
    return top, left, _fractions(words[1])


def _lobe_record(count: int, signal: Any) -> Any:
    return _SIGNALS + count + 2 * (signal >> 1)


def _fractions(word: ti.u32) -> list[Any]:
    return [evaluated(ti.cast(word >> 8 * k & 0xFF, ti.f32) * (1.0 / 255.0)) for k in range(4)]


@func
def _bytes(fractions: vec4) -> ti.u32:
    word = ti.u32(0)
    for k in ti.static(range(4)):
        word |= ti.u32(clamp(fractions[k], 0.0, 1.0) * 255.0 + 0.5) << 8 * k
    return word


@func
def _fraction(size: ti.f32, half: ti.f32) -> ti.f32:
    return size / (size + half)


@func
def _factor(albedo: vec3, floor: ti.f32, light: vec3) -> vec3:
    """What light is divided by, but 0 for a colour that is neither reflected nor seen."""
    return vec3(
        [ti.select(albedo[c] + light[c] > 0.0, ti.max(albedo[c], floor), 0.0) for c in ti.static(range(3))]
    )


@func
def _trail(before: Static, tolerance: ti.f32, then: Guide, slack: ti.f32, position: vec2) -> uvec2:
    """Bilinear taps that are tested one by one, as `trail_at` reads them."""
    height, width = before.shape[0], before.shape[1]
    top, left, weights = ti.i32(ti.floor(position[1])), ti.i32(ti.floor(position[0])), vec4(0.0)
    for k in ti.static(range(4)):
        row, column = top + (k >> 1), left + (k & 1)
        offset = vec2(column, row) - position
        tap_row, tap_column = clamp(row, 0, height - 1), clamp(column, 0, width - 1)
        valid = validity(before, tolerance, then, slack, offset, tap_row, tap_column)
        valid = ti.select(inside(before, row, column), valid, 0.0)
        weights[k] = valid * (1.0 - abs(offset[0])) * (1.0 - abs(offset[1]))
    support = weights.sum()
    if support >= _LEAST_SUPPORT:
        weights *= ti.min(BORROWED_LENGTH + 2.0 * support, 1.0) / support
    else:
        best, nearest = 0.0, ti.cast(ti.floor(position + 0.5), ti.i32)
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                row, column = nearest[1] + dy, nearest[0] + dx
                if inside(before, row, column):
                    offset = vec2(column, row) - position
                    score = validity(before, tolerance, then, slack, offset, row, column)
                    score = score / (1.0 + offset.dot(offset))
                    if score > best:
                        best, top, left = score, row, column
        weights = vec4(ti.select(best > 0.0, BORROWED_LENGTH, 0.0), 0.0, 0.0, 0.0)
    corner = ti.u32(clamp(top, -1, height) + 1) << 16 | ti.u32(clamp(left, -1, width) + 1)
    return uvec2(corner, _bytes(weights))


@func
def _lent_motion(planes: Static, y: ti.i32, x: ti.i32, nearness: ti.f32) -> vec2:
    """That of the nearest of the 3×3 pixels, so that an edge moves with its object."""
    # Depths are compared by their bits, less one: 0, which is the sky, then comes last.
    nearest, lender_y, lender_x = as_word(1.0 / (nearness * (1.0 + SILHOUETTE) + 1e-30)) - 1, y, x
    for dy, dx in ti.static(ti.ndrange((-1, 2), (-1, 2))):
        if ti.static(dy or dx):
            row, column = clamp(y + dy, 0, planes.shape[1] - 1), clamp(x + dx, 0, planes.shape[2] - 1)
            other = planes[SURFACE, row, column][0] - 1
            lender_y = ti.select(other < nearest, row, lender_y)
            lender_x = ti.select(other < nearest, column, lender_x)
            nearest = ti.min(nearest, other)
    return motion_at(planes, lender_y, lender_x)


@func
def _edges(planes: Static, y: ti.i32, x: ti.i32, here: Guide) -> vec4:
    """The last four `Cues`."""
    found = vec4(0.0)
    for axis in ti.static(range(2)):
        row, column = ti.min(y + axis, planes.shape[1] - 1), ti.min(x + 1 - axis, planes.shape[2] - 1)
        there, on_plane = surface_at(planes, row, column), here.nearness * (1.0 + here.slope[axis])
        off = abs(there.nearness - on_plane) / (there.nearness + here.nearness + 1e-20)
        found[axis] = _fraction((there.normal - here.normal).norm(), 0.3)
        found[2 + axis] = _fraction(off, 0.01)
    return found


@kernel
def _mark_surprises(planes: Planes, before: Guides, stamp: ti.i32, marks: device.Table) -> None:
    for probe in range(wakes.probes(planes)):
        wakes.mark_surprise(planes, before, before, 2, stamp, probe, marks)


@kernel
def _prepare(
    planes: Planes,
    count: Static,
    trust: ti.f32,
    before: Guides,
    change: Scratch,
    marks: device.Table,
    stamp: ti.i32,
    cut: ti.i32,
    changed: ti.i32,
    measured: ti.i32,
    metered: device.Floats,
    focal: ti.f32,
    eye_x: ti.f32,
    eye_y: ti.f32,
    eye_z: ti.f32,
    after: Guides,
    inputs: Scratch,
) -> None:
    for y, x in after:
        here, own, unit = surface_at(planes, y, x), motion_at(planes, y, x), metered[0]
        hit, position = here.nearness > 0.0, vec2(x, y) + own
        samples = ti.select(hit, ti.f32(ti.min(planes[EMISSION, y, x][3], ti.u32(256))), 0.0)
        motion, drift = _lent_motion(planes, y, x, here.nearness), 0.0
        parallax = (motion - own).norm()
        lent = ti.select(parallax > LEAST_PARALLAX, 1, 0)
        if changed:
            lent |= abuts_mover(planes, y, x)
        row, column = ti.i32(ti.floor(y + motion[1] + 0.5)), ti.i32(ti.floor(x + motion[0] + 0.5))
        if (cut == 0) & inside(before, row, column):
            memory = ti.i32(before[row, column][2])
            drift = drift_of(memory & 0xFFFF, motion) + _WAKE * (memory >> 16 & 1 & ~lent)
            drift += _SURPRISE * wakes.is_marked(marks, stamp, row, column)

        seen, depth, slack = reflection.Reflection(), 1.0, 0.0
        if hit:
            here.slope = slope_at(planes, y, x, here.nearness)
            depth, slack = former_depth(planes, y, x, here)
            if ti.static(count > 1):
                if here.roughness < reflection.MATTE:
                    known, row, column = History(), ti.i32(position[1] + 0.5), ti.i32(position[0] + 0.5)
                    if (cut == 0) & inside(before, row, column):
                        known.behind = ti.f32(ti.i32(before[row, column][2]) >> 17) / 16383.0
                        known.length = 1.0
                    eye = vec3(eye_x, eye_y, eye_z)
                    seen = reflection.follow_reflection(
                        planes, y, x, here, known, position, depth, eye, focal
                    )

        albedo = vec3(0.0)
        for signal in range(count):
            if signal & 1 == 0:  # the two diffuse signals share a lobe
                glossy, trail, response = signal == GLOSSY, uvec2(0), 0.0
                shift = seen.shift * ti.select(glossy, 1.0, 0.0)
                if hit & (cut == 0):
                    then, along = here, here.slope.dot(shift)
                    then.nearness = ti.max(1.0 + along, 0.1) / depth
                    tolerance = ti.select(glossy, _NORMAL_TOLERANCE[1], _NORMAL_TOLERANCE[0])
                    allowed = slack + SLOPE_ERROR * abs(along)
                    trail = _trail(before, tolerance, then, allowed, position + shift)
                    if measured:
                        response = gradient.response(change, glossy, position + shift)
                        if ti.static(count == 1):
                            response = ti.max(response, 0.5 * gradient.response(change, 1, position))
                albedo = rgb(unpack_tap(pack_tap(vec4(reflectance(planes, count, signal, y, x), 0.0))))
                factor = _factor(albedo, ALBEDO_FLOOR / trust, radiance(planes, y, x))
                factor = factor * ti.select(hit, 1.0, 0.0)
                inputs[_lobe_record(count, signal), y, x] = pack_tap(vec4(factor, response))
                inputs[_lobe_record(count, signal) + 1, y, x] = trail
            value = without_firefly(planes, count, signal, y, x, 0.0, _FIREFLY_LEVEL * unit)
            # A black surface, like a hole, tells nothing of the light.
            tells = (brightness(albedo) * trust >= ALBEDO_FLOOR) | (brightness(value) > 0.0)
            told = ti.select(tells, samples, 0.0)
            light = demodulated(value * trust, albedo * trust) * ti.min(told, 1.0)
            inputs[_SIGNALS + signal, y, x] = pack_tap(vec4(light, told))

        guide, edges, glow = pack_guide(here), _edges(planes, y, x, here), emitted(planes, y, x)
        turn = ti.sqrt(2.0 * seen.blend)
        inputs[_SHAPE, y, x] = uvec2(guide[0], guide[1])
        dark = as_word(_DARK * unit) >> 16 << 16
        inputs[_PLANE, y, x] = uvec2(guide[2], dark | _bytes(vec4(edges[3], 0, 0, 0)))
        inputs[_CUES, y, x] = uvec2(
            _bytes(vec4(_fraction(drift, 0.7), _fraction(parallax, 0.7), seen.slip, turn)),
            _bytes(vec4(0.5 + 0.5 * seen.behind, edges[0], edges[1], edges[2])),
        )
        inputs[_MOTION, y, x] = uvec2(as_word(motion[0]), as_word(motion[1]))
        inputs[_EMISSION, y, x] = pack_color(ti.min(glow, BRIGHTEST))
        kept = ti.i32(seen.behind * 16383.0) << 17 | remembered(0.0, lent, motion)
        after[y, x] = uvec4(guide[0], guide[1], ti.u32(kept), guide[3])
