"""Each kernel's time in a frame, beside the least that the device could take for it.

The limit is the traffic that the kernel cannot avoid, at the speed of a plain copy: what it reads and writes
of paths and pixels, each once. The scene is left out, since it mostly stays in the cache. For the U-Net it is
the multiply-adds, at the speed of a kernel that does nothing else.
"""

import statistics
import time as clock
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from benchmarks.tables import Row
from denoise import compiler, device
from denoise.compiler import Static, kernel, ti
from denoise.device import Floats, Records
from tracer import Renderer
from tracer.paths import wave as lists

_COPIED = 1 << 24  # records: more than any cache holds
_CHAINS, _ROUNDS, _THREADS = 16, 256, 1 << 20  # of multiply-adds
_FRAMES = 5

# Bytes for each pixel and launch, as so many for each signal that is filtered apart and so many more.
_PIXEL_BYTES = {
    "launch.launch": (0, 68),
    "resolve.resolve": (0, 128),
    "reproject.accumulate": (32, 112),
    "variance.mend": (32, 32),
    "atrous._filter": (16, 16),
    "antialias.resolve": (0, 120),
    "inputs._prepare": (0, 160),
    "passes.gather": (32, 160),
    "passes.blend": (40, 128),
    "passes.spread": (16, 32),
    "passes.compose": (24, 128),
    "passes.resolve": (0, 136),
    "display._develop": (0, 20),
}
# A ray is listed, read and answered. At a hit a path is read and written, and each ray sent off is written.
_RAY_BYTES, _HIT_BYTES, _NEW_RAY_BYTES, _GUIDE_BYTES = 56, 116, 36, 64


class Peaks:
    """Compiles when it is made, and measures when it is asked."""

    def __init__(self) -> None:
        self._small = 16 if device.start() == "cpu" else 1
        self.bytes_a_second(1 << 10)
        self.multiply_adds_a_second(1 << 10)

    def bytes_a_second(self, count: int = _COPIED) -> float:
        source, target = (device.array(ti.math.uvec4, count // self._small) for _ in range(2))
        return 32 * source.shape[0] / _seconds(lambda: _copy(source, target))

    def multiply_adds_a_second(self, count: int = _THREADS) -> float:
        """In the U-Net's precision."""
        pair = ti.f16 if device.start() == "cuda" else ti.f32
        values = device.array(ti.f32, count // self._small)
        return (
            2 * _CHAINS * _ROUNDS * values.shape[0] / _seconds(lambda: _multiply_add(pair, _ROUNDS, values))
        )


def stages(renderer: Renderer, show: Callable[[], object], peaks: Peaks) -> Iterator[tuple[str, Row]]:
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(_FRAMES):
        with compiler.awaited_launches() as launches:
            show()
        for name in dict(launches):
            times[name].append(sum(seconds for other, seconds in launches if other == name))
    pixels, bandwidth = renderer.size[0] * renderer.size[1], peaks.bytes_a_second()
    rays, hits = _work(renderer)
    traffic = {
        "traverse._traverse": _RAY_BYTES * rays,
        "interleave.interleave": _RAY_BYTES * rays,
        "shade.shade": _HIT_BYTES * hits + _NEW_RAY_BYTES * (rays - pixels) + _GUIDE_BYTES * pixels,
    }
    for name, seconds in times.items():
        count = sum(other == name for other, _ in launches)
        row = {"ms": 1e3 * statistics.median(seconds), "launches": count}
        if name in _PIXEL_BYTES:
            traffic[name] = count * pixels * (3 * _PIXEL_BYTES[name][0] + _PIXEL_BYTES[name][1])
        if name in traffic:
            row |= {"MB": traffic[name] / 1e6, "limit ms": 1e3 * traffic[name] / bandwidth}
        elif name == "unet._convolve":
            network = renderer.denoiser.weights.architecture
            heads = sum(a * b for widths in network.heads.values() for a, b in pairwise(widths))
            work = pixels * (network.multiply_adds - heads)
            row["limit ms"] = 1e3 * work / peaks.multiply_adds_a_second()
        if "limit ms" in row:
            row["over limit"] = row["ms"] / row["limit ms"]
        yield (
            name,
            row | ({"million rays": rays / 1e6} if name.startswith(("traverse", "interleave")) else {}),
        )


def _work(renderer: Renderer) -> tuple[float, float]:
    """The rays and the hits of the last frame, from the lists of its last wave."""
    wave: Any = renderer._integrator._wave
    counts = lists.lengths(wave) * max(renderer.size[0] * renderer.size[1] / lists.lengths(wave)[0, 0], 1)
    return float(counts[:, : lists.PLAIN_HITS].sum()), float(counts[:, lists.PLAIN_HITS :].sum())


def _seconds(launch: Callable[[], None]) -> float:
    times = []
    for _ in range(_FRAMES):
        device.synchronize()
        start = clock.perf_counter()
        launch()
        device.synchronize()
        times.append(clock.perf_counter() - start)
    return min(times)


@kernel
def _copy(source: Records, target: Records) -> None:
    for k in source:
        target[k] = source[k]


@kernel
def _multiply_add(precision: Static, rounds: ti.i32, values: Floats) -> None:
    for k in values:
        factor = ti.cast(ti.Vector([values[k], -values[k]]), precision)
        sums = [factor + ti.cast(chain, precision) for chain in ti.static(range(_CHAINS))]
        for _ in range(rounds):
            for chain in ti.static(range(_CHAINS)):
                sums[chain] = sums[chain] * factor + factor
        for chain in ti.static(range(1, _CHAINS)):
            sums[0] = sums[0] + sums[chain]
        values[k] = ti.cast(sums[0][0] + sums[0][1], ti.f32)
