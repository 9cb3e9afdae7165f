"""Intel Open Image Denoise, through its library."""

import importlib.util
from typing import Any

from denoise import device
from denoise.catalog import DenoiserSettings
from denoise.denoiser import Denoiser
from denoise.errors import UsageError
from denoise.frame import Frame
from denoise.image import Image


class OpenImageDenoise(Denoiser):
    """A neural network for single frames, given the noisy image, albedo and normals.

    On CUDA with PyTorch installed the frame stays on the device; otherwise it passes through the host.
    """

    name = "oidn"
    requires = frozenset({"noisy", "emission", "samples", "albedo", "specular_albedo", "normal"})

    def __init__(self, settings: DenoiserSettings | None = None) -> None:
        super().__init__(settings)
        try:
            import mitsuba_oidn
        except ImportError as error:
            raise UsageError(
                'The oidn denoiser is an extra. In the clone, run: pip install ".[oidn]"'
            ) from error
        self._library = mitsuba_oidn

    def denoise(self, frame: Frame, cut: bool) -> Image:
        on_device = device.start() == "cuda" and importlib.util.find_spec("torch") is not None

        def read(source: Any) -> Any:
            return source.to_torch() if on_device else source.to_numpy()

        color, guides = read(frame.noisy), {}
        # Filled holes would share their neighbours' noise, which the network keeps as detail. So they stay
        # black, and the samples make up for them.
        sampled = float(((read(frame.samples) > 0) * 1.0).mean())
        if 0 < sampled < 1:
            color += (color - read(frame.emission)).clip(min=0) * (1 / sampled - 1)
        if "albedo" not in frame.missing:
            guides["albedo"] = (read(frame.albedo) + read(frame.specular_albedo)).clip(0, 1)
            if "normal" not in frame.missing:  # the library takes normals only with albedo
                guides["normal"] = read(frame.normal)
        quality = getattr(self._library.Quality, self.settings.quality.title())
        clean = bool(guides) and frame.view is not None  # another renderer's guides may be noisy
        self.image.write(self._library.denoise(color, **guides, hdr=True, clean_aux=clean, quality=quality))
        return self.image
