"""One frame of the denoiser in PyTorch: `passes` and `unet` for whole tensors, around the same formulas.

Tensors are (crop, row, column), after a first axis of three for a colour.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoise.kpcn import lighting, picture, terms
from denoise.kpcn.lighting import FILTER_PRIOR, KNIGHT, LINES, RING, Past, Tap
from denoise.kpcn.network import CONTEXT, FILTERS, LANES, LARGEST_EXPONENT, LEAK, Architecture
from denoise.kpcn.picture import SQUARE, Picture
from denoise.kpcn.terms import TINY, Moment, Ops, Pixel, Surface
from denoise.stages.footprint import STEEPEST

Parameters = Mapping[str, Tensor]


class Trail(NamedTuple):
    """As `inputs.trail_at`, but within the last frame's crop."""

    top: Tensor
    left: Tensor
    weights: Tensor  # four


class Given(NamedTuple):
    """One frame of a batch."""

    moment: Moment
    pixel: Pixel
    trails: list[Trail]
    source_x: Tensor  # where the picture's history is, within the last frame's crop
    source_y: Tensor
    continues: Tensor  # 0 at a cut, else 1


def state_channels(architecture: Architecture) -> int:
    """Of the tensor that holds all history: six for each `Past`, then twelve for the `Picture`."""
    return 6 * architecture.signals + 12


def initial(architecture: Architecture, generator: torch.Generator) -> dict[str, Tensor]:
    """Random hidden layers, and outputs near zero."""
    outputs = {f"{name}{len(widths) - 2}" for name, widths in architecture.heads.items() if name != "embed"}
    gains = dict.fromkeys([*outputs, FILTERS], 0.05) | {
        k.name: 0.6 for k in architecture.layers if k.kind == "up"
    }
    found = {}
    for name, (rows, columns) in architecture.matrices.items():
        scale = gains.get(name, 1.2) / columns**0.5
        found[f"{name}.weight"] = torch.randn(rows, columns, generator=generator) * scale
        found[f"{name}.bias"] = torch.zeros(rows)
    return found


def step(architecture: Architecture, parameters: Parameters, given: Given, state: Tensor) -> Tensor:
    """The next state. Its result is `image_of` that."""
    moment, pixel, count = given.moment, given.pixel, architecture.signals
    ops, state = _ops(architecture, parameters), state * given.continues
    pasts = [_recalled(ops, state[6 * k : 6 * k + 6], trail) for k, trail in enumerate(given.trails)]
    past = _moved(state[6 * count :], given.source_x, given.source_y)

    features = torch.stack(
        [value.expand_as(past.length) for value in lighting.features(ops, moment, pixel, pasts, past)]
    )
    tensors = _unet(
        architecture, parameters, functional.linear(features.movedim(0, -1), *_layer(parameters, "embed0"))
    )
    context, filters = [tensors[CONTEXT].movedim(-1, 0)], tensors[FILTERS].movedim(-1, 0)

    pasts, taps = lighting.blended(ops, moment, pixel, context, pasts)
    filtered = _filtered(ops, moment, pixel, architecture.steps, filters, taps)
    around = [_shifted(color.detach(), KNIGHT, 2) for color in filtered]
    radiance, _ = lighting.composed(ops, moment, pixel, context, pasts, filtered, around)

    pair = torch.cat([radiance, picture.expected(ops, moment, past, radiance)])
    squares = _mirrored(ops, moment, pair)
    result = picture.resolved(
        ops, moment, pixel, context, [s[:3] for s in squares], [s[3:] for s in squares], past
    )
    parts = [*[value for one in pasts for value in one[:4]], *_limited(*result[:3]), *result[3:]]
    return torch.cat([part if part.dim() == 4 else part[None] for part in parts])


def image_of(state: Tensor) -> Tensor:
    return state[-12:-9]


def _layer(parameters: Parameters, name: str) -> tuple[Tensor, Tensor]:
    return parameters[f"{name}.weight"], parameters[f"{name}.bias"]


def _ops(architecture: Architecture, parameters: Parameters) -> Ops:
    def head(name: str, values: list[Tensor]) -> list[Tensor]:
        """The first of `values` is the whole context. No gradient flows into the others."""
        context, shape = values[0], values[0].shape[1:]
        matrix, bias = _layer(parameters, f"{name}0")
        hidden = matrix[:, : len(context)] @ context.flatten(1)
        if len(values) > 1:
            cues = torch.stack([value.detach().expand(shape) for value in values[1:]])
            hidden = hidden + matrix[:, len(context) :] @ cues.flatten(1)
        hidden = hidden + bias[:, None]
        for k in range(1, len(architecture.heads[name]) - 1):
            matrix, bias = _layer(parameters, f"{name}{k}")
            hidden = matrix @ functional.leaky_relu(hidden, LEAK) + bias[:, None]
        return list(hidden.unflatten(1, shape).unbind())

    return Ops(
        torch.log,
        torch.exp,
        torch.rsqrt,
        lambda a, b: torch.where(a <= b, a, b),
        lambda a, b: torch.where(a >= b, a, b),
        lambda color: color[0] + color[1] + color[2],
        lambda value: value.detach(),
        lambda value: value,
        head,
    )


def _unet(architecture: Architecture, parameters: Parameters, embedded: Tensor) -> dict[str, Tensor]:
    """Every tensor, with channels last."""
    tensors = {CONTEXT: embedded}
    for layer in architecture.layers:
        source, (matrix, bias) = tensors[layer.source], _layer(parameters, layer.name)
        if layer.kind == "exponential":
            prior = bias.new_tensor(FILTER_PRIOR).repeat(len(bias) // LANES)
            result = functional.linear(source, matrix, bias + prior)
            tensors[layer.target] = result.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp()
            continue
        if layer.kind == "up":
            skip = tensors[layer.target]
            result = functional.linear(source, matrix, bias).unflatten(-1, (2, 2, -1)).transpose(2, 3)
            result = skip + result.flatten(3, 4).flatten(1, 2)[:, : skip.shape[1], : skip.shape[2]]
        else:
            stride = 2 if layer.kind == "down" else 1
            source = functional.pad(source, (0, 0, 0, source.shape[2] % stride, 0, source.shape[1] % stride))
            kernel = matrix.unflatten(1, (layer.side, layer.side, -1)).movedim(-1, 1)
            result = functional.conv2d(source.movedim(-1, 1), kernel, bias, stride, 2 - stride).movedim(1, -1)
        tensors[layer.target] = functional.leaky_relu(result, LEAK)
    return tensors


def _at(planes: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """`planes` at whole positions, which are clamped to the crop."""
    crops, height, width = planes.shape[1:]
    first = torch.arange(crops, device=planes.device)[:, None, None] * height
    index = (first + row.long().clamp(0, height - 1)) * width + column.long().clamp(0, width - 1)
    return planes.flatten(1)[:, index]


def _corners(like: Tensor) -> tuple[Tensor, Tensor]:
    """The row and column of four taps, along a new first axis."""
    k = torch.arange(4, device=like.device)[:, None, None, None]
    return k // 2, k % 2


def _recalled(ops: Ops, planes: Tensor, trail: Trail) -> Past:
    down, right = _corners(planes)
    place = trail.top + down, trail.left + right
    learned, noted = _at(torch.cat([planes[:3], planes[5:]]), *place), _at(planes[3:5].detach(), *place)
    taps = [
        Past(tap[:3], note[0], note[1], tap[3])
        for tap, note in zip(learned.unbind(1), noted.unbind(1), strict=True)
    ]
    totals = ops.total(planes[:3].detach())[None]
    ring = [_at(totals, trail.top + j, trail.left + i)[0] for i, j in RING]
    return lighting.recalled(ops, taps, trail.weights.unbind(), ring)


def _limited(mean: Tensor, across: Tensor, down: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """As `footprint.limited`."""
    mean = mean.clamp_min(0)
    scale = (STEEPEST * mean / (across.abs() + down.abs() + 1e-30)).clamp_max(1).detach()
    return mean, across * scale, down * scale


def _moved(planes: Tensor, x: Tensor, y: Tensor) -> Picture:
    """As `footprint.moved`, with the nearest pixel's notes."""
    j, i = _corners(planes)
    mean, across, down = _at(planes[:9], y.floor() + j, x.floor() + i).chunk(3)
    width, height = (1 - i - x % 1).abs(), (1 - j - y % 1).abs()
    right, below = 0.5 * (x % 1 - i), 0.5 * (y % 1 - j)
    value = mean + across * right + down * below
    parts = value, across * width**2 - 12 * right * value, down * height**2 - 12 * below * value
    row, column = (y + 0.5).floor(), (x + 0.5).floor()
    within = (row >= 0) & (row < y.shape[1]) & (column >= 0) & (column < x.shape[2])
    length, unrest, lag = (_at(planes[9:], row, column) * within).unbind()
    return Picture(
        *_limited(*[(part * (width * height)).sum(1) for part in parts]),
        length,
        unrest.detach(),
        lag.detach(),
    )


def _square(planes: Tensor, step: int) -> Tensor:
    """Each pixel's 3×3 taps, zero outside, as two axes before the crop's."""
    padded = functional.pad(planes, (step,) * 4).contiguous()
    strides = *padded.stride()[:-3], step * padded.stride(-2), step, *padded.stride()[-3:]
    return padded.as_strided((*planes.shape[:-3], 3, 3, *planes.shape[-3:]), strides)


def _returned(gradient: Callable[[int, int], Tensor], step: int) -> Tensor:
    """Sums the `gradient` of each tap (row, column) of `_square` where it came from, without atomics."""
    parts = []
    for right, down in SQUARE:
        part, x, y = gradient(down + 1, right + 1), right * step, down * step
        padded = functional.pad(part, (max(x, 0), max(-x, 0), max(y, 0), max(-y, 0)))
        parts.append(padded.narrow(-1, max(-x, 0), part.shape[-1]).narrow(-2, max(-y, 0), part.shape[-2]))
    return terms.summed(parts)


class _Square(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, planes: Tensor, step: int) -> Tensor:
        context.step = step
        return _square(planes, step)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _returned(lambda j, i: gradient[..., j, i, :, :, :], context.step), None


class _Mean(torch.autograd.Function):  # type: ignore[misc]
    """Of each pixel's `_square`, by weights. No tensor ever has both a channel's axis and the taps'."""

    @staticmethod
    def forward(context: Any, values: Tensor, weights: Tensor, step: int) -> Tensor:
        taps, places = _square(values, step), [(j + 1, i + 1) for i, j in SQUARE]
        scale = 1 / (terms.summed([weights[:, j, i] for j, i in places]) + TINY)
        mean = (
            terms.summed([weights[:, j, i] * taps[:, :, j, i] for j, i in places]) + TINY * values
        ) * scale
        context.step = step
        context.save_for_backward(values, weights, scale, mean)
        return mean

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        values, weights, scale, mean = context.saved_tensors
        taps, scaled = _square(values, context.step), gradient * scale
        pairs = zip(taps, mean[:, :, None, None], scaled[:, :, None, None], strict=True)
        by_weight = terms.summed([(tap - centre) * part for tap, centre, part in pairs])
        return (
            _returned(lambda j, i: weights[:, j, i] * scaled, context.step) + TINY * scaled,
            by_weight,
            None,
        )


def _filtered(
    ops: Ops, moment: Moment, pixel: Pixel, steps: Sequence[int], filters: Tensor, taps: Sequence[Tap]
) -> list[Tensor]:
    """All signals and taps at once: axes are (channel, signal, tap row, tap column, crop, row, column)."""
    height, width = pixel.dark.shape[1:]
    filters = filters.contiguous().unflatten(0, (len(steps), len(taps), LANES))
    values = torch.stack([torch.cat([tap.color, tap.importance[None]]) for tap in taps], 1)
    first, second = torch.stack([tap.first for tap in taps]), torch.stack([tap.second for tap in taps])
    offsets = torch.arange(-1, 2, device=values.device)
    right, down = offsets[:, None, None, None], offsets[:, None, None, None, None]
    wide = pixel._replace(surface=pixel.surface._replace(normal=pixel.surface.normal[:, None, None]))
    for learned, step in zip(filters.unbind(), steps, strict=True):
        parameters = learned[:, :, None, None].unbind(1)
        line = torch.ones_like(parameters[0])  # the centre's
        for k, (i, j) in enumerate(LINES):
            line = torch.where((right * j == down * i) & ((right != 0) | (down != 0)), parameters[k], line)
        line, *sharpness = (
            part.repeat_interleave(2, -2).repeat_interleave(2, -1)[..., :height, :width]
            for part in (line, *parameters[len(LINES) :])
        )
        there = Surface(_square(pixel.surface.nearness, step), _square(pixel.surface.normal, step), None)
        apart = lighting.distances(ops, moment, wide, there, right, down, step)
        color, parts = values[:3].detach(), (values[3], first, second)
        own = Tap(color[:, :, None, None], *[part[:, None, None] for part in parts])
        tap = Tap(_square(color, step), *[_Square.apply(part, step) for part in parts])
        values = _Mean.apply(values, lighting.tap_weight(ops, pixel, line, sharpness, apart, own, tap), step)
    return list(values[:3].unbind(1))


def _shifted(planes: Tensor, offsets: Sequence[tuple[int, int]], reach: int) -> list[Tensor]:
    """With the border repeated."""
    padded, (height, width) = functional.pad(planes, (reach,) * 4, mode="replicate"), planes.shape[-2:]
    return [
        padded.narrow(-2, reach + down, height).narrow(-1, reach + right, width) for right, down in offsets
    ]


def _mirrored(ops: Ops, moment: Moment, planes: Tensor) -> list[Tensor]:
    taps = dict(zip(SQUARE, _shifted(planes, SQUARE, 1), strict=True))
    across, upright = picture.side(ops, moment.jitter_x) > 0, picture.side(ops, moment.jitter_y) > 0
    taps = {(i, j): torch.where(across, taps[i, j], taps[-i, j]) if i else taps[i, j] for i, j in SQUARE}
    return [torch.where(upright, taps[i, j], taps[i, -j]) if j else taps[i, j] for i, j in SQUARE]
