"""Renders one clip of a data set, and streams it to its files."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import scenes
from denoise import device, metrics
from denoise.compiler import kernel, ti
from denoise.frame import Frame, Planes
from denoise.image import Image, Pixels
from denoise.kpcn import clips
from denoise.packing import as_word, pack_color, uvec4
from scenes.generator import LARGEST_SEED, PREFIX
from scenes.generator.dice import Dice
from scenes.generator.site import FPS
from tracer import integrator
from tracer.app import files, staging
from tracer.app.options import Options
from tracer.app.settings import DatasetSettings, SizeSettings
from tracer.renderer import Renderer

# What is drawn for each clip unless it is given, with weights.
_SPP = {0.5: 20, 1.0: 55, 2.0: 13, 4.0: 12}
_BOUNCES = {1: 2, 2: 8, 3: 80, 4: 6, 6: 4}
_LATEST_FIRST_INDEX = 1 << 16
_BATCH_BYTES = 64 << 20  # of frames that gather on the device, so that the host seldom waits for it
_METERED_PIXELS = 4096  # of each frame, for the clip's exposure

Camera = Callable[[float], scenes.Camera | None]  # of the time in seconds


@dataclass(frozen=True)
class Order:
    """All that decides the content of a data set's clips."""

    scenes: tuple[str, ...]  # taken in turn; none for generated ones
    options: Options


def make_clip(order: Order, number: int, folder: Path) -> None:
    """Writes the three files of a clip, its record last."""
    staging.start_device(order.options)
    specialise, integrator.SPECIALISE = integrator.SPECIALISE, False  # or most scenes would compile a kernel
    try:
        _make_clip(order, number, folder)
    finally:
        integrator.SPECIALISE = specialise


def _make_clip(order: Order, number: int, folder: Path) -> None:
    chosen, size = order.options[DatasetSettings], order.options[SizeSettings].pixels
    dice = Dice(chosen.seed, number, 2)
    drawn = f"{PREFIX}{dice.count(0, LARGEST_SEED)}", dice.weighted(_SPP), dice.weighted(_BOUNCES)
    name = order.scenes[number % len(order.scenes)] if order.scenes else drawn[0]
    spp, bounces = chosen.spp or drawn[1], chosen.bounces or drawn[2]
    seed, *reference_seeds = dice.arrays.choice(2**31, 1 + 2 * chosen.length, replace=False).tolist()
    first_index = dice.count(0, _LATEST_FIRST_INDEX)

    shot = _open_shot(name, tuple(order.options.values.items()))
    renderer = Renderer(
        shot.scene, size, "none", camera=shot.camera, gradient=True, spp=spp, bounces=bounces, seed=seed
    )
    times, camera = _timeline(dice, shot, renderer, chosen.length)
    records = []

    def render() -> Iterator[tuple[Frame, Image, Image]]:
        for k, time in enumerate(times):
            cut = not k or shot.cuts_between(times[k - 1], time)
            frame = renderer.trace(time, camera(time), cut, first_index + k)
            records.append(_record(frame))
            first, second = (
                renderer.reference(time, chosen.reference_spp // 2, camera(time), reference_seed)
                for reference_seed in reference_seeds[2 * k : 2 * k + 2]
            )
            yield frame, first, second

    record_path, *array_paths = clips.clip_paths(folder, number)
    record_path.unlink(missing_ok=True)
    exposure = _stream(render(), array_paths, size, chosen.length)
    files.write_text(record_path, clips.record_text(name, spp, bounces, exposure, records))


@lru_cache(maxsize=2)
def _open_shot(name: str, values: tuple[tuple[str, Any], ...]) -> staging.Shot:
    return staging.open_shot(name, Options(dict(values)))


def _timeline(dice: Dice, shot: staging.Shot, renderer: Renderer, length: int) -> tuple[list[float], Camera]:
    """The clip's instants, and its camera. A user's scene is entered at random, and a fixed camera drifts."""
    scene, times = shot.scene, np.arange(length) / FPS
    if shot.source.startswith(PREFIX):
        return times.tolist(), shot.path or (lambda _: None)
    duration = scene.animation.duration if scene.animation else 0
    times += dice.between(0, max(duration - times[-1], 0))
    aspect = renderer.size[0] / renderer.size[1]
    first, last = (shot.camera_at(time, aspect) for time in times[[0, -1]])
    if not np.array_equal(first.world_from_camera, last.world_from_camera):
        return times.tolist(), shot.path or (lambda _: None)
    depths = renderer.trace(times[0], first).depth.to_numpy()
    distance = float(np.quantile(depths[depths > 0], 0.25)) if depths.any() else 1.0
    half_angle = math.tan(first.fov_y / 2)
    # In the camera's frame, and within the cone that it sees to be clear.
    slide, pan = dice.arrays.uniform(-1, 1, (2, 3)) * half_angle * np.array([[0.25 * distance], [0.6]])
    rate, phase = dice.scale(0.5, 5), dice.angle()

    def drifting(time: float) -> scenes.Camera:
        share = math.sin(rate * time + phase)
        gaze = np.array([share * pan[0], share * pan[1] / 2, -1])
        return first.moved(
            first.world_from_camera @ scenes.transforms.look_at(share * slide, share * slide + gaze)
        )

    return times.tolist(), drifting


def _record(frame: Frame) -> clips.ClipFrame:
    values = {field.name: getattr(frame, field.name) for field in fields(clips.ClipFrame)}
    for name in ("view", "previous_view"):
        values[name] = clips.ClipView(**vars(values[name]))
    return clips.ClipFrame(**values)


def _stream(
    frames: Iterator[tuple[Frame, Image, Image]], paths: list[Path], size: tuple[int, int], count: int
) -> float:
    """Writes the planes and the gradient, and returns the exposure."""
    layout = clips.layout(size, count)
    plane_words, gradient_words = (math.prod(shape[1:]) for shape, _ in layout)
    frame_words, metered = plane_words + gradient_words, []
    batches = -(-count // max(_BATCH_BYTES // (4 * frame_words), 1))
    batch = -(-count // batches)
    gathered = device.array(ti.u32, batch * frame_words)
    with ExitStack() as stack:
        streams = [stack.enter_context(stack.enter_context(files.writing(path)).open("wb")) for path in paths]
        for stream, (shape, dtype) in zip(streams, layout, strict=True):
            np.lib.format.write_array_header_1_0(
                stream, {"descr": dtype, "fortran_order": False, "shape": shape}
            )
        for k, (frame, first, second) in enumerate(frames):
            start = k % batch * frame_words
            _gather_planes(frame.planes, first.pixels, second.pixels, start, gathered)
            _gather_gradient(frame.gradient_samples, int(frame.scene_changed), start + plane_words, gathered)
            if (k + 1) % batch and k + 1 < count:
                continue
            for words in device.download(gathered).reshape(batch, -1)[: k % batch + 1]:
                streams[0].write(words[:plane_words].data)
                streams[1].write(words[plane_words:].data)
                pairs = words[:plane_words].reshape(clips.PLANES, -1, 2, 2)[clips.REFERENCES]
                metered.append(clips.unpack_colors(pairs[:: len(pairs) // _METERED_PIXELS | 1]))
    return metrics.exposure(*np.concatenate(metered).swapaxes(0, 1))


@kernel
def _gather_planes(planes: Planes, first: Pixels, second: Pixels, start: ti.i32, words: device.Words) -> None:
    for plane, y, x in ti.ndrange(clips.PLANES, planes.shape[1], planes.shape[2]):
        record = uvec4(0)
        if plane < clips.REFERENCES:
            record = planes[plane, y, x]
        else:
            record = uvec4(pack_color(first[y, x].xyz), pack_color(second[y, x].xyz))
        at = start + 4 * ((plane * planes.shape[1] + y) * planes.shape[2] + x)
        for c in ti.static(range(4)):
            words[at + c] = record[c]


@kernel
def _gather_gradient(samples: Pixels, current: ti.i32, start: ti.i32, words: device.Words) -> None:
    for y, x in samples:
        sample = samples[y, x]
        for c in ti.static(range(4)):
            words[start + 4 * (y * samples.shape[1] + x) + c] = as_word(sample[c]) * ti.u32(current)
