"""glTF's metallic-roughness BSDF: evaluate, sample, and the branches of smooth surfaces.

It is a sum of lobes that is reciprocal in reflection and loses no energy:

- a GGX reflection, for metal and opaque dielectric together;
- the light that metal scatters more than once (Kulla and Conty 2017);
- a diffuse lobe that gets exactly what the dielectric does not reflect (Kelemen and Szirmay-Kalos 2001);
- GGX glass (Walter et al. 2007), whose transmission makes up for what single scattering loses;
- a clear coat over all of them.

Evaluation leaves out the cosine of the shading normal.
"""

import math

from denoise.compiler import Static, Struct, func, inline, ti
from denoise.packing import vec2, vec3, vec4
from tracer.shading import energy as tables
from tracer.shading import microfacet
from tracer.shading.materials import SMOOTH
from tracer.shading.surface import CLEAR, MIRROR, glass_share, tint
from tracer.vectors import BELOW_ONE, TINY, around, dot, largest, mean, reflected, root, unit

_COAT_REFLECTANCE = 0.04  # index 1.5, as KHR_materials_clearcoat says
_LEAST_COSINE = 1e-4
_LEAST_LOSS = 1e-3  # keeps a ratio of two lost energies finite where nothing is lost
_LEAST_GLOSS = 0.15  # of the diffuse albedo: a weak highlight still gets some samples
_COSINE, _REFLECTION, _GLASS, _COAT = range(4)  # the lobes that can be sampled


@ti.dataclass
class Lobes(Struct):
    """What depends on the surface and `wo` alone."""

    diffuse: vec3
    repeated: vec3  # metal's multiple scattering
    head_on: vec3  # reflectance at 0°
    at_grazing: ti.f32  # reflectance at 90°
    shield: vec2  # the dielectric's reflectance at both, which the diffuse lobe does not get
    glass: ti.f32
    through: vec3  # weight of rough transmission; zero where light passes straight instead
    coat_energy: ti.f32
    chances: vec4  # of sampling each lobe
    albedo: vec3
    specular_albedo: vec3


@ti.dataclass
class Scattering(Struct):
    diffuse: vec3
    specular: vec3
    density: ti.f32  # of `sample`, per steradian


@ti.dataclass
class Branches(Struct):
    """Where a surface sends light without spreading it, and how much."""

    reflect: vec3
    transmit: vec3
    direction: vec3  # of transmission


@inline
def is_sheer(material: Static, solid: ti.i32) -> ti.i32:
    """Whether a `Look` or a `Surface` is a smooth thin wall, which light passes straight."""
    return (material.roughness < SMOOTH) & (solid == 0) & (material.transmission > 0.0)


def _coat_reflectance(cosine: ti.f32) -> ti.f32:
    return _COAT_REFLECTANCE + (1.0 - _COAT_REFLECTANCE) * microfacet.grazing(cosine)


@inline
def under_coat(material: Static, cosine: ti.f32) -> ti.f32:
    """Of a `Look` or a `Surface`: the share of light that its coat lets straight through."""
    return 1.0 - material.coat * _coat_reflectance(cosine)


@func
def _coat_energy(energy: Static, surface: Static, direction: vec3) -> ti.f32:
    row = tables.row_of(0, surface.coat_roughness)
    split = tables.directional(energy, row, abs(dot(direction, surface.coat_normal)))
    return surface.coat * (_COAT_REFLECTANCE * split[0] + split[1])


@func
def prepare(energy: Static, surface: Static) -> Lobes:
    lobes = Lobes()
    cos_o = dot(surface.wo, surface.normal)
    lobes.glass = glass_share(surface)
    opaque = 1.0 - surface.metallic - lobes.glass
    lobes.albedo = surface.color * opaque
    lobes.diffuse = lobes.albedo * (1.0 / math.pi)
    lobes.at_grazing = surface.metallic + opaque * surface.specular
    if lobes.at_grazing > 0.0:
        row = tables.row_of(0, surface.roughness)
        split = tables.directional(energy, row, cos_o)
        overall = tables.hemispherical(energy, row)
        lobes.head_on = surface.color * surface.metallic + surface.reflectance * (opaque * surface.specular)
        lobes.shield = vec2(largest(surface.reflectance), 1.0) * surface.specular
        passed = ti.max(1.0 - lobes.shield.dot(split), 0.0)
        lobes.diffuse *= passed / ti.max(1.0 - lobes.shield.dot(overall), _LEAST_LOSS)
        lobes.albedo *= passed
        lost = ti.max(1.0 - overall.sum(), _LEAST_LOSS)
        average = surface.color * (20.0 / 21.0) + 1.0 / 21.0
        again = average * average / (1.0 - average * lost) * ((1.0 - lost) * surface.metallic)
        again *= ti.max(1.0 - split.sum(), 0.0)
        once = lobes.head_on * split[0] + lobes.at_grazing * split[1]
        lobes.repeated = again / (math.pi * lost)
        lobes.specular_albedo = once + again
        lobes.chances[_COSINE] = mean(again)
        lobes.chances[_REFLECTION] = ti.max(mean(once), _LEAST_GLOSS * surface.specular * mean(lobes.albedo))
    lobes.chances[_COSINE] += mean(lobes.albedo)
    if lobes.glass > 0.0:
        split = tables.directional(energy, tables.row_of(surface.table, surface.roughness), cos_o)
        glass = vec3(split[0] * surface.specular)
        if not is_sheer(surface, surface.solid):
            # Past the critical angle `specular` has no say, so a way out gets no more for a weak reflection.
            passed = 1.0 - split[0] * ti.select(surface.eta > 1.0, surface.specular, 1.0)
            lobes.through = tint(surface) * (passed / ti.max(split[1], _LEAST_LOSS))
            glass += tint(surface) * (1.0 - split[0] * surface.specular)
        lobes.specular_albedo += glass * lobes.glass
        lobes.chances[_GLASS] = ti.max(mean(glass), _LEAST_LOSS) * lobes.glass
    if surface.coat > 0.0:
        lobes.coat_energy = _coat_energy(energy, surface, surface.wo)
        lobes.albedo *= 1.0 - lobes.coat_energy
        lobes.specular_albedo = lobes.specular_albedo * (1.0 - lobes.coat_energy) + lobes.coat_energy
        lobes.chances[_COAT] = ti.max(lobes.coat_energy, _LEAST_GLOSS * surface.coat * lobes.chances.sum())
    lobes.chances *= 1.0 / ti.max(lobes.chances.sum(), TINY)
    return lobes


@func
def _reflection_chance(surface: Static, lobes: Static, cosine: ti.f32) -> vec3:
    """Of glass at a facet: its reflectance, the chance that `sample` reflects, and Fresnel's term alone."""
    full = microfacet.fresnel(cosine, surface.eta, 1.0)
    reflectance = ti.select(full < 1.0, full * surface.specular, 1.0)
    return vec3(reflectance, ti.select(largest(lobes.through) > 0.0, reflectance, 1.0), full)


@func
def evaluate(energy: Static, surface: Static, lobes: Static, wi: vec3) -> Scattering:
    result = Scattering()
    wo, normal = surface.wo, surface.normal
    cos_i = dot(wi, normal)
    above = dot(wi, surface.geometric) > 0.0
    reflects, transmits = above & (cos_i > 0.0), (not above) & (cos_i < 0.0) & (lobes.glass > 0.0)
    if reflects:
        result.diffuse = lobes.diffuse
        result.density = lobes.chances[_COSINE] * cos_i * (1.0 / math.pi)
    if (reflects | transmits) & (lobes.at_grazing + lobes.glass > 0.0):
        facet = unit(wo + wi)
        spread, compression = 1.0, 1.0
        if transmits:
            facet = unit(wo + wi - normal * (2.0 * cos_i))
            if surface.solid:  # Walter et al. 2007, eq. 16 and 17, relative to a reflection
                half = wo + wi * surface.eta
                facet = unit(half) * ti.select(dot(half, normal) < 0.0, -1.0, 1.0)
                spread = 4.0 * ti.max(dot(wo, facet), 0.0) * ti.max(-dot(wi, facet), 0.0) / dot(half, half)
                compression = surface.eta * surface.eta
        alpha = microfacet.alpha_of(surface.roughness)
        cos_facet = dot(wo, facet)
        terms = microfacet.masking(ti.max(dot(wo, normal), _LEAST_COSINE), abs(cos_i), alpha)
        terms *= microfacet.distribution(normal, facet, alpha) * spread
        if reflects & (lobes.at_grazing > 0.0):
            split = tables.directional(energy, tables.row_of(0, surface.roughness), cos_i)
            result.diffuse *= ti.max(1.0 - lobes.shield.dot(split), 0.0)
            reflectance = lobes.head_on + (lobes.at_grazing - lobes.head_on) * microfacet.grazing(cos_facet)
            result.specular = reflectance * terms[0] + lobes.repeated * ti.max(1.0 - split.sum(), 0.0)
            result.density += lobes.chances[_REFLECTION] * terms[1]
        if lobes.glass > 0.0:
            shares = _reflection_chance(surface, lobes, cos_facet)
            color = ti.select(reflects, vec3(shares[0]), lobes.through * (1.0 - shares[2]))
            result.specular += color * (lobes.glass * terms[0])
            of_side = ti.select(reflects, shares[1], 1.0 - shares[1])
            result.density += lobes.chances[_GLASS] * terms[1] * compression * of_side
    if surface.coat > 0.0:
        coat_energy = _coat_energy(energy, surface, wi)
        overall = tables.hemispherical(energy, tables.row_of(0, surface.coat_roughness))
        average = surface.coat * (_COAT_REFLECTANCE * overall[0] + overall[1])
        result.diffuse *= (1.0 - lobes.coat_energy) * (1.0 - coat_energy) / (1.0 - average)
        result.specular *= 1.0 - ti.max(lobes.coat_energy, coat_energy)
        cos_coat = dot(wi, surface.coat_normal)
        if above & (cos_coat > 0.0):
            alpha = microfacet.alpha_of(surface.coat_roughness)
            facet = unit(wo + wi)
            terms = microfacet.masking(ti.max(dot(wo, surface.coat_normal), _LEAST_COSINE), cos_coat, alpha)
            terms *= microfacet.distribution(surface.coat_normal, facet, alpha)
            reflectance = surface.coat * _coat_reflectance(dot(wo, facet))
            result.specular += reflectance * terms[0] * cos_coat / ti.max(abs(cos_i), _LEAST_COSINE)
            result.density += lobes.chances[_COAT] * terms[1]
    return result


@func
def sample(surface: Static, lobes: Static, random: vec3) -> tuple[vec3, ti.i32]:
    """A direction, or zero if the sample is lost; and whether a glossy lobe gave it."""
    wi = vec3(0.0)
    choice = ti.min(random[2], BELOW_ONE) - lobes.chances[_COSINE]
    side = 1.0
    normal = surface.normal
    glossy = choice >= 0.0
    if glossy:
        choice -= lobes.chances[_REFLECTION]
        roughness = surface.roughness
        coated = (choice >= lobes.chances[_GLASS]) & (lobes.chances[_COAT] > 0.0)
        if coated:
            normal, roughness = surface.coat_normal, surface.coat_roughness
        facet = microfacet.visible_facet(normal, surface.wo, microfacet.alpha_of(roughness), random.xy)
        wi = reflected(surface.wo, facet)
        if (choice >= 0.0) & (lobes.chances[_GLASS] > 0.0) & (not coated):
            if (
                choice
                >= lobes.chances[_GLASS] * _reflection_chance(surface, lobes, dot(surface.wo, facet))[1]
            ):
                wi = microfacet.transmitted(surface.wo, facet, normal, surface.eta, surface.solid)
                side = -1.0
    else:
        wi = around(normal, root(1.0 - random[0]), random[1])
    kept = (dot(wi, normal) * side > 0.0) & (dot(wi, surface.geometric) * side > 0.0)
    return wi * ti.select(kept, 1.0, 0.0), glossy


@func
def branches(surface: Static) -> Branches:
    result = Branches(vec3(0.0), vec3(0.0), -surface.wo)
    cosine = dot(surface.wo, surface.normal)
    if surface.kind == MIRROR:
        result.reflect = surface.color + (1.0 - surface.color) * microfacet.grazing(cosine)
    elif (surface.kind == CLEAR) | is_sheer(surface, surface.solid):
        reflectance = microfacet.fresnel(cosine, surface.eta, surface.specular)
        result.reflect = vec3(ti.select(surface.kind == CLEAR, reflectance, 0.0))
        result.transmit = tint(surface)
        result.transmit *= glass_share(surface) * (1.0 - reflectance) * under_coat(surface, cosine)
        if surface.solid:
            result.direction = unit(microfacet.refracted(surface.wo, surface.normal, surface.eta))
            result.transmit *= 1.0 / (surface.eta * surface.eta)  # radiance is denser in the denser medium
    return result
