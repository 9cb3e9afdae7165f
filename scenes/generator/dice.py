"""Random choices, in the forms that the generator needs."""

import colorsys
import math
from collections.abc import Mapping, Sequence

import numpy as np

from scenes.checks import Doubles

_DYES = {0.0: 4, 0.12: 2, 0.33: 2, 0.47: 1, 0.61: 3, 0.8: 0.6}  # hues, by how common they are


class Dice:
    """One stream of random numbers. `arrays` gives many at once."""

    def __init__(self, *seed: int) -> None:
        self.arrays = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.arrays.random()

    def scale(self, low: float, high: float) -> float:
        """Evenly spread in its logarithm."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def count(self, least: int, most: int) -> int:
        """Both ends are included."""
        return int(self.arrays.integers(least, most + 1))

    def chance(self, probability: float) -> bool:
        return self.arrays.random() < probability

    def angle(self) -> float:
        return self.between(0, math.tau)

    def pick[Item](self, items: Sequence[Item]) -> Item:
        return items[self.count(0, len(items) - 1)]

    def weighted[Item](self, weights: Mapping[Item, float]) -> Item:
        ends = np.cumsum(list(weights.values()))
        return list(weights)[int(ends.searchsorted(self.between(0, ends[-1])))]

    def paint(self, darkest: float = 0.25, lightest: float = 0.92, vivid: float = 0.15) -> Doubles:
        """An sRGB colour: a warm or greyish one or, with the chance `vivid`, a saturated one."""
        if self.chance(vivid):
            hue = self.weighted(_DYES) + self.between(-0.07, 0.07)
            hue = hue % 1
            saturation = self.between(0.4, 0.92)
        elif self.chance(0.7):
            hue, saturation = self.between(0.04, 0.14), self.between(0.03, 0.35)
        else:
            hue, saturation = self.between(0, 1), self.between(0, 0.25)
        return np.array(colorsys.hsv_to_rgb(hue, saturation, self.between(darkest, lightest)))

    def glow(self, vivid: float = 0.025) -> Doubles:
        """The linear colour of a lamp, at most 1: from a filament's to a cold white, or else saturated."""
        if self.chance(vivid):
            return np.array(colorsys.hsv_to_rgb(self.between(0, 1), self.between(0.6, 1), 1))
        color = np.exp(self.between(-0.35, 0.8) * np.array([0, -0.45, -1.1]))
        return np.asarray(color / color.max())
