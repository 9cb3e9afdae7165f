"""The full-resolution kernels. They load and store; `lighting` and `picture` hold the arithmetic."""

from typing import Any, NamedTuple, cast

from denoise.compiler import DeviceArray, Static, evaluated, func, kernel, ti, weighted_sum
from denoise.frame import Planes
from denoise.image import Pixels
from denoise.kpcn import lighting, picture, terms
from denoise.kpcn.inputs import pixel_at, shape_at, trail_at
from denoise.kpcn.lighting import KNIGHT, LINES, Past, Tap
from denoise.kpcn.network import LANES, LEAK
from denoise.kpcn.picture import LARGEST_RESIDUAL, SQUARE, Picture
from denoise.kpcn.terms import TINY, Moment, Ops, Surface
from denoise.kpcn.unet import Activations, Place, channels_at, store_channels
from denoise.kpcn.weights import Weights
from denoise.packing import (
    as_float,
    as_word,
    pack_color,
    pack_fractions,
    sanitized,
    unpack_color,
    unpack_fractions,
    uvec2,
    uvec4,
    vec2,
    vec3,
    vec4,
)
from denoise.stages.footprint import Ramp, Slopes, limited, moved, pack_slopes, unpack_ramp
from denoise.stages.guides import Guides, clamp, inside, unpack_guide
from denoise.stages.signals import Scratch, brightness, pack_tap, rgb, unpack_tap

Timing: Any = cast(Any, NamedTuple)("Timing", [(name, ti.f32) for name in Moment._fields])
"""A `Moment` as a kernel's parameter."""


class Source(NamedTuple):
    """What every pass reads."""

    weights: Static
    inputs: Scratch
    activations: Activations


def ops_for(weights: Weights) -> Ops:
    """The heads' weights become constants in the code: a load for each would take four times as long."""

    def head(name: str, values: list[Any]) -> list[Any]:
        for k in range(len(weights.architecture.heads[name]) - 1):
            values = [evaluated(ti.max(value, LEAK * value) if k else value) for value in values]
            matrix, biases = (weights.values[f"{name}{k}.{part}"].tolist() for part in ("weight", "bias"))
            values = [weighted_sum(bias, row, values) for row, bias in zip(matrix, biases, strict=True)]
        return values

    def once(function: Any) -> Any:
        return lambda *values: evaluated(function(*values))

    functions = ti.log, ti.exp, ti.rsqrt, ti.min, ti.max, brightness
    return Ops(*map(once, functions), lambda value: value, evaluated, head)  # type: ignore[call-arg]


def pack_past(past: Past) -> uvec4:
    color = pack_color(past.color)
    rest = pack_tap(vec4(sanitized(past.variance), sanitized(past.recent), sanitized(past.length), 0.0))
    return uvec4(color[0], color[1], rest[0], rest[1])


def pasts_at(history: DeviceArray, signals: Any, y: Any, x: Any) -> list[Past]:
    found = []
    for signal in signals:
        words = evaluated(history[signal, y, x])
        rest = unpack_tap(uvec2(words[2], words[3]))
        found.append(Past(unpack_color(words[0], words[1]), rest[0], rest[1], rest[2]))
    return found


def _picture(ramp: Ramp, notes: uvec2) -> Picture:
    unrest, lag = (evaluated(unpack_fractions(notes[1]))[k] * LARGEST_RESIDUAL for k in range(2))
    return Picture(
        ramp.mean, ramp.across, ramp.down, as_float(notes[0]), unrest, 2.0 * lag - LARGEST_RESIDUAL
    )


def picture_at(ramps: DeviceArray, notes: DeviceArray, y: Any, x: Any) -> Picture:
    words = evaluated(ramps[y, x])
    ramp = unpack_ramp(unpack_color(words[0], words[1]), uvec2(words[2], words[3]))
    return _picture(ramp, evaluated(notes[y, x]))


def _within(array: DeviceArray, y: Any, x: Any) -> tuple[Any, Any]:
    return evaluated(clamp(y, 0, _extent(array)[0] - 1)), evaluated(clamp(x, 0, _extent(array)[1] - 1))


@func
def _extent(array: Static) -> tuple[ti.i32, ti.i32]:
    return array.shape[-2], array.shape[-1]


def _context(source: Source, place: Place, y: Any, x: Any) -> list[Any]:
    return channels_at(source.activations, place, 0, source.weights.architecture.widths[0] // LANES, y, x)


@func
def _notes_at(notes: Static, position: vec2) -> uvec2:
    """Of the nearest pixel; off the screen, those of no history."""
    row, column = ti.i32(ti.floor(position[1] + 0.5)), ti.i32(ti.floor(position[0] + 0.5))
    found = uvec2(0, pack_fractions(0.0, 0.5))
    if inside(notes, row, column):
        if notes[row, column][0] != 0:
            found = notes[row, column]
    return found


def _gather(
    source: Source, moment: Moment, place: Place, precision: Any, old: Any, new: Any, y: Any, x: Any
) -> None:
    ops, count = ops_for(source.weights), source.weights.architecture.signals
    pixel, pasts = pixel_at(source.inputs, count, y, x), []
    for signal in range(count):
        top, left, weights = trail_at(source.inputs, count, signal, y, x)
        corners = [_within(old[0], top + (k >> 1), left + (k & 1)) for k in range(4)]
        pasts.append(lighting.recalled(ops, [pasts_at(old[0], [signal], *at)[0] for at in corners], weights))
    position = evaluated(vec2(x + pixel.motion_x, y + pixel.motion_y))
    ramp, notes = moved(old[1], old[2], True, position), _notes_at(old[3], position)
    embedded = ops.head("embed", lighting.features(ops, moment, pixel, pasts, _picture(ramp, notes)))
    store_channels(embedded, precision, place, y, x, source.activations)
    for signal, past in enumerate(pasts):
        new[0][signal, y, x] = pack_past(past)
    mean, slopes = pack_color(ramp.mean), pack_slopes(ramp)
    new[1][y, x], new[2][y, x] = uvec4(mean[0], mean[1], slopes[0], slopes[1]), notes


@kernel
def gather(
    source: Source,
    moment: Timing,
    place: Place,
    precision: Static,
    history: Planes,
    pixels: Pixels,
    slopes: Slopes,
    notes: Slopes,
    moved_history: Planes,
    moved_ramps: Guides,
    moved_notes: Slopes,
) -> None:
    """Moves all history to this frame's pixels, and writes the U-Net's input."""
    for y, x in pixels:
        _gather(
            source,
            moment,
            place,
            precision,
            (history, pixels, slopes, notes),
            (moved_history, moved_ramps, moved_notes),
            y,
            x,
        )


def _blend(
    source: Source,
    moment: Moment,
    place: Place,
    past: Any,
    history: Any,
    guides: Any,
    taps: Any,
    y: Any,
    x: Any,
) -> None:
    ops, count = ops_for(source.weights), source.weights.architecture.signals
    pixel, shape = pixel_at(source.inputs, count, y, x), shape_at(source.inputs, y, x)
    pasts, found = lighting.blended(
        ops, moment, pixel, _context(source, place, y, x), pasts_at(past, range(count), y, x)
    )
    affinities = [
        terms.summed(
            [
                ti.cast(clamp(tap[k], -1.0, 1.0) * 511.0 + 512.5, ti.u32) << 10 * s
                for s, tap in enumerate(found)
            ]
        )
        for k in (2, 3)
    ]
    guides[y, x] = uvec4(shape[0], shape[1], *affinities)
    for signal, (now, tap) in enumerate(zip(pasts, found, strict=True)):
        history[signal, y, x] = pack_past(now)
        taps[signal, y, x] = pack_tap(vec4(tap.color, sanitized(tap.importance)))


@kernel
def blend(
    source: Source,
    moment: Timing,
    place: Place,
    moved_history: Planes,
    history: Planes,
    guides: Guides,
    taps: Scratch,
) -> None:
    """Adds this frame's samples to the history. `guides` gets each pixel's shape and affinities."""
    for y, x in guides:
        _blend(source, moment, place, moved_history, history, guides, taps, y, x)


def _taps_at(guides: Any, taps: Any, count: int, y: Any, x: Any) -> tuple[Surface, list[Tap]]:
    words, found = evaluated(guides[y, x]), []
    guide = unpack_guide(words)
    for signal in range(count):
        value = unpack_tap(taps[signal, y, x])
        # Only differences count, so the offset stays. 1 + bits / 1024 needs no conversion.
        first, second = (
            as_float(words[k] >> 10 * signal << 22 >> 9 | 0x3F800000) * (1024.0 / 511.0) for k in (2, 3)
        )
        found.append(Tap(rgb(value), value[3], first, second))
    return Surface(guide.nearness, guide.normal, guide.roughness), found


def weighed_taps(
    source: Source,
    moment: Moment,
    place: Place,
    index: Any,
    step: Any,
    guides: Any,
    taps: Any,
    y: Any,
    x: Any,
) -> list[list[tuple[Any, Tap]]]:
    """For each signal, the centre and the two taps on each of `LINES`, with their raw weights."""
    ops, count = ops_for(source.weights), source.weights.architecture.signals
    pixel, (_, own) = pixel_at(source.inputs, count, y, x), _taps_at(guides, taps, count, y, x)
    learned = [
        channels_at(source.activations, place, index * count + s, 1, y >> 1, x >> 1) for s in range(count)
    ]
    found = [[(evaluated(tap.importance + TINY), tap)] for tap in own]
    for line, (right, down) in enumerate(LINES):
        for sign in (1, -1):
            row, column = evaluated(y + sign * down * step), evaluated(x + sign * right * step)
            there, others = _taps_at(guides, taps, count, *_within(guides, row, column))
            present = evaluated(ti.select(inside(guides, row, column), 1.0, 0.0))
            apart = lighting.distances(
                ops, moment, pixel, there, sign * right, sign * down, ti.cast(step, ti.f32)
            )
            for s, tap in enumerate(others):
                weight = lighting.tap_weight(
                    ops, pixel, learned[s][line] * present, learned[s][4:], apart, own[s], tap
                )
                found[s].append((weight, tap))
    return found


def _filter(weighed: list[list[tuple[Any, Tap]]], target: Any, y: Any, x: Any) -> None:
    for signal, pairs in enumerate(weighed):
        total = terms.summed([vec4(tap.color, tap.importance) * weight for weight, tap in pairs])
        target[signal, y, x] = pack_tap(total * (1.0 / terms.summed([weight for weight, _ in pairs])))


@kernel
def spread(
    source: Source,
    moment: Timing,
    place: Place,
    index: ti.i32,
    step: ti.i32,
    guides: Guides,
    taps: Scratch,
    target: Scratch,
) -> None:
    """The spatial pass numbered `index`. `place` is that of the U-Net's `FILTERS`."""
    for y, x in guides:
        _filter(weighed_taps(source, moment, place, index, step, guides, taps, y, x), target, y, x)


def composition(
    source: Source, moment: Moment, place: Place, history: Any, taps: Any, y: Any, x: Any
) -> tuple[Any, list[list[Any]]]:
    """`lighting.composed` for one pixel."""
    signals = range(source.weights.architecture.signals)
    spots = [(y, x), *[_within(taps, y + down, x + right) for right, down in KNIGHT]]
    colors = [
        [evaluated(rgb(unpack_tap(taps[signal, row, column]))) for row, column in spots] for signal in signals
    ]
    return lighting.composed(
        ops_for(source.weights),
        moment,
        pixel_at(source.inputs, len(signals), y, x),
        _context(source, place, y, x),
        pasts_at(history, signals, y, x),
        [found[0] for found in colors],
        [found[1:] for found in colors],
    )


def _compose(
    source: Source,
    moment: Moment,
    place: Place,
    history: Any,
    taps: Any,
    ramps: Any,
    notes: Any,
    y: Any,
    x: Any,
) -> uvec4:
    radiance, _ = composition(source, moment, place, history, taps, y, x)
    before = picture.expected(ops_for(source.weights), moment, picture_at(ramps, notes, y, x), radiance)
    first, second = pack_color(radiance), pack_color(before)
    return uvec4(first[0], first[1], second[0], second[1])


@kernel
def compose(
    source: Source,
    moment: Timing,
    place: Place,
    history: Planes,
    taps: Scratch,
    moved_ramps: Guides,
    moved_notes: Slopes,
    samples: Guides,
) -> None:
    """`samples` gets two colours: this frame's denoised radiance, and what the picture's history expects."""
    for y, x in samples:
        samples[y, x] = _compose(source, moment, place, history, taps, moved_ramps, moved_notes, y, x)


def _resolve(
    source: Source, moment: Moment, place: Place, samples: Any, old: Any, new: Any, y: Any, x: Any
) -> None:
    ops = ops_for(source.weights)
    across, down = (evaluated(ti.cast(picture.side(ops, jitter), ti.i32)) for jitter in moment[:2])
    words = [evaluated(samples[_within(samples, y + j * down, x + i * across)]) for i, j in SQUARE]
    taps, expectations = ([unpack_color(tap[k], tap[k + 1]) for tap in words] for k in (0, 2))
    pixel = pixel_at(source.inputs, source.weights.architecture.signals, y, x)
    context, past = _context(source, place, y, x), picture_at(old[0], old[1], y, x)
    result = picture.resolved(ops, moment, pixel, context, taps, expectations, past)
    ramp = limited(Ramp(vec3([sanitized(result.mean[c]) for c in range(3)]), result.across, result.down))
    residuals = pack_fractions(result.unrest / LARGEST_RESIDUAL, 0.5 + 0.5 * result.lag / LARGEST_RESIDUAL)
    new[0][y, x], new[1][y, x] = vec4(ramp.mean, 0.0), pack_slopes(ramp)
    new[2][y, x] = uvec2(as_word(sanitized(result.length)), residuals)


@kernel
def resolve(
    source: Source,
    moment: Timing,
    place: Place,
    samples: Guides,
    moved_ramps: Guides,
    moved_notes: Slopes,
    pixels: Pixels,
    slopes: Slopes,
    notes: Slopes,
) -> None:
    """Anti-aliases. `notes` gets the rest of each `Picture`."""
    for y, x in pixels:
        _resolve(source, moment, place, samples, (moved_ramps, moved_notes), (pixels, slopes, notes), y, x)
