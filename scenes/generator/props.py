"""Things that stand about or hang: vessels, sculptures, plants, cloth and clutter. They rest on y = 0."""

import math

import numpy as np

from scenes.checks import Doubles
from scenes.generator.dice import Dice
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site
from scenes.material import Material
from scenes.transforms import normalized


def turned(dice: Dice, radius: float, height: float, swell: float, steps: int = 18) -> Doubles:
    """A closed profile for a lathe, whose radius swings by about the share `swell`."""
    t = np.linspace(0, 1, steps)
    waves = sum(np.sin(t * dice.between(3, 7) * k + dice.angle()) / k for k in (1, 2, 3))
    radii = np.exp(swell * waves)
    side = np.column_stack([radius * radii / radii.max(), height * t])
    return np.vstack([(0, 0), side[0], side, side[-1], (0, height)])


def vessel(site: Site, height: float) -> Model:
    dice = site.dice
    model = Model("vessel")
    glass = site.palette.glass(solid=True) if dice.chance(0.3) else None
    profile = turned(dice, height * dice.between(0.2, 0.5), height, dice.between(0.2, 0.7))
    flutes = dice.pick((0, 0, 0, 12))
    model.lathe(glass or site.palette.any_of("glaze", "glaze", "metal", "stone"), profile, flutes=flutes)
    return model


def sculpture(site: Site, height: float) -> Model:
    """A ball, a lumpy figure or a coil."""
    dice = site.dice
    model = Model("sculpture")
    smooth = dice.pick((site.palette.mirror(), site.palette.glass(solid=True), None, None, None))
    material = smooth or site.palette.any_of("glaze", "metal", "stone", "paint")
    if dice.chance(0.3):
        t = np.linspace(0, math.tau, 97)
        winds = dice.pick((2, 3, 5))
        reach = 0.3 * height
        ring = reach * (1 + 0.4 * np.cos(winds * t))
        path = points(ring * np.cos(t), height / 2 + ring * np.sin(t), 0.4 * reach * np.sin(winds * t))
        model.pipes(material, path, height * dice.between(0.03, 0.09), 10)
        return model
    polar = np.linspace(0, math.pi, 33)[:, None]
    azimuth = np.linspace(0, math.tau, 49)
    outward = points(np.sin(polar) * np.sin(azimuth), np.cos(polar), np.sin(polar) * np.cos(azimuth))
    frequencies = np.geomspace(2, 16, 14)
    waves = normalized(dice.arrays.normal(size=(14, 3))) * frequencies[:, None]
    lumps = np.sin(outward @ waves.T + dice.arrays.uniform(0, 7, 14)) @ (1 / frequencies)
    roughness = dice.pick((0, 0.15, 0.3))
    stretch = (dice.between(0.55, 1), 1, dice.between(0.55, 1)) if roughness else (1, 1, 1)
    model.sheet(material, height / 2 * (outward * np.exp(roughness * lumps)[..., None] * stretch + (0, 1, 0)))
    return model


def leaves(site: Site, model: Model, center: Doubles, reach: Doubles, size: float, count: int) -> None:
    """A cloud of cut-out cards, `size` metres across."""
    random = site.dice.arrays
    offsets = normalized(random.normal(size=(count, 3))) * random.random((count, 1)) ** 0.4
    across = normalized(random.normal(size=(count, 3)))
    up = normalized(np.cross(across, random.normal(size=(count, 3))))
    model.cards(site.palette("leaves"), center + offsets * reach, across * size / 2, up * size / 2)


def plant(site: Site, height: float) -> Model:
    """In a pot: a bush, or arching blades."""
    dice = site.dice
    model = Model("plant")
    pot = height * dice.between(0.25, 0.45)
    model.lathe(site.palette.any_of("glaze", "stone"), turned(dice, pot * dice.between(0.5, 0.8), pot, 0.25))
    crown = height - pot
    if dice.chance(0.7):
        center = np.array([0, pot + crown / 2, 0])
        tips = center + dice.arrays.uniform(-0.3, 0.3, (6, 3)) * crown
        model.rods(site.palette("wood"), (0, pot, 0), tips, 0.006 * height, 4)
        leaves(site, model, center, crown * np.array([0.4, 0.45, 0.4]), 0.4 * crown, dice.count(25, 90))
        return model
    count = dice.count(20, 70)
    t = np.linspace(0, 1, 8)[:, None]
    turn, lean = dice.arrays.uniform(0, math.tau, (count, 1, 1)), dice.arrays.uniform(0.1, 0.8, (count, 1, 1))
    out, side = crown * lean * t**1.5, crown * dice.scale(0.008, 0.05) * np.sin(0.3 + 2.8 * t) * (-1, 1)
    y = pot + crown * (1.2 * t - lean * t**3)
    blades = points(out * np.cos(turn) - side * np.sin(turn), y, out * np.sin(turn) + side * np.cos(turn))
    green = dice.between(0.08, 0.3)
    model.sheet(
        Material("blade", (0.4 * green, green, 0.15 * green), roughness=dice.between(0.3, 0.7)), blades
    )
    return model


def tree(site: Site, height: float) -> Model:
    dice = site.dice
    model = Model("tree")
    bark = site.palette("wood")
    t = np.linspace(0, 1, 7)[:, None]
    model.lathe(bark, turned(dice, 0.03 * height, 0.5 * height, 0.08), sides=10)
    for _ in range(dice.count(5, 9)):
        fork = np.array([0, dice.between(0.3, 0.5) * height, 0])
        tip = height * np.array([dice.between(-0.3, 0.3), dice.between(0.55, 0.9), dice.between(-0.3, 0.3)])
        model.pipes(bark, fork + (tip - fork) * t ** (0.8, 1.4, 0.8), height * (0.014 - 0.011 * t), 5)
        leaves(site, model, tip, np.full(3, 0.17 * height), 0.15 * height, dice.count(25, 70))
    return model


def drape(dice: Dice, width: float, height: float) -> Doubles:
    """A grid of cloth in folds that hangs from y = 0, about x = 0, and may be gathered to one side."""
    folds = dice.between(2.5, 7) * width + 1
    u, v = np.linspace(0, 1, min(int(7 * folds), 120)), np.linspace(0, 1, 16)[:, None]
    phase = math.tau * folds * u + 1.5 * np.sin(9 * u + 2 * v + dice.angle()) + np.sin(23 * u - 3 * v)
    depth = width / folds * dice.between(0.12, 0.4) * (0.5 + v) * (1 + 0.5 * np.sin(13 * u + dice.angle()))
    gather = 1 - dice.pick((0, 0, 0.6)) * np.exp(-(((v - 0.65) / 0.35) ** 2))
    return points(width * (u * gather - 0.5), -height * v, depth * np.sin(phase))


def swag(dice: Dice, length: float, width: float) -> Doubles:
    """A grid of cloth that sags between its ends, at z = ±length / 2 and y = 0."""
    u, v = np.linspace(-1, 1, 20), np.linspace(-1, 1, 28)[:, None]
    ripples = 0.03 * width * np.sin(dice.between(5, 11) * u + 3 * v * v)
    return points(u * width / 2, (v * v - 1) * (length * dice.between(0.12, 0.35) + ripples), v * length / 2)


def books(site: Site, model: Model, low: Doubles, length: float, height: float, depth: float) -> None:
    """A row with gaps, from the corner `low` along X."""
    random = site.dice.arrays
    widths = random.uniform(0.015, 0.06, int(length / 0.04) + 1)
    ends = widths.cumsum()
    kept = (ends < length) & (np.sin(ends * site.dice.between(3, 9) + site.dice.angle()) > -0.6)
    if count := int(kept.sum()):
        sizes = points(widths[kept] * 0.94, *(random.uniform(0.65, 1, count) * s for s in (height, depth)))
        centers = low + points((ends - widths / 2)[kept], sizes[:, 1] / 2, sizes[:, 2] / 2)
        colors = random.random((count, 1)) * random.uniform(0.35, 1, (count, 3))
        model.blocks(site.palette("picture"), centers, sizes, colors=colors)


def clutter(site: Site) -> Model:
    """Something for a table."""
    dice = site.dice
    kind = dice.weighted({vessel: 4, sculpture: 1.2, plant: 1.5, None: 4})
    if kind:
        return kind(site, dice.between(0.1, 0.45))
    model = Model("papers")
    y = 0.0
    for _ in range(dice.count(1, 4)):
        layer = Model("book")
        thickness = dice.scale(0.003, 0.05)
        layer.blocks(site.palette.any_of("picture", "paint"), (0, thickness / 2, 0), (0.2, thickness, 0.28))
        model.include(layer, stand(0, y, 0, dice.between(-0.4, 0.4)))
        y += thickness
    return model
