"""Our tracer and Mitsuba behind one interface, and how the time and the noise of either are measured."""

import dataclasses
import statistics
import time as clock
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device, metrics
from scenes import Scene
from tracer import Renderer

FPS = 60
WARM_UP = 3
OUTLIERS = 1e-4
"""The share of pixels, those with the largest error, that the trimmed error leaves out."""

_RELATIVE_FLOOR = 0.01  # as in `metrics.relative_squared_error`


class Ours:
    """`Renderer.trace`, with the G-buffer. If `playing`, each frame is 1/60 s later than the last."""

    def __init__(self, scene: Scene, size: tuple[int, int], playing: bool = False) -> None:
        self.renderer, self._step = Renderer(scene, size, "none"), playing / FPS

    def using(self, **settings: Any) -> "Ours":
        self.renderer.settings = dataclasses.replace(self.renderer.settings, **settings)
        return self

    def run(self, number: int) -> None:
        self.renderer.trace(number * self._step)
        device.synchronize()

    def image(self, seed: int) -> NDArray[np.float32]:
        return np.asarray(self.using(seed=seed).renderer.trace().noisy.to_numpy())


class Mitsuba:
    """`cuda_ad_rgb` under `dr.freeze` where we run on CUDA, else `scalar_rgb`. One sample a pixel."""

    def __init__(self, scene: Scene, size: tuple[int, int], bounces: int) -> None:
        import drjit as dr
        import mitsuba as mi

        from benchmarks import mitsuba_scene

        on_cuda = device.start() == "cuda"
        mi.set_variant("cuda_ad_rgb" if on_cuda else "scalar_rgb")
        loaded = mitsuba_scene.load(scene, size, bounces + 1)

        def render(scene: Any, seed: Any) -> Any:
            return mi.render(scene, spp=1, seed=seed)

        def replay(seed: int) -> Any:
            image = frozen(loaded, dr.opaque(mi.UInt32, seed))
            dr.eval(image)
            dr.sync_thread()
            return image

        frozen = dr.freeze(render)
        self.run: Callable[[int], Any] = replay if on_cuda else lambda seed: render(loaded, seed)

    def image(self, seed: int) -> NDArray[np.float32]:
        return np.array(self.run(seed))


def milliseconds(racer: Ours | Mitsuba, frames: int) -> float:
    """The median of `frames` frames after warm-up, each from the call until the device has finished."""
    times = []
    for number in range(WARM_UP + frames):
        start = clock.perf_counter()
        racer.run(number)
        times.append(clock.perf_counter() - start)
    return 1e3 * statistics.median(times[WARM_UP:])


def noise(racer: Ours | Mitsuba, reference: NDArray[Any], stride: int, frames: int) -> dict[str, float]:
    """The mean radiance and the relative squared error of one frame, from frames with independent seeds.

    The error is each renderer's variance about its own mean, so a difference between their material
    models does not count. Both are divided by the same `reference`, which has samples of its own, so a
    firefly cannot raise its own divisor. Only every `stride`th row and column is scored.
    """
    images = np.array([racer.image(seed)[::stride, ::stride].copy() for seed in range(1, frames + 1)])
    truth = reference[::stride, ::stride].astype(np.float64)
    divisor = truth**2 + _RELATIVE_FLOOR / metrics.exposure(truth) ** 2
    errors = np.sort((images.var(axis=0, ddof=1) / divisor).mean(axis=2), axis=None)
    return {
        "mean": float(images.mean(dtype=np.float64)),
        "error": float(errors.mean()),
        "trimmed": float(errors[: -max(round(OUTLIERS * len(errors)), 1)].mean()),
    }
