"""What every stage is told about the frame being traced."""

from typing import NamedTuple

from denoise.compiler import Static, ti
from denoise.device import Records

EVERY_PIXEL = -1
"""In place of the colour of the checkerboard."""


class Plan(NamedTuple):
    views: Records
    width: ti.i32
    height: ti.i32
    pixel_slots: ti.i32  # the slots after these replay paths of the frame before
    checkered: ti.i32  # whether every other pixel rests
    samples: ti.i32
    seed: ti.u32
    first_index: ti.u32  # of its samples
    replayed_index: ti.u32  # that of the frame before
    bounces: ti.i32
    specular_bounces: ti.i32
    links: ti.i32  # the most mirror and glass surfaces before the guide surface
    roulette: ti.i32
    can_be_hit: ti.i32  # as `Lighting` has it
    moves: ti.i32  # whether anything has moved since the frame before
    layered: Static  # whether there may be glass or a coat
    smooth: Static  # whether there may be a surface that sends a path on without a bounce
    textured: Static


def stages_of(plan: Plan) -> ti.i32:
    """The most rays on a path."""
    return 1 + plan.bounces + plan.specular_bounces


class Exposure(NamedTuple):
    """How a frame's camera rays begin."""

    index: ti.u32  # of its first sample
    color: ti.i32  # of the checkerboard's traced pixels, or EVERY_PIXEL
    footprint: ti.f32  # the width, in pixels, over which textures are filtered
    options: ti.u32  # of the rays
