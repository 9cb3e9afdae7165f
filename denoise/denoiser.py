"""What every denoiser is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType

from denoise.catalog import DenoiserSettings
from denoise.frame import Frame
from denoise.image import Image


class Denoiser(ABC):
    """Turns frames into images. It owns its history, and never writes to a frame.

    The image that it returns is its own and holds until the next call.
    """

    name = ""
    requires: frozenset[str] = frozenset({"noisy"})
    """The channels that it reads. With "gradient" among them, a renderer runs that pass."""
    legends: Mapping[str, str] = MappingProxyType({})
    """A line for each of the `views` that holds values from 0 to 1. The others hold radiance."""

    def __init__(self, settings: DenoiserSettings | None = None) -> None:
        self.settings = settings or DenoiserSettings()
        self._layout: tuple[tuple[int, int], str, str | None] | None = None
        self._forget = True

    def __call__(self, frame: Frame) -> Image:
        """Denoises the next frame. A cut, a new size, quality or weights file starts afresh."""
        if (layout := (frame.size, self.settings.quality, self.settings.weights)) != self._layout:
            self._layout = None  # should the allocation fail
            self.allocate(frame.size)
            self._layout, self._forget = layout, True
        image = self.denoise(frame, self._forget or frame.cut)
        self._forget = False
        return image

    def reset(self) -> None:
        """Forgets every frame so far."""
        self._forget = True

    def views(self) -> dict[str, Image]:
        """Pictures of the last call's intermediates, by name."""
        return {}

    def allocate(self, size: tuple[int, int]) -> None:
        """Makes the buffers for frames of this width and height."""
        self.image = Image(size)

    @abstractmethod
    def denoise(self, frame: Frame, cut: bool) -> Image:
        """The image for a frame of the allocated size. On a `cut`, no buffer's content may be used."""
