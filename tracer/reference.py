"""Converged images. A small one is traced several samples at a time, as layers of one tall image."""

import math
from collections.abc import Callable
from dataclasses import replace

from denoise import device
from denoise.compiler import kernel, ti
from denoise.frame import Frame, Planes, View, emitted, radiance
from denoise.image import Image, Pixels
from denoise.packing import vec3, vec4
from tracer import sampler
from tracer.integrator import Integrator
from tracer.paths import camera
from tracer.settings import TraceSettings
from tracer.stage import Stage

_SALT = 0x5DEECE66  # keeps a reference's random numbers apart from the frames' of the same seed
_GPU_PIXELS = 2_100_000  # at once. With far fewer, every stage takes as long as its slowest ray
_CPU_PIXELS = 1 << 15


class References:
    """For one size. `single` traces one layer, and is shared with the frame loop."""

    def __init__(self, stage: Stage, size: tuple[int, int], single: Integrator) -> None:
        self._stage, self._size, self._single = stage, size, single
        self._stack: tuple[Integrator, Frame] | None = None

    def render(
        self,
        view: View,
        near: float,
        settings: TraceSettings,
        spp: int,
        progress: Callable[[int], None] | None,
        emission: Image | None,
    ) -> Image:
        """Of the stage as it stands, by `Renderer.reference`'s rules."""
        width, height = self._size
        image = Image(self._size)
        pixels = _CPU_PIXELS if device.start() == "cpu" else _GPU_PIXELS
        most = max(min(pixels // (width * height), camera.MOST_LAYERS), 1)
        batches = math.ceil(spp / most)
        layers = math.ceil(spp / batches)  # so that the last batch is nearly full
        integrator, frame = self._stacked(layers)
        settings = replace(settings, spp=1, seed=settings.seed ^ _SALT)
        frame.view = frame.previous_view = view
        for first in range(0, spp, layers):
            done = min(first + layers, spp)
            jitters = [sampler.jitter(index, settings.seed) for index in range(first, done)]
            frame.index = first
            frame.jitter = jitters[0]
            camera.set_views(integrator.views, frame, frame.jitter, near)
            camera.set_layers(integrator.views, jitters)
            integrator.trace(frame, settings, 0.0)
            average(frame.planes, len(jitters), first, 1.0, image.pixels)
            if emission is not None:
                average(frame.planes, len(jitters), first, 0.0, emission.pixels)
            if progress:
                device.synchronize()
                progress(done)
        return image

    def _stacked(self, layers: int) -> tuple[Integrator, Frame]:
        size = self._size[0], self._size[1] * layers
        if self._stack is None or self._stack[1].size != size:
            self._stack = None  # the old one goes first
            integrator = Integrator(self._stage, self._size, layers) if layers > 1 else self._single
            self._stack = integrator, Frame(size)
        return self._stack


@kernel
def average(planes: Planes, layers: ti.i32, before: ti.i32, signals: ti.f32, pixels: Pixels) -> None:
    """Adds `layers` samples to a mean of `before`. Each is its emission plus `signals` times the rest."""
    for y, x in pixels:
        total = vec3(0.0)
        for layer in range(layers):
            row = y + layer * pixels.shape[0]
            total += emitted(planes, row, x) + radiance(planes, row, x) * signals
        pixels[y, x] = pixels[y, x] + (vec4(total, 0.0) - pixels[y, x] * layers) / (before + layers)
