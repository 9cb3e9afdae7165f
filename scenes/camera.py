"""Pinhole and orthographic cameras."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from scenes import checks, transforms
from scenes.checks import Doubles, finite, number, positive
from scenes.errors import SceneError

DEFAULT_FOV_Y = math.radians(40)
WIDEST_FOV_Y = math.radians(179)


@dataclass(frozen=True, eq=False)
class Camera:
    """A view down -Z, with +Y up. The image's height is fixed and its width follows the aspect ratio."""

    world_from_camera: Doubles = field(default_factory=lambda: np.eye(4), repr=False)
    """(4, 4). Scale, shear and mirroring are removed; the direction of view is kept."""
    fov_y: float = DEFAULT_FOV_Y
    """Vertical field of view, in radians."""
    _: KW_ONLY
    half_height: float | None = None
    """Metres from the middle of the image to its top. Giving it makes the camera orthographic."""
    shift: tuple[float, float] = (0.0, 0.0)
    """The principal point, right of and below the middle of the image, in image heights."""
    pixel_aspect: float = 1.0
    """fx / fy."""
    near: float = 0.0
    """View depth, in metres, before which nothing is seen."""
    name: str = ""

    def __post_init__(self) -> None:
        values = {
            "world_from_camera": self._rigid(self.world_from_camera),
            "fov_y": positive("fov_y (radians)", self.fov_y, WIDEST_FOV_Y),
            "half_height": None if self.half_height is None else positive("half_height", self.half_height),
            "shift": tuple(finite("shift", self.shift, (2,), np.float64).tolist()),
            "pixel_aspect": positive("pixel_aspect", self.pixel_aspect),
            "near": number("near", self.near, 0),
        }
        checks.settle(self, values)

    @classmethod
    def look_at(
        cls,
        eye: ArrayLike,
        target: ArrayLike,
        up: ArrayLike = (0, 1, 0),
        fov_y: float = DEFAULT_FOV_Y,
        **fields: Any,
    ) -> Self:
        """A camera at `eye` with `target` in the middle of its view."""
        given = {"eye": eye, "target": target, "up": up}
        points = (finite(name, point, (3,), np.float64) for name, point in given.items())
        return cls(transforms.look_at(*points), fov_y, **fields)

    @classmethod
    def from_intrinsics(
        cls,
        world_from_camera: ArrayLike,
        fx: float,
        fy: float,
        cx: float,
        cy: float,
        size: tuple[int, int],
        **fields: Any,
    ) -> Self:
        """The pinhole camera whose `intrinsics(size)` are these, in pixels."""
        width, height = (positive("size", side) for side in size)
        return cls(
            np.asarray(world_from_camera),
            2 * math.atan(height / 2 / positive("fy", fy)),
            shift=((number("cx", cx) - width / 2) / height, (number("cy", cy) - height / 2) / height),
            pixel_aspect=positive("fx", fx) / fy,
            **fields,
        )

    @property
    def orthographic(self) -> bool:
        return self.half_height is not None

    def intrinsics(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """(fx, fy, cx, cy) in pixels, for an image of `size` (width, height).

        A point in camera space lands on u = cx + fx x / -z, v = cy - fy y / -z; an orthographic camera
        does not divide. Pixel (0, 0), at the top left, covers [0, 1) x [0, 1).
        """
        width, height = size
        fy = height / 2 / (self.half_height or math.tan(self.fov_y / 2))
        right, down = self.shift
        return fy * self.pixel_aspect, fy, width / 2 + right * height, height / 2 + down * height

    def moved(self, world_from_camera: ArrayLike) -> Self:
        """The same lens in another place."""
        camera = object.__new__(type(self))  # in every frame of a move, so the lens is not checked again
        checks.settle(camera, vars(self) | {"world_from_camera": self._rigid(world_from_camera)})
        return camera

    def _rigid(self, given: ArrayLike) -> Doubles:
        """In plain numbers, which for one matrix are ten times as fast as arrays."""
        rows = checks.shaped("world_from_camera", given, (4, 4)).tolist()
        if not sum(map(abs, chain(*rows))) <= checks.LARGEST_FLOAT:
            finite("world_from_camera", given, (4, 4), np.float64)
        _, up, back, eye = zip(*rows[:3], strict=True)
        if not any(back):
            raise SceneError(f"camera {self.name!r} is scaled to nothing; give it a scale other than 0")
        back = _unit(back)
        right = _cross(_unit(up), back)
        if math.hypot(*right) <= transforms.PARALLEL:
            right = transforms.look_at(back, (0, 0, 0), back)[:3, 0].tolist()
        right = _unit(right)
        matrix = np.array([*zip(right, _cross(back, right), back, eye, strict=True), (0.0, 0.0, 0.0, 1.0)])
        matrix.flags.writeable = False
        return matrix


def _unit(vector: Sequence[float]) -> tuple[float, ...]:
    x, y, z = vector
    length = math.hypot(x, y, z) or 1
    return x / length, y / length, z / length


def _cross(a: Sequence[float], b: Sequence[float]) -> tuple[float, ...]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
