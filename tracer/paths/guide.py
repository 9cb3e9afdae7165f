"""The stage that writes a frame's guides, or sends a pixel's ray on through a mirror or clear glass."""

from denoise import channels
from denoise.compiler import Static, func, ti, uneven_kernel
from denoise.device import Records
from denoise.frame import Planes
from denoise.packing import as_word, pack_color, pack_direction, uvec4, vec3
from tracer import sampler
from tracer.geometry.motion import Movement, movement_at, object_of
from tracer.paths import camera, chain, gradient, state
from tracer.paths import wave as lists
from tracer.paths.plan import Plan
from tracer.paths.wave import Wave
from tracer.shading import bsdf
from tracer.shading.materials import Assets
from tracer.shading.surface import NOTHING, ROUGH, departure, glass_share
from tracer.vectors import dot, mean, reflected, unit

_SIDE_DIMENSION = 1000  # beyond those of any bounce
_BLOCK = 256  # threads; on CUDA two blocks must fit a multiprocessor, which caps their registers


@ti.dataclass
class _Guides:
    identity: ti.i32
    distance: ti.f32  # to the virtual point
    displacement: vec3
    normal: ti.u32
    albedo: vec3
    specular_albedo: vec3


@uneven_kernel
def guide(
    plan: Plan, assets: Assets, stage: ti.i32, links_left: ti.i32, wave: Wave, kept: Records, planes: Planes
) -> None:
    """Every surface on the way writes the guides, so glass with nothing behind it keeps its own."""
    ti.loop_config(block_dim=_BLOCK)
    for thread in range(lists.capacity_of(wave)):
        at = lists.path_for(wave, stage, thread)
        if at >= 0:
            x, y = camera.pixel_of(wave.first + state.slot_of(at), plan.width)
            hit, direction = state.load_hit(wave.paths, at)
            path = state.load_path(wave.paths, at + state.GUIDE)
            surface = state.load_surface(wave.paths, at + state.GUIDE, plan.layered)
            if (stage == 0) & (path.flags & state.CHOSEN != 0):
                gradient.remember_hit(plan, kept, x, y, wave.paths[at + state.RAY])
            guides, link = _Guides(identity=-1), chain.address_of(at)
            if surface.kind != NOTHING:
                surface.wo = -1.0 * direction
                movement, smooth = Movement(), surface.kind != ROUGH
                if plan.moves | smooth:
                    movement = movement_at(assets, hit, smooth)
                way = chain.begin(surface.position, movement.displacement, hit.distance)
                if stage:
                    way = chain.load(wave.chains, link)
                    chain.extend(way, surface.position, movement.displacement, hit.distance)
                lobes, weight = bsdf.prepare(assets.energy, surface), path.throughput * surface.coverage
                guides = _Guides(
                    object_of(assets, hit), way.length, way.displacement, pack_direction(chain.unfolded(way, surface.normal)),
                    lobes.albedo * weight, lobes.specular_albedo * weight,
                )  # fmt: skip
                if links_left:
                    if _follow(plan, wave, at, links_left, surface, hit, movement, way, path):
                        lists.append(wave, stage + 1, lists.PATH_RAYS, thread, at)
                if path.flags & state.HAS_SIDE:
                    guides.specular_albedo += chain.side_importance(wave.chains, link)
            if (
                (x < plan.width)
                & (y < plan.height)
                & ((surface.kind != NOTHING) | (path.flags & state.HAS_SIDE == 0))
            ):
                _write(plan, guides, surface, x, y, stage == 0, planes)


@func
def _write(
    plan: Plan, guides: Static, surface: Static, x: ti.i32, y: ti.i32, first_hit: ti.i32, planes: Static
) -> None:
    origin, sight, _ = camera.line_of_sight(plan.views, camera.NOW, x, y)
    met = surface.kind != NOTHING
    point = ti.select(met, origin + sight * guides.distance, sight)
    motion, previous_depth = camera.motion_of(plan.views, point, met, guides.displacement)
    depth = ti.select(met, -point[2], 0.0)
    place = uvec4(as_word(depth), guides.normal, ti.u32(guides.identity), as_word(surface.roughness))
    moving = uvec4(as_word(motion[0]), as_word(motion[1]), as_word(previous_depth), 0)
    planes[channels.SURFACE, y, x], planes[channels.MOTION, y, x] = place, moving
    planes[channels.ALBEDO, y, x] = uvec4(pack_color(guides.albedo), pack_color(guides.specular_albedo))
    if (first_hit != 0) & (planes.shape[0] > channels.FIRST_SURFACE):
        place[3] = as_word(surface.coverage)
        planes[channels.FIRST_SURFACE, y, x], planes[channels.FIRST_MOTION, y, x] = place, moving


@func
def _follow(
    plan: Plan,
    wave: Wave,
    at: ti.i32,
    links_left: ti.i32,
    surface: Static,
    hit: Static,
    movement: Static,
    way: Static,
    path: Static,
) -> ti.i32:
    """Takes the stronger of two branches, through the surface or off it, and offers the other as a side.

    Tells whether there is a ray to trace.
    """
    smooth, goes_on = surface.kind != ROUGH, False
    if smooth | (surface.coverage < 1.0) | bsdf.is_sheer(surface, surface.solid):
        branches, hole = bsdf.branches(surface), 1.0 - surface.coverage
        through = (branches.transmit * surface.coverage + hole) * path.throughput
        off = ti.select(smooth, branches.reflect, vec3(1.0)) * surface.coverage * path.throughput
        mirrored = unit(reflected(surface.wo, surface.normal))
        clearness = hole + surface.coverage * ti.select(
            bsdf.is_sheer(surface, surface.solid), glass_share(surface), 0.0
        )
        passes = ti.select(smooth, mean(through) > mean(off), clearness > 0.5)
        count, link = path.specular_bounces + 1, chain.address_of(at)
        side = chain.Side(departure(surface, branches.direction), branches.direction, through, 0, count)
        if passes & smooth:
            side = chain.Side(departure(surface, mirrored), mirrored, off, 0, count)
        elif passes:  # the side branch comes back to this very surface, to scatter there
            side = chain.Side(departure(surface, surface.wo), -1.0 * surface.wo, off, state.AGAIN, count - 1)
        elif not smooth:  # this is the guide surface, and scattering sees to its own transmission
            side.weight = path.throughput * hole
        chain.offer_side(
            wave.chains,
            link,
            path,
            side,
            sampler.uniform(path.key, path.index, plan.seed, _SIDE_DIMENSION + count),
        )
        path.throughput = ti.select(passes, through, off)
        if passes | smooth:
            direction = ti.select(passes, branches.direction, mirrored)
            if not passes:
                tilt = movement.tilt * ti.select(dot(movement.front, surface.geometric) < 0.0, -1.0, 1.0)
                chain.reflect(way, unit(surface.normal), unit(surface.normal + tilt))
            if (not passes) | (surface.solid != 0):
                way.curvature += movement.curvature
            path.specular_bounces = count
            path.cone[0] += path.cone[1] * hit.distance
            path.cone[1] += 2.0 * way.curvature * path.cone[0]
            chain.store(wave.chains, link, way)
            options = ti.u32(ti.select(links_left > 1, state.WHOLE, 0))
            state.store_ray(wave.paths, at, departure(surface, direction), direction, options)
            goes_on = True
        state.store_path(wave.paths, at + state.GUIDE, path)
    return goes_on
