"""The materials of one scene, by what they are used for."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from scenes.generator import patterns as p
from scenes.generator.dice import Dice
from scenes.generator.patterns import Field, Pattern
from scenes.material import Image, Material, Texture

Use = Literal[
    "wall", "floor", "stone", "paving", "wood", "paint", "cloth", "picture", "metal", "glaze",
    "leaves", "lattice",
]  # fmt: skip
Painter = Callable[[Dice, int, Field], Pattern]


@dataclass(frozen=True)
class Finish:
    """What materials for one use are drawn from."""

    painters: Mapping[Painter | None, float]  # with their weights; None is a plain colour
    roughness: tuple[float, float]
    metres: tuple[float, float]  # that the picture covers
    lightness: tuple[float, float] = (0.3, 0.9)  # sRGB
    vivid: float = 0.1
    kinds: int = 2  # in one scene
    side: int = 256  # texels


_FINISHES: dict[Use, Finish] = {
    "wall": Finish(
        {None: 2, p.plaster: 5, p.masonry: 2, p.ornament: 1.5, p.tiles: 0.7, p.planks: 0.8},
        roughness=(0.45, 1),
        metres=(1.2, 5),
        lightness=(0.55, 0.95),
        vivid=0.02,
        kinds=2,
        side=512,
    ),
    "floor": Finish(
        {None: 0.3, p.planks: 4, p.tiles: 3, p.marble: 1, p.plaster: 1, p.weave: 0.6, p.dead_leaves: 0.5},
        roughness=(0.1, 0.75),
        metres=(1.2, 4),
        lightness=(0.35, 0.85),
        vivid=0.04,
        kinds=1,
        side=512,
    ),
    "stone": Finish(
        {p.masonry: 5, p.plaster: 3, p.marble: 0.6, p.ornament: 0.7},
        roughness=(0.5, 1),
        metres=(1.2, 4.5),
        lightness=(0.45, 0.85),
        vivid=0.02,
        kinds=3,
        side=512,
    ),
    "paving": Finish(
        {p.masonry: 3, p.cobbles: 2, p.tiles: 1, p.plaster: 1},
        roughness=(0.2, 1),
        metres=(2, 6),
        lightness=(0.35, 0.8),
        vivid=0,
        kinds=1,
        side=512,
    ),
    "wood": Finish({p.wood: 5, p.planks: 1}, roughness=(0.15, 0.7), metres=(0.6, 2.5), lightness=(0.3, 0.85)),
    "paint": Finish(
        {None: 3, p.plaster: 2},
        roughness=(0.15, 0.8),
        metres=(0.6, 3),
        lightness=(0.15, 0.95),
        vivid=0.25,
        kinds=3,
    ),
    "cloth": Finish(
        {None: 0.5, p.weave: 3, p.ornament: 3},
        roughness=(0.55, 1),
        metres=(0.5, 2.5),
        lightness=(0.25, 0.85),
        vivid=0.55,
        kinds=3,
    ),
    "picture": Finish(
        {p.dead_leaves: 3, p.writing: 2, p.ornament: 1},
        roughness=(0.2, 0.9),
        metres=(0.7, 2.5),
        lightness=(0.15, 0.95),
        vivid=0.2,
    ),
    "metal": Finish(
        {None: 3, p.plaster: 2}, roughness=(0.1, 0.6), metres=(0.4, 2), lightness=(0.3, 0.97), vivid=0.08
    ),
    "glaze": Finish(
        {None: 3, p.marble: 1, p.ornament: 1},
        roughness=(0.05, 0.5),
        metres=(0.3, 1.2),
        lightness=(0.15, 0.95),
        vivid=0.4,
        kinds=3,
    ),
    "leaves": Finish({p.foliage: 1}, roughness=(0.35, 0.9), metres=(1, 1)),
    "lattice": Finish(
        {p.lattice: 1}, roughness=(0.3, 0.8), metres=(0.4, 1.5), lightness=(0.15, 0.8), vivid=0.1, kinds=1
    ),
}
_TIMBER, _CLAY, _GREEN, _BRASS = (1, 0.68, 0.42), (1, 0.55, 0.42), (0.62, 1, 0.35), (1, 0.85, 0.55)
_GAMMA = 2.2  # close enough to sRGB for colours that are drawn at random


class Palette:
    """`palette(use)` is one of the scene's few materials for that use. Each is made when first drawn."""

    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._made: dict[Use, dict[int, Material]] = defaultdict(dict)
        self._plain = dice.chance(0.07)  # like a model that has not been textured yet
        self._shine = dice.between(0.6, 2) if dice.chance(0.25) else 0.6
        self._has_smooth = dice.chance(0.45)
        self._large = dice.chance(0.1)

    def __call__(self, use: Use) -> Material:
        kind = self._dice.count(1, _FINISHES[use].kinds)
        made = self._made[use]
        if kind not in made:
            made[kind] = self._material(use)
        return made[kind]

    def any_of(self, *uses: Use) -> Material:
        return self(self._dice.pick(uses))

    def glass(self, solid: bool) -> Material | None:
        """None in a scene without glass and mirrors."""
        dice = self._dice
        tint = _linear(dice.paint(0.8, 1, 0.5)) if dice.chance(0.25) else (1.0, 1.0, 1.0)
        roughness = dice.between(0.08, 0.35) if solid and dice.chance(0.2) else 0
        glass = Material("glass", tint, roughness=roughness, transmission=1, solid=solid)
        return glass if self._has_smooth else None

    def mirror(self) -> Material | None:
        """None in a scene without glass and mirrors."""
        mirror = Material("mirror", _linear(self._dice.paint(0.88, 0.98, 0)), metallic=1, roughness=0)
        return mirror if self._has_smooth else None

    def wet(self) -> Material:
        """Dark ground that shines all over, or in its puddles."""
        dice = self._dice
        ground = Material("wet", _linear(dice.paint(0.15, 0.45, 0)), roughness=dice.between(0.03, 0.3))
        if dice.chance(0.75):
            painter = dice.pick((p.plaster, p.plaster, p.cobbles, p.tiles))
            metres = dice.scale(2, 6)
            self._dress(ground, painter(dice, 256, dice.paint(0.15, 0.45, 0)), metres)
        if dice.chance(0.6):
            dry = p.ramp(p.noise(dice, 256, 1.6), -0.3, dice.between(0, 1))
            ground.metallic_roughness_texture = _texture(dice.scale(6, 20), 1, 0.08 + 0.92 * dry)
            ground.roughness = dice.between(0.25, 0.6)
        return ground

    def _material(self, use: Use) -> Material:
        dice = self._dice
        finish = _FINISHES[use]
        cut_out = use in ("leaves", "lattice")
        painter = dice.weighted(finish.painters)
        color = self._color(use, painter)
        low, high = finish.roughness
        material = Material(use, roughness=low + (high - low) * dice.between(0, 1) ** (self._shine + 0.3))
        material.metallic = float(dice.chance(0.85 if use == "metal" else 0.025) and use != "leaves")
        if not material.metallic and dice.chance(0.12):
            material.specular = dice.pick((0, 0.5))
        if use in ("wood", "glaze", "floor") and dice.chance(0.08):
            material.clearcoat = 1
            material.clearcoat_roughness = dice.between(0.03, 0.2)
        if painter is None or (self._plain and not cut_out):
            material.base_color = _linear(color)
            return material
        side = finish.side * (2 if self._large and use == "floor" else 1)
        side = 256 if painter is p.cobbles or (side == 512 and dice.chance(0.35)) else side
        self._dress(material, painter(dice, side, color), dice.scale(*finish.metres))
        material.alpha_mode = "mask" if cut_out else "opaque"
        return material

    def _color(self, use: Use, painter: Painter | None) -> Field:
        dice = self._dice
        finish = _FINISHES[use]
        color = dice.paint(*finish.lightness, finish.vivid)
        typical = None
        if painter in (p.wood, p.planks) and dice.chance(0.85):
            typical = _TIMBER
        elif painter is p.masonry and dice.chance(0.2):
            typical = _CLAY
        elif use == "metal" and dice.chance(0.3):
            typical = _BRASS
        elif use == "leaves":
            return np.multiply(_GREEN, dice.arrays.uniform(0.3, 0.55, 3)) if dice.chance(0.85) else color
        return color if typical is None else color.max() * np.power(typical, dice.between(0.5, 1.3))

    def _dress(self, material: Material, pattern: Pattern, metres: float) -> None:
        """Gives `material` its colour map and, by chance, normal and roughness maps."""
        dice, height = self._dice, pattern.height
        texture = partial(_texture, metres)
        material.base_color = (0.92, 0.92, 0.92)  # no real surface reflects everything
        material.base_color_texture = texture(*np.moveaxis(pattern.color, -1, 0))
        if dice.chance(0.6):
            depth = dice.scale(0.04, 0.6) * (0.3 + material.roughness)
            x, y = (depth * (np.roll(height, step, axis) - height) for step, axis in ((1, 1), (-1, 0)))
            half = 0.5 / np.sqrt(1 + x * x + y * y)
            material.normal_texture = texture(0.502 + x * half, 0.502 + y * half, 0.5 + half)
        if dice.chance(0.5):
            wear = p.noise(dice, len(height), 1.2) - (height - height.mean())
            roughness = material.roughness * (1 + dice.scale(0.05, 0.3) * wear)
            material.metallic_roughness_texture = texture(1, roughness.clip(0.06, 1))
            material.roughness = 1


class PlainPalette(Palette):
    """Even colours, from Lambert to polished, with pure black and primaries among them."""

    def __init__(self, dice: Dice) -> None:
        super().__init__(dice)
        self._has_smooth = dice.chance(0.7)
        self._matte = dice.pick((1, 0.6, 0.2))  # the share of Lambert surfaces

    def _material(self, use: Use) -> Material:
        dice = self._dice
        large = use in ("wall", "floor")
        color = dice.paint(0.55, 0.97, 0.02) if large else dice.paint(0.3, 0.97, 0.45)
        if dice.chance(0.4 if large else 0.1):
            color = np.full(3, color.max())
        material = Material(use, _linear(color), roughness=dice.between(0.08, 0.9))
        if use == "floor" and dice.chance(0.35):
            material.roughness = dice.between(0, 0.3) * dice.chance(0.85)
            material.metallic = float(dice.chance(0.5))
            if not material.metallic:
                material.base_color = _linear(color * dice.pick((0, 0.2, 0.4)))
        elif use == "metal":
            material.metallic = 1
            material.roughness = dice.between(0, 0.5)
        elif use == "glaze":
            material.roughness = dice.between(0, 0.3)
        elif dice.chance(self._matte):
            material.specular = 0
            material.roughness = dice.pick((0.5, 1))
        if not large and dice.chance(0.2):
            primary = dice.arrays.permutation([1, dice.chance(0.25), 0])
            material.base_color = tuple(primary * dice.between(0.5, 0.95) * dice.chance(0.65))
        if dice.chance(0.2 if use == "floor" else 0.05):
            odd = (np.indices((128, 128)) // 64).sum(axis=0) % 2
            tone = 1 - odd * dice.between(0.15, 0.9)
            material.base_color_texture = _texture(dice.scale(0.2, 2), tone, tone, tone)
        elif dice.chance(0.12):
            tone = 0.93 + dice.scale(0.005, 0.025) * p.noise(dice, 128)
            material.base_color_texture = _texture(dice.scale(1, 4), tone, tone, tone)
        return material


def _texture(metres: float, *channels: Any) -> Texture:
    """From the first few channels, in [0, 1]: fields of one shape, or numbers. The others are 1."""
    pixels = np.full((*np.broadcast(*channels).shape, 4), 255, np.uint8)
    for index, channel in enumerate(channels):
        pixels[..., index] = np.clip(channel * 255, 0, 255)
    return Texture(Image(pixels), transform=np.eye(2, 3, dtype=np.float32) / np.float32(metres))


def _linear(color: Field) -> tuple[float, float, float]:
    red, green, blue = (0.92 * color.clip(0, 1) ** _GAMMA).tolist()
    return red, green, blue
