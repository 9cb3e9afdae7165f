"""Scenes that are built in code. The first line of each builder's docstring describes it to users."""

from collections.abc import Callable

from scenes.builtin import faults
from scenes.builtin.cornell import cornell
from scenes.builtin.gallery import gallery
from scenes.builtin.night_race import night_race
from scenes.scene import Scene

BUILTIN: dict[str, Callable[[], Scene]] = {
    "gallery": gallery,
    "cornell": cornell,
    "ghost-history": faults.ghost_history,
    "ghost-disocclusion": faults.ghost_disocclusion,
    "ghost-noise-trail": faults.ghost_noise_trail,
    "light-switch": faults.light_switch,
    "night-race": night_race,
}
