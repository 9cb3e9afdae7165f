"""Wet streets and yards at night, lit by what glows in them: tubes, windows and tiny lamps."""

import math

import numpy as np

from scenes.checks import Doubles
from scenes.generator import building, furniture, props, skies
from scenes.generator.lighting import Lighting, toward_sun
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site
from scenes.material import Material
from scenes.scene import Scene


def street(site: Site) -> None:
    """Blocks around a long road or a yard, whose middle is kept clear along X."""
    dice, palette = site.dice, site.palette
    half_x = dice.between(35, 55) if dice.chance(0.7) else dice.between(10, 18)
    half_z = dice.between(4, 9)
    building.slab(site, palette.wet(), (-200, -0.2, -200), (200, 0, 200))
    # Radiances are in units of a lit wall's, until `illuminate`.
    tubes = [_glow(site, dice.glow(1) * dice.scale(30, 400)) for _ in range(dice.count(3, 6))]
    panes = [_glow(site, dice.glow(0.2) * dice.scale(2, 30)) for _ in range(3)]
    bulb = _glow(site, dice.glow(0.3) * dice.scale(500, 8000))
    busy = dice.scale(0.15, 1)
    blocks = [_block(site, tubes, panes, busy) for _ in range(5)]
    fixture = _fixture(site, dice.pick(tubes), bulb, half_z)
    things = [furniture.crates(site, 0.9), props.sculpture(site, 1.4), props.tree(site, dice.between(3, 5))]
    for side, (matrix, length) in enumerate(building.sides(half_x, half_z)):
        for x in building.spaced(length, 8):
            if dice.chance(0.9):
                place = stand(x, 0, -dice.between(0, 2), scale=dice.between(0.85, 1.15))
                site.place(dice.pick(blocks), matrix @ place, sight=dice.chance(0.2))
        for x in building.spaced(length, dice.between(5, 12)) if side % 2 == 0 else ():
            site.place(fixture, matrix @ stand(x, 0, 0.8), sight=False)
            if dice.chance(0.5):
                place = stand(x + dice.between(1, 4), 0, dice.between(0.5, 1.8), dice.angle())
                site.place(dice.pick(things), matrix @ place, sight=False)
    _markings(site, half_x, half_z)
    site.sights += list(points(np.linspace(-half_x, half_x, 16), dice.between(0, 1.2), 0))
    site.allow_camera((-half_x / 2, 0.5, 2.5 - half_z), (half_x / 2, 2.4, half_z - 2.5))
    site.open_air = True


def illuminate(site: Site, scene: Scene) -> Lighting:
    """Brings all that glows to the scene's level, under a dim sky."""
    dice = site.dice
    lighting = Lighting.drawn(site.dice)
    for glow in site.glows:
        glow.emission = tuple(np.multiply(glow.emission, lighting.level))
    lighting.sources += site.glows
    strength = lighting.level * dice.scale(0.03, 1.5)
    scene.environment = skies.sky(dice, 64, toward_sun(site), np.zeros(3), strength)
    return lighting


def _glow(site: Site, radiance: Doubles) -> Material:
    site.glows.append(Material("glow", (0.1, 0.1, 0.1), emission=tuple(radiance)))
    return site.glows[-1]


def _block(site: Site, tubes: list[Material], panes: list[Material], busy: float) -> Model:
    """A house about eight metres wide, with its front at z = 0. Up to 1, `busy` is how much of it is lit."""
    dice, palette = site.dice, site.palette
    model = Model("block")
    half, height = dice.between(3, 4), dice.scale(4, 22)
    model.block(palette.any_of("stone", "wall", "paint", "metal"), (-half, 0, -6), (half, height, 0))
    pitch, storey = dice.between(0.9, 2), dice.between(1.6, 3)
    rows = np.arange(1.6, height - 1, storey)
    centers = points(building.spaced(2 * half - 0.6, pitch), rows[:, None], 0.02).reshape(-1, 3)
    across, up = np.diag([pitch * dice.between(0.1, 0.35), storey * dice.between(0.08, 0.28), 0])[:2]
    lit = dice.arrays.random(len(centers)) < busy * dice.between(0.2, 0.6)
    for material, chosen in ((dice.pick(panes), centers[lit]), (palette("glaze"), centers[~lit])):
        if len(chosen):
            model.cards(material, chosen, np.tile(across, (len(chosen), 1)), np.tile(up, (len(chosen), 1)))
    model.blocks(palette("stone"), points(0, rows + 0.4 * storey, 0), (2 * half + 0.1, 0.12, 0.3))
    for _ in range(round(busy * dice.between(1, 3.5))):
        model.pipes(dice.pick(tubes), _sign(site, half, height), dice.scale(0.012, 0.05), 4)
    return model


def _sign(site: Site, half: float, height: float) -> Doubles:
    """The path of a tube: along a front, up it, or a loop on it or standing out from it."""
    dice = site.dice
    x, y = dice.between(-0.7, 0.7) * half, dice.between(2.2, min(height, 6))
    kind = dice.weighted({"band": 3, "upright": 2, "loop": 3})
    if kind == "band":
        return points((-half, half), y, 0.25)
    if kind == "upright":
        return points(x, (0.4, height), 0.25)
    angle = np.linspace(0, math.tau, dice.pick((4, 5, 7, 17))) + dice.angle()
    radius = dice.between(0.3, 0.9)
    u, v = radius * np.cos(angle), y + radius * np.sin(angle)
    return points(x + u, v, 0.25) if dice.chance(0.5) else points(x, v, radius + 0.2 + u)


def _fixture(site: Site, tube: Material, bulb: Material, half_z: float) -> Model:
    """A post with an arm over the road, which carries a tube, a lamp or a row of tiny ones."""
    dice = site.dice
    model = Model("post")
    metal = site.palette("metal")
    height, arm = dice.between(3.4, 6), dice.between(0.8, half_z - 1)
    model.rods(metal, [(0, 0, 0), (0, height, 0)], [(0, height, 0), (0, height, arm)], 0.05)
    kind = dice.pick(("tube", "lamp", "row"))
    if kind == "tube":
        model.rods(tube, (0, height - 0.12, 0.2), (0, height - 0.12, arm), 0.03, 4)
    else:
        along = np.linspace(arm, 0.2, 1 if kind == "lamp" else 5)
        model.blocks(bulb, points(0, height - 0.15, along), np.full(3, 0.13 / math.sqrt(len(along))))
    if dice.chance(0.5):
        model.blocks(tube, (0, 0.6, 0.07), (0.06, 0.12, 0.06))
    return model


def _markings(site: Site, half_x: float, half_z: float) -> None:
    model = Model("markings")
    kerbs = points(0, 0.05, (0.5 - half_z, half_z - 0.5))
    model.blocks(site.palette("paving"), kerbs, (2 * half_x, 0.14, 2), 0.02)
    if site.dice.chance(0.6):
        model.blocks(site.palette("paint"), points(building.spaced(2 * half_x, 4), 0, 0), (1.8, 0.006, 0.15))
    site.place(model, stand(), sight=False)
