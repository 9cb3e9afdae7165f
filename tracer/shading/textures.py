"""Textures: eight-bit images with their mip levels, and filtered lookups.

`texels` holds every level of every image, one RGBA word a texel. A binding is three records:

    uv_from_uv, first row  | address of level 0
    uv_from_uv, second row | width, height (16 bits each)
    options | last level | texels per unit of uv area | scale of a normal map
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import Static, func, kernel, ti
from denoise.device import Words
from denoise.packing import as_float, uvec4, vec2, vec3, vec4, xyz
from scenes import Image, Texture
from tracer.vectors import dot, signed, srgb_encoded

BINDING = 3
DATA, COLOR, CUTOUT_COLOR = range(3)
"""Kinds of image: linear; sRGB; and sRGB whose holes must not tint its smaller levels."""

_WRAPS = ("repeat", "clamp", "mirror")  # two bits for u, two for v
_HOLE_WEIGHT = 1e-4  # where all is hole, the colours are still averaged
_NEAREST, _SRGB, _SECOND_UV = 16, 32, 64
# Fitted to the sRGB curve above its toe. The relative error is under 0.2%, half a step of eight bits.
_SRGB_CURVE = (0.0009082, 0.0331043, 0.5155405, 0.6812166, -0.3267781, 0.0960086)


class Atlas:
    """`images` pairs each image with its kind, which decides how its levels are averaged."""

    def __init__(self, images: Iterable[tuple[Image, int]]) -> None:
        self.addresses: dict[tuple[Image, int], int] = {}
        total = 0
        for image, kind in dict.fromkeys(images):
            self.addresses[image, kind] = total
            total += sum(width * height for width, height in _levels(image))
        self.texels = device.array(ti.u32, max(total, 1))
        for (image, kind), address in self.addresses.items():
            device.write(self.texels, address, image.pixels.view(np.uint32).ravel())
            for width, height in _levels(image)[:-1]:
                _halve(address, width, height, kind, self.texels)
                address += width * height

    def binding(self, texture: Texture, kind: int, scale: float) -> NDArray[np.float32]:
        """Its records, (3, 4)."""
        levels = _levels(texture.image)
        width, height = levels[0]
        wrap_u, wrap_v = map(_WRAPS.index, texture.wrap)
        records = np.zeros((BINDING, 4), np.float32)
        records[:2, :3] = texture.transform
        records[2, 1:] = len(levels) - 1, width * height * abs(np.linalg.det(texture.transform[:, :2])), scale
        options = texture.nearest * _NEAREST | (kind != DATA) * _SRGB | texture.uv_set * _SECOND_UV
        words = records.view(np.uint32)
        words[0, 3] = self.addresses[texture.image, kind]
        words[1, 3] = width | height << 16
        words[2, 0] = options | wrap_u | wrap_v << 2
        return records


def _levels(image: Image) -> list[tuple[int, int]]:
    height, width = image.pixels.shape[:2]
    return [(max(width >> k, 1), max(height >> k, 1)) for k in range(max(width, height).bit_length())]


@func
def _decoded(word: ti.u32, srgb: ti.i32) -> vec4:
    texel = vec4(ti.f32(word & 255), ti.f32(word >> 8 & 255), ti.f32(word >> 16 & 255), ti.f32(word >> 24))
    texel *= 1.0 / 255.0
    if srgb:
        x = vec3(texel[0], texel[1], texel[2])
        curve = vec3(_SRGB_CURVE[-1])
        for coefficient in ti.static(_SRGB_CURVE[-2::-1]):
            curve = curve * x + coefficient
        texel = vec4(ti.select(x > 0.04045, ti.min(curve, 1.0), x * (1.0 / 12.92)), texel[3])
    return texel


@func
def _overlap(index: ti.i32, tap: ti.i32, size: ti.i32) -> ti.f32:
    """How much of texel `2 * index + tap` lies under texel `index` of the next level. Odd sizes have 3."""
    half = ti.max(size >> 1, 1)
    odd = ti.select(tap == 0, half - index, ti.select(tap == 1, half, index + 1))
    return ti.f32(ti.select(size & 1, odd, ti.select(tap < 2, 1, 0)))


@kernel
def _halve(address: ti.i32, width: ti.i32, height: ti.i32, kind: ti.i32, texels: Words) -> None:
    """Writes the next level behind the one at `address`."""
    for y, x in ti.ndrange(ti.max(height >> 1, 1), ti.max(width >> 1, 1)):
        total = vec4(0.0)
        weights = vec2(0.0)
        for down in range(2 + (height & 1)):
            for across in range(2 + (width & 1)):
                row, column = ti.min(2 * y + down, height - 1), ti.min(2 * x + across, width - 1)
                texel = _decoded(texels[address + row * width + column], kind)
                share = _overlap(y, down, height) * _overlap(x, across, width)
                weight = share * ti.select(kind == CUTOUT_COLOR, texel[3] + _HOLE_WEIGHT, 1.0)
                total += texel * vec4(weight, weight, weight, share)
                weights += vec2(weight, share)
        total /= vec4(weights[0], weights[0], weights[0], weights[1])
        word = ti.u32(0)
        for channel in ti.static(range(4)):
            value = total[channel]
            if kind and channel < 3:
                value = srgb_encoded(value)
            word |= ti.u32(value * 255.0 + 0.5) << 8 * channel
        texels[address + width * height + y * ti.max(width >> 1, 1) + x] = word


@func
def _taps(coordinate: ti.f32, size: ti.i32, wrap: ti.u32, nearest: ti.u32) -> tuple[ti.i32, ti.i32, ti.f32]:
    """The two texels around a coordinate, and the weight of the second."""
    inside = coordinate - ti.floor(coordinate)
    if wrap:
        mirrored = 2.0 * abs(0.5 * coordinate - ti.floor(0.5 * coordinate + 0.5))
        inside = ti.select(wrap == 1, coordinate, mirrored)
    position = ti.min(ti.max(inside, 0.0), 1.0) * size + ti.select(nearest, 1.0, 0.5)
    second = ti.i32(position)
    first = ti.select(second > 0, ti.min(second, size) - 1, ti.select(wrap, 0, size - 1))
    wrapped = ti.select(second < size, second, ti.select(wrap, size - 1, 0))
    return first, wrapped, ti.select(nearest, 0.0, position - second)


@func
def lookup(
    bindings: Static, texels: Static, binding: ti.i32, uvs: vec4, areas: vec2, blend: ti.i32, filtered: Static
) -> vec4:
    """Linear RGBA. `uvs` holds both UV sets, and `areas` the footprint's area in each, if it is `filtered`.

    With `blend`, two levels are mixed. Without, one is taken, and of a reduced one a single texel.
    """
    across, down, extra = bindings[binding], bindings[binding + 1], bindings[binding + 2]
    options = extra[0]
    uv = vec3(uvs[0], uvs[1], 1.0)
    area = areas[0]
    if options & _SECOND_UV:
        uv = vec3(uvs[2], uvs[3], 1.0)
        area = areas[1]
    place = vec2(dot(xyz(across), uv), dot(xyz(down), uv))
    result = vec4(0.0)
    address, width, height = signed(across[3]), signed(down[3] & 0xFFFF), signed(down[3] >> 16)
    if ti.static(filtered):
        level = 0.7213475 * ti.log(ti.max(area * as_float(extra[2]), 1.0))  # log2 / 2
        level = ti.min(level, as_float(extra[1]))
        level = ti.select(blend, level, ti.floor(level + 0.5))
        options |= ti.u32(ti.select((blend == 0) & (level > 0.0), _NEAREST, 0))
        while level >= 1.0:
            _next_level(address, width, height, level)
        while level > -1.0:
            result += _in_level(texels, address, width, height, place, options) * (1.0 - abs(level))
            _next_level(address, width, height, level)
    else:
        result = _in_level(texels, address, width, height, place, options)
    return result


@func
def _next_level(address: Static, width: Static, height: Static, level: Static) -> None:
    address = address + width * height
    width, height = ti.max(width >> 1, 1), ti.max(height >> 1, 1)
    level = level - 1.0


@func
def _in_level(
    texels: Static, address: ti.i32, width: ti.i32, height: ti.i32, place: vec2, options: ti.u32
) -> vec4:
    nearest = options & _NEAREST
    srgb = signed(options & _SRGB)
    left, right, rightward = _taps(place[0], width, options & 3, nearest)
    top, bottom, downward = _taps(place[1], height, options >> 2 & 3, nearest)
    top, bottom = address + top * width, address + bottom * width
    words = uvec4(texels[top + left])
    if not nearest:
        words = uvec4(words[0], texels[top + right], texels[bottom + left], texels[bottom + right])
    result = _decoded(words[0], srgb) * ((1.0 - rightward) * (1.0 - downward))
    if not nearest:
        for tap in range(1, 4):
            words = words.yzwx
            weight = ti.select(tap & 1, rightward, 1.0 - rightward)
            weight *= ti.select(tap & 2, downward, 1.0 - downward)
            result += _decoded(words[0], srgb) * weight
    return result
