"""The steps of a ray through the hierarchy. `traverse` orders them for a GPU, and `interleave` for a CPU."""

from typing import NamedTuple

from denoise.compiler import Static, Struct, func, on_cpu, ti
from denoise.device import Records
from denoise.packing import as_float, uvec4, vec2, vec3, xyz
from tracer.bvh import triangle
from tracer.bvh.nodes import ADDRESS_BITS, END, INSTANCE
from tracer.geometry import records
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.wave import Wave
from tracer.shading.materials import Assets
from tracer.shading.surface import Hit
from tracer.vectors import greater, largest, lesser, signed, smallest

DONE, LEAVE_INSTANCE = END + 1, END + 2
"""Marks on a ray's stack, in place of links."""

_LEAST_COMPONENT = 1e-18  # of a direction; its reciprocal times any coordinate is finite


class Hierarchy(NamedTuple):
    records: Records
    root: ti.i32
    instanced: Static
    slots: Static  # the textures that can open a triangle; 0 if all are opaque


@ti.dataclass
class Ray(Struct):
    """A shadow ray meets boxes from its far end, where a wall usually stops it soonest."""

    origin: vec3
    direction: vec3
    inverse: vec3  # of the direction, negated for a shadow ray
    shift: vec3  # -origin * inverse


@func
def ray_from(origin: vec3, direction: vec3, options: ti.u32) -> Ray:
    inverse = 1.0 / ti.select(abs(direction) < _LEAST_COMPONENT, _LEAST_COMPONENT, direction)
    inverse *= ti.select(options & state.SHADOW, -1.0, 1.0)
    return Ray(origin, direction, inverse, -1.0 * origin * inverse)


@func
def interval(reach: ti.f32, options: ti.u32) -> vec2:
    return ti.select(options & state.SHADOW, vec2(-reach, 0.0), vec2(0.0, reach))


@func
def _span(ray: Static, center: vec3, half: vec3, start: ti.f32, end: ti.f32) -> vec2:
    middle = center * ray.inverse + ray.shift
    radius = half * abs(ray.inverse)
    return vec2(greater(largest(middle - radius), start), lesser(smallest(middle + radius), end))


@func
def three_records(bvh: Hierarchy, address: ti.i32) -> tuple[uvec4, uvec4, uvec4]:
    at = address & (1 << ADDRESS_BITS) - 1  # so the compiler knows that the sums cannot wrap
    return bvh.records[at], bvh.records[at + 1], bvh.records[at + 2]


@func
def children(
    bvh: Hierarchy, link: ti.i32, ray: Static, start: ti.f32, end: ti.f32
) -> tuple[ti.i32, ti.i32, vec2, vec2]:
    """The links of a node's two children, and where the ray enters and leaves each."""
    left, right, halves = three_records(bvh, link)
    if ti.static(not on_cpu()):
        start += as_float(halves[3])
    # The right child's bits only enlarge the left's half extents a little.
    first = _span(ray, xyz(left), xyz(halves), start, end)
    return signed(left[3]), signed(right[3]), first, _span(ray, xyz(right), xyz(halves << 16), start, end)


@func
def meet(
    bvh: Hierarchy,
    assets: Assets,
    link: ti.i32,
    ray: Static,
    reach: ti.f32,
    options: ti.u32,
    paths: Static,
    entry: ti.i32,
) -> tuple[ti.i32, Hit, ti.u32, ti.i32]:
    """Whether a triangle stops the ray; the hit, less its instance; ACTIVE or 0; and the next link."""
    leaf = three_records(bvh, ~link)
    distance, weights = triangle.intersect(ray.origin, ray.direction, leaf, options, bvh.instanced)
    stopped = (distance > 0.0) & (distance < reach)
    if ti.static(bvh.slots) and stopped & (leaf[1][3] & (records.CUTOUT | records.SEE_THROUGH) != 0):
        stopped = triangle.stops(assets, bvh.slots, leaf, weights, ray.direction, options, paths, entry) != 0
    hit = Hit(signed(leaf[0][3]), 0, weights, distance)
    return stopped, hit, leaf[1][3] & records.ACTIVE, signed(leaf[2][3])


@func
def cross_over(
    assets: Assets, link: ti.i32, origin: vec3, direction: vec3, options: ti.u32
) -> tuple[ti.i32, ti.i32, Ray]:
    """Into an instance, or out to the world: the instance or 0, its root or END, and the ray in its space."""
    instance = ti.select(link == LEAVE_INSTANCE, 0, ~link - INSTANCE)
    root = END
    if instance:
        linear, translation = records.affine(assets.instances, instance, records.OBJECT_FROM_WORLD)
        origin = linear @ origin + translation
        direction = linear @ direction
        root = signed(records.identity_of(assets.instances, instance)[records.ROOT])
    return instance, root, ray_from(origin, direction, options)


@func
def deliver(
    wave: Wave, stage: ti.i32, thread: ti.i32, entry: ti.i32, options: ti.u32, hit: Static, active: ti.u32
) -> None:
    """The nearest hit, or of a shadow ray any. A miss counts as `active`."""
    state.finish_ray(wave.paths, entry, options, hit)
    if (options & state.SHADOW == 0) & ((active != 0) | (options & state.SPENT == 0)):
        which = ti.select(active | options & state.APART, lists.OTHER_HITS, lists.PLAIN_HITS)
        lists.append(wave, stage, which, thread, entry)
