"""Samples lights at a surface, and chooses where its path goes on."""

from denoise.compiler import Static, Struct, func, ti
from denoise.packing import as_word, pack_direction, record_of, uvec4, vec3, vec4
from tracer.lights import sampling
from tracer.lights.lighting import ONLY_SKY, Lights
from tracer.paths import chain, draws, state
from tracer.paths import wave as lists
from tracer.paths.plan import Plan, stages_of
from tracer.paths.wave import Wave
from tracer.shading import bsdf, materials
from tracer.shading.materials import Assets
from tracer.shading.surface import ROUGH, departure, medium_towards
from tracer.vectors import BELOW_ONE, FAR, TINY, dot, largest, mean, reflected, root, saturate, unit

_SUN, _LIGHT, _BOUNCE = range(3)  # the tasks at a rough surface, in order
_SCATTER, _REFLECT, _TRANSMIT, _SIDE, _STOP = range(5)  # the ways for a path to go on

# A reflection in glass shows lamps and sky directly, so it is brighter than its weight says.
_SIDE_BOOST = 2.0
_LEAST_REFLECTION = 0.25  # of the transmission's chance

_LEAST_SURVIVAL = 0.15
# After the last surface a ray can only find light. If that is the sky alone, light sampling mostly has it,
# unless the lobe is narrow.
_LAST_SURVIVAL, _SURE_DENSITY = 0.2, 2.0
_WIDEST_CONE = 0.1  # radians; after a diffuse bounce textures are read at coarse levels


@ti.dataclass
class _Onward(Struct):
    """The ray with which a path goes on; its weight is zero if it ends."""

    origin: vec3
    direction: vec3
    weight: vec3
    density: ti.f32
    share: ti.u32  # of what it finds, that counts as specular
    head_start: ti.f32  # what its length is added to, for the hit distance


@func
def scatter(
    plan: Plan,
    assets: Assets,
    lights: Lights,
    wave: Wave,
    place: Static,
    first: ti.i32,
    path: Static,
    surface: Static,
) -> ti.i32:
    """Updates `path`, and tells whether it has a ray to trace. `first` is at the guide surface.

    The way on is chosen first. A rough surface samples lights whichever it is, and the BSDF if it scatters.
    """
    if not first:
        _collect_shadows(wave.paths, place.at, path)
    rough = (surface.kind == ROUGH) & (path.bounces < plan.bounces)
    rough &= path.bounces + path.specular_bounces + 1 < stages_of(plan)
    lobes = bsdf.prepare(assets.energy, surface)
    dimension = draws.dimension_of(path)
    albedo = lobes.albedo + lobes.specular_albedo
    chances = _chances(plan, wave, place.at, path, surface, ti.select(rough, mean(albedo), 0.0))
    bounce = draws.triple(plan, path, dimension + _BOUNCE, first)
    choice = _choose(chances, bounce)
    onward = _Onward(share=state.ALL_SPECULAR)
    arrived = path.flags
    last = path.bounces + 1 == plan.bounces
    path.flags &= state.LASTING_FLAGS

    survival = ti.select(last & (plan.can_be_hit == 0), 0.0, 1.0)
    if (plan.roulette != 0) & (not first):
        survival *= ti.max(saturate(root(largest(albedo))), _LEAST_SURVIVAL)
    # Lights are sampled for the normal as it is stored, since their densities are found from that.
    facing = ti.select(lobes.glass > 0.0, ti.u32(0), pack_direction(surface.geometric))
    task = ti.select(lights.summary[0][3], _SUN, _LIGHT)
    tasks = ti.select(rough, ti.select((choice == _SCATTER) & (survival > 0.0), _BOUNCE + 1, _BOUNCE), 0)
    while task < tasks:  # a loop, so that the BSDF is compiled once
        light = sampling.LightSample(light=vec3(1.0))
        glossy = 0
        if task == _BOUNCE:
            light.direction, glossy = bsdf.sample(surface, lobes, bounce)
        else:
            random = draws.triple(plan, path, dimension + task, first)
            normal = state.unpack_facing(facing)
            light = sampling.sample(lights, assets, surface.position, normal, task == _SUN, random)
            if ti.static(plan.layered) and light.distance < FAR:  # a ray that leaves the scene is not dimmed
                medium = medium_towards(surface, light.direction, path.medium)
                light.light *= materials.transmittance(assets, medium, light.distance)
        if (largest(light.light) > 0.0) & (dot(light.direction, light.direction) > 0.0):
            scattering = bsdf.evaluate(assets.energy, surface, lobes, light.direction)
            total = scattering.diffuse + scattering.specular
            light.light *= total * path.throughput * abs(dot(light.direction, surface.normal))
            share = state.pack_share(scattering.specular, total)
            chance = survival
            if last & (plan.roulette != 0) & (plan.can_be_hit == ONLY_SKY):
                chance *= ti.max(saturate(scattering.density / _SURE_DENSITY), _LAST_SURVIVAL)
            density = scattering.density * chances[_SCATTER] * chance
            if task == _BOUNCE:
                if (density > TINY) & (draws.uniform(plan, path, dimension) < chance):
                    onward = _Onward(vec3(0.0), light.direction, light.light / density, density, share)
                    measures = (glossy != 0) & (arrived & state.SIDE_LEADS == 0)
                    path.flags |= ti.select(first, state.DIRECT | ti.select(measures, state.MEASURES, 0), 0)
            elif largest(light.light) > 0.0:
                light.light *= sampling.power_heuristic(light.density, density)
                which = task + ti.select(first, 0, 2)
                path.flags |= _send_shadow(wave, place, which, surface, light, share)
        task += 1

    if choice == _SCATTER:
        path.bounces += 1
        if path.cone[1] > 0.0:
            path.cone[1] += ti.min(0.1 * ti.rsqrt(ti.max(onward.density, TINY)), _WIDEST_CONE)
        if plan.can_be_hit:
            wave.paths[place.at + state.VERTEX] = record_of(surface.position, facing)
    else:
        path.specular_bounces += 1
        if ti.static(plan.smooth):
            _branch(choice, chances, first, arrived, surface, path, onward)
    onward.origin = departure(surface, onward.direction)
    if ti.static(plan.layered):
        path.medium = medium_towards(surface, onward.direction, path.medium)
    if ti.static(plan.smooth) and choice == _SIDE:
        _take_side(wave, place.at, chances[_SIDE], arrived & state.SIDE_LEADS, path, onward)
    return _go_on(plan, wave.paths, place.at, first, onward, path)


@func
def _send_shadow(
    wave: Wave, place: Static, which: ti.i32, surface: Static, light: Static, share: ti.u32
) -> ti.i32:
    """Gives the flag of that shadow ray."""
    entry = state.shadow_entry(place.at, which)
    origin = departure(surface, light.direction)
    state.store_shadow(wave.paths, entry, origin, light.direction, light.distance, light.light, share)
    kind = ti.select(which & 1 == _SUN, lists.SUN_RAYS, lists.LIGHT_RAYS)
    lists.append(wave, place.stage + 1, kind, place.thread, entry)
    return 1 << which


@func
def _branch(
    choice: ti.i32,
    chances: vec4,
    first: ti.i32,
    arrived: ti.i32,
    surface: Static,
    path: Static,
    onward: Static,
) -> None:
    """Off or through a smooth surface, if either is the choice. The path `arrived` with those flags."""
    branches = bsdf.branches(surface)
    if choice == _REFLECT:
        onward.direction = unit(reflected(surface.wo, surface.normal))
        onward.weight = path.throughput * branches.reflect / chances[_REFLECT]
        path.flags |= ti.select(first, state.MEASURES, 0)
    elif choice == _TRANSMIT:
        onward.direction = branches.direction
        onward.weight = path.throughput * branches.transmit / chances[_TRANSMIT]
        if not surface.solid:  # shadow rays pass here too, so the light beyond is still shared with them
            onward.density = path.density
            path.flags |= arrived & state.DIRECT


@func
def _take_side(wave: Wave, at: ti.i32, chance: ti.f32, leads: ti.i32, path: Static, onward: Static) -> None:
    side = chain.load_side(wave.chains, chain.address_of(at))
    onward.origin, onward.direction = side.origin, side.direction
    onward.weight = side.weight / chance
    onward.head_start = ti.select(leads, side.length, 0.0)
    path.medium = side.medium
    path.flags |= side.flags | ti.select(leads, state.MEASURES, 0)


@func
def _go_on(plan: Plan, paths: Static, at: ti.i32, first: ti.i32, onward: Static, path: Static) -> ti.i32:
    path.throughput, path.density = onward.weight, onward.density
    if first:
        paths[at + state.GATHERED] = uvec4(0, 0, 0, onward.share)
        paths[at + state.INDIRECT] = uvec4(0, 0, 0, as_word(onward.head_start))
    goes_on = largest(onward.weight) > 0.0
    if goes_on:
        spent = (path.bounces >= plan.bounces) & (path.flags & state.MEASURES == 0)
        options = ti.select(path.flags & state.AGAIN, state.WHOLE, 0) | ti.select(spent, state.SPENT, 0)
        state.store_ray(paths, at, onward.origin, onward.direction, ti.u32(options))
    return goes_on


@func
def _collect_shadows(paths: Static, at: ti.i32, path: Static) -> None:
    """Adds what the previous surface's shadow rays brought, before they are used again."""
    if path.flags & state.LATER_SHADOWS:
        state.add_light(paths, at + state.INDIRECT, state.later_light(paths, at, path.flags))
        path.flags &= ~state.LATER_SHADOWS


@func
def _chances(plan: Plan, wave: Wave, at: ti.i32, path: Static, surface: Static, albedo: ti.f32) -> vec4:
    """Of scattering, reflecting, passing through and taking the side branch."""
    weights = vec4(albedo, 0.0, 0.0, 0.0)
    may_branch = (path.specular_bounces < plan.specular_bounces) & (path.flags & state.AGAIN == 0)
    if ti.static(plan.smooth) and may_branch:
        branches = bsdf.branches(surface)
        weights[_REFLECT], weights[_TRANSMIT] = mean(branches.reflect), mean(branches.transmit)
        if (weights[_REFLECT] > 0.0) & (path.bounces == 0):
            weights[_REFLECT] = ti.max(weights[_REFLECT], _LEAST_REFLECTION * weights[_TRANSMIT])
    if ti.static(plan.smooth) and path.flags & state.HAS_SIDE:
        weights *= mean(path.throughput)
        weights[_SIDE] = _SIDE_BOOST * chain.side_importance(wave.chains, chain.address_of(at))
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
