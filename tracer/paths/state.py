"""What the stages hand to each other for each pixel of a wave, in pairs of 16-byte records.

The pairs of 32 pixels are interleaved, so a warp reads consecutive memory, while a pixel that is alone
in its warp wastes none of a 32-byte sector. A pixel is known by the address of its first record.

    RAY       origin, reach | direction, options; once traced: barycentrics, triangle, instance | -, distance
    SHADOWS   origin, reach | packed direction, the light that it carries, that light's specular share
              (four pairs: the sun and another light, at the first surface and at the latest)
    GUIDE     a path and its surface (three pairs) on the way to the guide surface, kept for all samples
    PATH      the same, for the path of one sample
    EMISSION  light seen from the camera | the last rough surface: position, packed normal
    GATHERED  direct light found by the first bounce, that bounce's specular share | indirect light, hit distance
"""

from denoise.compiler import Static, func, inline, ti
from denoise.packing import (
    as_float,
    as_word,
    pack_color,
    pack_direction,
    pack_fractions,
    record_of,
    unpack_color,
    unpack_direction,
    unpack_fractions,
    uvec4,
    vec2,
    vec3,
    xyz,
)
from tracer.geometry.records import SINGLE_SIDED
from tracer.shading.surface import Hit, Surface
from tracer.vectors import FAR, TINY, pack_pair, signed, unpack_pair

PAIR = 64
PAIRS = 13
RAY, SHADOWS, GUIDE, PATH, EMISSION, GATHERED = (PAIR * pair for pair in (0, 1, 5, 8, 11, 12))
VERTEX, INDIRECT = EMISSION + 1, GATHERED + 1

# Options of a ray.
CULL = SINGLE_SIDED  # passes the back of single-sided triangles
WHOLE = 2  # stops at any blended surface, rather than by chance
SHADOW = 4

# Flags of a path. The lowest four say which shadow rays hold light.
SHADOW_FLAGS, LATER_SHADOWS = 15, 12
DIRECT = 16  # what it finds next is direct light
MEASURES = 32  # its ray gives the hit distance
HAS_SIDE = 64  # a branch off the way to the guide surface waits to be followed
AGAIN = 128  # it meets a surface whose emission and straight transmission are already counted
RESTS = 256  # its pixel gets guides only
CHOSEN = 512  # it is remembered, to be replayed in the next frame
REPLAY = 1024  # it repeats a path of the frame before

ALL_SPECULAR = (1 << 30) - 1


@ti.dataclass
class Path:
    throughput: vec3
    density: ti.f32  # with which its direction was sampled; 0 if light sampling could not have found it
    key: ti.u32  # for the sampler
    index: ti.u32
    bounces: ti.i32
    specular_bounces: ti.i32
    flags: ti.i32
    cone: vec2  # the footprint's width, and its growth per metre


@inline
def address_of(slot: ti.i32, pairs: int = PAIRS) -> ti.i32:
    return (slot >> 5) * (PAIR * pairs) + (slot & 31) * 2


@inline
def slot_of(address: ti.i32) -> ti.i32:
    return signed(ti.cast(address, ti.u32) // (PAIR * PAIRS)) << 5 | (address & (PAIR - 1)) >> 1


@func
def load_path(paths: Static, at: ti.i32) -> Path:
    weight, rest = paths[at], paths[at + 1]
    counts = signed(rest[2])
    return Path(
        xyz(weight), as_float(weight[3]), rest[0], rest[1],
        counts & 255, counts >> 8 & 255, counts >> 16, unpack_pair(rest[3]),
    )  # fmt: skip


@func
def store_path(paths: Static, at: ti.i32, path: Static) -> None:
    counts = ti.u32(path.bounces | path.specular_bounces << 8 | path.flags << 16)
    paths[at] = record_of(path.throughput, as_word(path.density))
    paths[at + 1] = uvec4(path.key, path.index, counts, pack_pair(path.cone[0], path.cone[1]))


@inline
def kind_at(paths: Static, at: ti.i32) -> ti.i32:
    return signed(paths[at + 2 * PAIR + 1][3] & 3)


@func
def store_nothing(paths: Static, at: ti.i32) -> None:
    paths[at + 2 * PAIR], paths[at + 2 * PAIR + 1] = uvec4(0), uvec4(0)


@func
def load_surface(paths: Static, at: ti.i32, layered: Static) -> Surface:
    """Unless `layered`, it has no glass and no coat, and the compiler drops all code for them."""
    place, frame = paths[at + PAIR], paths[at + PAIR + 1]
    colors, rest = paths[at + 2 * PAIR], paths[at + 2 * PAIR + 1]
    blue, specular = unpack_fractions(colors[1]), unpack_fractions(colors[3])
    finish, coat = unpack_fractions(rest[0]), unpack_fractions(rest[1])
    if ti.static(not layered):
        finish[1], coat[0] = 0.0, 0.0
    return Surface(
        signed(rest[3] & 3), xyz(place), as_float(place[3]),
        unpack_direction(frame[0]), unpack_direction(frame[1]), unpack_direction(frame[2]), unpack_direction(frame[3]),
        vec3(unpack_fractions(colors[0]), blue[0]), blue[1],
        vec3(unpack_fractions(colors[2]), specular[0]), specular[1], finish[0], finish[1], coat[0], coat[1],
        as_float(rest[2]), signed(rest[3] >> 2 & 1), signed(rest[3] >> 3 & 0x1FFF), unpack_fractions(rest[3])[1],
    )  # fmt: skip


@func
def store_surface(paths: Static, at: ti.i32, s: Static) -> None:
    normal, coat_normal = pack_direction(s.normal), ti.u32(0)
    if s.coat > 0.0:
        coat_normal = pack_direction(s.coat_normal)
    paths[at + PAIR] = record_of(s.position, as_word(s.clearance))
    paths[at + PAIR + 1] = uvec4(pack_direction(s.geometric), normal, coat_normal, pack_direction(s.wo))
    paths[at + 2 * PAIR] = uvec4(
        pack_fractions(s.color[0], s.color[1]),
        pack_fractions(s.color[2], s.metallic),
        pack_fractions(s.reflectance[0], s.reflectance[1]),
        pack_fractions(s.reflectance[2], s.specular),
    )
    paths[at + 2 * PAIR + 1] = uvec4(
        pack_fractions(s.roughness, s.transmission),
        pack_fractions(s.coat, s.coat_roughness),
        as_word(s.eta),
        ti.u32(s.kind | s.solid << 2 | s.table << 3) | pack_fractions(0.0, s.coverage),
    )


@func
def store_ray(paths: Static, at: ti.i32, origin: vec3, direction: vec3, options: ti.u32) -> None:
    paths[at + RAY], paths[at + RAY + 1] = record_of(origin, as_word(FAR)), record_of(direction, options)


@func
def store_shadow(
    paths: Static, entry: ti.i32, origin: vec3, direction: vec3, reach: ti.f32, light: vec3, share: ti.u32
) -> None:
    words = pack_color(light)
    paths[entry] = record_of(origin, as_word(reach))
    paths[entry + 1] = uvec4(pack_direction(direction), words[0], words[1], share)


@func
def shadow_light(paths: Static, at: ti.i32, which: ti.i32) -> tuple[vec3, ti.u32]:
    """What has come through a shadow ray, and its specular share."""
    record = paths[at + SHADOWS + PAIR * which + 1]
    return unpack_color(record[1], record[2]), record[3]


@func
def later_light(paths: Static, at: ti.i32, flags: ti.i32) -> vec3:
    """What has come through the shadow rays of the latest surface after the first."""
    total = vec3(0.0)
    for which in range(2, 4):
        if flags >> which & 1:
            total += shadow_light(paths, at, which)[0]
    return total


@func
def load_ray(paths: Static, entry: ti.i32, shadow: ti.u32) -> tuple[vec3, vec3, ti.f32, ti.u32]:
    """Origin, direction, reach and options of either kind of ray."""
    start, course = paths[entry], paths[entry + 1]
    direction, options = xyz(course), course[3]
    if shadow:
        direction, options = unpack_direction(course[0]), shadow
    return xyz(start), direction, as_float(start[3]), options


@func
def finish_ray(
    paths: Static,
    entry: ti.i32,
    options: ti.u32,
    triangle: ti.i32,
    instance: ti.i32,
    weights: vec2,
    distance: ti.f32,
) -> None:
    if options & SHADOW == 0:
        paths[entry] = uvec4(as_word(weights[0]), as_word(weights[1]), ti.u32(triangle), ti.u32(instance))
        paths[entry + 1][3] = as_word(distance)
    elif triangle >= 0:
        paths[entry + 1] = uvec4(0)


@inline
def distance_at(paths: Static, at: ti.i32) -> ti.f32:
    return as_float(paths[at + RAY + 1][3])


@func
def load_hit(paths: Static, at: ti.i32) -> tuple[Hit, vec3]:
    """The hit, and the ray's direction."""
    course = paths[at + RAY + 1]
    return hit_of(paths[at + RAY], as_float(course[3])), xyz(course)


@func
def hit_of(record: uvec4, distance: ti.f32) -> Hit:
    return Hit(signed(record[2]), signed(record[3]), vec2(as_float(record[0]), as_float(record[1])), distance)


@func
def pack_share(part: vec3, whole: vec3) -> ti.u32:
    """Ten bits for each colour."""
    steps = ti.cast(ti.min(part / ti.max(whole, TINY), 1.0) * 1023.0 + 0.5, ti.u32)
    return steps[0] | steps[1] << 10 | steps[2] << 20


@func
def unpack_share(word: ti.u32) -> vec3:
    return vec3(ti.f32(word & 1023), ti.f32(word >> 10 & 1023), ti.f32(word >> 20)) * (1.0 / 1023.0)
