"""The stage between two rounds of tracing: takes each path from the hit of one ray to the start of the next.

It is one kernel, so a surface never goes through memory, and so pixels that are still on their way
through mirrors share their launches with those that already scatter.
"""

from denoise.compiler import Static, Struct, func, on_cpu, ti, uneven_kernel
from denoise.device import Records
from denoise.frame import Planes
from denoise.packing import as_float, as_word, vec3
from tracer.geometry import records
from tracer.lights.lighting import Lights
from tracer.paths import gradient, state
from tracer.paths import wave as lists
from tracer.paths.arrive import arrive
from tracer.paths.guide import guide
from tracer.paths.plan import Plan
from tracer.paths.scatter import scatter
from tracer.paths.wave import Wave
from tracer.shading.materials import Assets
from tracer.shading.surface import NOTHING
from tracer.vectors import largest, signed

_SKY_DISTANCE = 1e6  # the hit distance of a ray that leaves the scene, in metres
_REGISTERS, _REGISTERS_FOR_GLASS = 128, 168
_PREFETCHED = 16  # paths at a time, on a CPU
_LATER_RECORDS = (state.INDIRECT, state.shadow_entry(state.NEXT, 2), state.shadow_entry(state.NEXT, 3))


@ti.dataclass
class Place(Struct):
    """Where in the wave a path is being handled."""

    at: ti.i32
    stage: ti.i32
    thread: ti.i32


@uneven_kernel
def shade(
    plan: Plan,
    assets: Assets,
    lights: Lights,
    stage: ti.i32,
    sample: ti.i32,
    wave: Wave,
    kept: Records,
    planes: Planes,
) -> None:
    """Fills the lists of the next stage. `kept` receives the first hits that are to be replayed."""
    registers = ti.static(_REGISTERS_FOR_GLASS if plan.smooth or plan.layered else _REGISTERS)
    threads = ti.static(lists.workers(registers))
    lists.configure_loop(registers)
    for worker in range(threads):
        thread = lists.thread_of(worker)
        number = lists.place_of(thread)
        place = Place(lists.arrival(wave, stage, thread, number), stage, thread)
        while place.at >= 0:
            if ti.static(on_cpu()) and number & _PREFETCHED - 1 == 0:
                _prefetch(assets, wave, stage, thread, number)
            number += ti.static(threads // lists.SHARDS)
            following = lists.arrival(wave, stage, thread, number)
            hit, direction = state.load_hit(wave.paths, place.at)
            path = state.load_path(wave.paths, place.at)
            index = plan.first_index + path.layer + ti.u32(sample)
            path.index = ti.select(path.flags & state.REPLAY, plan.replayed_index, index)
            if (stage == 0) & (sample == 0) & (path.flags & state.CHOSEN != 0):
                gradient.remember_hit(plan, kept, wave.first + state.slot_of(place.at), wave.paths[place.at])
            light, surface = arrive(plan, assets, lights, wave.paths, place, hit, direction, path)

            goes_on = 0
            first = path.flags & state.RESUMED != 0
            if path.flags & state.GUIDING:
                goes_on = guide(plan, assets, wave, place, hit, light, path, surface, planes)
                first = goes_on == 0
                if first & (plan.samples > 1):
                    _keep_for_more_samples(wave, place.at, path)
            elif not first:
                distance = ti.select(hit.triangle < 0, _SKY_DISTANCE, hit.distance)
                _gather(wave.paths, place.at, path, light, distance)
            if ti.select(first, path.flags & state.RESTS == 0, (surface.kind != NOTHING) & (goes_on == 0)):
                goes_on = scatter(plan, assets, lights, wave, place, first, path, surface)

            if first | (surface.kind != NOTHING):
                state.store_path(wave.paths, place.at, path)
            if goes_on:
                lists.append(wave, stage + 1, lists.PATH_RAYS, thread, place.at)
            place.at = following


@func
def _prefetch(assets: Assets, wave: Wave, stage: ti.i32, thread: ti.i32, first: ti.i32) -> None:
    """Reads the paths that come next, and the vertices that they have hit."""
    read = ti.u32(0)
    for number in range(first, first + _PREFETCHED):
        at = ti.max(lists.arrival(wave, stage, thread, number), 0)
        for record in ti.static((state.RAY + state.NEXT, state.PATH, state.PATH + state.NEXT)):
            read += wave.paths[at + record][0]
        if stage:
            for record in ti.static(_LATER_RECORDS):
                read += wave.paths[at + record][0]
        index = ti.min(wave.paths[at + state.RAY][2], ti.u32(assets.triangles.shape[0] - 1))  # or a miss
        a, b, c = records.vertex_records(assets.vertices, assets.triangles[signed(index)], records.POSITION)
        read += a[0] + b[0] + c[0]
    lists.discard(wave, thread, read)


@func
def _keep_for_more_samples(wave: Wave, at: ti.i32, path: state.Path) -> None:
    """A replay repeats the first sample alone."""
    kept = state.address_of(state.slot_of(at), state.RESUMED_RECORDS)
    wave.resumes[kept], wave.resumes[kept + state.NEXT] = wave.paths[at], wave.paths[at + state.NEXT]
    path.flags ^= state.GUIDING | state.RESUMED
    path.flags |= ti.select(path.flags & state.REPLAY, state.RESTS, 0)
    state.store_path(wave.resumes, kept, path)


@func
def _gather(paths: Static, at: ti.i32, path: Static, light: vec3, distance: ti.f32) -> None:
    if largest(light) > 0.0:
        record = ti.select(path.flags & state.DIRECT, state.GATHERED, state.INDIRECT)
        state.add_light(paths, at + record, light)
    if path.flags & state.MEASURES:
        paths[at + state.INDIRECT][3] = as_word(as_float(paths[at + state.INDIRECT][3]) + distance)
