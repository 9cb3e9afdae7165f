"""Clips on the device, as the records that inference reads, and the batches that are cut from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from denoise import device
from denoise.catalog import DenoiserSettings
from denoise.channels import SIGNALS
from denoise.compiler import DeviceArray, Static, evaluated, kernel, ti
from denoise.frame import ALBEDO, DIFFUSE, MOTION, SPECULAR, Frame, Planes, View, radiance
from denoise.kpcn import inputs
from denoise.kpcn.clips import PLANES, REFERENCES, Clip
from denoise.kpcn.terms import Cues, Moment, Pixel, Signal, Surface
from denoise.kpcn.training.model import Given, Trail
from denoise.packing import pack_color, unpack_color, uvec2, uvec4
from denoise.stages.signals import Scratch
from denoise.svgf import least_blend

Channels: Any = ti.types.ndarray(ti.f32, 5)

_COARSE = 8  # pixels between the motion vectors that steer a crop


@dataclass(frozen=True)
class Loaded:
    records: DeviceArray  # those of `inputs` and then two references, with the frames one below the other
    scalars: NDArray[np.float32]  # for each frame its `Moment`, whether it continues, and the clip's exposure
    motion: NDArray[np.float32]  # (frames, rows, columns, 2), coarse
    size: tuple[int, int]


def bytes_for(size: tuple[int, int], frames: int, signals: int) -> int:
    """What a `Loaded` clip takes on the device."""
    return 8 * (inputs.records(signals) + 2) * size[0] * size[1] * frames


def frames_of(clip: Clip, foreign: bool = False) -> Iterator[Frame]:
    """One frame, overwritten for each. A `foreign` one is as another renderer's: one signal, no gradient."""
    height, width = clip.planes.shape[2:4]
    frame = Frame((width, height), gradient=not foreign)
    frame.planes = device.array(uvec4, (PLANES, height, width))
    for index, about in enumerate(clip.frames):
        device.overwrite(frame.planes, clip.planes[index])
        vars(frame).update(vars(about))
        frame.view, frame.previous_view = View(**vars(about.view)), View(**vars(about.previous_view))
        frame.cut |= index == 0
        if foreign:
            frame.scene_changed = frame.emission_changed = True
            frame.missing = frozenset(SIGNALS)
            _merge(frame.planes)
        elif frame.scene_changed:
            device.overwrite(frame.gradient_samples, clip.gradient[index])
        yield frame


def load(
    clip: Clip, signals: int, foreign: bool = False, stability: float = DenoiserSettings().stability
) -> Loaded:
    count, _, height, width, _ = clip.planes.shape
    reader, scalars = inputs.Inputs((width, height), signals), []
    records = device.array(uvec2, (inputs.records(signals) + 2, count * height, width))
    for index, frame in enumerate(frames_of(clip, foreign)):
        moment = reader.read(frame, frame.cut, 1 / least_blend(stability) - 1)
        _append(reader.records, frame.planes, index * height, records)
        scalars.append((*moment, not frame.cut, clip.exposure))
    motion = np.nan_to_num(clip.planes[:, MOTION, ::_COARSE, ::_COARSE, :2].copy().view(np.float32))
    return Loaded(records, np.array(scalars, np.float32), motion, (width, height))


def track(clip: Loaded, corner: tuple[int, int], crop: tuple[int, int]) -> NDArray[np.int32]:
    """The left and top of a crop in each frame. It follows the picture, so that history stays within it."""
    last, corners = np.subtract(clip.size, crop), [np.array(corner)]
    for motion in clip.motion[1:]:
        column, row = (corners[-1] + np.array(crop) // 2) // _COARSE
        corners.append(
            np.clip(corners[-1] - motion[row, column].clip(-1e4, 1e4).round(), 0, last).astype(int)
        )
    return np.array(corners, np.int32)


class Batch:
    """Crops of consecutive frames, in tensors that stay where they are."""

    def __init__(self, signals: int, frames: int, crops: int, crop: tuple[int, int], place: str) -> None:
        self._signals, self._layout = signals, _layout(signals)
        count = sum(_leaves(self._layout))
        self.channels = torch.zeros(frames, count, crops, crop[1], crop[0], device=place)
        self.scalars = torch.zeros(frames, len(Moment._fields) + 2, crops, 1, 1, device=place)

    def fill(self, choices: list[tuple[Loaded, NDArray[np.int32], int]]) -> None:
        """For each crop a clip, its `track` and the first frame."""
        frames, places = len(self.channels), []
        for clip, corners, first in choices:
            span = np.arange(first, first + frames)
            places.append(
                np.column_stack([span * clip.size[1], corners[span], corners[np.maximum(span - 1, 0)]])
            )
        table = torch.from_numpy(np.array(places, np.int32).reshape(-1, 5))
        table = table.to(self.channels.device, non_blocking=True)
        for crop, (clip, _, _) in enumerate(choices):
            _cut(clip.records, self._signals, table, crop, self.channels)
        scalars = np.stack([clip.scalars[first : first + frames] for clip, _, first in choices], axis=-1)
        self.scalars.copy_(torch.from_numpy(scalars)[..., None, None], non_blocking=True)

    def given(self, channels: Tensor, scalars: Tensor) -> Given:
        """Of one frame of `self.channels` and `self.scalars`."""
        parts = [part[0] if len(part) == 1 else part for part in channels.split(_leaves(self._layout))]
        pixel, trails, source_x, source_y, _ = _rebuilt(self._layout, iter(parts))
        values = scalars.unbind()
        return Given(Moment(*values[:-2]), pixel, trails, source_x, source_y, values[-2])

    @property
    def references(self) -> tuple[Tensor, Tensor]:
        """Each is (frame, colour, crop, row, column)."""
        return self.channels[:, -6:-3], self.channels[:, -3:]

    @property
    def exposure(self) -> Tensor:
        return self.scalars[:, -1:]

    @property
    def continues(self) -> Tensor:
        return self.scalars[:, -2:-1]


def _layout(signals: int) -> list[Any]:
    """What `_values` gives, with the number of channels in place of each value."""
    cues = Cues(*[1] * len(Cues._fields))
    pixel = Pixel([Signal(3, 1, 3, 1)] * signals, 3, Surface(1, 3, 1), 1, 1, 1, 1, 1, cues)
    return [pixel, [Trail(1, 1, 4)] * signals, 1, 1, [3, 3]]


def _leaves(tree: Any) -> list[Any]:
    return [leaf for branch in tree for leaf in _leaves(branch)] if isinstance(tree, list | tuple) else [tree]


def _rebuilt(tree: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(tree, int):
        return next(leaves)
    branches = [_rebuilt(branch, leaves) for branch in tree]
    return branches if isinstance(tree, list) else type(tree)(*branches)


def _values(records: Any, count: int, place: list[Any], size: Any, y: Any, x: Any) -> list[Any]:
    start, left, top, last_left, last_top = place
    row, column, trails = evaluated(start + top + y), evaluated(left + x), []
    pixel = inputs.pixel_at(records, count, row, column)
    for signal in range(count):
        above, before, weights = inputs.trail_at(records, count, signal, row, column)
        above, before = above - last_top, before - last_left
        for k in range(4):
            within = (
                (above + k // 2 >= 0)
                & (above + k // 2 < size[0])
                & (before + k % 2 >= 0)
                & (before + k % 2 < size[1])
            )
            weights[k] = ti.select(within, weights[k], 0.0)
        lost = evaluated(
            sum(weights) == 0.0
        )  # were all these to point at one pixel, its gradient would queue
        trails.append(Trail(ti.select(lost, y, above), ti.select(lost, x, before), ti.Vector(weights)))
    words = [evaluated(records[inputs.records(count) + k, row, column]) for k in range(2)]
    source = x + left - last_left + pixel.motion_x, y + top - last_top + pixel.motion_y
    return [pixel, trails, *source, [unpack_color(pair[0], pair[1]) for pair in words]]


def _write(records: Any, count: int, table: Any, entry: Any, size: Any, index: Any, channels: Any) -> None:
    frame, crop, y, x = index
    values = _leaves(_values(records, count, [evaluated(table[entry, k]) for k in range(5)], size, y, x))
    pairs = zip(values, _leaves(_layout(count)), strict=True)
    for k, scalar in enumerate(
        [value[c] if width > 1 else value for value, width in pairs for c in range(width)]
    ):
        channels[frame, k, crop, y, x] = ti.cast(scalar, ti.f32)


@kernel
def _cut(records: Scratch, count: Static, table: device.Table, crop: ti.i32, channels: Channels) -> None:
    for frame, y, x in ti.ndrange(channels.shape[0], channels.shape[3], channels.shape[4]):
        size, entry = (channels.shape[3], channels.shape[4]), crop * channels.shape[0] + frame
        _write(records, count, table, entry, size, (frame, crop, y, x), channels)


@kernel
def _append(source: Scratch, planes: Planes, start: ti.i32, records: Scratch) -> None:
    for y, x in ti.ndrange(source.shape[1], source.shape[2]):
        count, words = source.shape[0], planes[REFERENCES, y, x]
        for k in range(count):
            records[k, start + y, x] = source[k, y, x]
        records[count, start + y, x] = uvec2(words[0], words[1])
        records[count + 1, start + y, x] = uvec2(words[2], words[3])


@kernel
def _merge(planes: Planes) -> None:
    """All light becomes indirect and diffuse, as in `Frame.write`. Two guides that few renderers have go."""
    for y, x in ti.ndrange(planes.shape[1], planes.shape[2]):
        light, words, motion = pack_color(radiance(planes, y, x)), planes[ALBEDO, y, x], planes[MOTION, y, x]
        albedo = pack_color(unpack_color(words[0], words[1]) + unpack_color(words[2], words[3]))
        planes[DIFFUSE, y, x], planes[SPECULAR, y, x] = uvec4(0, 0, light[0], light[1]), uvec4(0)
        planes[ALBEDO, y, x] = uvec4(albedo[0], albedo[1], 0, 0)
        planes[MOTION, y, x] = uvec4(motion[0], motion[1], 0, 0)
