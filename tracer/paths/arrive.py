"""The stage after tracing: gathers the light that a ray found, and describes the surface that it hit."""

from denoise.compiler import Static, func, ti, uneven_kernel
from denoise.packing import as_word, record_of, unpack_direction, vec3, xyz
from tracer.geometry import records
from tracer.lights import sampling, sky
from tracer.lights.lighting import Lights
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.plan import Plan
from tracer.paths.wave import Wave
from tracer.shading import materials
from tracer.shading.materials import Assets
from tracer.shading.surface import patch_at, surface_at
from tracer.vectors import TINY, dot, largest

_SKY_DISTANCE = 1e6  # the hit distance of a ray that leaves the scene, in metres
_BLOCK = 256  # threads; on CUDA two blocks must fit a multiprocessor, which caps their registers


@uneven_kernel
def arrive(
    plan: Plan, assets: Assets, lights: Lights, stage: ti.i32, section: ti.i32, whole: ti.i32, wave: Wave
) -> None:
    """`section` is GUIDE or PATH. `whole` says that the rays stopped at any blended surface."""
    ti.loop_config(block_dim=_BLOCK)
    for thread in range(lists.capacity_of(wave)):
        at = lists.path_for(wave, stage, thread)
        if at >= 0:
            hit, direction = state.load_hit(wave.paths, at)
            path, light, matters = state.load_path(wave.paths, at + section), vec3(0.0), False
            if hit.triangle >= 0:
                triangle = assets.triangles[hit.triangle]
                matters = (
                    materials.options_of(assets, triangle) & (materials.EMITS | materials.CONTINUES) != 0
                )
                matters |= path.bounces < plan.bounces
                if matters:
                    light = _meet(
                        plan, assets, lights, wave.paths, at, section, whole, triangle, hit, direction, path
                    )
            else:
                hit.distance = _SKY_DISTANCE
                if sky.exists(lights.sky):
                    position, normal = _last_vertex(wave.paths, at, path)
                    light = sampling.sky_light(lights, direction, path.density, position, normal)
            if not matters:
                state.store_nothing(wave.paths, at + section)
            _gather(wave.paths, at, section == state.GUIDE, path, light * path.throughput, hit.distance)


@func
def _meet(
    plan: Plan,
    assets: Assets,
    lights: Lights,
    paths: Static,
    at: ti.i32,
    section: ti.i32,
    whole: ti.i32,
    triangle: Static,
    hit: Static,
    direction: vec3,
    path: Static,
) -> vec3:
    """Stores the surface that was hit, and gives the light that the path gets from it."""
    patch, light = patch_at(assets, triangle, hit), vec3(0.0)
    cosine, width = -dot(direction, patch.front), path.cone[0] + path.cone[1] * hit.distance
    share = width * width / ti.max(2.0 * patch.area * abs(cosine), TINY)
    slots = ti.static(materials.EVERY_SLOT if plan.layered else materials.EVERY_SLOT & ~materials.LAYER_SLOTS)
    look = materials.look_at(assets, triangle, hit.weights, share, section == state.GUIDE, slots)
    if ti.static(not plan.layered):
        look.transmission, look.coat = 0.0, 0.0
    solid = look.options & materials.SOLID != 0
    if (whole == 0) | solid:
        look.coverage = 1.0  # traversal has already drawn lots
    if solid & (cosine < 0.0):
        path.throughput *= ti.exp(materials.absorption_of(assets, triangle) * -hit.distance)
        state.store_path(paths, at + section, path)
    state.store_surface(paths, at + section, surface_at(assets, triangle, hit, patch, look, -1.0 * direction))
    shines = (cosine > 0.0) | (triangle[3] >> records.TRAITS_SHIFT & records.SINGLE_SIDED == 0)
    if (largest(look.emission) > 0.0) & shines & (path.flags & state.AGAIN == 0):
        light = look.emission * (look.coverage * sampling.scale_of(lights))
        if path.density > 0.0:
            position, normal = _last_vertex(paths, at, path)
            rival = sampling.emitter_density(lights, hit, patch, position, normal)
            light *= sampling.power_heuristic(path.density, rival)
    return light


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
