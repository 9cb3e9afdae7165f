"""The picture that converges while nothing moves, and the denoisers' error against it."""

import math
import time
from collections.abc import Sequence

import numpy as np

from denoise import catalog, metrics
from denoise.compiler import func, kernel, ti
from denoise.frame import Frame
from denoise.image import Image, Pixels
from denoise.packing import vec4

REFERENCE = "accumulate"
LEAST_FRAMES = 16  # fewer say more about the reference's noise than about the denoiser
SCORE_SECONDS = 0.5  # between scores, which wait for the device
SCORED_ROWS = 180


class Reference:
    def __init__(self) -> None:
        self.frames = 0
        """How many it holds."""
        self.scores: list[float] = []
        """The PSNR of each image that it was last given, once it holds enough frames."""
        self._mean = catalog.create(REFERENCE)
        self._scored, self._exposure = -math.inf, 0.0
        self._error: Image | None = None

    def restart(self) -> None:
        self.frames, self.scores = 0, []
        self._mean.reset()

    def add(self, frame: Frame, images: Sequence[Image]) -> None:
        """`images` are what the denoisers made of `frame`."""
        self._mean(frame)
        self.frames += 1
        due = len(images) != len(self.scores) or time.monotonic() > self._scored + SCORE_SECONDS
        if self.frames >= LEAST_FRAMES and due:
            stride = max(1, frame.size[1] // SCORED_ROWS)
            true, *found = (
                np.ascontiguousarray(one.to_numpy()[::stride, ::stride])
                for one in (self._mean.image, *images)
            )
            self.scores, self._exposure = [metrics.psnr(one, true) for one in found], metrics.exposure(true)
            self._scored = time.monotonic()

    def error(self, image: Image) -> Image:
        """The difference that PSNR is taken of, in 8-bit levels; 0 until there are scores."""
        if self._error is None or self._error.size != image.size:
            self._error = Image(image.size)
        true = self._mean.image if self.scores else image
        _difference(image.pixels, true.pixels, self._exposure, self._error.pixels)
        return self._error


@func
def _encoded(exposed: vec4) -> vec4:
    """As `metrics.encode`. The floor is under a hundredth of a level, and spares the GPU a power of 0."""
    return ti.max(exposed / (1.0 + exposed), 1e-10) ** (1 / 2.2)


@kernel
def _difference(image: Pixels, true: Pixels, exposure: ti.f32, out: Pixels) -> None:
    for y, x in out:
        gap = _encoded(image[y, x] * exposure) - _encoded(true[y, x] * exposure)
        out[y, x] = vec4(255.0 * ti.sqrt((gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2]) / 3.0))
