"""The stage after tracing: gathers the light that a ray found, and describes the surface that it hit."""

from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records, Words
from denoise.packing import as_word, record_of, unpack_direction, vec3, xyz
from tracer.geometry import records
from tracer.lights import sampling, sky
from tracer.lights.lighting import Lights
from tracer.paths import queues as lists
from tracer.paths import state
from tracer.shading import materials
from tracer.shading.materials import Assets
from tracer.shading.surface import patch_at, surface_at
from tracer.vectors import TINY, dot, largest

_SKY_DISTANCE = 1e6  # the hit distance of a ray that leaves the scene, in metres
_BLOCK = 256  # threads; on CUDA two blocks must fit a multiprocessor, which caps their registers


@kernel
def arrive(
    triangles: Records,
    vertices: Records,
    table: Records,
    texels: Words,
    summary: Records,
    emitters: Records,
    tree: Records,
    sky_words: Words,
    openings: Words,
    places: Words,
    instances: Records,
    stage: ti.i32,
    section: ti.i32,
    whole: ti.i32,
    bounces: ti.i32,
    queues: Words,
    paths: Records,
) -> None:
    """`section` is GUIDE or PATH. `whole` says that the rays stopped at any blended surface."""
    ti.loop_config(block_dim=_BLOCK)
    for number in range(lists.length(queues, stage)):
        assets = ti.static(Assets(triangles, vertices, table, texels))
        lights = ti.static(Lights(summary, emitters, tree, sky_words, openings))
        at = lists.path_at(queues, stage, number)
        hit, direction = state.load_hit(paths, at)
        path = state.load_path(paths, at + section)
        guiding, light, goes_on = section == state.GUIDE, vec3(0.0), False
        if hit.triangle < 0:
            hit.distance = _SKY_DISTANCE
            if sky.exists(sky_words):
                position, normal = _last_vertex(paths, at, path)
                light = sampling.sky_light(lights, direction, path.density, position, normal)
        else:
            triangle = triangles[hit.triangle]
            options = materials.options_of(assets, triangle)
            goes_on = (path.bounces < bounces) | (options & (materials.EMITS | materials.CONTINUES) != 0)
            if goes_on:
                patch = patch_at(vertices, instances, triangle, hit)
                cosine = -dot(direction, patch.front)
                width = path.cone[0] + path.cone[1] * hit.distance
                share = width * width / ti.max(2.0 * patch.area * abs(cosine), TINY)
                look = materials.look_at(assets, triangle, hit.weights, share, guiding, materials.EVERY_SLOT)
                again = path.flags & state.AGAIN != 0
                if (whole == 0) | (options & materials.SOLID != 0):
                    look.coverage = 1.0  # traversal has already drawn lots
                if (options & materials.SOLID != 0) & (cosine < 0.0):
                    path.throughput *= ti.exp(materials.absorption_of(assets, triangle) * -hit.distance)
                    state.store_path(paths, at + section, path)
                one_sided = triangle[3] >> records.TRAITS_SHIFT & records.SINGLE_SIDED != 0
                if (largest(look.emission) > 0.0) & ((cosine > 0.0) | (not one_sided)) & (not again):
                    light = look.emission * (look.coverage * sampling.scale_of(lights))
                    if path.density > 0.0:
                        position, normal = _last_vertex(paths, at, path)
                        rival = sampling.emitter_density(lights, places, hit, patch, position, normal)
                        light *= sampling.power_heuristic(path.density, rival)
                surface = surface_at(assets, instances, triangle, hit, patch, look, -1.0 * direction)
                state.store_surface(paths, at + section, surface)
        if not goes_on:
            state.store_nothing(paths, at + section)
        _gather(paths, at, guiding, path, light * path.throughput, hit.distance)


@func
def _last_vertex(paths: Static, at: ti.i32, path: Static) -> tuple[vec3, vec3]:
    """The position and normal for which lights were last sampled, if that matters to `path`."""
    position, normal = vec3(0.0), vec3(0.0)
    if path.density > 0.0:
        record = paths[at + state.VERTEX]
        position, normal = xyz(record), unpack_direction(record[3]) * ti.select(record[3], 1.0, 0.0)
    return position, normal


@func
def _gather(paths: Static, at: ti.i32, guiding: ti.i32, path: Static, light: vec3, distance: ti.f32) -> None:
    if guiding & (path.specular_bounces == 0):
        paths[at + state.EMISSION] = record_of(light, ti.u32(0))
    elif largest(light) > 0.0:
        sum_at = ti.select(
            guiding, state.EMISSION, ti.select(path.flags & state.DIRECT, state.GATHERED, state.INDIRECT)
        )
        record = paths[at + sum_at]
        paths[at + sum_at] = record_of(xyz(record) + light, record[3])
    if path.flags & state.MEASURES:
        paths[at + state.INDIRECT][3] = as_word(distance)
