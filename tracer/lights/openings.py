"""Which part of the environment to sample at a point: what is bright, in front of it, and not hidden.

Indoors, nearly all of a sky is behind walls. So the still geometry is surveyed once: a grid holds, for
each cell and each of six facings, how much of each bin of the environment its surfaces see. Every bin
keeps some chance, so the survey changes the noise and never the mean. It is not state between frames:
it depends on the still geometry and the environment alone.

One array of words holds:

    the grid's corner (3), cells per metre, cells along each axis (3), where the rows start
    for each cell and facing, its row, or 0 if it has none
    rows of BINS + 1 cumulative chances; the first seven are for unsurveyed points, by facing
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, func, inline, ti
from denoise.packing import as_float, vec3
from scenes.environment import directions
from tracer.lights.sky import BINS, COLUMNS, ROWS, SUN, Sky
from tracer.vectors import TINY, along, signed

FACINGS = 6
HEADER = 8
ROW = BINS + 1

_CORNER, _SCALE, _CELLS, _ROWS = 0, 3, 4, 7


def facing_weights(sky: Sky) -> NDArray[Any]:
    """(7, BINS) weights for surfaces that face +X, -X, +Y, -Y, +Z, -Z, and any way."""
    turn = np.radians(sky.environment.rotation if sky.environment else 0)
    x, y, z = directions(COLUMNS, ROWS).reshape(-1, 3).T
    x, z = x * np.cos(turn) + z * np.sin(turn), z * np.cos(turn) - x * np.sin(turn)
    weights = np.ones((FACINGS + 1, BINS))
    # A normal is up to 55° from its facing, and a tile is 22° wide.
    weights[:FACINGS, :SUN] = 0.03 + np.clip((np.stack([x, -x, y, -y, z, -z]) + 0.5) / 1.5, 0, 1) ** 1.5
    return weights


def table(weights: NDArray[Any], grid: NDArray[np.float32] | None = None, rows: Any = ()) -> DeviceArray:
    """`grid` is the corner, cells per metre and cell counts; `rows` has each cell and facing's row."""
    header = np.zeros(HEADER, np.int32)
    if grid is not None:
        header[:_CELLS] = grid[:_CELLS].view(np.int32)
        header[_CELLS:_ROWS] = grid[_CELLS:]
    header[_ROWS] = HEADER + len(rows)
    chances = np.zeros((len(weights), ROW), np.float32)
    running = np.cumsum(weights, axis=1)
    chances[:, 1:] = running / np.maximum(running[:, -1:], TINY)
    return device.upload(np.concatenate([header, np.asarray(rows, np.int32), chances.view(np.int32).ravel()]))


@func
def facing_of(normal: vec3) -> ti.i32:
    """FACINGS for a zero normal, which stands for light from both sides."""
    x, y, z = abs(normal)
    axis = ti.select((x >= y) & (x >= z), 0, ti.select(y >= z, 1, 2))
    component = along(normal, axis)
    return ti.select(component == 0.0, FACINGS, 2 * axis + ti.select(component < 0.0, 1, 0))


@func
def cell_of(openings: Static, position: vec3, normal: vec3) -> ti.i32:
    """The number of a point's cell and facing, or -1."""
    corner = vec3([as_float(openings[_CORNER + k]) for k in ti.static(range(3))])
    counts = ti.Vector([signed(openings[_CELLS + k]) for k in ti.static(range(3))])
    in_cells = (position - corner) * as_float(openings[_SCALE])
    # Whole numbers are compared, since fast math may round the same product in two ways.
    place = ti.cast(ti.floor(ti.min(ti.max(in_cells, -1.0), 1e6)), ti.i32)
    facing = facing_of(normal)
    cell = -1
    if (place.min() >= 0) & ((place - counts).max() < 0) & (facing < FACINGS):
        cell = ((place[2] * counts[1] + place[1]) * counts[0] + place[0]) * FACINGS + facing
    return cell


@func
def row_at(openings: Static, position: vec3, normal: vec3) -> ti.i32:
    cell = cell_of(openings, position, normal)
    row = 0
    if cell >= 0:
        row = signed(openings[HEADER + cell])
    return signed(openings[_ROWS]) + ROW * ti.select(row, row, facing_of(normal))


@inline
def chance_of(openings: Static, row: ti.i32, chosen: ti.i32) -> ti.f32:
    return as_float(openings[row + chosen + 1]) - as_float(openings[row + chosen])


@func
def choose(openings: Static, row: ti.i32, random: ti.f32) -> ti.i32:
    chosen = 0
    for level in ti.static(range(SUN.bit_length())):
        step = ti.min(chosen + (SUN >> level), SUN)
        chosen = ti.select(as_float(openings[row + step]) <= random, step, chosen)
    return chosen
