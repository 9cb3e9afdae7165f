"""Settings are declared once, as dataclass fields. Flags, widgets and files derive from these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from denoise.errors import UsageError


@dataclass(frozen=True)
class Description:
    """What a field's `metadata["setting"]` holds."""

    help: str  # what it does, and what raising it costs
    limits: tuple[float, float] | None = None  # inclusive
    choices: Sequence[Any] | None = None
    unit: str = ""


def setting[Value](default: Value, help: str, **constraints: Any) -> Value:
    """A dataclass field with a `Description`."""
    return field(default=default, metadata={"setting": Description(help, **constraints)})


@dataclass(frozen=True)
class Settings:
    """Base of every group of settings: refuses values outside their description."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            name, value, about = declared.name, getattr(self, declared.name), declared.metadata["setting"]
            if value is None and declared.default is None:
                continue
            if about.choices is not None and value not in about.choices:
                choices = ", ".join(map(str, about.choices))
                raise UsageError(f"{name} cannot be {value!r}. Choose one of {choices}.")
            if about.limits is not None:
                low, high = about.limits
                number = hasattr(value, "__index__" if declared.type is int else "__float__")
                if not (number and math.isfinite(value) and low <= value <= high):
                    kind = "a whole number" if declared.type is int else "a number"
                    raise UsageError(f"{name} cannot be {value!r}. Give {kind} from {low} to {high}.")
