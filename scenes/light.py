"""Punctual lights, in the units of KHR_lights_punctual."""

# ruff: noqa: RUF009 (`checked` returns a `dataclasses.field`)

import math
from dataclasses import dataclass
from typing import Literal, get_args

from scenes import checks
from scenes.checks import Color, choice, instance, number, positive
from scenes.editable import Editable, checked

LightKind = Literal["point", "spot", "directional"]


@dataclass(eq=False)
class Light(Editable):
    """A light without area, which sits at its node's origin and shines down the node's -Z."""

    kind: LightKind = checked("point", choice, get_args(LightKind))
    color: Color = checked((1.0, 1.0, 1.0), checks.color)
    intensity: float = checked(1.0, number, 0)
    """A point or spot gives irradiance `intensity / distance**2`; a directional light, `intensity`."""
    range: float = checked(math.inf, positive, math.inf)
    """Metres at which a point or spot has faded to nothing."""
    inner_angle: float = checked(0.0, number, 0, math.pi / 2)
    """Radians from a spot's axis at which it starts to fade. At `outer_angle` or more, the edge is hard."""
    outer_angle: float = checked(math.pi / 4, positive, math.pi / 2)
    name: str = checked("", instance, str)
