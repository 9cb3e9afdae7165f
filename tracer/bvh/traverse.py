"""Traces the rays of a stage: the nearest hit of each path's ray, and the light left in each shadow ray.

This is the order of steps for a GPU; `interleave` has that for a CPU.

A warp takes 32 neighbouring rays and finishes them before it takes more. Handing a new ray to each lane
as it falls idle keeps more lanes busy, but is slower: rays that start together share the top of the tree,
and it is the cache that sets the pace. Lanes take a few node steps together, then those at a leaf test one
triangle, so that none waits long for the other kind of work.
"""

from denoise.compiler import Static, func, kernel, on_cpu, ti
from denoise.packing import vec3
from tracer.bvh import steps
from tracer.bvh.interleave import interleave
from tracer.bvh.nodes import END, INSTANCE, STACK
from tracer.bvh.steps import DONE, LEAVE_INSTANCE, Hierarchy
from tracer.geometry import records
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.wave import Wave
from tracer.shading import materials
from tracer.shading.materials import Assets
from tracer.shading.surface import Hit
from tracer.stage import Stage

_NODE_STEPS = 3
_REGISTERS = 64  # reading a texture is rare, and may spill


class Traversal:
    """Traces through the scene as it now stands, from the node at `root`."""

    def __init__(self, scene: Stage, root: int) -> None:
        slots = materials.BASE if scene.traits & records.CUTOUT else 0
        if scene.traits & records.SEE_THROUGH:
            slots = materials.BASE | materials.METAL | materials.TRANSMISSION
        self._hierarchy = Hierarchy(scene.world.bvh, root, len(scene.world.layout.instances) > 0, slots)
        self._assets = scene.assets

    def __call__(self, stage: int, wave: Wave) -> None:
        trace = interleave if on_cpu() else _traverse
        trace(self._hierarchy, self._assets, stage, wave)


@kernel
def _traverse(bvh: Hierarchy, assets: Assets, stage: ti.i32, wave: Wave) -> None:
    threads = ti.static(lists.workers(_REGISTERS))
    lists.configure_loop(_REGISTERS)
    for worker in range(threads):
        thread = lists.thread_of(worker)
        number = lists.place_of(thread)
        count = lists.rays_for(wave, stage, thread)
        if number < count:
            stack = ti.Vector.zero(ti.i32, STACK)
            while number < count:
                entry, shadow = lists.ray_entry(wave, stage, thread, number)
                origin, direction, reach, options = state.load_ray(wave.paths, entry, shadow)
                hit, active = _trace(bvh, assets, origin, direction, reach, options, stack, wave.paths, entry)
                steps.deliver(wave, stage, thread, entry, options, hit, active)
                number = lists.next_ray(wave, stage, thread, threads, number)


@func
def _trace(
    bvh: Hierarchy,
    assets: Assets,
    origin: vec3,
    direction: vec3,
    reach: ti.f32,
    options: ti.u32,
    stack: Static,
    paths: Static,
    entry: ti.i32,
) -> tuple[Hit, ti.u32]:
    ray = steps.ray_from(origin, direction, options)
    hit = Hit(triangle=-1)
    instance = 0
    start, end = steps.interval(reach, options)
    link = bvh.root
    top = 0
    active = ti.u32(records.ACTIVE)
    stack[0] = DONE
    while link != DONE:
        for _ in range(_NODE_STEPS):
            if link < 0:
                break
            left, right, first, second = steps.children(bvh, link, ray, start, end)
            in_first, in_second = first[0] <= first[1], second[0] <= second[1]
            swap = in_second & ((second[0] < first[0]) | (not in_first))
            link = ti.select(swap, right, left)
            if in_first & in_second:
                top += 1
                stack[top] = ti.select(swap, left, right)
            if not (in_first | in_second):
                link = stack[top]
                top -= 1

        if (link < 0) & (link >= -INSTANCE):
            stopped, met, traits, link = steps.meet(
                bvh, assets, link, ray, end - start, options, paths, entry
            )
            if stopped:
                hit = Hit(met.triangle, instance, met.weights, met.distance)
                end = met.distance
                active = traits
                link = ti.select(options & state.SHADOW, DONE, link)

        if ti.static(bvh.instanced) and (link < -INSTANCE) & (link > DONE):
            instance, link, ray = steps.cross_over(assets, link, origin, direction, options)
            if instance:
                top += 1
                stack[top] = LEAVE_INSTANCE
        if link == END:
            link = stack[top]
            top -= 1
    return hit, active
