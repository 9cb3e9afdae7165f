"""Parts of buildings. A wall runs along X, centred, with its face at z = 0 towards +Z."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scenes.checks import Doubles
from scenes.generator import furniture, props
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site
from scenes.material import Material

WALL = 0.25
"""Its thickness."""


@dataclass(frozen=True)
class Openings:
    """A row of equal holes in a wall."""

    centers: Doubles  # along X
    width: float
    sill: float
    head: float


def sides(half_x: float, half_z: float) -> list[tuple[Doubles, float]]:
    """The place and the length of each wall around a rectangle, facing inwards. The first is at -Z."""
    halves = (half_z, half_x)
    return [(stand(turn=k * math.pi / 2) @ stand(z=-halves[k % 2]), 2 * halves[1 - k % 2]) for k in range(4)]


def spaced(length: float, pitch: float) -> Doubles:
    """The middles of the equal bays, each of about `pitch`, that fill a centred `length`."""
    count = max(1, round(length / pitch))
    return np.asarray((np.arange(count) + 0.5) * length / count - length / 2, np.float64)


def wall(material: Material, length: float, height: float, holes: Openings | None = None) -> Model:
    model = Model("wall")
    end = length / 2 + WALL
    if holes is None:
        model.block(material, (-end, 0, -WALL), (end, height, 0))
        return model
    lefts, rights = np.r_[-end, holes.centers + holes.width / 2], np.r_[holes.centers - holes.width / 2, end]
    model.block(material, points(lefts, holes.sill, -WALL), points(rights, holes.head, 0))
    model.block(material, points(-end, (0, holes.head), -WALL), points(end, (holes.sill, height), 0))
    return model


def moulding(site: Site, model: Model, material: Material, length: float, y: float, size: float) -> None:
    """A stepped band along a wall, perhaps with dentils."""
    steps = np.arange(site.dice.count(1, 4)) + 1.0
    tall, deep = size / len(steps), 0.7 * size * steps / len(steps)
    model.blocks(
        material, points(0, y + tall * (steps - 0.5), 0), points(length + deep, tall, 2 * deep), tall / 4
    )
    if size > 0.1 and site.dice.chance(0.4):
        model.blocks(
            material, points(spaced(length, 1.2 * size), y - size / 4, 0), (size / 2, size / 2, 0.6 * size)
        )


def window(site: Site, width: float, height: float, dressed: bool) -> Model:
    """For a hole whose lower edge is centred on the origin. A `dressed` one may have blinds and curtains."""
    dice, palette = site.dice, site.palette
    model = Model("window")
    trim = palette.any_of("paint", "wood")
    center = np.array([0, height / 2, -WALL / 2])
    furniture.frame(model, trim, center, np.array([width, height, WALL + 0.05]), dice.between(0.05, 0.12))
    model.blocks(trim, (0, 0, 0.03), (width + 0.25, 0.04, 0.2), 0.01)
    bar, pane = dice.between(0.015, 0.05), dice.between(0.3, 0.9)
    model.blocks(trim, center + points(spaced(width, pane)[1:] - pane / 2, 0, 0), (bar, height, 0.04))
    model.blocks(trim, center + points(0, spaced(height, 1.3 * pane)[1:] - pane / 2, 0), (width, bar, 0.036))
    if dice.chance(0.5) and (glass := palette.glass(solid=False)):
        model.sheet(glass, center + points((-width / 2, width / 2), [[height / 2], [-height / 2]], 0))
    if dressed and dice.chance(0.35):
        pitch = dice.scale(0.035, 0.12)
        y = np.arange(height - 0.05, height * dice.between(0, 0.6), -pitch)
        slat = (width - 0.06, 0.003, 0.85 * pitch)
        model.blocks(
            palette.any_of("paint", "wood"), points(0, y, -0.04), slat, pitch=dice.between(-0.2, 0.7)
        )
    elif dressed and dice.chance(0.08):
        model.sheet(palette("lattice"), points((-width / 2, width / 2), [[height], [0.0]], -0.03))
    if dressed and dice.chance(0.45):
        curtain = Model("curtain")
        curtain.sheet(palette("cloth"), props.drape(dice, width * dice.between(0.25, 0.45), height + 0.6))
        for side in (-1, 1):
            model.include(curtain, stand(side * width / 2, height + 0.15, 0.22, (side > 0) * math.pi))
        rail = points((-0.75 * width, 0.75 * width), height + 0.16, 0.22)
        model.rods(palette("metal"), rail[0], rail[1], 0.013)
    return model


def door(site: Site, width: float = 0.9) -> Model:
    model = Model("door")
    leaf = site.palette.any_of("wood", "paint")
    model.block(leaf, (-width / 2, 0, 0), (width / 2, 2.05, 0.03))
    panels = points(np.array([[-0.23], [0.23]]) * width, (0.4, 1.05, 1.7), 0.03)
    model.blocks(leaf, panels, (0.32 * width, 0.52, 0.03), 0.012)
    furniture.frame(
        model, site.palette("paint"), np.array([0, 1, 0.02]), np.array([width + 0.08, 2.2, 0.08]), 0.1
    )
    model.rods(site.palette("metal"), (0.42 * width, 1.02, 0.09), (0.28 * width, 1.02, 0.09), 0.01)
    return model


def column(site: Site, height: float, radius: float) -> Model:
    dice = site.dice
    model = Model("column")
    stone = site.palette("stone")
    cap = min(1.6 * radius, height / 6)
    if dice.chance(0.3):
        model.blocks(stone, (0, height / 2, 0), (1.8 * radius, height, 1.8 * radius), 0.02)
    else:
        shaft = [(radius, 0), (0.98 * radius, height / 2), (0.85 * radius, height)]
        model.lathe(stone, shaft, sides=24, flutes=dice.pick((0, 0, 12, 18)))
    t = np.linspace(0, 1, 16)
    rings = radius * (0.95 + 0.35 * t + 0.12 * np.abs(np.sin(t * math.pi * dice.count(2, 4))))
    model.lathe(
        stone, np.column_stack([rings, height - 0.1 - cap * (1 - t)]), sides=24, flutes=dice.pick((0, 8))
    )
    model.lathe(stone, np.column_stack([rings[::-1], 0.1 + cap * t / 2]), sides=24)
    model.blocks(stone, points(0, (0.06, height - 0.06), 0), (2.8 * radius, 0.12, 2.8 * radius), 0.015)
    return model


def arch(site: Site, material: Material, span: float, height: float, depth: float) -> Model:
    """The masonry of one bay, from the springing at y = 0 up to `height`, with a moulded edge."""
    model = Model("arch")
    angle = np.linspace(math.pi, 0, 21)
    rise = min(span / 2, height - 0.2)
    half = span / 2 - depth / 3
    x, y = half * np.cos(angle), rise * np.sin(angle)
    model.sheet(material, points(x, y, [[depth / 2], [-depth / 2]]))
    edge = np.r_[-span / 2, x, span / 2], np.r_[0, y, 0]
    trim = site.palette("stone")
    for z in (-depth / 2, depth / 2):
        model.panel(material, points(edge[0], [np.full(len(edge[0]), height), edge[1]], z))
        model.pipes(trim, points(1.03 * x, 1.03 * y, z), 0.05, 6)
    model.blocks(trim, (0, rise + 0.08, 0), (0.2, 0.3, depth + 0.16), 0.02)
    return model


def stairs(site: Site, width: float, height: float) -> tuple[Model, float]:
    """A flight that climbs along +X from the origin, between z = 0 and `width`; and its length."""
    dice = site.dice
    model = Model("stairs")
    count = round(height / 0.18)
    going = dice.between(0.25, 0.3)
    steps = np.arange(count)
    riser, length = height / count, count * going
    tread, body = site.palette.any_of("wood", "wood", "stone", "floor"), site.palette.any_of("paint", "wood")
    nosings = points((steps + 0.5) * going, (steps + 1) * riser - 0.02, width / 2)
    model.blocks(tread, nosings, (going + 0.04, 0.04, width + 0.04), 0.012)
    if dice.chance(0.6):
        lowest = steps * riser * dice.pick((0, 1))
        model.block(
            body,
            points(steps * going, lowest, 0),
            points((steps + 1) * going, (steps + 1) * riser - 0.04, width),
        )
    else:
        model.rods(
            body,
            points(0, -0.05, (0.1, width - 0.1)),
            points(length, height - 0.05, (0.1, width - 0.1)),
            0.07,
            4,
        )
    if dice.chance(0.3):
        model.blocks(site.palette("cloth"), nosings, (going + 0.06, 0.055, 0.6 * width), 0.015)
    model.include(furniture.railing(site, length, height), stand(0, riser / 2, width - 0.05))
    return model, length


def slab(site: Site, material: Material, low: ArrayLike, high: ArrayLike) -> None:
    model = Model("slab")
    model.block(material, low, high)
    site.place(model, stand(), sight=False)
