"""The stage that samples lights at a surface, and chooses where its path goes on."""

from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records, Words
from denoise.packing import pack_direction, record_of, unpack_direction, uvec4, vec3, vec4, xyz
from tracer import sampler
from tracer.lights import sampling
from tracer.lights.lighting import Lights
from tracer.paths import chain, state
from tracer.paths import queues as lists
from tracer.shading import bsdf
from tracer.shading.energy import Energy
from tracer.shading.materials import Assets
from tracer.shading.surface import NOTHING, ROUGH, departure
from tracer.vectors import BELOW_ONE, TINY, dot, largest, mean, reflected, root, saturate, unit

_SUN, _LIGHT, _BOUNCE = range(3)
_SCATTER, _REFLECT, _TRANSMIT, _SIDE, _STOP = range(5)

_SIDE_BOOST = (
    2.0  # a reflection in glass shows lamps and sky directly, so it is brighter than its weight says
)
_LEAST_WEAK_BRANCH = 0.25  # of the stronger, for the same reason
_LEAST_SURVIVAL = 0.15
_LAST_SURVIVAL = 0.2  # after the last surface a ray can only find light, which light sampling mostly has
_SURE_DENSITY = 2.0  # unless the lobe is at least this narrow
_WIDEST_CONE = 0.1  # radians; after a diffuse bounce textures are read at coarse levels
_BLOCK = 256  # threads; on CUDA two blocks must fit a multiprocessor, which caps their registers


@kernel
def scatter(
    triangles: Records,
    vertices: Records,
    table: Records,
    texels: Words,
    summary: Records,
    emitters: Records,
    tree: Records,
    sky_words: Words,
    openings: Words,
    energy: Energy,
    source: ti.i32,
    stage: ti.i32,
    sample: ti.u32,
    seed: ti.u32,
    bounces: ti.i32,
    specular_bounces: ti.i32,
    roulette: ti.i32,
    can_be_hit: ti.i32,
    queues: Words,
    paths: Records,
    chains: Records,
) -> None:
    """Reads the paths of stage `source`, and fills the lists of `stage`. From START, it begins `sample`."""
    ti.loop_config(block_dim=_BLOCK)
    for number in range(lists.length(queues, source)):
        assets = ti.static(Assets(triangles, vertices, table, texels))
        lights = ti.static(Lights(summary, emitters, tree, sky_words, openings))
        at, first = lists.path_at(queues, source, number), source == lists.START
        section = ti.select(first, state.GUIDE, state.PATH)
        if first | (state.kind_at(paths, at + section) != NOTHING):
            path, surface = state.load_path(paths, at + section), state.load_surface(paths, at + section)
            if first:
                path.index += sample
            else:
                path.cone[0] += path.cone[1] * state.distance_at(paths, at)
                _collect_shadows(paths, at, path)
            rough = (surface.kind == ROUGH) & (path.bounces < bounces)
            lobes, branches = bsdf.prepare(energy, surface), bsdf.branches(surface)
            dimension = 4 * (path.bounces + path.specular_bounces)
            choices = _choices(chains, at, path, lobes, branches, rough, specular_bounces)
            last = path.bounces + 1 == bounces
            survival = ti.select(last & (can_be_hit == 0), 0.0, 1.0)
            if (roulette != 0) & (not first):
                survival *= ti.max(
                    saturate(root(largest(lobes.albedo + lobes.specular_albedo))), _LEAST_SURVIVAL
                )
            # Lights are sampled for the normal as it is stored, since their densities are found from that.
            facing = ti.select(lobes.glass + surface.coat > 0.0, ti.u32(0), pack_direction(surface.normal))
            normal = unpack_direction(facing) * ti.select(facing, 1.0, 0.0)

            choice, direction, weight, density = _STOP, vec3(0.0), vec3(0.0), path.density
            share, flags = ti.u32(state.ALL_SPECULAR), path.flags & (state.SHADOW_FLAGS | state.REPLAY)
            for task in range(ti.select(rough, ti.select(summary[0][3], _SUN, _LIGHT), _BOUNCE), _BOUNCE + 1):
                random = sampler.triple(path.key, path.index, seed, dimension + task, first)
                light, glossy = sampling.LightSample(), 0
                if task == _BOUNCE:
                    choice = _choose(choices, random)
                    if choice == _SCATTER:
                        light.direction, glossy = bsdf.sample(surface, lobes, random)
                        light.light = vec3(1.0)
                else:
                    light = sampling.sample(lights, assets, surface.position, normal, task == _SUN, random)
                if (largest(light.light) > 0.0) & (dot(light.direction, light.direction) > 0.0):
                    scattering = bsdf.evaluate(energy, surface, lobes, light.direction)
                    total = scattering.diffuse + scattering.specular
                    carried = (
                        total * light.light * path.throughput * abs(dot(light.direction, surface.normal))
                    )
                    chance = survival
                    if last & (roulette != 0):
                        chance *= ti.max(saturate(scattering.density / _SURE_DENSITY), _LAST_SURVIVAL)
                    rival = scattering.density * choices[_SCATTER] * chance
                    if (largest(carried) > 0.0) & (task != _BOUNCE):
                        which = task + ti.select(first, 0, 2)
                        entry = at + state.SHADOWS + state.PAIR * which
                        carried *= sampling.power_heuristic(light.density, rival)
                        origin, split = (
                            departure(surface, light.direction),
                            state.pack_share(scattering.specular, total),
                        )
                        state.store_shadow(
                            paths, entry, origin, light.direction, light.distance, carried, split
                        )
                        lists.append(
                            queues, stage, ti.select(task == _SUN, lists.SUN_RAYS, lists.LIGHT_RAYS), entry
                        )
                        flags |= 1 << which
                    elif (rival > TINY) & (task == _BOUNCE):
                        if sampler.uniform(path.key, path.index, seed, dimension) < chance:
                            direction, weight, density = light.direction, carried / rival, rival
                        share = state.pack_share(scattering.specular, total)
                        flags |= ti.select(first, state.DIRECT | ti.select(glossy, state.MEASURES, 0), 0)

            origin, options = vec3(0.0), ti.u32(0)
            if choice == _SCATTER:
                path.bounces += 1
                if path.cone[1] > 0.0:
                    path.cone[1] += ti.min(0.1 * ti.rsqrt(ti.max(density, TINY)), _WIDEST_CONE)
                paths[at + state.VERTEX] = record_of(surface.position, facing)
            elif choice == _REFLECT:
                direction, density = unit(reflected(surface.wo, surface.normal)), 0.0
                weight = path.throughput * branches.reflect / choices[_REFLECT]
                flags |= ti.select(first, state.MEASURES, 0)
            elif choice == _TRANSMIT:
                direction, weight = (
                    branches.direction,
                    path.throughput * branches.transmit / choices[_TRANSMIT],
                )
                if surface.solid:
                    density = 0.0
                else:  # shadow rays pass here too, so the light beyond is still shared with them
                    flags |= path.flags & state.DIRECT
            origin = departure(surface, direction)
            path.specular_bounces += ti.select(choice == _SCATTER, 0, 1)
            if choice == _SIDE:
                side = chain.load_side(chains, chain.address_of(at))
                origin, direction, weight = side.origin, side.direction, side.weight / choices[_SIDE]
                path.specular_bounces, flags = side.specular_bounces, flags | side.flags
                options = ti.u32(ti.select(side.flags, state.WHOLE, 0))

            path.throughput, path.density, path.flags = weight, density, flags
            state.store_path(paths, at + state.PATH, path)
            if first:
                paths[at + state.GATHERED], paths[at + state.INDIRECT] = uvec4(0, 0, 0, share), uvec4(0)
            if largest(weight) > 0.0:
                state.store_ray(paths, at, origin, direction, options)
                lists.append(queues, stage, lists.PATH_RAYS, at)


@func
def _collect_shadows(paths: Static, at: ti.i32, path: Static) -> None:
    """Adds what the previous surface's shadow rays brought, before they are used again."""
    if path.flags & state.LATER_SHADOWS:
        record = paths[at + state.INDIRECT]
        paths[at + state.INDIRECT] = record_of(
            xyz(record) + state.later_light(paths, at, path.flags), record[3]
        )
        path.flags &= ~state.LATER_SHADOWS


@func
def _choices(
    chains: Static, at: ti.i32, path: Static, lobes: Static, branches: Static, rough: ti.i32, most: ti.i32
) -> vec4:
    """The chances of scattering, reflecting, passing through and taking the side branch."""
    weights = vec4(ti.select(rough, mean(lobes.albedo + lobes.specular_albedo), 0.0), 0.0, 0.0, 0.0)
    if (path.specular_bounces < most) & (path.flags & state.AGAIN == 0):
        weights[_REFLECT], weights[_TRANSMIT] = mean(branches.reflect), mean(branches.transmit)
        if (weights[_REFLECT] > 0.0) & (path.bounces == 0):
            weights[_REFLECT] = ti.max(weights[_REFLECT], _LEAST_WEAK_BRANCH * weights[_TRANSMIT])
    if path.flags & state.HAS_SIDE:
        weights *= mean(path.throughput)
        weights[_SIDE] = _SIDE_BOOST * chain.side_importance(chains, chain.address_of(at))
    return weights / ti.max(weights.sum(), TINY)


@func
def _choose(chances: vec4, random: Static) -> ti.i32:
    """By the third random number, which is left uniform for the choice of a lobe."""
    choice, passed = _STOP, 0.0
    for option in ti.static(range(4)):
        choice = ti.select((chances[option] > 0.0) & (random[2] >= passed), option, choice)
        passed += chances[option]
    random[2] = ti.min(random[2] / ti.max(chances[_SCATTER], TINY), BELOW_ONE)
    return choice
