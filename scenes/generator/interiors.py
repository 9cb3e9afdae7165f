"""Furnished rooms, and halls with stairs."""

import math

import numpy as np

from scenes.checks import Doubles
from scenes.generator import building, furniture, props
from scenes.generator.building import WALL, Openings
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site
from scenes.material import Material


def room(site: Site) -> None:
    """An office with rows of desks, a lounge, or a room with tables."""
    dice = site.dice
    half_x, half_z, height = dice.between(2.2, 6), dice.between(2, 4.5), dice.between(2.6, 4.2)
    _shell(site, half_x, half_z, height)
    if dice.chance(0.35):
        _desks(site, half_x - 0.7, half_z - 0.7)
    elif dice.chance(0.6):
        _lounge(site)
    furniture.scatter(site, half_x - 0.4, half_z - 0.4, int(half_x * half_z * dice.between(0.5, 1.2)) + 2)
    site.allow_camera((0.4 - half_x, 0.7, 0.4 - half_z), (half_x - 0.4, 2.1, half_z - 0.4))


def stair_hall(site: Site) -> None:
    """A tall room in which a flight along one wall leads to a gallery."""
    dice = site.dice
    storey, width, landing = dice.between(2.4, 3.2), dice.between(1, 1.8), dice.between(1.2, 2)
    flight, length = building.stairs(site, width, storey)
    half_x = (length + landing) / 2 + dice.between(0.4, 1.2)
    half_z = dice.between(1.9, 3.6)
    edge = half_x - landing
    foot = stand(edge - length, 0, -half_z)
    site.place(flight, foot)
    for share in np.linspace(0, 1, 14):
        site.claim(edge - length * share, width / 2 - half_z, width / 2)
        site.sights += [np.array([edge - length * share, storey * (1 - share) + 0.4, width - half_z])] * 2
    building.slab(site, site.palette("floor"), (edge, storey - 0.2, -half_z), (half_x, storey, half_z))
    site.place(furniture.railing(site, 2 * half_z - width), stand(edge, storey, half_z, math.pi / 2))
    _shell(site, half_x, half_z, storey + dice.between(2.3, 3), first_side=2)
    furniture.scatter(site, half_x - 0.3, half_z - 0.3, dice.count(3, 8))
    site.hooks.append(np.array([edge + landing / 2, storey - 0.2, 0]))
    for _ in range(3):
        site.allow_camera((0.4 - half_x, 0.8, width - half_z), (half_x - 0.4, 2.4, half_z - 0.4))
    site.allow_camera((edge - 1, storey + 1.1, 0.4 - half_z), (half_x - 0.4, storey + 1.8, half_z - 0.4))


def _shell(site: Site, half_x: float, half_z: float, height: float, first_side: int = 0) -> None:
    """Floor, ceiling and furnished walls. Windows are in the wall `first_side`, and perhaps in the next."""
    dice, palette = site.dice, site.palette
    reach = np.array([half_x + WALL, 0, half_z + WALL])
    building.slab(site, palette("floor"), -reach - (0, 0.2, 0), reach)
    _ceiling(site, half_x, half_z, height)
    paper = palette("wall")
    trim = palette.any_of("paint", "wood")
    glazed = dice.pick((1, 1, 2)) if site.daylight or dice.chance(0.4) else 0
    dado, cornice = dice.between(0.8, 1.3) * dice.chance(0.45), dice.between(0.06, 0.22) * dice.chance(0.6)
    for side, (matrix, length) in enumerate(building.sides(half_x, half_z)):
        material = paper if dice.chance(0.75) else palette("wall")
        bands = Model("trim")
        bands.blocks(trim, (0, 0.06, 0), (length, 0.12, 0.04), 0.008)
        if cornice:
            building.moulding(site, bands, trim, length, height - cornice, cornice)
        if (side - first_side) % 4 < glazed:
            _window_wall(site, material, matrix, length, height)
        else:
            site.place(building.wall(material, length, height), matrix, sight=False)
            _furnish_wall(site, matrix, length, height)
            if dado:
                _wainscot(site, bands, trim, length, dado)
        site.place(bands, matrix, sight=False)
    site.sun_azimuth = (first_side / 2 + 1) * math.pi + dice.between(-1, 1)
    site.sun_elevations = (0.08, 0.8)
    if glazed and dice.chance(0.3):
        outside = building.sides(half_x, half_z)[first_side][0]
        site.place(
            props.tree(site, dice.between(4, 7)), outside @ stand(dice.between(-3, 3), -1.5, -3.5), False
        )


def _ceiling(site: Site, half_x: float, half_z: float, height: float) -> None:
    dice = site.dice
    model = Model("ceiling")
    material = site.palette("wall")
    beams = site.palette.any_of("wood", "paint", "wall")
    gap = dice.between(0.3, 0.9) if site.daylight and dice.chance(0.2) else 0  # half a skylight
    for sign in (-1, 1):
        model.block(
            material,
            (-half_x - WALL, height, sign * gap),
            (half_x + WALL, height + 0.2, sign * (half_z + WALL)),
        )
    if gap or dice.chance(0.5):
        pitch, depth = dice.scale(0.4, 2), dice.between(0.06, 0.25)
        model.blocks(
            beams,
            points(building.spaced(2 * half_x, pitch), height, 0),
            (0.6 * depth, 2 * depth, 2 * half_z),
            0.01,
        )
        if dice.chance(0.4):
            model.blocks(
                beams,
                points(0, height, building.spaced(2 * half_z, pitch)),
                (2 * half_x, 1.8 * depth, 0.6 * depth),
            )
    if dice.chance(0.25):
        z = dice.arrays.uniform(-half_z, half_z, dice.count(1, 4))
        starts, ends = (points(x, height - 0.3, z) for x in (-half_x, half_x))
        model.rods(site.palette("metal"), starts, ends, dice.scale(0.015, 0.1), 12)
    site.place(model, stand(), sight=False)
    pitch = dice.between(1.4, 3)
    hooks = points(building.spaced(2 * half_x, pitch), height, building.spaced(2 * half_z, pitch)[:, None])
    site.hooks += list(hooks.reshape(-1, 3))


def _window_wall(site: Site, material: Material, matrix: Doubles, length: float, height: float) -> None:
    dice = site.dice
    centers = building.spaced(length - 0.4, dice.between(1.6, 3.4))
    width = (length - 0.4) / len(centers) * dice.between(0.4, 0.8)
    holes = Openings(centers, width, dice.pick((0.2, 0.8, 0.9, 1)), height - dice.between(0.3, 0.6))
    site.place(building.wall(material, length, height, holes), matrix, sight=False)
    window = building.window(site, width, holes.head - holes.sill, dressed=True)
    heater = furniture.radiator(site, 0.8 * width) if holes.sill > 0.75 and dice.chance(0.5) else None
    for x in centers:
        site.place(window, matrix @ stand(x, holes.sill))
        if heater:
            site.place(heater, matrix @ stand(x))


def _wainscot(site: Site, model: Model, trim: Material, length: float, height: float) -> None:
    pitch = site.dice.scale(0.1, 0.8)
    model.blocks(trim, (0, height / 2, 0), (length, height, 0.016))
    boards = points(building.spaced(length, pitch), height / 2 + 0.04, 0)
    model.blocks(trim, boards, (0.85 * pitch, height - 0.25, 0.036), 0.008)
    building.moulding(site, model, trim, length, height, 0.05)


def _furnish_wall(site: Site, matrix: Doubles, length: float, height: float) -> None:
    dice = site.dice
    x = 0.3 - length / 2
    kinds = {furniture.shelves: 3, furniture.cabinet: 2.5, furniture.sofa: 1, building.door: 1.2, None: 3.5}
    while (width := dice.between(0.8, 2.2)) < length / 2 - 0.3 - x:
        kind = dice.weighted(kinds)
        place = matrix @ stand(x + width / 2)
        width = min(width, 1) if kind is building.door else width
        front = (place @ stand(z=0.3))[:3, 3]
        if kind and site.claim(front[0], front[2], 0.4):
            site.place(kind(site, width), place)
        if kind in (None, furniture.sofa) and dice.chance(0.8):
            size = width * dice.between(0.4, 0.95), dice.between(0.4, 1.1)
            site.place(furniture.picture(site, *size), place @ stand(y=dice.between(1.6, 1.9)))
        if height > 4.3 and dice.chance(0.5):
            site.place(furniture.picture(site, 0.6 * width, 1), place @ stand(y=dice.between(3, height - 1)))
        x += width + dice.between(0.05, 0.6)


def _desks(site: Site, half_x: float, half_z: float) -> None:
    dice = site.dice
    width, depth = dice.between(0.7, 1.4), dice.between(0.45, 0.68)
    desk = furniture.table(site, width, depth)
    seat = furniture.chair(site)
    things = [props.clutter(site) for _ in range(4)]
    for x in building.spaced(2 * half_x, width + dice.between(0.4, 0.9)):
        for z in building.spaced(2 * half_z, depth + dice.between(0.8, 1.2)):
            if dice.chance(0.9) and site.claim(x, z, 0.5):
                place = stand(x, 0, z, dice.between(-0.08, 0.08))
                site.place(desk, place)
                site.place(
                    seat, place @ stand(0, 0, -depth / 2 - dice.between(0, 0.3), dice.between(-0.4, 0.4))
                )
                if dice.chance(0.5):
                    top = stand(dice.between(-0.3, 0.3) * width, furniture.TABLE_HEIGHT, 0, dice.angle())
                    site.place(dice.pick(things), place @ top)


def _lounge(site: Site) -> None:
    dice = site.dice
    rug = Model("rug")
    center = stand(turn=dice.count(0, 3) * math.pi / 2)
    site.claim(0, 0, 1.5)
    rug.blocks(site.palette("cloth"), (0, 0.006, 0), (dice.between(2, 3.2), 0.012, dice.between(1.5, 2.4)))
    site.place(rug, center)
    site.place(furniture.table(site, 1.1, 0.6, 0.42), center)
    for x in (-0.3, 0.25):
        site.place(props.clutter(site), center @ stand(x, 0.42, 0, dice.angle()))
    site.place(furniture.sofa(site, dice.between(1.6, 2.4)), center @ stand(z=-1.6))
    site.place(furniture.sofa(site, 0.95), center @ stand(turn=dice.between(1.5, 3)) @ stand(z=-1.8))
