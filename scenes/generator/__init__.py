"""Random scenes to train denoisers on: rooms, stair halls, courtyards and streets. NumPy only."""

from scenes import checks
from scenes.animation import Animation
from scenes.errors import SceneError
from scenes.generator import action, exteriors, interiors, lighting, shots
from scenes.generator.dice import Dice
from scenes.generator.palette import Palette
from scenes.generator.site import Site
from scenes.scene import Scene

PREFIX = "random:"
"""With a seed after it, the name of a generated scene."""
LARGEST_SEED = 2**63 - 1

# Each layout's builder, its share of the scenes, and the chance that daylight is its main light.
_LAYOUTS = {
    "room": (interiors.room, 45, 0.5),
    "stairs": (interiors.stair_hall, 15, 0.25),
    "courtyard": (exteriors.courtyard, 27, 0.75),
    "street": (exteriors.street, 13, 0.55),
}
_MOVING_SHARE = 0.45


def generate(seed: int, *, layout: str | None = None, moving: bool | None = None) -> Scene:
    """The scene `random:<seed>`, with a camera and an animation of four seconds.

    `layout` is "room", "stairs", "courtyard" or "street". `moving` says whether anything but the camera
    moves or changes. The seed decides what is not given.
    """
    if not hasattr(seed, "__index__") or not 0 <= seed <= LARGEST_SEED:
        raise SceneError(f"a seed must be a whole number from 0 to {LARGEST_SEED}, not {seed!r:.60}")
    dice, scene = Dice(seed), Scene(f"{PREFIX}{seed}")
    drawn, moves = dice.weighted({name: row[1] for name, row in _LAYOUTS.items()}), dice.chance(_MOVING_SHARE)
    lay_out, _, by_day = _LAYOUTS[checks.choice("layout", drawn if layout is None else layout, [*_LAYOUTS])]
    site = Site(dice, Palette(Dice(seed, 1)), dice.chance(by_day))
    lay_out(site)
    lights = lighting.illuminate(site, scene)
    site.build(scene)
    view, tracks, cuts = shots.film(site, scene)
    if moves if moving is None else moving:
        tracks += action.animate(site, scene, view, lights)
    scene.animations.append(Animation("action", tracks, cuts))
    return scene
