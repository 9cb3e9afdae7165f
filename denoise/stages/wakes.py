"""Finds anti-aliasing history that belongs to another surface, which would stay as a ghost.

A pixel remembers the motion that its history was found by, and whether a moving edge was beside it. History
that moved differently from what now lies on it gives itself away. That of an object which stood still until
it started, jumped or vanished does not, so a sparse search marks such places first.
"""

from typing import Any

from denoise import device
from denoise.compiler import Static, func, ti
from denoise.frame import MOTION, SURFACE
from denoise.packing import vec2
from denoise.stages.guides import clamp, inside, motion_at, nearness_of

ACCELERATION = 0.15
"""The share by which a surface's own motion may change in a frame."""
LEAST_PARALLAX = 0.05
"""In pixels a frame. A slower edge leaves no wake worth removing."""

_LONGEST = 63.0  # frames; lengths are kept in halves, in seven bits
_ONE = 0x3F800000  # the bits of 1.0
_ROUNDING = 0.1  # pixels: two motions that are equal can round a sixteenth apart on both axes
_ABUTTING = 1 << 21  # between the bits of two depths: they differ by 12 to 25%

_PROBE = 3  # pixels between those that are asked where they were
_TILE = 4  # a mark covers 2 to this power pixels a side
_REACH = 8  # pixels around a probe's old place that are marked, for the object's corners and soft edge
_CORNERS = ((-1, -1), (-1, 1), (1, -1), (1, 1))
_UNNOTICED = 0.4  # pixels of drift; with more, history gives itself away
_LEAST_JUMP = 0.75  # pixels; a slower object is still beside the pixels that it has left
_IN_FRONT = 1.1  # what is this much nearer than the probe was has hidden it, and was not uncovered


class Marks:
    """A tile is marked if it holds this frame's `stamp`, so nothing needs to be cleared."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.tiles = device.array(ti.i32, ((size[1] >> _TILE) + 1, (size[0] >> _TILE) + 1))
        self.stamp = 0

    def next_frame(self) -> None:
        self.stamp = self.stamp % (1 << 30) + 1


@func
def _motion_byte(pixels: ti.f32) -> ti.i32:
    """A sign and a tiny float of 1 + |pixels|: sixteenths up to a pixel, then steps of 3 to 6%, up to 247."""
    size = (ti.bit_cast(1.0 + abs(pixels), ti.i32) - _ONE + (1 << 18)) >> 19
    return ti.min(size, 0x7F) | ti.select(pixels < 0.0, 0x80, 0)


@func
def _motion_of(memory: ti.i32) -> vec2:
    codes = ti.Vector([memory >> 8, memory])
    sizes = vec2([ti.bit_cast(_ONE + ((codes[k] & 0x7F) << 19), ti.f32) for k in ti.static(range(2))]) - 1.0
    return sizes * vec2([ti.select(codes[k] & 0x80 != 0, -1.0, 1.0) for k in ti.static(range(2))])


@func
def remembered(length: ti.f32, lent: ti.i32, motion: vec2) -> ti.i32:
    """24 bits, so exact as a float. Motion takes a byte an axis."""
    halves = ti.i32(ti.min(length, _LONGEST) * 2.0 + 0.5)
    return halves << 17 | lent << 16 | _motion_byte(motion[0]) << 8 | _motion_byte(motion[1])


@func
def drift_of(memory: ti.i32, motion: vec2) -> ti.f32:
    """In pixels a frame: how differently history moved."""
    now = _motion_of(remembered(0.0, 0, motion))
    return ti.max((_motion_of(memory) - now).norm() - _ROUNDING - ACCELERATION * now.norm(), 0.0)


@func
def abuts_mover(planes: Static, y: ti.i32, x: ti.i32) -> ti.i32:
    """Whether another object slides past in the 3×3 pixels, too close in depth to lend its motion."""
    here, mover = planes[SURFACE, y, x], -1
    for dy, dx in ti.static(ti.ndrange((-1, 2), (-1, 2))):
        if ti.static(dy or dx):
            row, column = clamp(y + dy, 0, planes.shape[1] - 1), clamp(x + dx, 0, planes.shape[2] - 1)
            there = planes[SURFACE, row, column]
            abuts = (there[2] != here[2]) & (abs(ti.i32(there[0]) - ti.i32(here[0])) < _ABUTTING)
            mover = ti.select(abuts, row << 16 | column, mover)
    parallax = 0.0
    if mover >= 0:
        parallax = (motion_at(planes, mover >> 16, mover & 0xFFFF) - motion_at(planes, y, x)).norm()
    return ti.select(parallax > LEAST_PARALLAX, 1, 0)


def probes(planes: Static) -> Any:
    """The range of a kernel's loop over `mark_surprise`."""
    return (planes.shape[1] + _PROBE - 1) // _PROBE * ((planes.shape[2] + _PROBE - 1) // _PROBE)


@func
def mark_surprise(
    planes: Static, guides: Static, past: Static, word: Static, stamp: ti.i32, probe: ti.i32, tiles: Static
) -> None:
    """`guides` are those of the frame before, and that `word` of `past` is what each pixel `remembered`."""
    across = (planes.shape[2] + _PROBE - 1) // _PROBE
    y, x = probe // across * _PROBE, probe % across * _PROBE
    motion = motion_at(planes, y, x)
    row, column = ti.i32(ti.floor(y + motion[1] + 0.5)), ti.i32(ti.floor(x + motion[0] + 0.5))
    if inside(planes, row, column):
        memory, successor, surprise = ti.i32(past[row, column][word]), motion_at(planes, row, column), 0
        if (successor - motion).norm() > _LEAST_JUMP:  # the probe has left that place
            was, now = nearness_of(planes[MOTION, y, x][2]), nearness_of(planes[SURFACE, row, column][0])
            surprise = ti.select((drift_of(memory, successor) < _UNNOTICED) & (now < _IN_FRONT * was), 1, 0)
        if (guides[row, column][3] ^ planes[SURFACE, y, x][2]) & 0xFFFF != 0:
            if drift_of(memory, motion) < _UNNOTICED:
                surprise |= _replaced(planes, guides, y, x, row, column)
        if surprise:
            for dy, dx in ti.static(_CORNERS):
                down = clamp(row + _REACH * dy >> _TILE, 0, tiles.shape[0] - 1)
                right = clamp(column + _REACH * dx >> _TILE, 0, tiles.shape[1] - 1)
                tiles[down, right] = stamp


@func
def _replaced(planes: Static, guides: Static, y: ti.i32, x: ti.i32, row: ti.i32, column: ti.i32) -> ti.i32:
    """Whether an object fills 3×3 pixels and had none of them before, which no jitter explains."""
    own, found, bottom, right = planes[SURFACE, y, x][2], 1, planes.shape[1] - 1, planes.shape[2] - 1
    for dy, dx in ti.static(_CORNERS):
        now = planes[SURFACE, clamp(y + dy, 0, bottom), clamp(x + dx, 0, right)][2]
        before = guides[clamp(row + dy, 0, bottom), clamp(column + dx, 0, right)][3]
        found &= ti.select((now == own) & ((before ^ own) & 0xFFFF != 0), 1, 0)
    return found


@func
def is_marked(tiles: Static, stamp: ti.i32, y: ti.i32, x: ti.i32) -> ti.i32:
    """For a pixel of the frame before."""
    return ti.select(tiles[y >> _TILE, x >> _TILE] == stamp, 1, 0)
