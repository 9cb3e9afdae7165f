"""The description of the network, which inference and training both follow. Needs no Taichi or PyTorch.

A U-Net gives each pixel a context. Four small perceptrons, the heads, work at full resolution: `embed` turns
a pixel's features into the U-Net's input, and `blend`, `compose` and `resolve` turn its context into weights.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

LANES = 8
"""Channels come in groups of this many: one 16-byte load in half precision."""
LEAK = 0.1
"""The slope of the rectifier below zero."""
LARGEST_EXPONENT = 9.0
"""Of an output that is exponentiated. Its result, and one over it, fit half precision."""

CONTEXT, FILTERS = "skip0", "filters"
"""The U-Net's input, which it turns into the context in place, and its parameters for the spatial passes."""


@dataclass(frozen=True)
class Tensor:
    level: int  # it has one element for each square of 2**level pixels a side
    channels: int


@dataclass(frozen=True)
class Layer:
    """A convolution. Its matrix has rows (phase down, phase across, output) and columns (y, x, input)."""

    name: str
    source: str
    target: str
    kind: Literal["same", "down", "up", "exponential"]
    """3×3; 2×2 with stride 2; 2×2 transposed and added to the target; 1×1. Only the last is not rectified."""

    @property
    def side(self) -> int:
        """Of the square of inputs that one output reads."""
        return {"same": 3, "down": 2}.get(self.kind, 1)

    @property
    def phases(self) -> int:
        return 4 if self.kind == "up" else 1


@dataclass(frozen=True)
class Architecture:
    name: str
    signals: int  # filtered apart: 3, or 1 for their sum
    steps: tuple[int, ...]  # between taps, in each spatial pass
    widths: tuple[int, ...]  # channels at full, half, quarter... resolution
    compose: tuple[int, ...]  # hidden widths of that head
    resolve: tuple[int, ...]

    @cached_property
    def heads(self) -> dict[str, tuple[int, ...]]:
        """Each head's widths, from its input to its output."""
        context, signals = self.widths[0], self.signals
        return {
            "embed": (6 * signals + 2 * min(signals, 2) + 23, context),
            "blend": (context, 6 * signals),
            "compose": (context + 4 * signals, *self.compose, 3 * signals),
            "resolve": (context + 32, *self.resolve, 23),
        }

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """In order."""
        levels, last = range(1, len(self.widths)), len(self.widths) - 1
        found = []
        for k in levels:
            found.append(Layer(f"down{k}", f"skip{k - 1}", f"work{k}", "down"))
            found.append(Layer(f"encode{k}", f"work{k}", f"skip{k}", "same"))
        for k in reversed(levels):
            if k < last:
                found.append(Layer(f"decode{k}", f"skip{k}", f"work{k}", "same"))
            found.append(Layer(f"up{k}", f"work{k}" if k < last else f"skip{k}", f"skip{k - 1}", "up"))
        return (*found, Layer(FILTERS, "work1", FILTERS, "exponential"))

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        found = {
            f"{kind}{level}": Tensor(level, width)
            for level, width in enumerate(self.widths)
            for kind in ("skip", "work")[: level + 1]
        }
        return found | {FILTERS: Tensor(1, LANES * self.signals * len(self.steps))}

    @cached_property
    def matrices(self) -> dict[str, tuple[int, int]]:
        """The rows and columns of each `NAME.weight`. `NAME.bias` has a value for each row."""
        found = {
            f"{name}{k}": (outputs, inputs)
            for name, widths in self.heads.items()
            for k, (inputs, outputs) in enumerate(pairwise(widths))
        }
        for layer in self.layers:
            source, target = self.tensors[layer.source], self.tensors[layer.target]
            found[layer.name] = layer.phases * target.channels, layer.side**2 * source.channels
        return found

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of every parameter, by name."""
        weights = {f"{name}.weight": shape for name, shape in self.matrices.items()}
        return weights | {f"{name}.bias": shape[:1] for name, shape in self.matrices.items()}

    @property
    def parameters(self) -> int:
        return sum(rows * (columns + 1) for rows, columns in self.matrices.values())

    @property
    def multiply_adds(self) -> float:
        """For each pixel of the image, in the U-Net and the heads. The filters' own are not counted."""
        pixels = {layer.name: layer.phases * 4 ** self.tensors[layer.target].level for layer in self.layers}
        return sum(rows * columns / pixels.get(name, 1) for name, (rows, columns) in self.matrices.items())


ARCHITECTURES = {
    one.name: one
    for one in (
        Architecture("fast", 1, (1, 3, 7, 17), (16, 24, 32, 48), (8,), (24,)),
        Architecture("balanced", 3, (1, 3, 7, 17), (24, 32, 48, 64, 64), (16,), (32, 24)),
    )
}
