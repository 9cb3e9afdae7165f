"""Where a ray meets a triangle of a leaf, and what the triangle's material lets through."""

from denoise.compiler import Static, func, ti
from denoise.packing import as_float, as_word, vec2, vec3, xyz
from tracer.paths import state
from tracer.sampler import fraction, hashed
from tracer.shading import materials, microfacet
from tracer.shading.bsdf import is_sheer, under_coat
from tracer.shading.materials import Assets
from tracer.shading.surface import glass_share
from tracer.vectors import cross, dot, largest, lesser, signed, unit

_EDGE_SLACK = 2.0**-22  # the rounding of a barycentric's triple product: no ray slips between triangles


@func
def intersect(
    origin: vec3, direction: vec3, leaf: Static, options: ti.u32, scaled: Static
) -> tuple[ti.f32, vec2]:
    """The distance, 0 or less for a miss, and the barycentrics (Möller and Trumbore 1997).

    `leaf` is the triangle's three records. A direction that is not `scaled` has length 1.
    """
    offset = origin - xyz(leaf[0])
    edge_b, edge_c = xyz(leaf[1]), xyz(leaf[2])
    p, q = cross(direction, edge_c), cross(offset, edge_b)
    facing = dot(edge_b, p)
    scale = 1.0 / facing
    u, v = dot(offset, p) * scale, dot(direction, q) * scale
    slack = _EDGE_SLACK * as_float(leaf[1][3]) * abs(offset).sum() * abs(scale)
    if ti.static(scaled):
        slack *= abs(direction).sum()
    inside = (lesser(u, lesser(v, 1.0 - u - v)) >= -slack) & (slack < 0.25) & (facing != 0.0)
    culled = (leaf[1][3] & options & state.CULL != 0) & (facing < 0.0)
    return ti.select(inside & (not culled), dot(edge_c, q) * scale, 0.0), vec2(u, v)


@func
def stops(
    assets: Assets,
    slots: Static,
    leaf: Static,
    weights: vec2,
    direction: vec3,
    options: ti.u32,
    paths: Static,
    entry: ti.i32,
) -> ti.i32:
    """Whether a triangle that is not opaque stops a ray. A shadow ray that passes is dimmed."""
    look = materials.look_at(assets, assets.triangles[signed(leaf[0][3])], weights, slots)
    stopped = look.coverage > 0.0
    if ti.static(slots != materials.BASE):  # there is more than cut-outs
        if options & state.SHADOW:
            light = vec3(1.0 - look.coverage)
            if is_sheer(look, look.options & materials.SOLID):
                cosine = abs(dot(unit(cross(xyz(leaf[1]), xyz(leaf[2]))), unit(direction)))
                passed = glass_share(look) * (1.0 - microfacet.fresnel(cosine, look.ior, look.specular))
                light += look.color * (look.coverage * passed * under_coat(look, cosine))
            if stopped & (largest(light) > 0.0):
                state.dim_shadow(paths, entry, light)
                stopped = False
        elif (options & state.WHOLE == 0) | (look.options & materials.SOLID != 0):
            chance = hashed(hashed(as_word(weights[0]) ^ leaf[0][3]) + as_word(direction[0]))
            stopped = look.coverage > fraction(chance)
    return stopped
