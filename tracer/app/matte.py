"""Cuts the scene out of its environment, without changing the light that the environment gives."""

import copy

from denoise.channels import DIFFUSE, EMISSION, FIRST_SURFACE, SPECULAR
from denoise.compiler import kernel, ti
from denoise.denoiser import Denoiser
from denoise.frame import Frame, Planes
from denoise.image import Image
from denoise.packing import as_float, uvec4


class Matte(Denoiser):
    """Returns the denoised image over black, and leaves its alpha in `coverage`.

    A second denoiser of the same kind is given coverage as if it were emitted light, so that the alpha is
    anti-aliased exactly as the colour is.
    """

    def __init__(self, for_color: Denoiser, for_coverage: Denoiser) -> None:
        super().__init__(for_color.settings)
        self.name, self.requires = for_color.name, for_color.requires | {"first_hit"}
        self._for_color, self._for_coverage = for_color, for_coverage

    def allocate(self, size: tuple[int, int]) -> None:
        self._planes = Frame(size, first_hit=True).planes

    def denoise(self, frame: Frame, cut: bool) -> Image:
        altered = copy.copy(frame)
        altered.planes, altered.cut = self._planes, cut
        _cut_out(frame.planes, 0, self._planes)
        image = self._for_color(altered)
        _cut_out(frame.planes, 1, self._planes)
        altered.pre_exposure = 1.0
        self.coverage = self._for_coverage(altered)
        return image


@kernel
def _cut_out(source: Planes, as_coverage: ti.i32, target: Planes) -> None:
    for plane, y, x in source:
        record, coverage = source[plane, y, x], source[FIRST_SURFACE, y, x][3]
        if plane == EMISSION:
            if as_coverage != 0 or as_float(coverage) == 0.0:
                record = uvec4(coverage, coverage, coverage, record[3])
        elif as_coverage != 0 and (plane == DIFFUSE or plane == SPECULAR):
            record = uvec4(0)
        target[plane, y, x] = record
