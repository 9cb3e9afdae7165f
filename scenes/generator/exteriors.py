"""Courtyards between colonnades, and streets."""

import math

import numpy as np

from scenes.checks import Doubles
from scenes.generator import building, furniture, props
from scenes.generator.building import WALL, Openings
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site


def courtyard(site: Site) -> None:
    """Storeys of arcades around a well of sky, with hanging cloth and plants."""
    dice, palette = site.dice, site.palette
    bay, aisle, storey = dice.between(2, 3.4), dice.between(2, 3.5), dice.between(3.3, 4.8)
    half_x, half_z = bay * dice.count(3, 6) / 2, bay * dice.count(1, 3) / 2
    storeys = dice.pick((1, 2, 2, 3))
    outer = np.array([half_x + aisle + WALL, 0, half_z + aisle + WALL])
    building.slab(site, palette("paving"), -outer - (0, 0.2, 0), outer)
    for level in range(storeys):
        _arcades(site, half_x, half_z, bay, aisle, storey, level)
    for x in building.spaced(2 * half_x, bay) if dice.chance(0.5) else ():
        if dice.chance(0.55):
            cloth = Model("banner")
            cloth.sheet(palette("cloth"), props.swag(dice, 2 * half_z, bay * dice.between(0.3, 0.6)))
            site.place(cloth, stand(x, storey * dice.count(1, storeys) + 0.2))
    if half_z > 2 and dice.chance(0.4) and (spot := site.free_spot(half_x, half_z, 0.6)):
        site.place(props.tree(site, dice.between(3.5, 6)), stand(spot[0], 0, spot[1]))
    furniture.scatter(site, half_x + aisle, half_z + aisle, dice.count(6, 22))
    for _ in range(2):
        site.allow_camera((-half_x - aisle / 2, 0.8, -half_z), (half_x + aisle / 2, 2.6, half_z))
    site.allow_camera(-outer + (0.7, 1, 0.7), outer + np.array([-0.7, 2.2, -0.7]))
    site.allow_camera((-half_x, 2, -half_z), (half_x, storey * storeys - 1, half_z))
    site.sun_azimuth = dice.angle()
    site.sun_elevations = (0.2, 1.45)


def _arcades(
    site: Site, half_x: float, half_z: float, bay: float, aisle: float, storey: float, level: int
) -> None:
    dice, palette = site.dice, site.palette
    stone = palette("stone")
    radius = dice.between(0.13, 0.3)
    spring = max(storey - bay / 2 - 0.45, 2)
    column = building.column(site, spring, radius)
    arch = building.arch(site, stone, bay, storey - spring, 2 * radius)
    rail = furniture.railing(site, bay) if level else None
    hangings = [_hanging(site, bay - 2 * radius, spring) for _ in range(3)]
    hung = dice.pick((0.15, 0.5, 0.8))
    pot = props.plant(site, dice.between(0.8, 1.5))
    ornaments = [building.door(site, 1.3), _relief(site), furniture.picture(site, 1, 1.4)]
    for matrix, length in building.sides(half_x, half_z):
        floor = stand(y=level * storey) @ matrix
        deck = Model("gallery")
        deck.block(stone, (-length / 2 - aisle, storey - 0.25, -aisle), (length / 2, storey - 0.002, -radius))
        joists = points(building.spaced(length, bay / 2), storey - 0.3, -aisle / 2)
        deck.blocks(palette.any_of("stone", "wood"), joists, (0.18, 0.25, aisle - radius), 0.02)
        cornice = Model("cornice")
        building.moulding(site, cornice, palette("stone"), length, storey - 0.25, 0.25)
        site.place(deck, floor, sight=False)
        site.place(cornice, floor @ stand(z=radius))
        site.place(
            building.wall(palette("stone"), length + 2 * aisle, storey), floor @ stand(z=-aisle), False
        )
        for x in building.spaced(length, bay):
            place = floor @ stand(x)
            site.place(column, place @ stand(-bay / 2), sight=not level)
            site.place(arch, place @ stand(y=spring), sight=dice.chance(0.5))
            if rail:
                site.place(rail, place @ stand(-bay / 2), sight=False)
            if dice.chance(hung):
                site.place(dice.pick(hangings), place @ stand(y=spring))
            if dice.chance(0.4):
                ornament = dice.pick(ornaments)
                site.place(ornament, place @ stand(0, 0 if ornament is ornaments[0] else 1.8, -aisle))
            if not level:
                foot = (place @ stand(-bay / 2))[:3, 3]
                site.claim(foot[0], foot[2], 2 * radius)
                if dice.chance(0.35):
                    site.place(pot, place @ stand(-bay / 2, 0, radius + 0.5, dice.angle()))
            site.hooks.append((place @ stand(0, storey - 0.3, -aisle / 2))[:3, 3])


def _hanging(site: Site, width: float, drop: float) -> Model:
    """Below y = 0: a curtain on a pole, a creeper, or a bowl on chains."""
    dice = site.dice
    model = Model("hanging")
    kind = dice.weighted({"curtain": 5, "creeper": 2, "bowl": 1.5})
    model.rods(site.palette("metal"), (-width / 2 - 0.1, 0, 0), (width / 2 + 0.1, 0, 0), 0.02)
    if kind == "curtain":
        model.sheet(site.palette("cloth"), props.drape(dice, width, drop * dice.between(0.6, 0.97)))
    elif kind == "creeper":
        reach = np.array([0.3, drop / 2, 0.25])
        props.leaves(site, model, np.array([-width / 2, -0.3 * drop, 0.25]), reach, 0.45, dice.count(60, 160))
    else:
        angle = np.arange(3) * math.tau / 3
        model.rods(
            site.palette("metal"), (0, 0, 0), points(0.2 * np.cos(angle), -0.7, 0.2 * np.sin(angle)), 0.006, 4
        )
        model.lathe(site.palette("metal"), [(0, -0.92), (0.12, -0.9), (0.2, -0.8), (0.23, -0.7)], flutes=8)
        props.leaves(site, model, np.array([0, -0.65, 0]), np.array([0.25, 0.15, 0.25]), 0.3, 25)
    return model


def _relief(site: Site) -> Model:
    """A carved panel, centred on the origin."""
    dice = site.dice
    model = Model("relief")
    stone = site.palette("stone")
    x, y = np.linspace(-0.6, 0.6, 48), np.linspace(0.6, -0.6, 48)[:, None]
    waves = dice.arrays.normal(0, 14, (8, 2))
    carving = sum(np.cos(a * x) * np.sin(b * y + a) for a, b in waves.tolist())
    model.sheet(stone, points(x, y, 0.02 + 0.03 * np.abs(carving) + 0.2 * np.exp(-9 * (x * x + y * y))))
    furniture.frame(model, stone, np.zeros(3), np.array([1.25, 1.25, 0.25]), 0.12)
    return model


def street(site: Site) -> None:
    """Two rows of houses along X, or one that faces a park."""
    dice, palette = site.dice, site.palette
    half_x, half_z = dice.between(10, 20), dice.between(2.5, 7)
    building.slab(site, palette("paving"), (-200, -0.2, -200), (200, 0, 200))
    trees = [props.tree(site, dice.between(3.5, 7)) for _ in range(2)]
    for side, (matrix, length) in enumerate(building.sides(half_x, half_z)):
        if side == 0 or dice.chance(0.6):
            _terrace(site, matrix, length)
            continue
        site.place(furniture.railing(site, length), matrix @ stand(-length / 2))
        for x in building.spaced(length, 3):
            place = stand(x, 0, -dice.between(1, 9), dice.angle(), dice.between(0.7, 1.4))
            site.place(dice.pick(trees), matrix @ place)
    post = Model("post")
    post.lathe(palette("metal"), props.turned(dice, 0.07, 3.8, 0.3), sides=10)
    post.rods(palette("metal"), (0, 3.7, 0), (0, 3.7, 0.8), 0.025)
    for x in building.spaced(2 * half_x, dice.between(3, 7)):
        place = stand(turn=dice.pick((0, math.pi))) @ stand(x, 0, 1 - half_z)
        site.place(post, place)
        site.hooks.append((place @ stand(0, 3.7, 0.75))[:3, 3])
        if dice.chance(0.4) and (spot := site.free_spot(half_x, half_z, 0.6)):
            site.place(dice.pick(trees), stand(spot[0], 0, spot[1], dice.angle()))
    furniture.scatter(site, half_x, half_z, dice.count(14, 36))
    site.allow_camera((1 - half_x, 0.6, 1 - half_z), (half_x - 1, 3.5, half_z - 1))
    site.sun_azimuth = dice.angle()
    site.open_air = True


def _terrace(site: Site, matrix: Doubles, length: float) -> None:
    dice, palette = site.dice, site.palette
    centers = building.spaced(length, dice.between(7, 12))
    width = length / len(centers)
    for center in centers:
        material = palette.any_of("stone", "wall")
        storey = dice.between(2.8, 3.5)
        holes = Openings(
            building.spaced(width - 1, dice.between(1.8, 2.8)), dice.between(0.8, 1.3), 0.9, storey - 0.5
        )
        level = Model("storey")
        window = building.window(site, holes.width, holes.head - holes.sill, False)
        level.include(building.wall(material, width - 2 * WALL, storey, holes), stand())
        level.block(material, (-width / 2, 0, -4), (width / 2, storey, -WALL - 0.6))
        building.moulding(site, level, palette("stone"), width, storey - 0.2, 0.2)
        for x in holes.centers:
            level.include(window, stand(x, holes.sill))
        place = matrix @ stand(center, 0, -dice.between(0, 0.6))
        for floor in range(dice.count(1, 3)):
            site.place(level, place @ stand(y=floor * storey))
        extra = Model("frontage")
        if dice.chance(0.5):
            t = np.linspace(0, 1, 6)[:, None]
            x = np.linspace(-0.35, 0.35, 30) * width
            extra.sheet(
                palette("cloth"), points(x, storey - 0.3 - 0.6 * t * t + 0.03 * t * np.sin(9 * x), 1.5 * t)
            )
        else:
            extra.block(
                palette("stone"), (-0.3 * width, storey - 0.1, 0), (0.3 * width, storey + 0.02, 1), 0.02
            )
            extra.include(furniture.railing(site, 0.6 * width), stand(-0.3 * width, storey, 0.95))
        extra.rods(palette("metal"), (width / 2 - 0.2, 0, 0.08), (width / 2 - 0.2, storey, 0.08), 0.04, 8)
        extra.block(palette("stone"), (-width / 2, 0, 0), (width / 2, 0.12, 0.8), 0.02)
        site.place(extra, place)
