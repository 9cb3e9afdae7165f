"""Bare rooms and studios: a few simple solids on large even surfaces, where no texture hides an error."""

import math

import numpy as np

from scenes.generator import building, props
from scenes.generator.building import WALL
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site
from scenes.material import Material

_HOOKS = 4  # three lamps, and one more for an event


def room(site: Site) -> None:
    """A box, perhaps with stairs or a mirror on a wall. By day it lacks a wall."""
    dice, palette = site.dice, site.palette
    stairs = site.dice.chance(0.25)
    half_x, half_z, height = dice.between(1.6, 4.5), dice.between(1.6, 4), dice.between(2.5, 4)
    if stairs:
        rise, width = dice.between(1.5, 2.6), dice.between(0.9, 1.5)
        flight, length = building.stairs(site, width, rise)
        half_x, half_z = max(half_x, length / 2 + 0.8), max(half_z, 2.2)
        height = rise + 2
        site.place(flight, stand(half_x - length, 0, -half_z))
        for x in half_x - np.linspace(0, length, 8):
            site.claim(x, width / 2 - half_z, 0.6 * width)
    reach = np.array([half_x + WALL, 0, half_z + WALL])
    paper = palette("wall")
    building.slab(site, palette("floor"), -reach - (0, 0.2, 0), reach)
    building.slab(site, paper, np.add(-reach, (0, height, 0)), np.add(reach, (0, height + 0.2, 0)))
    for side, (matrix, length) in enumerate(building.sides(half_x, half_z)):
        if side == 2 and site.daylight:
            continue
        wall = building.wall(paper if dice.chance(0.6) else palette.any_of("wall", "paint"), length, height)
        if dice.chance(0.12) and (mirror := palette.mirror()):
            share = dice.between(0.4, 0.95)
            wall.blocks(mirror, (0, 0.48 * height * share, 0), (share * length, 0.9 * height * share, 0.04))
        site.place(wall, matrix, sight=dice.chance(0.5))
    site.sun_azimuth = dice.between(-0.9, 0.9)
    site.sun_elevations = (0.2, 0.8)
    _arrange(site, half_x - 0.1, half_z - 0.1, height)
    site.allow_camera((0.4 - half_x, 0.5, 0.4 - half_z), (half_x - 0.4, height - 0.6, half_z - 0.4))
    if site.daylight:
        site.allow_camera((-half_x / 2, 0.8, half_z), (half_x / 2, height - 0.6, 2 * half_z + 1))


def studio(site: Site) -> None:
    """A floor under the open sky, perhaps with a backdrop."""
    dice = site.dice
    half = site.dice.between(1.5, 3.5)
    edge = dice.pick((2.5 * half, 200))
    building.slab(site, site.palette("floor"), (-edge, -0.2, -edge), (edge, 0, edge))
    for matrix, length in building.sides(half + 0.2, half + 0.2)[: dice.pick((0, 0, 1, 2))]:
        site.place(building.wall(site.palette("wall"), length, dice.between(2, 4)), matrix, sight=False)
    site.sun_azimuth = dice.angle()
    site.open_air = True
    _arrange(site, half, half, dice.between(3, 5))
    site.allow_camera((-half, 0.4, half), (2 * half, 3.5, 2.2 * half))


def _arrange(site: Site, half_x: float, half_z: float, height: float) -> None:
    """A handful of solids, and hooks with nothing under them."""
    dice = site.dice
    while len(site.hooks) < _HOOKS:  # the stairs leave the middle free
        if spot := site.free_spot(0.8 * half_x, 0.8 * half_z, 0.1):
            site.hooks.append(np.array([spot[0], height, spot[1]]))
    site.sights.append(np.array([0, 0.3, 0]))
    for _ in range(dice.count(2, 8)):
        kind = dice.weighted({_box: 4, _ball: 3.5, _pillar: 2, _slats: 2, _pane: 2, _figure: 1})
        radius = dice.between(0.5, 1.1) if kind in (_slats, _pane) else dice.between(0.25, 0.8)
        if spot := site.free_spot(half_x, half_z, radius):
            turn = dice.angle() * dice.chance(0.7)
            site.place(kind(site, radius, height), stand(spot[0], 0, spot[1], turn))


def _surface(site: Site) -> Material:
    dice, palette = site.dice, site.palette
    smooth = dice.pick((palette.mirror(), palette.glass(solid=True))) if dice.chance(0.18) else None
    return smooth or palette.any_of("paint", "paint", "wall", "glaze", "metal")


def _box(site: Site, radius: float, height: float) -> Model:
    dice = site.dice
    model = Model("box")
    size = np.array([1.4 * radius, dice.scale(0.15, 0.6 * height), radius * dice.between(0.5, 1.4)])
    lift = 0.002  # or the underside of a glass one would lie in the floor
    model.blocks(_surface(site), (0, size[1] / 2 + lift, 0), size, dice.pick((0, 0, 0.02)))
    return model


def _ball(site: Site, radius: float, height: float) -> Model:
    model = Model("ball")
    polar = np.linspace(0, math.pi, 33)
    model.lathe(_surface(site), 0.85 * radius * np.column_stack([np.sin(polar), 1 - np.cos(polar)]), sides=64)
    return model


def _pillar(site: Site, radius: float, height: float) -> Model:
    dice = site.dice
    model = Model("pillar")
    material = site.palette.any_of("wall", "paint", "metal")
    thickness, top = radius * dice.scale(0.05, 0.5), height * dice.pick((1, dice.between(0.3, 0.7)))
    if dice.chance(0.5):
        model.blocks(material, (0, top / 2, 0), (2 * thickness, top, 2 * thickness))
    else:
        model.lathe(material, [(thickness, 0), (thickness, top), (thickness, top), (0, top)], sides=40)
    return model


def _slats(site: Site, radius: float, height: float) -> Model:
    """A fence, a blind or a slatted table."""
    dice = site.dice
    model = Model("slats")
    material = site.palette("paint")
    pitch = dice.scale(0.06, 0.4)
    top = height * dice.between(0.3, 0.65)
    across = building.spaced(1.4 * radius, pitch)
    width = pitch * dice.between(0.2, 0.6)
    kind = dice.pick(("fence", "blind", "table"))
    if kind == "fence":
        model.blocks(material, points(across, top / 2, 0), (width, top, 0.03))
    elif kind == "blind":
        model.blocks(
            material, points(0, top / 2 + building.spaced(top, pitch), 0), (1.9 * radius, width, 0.02)
        )
    else:
        model.blocks(material, points(across, top, 0), (width, 0.02, 1.4 * radius))
        corners = 0.68 * radius * np.array([-1, 1])
        model.blocks(material, points(corners, top / 2, corners[:, None]), (0.04, top, 0.04))
    return model


def _pane(site: Site, radius: float, height: float) -> Model:
    """An upright mirror or sheet of glass."""
    dice, palette = site.dice, site.palette
    model = Model("pane")
    material = dice.pick((palette.mirror(), palette.glass(solid=False))) or palette("metal")
    model.sheet(material, points((-radius, radius), [[height * dice.between(0.4, 0.7)], [0.0]], 0))
    return model


def _figure(site: Site, radius: float, height: float) -> Model:
    return site.dice.pick((props.sculpture, props.vessel))(site, 1.8 * radius)
