"""From linear radiance to 8-bit sRGB, on the device: automatic exposure and tone maps."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, func, kernel, ti
from denoise.device import Floats, Words
from denoise.image import Image, Pixels
from denoise.metrics import LUMINANCE, MID_GREY
from denoise.packing import sanitized, vec3
from tracer.display_settings import TONEMAPS, DisplaySettings
from tracer.vectors import srgb_encoded

__all__ = ["Display", "DisplaySettings", "Picture", "meter", "nearly_black"]


CELLS = 16  # across and down the picture, for metering
LEAST_CELL_SIDE = 12  # pixels: enough paths that a cell's mean says more about the light than the noise
BACKGROUND = 2.0**-10  # cells this far below the bright ones are under a tone map's black, and not metered
METERED_QUANTILES = np.linspace(0.2, 0.95, 16)  # leaves out deep shadows and lamps
LEAST_BRIGHT = 0.5  # for the brightest metered cells; an evenly lit model looks dull at mid grey
ADAPTATION_SECONDS = 0.4

AGX, NEUTRAL = TONEMAPS.index("agx"), TONEMAPS.index("neutral")
_INSET = np.array(
    [[0.842479, 0.078434, 0.079087], [0.042328, 0.878469, 0.079203], [0.042376, 0.078434, 0.87919]]
)
AGX_INSET, AGX_OUTSET = _INSET.tolist(), np.linalg.inv(_INSET).tolist()  # rows sum to 1: grey stays grey
AGX_BLACK, AGX_WHITE = MID_GREY * 2**-10, MID_GREY * 2**6.5


@dataclass(frozen=True, eq=False)
class Picture:
    """8-bit sRGB on the device. The `Display` that made it overwrites it at its next call."""

    size: tuple[int, int]  # width, height
    words: DeviceArray  # (height · width,), red in the low byte

    def to_numpy(self) -> NDArray[np.uint8]:
        """A new (H, W, 4) RGBA array. Waits for the device."""
        width, height = self.size
        return device.download(self.words).view(np.uint8).reshape(height, width, 4)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.to_numpy(), dtype)


class Display:
    """Exposes and tone-maps images. Automatic exposure meters the first image and holds until `adapt`."""

    def __init__(self, settings: DisplaySettings | None = None) -> None:
        self.settings = settings or DisplaySettings()
        self._metered: float | None = None
        self._picture: Picture | None = None

    @property
    def exposure(self) -> float | None:
        """The exposure in use, in stops. None until an image has been metered."""
        return self._metered if self.settings.exposure is None else self.settings.exposure

    def adapt(self, image: Image, seconds: float = math.inf) -> None:
        """Moves automatic exposure toward what `image` needs, as an eye does in `seconds`."""
        typical, bright = _levels(image)
        target = math.log2(max(MID_GREY / typical, LEAST_BRIGHT / bright))
        start = target if self._metered is None else self._metered
        self._metered = target + (start - target) * math.exp(-seconds / ADAPTATION_SECONDS)

    def __call__(self, image: Image, coverage: Image | None = None) -> Picture:
        """Opaque, unless `coverage` holds in its red the alpha that `image` is premultiplied by."""
        if self.exposure is None:
            self.adapt(image)
        if self._picture is None or self._picture.size != image.size:
            self._picture = Picture(image.size, device.array(ti.u32, math.prod(image.size)))
        scale = 2.0 ** (self.exposure or 0.0)
        tonemap = TONEMAPS.index(self.settings.tonemap)
        alpha = (coverage or image).pixels  # not read without `coverage`
        _develop(image.pixels, alpha, coverage is not None, scale, tonemap, self._picture.words)
        return self._picture


def meter(image: Image) -> float:
    """The factor that brings an image to mid grey; 1 for a black one. Waits for the device."""
    return MID_GREY / _levels(image)[0]


def _levels(image: Image) -> tuple[float, float]:
    """The luminance of a typical part of the subject, and of a bright one.

    Radiance is averaged over cells before any logarithm is taken, so a noisy image meters like a clean one.
    """
    width, height = image.size
    columns, rows = (min(max(side // LEAST_CELL_SIDE, 1), CELLS) for side in image.size)
    strips = np.empty((height, columns), np.float32)
    _average_strips(image.pixels, width, height, columns, strips.ravel())
    cells = np.concatenate([band.mean(axis=0, dtype=np.float64) for band in np.array_split(strips, rows)])
    lit = cells[cells > 0]
    if not lit.size:
        return MID_GREY, LEAST_BRIGHT
    subject = lit[lit >= BACKGROUND * np.quantile(lit, METERED_QUANTILES[-1])]
    logarithms = np.quantile(np.log(subject), METERED_QUANTILES)
    return math.exp(logarithms.mean()), math.exp(logarithms[-1])


def nearly_black(picture: NDArray[np.uint8]) -> bool:
    """Whether fewer than one pixel in 200 of (H, W, 4) can be told from black on an ordinary screen."""
    return bool((picture[..., :3].max(axis=-1) > 12).mean() < 0.005)


@func
def _agx(color: vec3) -> vec3:
    """Sobotka's AgX, with Wrensch's (2023) polynomial for its curve. The result is display-encoded."""
    inset = ti.min(ti.max(ti.Matrix(AGX_INSET) @ color, AGX_BLACK), AGX_WHITE)
    x = ti.log(inset * (1.0 / AGX_BLACK)) * (1.0 / ti.log(AGX_WHITE / AGX_BLACK))
    curve = (((((15.5 * x - 40.14) * x + 31.96) * x - 6.868) * x + 0.4298) * x + 0.1191) * x - 0.00232
    return ti.Matrix(AGX_OUTSET) @ curve


@func
def _neutral(color: vec3) -> vec3:
    """Khronos PBR Neutral (2024): takes off the 4% Fresnel veil and compresses only above 0.76."""
    least = color.min()
    toned = color - ti.select(least < 0.08, least - 6.25 * least * least, 0.04)
    peak = toned.max()
    if peak > 0.76:
        new_peak = 1.0 - 0.24 * 0.24 / (peak + 0.24 - 0.76)
        kept = 1.0 / (0.15 * (peak - new_peak) + 1.0)
        toned = (toned * (kept / peak) + (1.0 - kept)) * new_peak
    return toned


@kernel
def _develop(
    pixels: Pixels, coverage: Pixels, covered: ti.i32, scale: ti.f32, tonemap: ti.i32, out: Words
) -> None:
    for row, column in pixels:
        pixel = pixels[row, column]
        alpha = 1.0
        if covered:
            alpha = ti.min(sanitized(coverage[row, column][0]), 1.0)
        # Every tone map is white long before 1e6; an alpha of under half a level is not seen.
        gain = scale / ti.max(alpha, 0.5 / 255)
        color = vec3([ti.min(sanitized(pixel[c]), 1e6 / gain) * gain for c in ti.static(range(3))])
        if tonemap == AGX:
            color = _agx(color)
        else:
            if tonemap == NEUTRAL:
                color = _neutral(color)
            color = vec3(srgb_encoded(color[0]), srgb_encoded(color[1]), srgb_encoded(color[2]))
        level = ti.min(ti.max(color, 0.0), 1.0) * 255.0 + 0.5
        rgb = ti.u32(level[0]) | ti.u32(level[1]) << 8 | ti.u32(level[2]) << 16
        out[row * pixels.shape[1] + column] = rgb | ti.u32(alpha * 255.0 + 0.5) << 24


@kernel
def _average_strips(pixels: Pixels, width: ti.i32, height: ti.i32, columns: ti.i32, strips: Floats) -> None:
    """The mean luminance of each of the `columns` parts of each row."""
    for row, strip in ti.ndrange(height, columns):
        first, end = strip * width // columns, (strip + 1) * width // columns
        total = 0.0
        for column in range(first, end):
            pixel = pixels[row, column]
            total += sanitized(vec3(pixel[0], pixel[1], pixel[2]).dot(vec3(LUMINANCE)))
        strips[row * columns + strip] = total / (end - first)
