"""Light for bare rooms and studios that is easy to sample, and the one thing that happens in them."""

import math

import numpy as np

from scenes.animation import Track
from scenes.checks import Doubles
from scenes.environment import Environment, sky
from scenes.generator import action
from scenes.generator.lighting import Lighting, add_sun, color_attribute, toward_sun
from scenes.generator.shots import View
from scenes.generator.site import EVENT_FRAMES, FPS, Site
from scenes.light import Light
from scenes.material import Material
from scenes.scene import Scene
from scenes.shapes import box, quad, sphere
from scenes.transforms import look_at


def illuminate(site: Site, scene: Scene) -> Lighting:
    """An even or graded sky, perhaps with a sun, or up to three lamps, or both."""
    dice = site.dice
    lighting = Lighting.drawn(site.dice)
    if site.daylight or (site.open_air and dice.chance(0.6)):
        strength = lighting.level * (1 if site.daylight else dice.scale(0.02, 0.4))
        toward = toward_sun(site)
        even = Environment(np.tile(dice.glow(0) ** dice.pick((0, 0, -0.5)), (4, 8, 1)), strength)
        scene.environment = even if dice.chance(0.55) else sky(toward, strength=strength)
        if site.daylight and dice.chance(0.45):
            add_sun(scene, lighting, toward, dice.glow(0), strength * dice.scale(2, 20))
    count = dice.pick((0, 0, 1) if site.daylight else (1, 1, 1, 2, 2, 3))
    for number in range(count):
        color = dice.glow(0.3 if number else 0.02) ** dice.pick((0, 0.5, 1))
        radiance = color * lighting.level * dice.scale(0.3, 1)
        lighting.sources.append(_lamp(site, scene, site.hooks[number], radiance))
    return lighting


def animate(site: Site, scene: Scene, view: View, lighting: Lighting) -> list[Track]:
    return site.dice.weighted({_switch: 6, _occluder: 2.3, _spark: 1.7})(site, scene, view, lighting)


def _lamp(site: Site, scene: Scene, hook: Doubles, radiance: Doubles) -> Light | Material:
    """A panel, a point or a spot, under which a pale floor has about this `radiance`."""
    dice = site.dice
    intensity = radiance * math.pi * hook[1] ** 2
    kind = dice.weighted({"ceiling": 4, "softbox": 2, "point": 3, "spot": 0.7})
    at = hook * (1, dice.between(0.3 if kind == "point" else 0.6, 0.9), 1)
    aimed = look_at(at, (dice.between(-1, 1), 0, dice.between(-1, 1)))
    if kind in ("point", "spot"):
        light = Light("point", tuple(intensity / intensity.max()), intensity.max())
        if kind == "spot":
            light.kind = "spot"
            light.outer_angle = dice.between(0.6, 1.2)
            light.inner_angle = 0.5
        scene.add(light=light, matrix=aimed)
        return light
    size = dice.scale(0.2, 1.6) * np.array([1, dice.between(0.4, 1)])
    glow = Material("glow", (0.5, 0.5, 0.5), emission=tuple(intensity / size.prod()), double_sided=False)
    if kind == "ceiling":
        aimed = look_at(hook - (0, dice.between(0.01, 0.05), 0), hook * (1, 0, 1), (0, 0, 1))
    scene.add(quad(size, glow), matrix=aimed @ np.diag([-1, 1, -1, 1]), name="lamp")
    return glow


def _switch(site: Site, scene: Scene, view: View, lighting: Lighting) -> list[Track]:
    """One more lamp comes on, goes off, flashes, or takes over from the others."""
    dice = site.dice
    frame = site.dice.count(*EVENT_FRAMES)
    kind = dice.weighted({"on": 2, "off": 3, "flash": 2, "over": 3.5 * bool(lighting.sources)})
    ratio = dice.scale(0.01, 100) if kind == "over" else dice.scale(0.5, 100)
    lamp = _lamp(site, scene, site.hooks[-1], dice.glow(0.15) * lighting.level * ratio)
    frames = [frame, frame + dice.count(1, 5)] if kind == "flash" else [frame]
    tracks = [_switched(lamp, frames, lit=kind == "off")]
    return tracks + [_switched(source, frames, lit=True) for source in lighting.sources if kind == "over"]


def _switched(source: Light | Material, frames: list[int], lit: bool) -> Track:
    """It begins `lit` or dark, and changes just before each of `frames`."""
    attribute = color_attribute(source)
    states = (np.arange(len(frames) + 1) + lit) % 2
    times = np.r_[0, np.subtract(frames, 0.5)] / FPS
    return Track(source, attribute, times, np.outer(states, getattr(source, attribute)), "step")


def _occluder(site: Site, scene: Scene, view: View, lighting: Lighting) -> list[Track]:
    dice = site.dice
    center, span = action.stage(site, view)
    size = min(span * dice.between(0.15, 0.5), 1.5)
    material = site.palette.any_of("paint", "glaze", "metal")
    solid = sphere(size / 2, material)
    if dice.chance(0.65):
        solid = box(size * dice.arrays.uniform(0.15, 1.4, 3), material)
    return [action.wandering(site, scene.add(solid, name="occluder"), view, center, span)]


def _spark(site: Site, scene: Scene, view: View, lighting: Lighting) -> list[Track]:
    return [action.roving_lamp(site, scene, view, lighting.level, glowing=0.85)[1]]
