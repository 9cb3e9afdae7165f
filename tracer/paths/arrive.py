"""What a traced ray has found: light, and a surface."""

from denoise.compiler import Static, func, ti
from denoise.packing import vec3, xyz
from tracer.geometry import records
from tracer.lights import sampling, sky
from tracer.lights.lighting import Lights
from tracer.paths import state
from tracer.paths.plan import Plan
from tracer.shading import materials
from tracer.shading.materials import Assets
from tracer.shading.surface import ROUGH, Surface, patch_at, surface_at
from tracer.vectors import TINY, dot, largest


@func
def arrive(
    plan: Plan,
    assets: Assets,
    lights: Lights,
    paths: Static,
    place: Static,
    hit: Static,
    direction: vec3,
    path: Static,
) -> tuple[vec3, Surface]:
    """The light that `path` gets, and the surface, which is of no kind after a miss."""
    light = vec3(0.0)
    surface = Surface()
    fresh = path.flags & state.RESUMED == 0
    if hit.triangle < 0:
        if ti.static(lights.has_sky) and sky.exists(lights.sky) & fresh:
            position, normal = _last_vertex(paths, place.at, path)
            light = sampling.sky_light(lights, direction, path.density, position, normal)
    else:
        triangle = assets.triangles[hit.triangle]
        patch = patch_at(assets, triangle, hit)
        seen = path.flags & (state.GUIDING | state.RESUMED) != 0
        cosine = -dot(direction, patch.front)
        path.cone[0] += ti.select(fresh, path.cone[1] * hit.distance, 0.0)
        share = path.cone[0] * path.cone[0] / ti.max(2.0 * patch.area * abs(cosine), TINY)
        look = materials.look_at(assets, triangle, hit.weights, ti.static(_slots(plan)), True, share, seen)
        if ti.static(not plan.layered):
            look.transmission, look.coat = 0.0, 0.0
        solid = (look.options & materials.SOLID != 0) & plan.layered
        masked = look.options & materials.MASK != 0  # its filtered alpha would erode it with distance
        if (not seen) | (place.stage >= plan.links) | solid | masked | (not plan.smooth):
            look.coverage = 1.0  # traversal has already drawn lots
        if ti.static(plan.layered) and fresh:
            path.medium = ti.select(solid & (cosine < 0.0), materials.medium_of(triangle), path.medium)
            path.throughput *= materials.transmittance(assets, path.medium, hit.distance)
        shines = (cosine > 0.0) | (records.traits_of(triangle) & records.SINGLE_SIDED == 0)
        if (largest(look.emission) > 0.0) & shines & fresh & (path.flags & state.AGAIN == 0):
            light = look.emission * (look.coverage * sampling.scale_of(lights))
            if ti.static(lights.placed) and path.density > 0.0:
                position, normal = _last_vertex(paths, place.at, path)
                rival = sampling.emitter_density(lights, hit, patch, position, normal)
                light *= sampling.power_heuristic(path.density, rival)
        surface = surface_at(assets, triangle, hit, patch, look, -1.0 * direction)
        if ti.static(not plan.smooth):
            surface.kind = ROUGH
    return light * path.throughput, surface


def _slots(plan: Plan) -> int:
    """The textures that shading may have to read."""
    if not plan.textured:
        return 0
    return materials.EVERY_SLOT if plan.layered else materials.EVERY_SLOT & ~materials.LAYER_SLOTS


@func
def _last_vertex(paths: Static, at: ti.i32, path: Static) -> tuple[vec3, vec3]:
    """The position and normal for which lights were last sampled, if that matters to `path`."""
    position, normal = vec3(0.0), vec3(0.0)
    if path.density > 0.0:
        record = paths[at + state.VERTEX]
        position = xyz(record)
        normal = state.unpack_facing(record[3])
    return position, normal
