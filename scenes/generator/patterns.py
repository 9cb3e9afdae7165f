"""Square pictures that tile, with the statistics of photographed surfaces. Colours are sRGB, from 0 to 1."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenes.generator.dice import Dice

Field = NDArray[Any]  # (side, side), or with a last axis of channels


class Pattern(NamedTuple):
    color: Field  # (side, side, 3), or 4 with alpha
    height: Field  # (side, side), varying by about 1


@cache
def _log_frequencies(rows: int, columns: int, stretch: float) -> Field:
    """Of a real transform, in cycles across the picture's height. The mean gets infinity."""
    down, across = np.fft.fftfreq(rows)[:, None] * rows, np.fft.rfftfreq(columns) * rows
    frequencies = np.hypot(down, across * stretch)
    frequencies[0, 0] = np.inf
    return np.log(frequencies).astype(np.float32)


def noise(dice: Dice, rows: int, slope: float = 1, stretch: float = 1, columns: int = 0) -> Field:
    """Unit variance, with amplitudes that fall as frequency ** -slope. `stretch` draws it out sideways."""
    shape = rows, columns or rows
    amplitudes = np.exp(np.float32(-slope) * _log_frequencies(*shape, stretch))
    parts = dice.arrays.random((*amplitudes.shape, 2), np.float32) - np.float32(0.5)
    field = np.fft.irfft2(parts.view(np.complex64)[..., 0] * amplitudes, shape)
    return np.asarray(field / field.std())


def ramp(field: Field, low: float, high: float) -> Field:
    """0 up to `low`, and 1 from `high`."""
    return np.asarray(((field - low) / (high - low)).clip(0, 1))


def plaster(dice: Dice, side: int, color: Field) -> Pattern:
    """Paint, render or concrete: faint to heavy mottling, with stains."""
    fine, broad = noise(dice, side, dice.between(0.5, 1.1)), noise(dice, side, dice.between(1.1, 1.6))
    stains = ramp(broad + 0.4 * fine, dice.between(0, 1.2), 2) * dice.scale(0.05, 0.9)
    tone = 1 + dice.scale(0.01, 0.1) * fine + dice.scale(0.005, 0.05) * broad
    return Pattern(_blend(color, color * dice.paint(0.5, 0.9), stains, tone), 0.4 * fine - stains)


def marble(dice: Dice, side: int, color: Field) -> Pattern:
    swirl, fine = noise(dice, side, dice.between(1.4, 1.9), dice.pick((1, 2))), noise(dice, side, 0.9)
    veins = np.exp(-np.abs(np.sin(dice.between(1, 3) * swirl)) * dice.scale(3, 14)) * dice.between(0.3, 0.9)
    return Pattern(_blend(color, dice.paint(0.1), veins, 1 + dice.scale(0.02, 0.09) * fine), 0.1 * fine)


def wood(dice: Dice, side: int, color: Field) -> Pattern:
    fibres = noise(dice, side, dice.between(0.6, 1), 16)
    years = _axis(side)[:, None] * dice.count(6, 28)
    rings = (years + dice.between(0.3, 1.5) * noise(dice, side, 2.2, 4)) % 1
    late = rings**3 * dice.between(0.15, 0.8)
    tone = 1 + dice.scale(0.03, 0.13) * fibres
    return Pattern(_blend(color, color * (0.6, 0.5, 0.42), late, tone), 0.25 * fibres - 0.3 * late)


def planks(dice: Dice, side: int, color: Field) -> Pattern:
    shade, inside = _courses(dice, side, dice.count(6, 20), dice.count(1, 4), None, 0)
    grain = wood(dice, side, color)
    # Each plank is cut from another part of the timber.
    rows = np.arange(side)[:, None]
    columns = (np.arange(side) + (shade * side).astype(np.intp)) % side
    joint = ramp(inside, 0, dice.between(0.8, 2))
    tone = (1 + dice.scale(0.08, 0.4) * (shade - 0.5)) * (0.35 + 0.65 * joint)
    return Pattern(grain.color[rows, columns] * tone[..., None], grain.height[rows, columns] + 2 * joint)


def masonry(dice: Dice, side: int, color: Field) -> Pattern:
    """Bricks or weathered blocks, in mortar."""
    rows = 2 * dice.count(2, 12)
    stagger = dice.pick((0.5, 0.5, None))
    shade, inside = _courses(dice, side, rows, max(2, round(rows / dice.between(1.5, 3.2))), stagger, 0.25)
    return _laid(dice, side, color, shade, inside, side / rows * dice.between(0.025, 0.09))


def cobbles(dice: Dice, side: int, color: Field) -> Pattern:
    """The Voronoi cells of a shaken grid."""
    count = dice.count(5, 18)
    seeds = dice.arrays.random((3, count, count), np.float32)
    place = _axis(side) * count
    cell = place.astype(np.intp)
    within = place % 1
    nearest, second, shade = np.full((3, side, side), 9, np.float32)
    for down, across in np.ndindex(3, 3):
        y, x, own = seeds.take(cell + down - 1, 1, mode="wrap").take(cell + across - 1, 2, mode="wrap")
        distance = np.sqrt((y + (down - 1 - within[:, None])) ** 2 + (x + (across - 1 - within)) ** 2)
        shade = np.where(distance < nearest, own, shade)
        nearest, second = np.minimum(nearest, distance), np.minimum(second, np.maximum(nearest, distance))
    pitch = side / count
    return _laid(dice, side, color, shade, (second - nearest) * (pitch / 2), pitch * dice.between(0.02, 0.06))


def tiles(dice: Dice, side: int, color: Field) -> Pattern:
    count = 2 * dice.count(1, 9)
    shade, inside = _courses(dice, side, count, count, 0, 0)
    face = dice.pick((marble, plaster, ornament))(dice, side, color)
    joint = ramp(inside, 0.3, dice.between(1, 2.5))
    tone = 1 + dice.scale(0.03, 0.3) * (shade - 0.5)
    if dice.chance(0.3):
        cell = (_axis(side) * count).astype(np.int8)
        tone = tone * (1 - np.float32(dice.between(0.2, 0.8)) * ((cell[:, None] + cell) & 1))
    grout = dice.paint(0.15, 0.8, 0).astype(np.float32)
    return Pattern(
        grout + (face.color * tone[..., None] - grout) * joint[..., None], 2 * joint + face.height / 4
    )


def weave(dice: Dice, side: int, color: Field) -> Pattern:
    """Cloth: plain, striped or checked."""
    threads = np.sin(_axis(side) * (np.pi * side / dice.pick((2, 4, 8))))
    height = threads[:, None] * threads + 0.4 * noise(dice, side, 0.4, 4)
    bands = dice.arrays.random(dice.pick((8, 16, 32, 64)), np.float32)
    stripes = (bands > 0.6).repeat(side // len(bands)).astype(np.float32)
    dye = stripes * dice.pick((0, 0.5, 1)) + stripes[:, None] * dice.pick((0, 0, 0.5))
    tone = 1 + dice.scale(0.03, 0.14) * height + dice.scale(0.01, 0.06) * noise(dice, side, 1.1)
    return Pattern(_blend(color, dice.paint(0.1, vivid=0.4), dye.clip(0, 1), tone), 0.6 * height)


def ornament(dice: Dice, side: int, color: Field) -> Pattern:
    """A mirrored, repeated motif, as on wallpaper, carpets, brocade and carved stone."""
    repeats = dice.pick((1, 2, 2, 4))
    motif = noise(dice, side // repeats, dice.between(1.5, 2.2))
    motif = motif + motif[:, ::-1]
    motif = motif + motif[::-1] if dice.chance(0.6) else motif
    motif = np.sin(np.tile(motif / motif.std(), (repeats, repeats)) * dice.between(2, 5))
    edge = dice.between(-0.2, 0.7)
    fine = noise(dice, side, 0.7)
    figure = ramp(motif, edge, edge + 0.25)
    second = dice.paint(0.1, vivid=0.35) if dice.chance(0.55) else color * dice.between(0.6, 0.92)
    return Pattern(
        _blend(color, second, figure, 1 + dice.scale(0.015, 0.1) * fine), 1.5 * figure + 0.2 * fine
    )


def dead_leaves(dice: Dice, side: int, color: Field) -> Pattern:
    """Shapes of all sizes that hide each other (Lee et al. 2001): pictures, terrazzo, gravel."""
    count = 500
    largest = side * dice.scale(0.05, 0.3)
    radii = np.sort(largest * dice.arrays.uniform(0.004, 1, count) ** -0.7 / 0.004**-0.7 + 2)[::-1]
    labels = np.zeros((side, side), np.intp)
    squares = dice.between(0, 1) ** 2
    for label, (radius, (y, x, shape)) in enumerate(zip(radii, dice.arrays.random((count, 3)), strict=True)):
        span = np.arange(-int(radius), int(radius) + 1)
        window = np.ix_((span + int(y * side)) % side, (span + int(x * side)) % side)
        covered = (span[:, None] ** 2 + span**2 <= radius**2) | (shape < squares)
        labels[window] = np.where(covered, label, labels[window])
    paints = np.array([color, *(dice.paint(0.08, vivid=0.3) for _ in range(5))])
    paints = color + (paints[dice.arrays.integers(6, size=count)] - color) * dice.between(0.3, 1)
    shades = dice.arrays.uniform(0.7, 1.15, count).astype(np.float32)
    tone = shades[labels] + dice.scale(0.03, 0.15) * noise(dice, side, 1.2)
    return Pattern(paints.astype(np.float32)[labels] * tone[..., None], 2 * tone)


def writing(dice: Dice, side: int, color: Field) -> Pattern:
    """Lines of print or chalk."""
    dot = dice.pick((1, 2, 2, 4))
    dots = side // dot
    words = (dice.arrays.random((dots // 8, dots // 4)) < 0.8) & (dice.arrays.random((dots // 8, 1)) < 0.75)
    strokes = (dice.arrays.random((dots, dots)) < 0.5) & words.repeat(8, 0).repeat(4, 1)
    strokes &= (np.arange(dots)[:, None] % 8 < 5) & (np.arange(dots) % 4 < 3)
    ink = strokes.repeat(dot, 0).repeat(dot, 1) * np.float32(dice.between(0.5, 1))
    smudges = noise(dice, side, 1.3)
    return Pattern(
        _blend(color, np.full(3, 0.1 if color.mean() > 0.45 else 0.9), ink, 1 + 0.04 * smudges), ink / 9
    )


def foliage(dice: Dice, side: int, color: Field) -> Pattern:
    """A spray of pointed leaves, with alpha."""
    picture = np.zeros((side, side, 4), np.float32)
    picture[..., :3] = color
    length = side * dice.scale(0.06, 0.2)
    slimness = dice.scale(1.8, 6)
    span = np.arange(-int(length), int(length) + 1, dtype=np.float32) / length
    for _ in range(min(int(0.16 * slimness * (side / length) ** 2), 70)):
        y, x = (dice.count(0, side - len(span)) for _ in range(2))
        turn = dice.angle()
        along = np.cos(turn) * span + np.sin(turn) * span[:, None]
        across = np.abs(np.cos(turn) * span[:, None] - np.sin(turn) * span) * slimness
        leaf = across < 1 - along**2
        window = picture[y : y + len(span), x : x + len(span)]
        window[leaf, :3] = np.outer(1.15 - 0.4 * across[leaf], color * dice.arrays.uniform(0.8, 1.2, 3))
        window[leaf, 3] = 1
    return Pattern(picture, picture[..., 1] * 4)


def lattice(dice: Dice, side: int, color: Field) -> Pattern:
    """Wire mesh, perforated sheet or fretwork, with alpha."""
    phase = _axis(side) * (np.pi * dice.count(3, 12))
    if dice.chance(0.5):
        diagonals = np.sin(phase + phase[:, None]) * np.sin(phase - phase[:, None])
        solid = np.abs(diagonals) < dice.between(0.1, 0.3)
    else:
        solid = np.abs(np.sin(phase) * np.sin(phase[:, None])) < dice.between(0.2, 0.6)
    face = plaster(dice, side, color)
    return Pattern(np.dstack([face.color, solid.astype(np.float32)]), face.height)


def _axis(side: int) -> Field:
    return (np.arange(side, dtype=np.float32) + 0.5) / side


def _blend(first: Field, second: Field, share: Field, tone: Field) -> Field:
    """Between two colours, and then darkened or lightened."""
    channels = [(a + (b - a) * share) * tone for a, b in zip(first.tolist(), second.tolist(), strict=True)]
    return np.stack(channels, axis=-1)


def _courses(
    dice: Dice, side: int, rows: int, columns: int, stagger: float | None, unevenness: float
) -> tuple[Field, Field]:
    """Rows of blocks, shifted by `stagger` or at random: a number for each block, and texels to its edge."""
    down = _axis(side) * rows
    down += unevenness * np.sin(_axis(side) * (2 * np.pi * dice.count(1, 3)))
    row = down.astype(np.intp) % rows
    shifts = dice.arrays.random(rows) if stagger is None else stagger * np.arange(rows)
    across = _axis(side) * columns + shifts.astype(np.float32)[:, None]
    shades = dice.arrays.random((rows, columns), np.float32)
    shade = np.take_along_axis(shades, across.astype(np.intp) % columns, axis=1)[row]
    to_end, to_bed = ((0.5 - np.abs(t % 1 - 0.5)) * (side / n) for t, n in ((across, columns), (down, rows)))
    return shade, np.minimum(to_end[row], to_bed[:, None])


def _laid(dice: Dice, side: int, color: Field, shade: Field, inside: Field, gap: float) -> Pattern:
    """Chipped stones between joints that are twice `gap` texels wide."""
    fine, broad = noise(dice, side, dice.between(0.6, 1)), noise(dice, side, 1.3)
    stone = ramp(inside + gap * dice.between(0.1, 0.5) * (fine + broad), 0.5 * gap, 1.5 * gap + 0.5)
    tone = 1 + dice.scale(0.1, 0.5) * (shade - 0.5) * stone + dice.scale(0.04, 0.13) * fine
    tone += dice.scale(0.02, 0.09) * broad
    mortar = color * dice.between(0.35, 0.8) if dice.chance(0.7) else dice.paint(0.5, 0.8, 0)
    return Pattern(_blend(mortar, color, stone, tone), (2 + shade) * stone + 0.35 * fine + 0.3 * broad)
