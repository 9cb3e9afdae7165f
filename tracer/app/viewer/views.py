"""Pictures of what is not a colour: a frame's channels and a denoiser's intermediates, with their legends."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.channels import CHANNELS
from denoise.compiler import func, kernel, ti
from denoise.denoiser import Denoiser
from denoise.device import Integers
from denoise.frame import Frame, Planes
from denoise.image import Image, Pixels
from denoise.packing import as_float, sanitized, vec3, vec4
from denoise.transfer import Readable

RAMP = (
    (0.267, 0.005, 0.329),
    (0.231, 0.322, 0.545),
    (0.129, 0.569, 0.549),
    (0.369, 0.788, 0.384),
    (0.993, 0.906, 0.144),
)
"""Five sRGB stops of viridis (Smith and van der Walt 2015)."""

GAMMA = 2.2  # close enough to sRGB that the display gives false colours back as their legend shows them


class Coding(IntEnum):
    RADIANCE = 0  # exposed and tone-mapped like the result; the rest are shown as they are
    FRACTIONS = 1
    AMOUNT = 2
    DIRECTION = 3
    MOTION = 4
    IDENTITY = 5


@dataclass
class Legend:
    name: str
    coding: Coding
    help: str
    top: float = 0.0  # the value at the end of the ramp, or the pixels of motion at full colour
    fixed: bool = False  # whether `top` stays as it is

    def widen(self, values: NDArray[Any]) -> None:
        """Raises `top` to a round number that holds nearly all of `values`. It never falls."""
        finite = np.abs(values[np.isfinite(values)])
        finite = finite[finite > 0]
        if finite.size:
            high = float(np.quantile(finite, 0.98))
            decade = 10.0 ** math.floor(math.log10(high))
            self.top = max(self.top, next(decade * k for k in (1, 2, 5, 10, 20) if decade * k >= high))


def legend_for(name: str, denoiser: Denoiser) -> Legend:
    """How to show one of a frame's channels or of the denoiser's intermediates."""
    if name == "gradient":
        return Legend(
            name, Coding.AMOUNT, "Relative change of last frame's samples, shaded again", top=1, fixed=True
        )
    if name not in CHANNELS:
        described = name in denoiser.legends
        return Legend(
            name, Coding.FRACTIONS if described else Coding.RADIANCE, denoiser.legends.get(name, "")
        )
    channel = CHANNELS[name]
    coding = {"RGB": Coding.RADIANCE, "XYZ": Coding.DIRECTION, "UV": Coding.MOTION}.get(channel.components)
    if name.endswith(("albedo", "object_id")):
        coding = Coding.FRACTIONS if name.endswith("albedo") else Coding.IDENTITY
    return Legend(name, Coding.AMOUNT if coding is None else coding, channel.help)


class Painter:
    """Turns anything readable into an image of the frame's size, on the device."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.image = Image(size)
        self._words = device.array(ti.i32, 4 * math.prod(size))

    def __call__(self, source: Readable, legend: Legend) -> Image:
        source.unpack_into(self._words)
        rows, columns, count = (*source.shape, 1)[:3]
        scale = 1 / (legend.top or 1)
        _paint(
            self._words, rows, columns, count, source.integer, int(legend.coding), scale, self.image.pixels
        )
        return self.image


class Probe:
    """Reads single pixels, without bringing whole channels to the host."""

    def __init__(self) -> None:
        self._frame, self._image = Frame((1, 1)), Image((1, 1))

    def frame(self, frame: Frame, column: int, row: int) -> Frame:
        """A frame of that one pixel."""
        _copy_planes(frame.planes, row, column, self._frame.planes)
        return self._frame

    def color(self, image: Image, column: int, row: int) -> NDArray[np.float32]:
        """(3,)."""
        _copy_pixel(image.pixels, row, column, self._image.pixels)
        return self._image.to_numpy().ravel()


@func
def _ramp(fraction: ti.f32) -> vec3:
    color, place = vec3(0.0), ti.min(fraction, 1.0) * (len(RAMP) - 1)
    for k in ti.static(range(len(RAMP))):
        color += vec3(RAMP[k]) * ti.max(1.0 - abs(place - k), 0.0)
    return color


@kernel
def _paint(
    words: Integers,
    rows: ti.i32,
    columns: ti.i32,
    count: ti.i32,
    integer: ti.i32,
    coding: ti.i32,
    scale: ti.f32,
    out: Pixels,
) -> None:
    for y, x in out:
        at = count * (y * rows // out.shape[0] * columns + x * columns // out.shape[1])
        color = vec3([as_float(words[at + ti.min(c, count - 1)]) for c in ti.static(range(3))])
        if integer:
            color = vec3(ti.f32(words[at]))
        if count == 4:  # the gradient: how much the samples that were shaded again have changed
            old, new = color[0] + color[2], color[1] + as_float(words[at + 3])
            color = vec3(abs(new - old) / ti.max(old, new, 1e-30))
        if coding == Coding.AMOUNT.value:
            color = _ramp(sanitized(color[0] * scale))
        elif coding == Coding.DIRECTION.value:
            color = 0.5 * color + 0.5
        elif coding == Coding.MOTION.value:
            color = vec3(color[0], color[1], 0.0) * (0.5 * scale) + 0.5
        elif coding == Coding.IDENTITY.value:  # multiples of the golden ratio's kin lie far apart
            color = (0.25 + 0.7 * ti.math.fract((color + 1.0) * vec3(0.8192, 0.671, 0.5497))) * ti.min(
                color + 1.0, 1.0
            )
        if coding >= Coding.AMOUNT.value:
            color = ti.max(color, 0.0) ** GAMMA
        out[y, x] = vec4(color, 0.0)


@kernel
def _copy_planes(source: Planes, row: ti.i32, column: ti.i32, target: Planes) -> None:
    for plane in range(target.shape[0]):
        target[plane, 0, 0] = source[plane, row, column]


@kernel
def _copy_pixel(source: Pixels, row: ti.i32, column: ti.i32, target: Pixels) -> None:
    target[0, 0] = source[row, column]
