"""A user's own denoiser: any object that can be called with a frame."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from denoise.catalog import DenoiserSettings
from denoise.denoiser import Denoiser
from denoise.errors import UsageError
from denoise.frame import CHANNELS, Frame
from denoise.image import Image


def adopt(spec: Any, settings: DenoiserSettings) -> Denoiser:
    """A denoiser from `file.py:Class`, a class or an instance."""
    found = _load(spec) if isinstance(spec, str) else spec
    if isinstance(found, type):
        try:
            found = found(settings) if issubclass(found, Denoiser) else found()
        except TypeError as error:
            raise UsageError(f"The denoiser {found.__name__} cannot be created: {error}") from error
    if not callable(found):
        raise UsageError(f"{spec!r} is not a denoiser. Give a name, or a class with __call__(frame).")
    if not isinstance(found, Denoiser):
        return Custom(found, settings)
    found.name = found.name or type(found).__name__
    return found


class Custom(Denoiser):
    """Wraps a callable that returns an `Image`, a NumPy array or a PyTorch tensor of (height, width, 3).

    Its `name`, `requires`, `legends`, `reset()`, `views()` and `kernel_at(x, y)` are used if it has them.
    """

    def __init__(self, inner: Any, settings: DenoiserSettings) -> None:
        super().__init__(settings)
        self.inner = inner
        self.name = getattr(inner, "name", getattr(inner, "__name__", type(inner).__name__))
        self.legends = getattr(inner, "legends", self.legends)
        if hasattr(inner, "kernel_at"):
            self.kernel_at = inner.kernel_at
        self.requires = frozenset(getattr(inner, "requires", self.requires))
        if unknown := sorted(self.requires - {*CHANNELS, "gradient", "first_hit"}):
            names = ", ".join(CHANNELS)
            raise UsageError(f"{self.name} requires '{unknown[0]}'. The channels are {names} and gradient.")

    def denoise(self, frame: Frame, cut: bool) -> Image:
        if cut and hasattr(self.inner, "reset"):
            self.inner.reset()
        result = self.inner(frame)
        if isinstance(result, Image) and result.size == frame.size:
            return result
        try:
            self.image.write(result)
        except UsageError as error:
            raise UsageError(f"The denoiser {self.name} returned the wrong thing. {error}") from None
        return self.image

    def views(self) -> dict[str, Image]:
        found = self.inner.views() if hasattr(self.inner, "views") else {}
        return {name: v if isinstance(v, Image) else Image.from_numpy(v) for name, v in found.items()}


def _load(spec: str) -> Any:
    file, _, name = spec.rpartition(":")
    path = Path(file).expanduser()
    found = importlib.util.spec_from_file_location(f"hushlight_denoiser_{path.stem}", path)
    if not path.is_file() or found is None:
        raise UsageError(f"There is no file {file}. Name a denoiser of your own as file.py:Class.")
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    try:
        # From the source: cached byte code would hide an edit of the same length within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise UsageError(f"{file} does not load: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise UsageError(f"{file} defines no '{name}'. Name a class of that file.")
    return getattr(module, name)
