"""The kernel-predicting denoiser: a network chooses the weights of filters over time and space."""

from denoise import device
from denoise.catalog import DenoiserSettings
from denoise.compiler import DeviceArray
from denoise.denoiser import Denoiser
from denoise.frame import Frame
from denoise.image import Image
from denoise.kpcn import passes, weights
from denoise.kpcn.inputs import Inputs
from denoise.kpcn.network import CONTEXT, FILTERS
from denoise.kpcn.unet import UNet
from denoise.packing import uvec2, uvec4
from denoise.svgf import ASVGF, least_blend


class KPCN(Denoiser):
    name = "kpcn"
    requires = ASVGF.requires

    def __init__(
        self, settings: DenoiserSettings | None = None, given: weights.Weights | None = None
    ) -> None:
        super().__init__(settings)
        self._given = given

    def allocate(self, size: tuple[int, int]) -> None:
        self.weights = self._given or weights.load(weights.shipped(self.settings.quality))
        shape, signals = (size[1], size[0]), self.weights.architecture.signals
        self._inputs, self._unet = Inputs(size, signals), UNet(self.weights, size)
        self._history, self._moved_history = (device.array(uvec4, (signals, *shape)) for _ in range(2))
        self._taps, self._spare_taps = (device.array(uvec2, (signals, *shape)) for _ in range(2))
        self._moved_ramps, self._guides = (device.array(uvec4, shape) for _ in range(2))
        self._slopes, self._notes, self._moved_notes = (device.array(uvec2, shape) for _ in range(3))
        self.image = Image(size)

    def denoise(self, frame: Frame, cut: bool) -> Image:
        past = self._history, self.image.pixels, self._slopes, self._notes
        if cut:
            for buffer in past:
                buffer.fill(0)
        longest = 1 / least_blend(self.settings.stability) - 1
        moment = passes.Timing(*self._inputs.read(frame, cut, longest))
        source = passes.Source(self.weights, self._inputs.records, self._unet.activations)
        self._common = common = source, moment, self._unet.places[CONTEXT]
        picture = self._moved_ramps, self._moved_notes

        passes.gather(*common, self._unet.precision, *past, self._moved_history, *picture)
        self._unet.run()
        passes.blend(*common, self._moved_history, self._history, self._guides, self._taps)
        filtered = self._filter()
        samples = self._guides  # which the spatial passes no longer need
        passes.compose(*common, self._history, filtered, *picture, samples)
        passes.resolve(*common, samples, *picture, *past[1:])
        return self.image

    def _filter(self) -> DeviceArray:
        taps, target, place = self._taps, self._spare_taps, self._unet.places[FILTERS]
        for index, step in enumerate(self.weights.architecture.steps):
            passes.spread(*self._common[:2], place, index, step, self._guides, taps, target)
            taps, target = target, taps
        return taps
