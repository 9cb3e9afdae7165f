"""Finds how much of each bin of the environment the still geometry's surfaces see: see `lights.openings`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, kernel, ti
from denoise.device import Floats, Integers, Records, Words
from denoise.packing import pack_direction, record_of, unpack_direction, vec2, vec3, xyz
from tracer.bvh.traverse import Traversal
from tracer.lights import openings, sky
from tracer.lights.openings import FACINGS
from tracer.lights.sky import BINS, COLUMNS, ROWS, SUN
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.tiles import TILE
from tracer.paths.wave import Wave
from tracer.sampler import fraction, hashed
from tracer.shading.materials import Assets
from tracer.shading.surface import Hit, patch_at
from tracer.stage import Stage
from tracer.vectors import FAR, TINY, dot, mean, signed

_ROWS_PER_PASS = 512  # what one more ray for each bin is worth, as the budget grows
_POINTS_PER_ROW = 48
_MOST_CELLS = 64  # along an axis
_REACH = 2.5  # of the grid, in sizes of the box around most triangles: a far ground plane must not stretch it
# Shares of a row's chances: of its own survey, and of what needs no survey. Its neighbours give the rest.
_OWN, _BLIND = 0.6, 0.08


def survey(scene: Stage, traversal: Traversal, wave: Wave, rays: int) -> DeviceArray:
    """A table of openings, from about `rays` rays, for which `wave` is borrowed."""
    passes = int(np.clip(np.sqrt(rays / (BINS * _ROWS_PER_PASS)), 3, 16))
    wanted = rays // (BINS * passes)
    blind = scene.lighting.blind_chances
    points, box = _scatter_points(scene, _POINTS_PER_ROW * wanted // 2)
    grid, cells = _fit_grid(points, box, wanted, blind)
    order = np.argsort(cells, kind="stable")[np.count_nonzero(cells < 0) :]
    occupied, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
    runs = np.column_stack([2 * len(starts) + starts, counts])
    members = device.upload(np.append(runs, order).astype(np.int32))
    total = len(occupied) * BINS
    seen = device.array(ti.f32, max(total, 1))
    for number in range(passes):
        for first in range(0, total, lists.capacity_of(wave)):
            count = min(lists.capacity_of(wave), TILE * math.ceil((total - first) / TILE))
            part = wave._replace(first=first, count=count)
            _aim(points, members, scene.lighting.sky.words, number, total, part)
            traversal(0, part)
            _count(part, seen)
    across, up, deep = grid[4:].astype(int)
    rows = np.zeros(across * up * deep * FACINGS, np.int32)
    rows[occupied] = len(blind) + np.arange(len(occupied))
    sight = seen.to_numpy()[:total].reshape(-1, BINS) / passes
    chances = _chances(sight, scene.lighting.bin_powers, rows.reshape(deep, up, across, FACINGS) - len(blind))
    chances += (1 - chances.sum(axis=1, keepdims=True)) * _normalized(blind)[occupied % FACINGS]
    return openings.table(np.concatenate([blind, chances]), grid, rows)


def _scatter_points(scene: Stage, count: int) -> tuple[DeviceArray, NDArray[np.float32]]:
    """Both sides of `count` points, and the grid's box. Small triangles get more than their share."""
    triangles = int(scene.world.tree_starts[1])
    sizes = device.array(ti.f32, 4 * triangles)
    _measure(scene.assets, triangles, sizes)
    measured = sizes.to_numpy().reshape(-1, 4)
    centers, areas = measured[:, :3], measured[:, 3]
    low, high = np.quantile(centers[:: triangles // 20_000 + 1], (0.02, 0.98), axis=0)
    reach = _REACH * max((high - low).max(), np.sqrt(np.median(areas)))
    running = np.cumsum(np.minimum(areas, reach**2) ** 0.75 + TINY, dtype=np.float64)
    chosen = np.searchsorted(running, (np.arange(count) + 0.5) * (running[-1] / count)).astype(np.int32)
    points = device.array(ti.math.uvec4, 2 * count)
    _place_points(scene.assets, device.upload(chosen), count, points)
    positions = points.to_numpy()[::2, :3].view(np.float32)
    near = positions.clip((low + high) / 2 - reach, (low + high) / 2 + reach)
    return points, np.stack([near.min(axis=0), near.max(axis=0)]).astype(np.float32)


def _fit_grid(
    points: DeviceArray, box: NDArray[np.float32], wanted: int, blind: NDArray[Any]
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """A grid in which about `wanted` cells and facings have points, and each point's."""
    extent = box[1] - box[0]
    cells = np.empty(points.shape[0], np.int32)
    across = np.sqrt(wanted / 24)
    for _ in range(2):
        scale = np.clip(across, 1, _MOST_CELLS - 1) / max(extent.max(), 1e-20)
        counts = np.floor(extent * scale + 1.05)
        grid = np.array([*(box.mean(axis=0) - counts / (2 * scale)), scale, *counts], np.float32)
        _locate(points, len(cells), openings.table(blind, grid), cells)
        across *= np.sqrt(wanted / len(np.unique(cells)))
    return grid, cells


def _normalized(weights: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), TINY))


def _chances(sight: NDArray[Any], powers: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """They leave at least _BLIND for the rest. `rows` is (z, y, x, facing), negative where there is none."""
    tiles = sight[:, :SUN].reshape(-1, ROWS, COLUMNS)
    beside = np.roll(tiles, 1, axis=2) + np.roll(tiles, -1, axis=2)
    beside[:, 1:] += tiles[:, :-1]
    beside[:, :-1] += tiles[:, 1:]
    sight[:, :SUN] += 0.01 * beside.reshape(-1, SUN)
    # Variance is least for chances in proportion to the root of the mean square.
    own = _normalized(np.sqrt(sight) * np.float32(powers / max(powers.max(), TINY)))
    own = np.vstack([own, np.zeros(BINS, np.float32)])  # a missing neighbour, -1, reads the zeros
    nearby = own
    where = np.nonzero(rows >= 0)
    padded = np.pad(rows.clip(-1), [(1, 1)] * 3 + [(0, 0)], constant_values=-1)
    for axis in range(3):
        shifted = [
            [index + (k < 3) + step * (k == axis) for k, index in enumerate(where)] for step in (-1, 1)
        ]
        nearby = nearby + np.vstack([sum(nearby[padded[tuple(at)]] for at in shifted), own[-1]])
    has_own = own[:-1].sum(axis=1, keepdims=True)
    return np.asarray(_OWN * own[:-1] + (1 - _BLIND - _OWN * has_own) * _normalized(nearby[:-1]))


@kernel
def _measure(assets: Assets, count: ti.i32, measured: Floats) -> None:
    """Each triangle's centre and area."""
    for k in range(count):
        patch = patch_at(assets, assets.triangles[k], Hit(k, 0, vec2(1.0 / 3.0), 0.0))
        for axis in ti.static(range(3)):
            measured[4 * k + axis] = patch.position[axis]
        measured[4 * k + 3] = patch.area


@kernel
def _place_points(assets: Assets, triangles: Words, count: ti.i32, points: Records) -> None:
    for k in range(count):
        random = vec2(fraction(hashed(ti.u32(2 * k))), fraction(hashed(ti.u32(2 * k + 1))))
        hit = Hit(signed(triangles[k]), 0, random - 0.5 * random.min(), 0.0)
        patch = patch_at(assets, assets.triangles[hit.triangle], hit)
        for side in range(2):
            normal = patch.front * (1 - 2 * side)
            position = patch.position + normal * patch.clearance
            points[2 * k + side] = record_of(position, pack_direction(normal))


@kernel
def _locate(points: Records, count: ti.i32, table: Words, cells: Integers) -> None:
    for k in range(count):
        cells[k] = openings.cell_of(table, xyz(points[k]), unpack_direction(points[k][3]))


@kernel
def _aim(points: Records, members: Words, words: Words, number: ti.i32, rays: ti.i32, wave: Wave) -> None:
    """A shadow ray for each row and bin. `members` has the start and length of each row's run of points."""
    for slot in range(lists.capacity_of(wave)):
        lists.restart(wave, 0, lists.LIGHT_RAYS, slot)
        ray = ti.min(wave.first + slot, rays - 1)
        row, chosen = ray // BINS, ray % BINS
        bits = hashed(hashed(ti.u32(ray)) + ti.u32(number))
        point = points[signed(members[signed(members[2 * row] + bits % members[2 * row + 1])])]
        direction, _, _ = sky.sample(words, chosen, vec2(fraction(hashed(bits)), fraction(hashed(bits + 1))))
        cosine = ti.max(dot(direction, unpack_direction(point[3])), 0.0)
        reach = ti.select(cosine > 0.0, FAR, -1.0)
        state.store_shadow(wave.paths, state.address_of(slot), xyz(point), direction, reach, vec3(cosine), 0)


@kernel
def _count(wave: Wave, seen: Floats) -> None:
    for slot in range(ti.min(wave.count, seen.shape[0] - wave.first)):
        light = mean(state.shadow_light(wave.paths, state.address_of(slot))[0])
        seen[wave.first + slot] = seen[wave.first + slot] + light * light
