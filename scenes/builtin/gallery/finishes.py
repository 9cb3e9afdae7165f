"""The gallery's materials."""

import math

import numpy as np
from numpy.random import Generator

from scenes.builtin.gallery import patterns
from scenes.material import Image, Material, Texture

PLANK_WIDTH = 0.12


def _repeated(image: Image, metres: float, angle: float = 0) -> Texture:
    """For UVs in metres: the image, `metres` wide and turned by `angle`."""
    cosine, sine = math.cos(angle) / metres, math.sin(angle) / metres
    return Texture(image, transform=np.array([[cosine, sine, 0], [-sine, cosine, 0]]))


def canvas(painting: Image) -> Material:
    return Material(
        painting.name, (0.9, 0.9, 0.9), specular=0.3, roughness=0.6, base_color_texture=Texture(painting)
    )


class Finishes:
    """What the room and its contents are made of."""

    def __init__(self, random: Generator) -> None:
        limewash = _repeated(patterns.plaster(random), 3)
        self.plaster, self.green_plaster, self.red_plaster = (
            Material(name, color, specular=0, roughness=1, base_color_texture=limewash)
            for name, color in (
                ("plaster", (0.86, 0.83, 0.78)),
                ("green plaster", (0.07, 0.17, 0.17)),
                ("red plaster", (0.6, 0.17, 0.08)),
            )
        )
        color, roughness = (
            _repeated(image, PLANK_WIDTH * patterns.PLANKS_ACROSS, math.pi / 4)
            for image in patterns.parquet(random)
        )
        self.parquet = Material(
            "parquet", (1, 1, 1), roughness=1, base_color_texture=color, metallic_roughness_texture=roughness
        )
        self.white_marble, self.black_marble = (
            Material(
                name,
                (1, 1, 1),
                roughness=0.14,
                base_color_texture=_repeated(patterns.marble(random, *colors), 1.3),
            )
            for name, colors in (
                ("white marble", ((232, 229, 223), (196, 195, 194), (118, 118, 124))),
                ("black marble", ((20, 24, 25), (44, 52, 52), (190, 186, 170))),
            )
        )
        streaks = Texture(patterns.brushing(random))
        self.brass = Material(
            "brushed brass", (0.93, 0.72, 0.36), metallic=1, roughness=1, metallic_roughness_texture=streaks
        )
        self.steel = Material("polished steel", (0.86, 0.87, 0.88), metallic=1, roughness=0.02)
        self.copper = Material("copper", (0.95, 0.6, 0.46), metallic=1, roughness=0.2)
        self.trim = Material("white paint", (0.84, 0.82, 0.78), roughness=0.45)
        self.iron = Material("black iron", (0.018, 0.018, 0.02), roughness=0.4)
        self.leather = Material("leather", (0.3, 0.095, 0.03), roughness=0.42)
        self.cobalt = Material("cobalt glaze", (0.012, 0.05, 0.36), roughness=0.1)
        self.porcelain = Material("porcelain", (0.85, 0.84, 0.8), roughness=0.18)
        self.terracotta = Material("terracotta", (0.5, 0.2, 0.1), roughness=0.8)
        self.bark = Material("bark", (0.12, 0.085, 0.055), specular=0, roughness=1)
        self.leaf = Material("leaf", (0.12, 0.24, 0.06), roughness=0.45)
        self.red_enamel = Material("red enamel", (0.72, 0.035, 0.02), roughness=0.35)
        self.yellow_enamel = Material("yellow enamel", (0.9, 0.55, 0.03), roughness=0.35)
