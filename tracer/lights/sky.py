"""The environment: its radiance, and sampling it within a bin of directions.

Lighting uses a copy of at most 1024×512 texels, each of constant radiance, so a sample's weight does not
vary inside the sun. The map is cut into 16×8 tiles; a sun is lifted out of them into a bin of its own.
Which bin to sample is decided by `tracer.lights.openings`. One array of words holds:

    header | for each bin, its texels repeated in proportion to their power | lighting texels | the image

A lighting texel is a packed colour and its chance within its bin, negative in the sun's.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import Static, func, inline, kernel, ti
from denoise.device import Floats, Words
from denoise.packing import as_float, as_word, pack_color, unpack_color, vec2, vec3
from scenes import Environment
from scenes.environment import directions
from tracer.vectors import TINY, root, signed

COLUMNS, ROWS = 16, 8
SUN = COLUMNS * ROWS
BINS = SUN + 1

_WIDTH, _ENTRIES, _TEXELS, _IMAGE, _IMAGE_WIDTH, _IMAGE_HEIGHT, _STRENGTH, _TURN, _TABLES = range(9)
_NARROWEST, _WIDEST = 256, 1024
_ENTRIES_PER_TEXEL = 4
_SUN_RADIUS = math.radians(5)
_SUN_CONTRAST = 30.0  # times the mean radiance
_SUN_SHARE = 0.15  # of the whole power


class Sky:
    """`environment` may be None, for a black sky."""

    def __init__(self, environment: Environment | None) -> None:
        self.environment = environment
        self.powers = np.zeros(BINS)
        """Of each bin, at strength 1."""
        if environment is None:
            self.words = device.array(ti.u32, _TABLES)
            return
        image = environment.radiance
        width = int(np.clip(2 ** math.floor(math.log2(image.shape[1])), _NARROWEST, _WIDEST))
        lighting = _resampled(_resampled(image, 0, width // 2), 1, width)
        brightness = lighting.mean(axis=2, dtype=np.float64)
        texel_angle = 2 * np.pi / width
        areas = np.sin((np.arange(width // 2)[:, None] + 0.5) * texel_angle) * texel_angle**2
        row, column = np.indices(brightness.shape, np.int32)
        bins = np.asarray(row * ROWS // (width // 2) * COLUMNS + column * COLUMNS // width)
        bins[_sun(brightness, areas)] = SUN
        power, bins = (brightness * areas).ravel(), bins.ravel()
        self.powers = np.bincount(bins, power, BINS).astype(float)
        entries = _ENTRIES_PER_TEXEL * len(power) // SUN
        tables, chances = _tables(bins, power / np.maximum(self.powers, TINY)[bins], entries)

        texels = _TABLES + len(tables)
        start = texels + 3 * len(power)
        self.words = device.array(ti.u32, start + 2 * image.shape[0] * image.shape[1])
        device.write(self.words, 0, np.array([width, entries, texels, start, *image.shape[1::-1]], np.int32))
        device.write(self.words, _TABLES, tables)
        chances = np.where(bins == SUN, -chances, chances).astype(np.float32)
        for colors, address, stride in ((lighting, texels, 3), (image, start, 2)):
            flat = np.require(colors, np.float32, ["C", "W"]).ravel()
            _pack(flat, chances, len(flat) // 3, address, stride, self.words)
        self.adjust(environment)

    def adjust(self, environment: Environment) -> None:
        """Takes the strength and rotation of an environment with the same radiance."""
        self.environment = environment
        turn = environment.rotation / 360 % 1
        device.write(self.words, _STRENGTH, np.array([environment.strength, turn], np.float32))


def _resampled(image: NDArray[Any], axis: int, size: int) -> NDArray[np.float32]:
    """Averages texels when shrinking, and interpolates between them when growing."""
    lines = np.moveaxis(image, axis, 0)
    count = image.shape[axis]
    if count < size:  # to a whole multiple, which keeps the sum
        finer = -(-size // count)
        position = (np.arange(finer * count) + 0.5) / finer - 0.5
        below = np.floor(position).astype(int)
        first, second = (lines.take(below + k, axis=0, mode="wrap" if axis else "clip") for k in (0, 1))
        lines = first + (second - first) * (position - below)[:, None, None]
        count *= finer
    if count > size:  # a texel on an edge is shared by area
        edges, parts = np.divmod(np.arange(size + 1) * count, size)
        before = lines.take(edges, axis=0, mode="clip") * (parts / size)[:, None, None]
        lines = np.maximum(np.add.reduceat(lines, edges[:-1]) + np.diff(before, axis=0), 0) * (size / count)
    return np.moveaxis(lines, 0, axis).astype(np.float32)


def _sun(brightness: NDArray[Any], areas: NDArray[Any]) -> NDArray[np.bool_]:
    """The bright texels around the brightest, if they give a good part of the light."""
    total = (brightness * areas).sum()
    sun: NDArray[np.bool_] = brightness > _SUN_CONTRAST * total / (4 * np.pi)
    if sun.any():
        view = directions(*brightness.shape[::-1])
        sun &= view @ view.reshape(-1, 3)[brightness.argmax()] > math.cos(_SUN_RADIUS)
    return sun & bool((brightness * areas)[sun].sum() > _SUN_SHARE * total)


def _tables(bins: NDArray[Any], shares: NDArray[Any], entries: int) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """`entries` texel numbers for each bin, among them every texel once, and each texel's chance."""
    order = np.argsort(bins.astype(np.uint8), kind="stable").astype(np.int32)
    ends = np.cumsum(np.bincount(bins, minlength=BINS))
    tables, counts = np.zeros((BINS, entries), np.int32), np.zeros(len(bins))
    for number, texels in enumerate(np.split(order, ends[:-1])):
        if len(texels):
            running = np.cumsum(shares[texels] + TINY)
            repeats = 1 + np.diff(np.rint(running / running[-1] * (entries - len(texels))), prepend=0)
            tables[number] = np.repeat(texels, repeats.astype(int))
            counts[texels] = repeats
    return tables.ravel(), counts / entries


@kernel
def _pack(
    colors: Floats, chances: Floats, count: ti.i32, address: ti.i32, stride: ti.i32, sky: Words
) -> None:
    for texel in range(count):
        at = address + stride * texel
        color = vec3(colors[3 * texel], colors[3 * texel + 1], colors[3 * texel + 2])
        sky[at], sky[at + 1] = pack_color(color)
        if stride == 3:
            sky[at + 2] = as_word(chances[texel])


@inline
def exists(sky: Static) -> ti.i32:
    return sky[_WIDTH] != 0


@func
def direction_at(sky: Static, place: vec2) -> vec3:
    """Where a point of the map, from (0, 0) to (1, 1), lies in the world."""
    azimuth, polar = (place[0] - 0.5 - as_float(sky[_TURN])) * (2.0 * math.pi), place[1] * math.pi
    return vec3(ti.sin(polar) * ti.cos(azimuth), ti.cos(polar), ti.sin(polar) * ti.sin(azimuth))


@func
def place_of(sky: Static, direction: vec3) -> vec2:
    across = 0.5 + ti.atan2(direction[2], direction[0]) * (0.5 / math.pi) + as_float(sky[_TURN])
    polar = ti.atan2(root(direction[0] * direction[0] + direction[2] * direction[2]), direction[1])
    return vec2(across - ti.floor(across), polar * (1.0 / math.pi))


@func
def _lighting(sky: Static, texel: ti.i32, direction: vec3) -> tuple[vec3, ti.f32]:
    """A texel's radiance, and its signed density per steradian within its bin."""
    at = signed(sky[_TEXELS]) + 3 * texel
    width = ti.f32(sky[_WIDTH])
    sine = ti.max(root(direction[0] * direction[0] + direction[2] * direction[2]), 1e-6)
    density = as_float(sky[at + 2]) * width * width / (4.0 * math.pi**2 * sine)
    return unpack_color(sky[at], sky[at + 1]) * as_float(sky[_STRENGTH]), density


@func
def sample(sky: Static, chosen: ti.i32, random: vec2) -> tuple[vec3, vec3, ti.f32]:
    """A direction in the bin `chosen`, its radiance and its density."""
    entries, width = signed(sky[_ENTRIES]), signed(sky[_WIDTH])
    entry = ti.min(ti.i32(random[0] * entries), entries - 1)
    texel = signed(sky[_TABLES + chosen * entries + entry])
    column = texel & (width - 1)
    across = column + random[0] * entries - entry  # what is left of the number that chose the entry
    down = ti.f32(texel - column) / width + random[1]
    direction = direction_at(sky, vec2(across, 2.0 * down) / width)
    radiance, density = _lighting(sky, texel, direction)
    return direction, radiance, abs(density)


@func
def found(sky: Static, place: vec2, direction: vec3) -> tuple[ti.i32, vec3, ti.f32]:
    """The bin, radiance and density with which `sample` gives a direction."""
    width = signed(sky[_WIDTH])
    cell = ti.min(place, 1.0 - 2.0**-20)
    texel = ti.i32(cell[1] * (width >> 1)) * width + ti.i32(cell[0] * width)
    radiance, density = _lighting(sky, texel, direction)
    tile = ti.i32(cell[1] * ROWS) * COLUMNS + ti.i32(cell[0] * COLUMNS)
    return ti.select(density < 0.0, SUN, tile), radiance, abs(density)


@func
def seen(sky: Static, place: vec2) -> vec3:
    """The image itself, interpolated, for rays that show it sharply."""
    width, height = signed(sky[_IMAGE_WIDTH]), signed(sky[_IMAGE_HEIGHT])
    position = place * vec2(width, height) + 0.5
    corner = ti.cast(position, ti.i32)
    result = vec3(0.0)
    for tap in range(4):
        x, y = corner[0] - (tap & 1), corner[1] - (tap >> 1)
        weights = 1.0 - abs(position - 1.0 - vec2(x, y))
        x, y = ti.select(x < 0, width - 1, ti.select(x < width, x, 0)), ti.min(ti.max(y, 0), height - 1)
        at = signed(sky[_IMAGE]) + 2 * (y * width + x)
        result += unpack_color(sky[at], sky[at + 1]) * (weights[0] * weights[1])
    return result * as_float(sky[_STRENGTH])
