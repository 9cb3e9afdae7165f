"""Traces the rays of a stage: the nearest hit of each path's ray, and the light left in each shadow ray.

A warp takes 32 neighbouring rays and finishes them before it takes more. Handing a new ray to each lane
as it falls idle keeps more lanes busy, but is slower: rays that start together share the top of the tree,
and it is the cache that sets the pace. Lanes take a few node steps together, then those at a leaf test one
triangle, so that none waits long for the other kind of work.
"""

from typing import NamedTuple

from denoise.compiler import Static, Struct, func, limit_registers, ti, uneven_kernel
from denoise.device import Records
from denoise.packing import as_float, vec2, vec3, xyz
from tracer.bvh import triangle
from tracer.bvh.nodes import END, INSTANCE, STACK
from tracer.geometry import records
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.wave import Wave
from tracer.shading import materials
from tracer.shading.materials import Assets
from tracer.shading.surface import Hit
from tracer.stage import Stage
from tracer.vectors import greater, largest, lesser, signed, smallest

_DONE, _LEAVE_INSTANCE = END + 1, END + 2
_LEAST_COMPONENT = 1e-18  # of a direction; its reciprocal times any coordinate is finite
_RAYS_PER_THREAD = 32  # at most: drivers end a thread that loops for too long
_GPU_THREADS = 3 << 16  # about as many as the largest devices hold at once
_GPU_STEPS, _CPU_STEPS = 3, 1 << 20
_REGISTERS = 64  # reading a texture is rare, and may spill


class _Hierarchy(NamedTuple):
    records: Records
    root: ti.i32
    instanced: Static
    slots: Static  # the textures that can open a triangle; 0 if all are opaque
    steps: Static


class Traversal:
    """Traces through the scene as it now stands, from the node at `root`."""

    def __init__(self, scene: Stage, on_processor: bool, root: int) -> None:
        slots = materials.BASE * bool(scene.traits & records.CUTOUT)
        if scene.traits & records.SEE_THROUGH:
            slots = materials.BASE | materials.METAL | materials.TRANSMISSION
        instanced, steps = len(scene.world.layout.instances) > 0, _CPU_STEPS if on_processor else _GPU_STEPS
        self._hierarchy = _Hierarchy(scene.world.bvh, root, instanced, slots, steps)
        self._assets, self._threads = scene.assets, 0 if on_processor else _GPU_THREADS

    def __call__(self, stage: int, wave: Wave) -> None:
        rays = 3 * lists.capacity_of(wave)
        threads = max(rays // _RAYS_PER_THREAD, min(rays, self._threads))
        _traverse(self._hierarchy, self._assets, stage, lists.GRAIN * -(-threads // lists.GRAIN), wave)


@uneven_kernel
def _traverse(bvh: _Hierarchy, assets: Assets, stage: ti.i32, threads: ti.i32, wave: Wave) -> None:
    limit_registers(_REGISTERS)
    for thread in range(threads):
        number, count = lists.place_of(thread), lists.rays_for(wave, stage, thread)
        if number < count:
            stack = ti.Vector.zero(ti.i32, STACK)
            while number < count:
                entry, shadow = lists.ray_entry(wave, stage, thread, number)
                origin, direction, reach, options = state.load_ray(wave.paths, entry, shadow)
                hit, active = _trace(bvh, assets, origin, direction, reach, options, stack, wave.paths, entry)
                state.finish_ray(wave.paths, entry, options, hit)
                if (shadow == 0) & ((active != 0) | (options & state.SPENT == 0)):
                    lists.append(
                        wave, stage, ti.select(active, lists.OTHER_HITS, lists.PLAIN_HITS), thread, entry
                    )
                number = lists.next_ray(wave, stage, thread, threads, number)


@ti.dataclass
class _Ray(Struct):
    """A shadow ray meets boxes from its far end, where a wall usually stops it soonest."""

    origin: vec3
    direction: vec3
    inverse: vec3  # of the direction, negated for a shadow ray
    shift: vec3  # -origin * inverse


@func
def _ray(origin: vec3, direction: vec3, options: ti.u32) -> _Ray:
    inverse = 1.0 / ti.select(abs(direction) < _LEAST_COMPONENT, _LEAST_COMPONENT, direction)
    inverse *= ti.select(options & state.SHADOW, -1.0, 1.0)
    return _Ray(origin, direction, inverse, -1.0 * origin * inverse)


@func
def _span(ray: Static, center: vec3, half: vec3, start: ti.f32, end: ti.f32) -> vec2:
    """Where the ray enters and leaves a box."""
    middle, radius = center * ray.inverse + ray.shift, half * abs(ray.inverse)
    return vec2(greater(largest(middle - radius), start), lesser(smallest(middle + radius), end))


@func
def _trace(
    bvh: _Hierarchy,
    assets: Assets,
    origin: vec3,
    direction: vec3,
    reach: ti.f32,
    options: ti.u32,
    stack: Static,
    paths: Static,
    entry: ti.i32,
) -> tuple[Hit, ti.u32]:
    """The nearest hit, or of a shadow ray any; and whether it is of an ACTIVE triangle or of none."""
    ray, hit, instance = _ray(origin, direction, options), Hit(triangle=-1), 0
    start, end = ti.select(options & state.SHADOW, vec2(-reach, 0.0), vec2(0.0, reach))
    link, top, active = bvh.root, 0, ti.u32(records.ACTIVE)
    stack[0] = _DONE
    while link != _DONE:
        for _ in range(bvh.steps):
            if link < 0:
                break
            left, right, halves = bvh.records[link], bvh.records[link + 1], bvh.records[link + 2]
            # The right child's bits only enlarge the left's half extents a little.
            first = _span(ray, xyz(left), xyz(halves), start + as_float(halves[3]), end)
            second = _span(ray, xyz(right), xyz(halves << 16), start, end)
            in_first, in_second = first[0] <= first[1], second[0] <= second[1]
            swap = in_second & ((second[0] < first[0]) | (not in_first))
            link = signed(ti.select(swap, right[3], left[3]))
            if in_first & in_second:
                top += 1
                stack[top] = signed(ti.select(swap, left[3], right[3]))
            if not (in_first | in_second):
                link, top = stack[top], top - 1

        if (link < 0) & (link >= -INSTANCE):
            leaf = bvh.records[~link], bvh.records[~link + 1], bvh.records[~link + 2]
            distance, weights = triangle.intersect(ray.origin, ray.direction, leaf, options, bvh.instanced)
            link, stopped = signed(leaf[2][3]), (distance > 0.0) & (distance < end - start)
            if ti.static(bvh.slots) and stopped & (leaf[1][3] & (records.CUTOUT | records.SEE_THROUGH) != 0):
                stopped = (
                    triangle.stops(assets, bvh.slots, leaf, weights, ray.direction, options, paths, entry)
                    != 0
                )
            if stopped:
                hit, end = Hit(signed(leaf[0][3]), instance, weights, distance), distance
                link, active = ti.select(options & state.SHADOW, _DONE, link), leaf[1][3] & records.ACTIVE

        if ti.static(bvh.instanced) and (link < -INSTANCE) & (link > _DONE):
            instance = ti.select(link == _LEAVE_INSTANCE, 0, ~link - INSTANCE)
            link, ray.origin, ray.direction = END, origin, direction
            if instance:
                linear, translation = records.affine(assets.instances, instance, records.OBJECT_FROM_WORLD)
                ray.origin, ray.direction = linear @ origin + translation, linear @ direction
                link = signed(assets.instances[records.INSTANCE_RECORDS * instance + records.IDENTITY][0])
                top += 1
                stack[top] = _LEAVE_INSTANCE
            ray = _ray(ray.origin, ray.direction, options)
        if link == END:
            link, top = stack[top], top - 1
    return hit, active
