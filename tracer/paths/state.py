"""What the stages hand to each other for each pixel of a wave, in 16-byte records.

The records of 32 pixels are interleaved, so a warp reads consecutive memory. A pixel is known by the
address of its first record, and each of its others lies NEXT further.

    RAY       origin, reach | direction, options; once traced: barycentrics, triangle, instance | -, distance
    PATH      throughput, density | sampler key, layer and medium, counts and flags, cone
    SHADOWS   origin, reach | packed direction, the light that it carries, that light's specular share
              (four of them: the sun and another light, at the first surface and at the latest)
    VERTEX    the last rough surface: position, packed normal
    GATHERED  direct light found by the first bounce, that bounce's specular share
    INDIRECT  all other light, the hit distance
"""

from denoise.compiler import Static, Struct, func, inline, ti
from denoise.packing import (
    as_float,
    as_word,
    pack_color,
    pack_direction,
    record_of,
    unpack_color,
    unpack_direction,
    uvec4,
    vec2,
    vec3,
    xyz,
)
from tracer.geometry.records import SINGLE_SIDED
from tracer.shading.surface import Hit
from tracer.vectors import FAR, TINY, pack_pair, signed, unpack_pair

NEXT = 32
RECORDS = 15
RAY, PATH, SHADOWS, VERTEX, GATHERED, INDIRECT = (NEXT * record for record in (0, 2, 4, 12, 13, 14))
RESUMED_RECORDS = 4
"""RAY and PATH, as they stand at the guide surface, are all that a further sample starts from."""

# Options of a ray.
CULL = SINGLE_SIDED  # passes the back of single-sided triangles
WHOLE = 2  # stops at any blended surface, rather than by chance
SHADOW = 4
SPENT = 8  # its path has no bounce left, so a plain surface ends it
APART = 16  # its path rests, so its hit is kept out of the warps that scatter

# Flags of a path. The lowest four say which shadow rays hold light.
SHADOW_FLAGS, LATER_SHADOWS = 15, 12
DIRECT = 16  # what it finds next is direct light
MEASURES = 32  # its ray gives the hit distance
HAS_SIDE = 64  # a branch off the way to the guide surface waits to be followed
AGAIN = 128  # it meets a surface whose emission and straight transmission are already counted
SIDE_LEADS = 256  # that branch off the way gives most of the pixel's specular light
GUIDING = 512  # it has not yet reached the guide surface
RESUMED = 1024  # it stands at the guide surface, to begin a further sample
RESTS = 2048  # its pixel gets guides only
CHOSEN = 4096  # it is remembered, to be replayed in the next frame
REPLAY = 8192  # it repeats a path of the frame before
LASTING_FLAGS = SHADOW_FLAGS | RESTS | CHOSEN | REPLAY

ALL_SPECULAR = (1 << 30) - 1


@ti.dataclass
class Path(Struct):
    throughput: vec3
    density: ti.f32  # with which its direction was sampled; 0 if light sampling could not have found it
    key: ti.u32  # for the sampler
    layer: ti.u32  # of the frame, which adds to its sample's index
    medium: ti.i32  # one more than the index of the solid material that it is in, or 0
    bounces: ti.i32
    specular_bounces: ti.i32
    flags: ti.i32
    cone: vec2  # the footprint's width, and its growth per metre
    index: ti.u32  # for the sampler; it is not stored


@inline
def address_of(slot: ti.i32, records: int = RECORDS) -> ti.i32:
    return (slot >> 5) * (NEXT * records) + (slot & 31)


@inline
def slot_of(address: ti.i32) -> ti.i32:
    return signed(ti.cast(address, ti.u32) // (NEXT * RECORDS)) << 5 | address & 31


def shadow_entry(at: ti.i32, which: ti.i32) -> ti.i32:
    return at + SHADOWS + 2 * NEXT * which


@func
def load_path(paths: Static, at: ti.i32) -> Path:
    weight, rest = paths[at + PATH], paths[at + PATH + NEXT]
    counts = signed(rest[2])
    return Path(
        xyz(weight), as_float(weight[3]), rest[0], rest[1] >> 24, signed(rest[1] & 0xFFFFFF),
        counts & 255, counts >> 8 & 255, counts >> 16, unpack_pair(rest[3]),
    )  # fmt: skip


@func
def store_path(paths: Static, at: ti.i32, path: Static) -> None:
    counts = ti.u32(path.bounces | path.specular_bounces << 8 | path.flags << 16)
    paths[at + PATH] = record_of(path.throughput, as_word(path.density))
    medium = path.layer << 24 | ti.u32(path.medium)
    paths[at + PATH + NEXT] = uvec4(path.key, medium, counts, pack_pair(path.cone[0], path.cone[1]))


@func
def store_ray(paths: Static, at: ti.i32, origin: vec3, direction: vec3, options: ti.u32) -> None:
    paths[at + RAY], paths[at + RAY + NEXT] = record_of(origin, as_word(FAR)), record_of(direction, options)


@func
def store_shadow(
    paths: Static, entry: ti.i32, origin: vec3, direction: vec3, reach: ti.f32, light: vec3, share: ti.u32
) -> None:
    words = pack_color(light)
    paths[entry] = record_of(origin, as_word(reach))
    paths[entry + NEXT] = uvec4(pack_direction(direction), words[0], words[1], share)


@func
def shadow_light(paths: Static, entry: ti.i32) -> tuple[vec3, ti.u32]:
    """What has come through a shadow ray, and its specular share."""
    record = paths[entry + NEXT]
    return unpack_color(record[1], record[2]), record[3]


@func
def later_light(paths: Static, at: ti.i32, flags: ti.i32) -> vec3:
    """What has come through the shadow rays of the latest surface after the first."""
    total = vec3(0.0)
    for which in range(2, 4):
        if flags >> which & 1:
            total += shadow_light(paths, shadow_entry(at, which))[0]
    return total


@func
def load_ray(paths: Static, entry: ti.i32, shadow: ti.u32) -> tuple[vec3, vec3, ti.f32, ti.u32]:
    """Origin, direction, reach and options of either kind of ray."""
    start, course = paths[entry], paths[entry + NEXT]
    direction = xyz(course)
    options = course[3]
    if shadow:
        direction = unpack_direction(course[0])
        options = shadow
    return xyz(start), direction, as_float(start[3]), options


@func
def finish_ray(paths: Static, entry: ti.i32, options: ti.u32, hit: Static) -> None:
    if options & SHADOW == 0:
        paths[entry] = uvec4(as_word(hit.weights[0]), as_word(hit.weights[1]), hit.triangle, hit.instance)
        paths[entry + NEXT][3] = as_word(hit.distance)
    elif hit.triangle >= 0:
        paths[entry + NEXT] = uvec4(0)


@func
def dim_shadow(paths: Static, entry: ti.i32, light: vec3) -> None:
    record = paths[entry + NEXT]
    words = pack_color(unpack_color(record[1], record[2]) * light)
    paths[entry + NEXT] = uvec4(record[0], words[0], words[1], record[3])


@func
def load_hit(paths: Static, at: ti.i32) -> tuple[Hit, vec3]:
    """The hit, and the ray's direction."""
    course = paths[at + RAY + NEXT]
    return hit_of(paths[at + RAY], as_float(course[3])), xyz(course)


@func
def hit_of(record: uvec4, distance: ti.f32) -> Hit:
    return Hit(signed(record[2]), signed(record[3]), vec2(as_float(record[0]), as_float(record[1])), distance)


def unpack_facing(word: ti.u32) -> vec3:
    """The normal of VERTEX. It is zero for a surface that takes light from both sides."""
    return unpack_direction(word) * ti.select(word, 1.0, 0.0)


@func
def pack_share(part: vec3, whole: vec3) -> ti.u32:
    """Ten bits for each colour."""
    steps = ti.cast(ti.min(part / ti.max(whole, TINY), 1.0) * 1023.0 + 0.5, ti.u32)
    return steps[0] | steps[1] << 10 | steps[2] << 20


@func
def unpack_share(word: ti.u32) -> vec3:
    return vec3(ti.f32(word & 1023), ti.f32(word >> 10 & 1023), ti.f32(word >> 20)) * (1.0 / 1023.0)


@func
def add_light(paths: Static, address: ti.i32, light: vec3) -> None:
    record = paths[address]
    paths[address] = record_of(xyz(record) + light, record[3])
