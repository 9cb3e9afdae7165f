"""The contract between a renderer and a denoiser: one frame of noisy signals and noise-free guides."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, ti

Planes: Any = ti.types.ndarray(ti.math.uvec4, 3)
"""`Frame.planes`, indexed [plane, row, column]."""

# The four words of each plane. A colour takes two (`pack_color`); a normal one (`pack_direction`, or 0).
SURFACE = 0  # depth, normal, object_id, roughness
MOTION = 1  # motion U, motion V, previous_depth, hit_distance
ALBEDO = 2  # albedo, specular_albedo
DIFFUSE = 3  # direct_diffuse, indirect_diffuse
SPECULAR = 4  # direct_specular, indirect_specular
EMISSION = 5  # emission as three floats, samples as an integer
FIRST_SURFACE = 6  # of the first hit: depth, normal, object_id, coverage
FIRST_MOTION = 7  # of the first hit: motion U, motion V


@dataclass(frozen=True, eq=False)
class View:
    """A camera as a frame sees it: down -Z, with u = cx + fx·x/-z and v = cy - fy·y/-z in pixels.

    An orthographic view leaves out the division. Pixel (0, 0) covers [0, 1)².
    """

    world_from_camera: NDArray[np.float64]  # (4, 4), rigid
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy
    orthographic: bool = False


class Frame:
    """Channels on the device, and what is known of the frame as a whole."""

    def __init__(self, size: tuple[int, int], first_hit: bool = False) -> None:
        self.size = size  # width, height
        self.has_first_hit = first_hit
        count = (FIRST_MOTION if first_hit else EMISSION) + 1
        self.planes: DeviceArray = device.array(ti.math.uvec4, (count, size[1], size[0]))
        self.index = 0
        self.view: View | None = None
        self.previous_view: View | None = None
        self.jitter = (0.0, 0.0)  # where rays cross their pixel, from its centre; right and down
        self.pre_exposure = 1.0  # brings the scene to about mid grey; the channels are not scaled by it
        self.cut = True  # nothing carries over from the frame before
