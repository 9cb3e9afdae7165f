"""The full-resolution kernels, in the order in which they run.

They load and store; `lighting` and `picture` hold the arithmetic. Each kernel's body is plain Python, which
runs once, while the kernel is compiled. `place` is where the U-Net keeps the context.
"""

from functools import partial
from typing import Any

from denoise.compiler import Static, evaluated, func, kernel, limit_registers, ti
from denoise.kpcn import buffers as stored
from denoise.kpcn import heads, lighting, picture, terms
from denoise.kpcn.buffers import Buffers, Timing, context_at, past_at, pixel_of, within
from denoise.kpcn.inputs import trail_at
from denoise.kpcn.lighting import AROUND, KNIGHT, LINES, RING, Tap
from denoise.kpcn.terms import TINY, Moment, Ops
from denoise.kpcn.unet import Place, channels_at, store_channels
from denoise.packing import pack_color, sanitized, unpack_color, uvec2, uvec4, vec2, vec3, vec4
from denoise.stages.footprint import Ramp, limited, moved, pack_slopes
from denoise.stages.guides import inside
from denoise.stages.signals import brightness, pack_tap, rgb, unpack_tap

_REGISTERS = 128  # with fewer they spill, and with more too few threads run at once


@kernel
def gather(buffers: Buffers, moment: Timing, place: Place) -> None:
    """Moves all history to this frame's pixels, and writes the U-Net's input."""
    limit_registers(ti.static(_REGISTERS if len(buffers.signals) > 1 else 80))
    for y, x in buffers.pixels:
        _gather(buffers, moment, place, y, x)


@kernel
def blend(buffers: Buffers, moment: Timing, place: Place) -> None:
    """Adds this frame's samples to the moved history, which gives the first `taps`."""
    limit_registers(_REGISTERS)
    for y, x in buffers.pixels:
        _blend(buffers, moment, place, y, x)


@kernel
def spread(buffers: Buffers, moment: Timing, filters: Place, index: ti.i32, step: ti.i32) -> None:
    """The spatial pass numbered `index`, from `taps` to `next_taps`."""
    limit_registers(_REGISTERS)
    for y, x in buffers.pixels:
        _spread(buffers, weighed_taps(buffers, moment, filters, index, step, y, x), y, x)


@kernel
def compose(buffers: Buffers, moment: Timing, place: Place) -> None:
    """Leaves two colours in `guides`: this frame's denoised radiance, and what history expects of it."""
    limit_registers(_REGISTERS)
    for y, x in buffers.pixels:
        _compose(buffers, moment, place, y, x)


@kernel
def resolve(buffers: Buffers, moment: Timing, place: Place) -> None:
    """Anti-aliases, which gives the result."""
    limit_registers(_REGISTERS)
    for y, x in buffers.pixels:
        _resolve(buffers, moment, place, y, x)


def weighed_taps(
    buffers: Buffers, moment: Moment, filters: Place, index: Any, step: Any, y: Any, x: Any
) -> list[list[tuple[Any, Tap]]]:
    """For each signal, the centre and the taps `AROUND` it, with weights that are yet to be normalised."""
    ops, pixel, count = _ops(buffers), pixel_of(buffers, y, x), len(buffers.signals)
    learned = [
        channels_at(buffers.activations, filters, index * count + s, 1, y >> 1, x >> 1) for s in range(count)
    ]
    _, centres = stored.taps_at(buffers, y, x)
    found = [[(evaluated(centre.importance + TINY), centre)] for centre in centres]
    for k, (right, down) in enumerate(AROUND):
        row, column = evaluated(y + down * step), evaluated(x + right * step)
        there, taps = stored.taps_at(buffers, *within(buffers, row, column))
        present = evaluated(ti.select(inside(buffers.pixels, row, column), 1.0, 0.0))
        apart = lighting.distances(ops, moment, pixel, there, right, down, ti.cast(step, ti.f32))
        for values, centre, tap, pairs in zip(learned, centres, taps, found, strict=True):
            line, sharpness = values[k // 2] * present, values[len(LINES) :]
            pairs.append((lighting.tap_weight(ops, pixel, line, sharpness, apart, centre, tap), tap))
    return found


def composition(
    buffers: Buffers, moment: Moment, place: Place, y: Any, x: Any
) -> tuple[Any, list[list[Any]]]:
    """`lighting.composed` for one pixel."""
    spots = [(y, x), *[within(buffers, y + down, x + right) for right, down in KNIGHT]]
    colors = [[evaluated(rgb(unpack_tap(buffers.taps[s, *spot]))) for spot in spots] for s in buffers.signals]
    pasts = [past_at(buffers.history, signal, y, x) for signal in buffers.signals]
    pixel, context = pixel_of(buffers, y, x), context_at(buffers, place, y, x)
    filtered, around = [each[0] for each in colors], [each[1:] for each in colors]
    return lighting.composed(_ops(buffers), moment, pixel, context, pasts, filtered, around)


def _ops(buffers: Buffers) -> Ops:
    def once(function: Any) -> Any:
        return lambda *values: evaluated(function(*values))

    functions = [once(function) for function in (ti.log, ti.exp, ti.rsqrt, ti.min, ti.max, brightness)]
    return Ops._make(
        [*functions, lambda value: value, evaluated, partial(heads.run, buffers.weights, buffers.precision)]
    )


@func
def _nearest(notes: Static, position: vec2) -> uvec2:
    row, column, found = ti.i32(ti.floor(position[1] + 0.5)), ti.i32(ti.floor(position[0] + 0.5)), uvec2(0)
    if inside(notes, row, column):
        found = notes[row, column]
    return found


def _gather(buffers: Buffers, moment: Moment, place: Place, y: Any, x: Any) -> None:
    ops, pixel, pasts = _ops(buffers), pixel_of(buffers, y, x), []
    for signal in buffers.signals:
        top, left, weights = trail_at(buffers.inputs, len(buffers.signals), signal, y, x)
        spots = [within(buffers, top + j, left + i) for i, j in ((0, 0), (1, 0), (0, 1), (1, 1), *RING)]
        taps = [past_at(buffers.history, signal, *spot) for spot in spots]
        pasts.append(lighting.recalled(ops, taps[:4], weights, [ops.total(tap.color) for tap in taps[4:]]))
    position = evaluated(vec2(x + pixel.motion_x, y + pixel.motion_y))
    ramp, notes = moved(buffers.pixels, buffers.slopes, True, position), _nearest(buffers.notes, position)
    features = lighting.features(ops, moment, pixel, pasts, stored.picture_of(ramp, notes))
    store_channels(ops.head("embed", features), buffers.precision, place, y, x, buffers.activations)
    for signal, past in enumerate(pasts):
        buffers.moved_history[signal, y, x] = stored.pack_past(past)
    mean, slopes = pack_color(ramp.mean), pack_slopes(ramp)
    buffers.moved_ramps[y, x] = uvec4(mean[0], mean[1], slopes[0], slopes[1])
    buffers.moved_notes[y, x] = notes


def _blend(buffers: Buffers, moment: Moment, place: Place, y: Any, x: Any) -> None:
    pasts = [past_at(buffers.moved_history, signal, y, x) for signal in buffers.signals]
    pixel, context = pixel_of(buffers, y, x), context_at(buffers, place, y, x)
    pasts, taps = lighting.blended(_ops(buffers), moment, pixel, context, pasts)
    stored.store_taps(taps, y, x, buffers)
    for signal, past in enumerate(pasts):
        buffers.history[signal, y, x] = stored.pack_past(past)


def _spread(buffers: Buffers, weighed: list[list[tuple[Any, Tap]]], y: Any, x: Any) -> None:
    for signal, pairs in enumerate(weighed):
        total = terms.summed([vec4(tap.color, tap.importance) * weight for weight, tap in pairs])
        buffers.next_taps[signal, y, x] = pack_tap(
            total * (1.0 / terms.summed([weight for weight, _ in pairs]))
        )


def _compose(buffers: Buffers, moment: Moment, place: Place, y: Any, x: Any) -> None:
    radiance, _ = composition(buffers, moment, place, y, x)
    before = picture.expected(_ops(buffers), moment, stored.moved_picture_at(buffers, y, x), radiance)
    first, second = pack_color(radiance), pack_color(before)
    buffers.guides[y, x] = uvec4(first[0], first[1], second[0], second[1])


def _resolve(buffers: Buffers, moment: Moment, place: Place, y: Any, x: Any) -> None:
    ops = _ops(buffers)
    across, down = (evaluated(ti.cast(picture.side(ops, jitter), ti.i32)) for jitter in moment[:2])
    words = [
        evaluated(buffers.guides[within(buffers, y + j * down, x + i * across)]) for i, j in picture.SQUARE
    ]
    taps, expectations = ([unpack_color(tap[k], tap[k + 1]) for tap in words] for k in (0, 2))
    pixel, context = pixel_of(buffers, y, x), context_at(buffers, place, y, x)
    result = picture.resolved(
        ops, moment, pixel, context, taps, expectations, stored.moved_picture_at(buffers, y, x)
    )
    ramp = limited(Ramp(vec3([sanitized(result.mean[c]) for c in range(3)]), result.across, result.down))
    buffers.pixels[y, x], buffers.slopes[y, x] = vec4(ramp.mean, 0.0), pack_slopes(ramp)
    buffers.notes[y, x] = stored.pack_notes(result.length, result.unrest, result.lag)
