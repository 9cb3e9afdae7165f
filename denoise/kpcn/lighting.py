"""How the network's outputs weigh samples of light, over time and over space. See `terms`.

The constants beside the logits make an untrained network, whose outputs are zero, a fair filter.
"""

from collections.abc import Sequence
from typing import NamedTuple

from denoise.kpcn import terms
from denoise.kpcn.picture import Picture, expected
from denoise.kpcn.terms import TINY, Color, Moment, Ops, Pixel, Signal, Surface, Value

FILTER_PRIOR = (-0.7, -1.4, -0.7, -1.4, -0.5, 0.5, -1.0, 0.0)
"""Logarithms of a signal's parameters for one pass: the weights of the four lines through the centre, and
how sharply taps are told apart by colour, normal, plane and affinity.
"""
LINES = ((1, 0), (1, 1), (0, 1), (-1, 1))
"""Right and down."""
AROUND = tuple((sign * right, sign * down) for right, down in LINES for sign in (1, -1))
"""The two taps on each line."""
RING = ((-1, 0), (2, 0), (-1, 1), (2, 1), (0, -1), (1, -1), (0, 2), (1, 2))
"""From the first of four history taps: the pixel beside each, and then the one above or below each."""
KNIGHT = ((2, 1), (-1, 2), (-2, -1), (1, -2))
"""The pixels whose filtered light bounds a sample."""

_CRISPEST = 4.0
_RECENT_BLEND = 0.25
_LEAST_HEED = 0.5  # the network cannot overrule a gradient that is sure
_HOLE = 1e-5  # frames: what a pixel without samples is worth
_FARTHEST_OFF_PLANE = 30.0  # in tolerances
_GULF = 300.0  # a tap at twice the depth weighs 1/500 as much
_DEPTH_ROUNDING = 1e-3  # relative; covers depth from half-precision files


class Past(NamedTuple):
    """What is known of one signal in one pixel."""

    color: Color  # the mean of its samples
    variance: Value  # of one sample's `total`
    recent: Value  # the mean `total` of the last few
    length: Value  # frames in the mean
    crispness: Value = 1.0  # of history that has been moved: the factor that a sharper filter would give


class Tap(NamedTuple):
    """One signal in one pixel, as the spatial passes see it."""

    color: Color
    importance: Value  # a factor on its weight, about as large as its history is long
    first: Value  # its affinity: two learned coordinates, from -1 to 1
    second: Value


def _hit(ops: Ops, pixel: Pixel) -> Value:
    """1 on a surface. The sky neither gives nor takes light."""
    return ops.least(pixel.surface.nearness * 1e20, 1.0)


def recalled(ops: Ops, taps: Sequence[Past], weights: Sequence[Value], ring: Sequence[Value]) -> Past:
    """History between four pixels. The `weights` sum to the share of its length that it keeps.

    `ring` is the `total` of the history at each offset of `RING`.
    """
    pairs = zip(weights, taps, strict=True)
    shares = [ops.let(weight * ops.least(ops.fixed(tap.length), 1.0)) for weight, tap in pairs]
    shares = terms.normalised(ops, [*shares, TINY])[:4]
    colors, variances, recents, lengths, _ = zip(*taps, strict=True)
    color, variance, recent = (terms.mixed(ops, shares, values) for values in (colors, variances, recents))
    crispness = _crispness(ops, [ops.total(ops.fixed(one)) for one in colors], shares, ring)
    return Past(color, variance, recent, terms.mixed(ops, weights, lengths), crispness)


def _crispness(ops: Ops, inner: Sequence[Value], shares: Sequence[Value], ring: Sequence[Value]) -> Value:
    """A Catmull-Rom filter is the bilinear one less the curvature that it blurs by. It may not ring."""
    mean = sharp = low = high = terms.mixed(ops, shares, inner)
    for axis, other in enumerate((1, 2)):
        fraction = ops.let(shares[other] + shares[3])
        curvatures = [ring[4 * axis + k] - 2.0 * inner[k] + inner[k ^ other] for k in range(4)]
        sharp = sharp - 0.5 * fraction * (1.0 - fraction) * terms.mixed(ops, shares, curvatures)
    for value, share in zip(inner, shares, strict=True):
        counted = ops.let(mean + (value - mean) * ops.least(1e3 * share, 1.0))
        low, high = ops.least(low, counted), ops.most(high, counted)
    return ops.least((terms.clamp(ops, sharp, low, high) + 1e-30) / (mean + 1e-30), _CRISPEST)


def with_sample(ops: Ops, past: Past, signal: Signal) -> Past:
    """Welford's update. A hole changes nothing."""
    count = ops.least(signal.samples, 1.0)
    share = ops.let(count / (past.length + 1.0))
    sample, rate = ops.total(signal.light), ops.fixed(share)
    step = ops.let(sample - ops.total(ops.fixed(past.color)))
    return Past(
        ops.let(past.color * (1.0 - share) + signal.light * share),
        ops.let((1.0 - rate) * (past.variance + rate * step * step)),
        ops.let(past.recent + ops.most(rate, count * _RECENT_BLEND) * (sample - past.recent)),
        ops.let(past.length + count),
    )


def features(ops: Ops, moment: Moment, pixel: Pixel, pasts: Sequence[Past], picture: Picture) -> list[Value]:
    """The network's input for a pixel. Each is of about unit size, at any scale or brightness."""
    found, whole = [], pixel.emission
    for signal, past in zip(pixel.signals, pasts, strict=True):
        now = with_sample(ops, Past(*[ops.fixed(value) for value in past]), signal)
        mean, deviation = terms.level(ops, pixel, now.color), now.variance * ops.rsqrt(now.variance + 1e-30)
        found += [
            terms.centred(mean),
            terms.squashed(ops, terms.level(ops, pixel, signal.light) - mean)
            * ops.least(signal.samples, 1.0),
            terms.squashed(ops, ops.log(now.recent / pixel.dark + 1.0) - mean),
            ops.log(deviation / (ops.total(now.color) + pixel.dark) + 0.1) * 0.7 + 0.5,
            terms.youth(ops, now.length),
            terms.squashed(ops, 2.0 * (past.crispness - 1.0)),
        ]
        whole = ops.let(whole + now.color * signal.albedo)
    for signal in [pixel.signals[0], pixel.signals[-1]][: len(pasts)]:
        found += [0.7 * ops.log(ops.total(signal.albedo) + 0.03) + 0.3, 3.0 * signal.response]
    before, brightness = expected(ops, moment, picture, whole), terms.level(ops, pixel, whole)
    samples = ops.least(ops.most(pixel.signals[0].samples, pixel.signals[-1].samples), 8.0)
    speed = terms.speed(ops, pixel)
    return [
        *found,
        terms.centred(brightness),
        terms.squashed(ops, brightness - terms.level(ops, pixel, before)),
        terms.youth(ops, picture.length),
        terms.hue_change(ops, pixel, whole, before),
        terms.level(ops, pixel, pixel.emission) * 0.3,
        2.0 * pixel.surface.roughness - 1.0,
        samples * ops.rsqrt(samples + TINY) - 1.0,
        2.0 * speed / (speed + 2.0),
        *[2.0 * cue for cue in pixel.cues],
        moment.changed,
        moment.unmeasured,
        moment.flickered,
        moment.still,
        2.0 * moment.jitter_x,
        2.0 * moment.jitter_y,
    ]


def blended(
    ops: Ops, moment: Moment, pixel: Pixel, context: list[Value], pasts: Sequence[Past]
) -> tuple[list[Past], list[Tap]]:
    """Each signal's new history, and its input to the spatial passes."""
    logits, histories, taps = ops.head("blend", context), [], []
    for k, (signal, past) in enumerate(zip(pixel.signals, pasts, strict=True)):
        rate, response, importance, first, second, crisp = logits[6 * k : 6 * k + 6]
        heed = terms.positive(ops, response) + _LEAST_HEED * signal.response * signal.response
        unsure, urged = terms.doubt(ops, moment, pixel), terms.urge(ops, signal.response, heed)
        length = terms.kept(ops, moment, past.length, unsure, terms.positive(ops, 2.0 * rate - 5.5), urged)
        color = past.color * (1.0 + (past.crispness - 1.0) * terms.sigmoid(ops, 2.0 * crisp))
        now = with_sample(ops, Past(color, past.variance, past.recent, length), signal)
        worth = (now.length + _HOLE) * ops.exp(unsure * terms.clamp(ops, importance, -3.0, 3.0))
        histories.append(now)
        taps.append(
            Tap(
                now.color,
                worth * _hit(ops, pixel),
                first / (4.0 + abs(first)),
                second / (4.0 + abs(second)),
            )
        )
    return histories, taps


def distances(
    ops: Ops, moment: Moment, pixel: Pixel, there: Surface, right: Value, down: Value, step: Value
) -> tuple[Value, Value, Value]:
    """Squared, from a pixel to a tap in the direction (`right`, `down`): of normals, and off its plane.

    The third is 1, and grows across a gulf in depth, which no weights may bridge.
    """
    here = pixel.surface
    turn, rise = ops.let(there.normal - here.normal), abs(pixel.slope_x) + abs(pixel.slope_y)
    scale = 1.0 / (step * (1.0 / moment.focal + 0.5 * rise) + _DEPTH_ROUNDING)
    nearer = ops.least(there.nearness * (1.0 / (here.nearness + 1e-20)) - 1.0, _FARTHEST_OFF_PLANE)
    off = ops.let(abs(nearer - (pixel.slope_x * right + pixel.slope_y * down) * step))
    gulf = ops.let(ops.least(off, abs(nearer)) / (nearer + 2.0))
    off, gulf = ops.least(off * scale, _FARTHEST_OFF_PLANE), ops.let(gulf * gulf)
    return ops.total(turn * turn), ops.let(off * off), ops.let(1.0 + _GULF * gulf * gulf)


def tap_weight(
    ops: Ops,
    pixel: Pixel,
    line: Value,
    sharpness: Sequence[Value],
    apart: Sequence[Value],
    own: Tap,
    tap: Tap,
) -> Value:
    """Beside the centre's `importance`: line × importance / (1 + weighted squared distances)⁴.

    Colours count as far as both pixels are known, so the filter narrows as history grows.
    """
    color, normal, plane, affinity = sharpness
    first, second = ops.let(tap.first - own.first), ops.let(tap.second - own.second)
    rest = (
        apart[2] + normal * apart[0] + plane * apart[1] + 16.0 * affinity * (first * first + second * second)
    )
    ours, theirs = ops.fixed(own.color), ops.fixed(tap.color)
    change = ops.let((theirs - ours) * (1.0 / (ops.total(ours) + ops.total(theirs) + pixel.dark)))
    known, other = ops.fixed(own.importance), ops.fixed(tap.importance)
    both = ops.let(known + other + TINY)
    root = ops.let(both / (both * rest + color * (known * other * ops.total(change * change))))
    square = ops.let(root * root)
    return ops.let(line * _hit(ops, pixel) * tap.importance * square * square)


def composed(
    ops: Ops,
    moment: Moment,
    pixel: Pixel,
    context: list[Value],
    pasts: Sequence[Past],
    filtered: Sequence[Color],
    around: Sequence[Sequence[Color]],
) -> tuple[Color, list[list[Value]]]:
    """The radiance, and for each signal the shares of filtered, accumulated, sampled and bounded light.

    The last is the sample, held to the range of the filtered light `around`. It finds a hard shadow's side.
    """
    inputs, options = list(context), []
    for signal, past, smooth, others in zip(pixel.signals, pasts, filtered, around, strict=True):
        low = high = smooth
        for other in others:
            low, high = ops.least(low, other), ops.most(high, other)
        options.append([smooth, past.color, signal.light, terms.clamp(ops, signal.light, low, high)])
        mean = terms.level(ops, pixel, smooth)
        inputs += [
            terms.squashed(ops, terms.level(ops, pixel, past.color) - mean),
            terms.squashed(ops, terms.level(ops, pixel, signal.light) - mean),
            terms.squashed(ops, terms.level(ops, pixel, high) - terms.level(ops, pixel, low)),
            terms.centred(terms.level(ops, pixel, smooth * signal.albedo)),
        ]
    logits, radiance, mixes = ops.head("compose", inputs), pixel.emission, []
    for k, (signal, past) in enumerate(zip(pixel.signals, pasts, strict=True)):
        sampled = ops.let(ops.least(signal.samples, 1.0) * terms.doubt(ops, moment, pixel))
        masks = ops.least(ops.fixed(past.length), 1.0), sampled, sampled
        triples = zip(logits[3 * k : 3 * k + 3], (-3.0, -4.5, -2.0), masks, strict=True)
        shares = terms.normalised(ops, [1.0, *[terms.positive(ops, a + b) * mask for a, b, mask in triples]])
        radiance = ops.let(radiance + terms.mixed(ops, shares, options[k]) * signal.albedo)
        mixes.append(shares)
    return radiance, mixes
