"""The GGX distribution and Fresnel's equations. `alpha` is the square of perceptual roughness."""

import math

from denoise.compiler import func, inline, ti
from denoise.packing import vec2, vec3
from tracer.vectors import around, cross, dot, reflected, root, saturate, unit

_LEAST_ALPHA = 0.002  # a narrower lobe is lost in the 16 bits of a packed direction


@inline
def alpha_of(roughness: ti.f32) -> ti.f32:
    return ti.max(roughness * roughness, _LEAST_ALPHA)


@func
def distribution(normal: vec3, facet: vec3, alpha: ti.f32) -> ti.f32:
    """D of Walter et al. 2007, eq. 33. A sine from a cross product keeps narrow lobes exact."""
    sine = cross(normal, facet)
    cosine = dot(normal, facet) * alpha
    ratio = alpha / (dot(sine, sine) + cosine * cosine)
    return ratio * ratio * (1.0 / math.pi)


@inline
def _stretched(cosine: ti.f32, alpha: ti.f32) -> ti.f32:
    return root(alpha * alpha + (1.0 - alpha * alpha) * cosine * cosine)


@func
def masking(cos_o: ti.f32, cos_i: ti.f32, alpha: ti.f32) -> vec2:
    """Smith's terms (Heitz 2014, eq. 72 and 99): correlated G₂ / (4 cos_o cos_i), and G₁ / (4 cos_o)."""
    along_o, along_i = _stretched(cos_o, alpha), _stretched(cos_i, alpha)
    return vec2(0.5 / (cos_i * along_o + cos_o * along_i), 0.5 / (cos_o + along_o))


@func
def visible_facet(normal: vec3, wo: vec3, alpha: ti.f32, random: vec2) -> vec3:
    """A facet, in proportion to its area seen from `wo`, by spherical caps (Dupuy and Benyoub 2023)."""
    view = unit(wo * alpha + normal * (dot(wo, normal) * (1.0 - alpha)))
    facet = around(normal, 1.0 - random[0] * (1.0 + dot(view, normal)), random[1]) + view
    return unit(facet * alpha + normal * (dot(facet, normal) * (1.0 - alpha)))


@func
def grazing(cosine: ti.f32) -> ti.f32:
    """The weight of the reflectance at 90° in Schlick's 1994 approximation."""
    x = saturate(1.0 - cosine)
    return x * (x * x) * (x * x)


@func
def fresnel(cosine: ti.f32, eta: ti.f32, strength: ti.f32) -> ti.f32:
    """The exact reflectance of a dielectric, times `strength` unless reflection is total.

    `eta` is the index beyond the surface over the index before it.
    """
    squared = eta * eta - 1.0 + cosine * cosine
    g = root(squared)
    across, along = (g - cosine) / (g + cosine), (g - eta * eta * cosine) / (g + eta * eta * cosine)
    return ti.select(squared > 0.0, 0.5 * (across * across + along * along) * strength, 1.0)


@func
def refracted(wo: vec3, facet: vec3, eta: ti.f32) -> vec3:
    cosine = dot(wo, facet)
    return (facet * (cosine - root(eta * eta - 1.0 + cosine * cosine)) - wo) * (1.0 / eta)


@func
def transmitted(wo: vec3, facet: vec3, normal: vec3, eta: ti.f32, solid: ti.i32) -> vec3:
    """Through a facet of a solid, or through a thin wall: the reflection, mirrored in the wall."""
    wi = reflected(wo, facet)
    wi -= normal * (2.0 * dot(wi, normal))
    if solid:
        wi = refracted(wo, facet, eta)
    return wi
