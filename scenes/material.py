"""Surfaces: glTF's metallic-roughness model, with its textures."""

# ruff: noqa: RUF009 (`checked` returns a `dataclasses.field`)

import math
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from scenes import checks, limits
from scenes.checks import Color, Floats, choice, color, instance, number, positive
from scenes.editable import Editable, checked
from scenes.errors import SceneError, within

Wrap = Literal["repeat", "clamp", "mirror"]
AlphaMode = Literal["opaque", "mask", "blend"]


@dataclass(frozen=True, eq=False)
class Image:
    """Eight-bit pixels as a file stores them: sRGB in a colour slot, linear in any other.

    `pixels` is (H, W, 4), with row 0 at the top. (H, W, 3) is accepted and made opaque.
    """

    pixels: NDArray[np.uint8] = field(repr=False)
    name: str = ""

    def __post_init__(self) -> None:
        with within(f"image {self.name!r}"):
            pixels = checks.shaped("pixels", self.pixels, (None, None, None))
            if pixels.dtype != np.uint8 or pixels.shape[2] not in (3, 4) or not pixels.size:
                raise SceneError(f"pixels must be uint8 RGB or RGBA, not {pixels.dtype} {pixels.shape}")
            limits.IMAGE_SIDE.check(max(pixels.shape[:2]))
        if pixels.shape[2] == 3:
            pixels = np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=255)
        checks.settle(self, {"pixels": checks.frozen(pixels, np.uint8)})


@dataclass(frozen=True, eq=False)
class Texture:
    """An image and how to look it up. UV (0, 0) is its top left corner.

    `transform` is the (2, 3) matrix `uv_from_uv`; `wrap` is for u and for v.
    """

    image: Image
    uv_set: int = 0
    transform: Floats = field(default_factory=lambda: np.eye(2, 3, dtype=np.float32), repr=False)
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    nearest: bool = False

    def __post_init__(self) -> None:
        instance("a texture's image", self.image, Image)
        if len(self.wrap) != 2:
            raise SceneError(f"wrap must be a pair, for u and for v, not {self.wrap!r}")
        values = {
            "uv_set": choice("uv_set", self.uv_set, (0, 1)),
            "transform": checks.finite("a texture's transform", self.transform, (2, 3), np.float32),
            "wrap": tuple(choice("wrap", mode, get_args(Wrap)) for mode in self.wrap),
            "nearest": choice("nearest", self.nearest, (False, True)),
        }
        checks.settle(self, values)


def _slot() -> Any:
    return checked(None, instance, Texture, optional=True)


@dataclass(eq=False)
class Material(Editable):
    """A surface. Colours are linear Rec. 709, and a texture multiplies its factor.

    `specular` 0 on a non-metal is Lambert. Under a roughness of 0.045, `metallic` 1 is a mirror and
    `transmission` 1 is clear glass.
    """

    name: str = checked("", instance, str)
    base_color: Color = checked((0.8, 0.8, 0.8), color, 1)
    alpha: float = checked(1.0, number, 0, 1)
    metallic: float = checked(0.0, number, 0, 1)
    roughness: float = checked(0.5, number, 0, 1)
    """Perceptual: GGX's alpha is its square."""
    emission: Color = checked((0.0, 0.0, 0.0), color)
    """Radiance. A single-sided surface emits from its front only."""
    specular: float = checked(1.0, number, 0, 1)
    specular_color: Color = checked((1.0, 1.0, 1.0), color)
    ior: float = checked(1.5, number, 1)
    transmission: float = checked(0.0, number, 0, 1)
    solid: bool = checked(False, choice, (False, True))
    """Whether the mesh bounds a volume that refracts and absorbs, or is a thin wall."""
    attenuation_color: Color = checked((1.0, 1.0, 1.0), color, 1)
    """What is left of white light after `attenuation_distance` metres inside a solid."""
    attenuation_distance: float = checked(math.inf, positive, math.inf)
    clearcoat: float = checked(0.0, number, 0, 1)
    clearcoat_roughness: float = checked(0.0, number, 0, 1)
    normal_scale: float = checked(1.0, number)
    clearcoat_normal_scale: float = checked(1.0, number)
    alpha_mode: AlphaMode = checked("opaque", choice, get_args(AlphaMode))
    alpha_cutoff: float = checked(0.5, number, 0)
    double_sided: bool = checked(True, choice, (False, True))

    base_color_texture: Texture | None = _slot()
    """sRGB colour in RGB, alpha in A."""
    metallic_roughness_texture: Texture | None = _slot()
    """Roughness in G, metallic in B."""
    normal_texture: Texture | None = _slot()
    """Tangent space: +X is right in the image and +Y is up."""
    emission_texture: Texture | None = _slot()
    """sRGB colour in RGB."""
    specular_texture: Texture | None = _slot()
    """In A."""
    specular_color_texture: Texture | None = _slot()
    """sRGB colour in RGB."""
    transmission_texture: Texture | None = _slot()
    """In R."""
    clearcoat_texture: Texture | None = _slot()
    """In R."""
    clearcoat_roughness_texture: Texture | None = _slot()
    """In G."""
    clearcoat_normal_texture: Texture | None = _slot()
    """As `normal_texture`."""
