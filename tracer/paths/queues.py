"""Lists of paths and rays that wait for a stage, in one array of words.

    capacity | four counters for each stage | five lists of `capacity` addresses

A stage is one round of tracing. Its counters are the lengths of its three lists of rays, and how many
have been taken. Stages use the two lists of path rays in turn, so one is read while the next is filled.
"""

import numpy as np

from denoise import device
from denoise.compiler import DeviceArray, Static, func, inline, ti
from tracer.paths.state import SHADOW
from tracer.vectors import signed

STAGES = 144
START = 0
"""The stage whose list holds the pixels that get a path. It is never traced."""
PATH_RAYS, SUN_RAYS, LIGHT_RAYS, _TAKEN = range(4)

_LISTS = 32 + 4 * STAGES


def allocate(capacity: int) -> DeviceArray:
    queues = device.array(ti.u32, _LISTS + 5 * capacity)
    device.write(queues, 0, np.array([capacity], np.uint32))
    return queues


def _counter(stage: ti.i32, which: ti.i32) -> ti.i32:
    return 4 + 4 * stage + which


@inline
def _list(queues: Static, stage: ti.i32, which: ti.i32) -> ti.i32:
    number = ti.select(which == PATH_RAYS, ti.select(stage == START, 0, 3 + (stage & 1)), which)
    return _LISTS + number * signed(queues[0])


@inline
def length(queues: Static, stage: ti.i32) -> ti.i32:
    return signed(queues[_counter(stage, PATH_RAYS)])


@inline
def path_at(queues: Static, stage: ti.i32, number: ti.i32) -> ti.i32:
    return signed(queues[_list(queues, stage, PATH_RAYS) + number])


@func
def put(queues: Static, stage: ti.i32, number: ti.i32, address: ti.i32) -> None:
    """Writes one place of a list of paths whose length is known beforehand."""
    queues[_list(queues, stage, PATH_RAYS) + number] = ti.u32(address)


@func
def append(queues: Static, stage: ti.i32, which: ti.i32, address: ti.i32) -> None:
    start = _list(queues, stage, which)
    queues[start + signed(ti.atomic_add(queues[_counter(stage, which)], ti.u32(1)))] = ti.u32(address)


@func
def reset(queues: Static, stage: ti.i32, paths: ti.i32) -> None:
    for which in ti.static(range(4)):
        queues[_counter(stage, which)] = ti.u32(paths if ti.static(which == PATH_RAYS) else 0)


@func
def next_ray(queues: Static, stage: ti.i32) -> ti.i32:
    return signed(ti.atomic_add(queues[_counter(stage, _TAKEN)], ti.u32(1)))


@func
def ray_entry(queues: Static, stage: ti.i32, number: ti.i32) -> tuple[ti.i32, ti.u32]:
    """The address of a stage's ray, or -1 past the last; and SHADOW or 0. The longest rays come first."""
    paths, lights = length(queues, stage), signed(queues[_counter(stage, LIGHT_RAYS)])
    total = paths + lights + signed(queues[_counter(stage, SUN_RAYS)])
    which = ti.select(number < paths, PATH_RAYS, ti.select(number < paths + lights, LIGHT_RAYS, SUN_RAYS))
    before = ti.select(number < paths, 0, ti.select(number < paths + lights, paths, paths + lights))
    entry = -1
    if number < total:
        entry = signed(queues[_list(queues, stage, which) + number - before])
    return entry, ti.u32(ti.select(number < paths, 0, SHADOW))
