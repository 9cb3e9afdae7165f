"""Turn what a user or a file passes into numbers and arrays that a kernel can trust."""

import math
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from scenes.errors import SceneError

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]
Color = tuple[float, float, float]
Shape = tuple[int | None, ...]


LARGEST_FLOAT = float(np.finfo(np.float32).max)


def number(name: str, value: Any, low: float = -LARGEST_FLOAT, high: float = LARGEST_FLOAT) -> float:
    """`value` as a float from `low` to `high`, both included."""
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not low <= result <= high:
        span = f" from {low:g} to {high:g}" if high < LARGEST_FLOAT else f" of at least {low:g}"
        raise SceneError(f"{name} must be a number{span if low > -LARGEST_FLOAT else ''}, not {value!r:.60}")
    return result


def positive(name: str, value: Any, high: float = LARGEST_FLOAT) -> float:
    result = number(name, value, 0, high)
    if result == 0:
        raise SceneError(f"{name} must be more than 0")
    return result


def color(name: str, value: Any, high: float = LARGEST_FLOAT) -> Color:
    """`value` as linear red, green and blue, each from 0 to `high`."""
    try:
        red, green, blue = value
    except (TypeError, ValueError):
        raise SceneError(f"{name} must be three numbers (red, green, blue), not {value!r:.60}") from None
    return number(name, red, 0, high), number(name, green, 0, high), number(name, blue, 0, high)


def choice(name: str, value: Any, options: Sequence[Any]) -> Any:
    if value not in options:
        raise SceneError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r:.60}")
    return options[options.index(value)]


def instance(name: str, value: Any, kind: type, *, optional: bool = False) -> Any:
    if not isinstance(value, kind) and not (optional and value is None):
        raise SceneError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def shaped(name: str, value: Any, shape: Shape) -> NDArray[Any]:
    """`value` as a numeric array of `shape`, in which None stands for any length."""
    try:
        result = np.asarray(value)
    except ValueError:
        raise SceneError(f"{name} has rows of different lengths") from None
    if result.dtype.kind not in "fiub":
        raise SceneError(f"{name} must hold numbers, not {value!r:.60}")
    if result.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, result.shape, strict=True)):
        raise SceneError(f"{name} must have shape {str(shape).replace('None', 'n')}, not {result.shape}")
    return result


def frozen[Scalar: np.generic](array: NDArray[Any], dtype: type[Scalar]) -> NDArray[Scalar]:
    """A contiguous array that nobody can write to: `array` if it is one already, else a copy."""
    result = np.array(array, dtype, order="C", copy=True if array.flags.writeable else None)
    result.flags.writeable = False
    return result


def finite[Scalar: np.generic](
    name: str, value: Any, shape: Shape, dtype: type[Scalar], largest: float = LARGEST_FLOAT
) -> NDArray[Scalar]:
    """`value` as a frozen array of `shape` whose numbers are at most `largest` in size."""
    array = shaped(name, value, shape)
    size = max(float(array.max(initial=0)), -float(array.min(initial=0)))
    if not math.isfinite(size):
        raise SceneError(f"there is a NaN or an infinity in {name}; repair or remove those values")
    if size > largest:
        raise SceneError(f"{size:g} in {name} is beyond the limit of {largest:g}; scale the values down")
    return frozen(array, dtype)


def indices(name: str, value: Any, shape: Shape, count: int) -> Integers:
    """`value` as a frozen array of `shape` that indexes `count` things."""
    array = shaped(name, value, shape)
    if array.size:
        if array.dtype.kind not in "iu":
            raise SceneError(f"{name} must hold integers, not {array.dtype}")
        for extreme in (int(array.min()), int(array.max())):
            if not 0 <= extreme < count:
                raise SceneError(f"index {extreme} in {name} is out of range; use 0 to {count - 1}")
    return frozen(array, np.int32)


def settle(owner: object, values: Mapping[str, object]) -> None:
    """Store checked values on a frozen dataclass, from its `__post_init__`."""
    vars(owner).update(values)


class Named(Protocol):
    @property
    def name(self) -> str: ...


def pick[Item: Named](kind: str, which: str | int, items: Sequence[Item]) -> Item:
    """The item with that name or, failing that, that position (which may be given as text)."""
    names = [item.name for item in items]
    if which in names:
        return items[names.index(str(which))]
    if str(which).isdecimal() and int(which) < len(items):
        return items[int(which)]
    known = ", ".join(f"{index} ({name!r})" for index, name in enumerate(names))
    raise SceneError(
        f"there is no {kind} {which!r}; " + (f"choose {known}" if items else "the scene has none")
    )


def suggestion(word: str, known: Sequence[str]) -> str:
    """A question that offers the closest of `known`, or nothing."""
    return "".join(f" (did you mean {match!r}?)" for match in get_close_matches(word, known, n=1))
