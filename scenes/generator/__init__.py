"""Random scenes to train denoisers on: rooms, courtyards, streets and studios. NumPy only."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from scenes import checks
from scenes.animation import Animation, Track
from scenes.errors import SceneError
from scenes.generator import action, exteriors, interiors, lighting, night, plain, plain_lighting, shots
from scenes.generator.dice import Dice
from scenes.generator.lighting import Lighting
from scenes.generator.palette import Palette, PlainPalette
from scenes.generator.site import Site
from scenes.scene import Scene

PREFIX = "random:"
"""With a seed after it, the name of a generated scene."""
LARGEST_SEED = 2**63 - 1


@dataclass(frozen=True)
class _Style:
    """How a layout is surfaced, lit, filmed and set in motion."""

    palette: type[Palette] = Palette
    illuminate: Callable[[Site, Scene], Lighting] = lighting.illuminate
    animate: Callable[[Site, Scene, shots.View, Lighting], list[Track]] = action.animate
    moving: float = 0.45  # the chance that more than the camera moves
    paces: Mapping[str, float] = field(default_factory=dict)  # weights that replace those of `shots.PACES`


class _Layout(NamedTuple):
    build: Callable[[Site], None]
    style: _Style
    share: float  # of the scenes
    by_day: float  # the chance that daylight is its main light


_FURNISHED = _Style()
_PLAIN = _Style(PlainPalette, plain_lighting.illuminate, plain_lighting.animate, 0.5, {"still": 62})
_NIGHT = _Style(illuminate=night.illuminate, paces={"driving": 100})

_LAYOUTS = {
    "room": _Layout(interiors.room, _FURNISHED, 32, 0.5),
    "stairs": _Layout(interiors.stair_hall, _FURNISHED, 11, 0.25),
    "courtyard": _Layout(exteriors.courtyard, _FURNISHED, 19, 0.75),
    "street": _Layout(exteriors.street, _FURNISHED, 9, 0.6),
    "plain": _Layout(plain.room, _PLAIN, 15, 0.12),
    "studio": _Layout(plain.studio, _PLAIN, 7, 0.55),
    "night": _Layout(night.street, _NIGHT, 7, 0),
}


def generate(seed: int, *, layout: str | None = None, moving: bool | None = None) -> Scene:
    """The scene `random:<seed>`, with a camera and an animation of four seconds.

    `layout` is "room", "stairs", "courtyard", "street", "plain", "studio" or "night". `moving` says whether
    anything but the camera moves or changes. The seed decides what is not given.
    """
    if not hasattr(seed, "__index__") or not 0 <= seed <= LARGEST_SEED:
        raise SceneError(f"a seed must be a whole number from 0 to {LARGEST_SEED}, not {seed!r:.60}")
    dice = Dice(seed)
    scene = Scene(f"{PREFIX}{seed}")
    drawn = dice.weighted({name: row.share for name, row in _LAYOUTS.items()})
    chosen = _LAYOUTS[checks.choice("layout", drawn if layout is None else layout, [*_LAYOUTS])]
    style = chosen.style
    moves = dice.chance(style.moving)
    site = Site(dice, style.palette(Dice(seed, 1)), dice.chance(chosen.by_day))
    chosen.build(site)
    lights = style.illuminate(site, scene)
    site.build(scene)
    view, tracks, cuts = shots.film(site, scene, {**shots.PACES, **style.paces})
    if moving or (moving is None and moves):
        tracks += style.animate(site, scene, view, lights)
    scene.animations.append(Animation("action", tracks, cuts))
    return scene
