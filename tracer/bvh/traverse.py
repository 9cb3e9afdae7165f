"""Traces the rays of a pass: the nearest hit of each path's ray, and the light left in each shadow ray.

Rays take very different numbers of steps, so on a GPU a lane that had one ray would mostly wait for the
slowest of its warp. Here lanes stay in step instead (after Aila and Laine 2009): all take a few node
steps, then those at a leaf test one triangle, and every few rounds those that are done take a new ray.
"""

from typing import NamedTuple

from denoise.compiler import Static, func, ti, uneven_kernel
from denoise.device import Records
from denoise.packing import as_float, as_word, pack_color, unpack_color, uvec4, vec2, vec3, xyz
from tracer.bvh.nodes import END, INSTANCE, STACK
from tracer.geometry import records
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.wave import Wave
from tracer.sampler import fraction, hashed
from tracer.shading import materials, microfacet
from tracer.shading.bsdf import is_sheer, under_coat
from tracer.shading.materials import Assets
from tracer.shading.surface import glass_share
from tracer.stage import Stage
from tracer.vectors import cross, dot, largest, signed, smallest, unit

_DONE, _LEAVE_INSTANCE = END + 1, END + 2
_LEAST_COMPONENT = 1e-18  # of a direction; its reciprocal times any coordinate is finite
_EDGE_SLACK = (
    2.0**-22
)  # the rounding of a barycentric's triple product, so that no ray slips between triangles


_GPU_QUOTA, _CPU_QUOTA = 48, 12  # the most rays for one thread; drivers end one that loops for too long
_GPU_THREADS = 1 << 18  # about as many as the largest devices hold at once
_STEPS, _ROUNDS, _UNTIL_DONE = 3, 1 << 20, 1 << 20
_BLOCK = 128


class _Hierarchy(NamedTuple):
    records: Records
    root: ti.i32
    instanced: Static
    slots: Static  # the textures that can open a triangle; 0 if all are opaque
    lockstep: Static
    steps: Static
    block: Static


class Traversal:
    """Traces through the scene as it now stands, from the node at `root`."""

    def __init__(self, scene: Stage, on_cpu: bool, root: int) -> None:
        slots = materials.BASE * bool(scene.traits & records.CUTOUT)
        if scene.traits & records.SEE_THROUGH:
            slots = materials.BASE | materials.METAL | materials.TRANSMISSION
        world, self._assets = scene.world, scene.assets
        self._hierarchy = _Hierarchy(
            world.bvh,
            root,
            len(world.layout.instances) > 0,
            slots,
            not on_cpu,
            _UNTIL_DONE if on_cpu else _STEPS,
            _BLOCK,
        )

    def __call__(self, stage: int, wave: Wave, coherent: bool) -> None:
        """`coherent` rays are path rays that run side by side, and are best left to finish together."""
        rays = lists.capacity_of(wave) * (1 if coherent else 3)
        threads, rounds = -(-rays // _CPU_QUOTA), _UNTIL_DONE
        if self._hierarchy.lockstep:
            threads, rounds = (
                max(-(-rays // _GPU_QUOTA), min(rays, _GPU_THREADS)),
                _UNTIL_DONE if coherent else _ROUNDS,
            )
        _traverse(
            self._hierarchy, self._assets, stage, lists.GRAIN * -(-threads // lists.GRAIN), rounds, wave
        )


@ti.dataclass
class _Ray:
    origin: vec3
    direction: vec3
    inverse: vec3
    shift: vec3  # -origin * inverse


@func
def _ray(origin: vec3, direction: vec3) -> _Ray:
    inverse = 1.0 / ti.select(abs(direction) < _LEAST_COMPONENT, _LEAST_COMPONENT, direction)
    return _Ray(origin, direction, inverse, -1.0 * origin * inverse)


@func
def _span(ray: Static, center: vec3, half: vec3, start: ti.f32, reach: ti.f32) -> vec2:
    """Where the ray enters and leaves a box."""
    middle, radius = center * ray.inverse + ray.shift, half * abs(ray.inverse)
    return vec2(ti.max(largest(middle - radius), start), ti.min(smallest(middle + radius), reach))


@func
def _passing(
    assets: Assets, slots: Static, triangle: ti.i32, weights: vec2, cosine: ti.f32
) -> tuple[ti.f32, vec3, ti.u32]:
    """A point's coverage, the light that passes it, and its material's options."""
    look = materials.look_at(assets, assets.triangles[triangle], weights, 0.0, 0, slots)
    light = vec3(1.0 - look.coverage)
    if ti.static(slots & materials.TRANSMISSION) and is_sheer(look, look.options & materials.SOLID):
        passed = glass_share(look) * (1.0 - microfacet.fresnel(cosine, look.ior, look.specular))
        light += look.color * (look.coverage * passed * under_coat(look, cosine))
    return look.coverage, light, look.options


@uneven_kernel
def _traverse(
    bvh: _Hierarchy, assets: Assets, stage: ti.i32, threads: ti.i32, rounds: ti.i32, wave: Wave
) -> None:
    """`rounds` is how long lanes go on before those that are done take new rays."""
    ti.loop_config(block_dim=bvh.block)
    for thread in range(threads):
        stack = ti.Vector.zero(ti.i32, STACK)
        stack[0] = _DONE
        link, top, taken, entry, options = _DONE, 0, 0, -1, ti.u32(0)
        ray, world_origin, world_direction, reach = _Ray(), vec3(0.0), vec3(0.0), 0.0
        found, found_in, instance, weights = -1, 0, 0, vec2(0.0)
        while True:
            if link == _DONE:
                if entry >= 0:
                    state.finish_ray(wave.paths, entry, options, found, found_in, weights, reach)
                entry = -1
                if taken < ti.static(_GPU_QUOTA if bvh.lockstep else _CPU_QUOTA):
                    number = lists.place_of(thread) * _CPU_QUOTA + taken
                    if ti.static(bvh.lockstep):
                        number = lists.next_ray(wave, stage, thread)
                    entry, options = lists.ray_entry(wave, stage, thread, number)
                if entry < 0:
                    break
                world_origin, world_direction, reach, options = state.load_ray(wave.paths, entry, options)
                ray = _ray(world_origin, world_direction)
                link, top, taken, found, instance = bvh.root, 0, taken + 1, -1, 0

            for _ in range(rounds):
                for _step in range(bvh.steps):
                    if link < 0:
                        break
                    left, right, halves = bvh.records[link], bvh.records[link + 1], bvh.records[link + 2]
                    # The right child's bits only enlarge the left's half extents a little.
                    first = _span(ray, xyz(left), xyz(halves), as_float(halves[3]), reach)
                    second = _span(ray, xyz(right), xyz(halves << 16), as_float(halves[3]), reach)
                    in_first, in_second = first[0] <= first[1], second[0] <= second[1]
                    swap = in_second & ((second[0] < first[0]) | (not in_first))
                    link = signed(ti.select(swap, right[3], left[3]))
                    if in_first & in_second:
                        top += 1
                        stack[top] = signed(ti.select(swap, left[3], right[3]))
                    if not (in_first | in_second):
                        link, top = stack[top], top - 1

                if (link < 0) & (link >= -INSTANCE):  # Möller and Trumbore 1997
                    corner, edge_b, edge_c = (
                        bvh.records[~link],
                        bvh.records[~link + 1],
                        bvh.records[~link + 2],
                    )
                    link = signed(edge_c[3])
                    offset = ray.origin - xyz(corner)
                    p, q = cross(ray.direction, xyz(edge_c)), cross(offset, xyz(edge_b))
                    facing = dot(xyz(edge_b), p)
                    scale = 1.0 / facing
                    u, v, t = (
                        dot(offset, p) * scale,
                        dot(ray.direction, q) * scale,
                        dot(xyz(edge_c), q) * scale,
                    )
                    slack = _EDGE_SLACK * as_float(edge_b[3]) * abs(offset).sum() * abs(scale)
                    if ti.static(bvh.instanced):
                        slack *= abs(ray.direction).sum()
                    inside = (ti.min(u, v, 1.0 - u - v) >= -slack) & (slack < 0.25) & (facing != 0.0)
                    culled = (edge_b[3] & options & state.CULL != 0) & (facing < 0.0)
                    blocks = inside & (t > 0.0) & (t < reach) & (not culled)
                    if ti.static(bvh.slots):
                        if blocks & (edge_b[3] & (records.CUTOUT | records.SEE_THROUGH) != 0):
                            cosine = abs(dot(unit(cross(xyz(edge_b), xyz(edge_c))), unit(ray.direction)))
                            coverage, light, kind = _passing(
                                assets, bvh.slots, signed(corner[3]), vec2(u, v), cosine
                            )
                            if options & state.SHADOW:
                                blocks = largest(light) <= 0.0
                                if ti.static(bvh.slots != materials.BASE) and (coverage > 0.0) & (not blocks):
                                    _dim(wave.paths, entry, light)
                            else:
                                chance = hashed(hashed(as_word(u) ^ corner[3]) + as_word(ray.direction[0]))
                                whole = (options & state.WHOLE != 0) & (kind & materials.SOLID == 0)
                                blocks = coverage > ti.select(whole, 0.0, fraction(chance))
                    if blocks:
                        found, found_in, weights, reach = signed(corner[3]), instance, vec2(u, v), t
                        link = ti.select(options & state.SHADOW, _DONE, link)
                    if link == END:
                        link, top = stack[top], top - 1

                if ti.static(bvh.instanced):
                    if (link < -INSTANCE) & (link > _DONE):
                        origin, direction, instance = world_origin, world_direction, 0
                        if link == _LEAVE_INSTANCE:
                            link, top = stack[top], top - 1
                        else:
                            instance = ~link - INSTANCE
                            linear, translation = records.affine(
                                assets.instances, instance, records.OBJECT_FROM_WORLD
                            )
                            origin, direction = linear @ origin + translation, linear @ direction
                            link = signed(
                                assets.instances[records.INSTANCE_RECORDS * instance + records.IDENTITY][0]
                            )
                            top += 1
                            stack[top] = _LEAVE_INSTANCE
                        ray = _ray(origin, direction)
                if link == _DONE:
                    break


@func
def _dim(paths: Static, entry: ti.i32, light: vec3) -> None:
    record = paths[entry + state.NEXT]
    words = pack_color(unpack_color(record[1], record[2]) * light)
    paths[entry + state.NEXT] = uvec4(record[0], words[0], words[1], record[3])
