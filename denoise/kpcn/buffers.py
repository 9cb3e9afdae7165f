"""The denoiser's memory on the device, and how kernels read and write what it holds."""

from typing import Any, NamedTuple, cast

from denoise import device
from denoise.compiler import DeviceArray, Static, evaluated, func, ti
from denoise.frame import Planes
from denoise.image import Image, Pixels
from denoise.kpcn import terms
from denoise.kpcn.inputs import pixel_at, shape_at
from denoise.kpcn.lighting import Past, Tap
from denoise.kpcn.network import LANES
from denoise.kpcn.picture import LARGEST_RESIDUAL, Picture
from denoise.kpcn.terms import Moment, Pixel, Surface
from denoise.kpcn.unet import Activations, Place, UNet, channels_at
from denoise.kpcn.weights import Weights
from denoise.packing import (
    as_float,
    as_word,
    pack_color,
    pack_fractions,
    sanitized,
    unpack_color,
    unpack_fractions,
    uvec2,
    uvec4,
    vec4,
)
from denoise.stages.footprint import Ramp, Slopes, unpack_ramp
from denoise.stages.guides import Guides, clamp, unpack_guide
from denoise.stages.signals import Scratch, pack_tap, rgb, unpack_tap

Timing: Any = cast(Any, NamedTuple)("Timing", [(name, ti.f32) for name in Moment._fields])
"""A `Moment` as a kernel's parameter."""


class Buffers(NamedTuple):
    """One parameter for every kernel. Only `history`, `pixels`, `slopes` and `notes` outlive a frame."""

    weights: Static
    precision: Static  # of the activations
    inputs: Scratch
    activations: Activations
    history: Planes  # a `Past` for each signal
    pixels: Pixels  # the `Picture`'s mean: the result
    slopes: Slopes
    notes: Slopes  # the rest of the `Picture`
    moved_history: Planes  # those four, at this frame's pixels
    moved_ramps: Guides
    moved_notes: Slopes
    guides: Guides  # shape and affinities for the spatial passes; then two colours for anti-aliasing
    taps: Scratch  # what a spatial pass reads
    next_taps: Scratch

    @classmethod
    def allocate(cls, weights: Weights, inputs: DeviceArray, unet: UNet, image: Image) -> "Buffers":
        shape = image.size[::-1]
        each = weights.architecture.signals, *shape
        kinds = [(uvec2, shape)] * 2 + [(uvec4, each), (uvec4, shape), (uvec2, shape), (uvec4, shape)]
        rest = [device.array(*kind) for kind in (*kinds, (uvec2, each), (uvec2, each))]
        return cls._make(
            [
                weights,
                unet.precision,
                inputs,
                unet.activations,
                device.array(uvec4, each),
                image.pixels,
                *rest,
            ]
        )

    @property
    def signals(self) -> range:
        return range(self.weights.architecture.signals)


# All that follows is for use in a kernel.


def within(buffers: Buffers, y: Any, x: Any) -> tuple[Any, Any]:
    """The nearest pixel of the image."""
    height, width = _extent(buffers.pixels)
    return evaluated(clamp(y, 0, height - 1)), evaluated(clamp(x, 0, width - 1))


@func
def _extent(array: Static) -> tuple[ti.i32, ti.i32]:
    return array.shape[0], array.shape[1]


def pixel_of(buffers: Buffers, y: Any, x: Any) -> Pixel:
    return pixel_at(buffers.inputs, len(buffers.signals), y, x)


def context_at(buffers: Buffers, place: Place, y: Any, x: Any) -> list[Any]:
    return channels_at(buffers.activations, place, 0, buffers.weights.architecture.widths[0] // LANES, y, x)


def pack_past(past: Past) -> uvec4:
    color = pack_color(past.color)
    rest = pack_tap(vec4([sanitized(value) for value in past[1:]]))
    return uvec4(color[0], color[1], rest[0], rest[1])


def past_at(history: DeviceArray, signal: Any, y: Any, x: Any) -> Past:
    words = evaluated(history[signal, y, x])
    rest = unpack_tap(uvec2(words[2], words[3]))
    return Past(unpack_color(words[0], words[1]), rest[0], rest[1], rest[2], rest[3])


def pack_notes(length: Any, unrest: Any, lag: Any) -> uvec2:
    """Zeros stand for no history."""
    residuals = pack_fractions(unrest / LARGEST_RESIDUAL, 0.5 + 0.5 * lag / LARGEST_RESIDUAL)
    return uvec2(as_word(sanitized(length)), residuals ^ pack_fractions(0.0, 0.5))


def picture_of(ramp: Ramp, notes: uvec2) -> Picture:
    residuals = evaluated(unpack_fractions(notes[1] ^ pack_fractions(0.0, 0.5)) * LARGEST_RESIDUAL)
    lag = 2.0 * residuals[1] - LARGEST_RESIDUAL
    return Picture(ramp.mean, ramp.across, ramp.down, as_float(notes[0]), residuals[0], lag)


def moved_picture_at(buffers: Buffers, y: Any, x: Any) -> Picture:
    words = evaluated(buffers.moved_ramps[y, x])
    ramp = unpack_ramp(unpack_color(words[0], words[1]), uvec2(words[2], words[3]))
    return picture_of(ramp, evaluated(buffers.moved_notes[y, x]))


def store_taps(taps: list[Tap], y: Any, x: Any, buffers: Buffers) -> None:
    """An affinity takes ten bits."""
    shape, words = shape_at(buffers.inputs, y, x), []
    for values in ([tap.first for tap in taps], [tap.second for tap in taps]):
        codes = [ti.cast(clamp(value, -1.0, 1.0) * 511.0 + 512.5, ti.u32) for value in values]
        words.append(terms.summed([code << 10 * signal for signal, code in enumerate(codes)]))
    buffers.guides[y, x] = uvec4(shape[0], shape[1], words[0], words[1])
    for signal, tap in enumerate(taps):
        buffers.taps[signal, y, x] = pack_tap(vec4(tap.color, sanitized(tap.importance)))


def taps_at(buffers: Buffers, y: Any, x: Any) -> tuple[Surface, list[Tap]]:
    words, found = evaluated(buffers.guides[y, x]), []
    for signal in buffers.signals:
        value = unpack_tap(buffers.taps[signal, y, x])
        # 1 + bits / 1024 needs no conversion. Only differences count, so the offset stays.
        first, second = (as_float(words[k] >> 10 * signal << 22 >> 9 | 0x3F800000) for k in (2, 3))
        found.append(Tap(rgb(value), value[3], first * (1024.0 / 511.0), second * (1024.0 / 511.0)))
    guide = unpack_guide(words)
    return Surface(guide.nearness, guide.normal, guide.roughness), found
