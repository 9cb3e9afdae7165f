"""A linear RGB image on the device: what a denoiser returns."""

from typing import Any

import numpy as np

from denoise import device
from denoise.compiler import DeviceArray, kernel, ti
from denoise.errors import UsageError
from denoise.packing import sanitized, vec4
from denoise.transfer import Readable

Pixels: Any = ti.types.ndarray(ti.math.vec4, 2)
"""`Image.pixels`, indexed [row, column]: red, green, blue, and a word that is the writer's own."""


class Image(Readable):
    """`to_numpy()` and `to_torch()` give (height, width, 3) float32 linear radiance."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size  # width, height
        self.shape = (size[1], size[0], 3)
        self.pixels: DeviceArray = device.array(vec4, (size[1], size[0]))

    @classmethod
    def from_numpy(cls, values: Any) -> "Image":
        """An image of (height, width, 3) values. Those that are negative or not finite become 0."""
        shape = np.shape(values)
        if len(shape) != 3 or 0 in shape:
            raise UsageError(f"An image has the shape (height, width, 3), not {shape}.")
        image = cls((shape[1], shape[0]))
        image.write(values)
        return image

    def write(self, values: Any) -> None:
        """Overwrites the image with a NumPy array or a PyTorch tensor of its shape."""
        if tuple(np.shape(values)) != self.shape:
            raise UsageError(f"Expected an image of the shape {self.shape}, not {tuple(np.shape(values))}.")
        if hasattr(values, "detach"):
            _pack(values.detach().float().contiguous().view(-1), self.pixels)
        else:
            _pack(np.require(values, np.float32, ["C", "W"]).ravel(), self.pixels)

    def unpack_into(self, words: Any) -> None:
        _unpack(self.pixels, words)


@kernel
def _pack(values: device.Floats, pixels: Pixels) -> None:
    for y, x in pixels:
        at = 3 * (y * pixels.shape[1] + x)
        pixels[y, x] = vec4(sanitized(values[at]), sanitized(values[at + 1]), sanitized(values[at + 2]), 0.0)


@kernel
def _unpack(pixels: Pixels, words: device.Integers) -> None:
    for y, x in pixels:
        pixel, at = pixels[y, x], 3 * (y * pixels.shape[1] + x)
        for c in ti.static(range(3)):
            words[at + c] = ti.bit_cast(pixel[c], ti.i32)
