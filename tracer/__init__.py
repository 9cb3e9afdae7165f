"""Scene in, frames out: the path tracer and its frame loop.

Names are imported on first use, so that the command line can answer without loading Taichi.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tracer.display_settings import DisplaySettings
from tracer.settings import TraceSettings

if TYPE_CHECKING:
    from tracer.display import Display
    from tracer.renderer import Renderer

__all__ = ["Display", "DisplaySettings", "Renderer", "TraceSettings"]

__version__ = "0.1.0"
_HOMES = {"Display": "tracer.display", "Renderer": "tracer.renderer"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tracer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
