"""Environments: clear to overcast skies over a skyline, with or without a sun."""

import math

import numpy as np

from scenes.checks import Doubles
from scenes.environment import Environment
from scenes.generator.dice import Dice
from scenes.generator.patterns import Field, noise, ramp


def sky(dice: Dice, rows: int, toward_sun: Doubles, sun_irradiance: Doubles, strength: float) -> Environment:
    """A map of `rows` by twice as many texels. Before `strength`, the sky's radiance is about 1."""
    elevation = (0.5 - (np.arange(rows, dtype=np.float32)[:, None] + 0.5) / rows) * np.float32(np.pi)
    azimuth = ((np.arange(2 * rows, dtype=np.float32) + 0.5) / rows - 1) * np.float32(np.pi)
    x, y, z = toward_sun.tolist()
    cosine = np.cos(elevation) * (x * np.cos(azimuth) + z * np.sin(azimuth)) + y * np.sin(elevation)
    detail = noise(dice, rows, dice.between(1.2, 1.6), 2, 2 * rows)
    edge = dice.between(-1.5, 1.8)
    cloud = ramp(detail, edge, edge + dice.scale(0.3, 2))
    haze = np.exp(-dice.between(2, 6) * np.abs(elevation))
    halo = 1 + dice.scale(0.3, 8) * np.exp(dice.scale(3, 30) * (cosine - 1))
    land = elevation < _skyline(dice, 2 * rows)
    land_tone = np.exp(dice.between(0.2, 0.8) * np.roll(detail, rows // 2, axis=0)) * dice.scale(0.06, 0.5)
    cloud_tone = dice.between(0.7, 2) * (1 + 0.15 * detail).clip(0.3, None)
    zenith = np.power((0.35, 0.55, 1), dice.between(0.3, 1.5)).tolist()
    channels = []
    for blue, horizon, ground in zip(
        zenith, dice.glow(0.04).tolist(), (dice.paint(1, 1) ** 2).tolist(), strict=True
    ):
        clear = blue + haze * (1.3 * horizon - blue)
        channels.append(np.where(land, land_tone * ground, (clear + cloud * (cloud_tone - clear)) * halo))
    radiance = np.stack(channels, axis=-1)
    # At least a texel wide, so that some texel's middle lies inside the disc.
    disc = np.nonzero(cosine > math.cos(max(dice.scale(0.005, 0.12) * dice.between(0.3, 1), 2.5 / rows)))
    solid_angle = np.cos(elevation[disc[0]]).sum() * (np.pi / rows) ** 2
    radiance[disc] += sun_irradiance / solid_angle
    return Environment(radiance, strength)


def _skyline(dice: Dice, columns: int) -> Field:
    """Radians of elevation: roofs, or hills and trees."""
    height = dice.scale(0.02, 0.22)
    if dice.chance(0.5):
        return np.asarray(height * dice.arrays.random(64)[np.sort(dice.arrays.integers(64, size=columns))])
    return np.asarray(height * (0.6 + 0.25 * noise(dice, 2, 1, 1, columns)[0]))
