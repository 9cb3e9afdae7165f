"""Scenes that are built in code. The first line of each builder's docstring describes it to users."""

from collections.abc import Callable

from scenes.builtin.cornell import cornell
from scenes.builtin.gallery import gallery
from scenes.scene import Scene

BUILTIN: dict[str, Callable[[], Scene]] = {"gallery": gallery, "cornell": cornell}
