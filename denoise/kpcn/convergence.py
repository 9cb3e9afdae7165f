"""Takes a still picture on from where the filters leave it, to the unbiased mean of its samples.

Filters keep some blur however long they accumulate. So each pixel is drawn towards the plain mean, as far as
the gap between the two is wider than that mean's own noise explains: a James–Stein estimate.
"""

from typing import Any

from denoise import device
from denoise.baselines import Accumulate
from denoise.compiler import Static, func, kernel, ti
from denoise.frame import EMISSION, Frame, Planes, emitted, radiance
from denoise.image import Image, Pixels
from denoise.packing import vec2, vec4
from denoise.stages.guides import clamp
from denoise.stages.signals import BRIGHTEST, TINY, brightness, rgb

Plane: Any = ti.types.ndarray(ti.f32, 2)

# A few samples understate their variance, since the rare bright ones are yet to come.
_FEWEST, _HALF_TRUSTED = 16.0, 80.0  # samples
_UNSEEN_VARIANCE = 0.5  # of one sample, relative


class Convergence:
    """For the frames of one size that follow each other while nothing changes."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._mean, self._image = Accumulate(), Image(size)
        self._squares = device.array(ti.f32, size[::-1])  # the mean of each sample's squared brightness

    def reset(self) -> None:
        self._mean.reset()

    def __call__(self, frame: Frame, filtered: Image) -> Image:
        mean = self._mean(frame).pixels
        _add_square(frame.planes, mean, self._squares)
        _mix(filtered.pixels, mean, self._squares, self._image.pixels)
        return self._image


@kernel
def _add_square(planes: Planes, means: Pixels, squares: Plane) -> None:
    for y, x in squares:
        count = means[y, x][3]
        square = ti.min(brightness(emitted(planes, y, x) + radiance(planes, y, x)), BRIGHTEST) ** 2
        if count == 0.0:
            squares[y, x] = 0.0
        elif planes[EMISSION, y, x][3] != 0:
            squares[y, x] = square + ti.select(
                count > 1.0, (squares[y, x] - square) * (1.0 - 1.0 / count), 0.0
            )


@func
def _estimate(means: Static, squares: Static, y: ti.i32, x: ti.i32) -> vec2:
    """The mean's brightness, and the variance of that."""
    mean = means[y, x]
    value = ti.min(brightness(rgb(mean)), BRIGHTEST)
    variance = ti.max(squares[y, x] - value * value, 0.0) / ti.max(mean[3], 1.0)
    return vec2(value, variance)


@kernel
def _mix(filtered: Pixels, means: Pixels, squares: Plane, pixels: Pixels) -> None:
    for y, x in pixels:
        excess = 0.0  # of the squared gap over the variance, both relative, in the 3×3 pixels
        for k in range(9):
            row = clamp(y + k // 3 - 1, 0, pixels.shape[0] - 1)
            column = clamp(x + k % 3 - 1, 0, pixels.shape[1] - 1)
            value, variance = _estimate(means, squares, row, column)
            other = ti.min(brightness(rgb(filtered[row, column])), BRIGHTEST)
            scale = 1.0 / (ti.max(value, other) ** 2 + TINY)
            excess += ((value - other) ** 2 - variance) * scale / 9.0
        mean, smooth, count = rgb(means[y, x]), rgb(filtered[y, x]), ti.max(means[y, x][3], _FEWEST)
        unseen, square = _UNSEEN_VARIANCE / count, ti.min(brightness(smooth), BRIGHTEST) ** 2
        bias = ti.max(excess - unseen, 0.0) * square
        share = bias / (bias + unseen * square + _estimate(means, squares, y, x)[1] + TINY)
        share *= (count - _FEWEST) / (count + _HALF_TRUSTED - 2.0 * _FEWEST)
        if brightness(mean) * count >= BRIGHTEST:  # it holds a sample whose square was cut short
            share = 0.0
        pixels[y, x] = vec4(smooth * (1.0 - share) + mean * share, 0.0)
