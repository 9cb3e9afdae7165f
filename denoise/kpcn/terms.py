"""What the formulas of `lighting` and `picture` are written in.

Those run unchanged in both inference and training. A `Value` or `Color` is either an expression for one pixel
in a Taichi kernel, or a PyTorch tensor of all pixels with the three colours on its first axis. Anything
beyond arithmetic goes through `Ops`, which each side supplies.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from denoise.kpcn.network import LARGEST_EXPONENT

type Value = Any
type Color = Any

TINY = 1e-12
"""Guards a division by a sum of weights. Its square is still a normal float, as gradients need."""
LONGEST_STILL = 255.0
"""Frames that are averaged while nothing moves. Lengths have nine significant bits."""


class Ops(NamedTuple):
    log: Callable[[Any], Any]
    exp: Callable[[Any], Any]
    rsqrt: Callable[[Any], Any]
    least: Callable[[Any, Any], Any]  # the first is not a constant
    most: Callable[[Any, Any], Any]
    total: Callable[[Color], Value]  # red plus green plus blue
    fixed: Callable[[Any], Any]  # the same value, through which no gradient flows
    let: Callable[[Any], Any]  # the same value, computed once however often it is used
    head: Callable[[str, list[Value]], list[Value]]  # runs one of the network's perceptrons


class Moment(NamedTuple):
    """What is the same for every pixel of a frame. Flags are 0 or 1."""

    jitter_x: Value  # pixels
    jitter_y: Value
    jittered: Value  # whether pixels are point samples, and not already anti-aliased
    focal: Value  # pixels
    changed: Value  # whether the scene may have
    unmeasured: Value  # and no gradient says where
    flickered: Value  # whether its emitters may have
    still: Value  # whether neither the scene nor the camera has
    settled: Value  # from 0 to 1: whether they have not for long enough that nothing stale is left
    longest: Value  # frames of history that `stability` allows


class Signal(NamedTuple):
    """This frame's sample of one kind of light."""

    light: Color  # radiance over albedo
    samples: Value  # paths behind it; 0 in a hole, on the sky and on black
    albedo: Color
    response: Value  # from 0 to 1: how strongly the gradient asks to forget


class Surface(NamedTuple):
    nearness: Value  # one over depth; 0 on the sky
    normal: Color
    roughness: Value


class Cues(NamedTuple):
    """What the guides tell the network. Each is from 0 to 1."""

    drift: Value  # how differently the picture's history moved
    parallax: Value  # how differently a nearer neighbour moves
    slip: Value  # how visibly a reflection slides over its surface
    turn: Value  # how far the line of sight has turned within the specular lobe
    behind: Value  # how far behind the surface the reflection lies; a half is on it
    bend_right: Value  # how the normal differs in the next pixel
    bend_down: Value
    gap_right: Value  # how far that pixel lies off this one's plane
    gap_down: Value


class Pixel(NamedTuple):
    """All that does not depend on the network's weights."""

    signals: list[Signal]
    emission: Color
    surface: Surface
    slope_x: Value  # of nearness over a pixel, as a share of it
    slope_y: Value
    motion_x: Value  # of the picture: a nearer neighbour lends its own
    motion_y: Value
    dark: Value  # a `total` radiance that is nearly black at this frame's exposure
    cues: Cues


def clamp(ops: Ops, value: Any, low: Any, high: Any) -> Any:
    return ops.least(ops.most(value, low), high)


def positive(ops: Ops, logit: Value) -> Value:
    return ops.exp(clamp(ops, logit, -2 * LARGEST_EXPONENT, LARGEST_EXPONENT))


def sigmoid(ops: Ops, logit: Value) -> Value:
    return ops.let(1.0 / (1.0 + positive(ops, -logit)))


def normalised(ops: Ops, weights: Sequence[Value]) -> list[Value]:
    """With `positive` weights, a softmax."""
    scale = ops.let(1.0 / summed(weights))
    return [ops.let(weight * scale) for weight in weights]


def summed(values: Sequence[Any]) -> Any:
    return sum(values[1:], values[0])


def mixed(ops: Ops, weights: Sequence[Value], values: Sequence[Any]) -> Any:
    return ops.let(summed([weight * value for weight, value in zip(weights, values, strict=True)]))


def level(ops: Ops, pixel: Pixel, color: Color) -> Value:
    """The logarithm of brightness: 0 at black and near 4 at mid grey."""
    return ops.log(ops.total(ops.fixed(color)) / pixel.dark + 1.0)


def centred(brightness: Value) -> Value:
    """A `level` as a feature."""
    return 0.4 * brightness - 1.5


def squashed(ops: Ops, difference: Value) -> Value:
    """A difference of levels as a feature: a few percent still shows, and a thousandfold is under 3."""
    difference = ops.let(difference)
    return ops.let(difference * ops.rsqrt(0.1 + abs(difference)))


def youth(ops: Ops, length: Value) -> Value:
    """A history's length as a feature."""
    return 3.0 * ops.rsqrt(ops.fixed(length) + 1.0) - 1.0


def hue_change(ops: Ops, pixel: Pixel, first: Color, second: Color) -> Value:
    """How far two colours differ, apart from their brightness."""
    first, second = (ops.let(ops.fixed(color) + pixel.dark) for color in (first, second))
    return 4.0 * ops.total(abs(first * (1.0 / ops.total(first)) - second * (1.0 / ops.total(second))))


def speed(ops: Ops, pixel: Pixel) -> Value:
    return ops.let(abs(pixel.motion_x) + abs(pixel.motion_y))


def doubt(ops: Ops, moment: Moment, pixel: Pixel) -> Value:
    """1, until the frame has settled. At 0 the network can neither forget nor favour a sample."""
    return ops.let(1.0 - moment.settled * (1.0 - ops.least(1e4 * speed(ops, pixel), 1.0)))


def ramp(ops: Ops, value: Value, start: float, end: float) -> Value:
    """0 up to `start`, and 1 from `end`."""
    return clamp(ops, (value - start) * (1.0 / (end - start)), 0.0, 1.0)


def kept(ops: Ops, moment: Moment, length: Value, unsure: Value, rate: Value, urged: Value) -> Value:
    """The length that history keeps, as in a Kalman filter whose process noise is `rate` plus `urged`."""
    longest = moment.longest + LONGEST_STILL * ops.most(1.0 - 2.0 * unsure, 0.0)
    shortened = length / (1.0 + length * (unsure * rate + urged))
    return ops.least(shortened, ops.least(longest, LONGEST_STILL))


def urge(ops: Ops, response: Value, factor: Value) -> Value:
    """The process noise at which history settles on the blend factor `response`, times a `factor`."""
    odds = ops.let(response / (1.02 - response))
    return odds * odds * factor
