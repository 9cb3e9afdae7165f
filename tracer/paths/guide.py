"""Writes a frame's guides, and sends a pixel's ray on through a mirror or clear glass."""

from denoise import channels
from denoise.compiler import Static, Struct, func, ti
from denoise.packing import as_word, pack_color, pack_direction, record_of, uvec4, vec3, xyz
from tracer.geometry.motion import Movement, movement_at, object_of
from tracer.paths import camera, chain, draws, state, tiles
from tracer.paths.plan import Plan
from tracer.paths.wave import Wave
from tracer.shading import bsdf
from tracer.shading.materials import Assets
from tracer.shading.surface import NOTHING, ROUGH, departure, glass_share, medium_towards
from tracer.vectors import dot, mean, reflected, unit

_SIDE_DIMENSION = 1000  # beyond those of any bounce


@ti.dataclass
class _Guides(Struct):
    identity: ti.i32
    distance: ti.f32  # to the virtual point
    displacement: vec3
    normal: ti.u32
    roughness: ti.f32
    albedo: vec3
    specular_albedo: vec3


@func
def guide(
    plan: Plan,
    assets: Assets,
    wave: Wave,
    place: Static,
    hit: Static,
    light: vec3,
    path: Static,
    surface: Static,
    planes: Static,
) -> ti.i32:
    """Tells whether the way goes on. Each surface writes guides, so glass before the sky keeps its own."""
    guides = _Guides(identity=-1, roughness=surface.roughness)
    link = chain.address_of(place.at)
    goes_on = 0
    if surface.kind != NOTHING:
        movement = Movement()
        smooth = surface.kind != ROUGH
        if plan.moves | smooth:
            movement = movement_at(assets, hit, smooth)
        way = chain.begin(surface.position, movement.displacement, hit.distance)
        if ti.static(plan.smooth) and place.stage:
            way = chain.load(wave.chains, link)
            chain.extend(way, surface.position, movement.displacement, hit.distance)
        lobes = bsdf.prepare(assets.energy, surface)
        weight = path.throughput * surface.coverage
        guides.identity = object_of(assets, hit)
        guides.distance = way.length
        guides.displacement = way.displacement
        guides.normal = pack_direction(chain.unfolded(way, surface.normal))
        guides.albedo, guides.specular_albedo = lobes.albedo * weight, lobes.specular_albedo * weight
        if ti.static(plan.smooth):
            if place.stage < plan.links:
                goes_on = _follow(plan, wave, place, surface, movement, way, path)
            if (goes_on != 0) | (path.flags & state.HAS_SIDE != 0):
                chain.store(wave.chains, link, way)
            path.flags &= ~state.SIDE_LEADS
            if path.flags & state.HAS_SIDE:
                importance = chain.side_importance(wave.chains, link)
                if (goes_on != 0) | (importance > mean(guides.specular_albedo)):
                    guides.roughness = 0.0
                    path.flags |= state.SIDE_LEADS
                guides.specular_albedo += importance
    x, y = tiles.pixel_of(wave.first + state.slot_of(place.at), plan.width, plan.checkered)
    if (x < plan.width) & (y < plan.height):
        if place.stage:
            light += xyz(planes[channels.EMISSION, y, x])
        samples = ti.select(path.flags & state.RESTS, 0, plan.samples)
        planes[channels.EMISSION, y, x] = record_of(light, ti.u32(samples))
        if (surface.kind != NOTHING) | (path.flags & state.HAS_SIDE == 0):
            _write(plan, guides, surface, x, y, place.stage == 0, planes)
    return goes_on


@func
def _write(
    plan: Plan, guides: Static, surface: Static, x: ti.i32, y: ti.i32, first_hit: ti.i32, planes: Static
) -> None:
    origin, sight, _ = camera.line_of_sight(plan.views, camera.NOW, x, y)
    met = surface.kind != NOTHING
    point = ti.select(met, origin + sight * guides.distance, sight)
    motion, previous_depth = camera.motion_of(plan.views, point, met, guides.displacement)
    depth = ti.select(met, -point[2], 0.0)
    where = uvec4(as_word(depth), guides.normal, ti.u32(guides.identity), as_word(guides.roughness))
    moving = uvec4(as_word(motion[0]), as_word(motion[1]), as_word(previous_depth), 0)
    planes[channels.SURFACE, y, x], planes[channels.MOTION, y, x] = where, moving
    planes[channels.ALBEDO, y, x] = uvec4(pack_color(guides.albedo), pack_color(guides.specular_albedo))
    if (first_hit != 0) & (planes.shape[0] > channels.FIRST_SURFACE):
        where[3] = as_word(surface.coverage)
        planes[channels.FIRST_SURFACE, y, x], planes[channels.FIRST_MOTION, y, x] = where, moving


@func
def _follow(
    plan: Plan,
    wave: Wave,
    place: Static,
    surface: Static,
    movement: Static,
    way: Static,
    path: Static,
) -> ti.i32:
    """Takes the stronger of two branches, through the surface or off it, and offers the other as a side.

    Tells whether there is a ray to trace.
    """
    smooth = surface.kind != ROUGH
    goes_on = False
    if smooth | (surface.coverage < 1.0) | bsdf.is_sheer(surface, surface.solid):
        branches = bsdf.branches(surface)
        hole = 1.0 - surface.coverage
        through = (branches.transmit * surface.coverage + hole) * path.throughput
        off = ti.select(smooth, branches.reflect, vec3(1.0)) * surface.coverage * path.throughput
        mirrored = unit(reflected(surface.wo, surface.normal))
        sheer_share = ti.select(bsdf.is_sheer(surface, surface.solid), glass_share(surface), 0.0)
        clearness = hole + surface.coverage * sheer_share
        passes = ti.select(smooth, mean(through) > mean(off), clearness > 0.5)
        count = path.specular_bounces + 1
        link = chain.address_of(place.at)
        side = chain.Side(departure(surface, branches.direction), branches.direction, through, 0, way.length)
        if passes & smooth:
            side = chain.Side(departure(surface, mirrored), mirrored, off, 0, way.length)
        elif passes:  # the side branch comes back to this very surface, to scatter there
            side = chain.Side(departure(surface, surface.wo), -1.0 * surface.wo, off, state.AGAIN, way.length)
        elif not smooth:  # this is the guide surface, and scattering sees to its own transmission
            side.weight = path.throughput * hole
        side.medium = medium_towards(surface, side.direction, path.medium)
        chain.offer_side(wave.chains, link, path, side, draws.uniform(plan, path, _SIDE_DIMENSION + count))
        path.throughput = ti.select(passes, through, off)
        if passes | smooth:
            direction = ti.select(passes, branches.direction, mirrored)
            if not passes:
                tilt = movement.tilt * ti.select(dot(movement.front, surface.geometric) < 0.0, -1.0, 1.0)
                chain.reflect(way, unit(surface.normal), unit(surface.normal + tilt))
            if (not passes) | (surface.solid != 0):
                way.curvature += movement.curvature
            path.specular_bounces = count
            path.medium = medium_towards(surface, direction, path.medium)
            path.cone[1] += 2.0 * way.curvature * path.cone[0]
            options = ti.u32(ti.select(place.stage + 1 < plan.links, state.WHOLE, 0))
            state.store_ray(wave.paths, place.at, departure(surface, direction), direction, options)
            goes_on = True
    return goes_on
