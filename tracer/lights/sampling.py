"""Choosing a light for a point, and the density of that choice for a light that a ray has found."""

from denoise.compiler import Static, Struct, func, inline, ti
from denoise.packing import as_float, vec2, vec3, xyz
from tracer.lights import emitters, openings, sky, tree
from tracer.lights.lighting import DIRECTIONAL_SUN, DIRECTIONALS, SKY_SUN, Lights
from tracer.shading import materials
from tracer.shading.materials import Assets
from tracer.vectors import BELOW_ONE, FAR, TINY, cross, dot, root, saturate, signed

_SHARP_DENSITY = 100.0  # a lobe this narrow would show the texels of the sky's lighting copy
_SHORTFALL = 2.0**-12  # of a shadow ray's length: several times the error of its packed direction


@ti.dataclass
class LightSample(Struct):
    direction: vec3
    distance: ti.f32  # that must be clear
    light: vec3  # radiance over density; zero if there is no sample
    density: ti.f32  # per steradian; 0 for a light that no ray can hit


@inline
def scale_of(lights: Lights) -> ti.f32:
    return as_float(lights.summary[1][0])


@func
def sample(
    lights: Lights, assets: Assets, position: vec3, normal: vec3, sun: ti.i32, random: vec3
) -> LightSample:
    """Of the sun, or of any other light. `normal` is zero for a surface that takes light from both sides."""
    result = LightSample(vec3(0.0), FAR, vec3(0.0), 0.0)
    kinds = lights.summary[0]
    choice = random[2]
    of_tree, of_sky, of_distant = xyz(kinds)
    directional, chosen, chance = -1, -1, 1.0
    if sun:
        directional = ti.select(kinds[3] == DIRECTIONAL_SUN, 0, -1)
        chosen = ti.select(kinds[3] == SKY_SUN, sky.SUN, -1)
    elif choice < of_tree:
        if ti.static(lights.placed):
            place, share = tree.descend(lights.tree, position, normal, choice / of_tree, -1)
            if share > 0.0:
                result = _sample_emitter(lights, assets, place, share * of_tree, position, random.xy)
    elif choice < of_tree + of_sky:
        row = openings.row_at(lights.openings, position, normal)
        chosen = openings.choose(lights.openings, row, ti.min((choice - of_tree) / of_sky, BELOW_ONE))
        chance = of_sky * openings.chance_of(lights.openings, row, chosen)
    elif of_distant > 0.0:
        others = signed(lights.summary[1][1]) - 1
        directional = 1 + ti.min(ti.i32(random[0] * others), others - 1)
        chance = of_distant / others
    if directional >= 0:
        result.direction = xyz(lights.summary[DIRECTIONALS + 2 * directional])
        result.light = xyz(lights.summary[DIRECTIONALS + 2 * directional + 1]) * (scale_of(lights) / chance)
    elif ti.static(lights.has_sky) and (chosen >= 0) & (chance > 0.0):
        direction, radiance, density = sky.sample(lights.sky, chosen, random.xy)
        result = LightSample(direction, FAR, radiance / (density * chance), density * chance)
    return result


@func
def _sample_emitter(
    lights: Lights, assets: Assets, place: ti.i32, chance: ti.f32, position: vec3, random: vec2
) -> LightSample:
    at = emitters.RECORDS * place
    start = lights.emitters[at]
    first = lights.emitters[at + 1]
    second = lights.emitters[at + 2]
    power = lights.emitters[at + 3]
    offset = xyz(start) - position
    light = xyz(power)
    density = 0.0
    # Heitz 2019: a map from the square to the triangle that keeps strata compact.
    weights = random - 0.5 * ti.min(random[0], random[1])
    if start[3] == emitters.TRIANGLE:
        offset += xyz(first) * weights[0] + xyz(second) * weights[1]
    squared = ti.max(dot(offset, offset), TINY)
    direction = offset * ti.rsqrt(squared)
    distance = root(squared)
    if start[3] == emitters.TRIANGLE:
        spanned = cross(xyz(first), xyz(second))
        projected = -0.5 * dot(spanned, direction)
        projected = ti.select(as_float(second[3]) == 0.0, abs(projected), projected * as_float(second[3]))
        if ti.static(lights.patterned) and power[3]:
            slots = ti.static(materials.BASE | materials.EMISSION)
            look = materials.look_at(assets, assets.triangles[signed(first[3])], weights, slots)
            light = look.emission * look.coverage
        light *= ti.max(projected, 0.0)
        density = ti.min(chance * squared / ti.max(projected, TINY), FAR)
        # The ray stops short of the emitter's plane, by more the flatter it comes in.
        rounding = 2.0**-20 * dot(abs(spanned), abs(xyz(start)) + abs(xyz(first)) + abs(xyz(second)))
        margin = _SHORTFALL * distance * root(dot(spanned, spanned)) + rounding
        distance -= ti.min(0.5 * margin / ti.max(projected, TINY), 0.5 * distance)
    else:
        fade = saturate(as_float(second[1]) - as_float(second[0]) * dot(xyz(first), direction))
        beyond = squared * as_float(first[3]) * as_float(first[3])
        light *= fade * fade * saturate(1.0 - beyond * beyond)
        distance *= 1.0 - _SHORTFALL
    return LightSample(direction, distance, light * (scale_of(lights) / (chance * squared)), density)


@func
def emitter_density(lights: Lights, hit: Static, patch: Static, position: vec3, normal: vec3) -> ti.f32:
    """Of `sample` at `position`, for the point that a ray has hit."""
    place = emitters.place_of(lights.places, hit.instance, hit.triangle)
    _, chance = tree.descend(lights.tree, position, normal, 0.0, place)
    offset = patch.position - position
    squared = dot(offset, offset)
    projected = abs(dot(patch.front, offset)) * patch.area
    of_tree = as_float(lights.summary[0][0])
    return ti.min(of_tree * chance * squared * root(squared) / ti.max(projected, TINY), FAR)


@func
def sky_light(lights: Lights, direction: vec3, density: ti.f32, position: vec3, normal: vec3) -> vec3:
    """What a ray brings back from the environment, weighted against `sample` if `density` is not 0."""
    place = sky.place_of(lights.sky, direction)
    radiance = vec3(0.0)
    weight = 1.0
    if density > 0.0:
        chosen, radiance, rival = sky.found(lights.sky, place, direction)
        if (chosen != sky.SUN) | (lights.summary[0][3] != SKY_SUN):
            row = openings.row_at(lights.openings, position, normal)
            rival *= as_float(lights.summary[0][1]) * openings.chance_of(lights.openings, row, chosen)
        weight = power_heuristic(density, rival)
    if (density == 0.0) | (density > _SHARP_DENSITY):
        radiance = sky.seen(lights.sky, place)
    return radiance * weight


@func
def power_heuristic(density: ti.f32, rival: ti.f32) -> ti.f32:
    """Veach 1997, eq. 9.13. A `density` of 0 has no rival."""
    ratio = ti.min(rival / ti.max(density, TINY), 1e15)
    return ti.select(density > 0.0, 1.0 / (1.0 + ratio * ratio), 1.0)
