"""Pictures of the intermediates."""

from denoise.compiler import kernel, ti
from denoise.frame import Planes
from denoise.image import Pixels
from denoise.packing import unpack_color, vec2, vec3, vec4
from denoise.stages.gradient import change_at
from denoise.stages.signals import TINY, Scratch, unpack_history

_MEAN, _NOISE, _LENGTH, _FILTERED, _CHANGE = range(5)

LEGENDS = {
    "noise": "Standard error over the mean: direct in red, indirect in green, specular in blue",
    "history length": "Share of 60 frames: direct in red, indirect in green, specular in blue",
    "lambda": "Share of the light that has changed: diffuse in yellow, specular in blue",
}


def offered(signals: int, gradient: bool) -> dict[str, tuple[int, int]]:
    """Each view's name, with the `kind` and `signal` that draw it."""
    names = ("light",) if signals == 1 else ("direct", "indirect", "specular")
    found = {f"accumulated {name}": (_MEAN, signal) for signal, name in enumerate(names)}
    found |= {"noise": (_NOISE, 0), "history length": (_LENGTH, 0), "filtered": (_FILTERED, 0)}
    return found | {"lambda": (_CHANGE, 0)} if gradient else found


@kernel
def draw(
    history: Planes,
    scratch: Scratch,
    side: ti.i32,
    change: Scratch,
    measured: ti.i32,
    kind: ti.i32,
    signal: ti.i32,
    longest: ti.f32,
    pixels: Pixels,
) -> None:
    for y, x in pixels:
        color = vec3(0.0)
        if kind == _MEAN:
            color = unpack_history(history[signal, y, x]).color
        elif kind == _FILTERED:
            color = unpack_color(scratch[side, y, x][0], scratch[side, y, x][1])
        elif kind == _CHANGE:
            if measured:
                color = vec3([change_at(change, c // 2, vec2(x, y)) for c in ti.static(range(3))])
        else:
            for c in ti.static(range(3)):
                past = unpack_history(history[ti.min(c, history.shape[0] - 1), y, x])
                noise = past.variance / (ti.max(past.length, 1.0) * past.color.dot(past.color) + TINY)
                color[c] = ti.min(ti.select(kind == _NOISE, ti.sqrt(noise), past.length / longest), 1.0)
        pixels[y, x] = vec4(color, 0.0)
