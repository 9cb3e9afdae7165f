"""Our tracer alone, on generated scenes from very small to very large."""

import gc
import time as clock
import tracemalloc
from collections.abc import Iterator

from benchmarks import generated
from benchmarks.racers import Ours, milliseconds
from denoise import compiler
from scenes import Scene

SIZES = ((320, 180), (960, 540), (1920, 1080), (3840, 2160))
TRIANGLES = (36, 10_000, 300_000, 3_000_000, 5_000_000)
LIGHTS = (1, 100, 10_000)
INSTANCES = (10, 1000, 10_000)
SKINNED = (10_000, 100_000, 1_000_000)
USUAL = 100_000
"""Triangles of the room, in the sweeps of anything else."""


def sweep(size: tuple[int, int], frames: int, most: int) -> Iterator[tuple[str, dict[str, float]]]:
    """Each case of up to `most` triangles, with its figures. Load times leave out compiling kernels."""
    Ours(generated.room(1000), SIZES[0]).run(0)
    for width, height in SIZES:
        if width <= 2 * size[0]:
            yield f"{width}x{height}", _measure(generated.room(USUAL), (width, height), frames)
    for count in TRIANGLES:
        if count <= most:
            yield f"{count:,} triangles", _measure(generated.room(count), size, frames)
    for count in LIGHTS:
        for kind in ("point", "area"):
            scene = generated.room(USUAL, count, emissive=kind == "area")
            yield f"{count:,} {kind} lights", _measure(scene, size, frames)
    for label, add, counts in (
        ("moving instances", generated.add_instances, INSTANCES),
        ("skinned triangles", generated.add_skinned, SKINNED),
    ):
        add(scene := generated.room(), counts[0])
        milliseconds(Ours(scene, SIZES[0], playing=True), 1)
        for count in counts:
            if count <= most:
                add(scene := generated.room(USUAL), count)
                yield f"{count:,} {label}", _measure(scene, size, frames)


def _measure(scene: Scene, size: tuple[int, int], frames: int) -> dict[str, float]:
    """Load time is from a `Scene` to a `Renderer`, with allocations traced. Host memory is their peak."""
    gc.collect()
    before = compiler.allocated_bytes()
    tracemalloc.start()
    start = clock.perf_counter()
    ours = Ours(scene, size, playing=True)
    seconds, peak = clock.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    time = milliseconds(ours, frames)
    return {
        "ms": time,
        "ns a pixel": 1e6 * time / (size[0] * size[1]),
        "load s": seconds,
        "host MB": peak / 1e6,
        "device MB": (compiler.allocated_bytes() - before) / 1e6,
    }
