"""The stage that writes a frame's guides, or sends a pixel's ray on through a mirror or clear glass."""

from denoise import channels
from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records, Words
from denoise.frame import Planes
from denoise.packing import as_word, pack_color, pack_direction, uvec4, vec3
from tracer import sampler
from tracer.geometry.motion import Movement, movement_at, object_of
from tracer.paths import camera, chain, state
from tracer.paths import queues as lists
from tracer.shading import bsdf
from tracer.shading.energy import Energy
from tracer.shading.surface import NOTHING, ROUGH, departure, glass_share
from tracer.vectors import dot, mean, reflected, unit

_SIDE_DIMENSION = 1000  # beyond those of any bounce
_BLOCK = 256  # threads; on CUDA two blocks must fit a multiprocessor, which caps their registers


@kernel
def guide(
    triangles: Records,
    vertices: Records,
    instances: Records,
    energy: Energy,
    views: Records,
    stage: ti.i32,
    links_left: ti.i32,
    first: ti.i32,
    moves: ti.i32,
    seed: ti.u32,
    queues: Words,
    paths: Records,
    chains: Records,
    planes: Planes,
) -> None:
    """Every surface on the way writes the guides, so glass with nothing behind it keeps its own."""
    ti.loop_config(block_dim=_BLOCK)
    for number in range(lists.length(queues, stage)):
        at = lists.path_at(queues, stage, number)
        x, y = camera.pixel_of(first + state.slot_of(at), planes.shape[2])
        hit, direction = state.load_hit(paths, at)
        path, surface = state.load_path(paths, at + state.GUIDE), state.load_surface(paths, at + state.GUIDE)
        met, opening, link = surface.kind != NOTHING, path.specular_bounces == 0, chain.address_of(at)
        shown = (x < planes.shape[2]) & (y < planes.shape[1]) & (path.flags & state.REPLAY == 0)
        way, identity = chain.begin(surface.position, vec3(0.0), hit.distance), -1
        normal, albedo, specular_albedo = vec3(0.0), vec3(0.0), vec3(0.0)
        if met:
            surface.wo = -1.0 * direction
            movement, smooth = Movement(), surface.kind != ROUGH
            if moves | smooth:
                movement = movement_at(triangles, vertices, instances, hit, smooth)
            if opening:
                way.moved, way.displacement = movement.displacement, movement.displacement
            else:
                way = chain.load(chains, link)
                chain.extend(way, surface.position, movement.displacement, hit.distance)
            identity = object_of(triangles, vertices, instances, hit)
            normal = chain.unfolded(way, surface.normal)
            lobes = bsdf.prepare(energy, surface)
            albedo = lobes.albedo * path.throughput * surface.coverage
            specular_albedo = lobes.specular_albedo * path.throughput * surface.coverage
            if links_left:
                _follow(surface, hit, movement, way, path, links_left, stage, seed, at, queues, paths, chains)
            if path.flags & state.HAS_SIDE:
                specular_albedo += chain.side_importance(chains, link)
        if shown & (met | (path.flags & state.HAS_SIDE == 0)):
            origin, sight, _ = camera.line_of_sight(views, camera.NOW, x, y)
            point = ti.select(met, origin + sight * way.length, sight)
            motion, previous_depth = camera.motion_of(views, point, met, way.displacement)
            depth, packed = ti.select(met, -point[2], 0.0), ti.select(met, pack_direction(normal), ti.u32(0))
            place = uvec4(as_word(depth), packed, ti.u32(identity), as_word(surface.roughness))
            moving = uvec4(as_word(motion[0]), as_word(motion[1]), as_word(previous_depth), 0)
            planes[channels.SURFACE, y, x], planes[channels.MOTION, y, x] = place, moving
            planes[channels.ALBEDO, y, x] = uvec4(pack_color(albedo), pack_color(specular_albedo))
            if opening & (planes.shape[0] > channels.FIRST_SURFACE):
                place[3] = as_word(surface.coverage)
                planes[channels.FIRST_SURFACE, y, x], planes[channels.FIRST_MOTION, y, x] = place, moving


@func
def _follow(
    surface: Static,
    hit: Static,
    movement: Static,
    way: chain.Unfolding,
    path: Static,
    links_left: ti.i32,
    stage: ti.i32,
    seed: ti.u32,
    at: ti.i32,
    queues: Static,
    paths: Static,
    chains: Static,
) -> None:
    """Takes the stronger of two branches, through the surface or off it, and offers the other as a side."""
    smooth = surface.kind != ROUGH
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
            chains, link, path, side, sampler.uniform(path.key, path.index, seed, _SIDE_DIMENSION + count)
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
            chain.store(chains, link, way)
            options = ti.u32(ti.select(links_left > 1, state.WHOLE, 0))
            state.store_ray(paths, at, departure(surface, direction), direction, options)
            lists.append(queues, stage + 1, lists.PATH_RAYS, at)
        state.store_path(paths, at + state.GUIDE, path)
