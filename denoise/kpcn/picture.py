"""How the network's outputs resolve the whole image over the jitters. See `terms`.

History is a ramp within each pixel, as in `stages.footprint`. The network sees each pixel's surroundings
mirrored so that the jitter points right and down, which spares it learning every edge four times.
"""

from collections.abc import Sequence
from typing import NamedTuple

from denoise.kpcn import terms
from denoise.kpcn.terms import TINY, Color, Moment, Ops, Pixel, Value

SQUARE = tuple((right, down) for down in (-1, 0, 1) for right in (-1, 0, 1))
"""The order of the 3×3 taps."""
LARGEST_RESIDUAL = 4.0

_ABOVE, _LEFT, _CENTRE, _RIGHT, _BELOW = 1, 3, 4, 5, 7
_OTHERS = (0, 1, 2, 3, 5, 6, 7, 8)
_BINOMIAL = tuple(0.25 / (1 + abs(right)) / (1 + abs(down)) for right, down in SQUARE)
_CONTRAST_LIMIT = 0.003  # the squared ratio of two pixels at which they are half as ready to mix
_UNDERSHOOT = 0.9  # a pixel is at least this share of its darkest tap, so a steep ramp leaves no fringe
_SHARPENING = 0.5  # what each of two neighbours takes off a wholly sharpened sample
_NEIGHBOUR_SLOPE = 0.6  # over the difference of two neighbours, for frames that come anti-aliased
_FORGETTING = 0.2  # of the running means of residuals
_SHAPED_LENGTH = 40.0  # frames; beyond it neighbours count less and less, so the limit is a box filter

# What no weights can overrule, since a ghost is worse than its squared error says. Each pair is a ramp.
_RELIT_RESPONSE = (0.5, 0.95)  # at which history must be mended
_TRAIL_GLARE = (2.0, 5.0)  # history over the brightest tap, at which a moved or switched lamp is removed
_FOREIGN_DRIFT = (0.6, 0.75)  # 1 to 2 pixels a frame: the history is another surface's


class Picture(NamedTuple):
    """A pixel of the result, and what is remembered of it."""

    mean: Color
    across: Color  # its change over one pixel to the right
    down: Color
    length: Value  # frames in the mean
    unrest: Value  # the mean size of recent residuals
    lag: Value  # and their mean


def expected(ops: Ops, moment: Moment, past: Picture, otherwise: Color) -> Color:
    """What history says that this frame's sample will be."""
    known = ops.least(ops.fixed(past.length), 1.0)
    ramp = ops.most(past.mean + past.across * moment.jitter_x + past.down * moment.jitter_y, 0.0)
    return ops.let(ramp * known + otherwise * (1.0 - known))


def side(ops: Ops, jitter: Value) -> Value:
    """-1 where an axis is mirrored, else 1."""
    return ops.let(1.0 + 2.0 * terms.clamp(ops, jitter * 1e30, -1.0, 0.0))


def resolved(
    ops: Ops,
    moment: Moment,
    pixel: Pixel,
    context: list[Value],
    taps: Sequence[Color],
    expectations: Sequence[Color],
    past: Picture,
) -> Picture:
    """`taps` is this frame's radiance in the mirrored `SQUARE`, and `expectations` what was `expected`."""
    centre, low, high = taps[_CENTRE], taps[_CENTRE], taps[_CENTRE]
    for k in _OTHERS:
        low, high = ops.least(low, ops.fixed(taps[k])), ops.most(high, ops.fixed(taps[k]))
    boxed = terms.clamp(ops, past.mean, low, high)
    now, before = (terms.mixed(ops, _BINOMIAL, values) + 0.1 * pixel.dark for values in (taps, expectations))
    relit = ops.least(past.mean * now / before, ops.most(high, past.mean))
    sides = side(ops, moment.jitter_x), side(ops, moment.jitter_y)
    offsets = abs(moment.jitter_x), abs(moment.jitter_y)
    slopes = ops.let(past.across * sides[0]), ops.let(past.down * sides[1])

    cues, residual = _cues(ops, pixel, taps, expectations, past, slopes, (boxed, now, before))
    logits = ops.head("resolve", [*context, *cues, 4.0 * offsets[0] - 1.0, 4.0 * offsets[1] - 1.0])

    # History: as it is, held to this frame's range, or scaled to this frame's light.
    unsure, drift = terms.doubt(ops, moment, pixel), pixel.cues.drift
    lobes = pixel.signals[0], pixel.signals[-1]
    shares = terms.normalised(ops, [ops.total(lobe.albedo) + TINY for lobe in lobes])
    response = terms.mixed(ops, shares, [lobe.response for lobe in lobes])
    as_it_is = 1.0 - terms.ramp(ops, response, *_RELIT_RESPONSE)
    mends = [unsure * terms.positive(ops, logit - 2.0) + TINY for logit in logits[:2]]
    mean = terms.mixed(ops, terms.normalised(ops, [as_it_is, *mends]), [past.mean, boxed, relit])
    glare = ops.total(ops.fixed(mean)) / (ops.total(ops.fixed(high)) + 0.1 * pixel.dark)
    trail = terms.ramp(ops, glare, *_TRAIL_GLARE) * ops.least(4.0 * drift + moment.flickered, 1.0)
    mean = terms.mixed(ops, [1.0 - trail, trail], [mean, boxed])
    scale = ops.fixed(ops.least(mean / (past.mean + 0.01 * pixel.dark), 1.0))
    slopes = ops.let(slopes[0] * scale), ops.let(slopes[1] * scale)
    rate = terms.positive(ops, 2.0 * logits[2] - 4.5 + 6.0 * drift)
    urged = terms.urge(ops, response, terms.positive(ops, logits[3]))
    length = terms.kept(
        ops, moment, past.length * (1.0 - terms.ramp(ops, drift, *_FOREIGN_DRIFT)), unsure, rate, urged
    )
    share = ops.let(1.0 / (length + 1.0))

    # The sample: mixed with its neighbours or sharpened against them, and moved to the pixel's centre.
    steps = {k: _step(ops, centre, taps[k]) for k in _OTHERS}
    spread = _spread(ops, moment, logits[4:14])
    rise = ops.let(slopes[0] * offsets[0] + slopes[1] * offsets[1])
    nudge = terms.mixed(ops, spread, list(steps.values())) * ops.least(_SHAPED_LENGTH * ops.fixed(share), 1.0)
    sample = centre + nudge - rise * 1.5 * terms.sigmoid(ops, logits[14] + 0.5)
    darkest = ops.fixed(ops.least(low, mean))
    result = ops.most(mean * (1.0 - share) + sample * share, _UNDERSHOOT * darkest)

    lesson = ops.let((centre - mean - rise) * (12.0 * share * (1.0 - share)))  # a jitter's variance is 1/12
    pull, learned = ops.let(share * (0.03 + 0.5 * share)), []
    for axis, (behind, ahead) in enumerate(((_LEFT, _RIGHT), (_ABOVE, _BELOW))):
        decay, gain, backward, forward = logits[15 + 4 * axis : 19 + 4 * axis]
        slope = slopes[axis] * (1.0 - unsure * terms.sigmoid(ops, decay - 4.0))
        slope = slope + lesson * (offsets[axis] * 2.4 * terms.sigmoid(ops, gain))
        slope = slope + steps[ahead] * (pull + 0.2 * share * forward)
        slope = slope - steps[behind] * (pull + 0.2 * share * backward)
        estimate = (steps[ahead] - steps[behind]) * (_NEIGHBOUR_SLOPE * (1.0 - moment.jittered))
        learned.append((slope * moment.jittered + estimate) * sides[axis])
    known = ops.least(ops.fixed(length), 1.0) * (1.0 - _FORGETTING)
    unrest, lag = past.unrest * known + _FORGETTING * abs(residual), past.lag * known + _FORGETTING * residual
    return Picture(result, learned[0], learned[1], length + 1.0, unrest, lag)


def _cues(
    ops: Ops,
    pixel: Pixel,
    taps: Sequence[Color],
    expectations: Sequence[Color],
    past: Picture,
    slopes: Sequence[Color],
    summaries: Sequence[Color],
) -> tuple[list[Value], Value]:
    """The head's view of the surroundings, and how far the centre is from what was expected."""
    levels = [terms.level(ops, pixel, tap) for tap in taps]
    contrasts = [terms.squashed(ops, levels[k] - levels[_CENTRE]) for k in _OTHERS]
    residuals = [
        terms.squashed(ops, levels[k] - terms.level(ops, pixel, expectations[k]))
        for k in (_CENTRE, _ABOVE, _LEFT, _RIGHT, _BELOW)
    ]
    known = ops.least(ops.fixed(past.length), 1.0)
    was, (boxed, now, before) = terms.level(ops, pixel, past.mean), summaries
    change = terms.squashed(ops, terms.level(ops, pixel, now) - terms.level(ops, pixel, before))
    size = ops.let(1.0 / (ops.total(ops.fixed(past.mean)) + pixel.dark))
    fractions = [ops.let(motion % 1.0) for motion in (pixel.motion_x, pixel.motion_y)]
    found = [
        *contrasts,
        *residuals,
        0.3 * terms.summed([abs(contrast) for contrast in contrasts]) - 0.5,
        0.5 * terms.summed([abs(residual) for residual in residuals]) - 0.5,
        2.0 * change,
        3.0 * abs(change),
        2.0 * abs(terms.squashed(ops, was - terms.level(ops, pixel, boxed))) * known,
        terms.squashed(ops, was - levels[_CENTRE]) * known,
        terms.hue_change(ops, pixel, now, before),
        *[terms.squashed(ops, ops.total(ops.fixed(slope)) * size) for slope in slopes],
        terms.youth(ops, past.length),
        3.0 * past.unrest - 0.5,
        3.0 * past.lag,
        *[8.0 * fraction * (1.0 - fraction) - 1.0 for fraction in fractions],
        2.0 * pixel.cues.drift,
        2.0 * pixel.cues.parallax,
        terms.centred(levels[_CENTRE]),
    ]
    return found, terms.clamp(ops, residuals[0], -LARGEST_RESIDUAL, LARGEST_RESIDUAL)


def _step(ops: Ops, centre: Color, tap: Color) -> Color:
    """From the centre towards a neighbour; nothing across a huge contrast, so that a lamp has no halo."""
    ours, theirs = ops.total(ops.fixed(centre)), ops.total(ops.fixed(tap))
    ratio = ops.let(ops.least(ours, theirs) / (ops.most(ours, theirs) + 1e-30))
    return ops.let((tap - centre) * (ratio * ratio / (ratio * ratio + _CONTRAST_LIMIT)))


def _spread(ops: Ops, moment: Moment, logits: Sequence[Value]) -> list[Value]:
    """The factor on each neighbour's step: a softmax over the nine taps and two sharpened samples."""
    priors = (-4.0, -2.7, -4.0, -2.7, -2.7, -4.0, -2.7, -4.0, -2.0, -2.0)
    weights = [terms.positive(ops, a + b) * moment.jittered for a, b in zip(logits, priors, strict=True)]
    *shares, across, down, _ = terms.normalised(ops, [*weights, 1.0])
    sharpened = {_LEFT: across, _RIGHT: across, _ABOVE: down, _BELOW: down}
    return [
        share - _SHARPENING * sharpened[k] if k in sharpened else share
        for k, share in zip(_OTHERS, shares, strict=True)
    ]
