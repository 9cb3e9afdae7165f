"""Keyframed tracks, and their interpolation as the glTF 2.0 specification gives it (appendix C)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from scenes import checks, limits
from scenes.checks import Doubles
from scenes.errors import SceneError, within
from scenes.hierarchy import PARTS
from scenes.light import Light
from scenes.material import Material
from scenes.node import Node, checked_part
from scenes.transforms import lengths

Interpolation = Literal["step", "linear", "cubic"]

# Files store times in 32 bits, so a key meant for frame k may lie just after k / fps. Relative.
TIME_TOLERANCE = 2.0**-23
# Radians. Slerp divides by the sine of the angle; this close together, it is a straight line anyway.
SMALLEST_ANGLE = 1e-6


@dataclass(frozen=True, eq=False)
class Track:
    """The values that one attribute takes over time. Before the first key and after the last, it holds.

    A node's `translation`, `rotation`, `scale` and `morph_weights` can be driven, and any number or colour of
    a light or material.
    """

    target: Node | Light | Material
    attribute: str
    times: Doubles = field(repr=False)
    """(K,) seconds, in order."""
    values: Doubles = field(repr=False)
    """(K, C), or (K,) for a number. Cubic: (K, 3, C), as tangent in, value and tangent out, per second."""
    interpolation: Interpolation = "linear"

    def __post_init__(self) -> None:
        with within(f"the track of {self.attribute!r}"):
            checks.choice("interpolation", self.interpolation, get_args(Interpolation))
            times = checks.finite("times", self.times, (None,), np.float64)
            if not len(times) or (np.diff(times) < 0).any():
                raise SceneError("times must have at least one key and never go back; sort the keys")
            stack = (len(times), 3) if self.interpolation == "cubic" else (len(times),)
            width = self._width()
            shape = stack if width == 1 and np.ndim(self.values) == len(stack) else (*stack, width)
            values = checks.finite("values", self.values, shape, np.float64, limits.LARGEST_COORDINATE)
            checks.settle(self, {"times": times, "values": values.reshape(*stack, width)})
            self._check_keys()

    @property
    def keys(self) -> Doubles:
        """(K, C) values at `times`."""
        return self.values[:, 1] if self.interpolation == "cubic" else self.values

    def _width(self) -> int:
        if isinstance(self.target, Node):
            checks.choice("a node's attribute", self.attribute, (*PARTS, "morph_weights"))
            if self.attribute in PARTS:
                return PARTS[self.attribute].stop - PARTS[self.attribute].start
        value = getattr(self.target, self.attribute, None)
        if not isinstance(value, float | tuple | np.ndarray):
            raise SceneError(f"this {type(self.target).__name__} has no numbers of that name to animate")
        return int(np.size(value))

    def _check_keys(self) -> None:
        if not isinstance(self.target, Node):
            trial = replace(self.target)
            for extreme in (self.keys.min(axis=0), self.keys.max(axis=0)):
                setattr(trial, self.attribute, extreme.squeeze().tolist())
        elif self.attribute == "rotation":
            checked_part("rotation", self.keys, (None,))


@dataclass(frozen=True, eq=False)
class Animation:
    """Tracks that play together, in a loop. Of two tracks for one attribute, the later counts."""

    name: str
    tracks: Sequence[Track] = field(repr=False)
    cuts: Sequence[float] = ()
    """The times at which the camera jumps to another view."""

    def __post_init__(self) -> None:
        tracks = (checks.instance("a track", track, Track) for track in self.tracks)
        checks.settle(self, {"tracks": tuple({(t.target, t.attribute): t for t in tracks}.values())})
        checks.settle(self, {"cuts": tuple(checks.number("a cut", time, 0) for time in self.cuts)})

    @cached_property
    def duration(self) -> float:
        """Seconds from time 0 to the last key."""
        return max([0.0, *(float(track.times[-1]) for track in self.tracks)])

    def looped(self, time: float) -> float:
        """`time` brought into [0, duration]. The duration itself is still the end."""
        if 0 <= time <= self.duration * (1 + TIME_TOLERANCE) or not self.duration:
            return time
        return time % self.duration

    def cuts_between(self, earlier: float, later: float) -> bool:
        """Whether a cut lies between two instants. One at the duration is where the loop starts again."""
        start, end = self.looped(earlier), self.looped(later)
        if start <= end:
            return any(start <= cut < end for cut in self.cuts)
        return any(cut >= start or cut < end for cut in self.cuts)


class Curves:
    """Tracks of one width and interpolation, packed so that one pass of array operations samples them all."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self._interpolation = tracks[0].interpolation
        self._spherical = tracks[0].attribute == "rotation"
        self._values = np.concatenate([track.values for track in tracks])
        self._first_value = np.cumsum([0] + [len(track.times) for track in tracks[:-1]])

        # Tracks mostly share their times, which are then searched once.
        numbers: dict[bytes, int] = {}
        self._timeline = np.array([numbers.setdefault(t.times.tobytes(), len(numbers)) for t in tracks])
        timelines = [np.frombuffer(times) for times in numbers]
        counts = np.array([len(times) for times in timelines])
        self._times = np.concatenate(timelines)
        self._last = np.cumsum(counts) - 1
        self._first = self._last + 1 - counts
        # NumPy orders complex numbers by real part, then imaginary: one search serves every timeline.
        self._numbers = np.arange(len(timelines))
        self._ordered = np.repeat(self._numbers, counts) + 1j * self._times

        if self._spherical and self._interpolation != "cubic":
            self._values /= lengths(self._values)
            cosines = (self._values * np.roll(self._values, -1, axis=0)).sum(axis=1, keepdims=True)
            self._angles = np.arccos(np.abs(cosines).clip(None, 1)).clip(SMALLEST_ANGLE, None)
            self._short_way = np.where(cosines < 0, -1.0, 1.0)

    def sample(self, time: float) -> Doubles:
        """(n, C): each track's value at `time`."""
        reached = self._numbers + 1j * (time * (1 + TIME_TOLERANCE))
        key = np.maximum(self._ordered.searchsorted(reached, side="right") - 1, self._first)
        before = self._first_value + (key - self._first)[self._timeline]
        start: Doubles = self._values.take(before, axis=0)
        if self._interpolation == "step":
            return start

        following = np.minimum(key + 1, self._last)
        span = self._times[following] - self._times[key]
        elapsed = (time - self._times[key]).clip(0, span)
        t = (elapsed / np.where(span > 0, span, 1))[self._timeline, None]
        end = self._values.take(before + (following - key)[self._timeline], axis=0)
        if self._interpolation == "cubic":
            result = _hermite(start, end, t, span[self._timeline, None])
        elif self._spherical:
            angle = self._angles[before]
            result = np.sin((1 - t) * angle) * start + np.sin(t * angle) * self._short_way[before] * end
        else:
            result = start + t * (end - start)
        return _unit_quaternions(result) if self._spherical else result


def _hermite(start: Doubles, end: Doubles, t: Doubles, span: Doubles) -> Doubles:
    """The cubic between two keys (n, 3, C) that lie `span` seconds apart."""
    tangents = (1 - t) * start[:, 2] - t * end[:, 0]
    return start[:, 1] + t * t * (3 - 2 * t) * (end[:, 1] - start[:, 1]) + span * t * (1 - t) * tangents


def _unit_quaternions(quaternions: Doubles) -> Doubles:
    """A cubic from q to -q passes through zero, which is taken as no rotation."""
    size = lengths(quaternions)
    vanished = size[:, 0] == 0
    quaternions[vanished, 3] = size[vanished] = 1
    return np.asarray(quaternions / size)
