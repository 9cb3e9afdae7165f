"""Traces the rays of a pass: the nearest hit of each path's ray, and the light left in each shadow ray.

Rays take very different numbers of steps, so on a GPU a lane that had one ray would mostly wait for the
slowest of its warp. Here lanes stay in step instead (after Aila and Laine 2009): all take a few node
steps, then those at a leaf test one triangle, and every few rounds those that are done take a new ray.
"""

from typing import NamedTuple

from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records, Words
from denoise.packing import as_float, as_word, pack_color, unpack_color, uvec4, vec2, vec3, xyz
from tracer.bvh.nodes import END, INSTANCE, STACK
from tracer.geometry import records
from tracer.paths import queues as lists
from tracer.paths import state
from tracer.sampler import fraction, hashed
from tracer.shading import materials, microfacet
from tracer.shading.bsdf import is_sheer
from tracer.shading.materials import Assets
from tracer.shading.surface import glass_share
from tracer.vectors import cross, dot, largest, signed, smallest, unit

_DONE, _LEAVE_INSTANCE = END + 1, END + 2
_LEAST_COMPONENT = 1e-18  # of a direction; its reciprocal times any coordinate is finite
_EDGE_SLACK = (
    2.0**-22
)  # the rounding of a barycentric's triple product, so that no ray slips between triangles


class Variant(NamedTuple):
    """What the traversal kernel is compiled for."""

    instances: bool
    alpha: bool  # cut-outs or see-through surfaces
    lockstep: bool  # on a GPU
    steps: int = 4
    block: int = 128


QUOTA = 48
"""The most rays that one thread takes. Drivers end a thread that loops for too long."""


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
def _passing(assets: Static, triangle: ti.i32, weights: vec2, cosine: ti.f32) -> tuple[ti.f32, vec3, ti.u32]:
    """A point's coverage, the light that passes it, and its material's options."""
    slots = ti.static(materials.BASE | materials.METAL | materials.TRANSMISSION)
    look = materials.look_at(assets, assets.triangles[triangle], weights, 0.0, 0, slots)
    light = vec3(1.0 - look.coverage)
    if is_sheer(look, look.options & materials.SOLID):
        passed = glass_share(look) * (1.0 - microfacet.fresnel(cosine, look.ior, look.specular))
        light += look.color * (look.coverage * passed)
    return look.coverage, light, look.options


@kernel
def traverse(
    bvh: Records,
    instances: Records,
    triangles: Records,
    vertices: Records,
    table: Records,
    texels: Words,
    root: ti.i32,
    stage: ti.i32,
    threads: ti.i32,
    rounds: ti.i32,
    variant: Static,
    queues: Words,
    paths: Records,
) -> None:
    """`rounds` is how long lanes go on before those that are done take new rays."""
    ti.loop_config(block_dim=variant.block)
    for thread in range(threads):
        assets = ti.static(Assets(triangles, vertices, table, texels))
        stack = ti.Vector.zero(ti.i32, STACK)
        stack[0] = _DONE
        link, top, taken, entry, options = _DONE, 0, 0, -1, ti.u32(0)
        ray, world_origin, world_direction, reach = _Ray(), vec3(0.0), vec3(0.0), 0.0
        found, found_in, instance, weights = -1, 0, 0, vec2(0.0)
        while True:
            if link == _DONE:
                if entry >= 0:
                    state.finish_ray(paths, entry, options, found, found_in, weights, reach)
                entry = -1
                if taken < QUOTA:
                    number = thread * QUOTA + taken
                    if ti.static(variant.lockstep):
                        number = lists.next_ray(queues, stage)
                    entry, options = lists.ray_entry(queues, stage, number)
                if entry < 0:
                    break
                world_origin, world_direction, reach, options = state.load_ray(paths, entry, options)
                ray = _ray(world_origin, world_direction)
                link, top, taken, found, instance = root, 0, taken + 1, -1, 0

            for _ in range(rounds):
                for _step in range(variant.steps):
                    if link < 0:
                        break
                    left, right, halves = bvh[link], bvh[link + 1], bvh[link + 2]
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
                    corner, edge_b, edge_c = bvh[~link], bvh[~link + 1], bvh[~link + 2]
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
                    if ti.static(variant.instances):
                        slack *= abs(ray.direction).sum()
                    inside = (ti.min(u, v, 1.0 - u - v) >= -slack) & (slack < 0.25) & (facing != 0.0)
                    culled = (edge_b[3] & options & state.CULL != 0) & (facing < 0.0)
                    blocks = inside & (t > 0.0) & (t < reach) & (not culled)
                    if ti.static(variant.alpha):
                        if blocks & (edge_b[3] & (records.CUTOUT | records.SEE_THROUGH) != 0):
                            cosine = abs(dot(unit(cross(xyz(edge_b), xyz(edge_c))), unit(ray.direction)))
                            coverage, light, kind = _passing(assets, signed(corner[3]), vec2(u, v), cosine)
                            if options & state.SHADOW:
                                blocks = largest(light) <= 0.0
                                if (coverage > 0.0) & (not blocks):
                                    _dim(paths, entry, light)
                            else:
                                chance = hashed(hashed(as_word(u) ^ corner[3]) + as_word(ray.direction[0]))
                                whole = (options & state.WHOLE != 0) & (kind & materials.SOLID == 0)
                                blocks = coverage > ti.select(whole, 0.0, fraction(chance))
                    if blocks:
                        found, found_in, weights, reach = signed(corner[3]), instance, vec2(u, v), t
                        link = ti.select(options & state.SHADOW, _DONE, link)
                    if link == END:
                        link, top = stack[top], top - 1

                if ti.static(variant.instances):
                    if (link < -INSTANCE) & (link > _DONE):
                        origin, direction, instance = world_origin, world_direction, 0
                        if link == _LEAVE_INSTANCE:
                            link, top = stack[top], top - 1
                        else:
                            instance = ~link - INSTANCE
                            linear, translation = records.affine(
                                instances, instance, records.OBJECT_FROM_WORLD
                            )
                            origin, direction = linear @ origin + translation, linear @ direction
                            link = signed(
                                instances[records.INSTANCE_RECORDS * instance + records.IDENTITY][0]
                            )
                            top += 1
                            stack[top] = _LEAVE_INSTANCE
                        ray = _ray(origin, direction)
                if link == _DONE:
                    break


@func
def _dim(paths: Static, entry: ti.i32, light: vec3) -> None:
    record = paths[entry + 1]
    words = pack_color(unpack_color(record[1], record[2]) * light)
    paths[entry + 1] = uvec4(record[0], words[0], words[1], record[3])
