"""The two denoisers that filter nothing: `none` and `accumulate`."""

from denoise.compiler import Static, func, kernel, ti
from denoise.denoiser import Denoiser
from denoise.frame import EMISSION, SURFACE, Frame, Planes, emitted, radiance
from denoise.image import Image, Pixels
from denoise.packing import vec3, vec4

_OTHER_OBJECT = 1e-3  # so that another object's samples count only where a hole's own object has none


class Raw(Denoiser):
    """The noisy image. A hole takes the mean of its four neighbours, those on its own object first."""

    name = "none"
    requires = frozenset({"noisy", "samples", "object_id"})

    def denoise(self, frame: Frame, cut: bool) -> Image:
        _add_frame(frame.planes, 1, self.image.pixels)
        return self.image


class Accumulate(Raw):
    """The running mean, which converges to the reference. It starts again when the view or scene changes.

    A frame without cameras cannot tell, so there only a cut starts it again.
    """

    name = "accumulate"

    def denoise(self, frame: Frame, cut: bool) -> Image:
        moved = frame.view is not None and not frame.still
        _add_frame(frame.planes, int(cut or moved), self.image.pixels)
        return self.image


@func
def _filled(planes: Static, y: ti.i32, x: ti.i32) -> vec3:
    total, weights = vec3(0.0), 0.0
    for k in range(4):
        step = (k & 2) - 1
        row, column = y + step * (k & 1), x + step * (~k & 1)
        if (0 <= row < planes.shape[1]) and (0 <= column < planes.shape[2]):
            surface = planes[SURFACE, row, column]
            if (planes[EMISSION, row, column][3] != 0) & (surface[0] != 0):
                weight = ti.select(surface[2] == planes[SURFACE, y, x][2], 1.0, _OTHER_OBJECT)
                total += weight * radiance(planes, row, column)
                weights += weight
    return total / ti.max(weights, _OTHER_OBJECT)


@kernel
def _add_frame(planes: Planes, restart: ti.i32, pixels: Pixels) -> None:
    """The spare word counts frames with a sample. A filled hole only stands in until the first of them."""
    for y, x in pixels:
        mean = vec4(0.0)
        if restart == 0:
            mean = pixels[y, x]
        color, count = vec3(mean[0], mean[1], mean[2]), mean[3]
        if planes[EMISSION, y, x][3] != 0:
            count += 1.0
            color = color * (1.0 - 1.0 / count) + (emitted(planes, y, x) + radiance(planes, y, x)) / count
        elif count == 0.0:
            color = emitted(planes, y, x)
            if planes[SURFACE, y, x][0] != 0:
                color += _filled(planes, y, x)
        pixels[y, x] = vec4(color, count)
