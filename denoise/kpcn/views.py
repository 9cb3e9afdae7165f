"""Pictures of the weights that the network chose, and the effective kernel of one pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import evaluated, kernel, ti
from denoise.image import Pixels
from denoise.kpcn import passes, terms
from denoise.kpcn.buffers import Buffers, Timing, past_at, pixel_of, within
from denoise.kpcn.lighting import AROUND
from denoise.kpcn.network import ARCHITECTURES
from denoise.kpcn.terms import Moment
from denoise.kpcn.unet import Place
from denoise.packing import as_float, as_word, vec3, vec4
from denoise.svgf import LONGEST_HISTORY

TAPS = ((0, 0), *AROUND)
"""The order of a pixel's weights in `record_weights`."""

_SIGNALS = ": direct in red, indirect in green, specular in blue"
LEGENDS = {
    "blend": f"This frame's share in the history{_SIGNALS}",
    "history length": f"Share of {LONGEST_HISTORY} frames{_SIGNALS}",
    "unfiltered": f"The share of light that bypasses the spatial passes{_SIGNALS}",
    "response": f"How strongly the gradient asks to forget{_SIGNALS}",
    "anti-aliasing blend": "This frame's share in the picture",
} | {
    f"mix at step {step}": f"The share that this pass takes from neighbours{_SIGNALS}"
    for architecture in ARCHITECTURES.values()
    for step in architecture.steps
}


def names(signals: int) -> list[str]:
    """Of the views that `draw` makes, by `kind`."""
    lights = ("light",) if signals == 1 else ("direct", "indirect", "specular")
    return [*list(LEGENDS)[:5], "filtered", *[f"accumulated {name}" for name in lights]]


def effective_kernel(passes_weights: list[NDArray[np.float32]], steps: tuple[int, ...], share: Any) -> Any:
    """Traces the middle pixel of a window back through each pass's (row, column, signal, tap) weights.

    `share` is what the last pass gives of each signal; the rest is the pixel's own.
    """
    middle = np.zeros(passes_weights[0].shape[:3], np.float32)
    middle[len(middle) // 2, len(middle) // 2] = 1
    found = middle
    for weights, step in zip(passes_weights[::-1], steps[::-1], strict=True):
        parts = [
            np.roll(found * weights[..., k], (j * step, i * step), (0, 1)) for k, (i, j) in enumerate(TAPS)
        ]
        found = np.sum(parts, axis=0)
    return found * share + middle * (1 - share)


@kernel
def draw(
    buffers: Buffers, moment: Timing, place: Place, kind: ti.i32, top: ti.i32, left: ti.i32, pixels: Pixels
) -> None:
    """The part of a view that begins at `top` and `left`."""
    for y, x in pixels:
        pixels[y, x] = vec4(_view(buffers, moment, place, kind, top + y, left + x), 0.0)


@kernel
def draw_mix(
    buffers: Buffers, moment: Timing, filters: Place, index: ti.i32, step: ti.i32, pixels: Pixels
) -> None:
    for y, x in pixels:
        pixels[y, x] = vec4(_mix(passes.weighed_taps(buffers, moment, filters, index, step, y, x)), 0.0)


@kernel
def record_weights(
    buffers: Buffers,
    moment: Timing,
    filters: Place,
    index: ti.i32,
    step: ti.i32,
    top: ti.i32,
    left: ti.i32,
    side: ti.i32,
    found: device.Words,
) -> None:
    """The bits of a pass's weights in a square window, as (row, column, signal, tap)."""
    for j, i in ti.ndrange(side, side):
        y, x = within(buffers, top + j, left + i)
        _record(passes.weighed_taps(buffers, moment, filters, index, step, y, x), j * side + i, found)


def _colored(values: list[Any]) -> vec3:
    """One value for each signal."""
    return vec3([values[min(c, len(values) - 1)] for c in range(3)])


def _shares(pairs: list[tuple[Any, Any]]) -> list[Any]:
    scale = evaluated(1.0 / terms.summed([weight for weight, _ in pairs]))
    return [weight * scale for weight, _ in pairs]


def _mix(weighed: list[list[tuple[Any, Any]]]) -> vec3:
    return _colored([terms.summed(_shares(pairs)[1:]) for pairs in weighed])


def _record(weighed: list[list[tuple[Any, Any]]], position: Any, found: Any) -> None:
    shares = [share for pairs in weighed for share in _shares(pairs)]
    for k, share in enumerate(shares):
        found[position * len(shares) + k] = as_word(share)


def _view(buffers: Buffers, moment: Moment, place: Place, kind: Any, y: Any, x: Any) -> vec3:
    signals = pixel_of(buffers, y, x).signals
    pasts = [past_at(buffers.history, s, y, x) for s in buffers.signals]
    radiance, mixes = passes.composition(buffers, moment, place, y, x)
    blends = [
        ti.min(s.samples, 1.0) / ti.max(past.length, 1.0) for s, past in zip(signals, pasts, strict=True)
    ]
    options = [
        _colored(blends),
        _colored([ti.min(past.length / LONGEST_HISTORY, 1.0) for past in pasts]),
        _colored([1.0 - shares[0] for shares in mixes]),
        _colored([signal.response for signal in signals]),
        _colored([1.0 / ti.max(as_float(buffers.notes[y, x][0]), 1.0)]),
        radiance,
        *[past.color for past in pasts],
    ]
    chosen = options[0]
    for k, option in enumerate(options[1:], 1):
        chosen = evaluated(ti.select(kind == k, option, chosen))
    return chosen
