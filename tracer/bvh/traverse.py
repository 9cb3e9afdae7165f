"""Traces the rays of a pass: the nearest hit of each path's ray, and the light left in each shadow ray.

Rays take very different numbers of steps, so on a GPU a lane that had one ray would mostly wait for the
slowest of its warp. Here lanes stay in step instead (after Aila and Laine 2009): all take a few node
steps, then those at a leaf test one triangle, and every few rounds those that are done take a new ray.
"""

from typing import NamedTuple

from denoise.compiler import Static, func, ti, uneven_kernel
from denoise.device import Records
from denoise.packing import vec2, vec3
from tracer.bvh import nodes, triangle
from tracer.bvh.nodes import END, INSTANCE, STACK
from tracer.geometry import records
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.wave import Wave
from tracer.shading import materials
from tracer.shading.materials import Assets
from tracer.shading.surface import Hit
from tracer.stage import Stage
from tracer.vectors import largest, signed, smallest

_DONE, _LEAVE_INSTANCE = END + 1, END + 2
_LEAST_COMPONENT = 1e-18  # of a direction; its reciprocal times any coordinate is finite
_GPU_QUOTA, _CPU_QUOTA = 48, 12  # the most rays for one thread; drivers end one that loops for too long
_GPU_THREADS = 1 << 18  # about as many as the largest devices hold at once
_STEPS, _ROUNDS, _UNTIL_DONE = 4, 1 << 20, 1 << 20
_BLOCK = 128
_SHARED = 0


class _Hierarchy(NamedTuple):
    records: Records
    root: ti.i32
    layout: Static
    instanced: Static
    slots: Static  # the textures that can open a triangle; 0 if all are opaque
    lockstep: Static
    steps: Static
    block: Static
    shared: Static


class Traversal:
    """Traces through the scene as it now stands, from the node at `root`."""

    def __init__(self, scene: Stage, on_cpu: bool, root: int) -> None:
        slots = materials.BASE * bool(scene.traits & records.CUTOUT)
        if scene.traits & records.SEE_THROUGH:
            slots = materials.BASE | materials.METAL | materials.TRANSMISSION
        world, self._assets = scene.world, scene.assets
        self._hierarchy = _Hierarchy(
            world.bvh, root, world.node_layout, len(world.layout.instances) > 0, slots, not on_cpu,
            _UNTIL_DONE if on_cpu else _STEPS, _BLOCK, _SHARED,
        )  # fmt: skip

    def __call__(self, stage: int, wave: Wave, coherent: bool) -> None:
        """`coherent` rays are path rays that run side by side, and are best left to finish together."""
        rays = lists.capacity_of(wave) * (1 if coherent else 3)
        threads, rounds = -(-rays // _CPU_QUOTA), _UNTIL_DONE
        if self._hierarchy.lockstep:
            threads = max(-(-rays // _GPU_QUOTA), min(rays, _GPU_THREADS))
            rounds = _UNTIL_DONE if coherent else _ROUNDS
        threads = lists.GRAIN * -(-threads // lists.GRAIN)
        _traverse(self._hierarchy, self._assets, stage, threads, rounds, wave)


@ti.dataclass
class _Ray:
    """A shadow ray meets boxes from its far end, where a wall usually stops it sooner than the clutter nearby."""

    origin: vec3
    direction: vec3
    inverse: vec3  # of the direction, negated for a shadow ray
    shift: vec3  # -origin * inverse
    stretch: vec3  # from a half extent to a distance along the ray


@func
def _ray(bvh: _Hierarchy, origin: vec3, direction: vec3, options: ti.u32) -> _Ray:
    inverse = 1.0 / ti.select(abs(direction) < _LEAST_COMPONENT, _LEAST_COMPONENT, direction)
    inverse *= ti.select(options & state.SHADOW, -1.0, 1.0)
    return _Ray(
        origin, direction, inverse, -1.0 * origin * inverse, abs(inverse) * nodes.HALF_UNIT[bvh.layout]
    )


@func
def _span(ray: Static, child: Static, limits: vec2) -> vec2:
    """Where the ray enters and leaves a box."""
    middle, radius = child.center * ray.inverse + ray.shift, child.half * ray.stretch
    return vec2(ti.max(largest(middle - radius), limits[0]), ti.min(smallest(middle + radius), limits[1]))


@func
def _push(bvh: _Hierarchy, stacks: Static, lane: ti.i32, top: Static, link: ti.i32) -> None:
    top += 1
    if ti.static(bvh.shared):
        stacks[1][top * bvh.block + lane] = link
    else:
        stacks[0][top] = link


@func
def _pop(bvh: _Hierarchy, stacks: Static, lane: ti.i32, top: Static) -> ti.i32:
    link = 0
    if ti.static(bvh.shared):
        link = stacks[1][top * bvh.block + lane]
    else:
        link = stacks[0][top]
    top -= 1
    return link


@uneven_kernel
def _traverse(
    bvh: _Hierarchy, assets: Assets, stage: ti.i32, threads: ti.i32, rounds: ti.i32, wave: Wave
) -> None:
    """`rounds` is how long lanes go on before those that are done take new rays."""
    ti.loop_config(block_dim=bvh.block)
    for thread in range(threads):
        if lists.place_of(thread) < lists.rays_for(wave, stage, thread):
            if ti.static(bvh.shared):
                near = ti.simt.block.SharedArray((bvh.shared * bvh.block,), ti.i32)
                _work(bvh, assets, stage, thread, rounds, wave, near)
            else:
                _work(bvh, assets, stage, thread, rounds, wave, ti.Vector([0]))


@func
def _work(
    bvh: _Hierarchy, assets: Assets, stage: ti.i32, thread: ti.i32, rounds: ti.i32, wave: Wave, near: Static
) -> None:
    stack, lane = ti.Vector.zero(ti.i32, STACK), thread & (bvh.block - 1)
    link, top, taken, entry, options = _DONE, -1, 0, -1, ti.u32(0)
    _push(bvh, (stack, near), lane, top, _DONE)
    ray, world_origin, world_direction, limits, hit, instance = (
        _Ray(),
        vec3(0.0),
        vec3(0.0),
        vec2(0.0),
        Hit(),
        0,
    )
    while True:
        if link == _DONE:
            if entry >= 0:
                state.finish_ray(wave.paths, entry, options, hit)
            entry = -1
            if taken < ti.static(_GPU_QUOTA if bvh.lockstep else _CPU_QUOTA):
                number = lists.place_of(thread) * _CPU_QUOTA + taken
                if ti.static(bvh.lockstep):
                    number = lists.next_ray(wave, stage, thread)
                entry, options = lists.ray_entry(wave, stage, thread, number)
            if entry < 0:
                break
            world_origin, world_direction, reach, options = state.load_ray(wave.paths, entry, options)
            ray = _ray(bvh, world_origin, world_direction, options)
            limits = ti.select(options & state.SHADOW, vec2(-reach, 0.0), vec2(0.0, reach))
            link, top, taken, hit.triangle, instance = bvh.root, 0, taken + 1, -1, 0

        for _ in range(rounds):
            for _step in range(bvh.steps):
                if link < 0:
                    break
                left, right = nodes.children(bvh.records, link, bvh.layout)
                first, second = _span(ray, left, limits), _span(ray, right, limits)
                in_first, in_second = first[0] <= first[1], second[0] <= second[1]
                swap = in_second & ((second[0] < first[0]) | (not in_first))
                link = ti.select(swap, right.link, left.link)
                if in_first & in_second:
                    _push(bvh, (stack, near), lane, top, ti.select(swap, left.link, right.link))
                if not (in_first | in_second):
                    link = _pop(bvh, (stack, near), lane, top)

            if (link < 0) & (link >= -INSTANCE):
                leaf = bvh.records[~link], bvh.records[~link + 1], bvh.records[~link + 2]
                distance, weights = triangle.intersect(
                    ray.origin, ray.direction, leaf, options, bvh.instanced
                )
                link, stopped = signed(leaf[2][3]), (distance > 0.0) & (distance < limits[1] - limits[0])
                if ti.static(bvh.slots) and stopped & (
                    leaf[1][3] & (records.CUTOUT | records.SEE_THROUGH) != 0
                ):
                    stopped = (
                        triangle.stops(
                            assets, bvh.slots, leaf, weights, ray.direction, options, wave.paths, entry
                        )
                        != 0
                    )
                if stopped:
                    hit, limits[1] = Hit(signed(leaf[0][3]), instance, weights, distance), distance
                    link = ti.select(options & state.SHADOW, _DONE, link)

            if ti.static(bvh.instanced) and (link < -INSTANCE) & (link > _DONE):
                origin, direction, instance = world_origin, world_direction, 0
                if link == _LEAVE_INSTANCE:
                    link = END
                else:
                    instance = ~link - INSTANCE
                    linear, translation = records.affine(
                        assets.instances, instance, records.OBJECT_FROM_WORLD
                    )
                    origin, direction = linear @ origin + translation, linear @ direction
                    link = signed(assets.instances[records.INSTANCE_RECORDS * instance + records.IDENTITY][0])
                    _push(bvh, (stack, near), lane, top, _LEAVE_INSTANCE)
                ray = _ray(bvh, origin, direction, options)
            if link == END:
                link = _pop(bvh, (stack, near), lane, top)
            if link == _DONE:
                break
