"""Light from infinitely far away."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from scenes import checks, limits
from scenes.checks import Color, Doubles, Floats
from scenes.errors import SceneError
from scenes.transforms import normalized


@dataclass(frozen=True, eq=False)
class Environment:
    """Radiance by direction, as a latitude-longitude map.

    `radiance` is (H, W, 3), linear. Row 0 looks up +Y, and u = 0.5 + atan2(z, x) / 2 pi. It is multiplied by
    `strength` and turned about +Y by `rotation` degrees.
    """

    radiance: Floats = field(repr=False)
    strength: float = 1.0
    rotation: float = 0.0

    def __post_init__(self) -> None:
        radiance = checks.finite("an environment's radiance", self.radiance, (None, None, 3), np.float32)
        if not radiance.size or radiance.min() < 0:
            raise SceneError("an environment's radiance needs at least one pixel, and no negative value")
        limits.IMAGE_SIDE.check(max(radiance.shape[:2]))
        values = {
            "radiance": radiance,
            "strength": checks.number("an environment's strength", self.strength, 0),
            "rotation": checks.number("an environment's rotation", self.rotation),
        }
        checks.settle(self, values)


def directions(width: int, height: int) -> Doubles:
    """(height, width, 3): where the middle of each pixel of an unrotated map looks."""
    polar = (np.arange(height)[:, None] + 0.5) / height * np.pi
    azimuth = ((np.arange(width) + 0.5) / width - 0.5) * 2 * np.pi
    axes = np.sin(polar) * np.cos(azimuth), np.cos(polar), np.sin(polar) * np.sin(azimuth)
    return np.stack(np.broadcast_arrays(*axes), axis=-1)


def sky(
    sun: ArrayLike = (0.45, 0.65, 0.6),
    *,
    strength: float = 1.0,
    zenith: Color = (0.36, 0.52, 0.85),
    horizon: Color = (0.88, 0.90, 0.94),
    ground: Color = (0.27, 0.25, 0.23),
    glow: Color = (3.6, 3.0, 2.1),
) -> Environment:
    """A hazy day: a gradient over plain ground, with a wide `glow` in the direction `sun`.

    There is no disc, so it converges quickly; a directional `Light` gives hard shadows. The default glow is
    above and in front of a model, and makes the light on it close to white.
    """
    view = directions(256, 128)
    elevation = view[..., 1:2]
    toward_sun = (view @ normalized(checks.finite("sun", sun, (3,), np.float64)))[..., None]
    haze = np.exp(-4 * np.abs(elevation))
    above = np.add(zenith, haze * np.subtract(horizon, zenith)) + np.exp(9 * (toward_sun - 1)) * glow
    below = np.add(ground, haze**4 * np.subtract(horizon, ground) * 0.6)
    blend = 0.5 + 0.5 * np.tanh(elevation * 50)
    return Environment(below + blend * (above - below), strength)
