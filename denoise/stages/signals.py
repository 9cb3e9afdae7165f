"""The signals that are filtered apart, how albedo is divided out of them, and how they are stored.

There are three signals (`DIRECT`, `INDIRECT`, `GLOSSY`), or one that is their sum. A constant that is a
tuple has a value for each of the three, and then one for the sum.
"""

from typing import Any

from denoise.compiler import Static, func, inline, ti
from denoise.frame import ALBEDO, DIFFUSE, SPECULAR, Frame, radiance
from denoise.packing import as_float, as_word, pack_color, sanitized, unpack_color, uvec2, uvec4, vec3, vec4

DIRECT, INDIRECT, GLOSSY = range(3)  # direct diffuse, indirect diffuse, all specular

Scratch: Any = ti.types.ndarray(ti.math.uvec2, 3)
"""Two planes for each signal. They hold its `History` in halves, then the filter's input and output."""

History: Any = ti.types.struct(
    color=vec3, variance=ti.f32, lag=ti.f32, length=ti.f32, behind=ti.f32, slip=ti.f32
)
"""What is known of one signal in one pixel.

color: the mean of its samples. variance: of one frame's sample, summed over red, green and blue.
lag: `brightness` over the last few frames, less the mean's. length: the number of frames in the mean.
behind, slip: of a reflection; see `reflection.Reflection`.
"""

BRIGHTEST = 1e12  # its square, times any tolerance and summed over a kernel, is still finite
TINY = 1e-30  # guards divisions; below the square of any visible radiance
ALBEDO_FLOOR = 1e-3  # 3 of 255 in sRGB
_EXACT_ALBEDO_FLOOR = 1e-5  # dark cloth behind tinted glass lies above it
SPECULAR_FLOOR = 0.02  # half of a dielectric's; what glass in front reflects is in this signal too


def albedo_floor(frame: Frame) -> float:
    """The least albedo that light is divided by. A renderer that splits its light used these very ones."""
    return ALBEDO_FLOOR if "direct_diffuse" in frame.missing else _EXACT_ALBEDO_FLOOR


@inline
def brightness(color: vec3) -> ti.f32:
    return color[0] + color[1] + color[2]


@inline
def rgb(value: vec4) -> vec3:
    return vec3(value[0], value[1], value[2])


def pick(values: Any, count: int, signal: Any) -> ti.f32:
    """A constant's value for one of `count` signals."""
    if count == 1:
        return values[-1]
    return ti.select(signal == DIRECT, values[0], ti.select(signal == INDIRECT, values[1], values[2]))


@func
def reflectance(planes: Static, count: Static, signal: ti.i32, y: ti.i32, x: ti.i32) -> vec3:
    """The albedo that belongs to a signal."""
    words = planes[ALBEDO, y, x]
    albedo, specular = unpack_color(words[0], words[1]), unpack_color(words[2], words[3])
    if ti.static(count == 1):
        albedo += specular
    elif signal == GLOSSY:
        albedo = ti.max(specular, SPECULAR_FLOOR)
    return ti.min(albedo, 1.0 / ALBEDO_FLOOR)


@func
def sample(planes: Static, count: Static, signal: ti.i32, y: ti.i32, x: ti.i32) -> vec3:
    """This frame's radiance of a signal."""
    value = vec3(0.0)
    if ti.static(count == 1):
        value = radiance(planes, y, x)
    else:
        words = planes[ti.select(signal == GLOSSY, SPECULAR, DIFFUSE), y, x]
        if signal != INDIRECT:
            value += unpack_color(words[0], words[1])
        if signal != DIRECT:
            value += unpack_color(words[2], words[3])
    return value


@func
def demodulated(value: vec3, albedo: vec3, floor: ti.f32 = ALBEDO_FLOOR) -> vec3:
    """Radiance over albedo.

    A colour that the surface does not reflect says nothing about the light, so it takes the mean of the
    others. Left at zero it would tint the neighbours that do reflect it.
    """
    known = vec3([ti.select(albedo[c] >= floor, 1.0, 0.0) for c in ti.static(range(3))])
    grey = known.dot(value) / ti.max(known.dot(albedo), floor)
    return ti.min(ti.max(value / ti.max(albedo, floor), (1.0 - known) * grey), BRIGHTEST)


@func
def pack_history(history: History) -> uvec4:
    """Colour; variance in 16 bits, behind and slip in 8; lag in 20 bits and length in 12."""
    color = pack_color(history.color)
    variance = (as_word(sanitized(history.variance)) + 0x4000) >> 15 << 16
    variance |= ti.u32(history.behind * 127.0 + 128.5) << 8 | ti.u32(history.slip * 255.0)
    length = ti.u32(ti.min(history.length * 64.0 + 0.5, 4095.0))
    return uvec4(color[0], color[1], variance, (as_word(history.lag) + 0x800) >> 12 << 12 | length)


@func
def unpack_history(words: uvec4) -> History:
    return History(
        unpack_color(words[0], words[1]),
        as_float(words[2] >> 16 << 15),
        as_float(words[3] >> 12 << 12),
        ti.f32(words[3] & 0xFFF) * (1.0 / 64.0),
        (ti.f32(words[2] >> 8 & 0xFF) - 128.0) * (1.0 / 127.0),
        ti.f32(words[2] & 0xFF) * (1.0 / 255.0),
    )


@func
def read_halves(scratch: Static, signal: ti.i32, y: ti.i32, x: ti.i32) -> History:
    first, second = scratch[2 * signal, y, x], scratch[2 * signal + 1, y, x]
    return unpack_history(uvec4(first[0], first[1], second[0], second[1]))


@func
def pack_tap(value: vec4) -> uvec2:
    """Four finite values that are not negative, in 16 bits each: the full range, to within 0.2%."""
    bits = uvec4([(as_word(value[c]) + 0x4000) >> 15 & 0xFFFF for c in ti.static(range(4))])
    return uvec2(bits[0] << 16 | bits[1], bits[2] << 16 | bits[3])


@func
def unpack_tap(words: uvec2) -> vec4:
    first, second = words[0], words[1]
    return vec4(
        as_float(first >> 16 << 15),
        as_float(first << 16 >> 1),
        as_float(second >> 16 << 15),
        as_float(second << 16 >> 1),
    )
