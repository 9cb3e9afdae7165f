"""The gallery's images, drawn from seeded noise. Colours here are sRGB, from 0 to 255."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scenes.material import Image

Field = NDArray[Any]
Srgb = tuple[int, int, int]

PLANK_LENGTH, PLANKS_ACROSS, PLANK_PIXELS = 6, 24, 32


def noise(random: Generator, size: int, falloff: float, stretch: float = 1) -> Field:
    """(size, size) noise that tiles, with mean 0 and deviation 1.

    Amplitude falls as frequency to the power `falloff`. Features are `stretch` times as wide as tall.
    """
    down = np.fft.fftfreq(size, 1 / size)[:, None]
    across = np.fft.rfftfreq(size, 1 / size)
    amplitude = (4 + down**2 + (stretch * across) ** 2).astype(np.float32) ** (-falloff / 2)
    spectrum = random.standard_normal((*amplitude.shape, 2), np.float32).view(np.complex64)[..., 0]
    field = np.fft.irfft2(spectrum * amplitude)
    return np.asarray((field - field.mean()) / field.std())


def _image(name: str, colors: Field) -> Image:
    return Image(colors.clip(0, 255).astype(np.uint8), name)


def _ramp(amount: Field, *stops: Srgb) -> Field:
    """Evenly spaced colour `stops`, looked up by `amount` from 0 to 1."""
    levels = np.linspace(0, len(stops) - 1, 256)
    table = np.column_stack(
        [np.interp(levels, range(len(stops)), channel) for channel in np.transpose(stops)]
    )
    return np.asarray(table.astype(np.uint8).take((amount * 255).clip(0, 255).astype(np.uint8), axis=0))


def _roughness(name: str, roughness: Field) -> Image:
    return Image(_ramp(roughness, (255, 0, 255), (255, 255, 255)), name)


def _paint(canvas: Field, coverage: Field, color: Srgb) -> None:
    canvas += coverage.clip(0, 1)[..., None].astype(np.float32) * (np.array(color, np.float32) - canvas)


def parquet(random: Generator) -> tuple[Image, Image]:
    """Oak in herringbone: its colour and its roughness."""
    rows, columns = np.indices((PLANKS_ACROSS, PLANKS_ACROSS))
    phase = (columns - rows) % (2 * PLANK_LENGTH)
    upright = phase >= PLANK_LENGTH
    step = np.where(upright, 2 * PLANK_LENGTH - 1 - phase, phase)
    plank = (rows - step * upright) % PLANKS_ACROSS, (columns - step * ~upright) % PLANKS_ACROSS
    tone, sheen, start_x, start_y = random.random((4, *phase.shape), np.float32)[:, *plank]

    # Axes: cell row, pixel row, cell column, pixel column. A cell is one plank's width square.
    def cells(values: Field) -> Field:
        return values[:, None, :, None]

    y, x = np.arange(PLANK_PIXELS, dtype=np.int16)[:, None, None], np.arange(PLANK_PIXELS, dtype=np.int16)
    along = cells(step.astype(np.int16)) * PLANK_PIXELS + np.where(cells(upright), y, x)
    across = np.where(cells(upright), x, y)
    board = noise(random, 512, 0.8, stretch=22)
    grain = board[
        across + cells((start_y * 470).astype(np.int16)), along + cells((start_x * 310).astype(np.int16))
    ]
    joint = (across == 0) | (along == 0)

    size = (PLANKS_ACROSS * PLANK_PIXELS,) * 2
    lightness = (0.42 + 0.36 * cells(tone) + 0.07 * grain - 0.36 * joint).reshape(size)
    roughness = (0.17 + 0.06 * cells(sheen) - 0.015 * grain + 0.3 * joint).reshape(size)
    color = _ramp(lightness, (62, 40, 26), (142, 100, 62), (198, 160, 114))
    return Image(color, "parquet"), _roughness("parquet roughness", roughness)


def marble(random: Generator, ground: Srgb, cloud: Srgb, vein: Srgb) -> Image:
    size = 256
    diagonal = np.add(*np.indices((size, size), np.float32)) / size
    broad, fine = (
        np.abs(np.sin(np.pi * count * diagonal + swirl * noise(random, size, 1.9)))
        for count, swirl in ((2, 0.9), (3, 2.0))
    )
    amount = 0.3 * np.exp(-2.5 * broad) + 0.55 * np.exp(-16 * broad) + 0.3 * np.exp(-9 * fine)
    return Image(_ramp(amount, ground, cloud, vein), "marble")


def plaster(random: Generator) -> Image:
    """The faint clouds of limewash, to multiply a colour."""
    return Image(_ramp(0.55 + 0.17 * noise(random, 256, 1.25), (234, 232, 229), (255, 255, 255)), "plaster")


def brushing(random: Generator) -> Image:
    """Streaks of roughness."""
    return _roughness("brushing", 0.3 + 0.035 * noise(random, 128, 0.3, stretch=30))


def color_field(random: Generator, ground: Srgb, bands: Sequence[tuple[float, float, Srgb]]) -> Image:
    """A painting of soft rectangles, each given by its top and bottom (0 to 1) and its colour."""
    size = 256
    y, x = (np.indices((size, size), np.float32) + 0.5) / size
    canvas = np.full((size, size, 3), ground, np.float32)
    brush = noise(random, size, 1.0, stretch=2)
    for top, bottom, color in bands:
        inside = np.minimum(np.minimum(y - top, bottom - y), 0.43 - np.abs(x - 0.5))
        _paint(canvas, (inside * 45 + 0.2 * brush + 0.5).clip(0, 0.9 + 0.04 * brush), color)
    return _image("colour field", canvas)


def quarter_circles(random: Generator, palette: Sequence[Srgb], rows: int, columns: int) -> Image:
    """A painting of square tiles, each with concentric arcs about one of its corners."""
    tile = 80
    radius = np.hypot(*(np.indices((tile, tile), np.float32) + 0.5))

    def one_tile() -> Field:
        ground, outer, inner = (palette[index] for index in random.permutation(len(palette))[:3])
        canvas = np.full((tile, tile, 3), ground, np.float32)
        _paint(canvas, tile - radius, outer)
        _paint(canvas, tile * random.choice([0, 0.5]) - radius, inner)
        return np.rot90(canvas, int(random.integers(4)))

    canvas = np.vstack([np.hstack([one_tile() for _ in range(columns)]) for _ in range(rows)])
    return _image("quarter circles", canvas + 2 * random.standard_normal((*canvas.shape[:2], 1), np.float32))


def dunes(random: Generator, sky: Srgb, sun: Srgb, layers: Sequence[Srgb]) -> Image:
    """A painting of a disc behind waves of flat colour."""
    size = 256
    y, x = (np.indices((size, size), np.float32) + 0.5) / size
    canvas = np.full((size, size, 3), sky, np.float32)
    _paint(canvas, (0.17 - np.hypot(x - 0.62, y - 0.3)) * size, sun)
    for level, color in zip(np.linspace(0.44, 0.86, len(layers)), layers, strict=True):
        crest = level + 0.06 * np.sin(random.uniform(4, 7) * x + random.uniform(0, 2 * np.pi))
        _paint(canvas, (y - crest) * size, color)
    return _image("dunes", canvas + 2.5 * noise(random, size, 0.6)[..., None])
