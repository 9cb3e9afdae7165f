"""Records that may be edited while they are being rendered."""

from collections.abc import Callable
from dataclasses import Field, field
from typing import Any, ClassVar

from scenes.checks import suggestion


def checked[Value](default: Value, check: Callable[..., Any], *arguments: Any, **options: Any) -> Value:
    """A field whose every value goes through `check(name, value, *arguments, **options)`."""
    return field(
        default=default, metadata={"check": lambda name, value: check(name, value, *arguments, **options)}
    )


class Editable:
    """Base of dataclasses made of `checked` fields.

    `revision` rises whenever a field gets a different value, so a renderer sees edits in one integer.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    edits: ClassVar[int] = 0
    revision: int = 0

    def __setattr__(self, name: str, value: Any) -> None:
        fields = self.__dataclass_fields__
        state = vars(self)
        if name not in fields:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}{suggestion(name, [*fields])}")
        value = fields[name].metadata["check"](name, value)
        if name in state and state[name] != value:
            state["revision"] = self.revision + 1
            Editable.edits += 1
        state[name] = value


def edit_count() -> int:
    """Rises with the revision of any material or light, so that none need be looked at while it stands."""
    return Editable.edits
