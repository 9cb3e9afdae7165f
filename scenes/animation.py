"""Keyframed tracks, and their interpolation as the glTF 2.0 specification gives it (appendix C)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from scenes import checks, limits
from scenes.checks import Doubles
from scenes.errors import SceneError, within
from scenes.hierarchy import PARTS
from scenes.light import Light
from scenes.material import Material
from scenes.node import Node, checked_part
from scenes.transforms import lengths, normalized

Interpolation = Literal["step", "linear", "cubic"]

# Files store times in 32 bits, so a key meant for frame k may lie just after k / fps. Relative.
TIME_TOLERANCE = 2.0**-23
# Seconds. Keys that are closer than this have a reciprocal distance that would overflow.
SHORTEST_SPAN = 1e-300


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
        """Whether the view jumps after `earlier` and by `later`.

        Like a key, a cut takes effect at its very time. One at the duration is where the loop starts again.
        """
        start, end = _reached(self.looped(earlier)), _reached(self.looped(later))
        if start <= end:
            return any(start < cut <= end and cut < self.duration for cut in self.cuts)
        return any(cut > start or cut <= end or cut >= self.duration for cut in self.cuts)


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
        self._terms: list[Doubles]
        self._enter(0.0)

    def sample(self, time: float) -> Doubles:
        """(n, C): each track's value at `time`."""
        reached = _reached(time)
        if not self._valid[0] <= reached < self._valid[1]:
            self._enter(reached)
        if self._interpolation == "step":
            return self._terms[0]
        t: Doubles = np.maximum(time - self._began, 0) * self._rates
        if self._interpolation == "cubic":
            constant, linear, square, cube = self._terms
            result = constant + t * (linear + t * (square + t * cube))
            return _unit_quaternions(result) if self._spherical else result
        start, onward = self._terms
        return start * np.cos(t) + onward * np.sin(t) if self._spherical else start + t * onward

    def _enter(self, reached: float) -> None:
        """Prepares each track's piece of curve at this time. Frames mostly stay between the same keys."""
        beyond = self._ordered.searchsorted(self._numbers + 1j * reached, side="right")
        key = np.maximum(beyond - 1, self._first)
        following = np.minimum(beyond, self._last)
        began, ends = self._times[key], self._times[following]
        self._valid = (
            began.max(initial=-np.inf, where=beyond > self._first),
            ends.min(initial=np.inf, where=beyond <= self._last),
        )
        start, end = self._values_at(key), self._values_at(following)
        self._began = began[self._timeline, None]
        span = (ends - began)[self._timeline, None]
        self._rates = (span > 0) / np.maximum(span, SHORTEST_SPAN)
        if self._interpolation == "cubic":
            rise = end[:, 1] - start[:, 1]
            leaving, arriving = span * start[:, 2], span * end[:, 0]
            self._terms = [
                start[:, 1],
                leaving,
                3 * rise - 2 * leaving - arriving,
                leaving + arriving - 2 * rise,
            ]
        elif self._spherical:  # along the great circle, the short way
            cosines = np.einsum("ij,ij->i", start, end)[:, None]
            onward = (end - cosines * start) * np.where(cosines < 0, -1, 1)
            self._rates *= np.arctan2(lengths(onward), np.abs(cosines))
            self._terms = [start, normalized(onward)]
        else:
            self._terms = [start, end - start]

    def _values_at(self, keys: NDArray[np.intp]) -> Doubles:
        """Each track's value at the key of its timeline. `keys` has a place in `_times` for each timeline."""
        rows = self._first_value + (keys - self._first)[self._timeline]
        return np.asarray(self._values.take(rows, axis=0))


def _reached(time: float) -> float:
    """The time of the latest key that counts as passed."""
    return time * (1 + TIME_TOLERANCE)


def _unit_quaternions(quaternions: Doubles) -> Doubles:
    """A cubic from q to -q passes through zero, which is taken as no rotation."""
    size = lengths(quaternions)
    vanished = size[:, 0] == 0
    quaternions[vanished, 3] = size[vanished] = 1
    return np.asarray(quaternions / size)
