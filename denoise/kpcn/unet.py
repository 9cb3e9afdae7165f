"""The U-Net's convolutions, as one kernel.

Each thread computes eight output channels of a short column of pixels, so a weight that it loads serves
several pixels and an activation several outputs. On CUDA all is in half precision, and one instruction does
two multiply-adds; elsewhere it is in single precision.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, evaluated, kernel, limit_registers, ti
from denoise.kpcn.lighting import FILTER_PRIOR
from denoise.kpcn.network import LANES, LARGEST_EXPONENT, LEAK, Layer
from denoise.kpcn.weights import Weights

Activations: Any = ti.types.ndarray(ndim=1)
"""Every tensor, in elements of `LANES` channels. Their type depends on the back end."""

_ROWS = {"cpu": 2}  # that a thread computes; otherwise 4
_LARGE = 200_000  # elements in a layer, from which CUDA has threads enough to give each twice the rows
_REGISTERS = {1: 80, 2: 128, 3: 128}  # by a stencil's side; with twice the rows, `_MOST_REGISTERS`
_MOST_REGISTERS = 168
_PARTIAL_SUMS = {"cuda": 2, "cpu": 8}  # of each output: what one instruction adds; otherwise 1
_OUTPUTS = 4  # in one element of weights, each with `LANES` inputs
_TALLEST = 16  # twice the most rows, which a strided layer reads
_RECTIFIED, _ADDED, _EXPONENTIAL = range(3)


class Place(NamedTuple):
    """Where a tensor lies among the `Activations`. It has a border of zeros, which no layer writes."""

    origin: ti.i32
    pitch: ti.i32  # from a row to the next
    plane: ti.i32  # from a group of channels to the next


class _Shape(NamedTuple):
    threads: ti.i32
    height: ti.i32  # of the target
    width: ti.i32
    inputs: ti.i32  # groups of channels
    outputs: ti.i32
    up: ti.i32  # 1 for a transposed layer
    ending: ti.i32
    first_weight: ti.i32


class UNet:
    """For images of one size. Write the input to `places[CONTEXT]`, `run`, and read the context there."""

    def __init__(self, weights: Weights, size: tuple[int, int]) -> None:
        architecture, backend = weights.architecture, device.start()
        self._partial = _PARTIAL_SUMS.get(backend, 1)
        self.precision = ti.f16 if backend == "cuda" else ti.f32
        self.places: dict[str, Place] = {}
        extents, length = {}, 0
        for name, tensor in architecture.tensors.items():
            height, width = extents[name] = [-(-side >> tensor.level) for side in size[::-1]]
            pitch = _rounded(width + 2, LANES)
            self.places[name] = Place(length + pitch + LANES, pitch, pitch * (_rounded(height, _TALLEST) + 2))
            length += self.places[name].plane * tensor.channels // LANES
        self.activations = device.array(ti.types.vector(LANES, self.precision), length + 2 * LANES)

        self._launches, packed, count = [], [], 0
        for layer in architecture.layers:
            (height, width), up = extents[layer.target], int(layer.kind == "up")
            groups = [architecture.tensors[name].channels // LANES for name in (layer.source, layer.target)]
            rows = _ROWS.get(backend, 4) << (
                backend == "cuda" and layer.side == 3 and height * width >= _LARGE
            )
            threads = _rounded(width, 32) * groups[1] * (-(-height // (rows << up)) << up)
            ending = {"up": _ADDED, "exponential": _EXPONENTIAL}.get(layer.kind, _RECTIFIED)
            shape = _Shape(threads, height, width, groups[0], groups[1], up, ending, count)
            self._launches.append(
                (layer.side, rows, shape, self.places[layer.source], self.places[layer.target])
            )
            packed.append(_packed(weights, layer))
            count += len(packed[-1])
        self._weights = device.array(ti.types.vector(_OUTPUTS * LANES, self.precision), count)
        device.overwrite(self._weights, np.concatenate(packed, dtype="f2" if backend == "cuda" else "f4"))

    def run(self) -> None:
        for side, rows, shape, source, target in self._launches:
            _convolve(
                self._weights,
                self.precision,
                side,
                rows,
                self._partial,
                shape,
                source,
                target,
                self.activations,
            )


def channels_at(activations: DeviceArray, place: Place, first: Any, groups: int, y: Any, x: Any) -> list[Any]:
    """In a kernel: the floats of `groups` groups of channels, from the `first` on."""
    at = evaluated(place.origin + first * place.plane + y * place.pitch + x)
    elements = [evaluated(activations[at + group * place.plane]) for group in range(groups)]
    return [evaluated(ti.cast(element[lane], ti.f32)) for element in elements for lane in range(LANES)]


def store_channels(
    values: list[Any], precision: Any, place: Place, y: Any, x: Any, activations: DeviceArray
) -> None:
    for group in range(len(values) // LANES):
        element = [ti.cast(value, precision) for value in values[LANES * group : LANES * (group + 1)]]
        activations[place.origin + group * place.plane + y * place.pitch + x] = ti.Vector(element)


def _rounded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _packed(weights: Weights, layer: Layer) -> NDArray[np.float32]:
    """For each phase and group of outputs: its biases, then two elements for each group of inputs and tap."""
    matrix, bias = (weights.values[f"{layer.name}.{part}"] for part in ("weight", "bias"))
    groups, bias = len(matrix) // LANES, bias.reshape(-1, 1, LANES)
    if layer.kind == "exponential":
        bias = bias + np.array(FILTER_PRIOR, np.float32)
    taps = matrix.reshape(groups, LANES, layer.side, layer.side, -1, LANES).transpose(0, 4, 3, 2, 1, 5)
    elements = np.concatenate([np.tile(bias, _OUTPUTS), taps.reshape(groups, -1, _OUTPUTS * LANES)], axis=1)
    return elements.reshape(-1, _OUTPUTS * LANES)


def _added(sums: Any, inputs: Any, weights: Any, output: int, partial: int) -> Any:
    for first in range(0, LANES, partial):
        lanes = range(first, first + partial)
        factors = evaluated(ti.Vector([weights[LANES * output + k] for k in lanes]))
        sums = evaluated(ti.Vector([inputs[k] for k in lanes])) * factors + sums
    return sums


@kernel
def _convolve(
    weights: Activations,
    precision: Static,
    side: Static,
    rows: Static,
    partial: Static,
    shape: _Shape,
    source: Place,
    target: Place,
    activations: Activations,
) -> None:
    # A warp takes 32 columns, and the next warps their other outputs, which share its inputs in the cache.
    limit_registers(ti.static(_MOST_REGISTERS if rows > 4 else _REGISTERS[side]))
    for thread in range(shape.threads):
        warp, outputs, blocks = ti.u32(thread >> 5), ti.u32(shape.outputs), ti.u32(shape.width + 31 >> 5)
        block = warp // outputs
        band = block // blocks
        group, x = ti.i32(warp - block * outputs), ti.i32(block - band * blocks) * 32 + (thread & 31)
        top, phase_y = (ti.i32(band) >> shape.up) * rows, ti.i32(band) & shape.up
        if x < shape.width:
            stride, margin = ti.static(2 - side % 2, (side - 1) // 2)
            corner = (
                source.origin + (top * stride - margin) * source.pitch + (x >> shape.up) * stride - margin
            )
            unit = (2 * phase_y + (x & shape.up)) * shape.outputs + group
            first = shape.first_weight + unit * (1 + 2 * shape.inputs * side * side)
            sums = [
                [ti.Vector.zero(precision, partial) for _ in ti.static(range(LANES))]
                for _ in ti.static(range(rows))
            ]
            weight = first + 1
            for plane in range(shape.inputs):
                for dx in range(side):
                    at = corner + plane * source.plane + dx
                    # A column of inputs serves every row of the stencil.
                    column = [
                        activations[at + k * source.pitch]
                        for k in ti.static(range((rows - 1) * stride + side))
                    ]
                    for dy in ti.static(range(side)):
                        for half in ti.static(range(LANES // _OUTPUTS)):
                            factors = weights[weight + 2 * dy + half]
                            for row, k in ti.static(ti.ndrange(rows, _OUTPUTS)):
                                sums[row][_OUTPUTS * half + k] = _added(
                                    sums[row][_OUTPUTS * half + k],
                                    column[row * stride + dy],
                                    factors,
                                    k,
                                    partial,
                                )
                    weight += 2 * side
            biases, places = weights[first], target.origin + group * target.plane + phase_y * target.pitch + x
            # Loaded together, before any store makes them wait for each other.
            skips = [ti.Vector.zero(precision, LANES) for _ in ti.static(range(rows))]
            if shape.ending == _ADDED:
                for row in ti.static(range(rows)):
                    skips[row] = activations[places + (top + row << shape.up) * target.pitch]
            for row in ti.static(range(rows)):
                y = (top + row << shape.up) + phase_y
                if y < shape.height:
                    at = places + (y - phase_y) * target.pitch
                    result = ti.Vector([sums[row][k].sum() + biases[k] for k in ti.static(range(LANES))])
                    result += skips[row]
                    if shape.ending == _EXPONENTIAL:
                        bounded = ti.min(ti.max(ti.cast(result, ti.f32), -LARGEST_EXPONENT), LARGEST_EXPONENT)
                        result = ti.cast(ti.exp(bounded), precision)
                    else:
                        result = ti.max(result, result * ti.cast(LEAK, precision))
                    activations[at] = result
