"""The temporal gradient (Schied et al. 2018): how much of the light has changed since the last frame.

The sparse differences are averaged over wider and wider windows. Each window's mean counts only as far
as it stands out from its own noise, and the largest result is λ. So a thin moving shadow is seen in
the small windows, a faint change in the large ones, and one path that went elsewhere in none.
"""

from denoise.channels import STRATUM
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.image import Pixels
from denoise.packing import as_float, as_word, sanitized, uvec2, vec2, vec4
from denoise.stages.guides import clamp, inside
from denoise.stages.signals import BRIGHTEST, TINY, Scratch

STEPS = (1, 2, 6)
"""Between taps, in strata, for each pass."""
SIGNIFICANCE = (1.1, 1.2, 1.3)
"""For each pass, how many standard errors of the mean difference are discounted."""
DILATION = 0.8
"""The share of the first pass's λ that reaches the strata around: an edge may lie between samples."""
RESPONSE = (2.5, 2.3)
"""For diffuse and specular: the blend factor that λ = 1 asks for, before it is limited to 1."""
RESPONSE_POWER = 0.75
"""Lag grows as nλ and noise falls as 1/√n, so the best blend factor is near λ to the power 2/3."""


def estimate(samples: DeviceArray, spare: DeviceArray, change: DeviceArray) -> None:
    """Fills `change`, (2, rows, columns), for `change_at`. `spare` is any `Scratch` at least that large."""
    for k, (step, significance) in enumerate(zip(STEPS, SIGNIFICANCE, strict=True)):
        source, target = (spare, change) if (len(STEPS) - k) % 2 else (change, spare)
        _widen(samples, source, k == 0, step, significance, target)


@func
def change_at(change: Static, specular: ti.i32, position: vec2) -> ti.f32:
    """λ near a position in last frame's pixels."""
    row = ti.i32(clamp((position[1] + 0.5) * (1.0 / STRATUM), 0.0, change.shape[1] - 1.0))
    column = ti.i32(clamp((position[0] + 0.5) * (1.0 / STRATUM), 0.0, change.shape[2] - 1.0))
    return _unpack(change[specular, row, column])[3]


@func
def response(change: Static, specular: ti.i32, position: vec2) -> ti.f32:
    """The least blend factor at a position in last frame's pixels."""
    found, factor = change_at(change, specular, position), 0.0
    if found > 0.0:
        factor = ti.select(specular, RESPONSE[1], RESPONSE[0]) * ti.exp(RESPONSE_POWER * ti.log(found))
    return ti.min(factor, 1.0)


@func
def _pack(value: vec4) -> uvec2:
    bits = [(as_word(value[c]) + 0x8000) >> 16 for c in ti.static(range(4))]
    return uvec2(bits[0] << 16 | bits[1], bits[2] << 16 | bits[3])


@func
def _unpack(words: uvec2) -> vec4:
    """Mean difference, mean of the larger values, variance of the mean difference, and λ."""
    first, second = words[0], words[1]
    return vec4(
        as_float(first >> 16 << 16),
        as_float(first << 16),
        as_float(second >> 16 << 16),
        as_float(second << 16),
    )


@kernel
def _widen(
    samples: Pixels, source: Scratch, first: Static, step: ti.i32, significance: ti.f32, target: Scratch
) -> None:
    for specular, y, x in ti.ndrange(2, samples.shape[0], samples.shape[1]):
        total, found = vec4(0.0), 0.0
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                row, column = y + dy * step, x + dx * step
                if inside(samples, row, column):
                    weight = ti.select(dy == 0, 0.4, 0.3) * ti.select(dx == 0, 0.4, 0.3)
                    tap = vec4(0.0)
                    if ti.static(first):
                        pair = samples[row, column]
                        old = ti.min(sanitized(ti.select(specular, pair[2], pair[0])), BRIGHTEST)
                        new = ti.min(sanitized(ti.select(specular, pair[3], pair[1])), BRIGHTEST)
                        tap = vec4(new - old, ti.max(old, new), (new - old) * (new - old), 0.0)
                    else:
                        tap = _unpack(source[specular, row, column])
                    total += weight * vec4(tap[0], tap[1], weight * tap[2], 0.0)
                    if (step == 2) | ((dy == 0) & (dx == 0)):
                        found = ti.max(found, tap[3] * ti.select((dy == 0) & (dx == 0), 1.0, DILATION))
        clear = abs(total[0]) - significance * ti.sqrt(total[2])
        total[3] = clamp(clear / (total[1] + TINY), found, 1.0)
        target[specular, y, x] = _pack(total)
