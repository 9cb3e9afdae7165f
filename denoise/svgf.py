"""Spatiotemporal variance-guided filtering (Schied et al. 2017), and its adaptive form (2018)."""

from dataclasses import dataclass

from denoise import device
from denoise.channels import SIGNALS
from denoise.denoiser import Denoiser
from denoise.frame import Frame, strata
from denoise.image import Image
from denoise.packing import uvec2, uvec4
from denoise.stages import antialias, atrous, gradient, reflection, reproject, variance

SHORTEST_HISTORY, LONGEST_HISTORY = 4, 60  # frames, at stability 0 and 1


@dataclass(frozen=True)
class Quality:
    signals: int  # filtered apart
    passes: int  # of the à-trous filter
    taps: int  # along each axis, with which anti-aliasing reads its history


QUALITIES = {"fast": Quality(1, 4, 4), "balanced": Quality(3, 5, 6), "high": Quality(3, 6, 8)}


class SVGF(Denoiser):
    """Blends each frame into its history at a fixed rate, then filters as far as the noise asks for."""

    name = "svgf"
    requires = frozenset(
        {*SIGNALS, "emission", "samples", "albedo", "specular_albedo", "normal", "roughness", "depth"}
        | {"motion", "previous_depth", "hit_distance", "object_id"}
    )

    def allocate(self, size: tuple[int, int]) -> None:
        self._quality = QUALITIES[self.settings.quality]
        shape = size[1], size[0]
        self._history = device.array(uvec4, (self._quality.signals, *shape))
        self._scratch = device.array(uvec2, (2 * self._quality.signals, *shape))
        self._guides = device.array(uvec4, shape)
        self._change = device.array(uvec2, (2, *(strata(size) if "gradient" in self.requires else (1, 1))))
        self.image, self._previous = Image(size), Image(size)

    def denoise(self, frame: Frame, cut: bool) -> Image:
        planes, history, guides, scratch = frame.planes, self._history, self._guides, self._scratch
        quality, change = self._quality, self._change
        blend = 1 / (SHORTEST_HISTORY * (LONGEST_HISTORY / SHORTEST_HISTORY) ** self.settings.stability)
        focal = frame.size[1] if frame.view is None or frame.view.orthographic else frame.view.intrinsics[1]
        adaptive = "gradient" in self.requires and frame.gradient_samples is not None
        self._measured = measured = adaptive and frame.scene_changed and not cut
        self.image, self._previous = self._previous, self.image

        if measured:
            gradient.estimate(frame.gradient_samples, scratch, change)
        reproject.accumulate(
            *(planes, history, guides, change, quality.signals, int(cut), int(measured), blend),
            *(frame.pre_exposure, focal, *reflection.epipole(frame), scratch),
        )
        deviations = variance.ADAPTIVE_CLAMP_DEVIATIONS if adaptive else variance.CLAMP_DEVIATIONS
        variance.mend(planes, scratch, quality.signals, deviations, history, guides)
        side = atrous.filter_signals(planes, history, guides, quality.passes, focal, scratch)
        antialias.resolve(
            *(planes, scratch, side, history, change, self._previous.pixels, quality.signals, quality.taps),
            *(int(cut), int(frame.scene_changed), int(measured), blend),
            *(float(frame.view is not None), *frame.jitter, self.image.pixels),
        )
        return self.image


class ASVGF(SVGF):
    """SVGF that drops its history where the gradient shows that the light has changed.

    On a frame without a gradient it is SVGF.
    """

    name = "asvgf"
    requires = SVGF.requires | {"gradient"}
