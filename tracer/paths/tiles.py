"""Which pixel each slot of a wave stands for.

Slots come in tiles of 8×8 pixels, so a warp's rays start close together. At half a sample a pixel, a
tile's first 32 slots are one colour of the checkerboard, so whole warps rest.
"""

import math

from denoise.compiler import func, inline, ti

TILE = 64


def slots_of(size: tuple[int, int]) -> int:
    return TILE * math.ceil(size[0] / 8) * math.ceil(size[1] / 8)


@func
def pixel_of(slot: ti.i32, width: ti.i32, checkered: ti.i32) -> tuple[ti.i32, ti.i32]:
    """Column and row, for a slot counted from the first wave. They can lie beyond the image."""
    across = ti.u32((width + 7) >> 3)
    down = ti.u32(slot >> 6) // across
    y = ti.select(checkered, slot >> 2, slot >> 3) & 7
    x = ti.select(checkered, (slot & 3) << 1 | (y ^ slot >> 5) & 1, slot & 7)
    return ti.i32(ti.u32(slot >> 6) - down * across) << 3 | x, ti.i32(down) << 3 | y


@inline
def in_rows(number: ti.i32, checkered: ti.i32) -> ti.i32:
    """The slot of a tile's pixels when they are counted row by row, which is how memory holds them."""
    return ti.select(checkered, number & -TILE | ((number ^ number >> 3) & 1) << 5 | number >> 1 & 31, number)
