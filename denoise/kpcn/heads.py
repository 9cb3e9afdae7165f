"""The full-resolution perceptrons, within a kernel.

Their weights become constants in the code, since loading each would take longer than using it.
"""

from typing import Any

from denoise.compiler import evaluated, ti, weighted_sum
from denoise.kpcn.network import LEAK
from denoise.kpcn.weights import Weights


def run(weights: Weights, precision: Any, name: str, values: list[Any]) -> list[Any]:
    """Floats in and out. In half precision one instruction does two multiply-adds."""
    values = [evaluated(ti.cast(value, precision)) for value in values]
    for k in range(len(weights.architecture.heads[name]) - 1):
        if k:
            values = [evaluated(ti.max(value, value * ti.cast(LEAK, precision))) for value in values]
        matrix, biases = (weights.values[f"{name}{k}.{part}"].tolist() for part in ("weight", "bias"))
        values = (_paired if precision == ti.f16 else _single)(matrix, biases, values)
    return [evaluated(ti.cast(value, ti.f32)) for value in values]


def _single(matrix: list[list[float]], biases: list[float], values: list[Any]) -> list[Any]:
    return [weighted_sum(bias, row, values) for row, bias in zip(matrix, biases, strict=True)]


def _paired(matrix: list[list[float]], biases: list[float], values: list[Any]) -> list[Any]:
    """Each output is the sum of two halves: one for the even inputs, one for the odd."""
    padded, outputs = [*values, ti.cast(0.0, ti.f16)], []
    inputs = [evaluated(ti.Vector(padded[k : k + 2])) for k in range(0, len(values), 2)]
    for row, bias in zip(matrix, biases, strict=True):
        halves = weighted_sum((bias, 0.0), list(zip(row[::2], [*row[1::2], 0.0], strict=False)), inputs)
        outputs.append(evaluated(halves[0] + halves[1]))
    return outputs
