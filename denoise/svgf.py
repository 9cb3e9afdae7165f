"""Spatiotemporal variance-guided filtering (Schied et al. 2017), and its adaptive form (2018)."""

from dataclasses import dataclass, replace

from denoise import device
from denoise.catalog import QUALITIES
from denoise.channels import SIGNALS
from denoise.denoiser import Denoiser
from denoise.frame import Frame, strata
from denoise.image import Image
from denoise.packing import uvec2, uvec4
from denoise.stages import antialias, atrous, gradient, reflection, reproject, variance, views, wakes
from denoise.stages.signals import albedo_floor

SHORTEST_HISTORY, LONGEST_HISTORY = 4, 60  # frames, at stability 0 and 1

_SHAPE = {"emission", "samples", "albedo", "specular_albedo", "normal", "roughness", "depth"}
_MOVEMENT = {"motion", "previous_depth", "hit_distance", "object_id"}


@dataclass(frozen=True)
class Quality:
    signals: int  # filtered apart
    steps: tuple[int, ...]  # between taps, in each pass of the à-trous filter
    slopes: bool  # whether anti-aliasing remembers detail within each pixel


class SVGF(Denoiser):
    """Blends each frame into its history at a fixed rate, then filters as far as the noise asks for."""

    name = "svgf"
    requires = frozenset({*SIGNALS, *_SHAPE, *_MOVEMENT})
    legends = views.LEGENDS
    qualities: tuple[Quality, ...] = (  # fast, balanced, high
        Quality(1, (1, 2, 4, 8), False),
        Quality(3, (1, 2, 4, 8), True),
        Quality(3, (1, 2, 4, 8, 16), True),
    )

    def allocate(self, size: tuple[int, int]) -> None:
        self._quality = self.qualities[QUALITIES.index(self.settings.quality)]
        shape = size[1], size[0]
        self._history = device.array(uvec4, (self._quality.signals, *shape))
        self._scratch = device.array(uvec2, (2 * self._quality.signals, *shape))
        self._guides = device.array(uvec4, shape)
        self._change = device.array(uvec2, (2, *(strata(size) if "gradient" in self.requires else (1, 1))))
        self.image, self._previous = Image(size), Image(size)
        self._slopes, self._previous_slopes = (
            device.array(uvec2, shape if self._quality.slopes else (1, 1)) for _ in range(2)
        )
        self._marks = wakes.Marks(size)
        self._views: dict[str, Image] = {}

    def denoise(self, frame: Frame, cut: bool) -> Image:
        adaptive = "gradient" in self.requires and frame.gradient_samples is not None
        self._measured = adaptive and frame.scene_changed and not cut
        if self._measured:
            gradient.estimate(frame.gradient_samples, self._scratch, self._change)
        self._mark(frame, cut)
        self._accumulate(frame, cut)
        self._mend(frame, adaptive)
        self._side = self._filter(frame)
        self._resolve(frame, cut)
        return self.image

    def views(self) -> dict[str, Image]:
        if self._layout is None:
            return {}
        for name, (kind, signal) in views.offered(self._quality.signals, "gradient" in self.requires).items():
            image = self._views[name] = self._views.get(name) or Image(self.image.size)
            sources = self._history, self._scratch, self._side, self._change, int(self._measured)
            views.draw(*sources, kind, signal, LONGEST_HISTORY, image.pixels)
        return dict(self._views)

    def _mark(self, frame: Frame, cut: bool) -> None:
        marks = self._marks
        marks.next_frame()
        if frame.scene_changed and not cut:
            antialias.mark_surprises(frame.planes, self._guides, self.image.pixels, marks.stamp, marks.tiles)

    def _accumulate(self, frame: Frame, cut: bool) -> None:
        past = self._history, self._guides, self._change, self._quality.signals
        rules = (
            int(cut),
            int(self._measured),
            least_blend(self.settings.stability),
            frame.pre_exposure,
            albedo_floor(frame),
        )
        lens = focal_length(frame), *reflection.epipole(frame)
        reproject.accumulate(frame.planes, *past, *rules, *lens, self._scratch)

    def _mend(self, frame: Frame, adaptive: bool) -> None:
        signals = self._quality.signals
        variance.mend(frame.planes, self._scratch, signals, int(adaptive), self._history, self._guides)

    def _filter(self, frame: Frame) -> int:
        """Returns the plane of the scratch buffer that holds the filtered image."""
        sources = frame.planes, self._history, self._guides
        return atrous.filter_signals(
            *sources, self._quality.steps, focal_length(frame), albedo_floor(frame), self._scratch
        )

    def _resolve(self, frame: Frame, cut: bool) -> None:
        self.image, self._previous = self._previous, self.image
        self._slopes, self._previous_slopes = self._previous_slopes, self._slopes
        sources = frame.planes, self._scratch, self._side, self._history, self._change
        past = self._previous.pixels, self._previous_slopes, self._marks.tiles, self._marks.stamp
        layout = self._quality.signals, self._quality.slopes
        changes = int(frame.scene_changed), int(frame.scene_changed and frame.emission_changed)
        rules = int(cut), *changes, int(self._measured), least_blend(self.settings.stability)
        jitter = float(frame.view is not None), *frame.jitter
        antialias.resolve(*sources, *past, *layout, *rules, *jitter, self.image.pixels, self._slopes)


class ASVGF(SVGF):
    """SVGF that drops its history where the gradient shows that the light has changed.

    On a frame without a gradient it is SVGF.
    """

    name = "asvgf"
    requires = SVGF.requires | {"gradient"}


class Spatial(SVGF):
    """SVGF's filter on each frame alone, so it cannot ghost. One more pass stands in for history."""

    name = "spatial"
    requires = frozenset({*SIGNALS, *_SHAPE})
    qualities = tuple(replace(one, steps=(*one.steps, 2 * one.steps[-1])) for one in SVGF.qualities)

    def denoise(self, frame: Frame, cut: bool) -> Image:
        return super().denoise(frame, True)


def least_blend(stability: float) -> float:
    """The share of its history that a pixel forgets in a frame, if nothing has changed."""
    return float((SHORTEST_HISTORY / LONGEST_HISTORY) ** stability / SHORTEST_HISTORY)


def focal_length(frame: Frame) -> float:
    """In pixels. Without a perspective camera, that of a field of view of 53°."""
    return frame.size[1] if frame.view is None or frame.view.orthographic else frame.view.intrinsics[1]
