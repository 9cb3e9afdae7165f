"""How a scene says that something is wrong with it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class SceneError(ValueError):
    """A scene cannot be used. The message names the file, the cause and the remedy."""


class SceneWarning(UserWarning):
    """A part of a scene was left out or approximated. The rest still renders."""


def warn(message: str) -> None:
    warnings.warn(message, SceneWarning, stacklevel=2)


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any `SceneError` raised inside."""
    try:
        yield
    except SceneError as error:
        raise SceneError(f"{place}: {error}") from None
