"""Lights a site: by day from the environment, otherwise with lamps."""

import math
from dataclasses import dataclass, field

import numpy as np

from scenes.checks import Doubles
from scenes.generator import skies
from scenes.generator.dice import Dice
from scenes.generator.model import Model, points, stand
from scenes.generator.site import Site
from scenes.light import Light
from scenes.material import Material
from scenes.node import Node
from scenes.scene import Scene
from scenes.transforms import look_at, normalized

_MOST_LAMPS = 40


@dataclass
class Lighting:
    """What the action may change."""

    level: float  # about the radiance of a lit surface
    sources: list[Light | Material] = field(default_factory=list)
    sun: Node | None = None  # if it is a directional light

    @classmethod
    def drawn(cls, dice: Dice) -> "Lighting":
        return cls(dice.scale(0.005, 200))


def color_attribute(source: Light | Material) -> str:
    """What a track drives to switch, dim or tint a source."""
    return "color" if isinstance(source, Light) else "emission"


def illuminate(site: Site, scene: Scene) -> Lighting:
    """Adds the environment and the lights to `scene`, and the lamps' bodies to `site`."""
    dice = site.dice
    lighting = Lighting.drawn(dice)
    if site.daylight:
        _daylight(site, scene, lighting, lighting.level * (1 if site.open_air else 8))
        if dice.chance(0.25):
            _lamps(site, scene, lighting, lighting.level * dice.scale(0.1, 1))
    else:
        if site.open_air or dice.chance(0.5):
            _daylight(site, scene, lighting, lighting.level * dice.scale(0.01, 0.25))
        for _ in range(dice.pick((1, 1, 2))):
            _lamps(site, scene, lighting, lighting.level * dice.scale(0.5, 2))
    return lighting


def toward_sun(site: Site) -> Doubles:
    elevation = site.dice.between(*site.sun_elevations)
    turn = site.sun_azimuth
    return normalized(points(math.sin(turn), math.tan(elevation), math.cos(turn)))


def add_sun(scene: Scene, lighting: Lighting, toward: Doubles, color: Doubles, irradiance: float) -> None:
    sun = Light("directional", tuple(color), irradiance, name="sun")
    lighting.sun = scene.add(light=sun, matrix=look_at(toward, (0, 0, 0)))
    lighting.sources.append(sun)


def _daylight(site: Site, scene: Scene, lighting: Lighting, strength: float) -> None:
    dice = site.dice
    toward = toward_sun(site)
    kind = dice.weighted(
        {"disc": 6, "directional": 2, "none": 2} if site.daylight else {"disc": 1, "none": 3}
    )
    color = dice.glow(0.01)
    power = dice.scale(2, 50)
    scene.environment = skies.sky(
        dice, 512 if site.open_air else 256, toward, color * power * (kind == "disc"), strength
    )
    if kind == "directional":
        add_sun(scene, lighting, toward, color, power * strength)


def _lamps(site: Site, scene: Scene, lighting: Lighting, level: float) -> None:
    """One kind of lamp on a few or on many hooks, in up to three circuits."""
    dice = site.dice
    hooks = dice.arrays.permutation(np.array(site.hooks))
    fewest = 1 + len(hooks) // 8
    hooks = hooks[: dice.count(fewest, fewest + 2) if dice.chance(0.45) else _MOST_LAMPS]
    intensity = level * 8 * len(site.hooks) / len(hooks)
    kind = dice.weighted({"panel": 3, "globe": 2, "tube": 1.2, "string": 0.8, "point": 1.5, "spot": 1.5})
    drop = dice.between(0.35, 0.9)
    color = dice.glow()
    shift = points(dice.between(-0.3, 0.3), 0, dice.between(-0.3, 0.3))
    for circuit in np.array_split(hooks + shift, min(dice.count(1, 3), len(hooks))):
        source: Light | Material
        if kind in ("point", "spot"):
            source = Light("point", tuple(color), intensity)
            if kind == "spot":
                source.kind = "spot"
                source.outer_angle = dice.between(0.4, 1.2)
                source.inner_angle = source.outer_angle * dice.between(0, 0.95)
                source.intensity = 3 * intensity
            body = _pendant(site, drop - 0.12, shaded=dice.chance(0.5))
            for hook in circuit:
                aim = (dice.between(-0.7, 0.7), -1, dice.between(-0.7, 0.7))
                bulb = hook - (0, drop, 0)
                scene.add(light=source, matrix=look_at(bulb, bulb + aim))
        else:
            body, source = _luminaire(site, kind, drop, color * intensity)
        lighting.sources.append(source)
        color = dice.glow(0.3) if dice.chance(0.25) else color
        for hook in circuit:
            site.place(body, stand(*hook), sight=dice.chance(0.3))


def _pendant(site: Site, drop: float, shaded: bool) -> Model:
    """A flex from the origin, and perhaps a shade at its end."""
    model = Model("lamp")
    metal = site.palette.any_of("metal", "paint")
    model.rods(metal, (0, 0, 0), (0, -drop, 0), 0.006)
    if shaded:
        t = np.linspace(1, 0.05, 7)
        radii = site.dice.between(0.14, 0.3) * t ** site.dice.between(0.4, 1)
        model.lathe(metal, np.column_stack([radii, 0.04 - drop - 0.2 * t]))
    return model


def _luminaire(site: Site, kind: str, drop: float, intensity: Doubles) -> tuple[Model, Material]:
    """A lamp with an emissive surface, which is about as bright as a point light of `intensity`."""
    dice = site.dice
    glow = Material("glow", (0.5, 0.5, 0.5))
    model = _pendant(site, drop, shaded=kind == "globe" and dice.chance(0.4))
    if kind == "panel":
        x, z = dice.scale(0.1, 0.8), dice.scale(0.08, 0.6)
        model = _pendant(site, 0.27, shaded=False)
        model.blocks(site.palette("paint"), (0, -0.29, 0), (2 * x + 0.05, 0.04, 2 * z + 0.05), 0.008)
        model.sheet(glow, points((-x, x), -0.315, [[z], [-z]]))
        glow.double_sided = False
        area = 2 * x * z
    elif kind == "tube":
        half, radius = dice.between(0.3, 0.8), dice.between(0.012, 0.035)
        model.rods(glow, (-half, -drop - radius, 0), (half, -drop - radius, 0), radius)
        area = 4 * half * radius
    else:
        radius = dice.scale(0.03, 0.17)
        at = points(0, -drop, 0)
        if kind == "string":
            t = np.linspace(-1, 1, 9)
            radius = 0.02
            at = points(0.8 * t, (drop - 0.1) * t * t - drop, 0)
            model.pipes(site.palette("metal"), at, 0.003, 4)
        polar = np.linspace(0, math.pi, 4 if kind == "string" else 8)
        ball = radius * np.column_stack([np.sin(polar), -1 - np.cos(polar)])
        model.lathe(glow, ball, at, 5 if kind == "string" else 12)
        area = math.pi * radius**2 * at.size / 3
    glow.emission = tuple(intensity / area)
    return model, glow
