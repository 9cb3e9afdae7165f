"""Typed access to glTF's JSON, so that a wrong value is reported with its place in the file."""

from dataclasses import dataclass
from typing import Any

from scenes import checks
from scenes.errors import SceneError

REMEDY = "export the file again"
REQUIRED: Any = object()
KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


@dataclass(frozen=True, eq=False)
class Entry:
    """A JSON object. One that is absent from the file is empty, and false."""

    values: dict[str, Any]
    place: str = ""

    def __bool__(self) -> bool:
        return bool(self.values)

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def error(self, cause: str) -> SceneError:
        return SceneError(f"{self.place or 'the file'} {cause}; {REMEDY}")

    def get(self, key: str, default: Any = None) -> Any:
        """The value as it is, for a caller that checks it."""
        if key not in self and default is REQUIRED:
            raise self.error(f"has no {key}")
        return self.values[key] if key in self else default

    def typed[Value](self, key: str, kind: type[Value], default: Value = REQUIRED) -> Value:
        value = self.get(key, default)
        if not isinstance(value, kind):
            raise SceneError(f"{self._place_of(key)} must be {KINDS[kind]}, not {value!r:.60}; {REMEDY}")
        return value

    def text(self, key: str, default: str = "") -> str:
        return self.typed(key, str, default)

    def number(self, key: str, default: float = REQUIRED) -> float:
        return checks.number(self._place_of(key), self.get(key, default))

    def numbers(self, key: str, default: tuple[float, ...]) -> tuple[float, ...]:
        """As many numbers as `default` has."""
        values = self.typed(key, list, list(default))
        if len(values) != len(default):
            raise self.error(f"has a {key} of {len(values)} numbers instead of {len(default)}")
        return tuple(checks.number(self._place_of(key), value) for value in values)

    def whole(self, key: str, default: int = REQUIRED, below: int = 2**53) -> int:
        return _whole(self._place_of(key), self.get(key, default), below)

    def indices(self, key: str, below: int) -> list[int]:
        return [_whole(self._place_of(key), value, below) for value in self.typed(key, list, [])]

    def option[Value](self, key: str, options: dict[Any, Value], default: Any = REQUIRED) -> Value:
        """What `options` holds for the value."""
        return options[checks.choice(self._place_of(key), self.get(key, default), [*options])]

    def child(self, key: str) -> "Entry":
        return Entry(self.typed(key, dict, {}), self._place_of(key))

    def children(self, key: str) -> list["Entry"]:
        values = self.typed(key, list, [])
        if not all(isinstance(value, dict) for value in values):
            raise self.error(f"has something other than objects in {key}")
        return [Entry(value, f"{self._place_of(key)}[{index}]") for index, value in enumerate(values)]

    def extension(self, name: str) -> "Entry":
        return self.child("extensions").child(name)

    def follow[Value](self, key: str, targets: list[Value]) -> Value:
        """The one of `targets` whose index the value is."""
        return targets[self.whole(key, below=len(targets))]

    def _place_of(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key


def _whole(place: str, value: Any, below: int) -> int:
    # JSON Schema counts 1.0 as an integer, and some exporters write it.
    if type(value) is not int and not (type(value) is float and value.is_integer()):
        raise SceneError(f"{place} must be a whole number, not {value!r:.60}; {REMEDY}")
    if not 0 <= value < below:
        raise SceneError(f"{place} is {value!r:.60}, which is out of range; {REMEDY}")
    return int(value)
