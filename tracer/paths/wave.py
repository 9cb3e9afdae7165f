"""A wave: the pixels that are in flight together, and lists of those that wait for a stage.

A stage is one round of tracing and shading. Shading fills three lists of rays for the next stage, and
tracing fills a list of the paths that have arrived: from its front those at a plain surface, and from its
back those that need rarer code or less of it, so that they share their warps.

Atomic additions to one address are served one at a time, and would take longer than the shading. So tiles
of pixels are dealt out to shards, and each shard has its own counters and its own part of each list.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import Static, func, has_warps, inline, limit_registers, on_cpu, resident_threads, ti
from denoise.device import Records
from tracer.paths import state
from tracer.paths.tiles import TILE

PATH_RAYS, SUN_RAYS, LIGHT_RAYS, PLAIN_HITS, OTHER_HITS, _TAKEN = range(6)

_SHARD_BITS = 6
SHARDS = 1 << _SHARD_BITS
GRAIN = TILE * SHARDS
"""A wave's capacity is a multiple of this: one tile for each shard."""

_VULKAN_WORKERS = 1 << 19  # several times what a device holds, so that its scheduler evens out the work
_COUNTERS = 6 * SHARDS  # for each stage
_STAGES = 132  # more than the settings' limits add up to
_SPACING = 32  # words between counters: each has a cache line to itself


class Wave(NamedTuple):
    paths: Records
    chains: Records  # if there are mirrors or glass
    resumes: Records  # if there are several samples
    counters: device.Integers
    lists: device.Table  # [list, place]
    first: ti.i32  # among the slots of the whole frame
    count: ti.i32


def allocate(capacity: int, chain_records: int, resumed_records: int) -> Wave:
    paths, chains, resumes = (
        device.array(ti.math.uvec4, max(records * capacity, 1))
        for records in (state.RECORDS, chain_records, resumed_records)
    )
    counters = device.array(ti.i32, _STAGES * _COUNTERS * _SPACING)
    return Wave(paths, chains, resumes, counters, device.array(ti.i32, (4, capacity)), 0, 0)


def capacity_of(wave: Wave) -> ti.i32:
    """As the bound of a loop, it needs no launch of its own to be worked out, unlike a number."""
    return wave.lists.shape[1]


def lengths(wave: Wave) -> NDArray[np.int32]:
    """(stage, list): how long each list has been since the wave began. Waits for the device."""
    counts = wave.counters.to_numpy().reshape(_STAGES, -1, SHARDS, _SPACING)
    return np.asarray(counts[:, :_TAKEN, :, 0].sum(axis=2))


def workers(registers: int) -> int:
    """The length of a loop that works through lists: what the device runs at once, or a worker a shard.

    A constant length spares a launch, and on Vulkan it is the only way to start fewer threads.
    """
    if on_cpu():
        return SHARDS
    if device.start() == "cuda":
        return GRAIN * max(resident_threads(registers) // GRAIN, 1)
    return GRAIN if device.running().kind == "software" else _VULKAN_WORKERS


def configure_loop(registers: int = 0) -> None:
    """For the loop over `workers` that follows."""
    ti.loop_config(block_dim=1 if on_cpu() else 64)
    limit_registers(registers)


def thread_of(worker: ti.i32) -> ti.i32:
    """On a CPU a worker has a whole shard, and counts as its first thread."""
    return worker << 6 if on_cpu() else worker


def shard_of(thread: ti.i32) -> ti.i32:
    """Also of a slot. A path stays in its shard."""
    return thread >> 6 & (SHARDS - 1)


@inline
def place_of(thread: ti.i32) -> ti.i32:
    """Among the threads, or the slots, of its shard."""
    return thread >> (6 + _SHARD_BITS) << 6 | thread & 63


@inline
def _counter(wave: Wave, stage: ti.i32, which: ti.i32, shard: ti.i32) -> ti.i32:
    return wave.counters[(stage * _COUNTERS + which * SHARDS + shard) * _SPACING]


@inline
def _entry(wave: Wave, which: ti.i32, shard: ti.i32, place: ti.i32) -> ti.i32:
    length = capacity_of(wave) >> _SHARD_BITS
    column = shard * length + ti.select(which == OTHER_HITS, length - 1 - place, place)
    return wave.lists[ti.min(which, PLAIN_HITS), column]


@func
def arrival(wave: Wave, stage: ti.i32, thread: ti.i32, place: ti.i32) -> ti.i32:
    """The address of a path in the thread's shard, or -1 past the last. The slow ones come first."""
    shard = shard_of(thread)
    address = -1
    others = _counter(wave, stage, OTHER_HITS, shard)
    if place < others + _counter(wave, stage, PLAIN_HITS, shard):
        rare = place < others
        which = ti.select(rare, OTHER_HITS, PLAIN_HITS)
        address = _entry(wave, which, shard, ti.select(rare, place, place - others))
    return address


@func
def _claim(wave: Wave, stage: ti.i32, which: ti.i32, thread: ti.i32) -> ti.i32:
    """Counts one up, and gives the count before. Lanes of a warp that come together get consecutive ones."""
    number = 0
    if ti.static(has_warps()):
        lanes = ti.u32(ti.simt.warp.match_any(ti.simt.warp.active_mask(), which))
        before = ti.i32(ti.math.popcnt(lanes & (ti.u32(1) << ti.u32(thread & 31)) - 1))
        if before == 0:
            number = ti.atomic_add(
                _counter(wave, stage, which, shard_of(thread)), ti.i32(ti.math.popcnt(lanes))
            )
        number = (
            ti.simt.warp.shfl_sync_i32(lanes, number, ti.i32(ti.math.popcnt(~lanes & lanes - 1))) + before
        )
    elif ti.static(on_cpu()):  # a shard has one worker
        number = _counter(wave, stage, which, shard_of(thread))
        _put(_counter(wave, stage, which, shard_of(thread)), number + 1)
    else:
        number = ti.atomic_add(_counter(wave, stage, which, shard_of(thread)), 1)
    return number


@func
def append(wave: Wave, stage: ti.i32, which: ti.i32, thread: ti.i32, address: ti.i32) -> None:
    place = _claim(wave, stage, which, thread)
    _put(_entry(wave, which, shard_of(thread), place), address)


@func
def _put(target: Static, value: ti.i32) -> None:
    """Assigns to the element that a call gives, which Python has no syntax for."""
    target = value  # noqa: F841


@func
def discard(wave: Wave, thread: ti.i32, read: ti.u32) -> None:
    """Keeps loads that only fill the cache. A short loop of them has many misses under way at once."""
    wave.counters[shard_of(thread) * _SPACING + 1] = ti.i32(read)


@func
def restart(wave: Wave, stages: ti.i32, which: ti.i32, slot: ti.i32) -> None:
    """Run for all the capacity, puts every slot on one list of stage 0 and empties all other lists."""
    counter = slot
    while counter < (stages + 1) * _COUNTERS:
        tiles = ((wave.count >> 6) + SHARDS - 1 - (counter & SHARDS - 1)) >> _SHARD_BITS
        wave.counters[counter * _SPACING] = ti.select(counter >> _SHARD_BITS == which, tiles * TILE, 0)
        counter += capacity_of(wave)
    _put(_entry(wave, which, shard_of(slot), place_of(slot)), state.address_of(slot))


@inline
def rays_for(wave: Wave, stage: ti.i32, thread: ti.i32) -> ti.i32:
    """In the thread's shard."""
    return sum(_counter(wave, stage, which, shard_of(thread)) for which in (PATH_RAYS, SUN_RAYS, LIGHT_RAYS))


@func
def next_ray(wave: Wave, stage: ti.i32, thread: ti.i32, threads: ti.i32, number: ti.i32) -> ti.i32:
    """After the ray at `number`. Each thread began with the one at its own place."""
    if ti.static(has_warps()):  # where it is cheap, first come, first served evens out the work
        number = _claim(wave, stage, _TAKEN, thread)
    return number + (threads >> _SHARD_BITS)


@func
def ray_entry(wave: Wave, stage: ti.i32, thread: ti.i32, number: ti.i32) -> tuple[ti.i32, ti.u32]:
    """The address of a shard's ray, and SHADOW or 0. The longest rays come first."""
    shard = shard_of(thread)
    paths = _counter(wave, stage, PATH_RAYS, shard)
    lights = paths + _counter(wave, stage, LIGHT_RAYS, shard)
    which = ti.select(number < paths, PATH_RAYS, ti.select(number < lights, LIGHT_RAYS, SUN_RAYS))
    before = ti.select(number < paths, 0, ti.select(number < lights, paths, lights))
    return _entry(wave, which, shard, number - before), ti.u32(ti.select(number < paths, 0, state.SHADOW))
