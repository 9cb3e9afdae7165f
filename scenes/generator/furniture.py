"""Furniture. A piece rests on y = 0, is centred in X and faces +Z. One for a wall has its back at z = 0."""

import math

import numpy as np

from scenes.checks import Doubles
from scenes.generator import props
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site
from scenes.material import Material

TABLE_HEIGHT = 0.75


def _legs(site: Site, model: Model, material: Material, half_x: float, half_z: float, height: float) -> None:
    """Four: square, turned or of splayed tube, and perhaps with stretchers."""
    dice = site.dice
    feet = points((-half_x, half_x, half_x, -half_x), 0, (-half_z, -half_z, half_z, half_z))
    style = dice.pick(("square", "turned", "tube"))
    thickness = dice.between(0.025, 0.06)
    top = np.array([0, height, 0])
    if style == "square":
        model.blocks(material, feet + top / 2, (thickness, height, thickness), 0.004)
    elif style == "turned":
        model.lathe(material, props.turned(dice, 0.7 * thickness, height, 0.3, 12), feet, 8)
    else:
        model.rods(material, feet * 1.12, feet * 0.9 + top, 0.3 * thickness, 8)
    if dice.chance(0.55):
        rungs = feet + top * dice.between(0.2, 0.5)
        model.rods(material, rungs, np.roll(rungs, 1, axis=0), 0.2 * thickness)


def table(site: Site, width: float, depth: float, height: float = TABLE_HEIGHT) -> Model:
    dice, palette = site.dice, site.palette
    model = Model("table")
    top = palette.any_of("wood", "wood", "wood", "paint", "glaze")
    thickness = dice.between(0.02, 0.05)
    frame = palette.any_of("wood", "metal", "paint")
    if width == depth:
        rim = [(width / 2, height - thickness)] * 2 + [(width / 2, height)] * 2
        model.lathe(top, [(0, height - thickness), *rim, (0, height)], sides=40)
        model.lathe(frame, props.turned(dice, 0.07, height - thickness, 0.4))
        model.lathe(frame, [(0.28 * width, 0), (0.27 * width, 0.02), (0.03, 0.06)])
        return model
    glass = palette.glass(solid=False) if dice.chance(0.15) else None
    model.blocks(glass or top, (0, height - thickness / 2, 0), (width, thickness, depth), 0.007)
    if not glass and dice.chance(0.6):
        model.blocks(frame, (0, height - thickness - 0.05, 0), (width - 0.12, 0.1, depth - 0.12))
    _legs(site, model, frame, width / 2 - 0.07, depth / 2 - 0.07, height - thickness)
    return model


def chair(site: Site) -> Model:
    dice = site.dice
    model = Model("chair")
    frame, seat = site.palette.any_of("wood", "metal", "paint"), site.palette.any_of("wood", "cloth", "paint")
    half, top = dice.between(0.18, 0.23), dice.between(0.8, 1.05)
    _legs(site, model, frame, half - 0.02, half - 0.02, 0.43)
    model.blocks(seat, (0, 0.45, 0), (2 * half, dice.between(0.025, 0.07), 2 * half), 0.015)
    x = np.linspace(0.02 - half, half - 0.02, dice.pick((2, 2, 5, 7)))
    model.rods(frame, points(x, 0.43, 0.02 - half), points(x, top, -half - 0.05), dice.between(0.007, 0.014))
    u, v = np.linspace(-1, 1, 9), np.linspace(0, dice.between(0.06, 0.28), 3)[:, None]
    model.sheet(seat, points(1.05 * half * u, top + 0.02 - v, 0.035 * u * u - half - 0.05 + 0.1 * v))
    return model


def sofa(site: Site, width: float) -> Model:
    dice = site.dice
    model = Model("sofa")
    cover = site.palette.any_of("cloth", "cloth", "paint")
    seats = max(1, round(width / 0.75))
    soft = dice.between(0.03, 0.08)
    pitch = (width - 0.3) / seats
    x = (np.arange(seats) - (seats - 1) / 2) * pitch
    model.block(cover, (-width / 2, 0.12, 0.05), (width / 2, 0.3, 0.9), 0.02)
    model.blocks(cover, points(x, 0.38, 0.55), (pitch, 0.17, 0.75), soft)
    model.blocks(cover, points(x, 0.65, 0.2), (pitch, 0.55, 0.2), soft, -0.2)
    model.blocks(cover, points((0.07 - width / 2, width / 2 - 0.07), 0.42, 0.48), (0.17, 0.45, 0.88), soft)
    model.blocks(site.palette("cloth"), points(x[::2], 0.62, 0.4), (0.4, 0.36, 0.13), 0.06, -0.45)
    feet = points(np.array([[-1], [1]]) * (width / 2 - 0.08), 0.06, (0.12, 0.82))
    model.blocks(site.palette("wood"), feet, (0.05, 0.12, 0.05))
    return model


def shelves(site: Site, width: float) -> Model:
    dice = site.dice
    model = Model("shelves")
    boards = site.palette.any_of("wood", "wood", "paint", "metal")
    levels = 0.08 + dice.between(0.3, 0.42) * np.arange(dice.count(3, 6))
    height = levels[-1]
    model.blocks(boards, points(0, levels, 0.17), (width, 0.025, 0.32), 0.003)
    uprights = np.linspace(-width / 2, width / 2, int(width / 0.8) + 2)
    model.blocks(boards, points(uprights, height / 2, 0.17), (0.025, height + 0.04, 0.33))
    for y in levels + 0.013:
        if y < height and dice.chance(0.7):
            props.books(site, model, np.array([0.02 - width / 2, y, 0.06]), width - 0.04, 0.27, 0.24)
        else:
            thing = props.vessel(site, dice.between(0.12, 0.26))
            for x in dice.arrays.uniform(-0.42, 0.42, dice.count(1, 4)):
                model.include(thing, stand(x * width, y, 0.18, 0, dice.between(0.7, 1)))
    return model


def cabinet(site: Site, width: float) -> Model:
    """With panelled doors or drawers."""
    dice = site.dice
    model = Model("cabinet")
    body = site.palette.any_of("wood", "paint")
    height = dice.pick((0.8, 0.9, 1.2, 2.0))
    depth = dice.between(0.35, 0.55)
    model.block(body, (-width / 2, 0.04, 0.02), (width / 2, height, depth))
    model.blocks(
        site.palette.any_of("wood", "glaze"),
        (0, height, depth / 2),
        (width + 0.05, 0.03, depth + 0.06),
        0.008,
    )
    columns = max(1, round(width / 0.5))
    rows = dice.count(1, 4)
    size = np.array([width / columns, (height - 0.1) / rows, 0.035])
    fronts = points(
        (np.arange(columns) + 0.5) * size[0] - width / 2,
        (np.arange(rows)[:, None] + 0.5) * size[1] + 0.07,
        depth,
    )
    model.blocks(body, fronts, size - (0.012, 0.012, 0), 0.005)
    model.blocks(body, fronts, size + np.array([-0.12, -0.1, 0.02]), 0.012)
    grip = np.array([0.05, 0, 0])
    handles = fronts + np.array([0, 0, 0.05])
    model.rods(site.palette("metal"), handles - grip, handles + grip, 0.007)
    if height < 1.5:
        model.include(props.clutter(site), stand(dice.between(-0.3, 0.3) * width, height + 0.015, depth / 2))
    return model


def radiator(site: Site, width: float) -> Model:
    model = Model("radiator")
    paint = site.palette.any_of("paint", "metal")
    model.blocks(paint, points(np.arange(-width / 2, width / 2, 0.06), 0.42, 0.1), (0.032, 0.58, 0.12), 0.012)
    model.rods(paint, points(-width / 2, (0.18, 0.66), 0.1), points(width / 2, (0.18, 0.66), 0.1), 0.02)
    return model


def crates(site: Site, size: float) -> Model:
    """A stack of slatted boxes."""
    dice = site.dice
    crate, model = Model("crate"), Model("crates")
    wood = site.palette("wood")
    y = (np.arange(4) + 0.5) * size / 5
    crate.blocks(wood, points(0, y[:, None], (-size / 2, size / 2)), (size, size / 7, 0.015))
    crate.blocks(wood, points((-size / 2, size / 2), y[:, None], 0), (0.015, size / 7, size))
    crate.blocks(
        wood, points(np.array([[-0.46], [0.46]]), 0.4, (-0.46, 0.46)) * size, (0.04, 0.8 * size, 0.04)
    )
    crate.blocks(wood, (0, 0.79 * size, 0), (size, 0.015, size))
    for level in range(dice.count(1, 3)):
        model.include(crate, stand(0, level * 0.8 * size, 0, dice.between(-0.3, 0.3)))
    return model


def exhibit(site: Site, height: float) -> Model:
    """A sculpture or a vessel on a plinth."""
    dice = site.dice
    model = Model("exhibit")
    stone = site.palette.any_of("stone", "paint", "glaze")
    base = height * dice.between(0.3, 0.6)
    model.blocks(stone, (0, base / 2, 0), (0.3 * height, base, 0.3 * height), 0.01)
    model.blocks(stone, points(0, (0.03, base - 0.02), 0), (0.36 * height, 0.06, 0.36 * height), 0.02)
    model.include(
        dice.pick((props.sculpture, props.sculpture, props.vessel))(site, height - base), stand(0, base)
    )
    return model


def frame(model: Model, material: Material, center: Doubles, size: Doubles, bar: float) -> None:
    """Four bars around an upright rectangle. `size` is its width, its height and the bars' depth."""
    width, height, depth = size
    ends = np.array([-0.5, 0.5])
    model.blocks(material, center + points(ends * width, 0, 0), (bar, height + bar, depth), bar / 5)
    model.blocks(material, center + points(0, ends * height, 0), (width - bar, bar, depth), bar / 5)


def picture(site: Site, width: float, height: float) -> Model:
    """A framed picture, board or mirror, centred on the origin."""
    dice = site.dice
    model = Model("picture")
    face = (site.palette.mirror() if dice.chance(0.3) else None) or site.palette("picture")
    center = np.array([0, 0, 0.025])
    model.blocks(face, center, (width, height, 0.01))
    trim = site.palette.any_of("wood", "metal", "paint")
    frame(model, trim, center, np.array([width, height, 0.05]), dice.between(0.02, 0.09))
    return model


def railing(site: Site, length: float, rise: float = 0) -> Model:
    """From the origin along +X, climbing by `rise`: balusters, bars, wires or a perforated sheet."""
    dice = site.dice
    model = Model("railing")
    material = site.palette.any_of("wood", "metal", "paint")
    style = dice.weighted({"balusters": 3, "bars": 3, "wires": 1, "sheet": 1})
    end, up = np.array([length, rise, 0]), np.array([0, 0.95, 0])
    feet = np.linspace(0, 1, int(length / dice.between(0.11, 0.2)) + 2)[:, None] * end
    model.rods(site.palette.any_of("wood", "metal"), up, end + up, dice.between(0.02, 0.04), 10)
    model.blocks(
        material, np.linspace(0, 1, int(length / 1.6) + 2)[:, None] * end + up / 2, (0.05, 1, 0.05), 0.006
    )
    if style == "balusters":
        model.lathe(material, props.turned(dice, dice.between(0.02, 0.04), up[1], 0.4, 10)[2:-2], feet, 6)
    elif style == "bars":
        model.rods(material, feet, feet + up, dice.between(0.005, 0.014), 5)
    elif style == "wires":
        heights = np.linspace(0.15, 0.85, dice.count(3, 7))[:, None] * up
        model.rods(material, heights, heights + end, dice.between(0.003, 0.012), 5)
    else:
        model.sheet(site.palette("lattice"), np.array([[0.9 * up, 0.9 * up + end], [0 * up, end]]))
    return model


def seating(site: Site, seat: Model) -> tuple[Model, float]:
    """A laid table with copies of `seat` about it, and the radius that they take up."""
    dice = site.dice
    model = Model("seating")
    depth = dice.between(0.7, 1.1)
    width = depth if dice.chance(0.4) else dice.between(1.2, 2)
    model.include(table(site, width, depth), stand())
    for side in range(4):
        reach = (width if side % 2 else depth) / 2 + dice.between(0.05, 0.35)
        if dice.chance(0.8):
            model.include(seat, stand(turn=side * math.pi / 2) @ stand(0, 0, -reach, dice.between(-0.4, 0.4)))
    for _ in range(dice.count(1, 4)):
        x, z = (dice.between(-0.3, 0.3) * side for side in (width, depth))
        model.include(props.clutter(site), stand(x, TABLE_HEIGHT, z, dice.angle()))
    return model, width / 2 + 0.35


def scatter(site: Site, half_x: float, half_z: float, count: int) -> None:
    """Puts about `count` things on the free floor within a rectangle about the origin."""
    dice = site.dice
    seat = chair(site)
    stock: list[tuple[Model, float]] = []
    for _ in range(count):
        if len(stock) < 7 and (not stock or dice.chance(0.7)):
            kind = dice.weighted({props.plant: 3, exhibit: 2, crates: 1, props.vessel: 1, None: 4})
            size = dice.between(0.35, 0.7) if kind in (crates, props.vessel) else dice.between(0.9, 1.9)
            stock.append((kind(site, size), 0.4) if kind else seating(site, seat))
            model, radius = stock[-1]
        else:
            model, radius = dice.pick([*stock, (seat, 0.3)])
        if spot := site.free_spot(half_x, half_z, radius):
            site.place(model, stand(spot[0], 0, spot[1], dice.angle()))
