"""A user's own denoiser: any object that can be called with a frame."""

import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
        except Exception as error:
            raise UsageError(f"The denoiser {found.__name__} cannot be created: {_told(error)}") from error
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
            self.kernel_at = self._kernel_at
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
        return {
            name: view if isinstance(view, Image) else Image.from_numpy(self._three(view, f"view '{name}'"))
            for name, view in found.items()
        }

    def _kernel_at(self, x: int, y: int) -> NDArray[np.float32]:
        weights = self._three(self.inner.kernel_at(x, y), "kernel")
        if len(weights) != weights.shape[1] or len(weights) % 2 == 0:
            raise UsageError(f"The kernel of {self.name} is {weights.shape[:2]}. Give (n, n), with n odd.")
        return weights

    def _three(self, values: Any, what: str) -> NDArray[np.float32]:
        """(height, width, 3) from an array or a tensor. A single component stands for all three."""
        array = np.asarray(values.detach().float().cpu() if hasattr(values, "detach") else values, np.float32)
        if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,)):
            raise UsageError(
                f"The {what} of {self.name} has the shape {array.shape}. "
                "Give (height, width) or (height, width, 3)."
            )
        return np.broadcast_to(np.atleast_3d(array), (*array.shape[:2], 3))


def _load(spec: str) -> Any:
    file, _, name = spec.rpartition(":")
    path = Path(file).expanduser()
    found = importlib.util.spec_from_file_location(f"hushlight_denoiser_{path.stem}", path)
    if not path.is_file() or found is None:
        raise UsageError(f"There is no file {file}. Name a denoiser of your own as file.py:Class.")
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it; last, so that they hide no package
    try:
        # From the source: cached byte code would hide an edit of the same length within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise UsageError(f"{file} does not load: {_told(error)}") from error
    if not hasattr(module, name):
        raise UsageError(f"{file} defines no '{name}'. Name a class of that file.")
    return getattr(module, name)


def _told(error: Exception) -> str:
    """An exception in the user's code, with the line at which it left that code."""
    steps = traceback.extract_tb(error.__traceback__)[1:2]
    place = "".join(f" ({Path(step.filename).name}, line {step.lineno})" for step in steps)
    return f"{type(error).__name__}: {error}{place}"
