"""The kernel-predicting denoiser: a network chooses the weights of filters over time and space."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.catalog import DenoiserSettings
from denoise.compiler import ti
from denoise.denoiser import Denoiser
from denoise.errors import UsageError
from denoise.frame import Frame
from denoise.image import Image
from denoise.kpcn import passes, views, weights
from denoise.kpcn.buffers import Buffers, Timing
from denoise.kpcn.convergence import Convergence
from denoise.kpcn.inputs import Inputs
from denoise.kpcn.network import CONTEXT, FILTERS
from denoise.kpcn.unet import UNet
from denoise.svgf import ASVGF, least_blend


class KPCN(Denoiser):
    """Runs `given` weights, or else those of its settings' file, or else those shipped for its quality."""

    name = "kpcn"
    requires = ASVGF.requires
    legends = views.LEGENDS

    def __init__(
        self, settings: DenoiserSettings | None = None, given: weights.Weights | None = None
    ) -> None:
        super().__init__(settings)
        self._given = given
        self.weights = self._chosen()  # so that a bad file is refused at once

    def allocate(self, size: tuple[int, int]) -> None:
        self.weights, self.image = self._chosen(), Image(size)
        self._inputs, self._unet = Inputs(size, self.weights.architecture.signals), UNet(self.weights, size)
        self._buffers = Buffers.allocate(self.weights, self._inputs.records, self._unet, self.image)
        self._convergence: Convergence | None = None  # video never needs its memory
        self._views: dict[str, Image] = {}

    def denoise(self, frame: Frame, cut: bool) -> Image:
        buffers, place = self._buffers, self._unet.places[CONTEXT]
        if cut:
            for kept in (buffers.history, buffers.pixels, buffers.slopes, buffers.notes, buffers.activations):
                device.clear(kept)
        longest = 1 / least_blend(self.settings.stability) - 1
        self._moment = moment = Timing._make(self._inputs.read(frame, cut, longest))
        passes.gather(buffers, moment, place)
        self._unet.run()
        passes.compose(self._filtered(), moment, place)
        passes.resolve(buffers, moment, place)
        if moment.still and frame.view is not None:
            self._convergence = self._convergence or Convergence(frame.size)
            return self._convergence(frame, self.image)
        if self._convergence:
            self._convergence.reset()
        return self.image

    def views(self) -> dict[str, Image]:
        if self._layout is None:
            return {}

        def canvas(name: str) -> Image:
            return self._views.get(name) or self._views.setdefault(name, Image(self.image.size))

        def draw_mix(buffers: Buffers, index: int, step: int) -> None:
            pixels = canvas(f"mix at step {step}").pixels
            views.draw_mix(buffers, self._moment, self._unet.places[FILTERS], index, step, pixels)

        buffers = self._filtered(draw_mix)
        for kind, name in enumerate(views.names(len(buffers.signals))):
            views.draw(buffers, self._moment, self._unet.places[CONTEXT], kind, 0, 0, canvas(name).pixels)
        return dict(self._views)

    def kernel_at(self, x: int, y: int) -> NDArray[np.float32]:
        """(n, n, 3): the weights, centred on a pixel, with which the last call mixed each signal's history.

        They are not negative, and each signal's sum to 1. With one signal, the three are the same.
        """
        if self._layout is None or not (0 <= x < self.image.size[0] and 0 <= y < self.image.size[1]):
            raise UsageError(f"There is no kernel at ({x}, {y}). Give a pixel of a frame that was denoised.")
        steps, signals = self.weights.architecture.steps, self.weights.architecture.signals
        reach, found, bypass = sum(steps), [], Image((1, 1))
        shape = 2 * reach + 1, 2 * reach + 1, signals, len(views.TAPS)
        words = device.array(ti.u32, int(np.prod(shape)))

        def record(buffers: Buffers, index: int, step: int) -> None:
            window = y - reach, x - reach, shape[0]
            views.record_weights(
                buffers, self._moment, self._unet.places[FILTERS], index, step, *window, words
            )
            found.append(device.download(words).view(np.float32).reshape(shape))

        kind = views.names(signals).index("unfiltered")
        views.draw(
            self._filtered(record), self._moment, self._unet.places[CONTEXT], kind, y, x, bypass.pixels
        )
        kernel = views.effective_kernel(found, steps, 1 - bypass.to_numpy()[0, 0, :signals])
        return np.repeat(kernel, 3 // signals, axis=2)

    def _chosen(self) -> weights.Weights:
        return self._given or weights.load(self.settings.weights or weights.shipped(self.settings.quality))

    def _filtered(self, watch: Callable[[Buffers, int, int], None] | None = None) -> Buffers:
        """Blends and filters, which can be repeated. The result is in `taps`; `watch` precedes each pass."""
        buffers = self._buffers
        passes.blend(buffers, self._moment, self._unet.places[CONTEXT])
        for index, step in enumerate(self.weights.architecture.steps):
            if watch:
                watch(buffers, index, step)
            passes.spread(buffers, self._moment, self._unet.places[FILTERS], index, step)
            buffers = buffers._replace(taps=buffers.next_taps, next_taps=buffers.taps)
        return buffers
