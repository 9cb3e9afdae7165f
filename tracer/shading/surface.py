"""A shading point: everything that scattering needs to know, found from a hit."""

from denoise.compiler import Static, Struct, func, inline, ti
from denoise.packing import as_float, unpack_direction, vec2, vec3, xyz
from tracer.geometry import records
from tracer.shading import materials
from tracer.shading.materials import SMOOTH, Assets, Look
from tracer.vectors import TINY, cross, dot, largest, reflected, root, signed, unit

NOTHING, ROUGH, MIRROR, CLEAR = range(4)
"""Kinds of surface. Only ROUGH ones take light samples and count as a bounce."""

_LEAST_RISE = 0.02  # the sine at which a mirror reflection still leaves the triangle


@ti.dataclass
class Hit(Struct):
    triangle: ti.i32  # negative for a miss
    instance: ti.i32
    weights: vec2  # barycentric, of the second and third vertex
    distance: ti.f32


@ti.dataclass
class Surface(Struct):
    """All normals face `wo`."""

    kind: ti.i32
    position: vec3
    clearance: ti.f32  # a ray that starts this far off the triangle cannot hit it again
    geometric: vec3
    normal: vec3
    coat_normal: vec3
    wo: vec3
    color: vec3
    metallic: ti.f32
    reflectance: vec3  # of the dielectric at normal incidence, before `specular`
    specular: ti.f32
    roughness: ti.f32
    transmission: ti.f32
    coat: ti.f32
    coat_roughness: ti.f32
    eta: ti.f32  # the index beyond the surface over the index before it
    solid: ti.i32
    table: ti.i32  # of the energy of its glass
    coverage: ti.f32
    beyond: ti.i32  # the medium, if it is solid


@ti.dataclass
class Patch(Struct):
    """A hit triangle in world space."""

    position: vec3
    clearance: ti.f32
    edge_b: vec3
    edge_c: vec3
    front: vec3  # its unit normal
    area: ti.f32
    normal: vec3  # interpolated, on the side of `front`
    handedness: ti.f32  # -1 under a mirroring instance


@func
def patch_at(assets: Assets, triangle: Static, hit: Static) -> Patch:
    a, b, c = records.vertex_records(assets.vertices, triangle, records.POSITION)
    edge_b, edge_c = xyz(b) - xyz(a), xyz(c) - xyz(a)
    position = xyz(a) + (edge_b * hit.weights[0] + edge_c * hit.weights[1])
    normal = vec3(0.0)
    reach = abs(position)
    handedness = 1.0
    if (a[3] != 0) & (b[3] != 0) & (c[3] != 0):
        normal = records.interpolated(
            unpack_direction(a[3]), unpack_direction(b[3]), unpack_direction(c[3]), hit.weights
        )
    if hit.instance:
        linear, translation = records.affine(assets.instances, hit.instance, records.WORLD_FROM_OBJECT)
        inverse, _ = records.affine(assets.instances, hit.instance, records.OBJECT_FROM_WORLD)
        handedness = as_float(records.identity_of(assets.instances, hit.instance)[records.SIGN])
        reach = 4.0 * (abs(linear) @ reach + abs(translation))  # a ray is rounded again in object space
        position = linear @ position + translation
        edge_b, edge_c = linear @ edge_b, linear @ edge_c
        normal = normal @ inverse
    spanned = cross(edge_b, edge_c)
    front = unit(spanned * (handedness / ti.max(largest(abs(spanned)), TINY)))
    area = 0.5 * abs(dot(front, spanned))
    normal = unit(ti.select(dot(normal, normal) > TINY, normal, front))
    # Bounds on the rounding of `position`, and of the triple product that gives a ray's distance.
    b_size, c_size = abs(edge_b), abs(edge_c)
    products = b_size.yzx * c_size.zxy + b_size.zxy * c_size.yzx
    error = dot(abs(front), reach) + dot(b_size + c_size, products) / ti.max(area, TINY)
    error = ti.min(error, 1e3 * largest(reach + b_size + c_size))
    clearance = 2.0**-22 * error + 2.0**-32 * largest(b_size + c_size)
    normal *= ti.select(dot(normal, front) < 0.0, -1.0, 1.0)
    return Patch(position, clearance, edge_b, edge_c, front, area, normal, handedness)


@func
def _tangent_frame(
    assets: Assets, triangle: Static, hit: Static, patch: Static, options: ti.u32
) -> tuple[vec3, vec3]:
    """Right and up in a normal map: from the mesh's tangents, or else from the triangle's UVs."""
    a, b, c = records.vertex_records(assets.vertices, triangle, records.DETAIL)
    tangent = vec3(0.0)
    sign = as_float(a[1]) * patch.handedness
    if a[0]:
        tangent = records.interpolated(
            unpack_direction(a[0]), unpack_direction(b[0]), unpack_direction(c[0]), hit.weights
        )
        linear, _ = records.affine(assets.instances, hit.instance, records.WORLD_FROM_OBJECT)
        tangent = linear @ tangent
    else:
        uv_a, uv_b, uv_c = materials.uv_corners(assets, triangle)
        uv_b, uv_c = uv_b - uv_a, uv_c - uv_a
        if options & materials.NORMALS_USE_UV1:
            uv_b, uv_c = uv_b.zwxy, uv_c.zwxy
        winding = ti.select(uv_b[0] * uv_c[1] < uv_b[1] * uv_c[0], -1.0, 1.0)
        tangent = (patch.edge_b * uv_c[1] - patch.edge_c * uv_b[1]) * winding
        sign = -winding * patch.handedness  # v runs down the image
    tangent = unit(tangent - patch.normal * dot(tangent, patch.normal))
    return tangent, cross(patch.normal, tangent) * sign


@inline
def _mapped(local: vec3, right: vec3, up: vec3, normal: vec3) -> vec3:
    """A normal map's value in world space, kept above the surface."""
    return unit(right * local[0] + up * local[1] + normal * ti.max(local[2], 0.01))


@func
def _reflecting(normal: vec3, geometric: vec3, wo: vec3) -> vec3:
    """Bends a shading normal just enough that the mirror image of `wo` leaves the surface."""
    mirrored = reflected(wo, normal)
    lack = ti.min(_LEAST_RISE, 0.9 * dot(wo, geometric)) - dot(mirrored, geometric)
    if (lack > 0.0) | (dot(wo, normal) <= 0.0):
        normal = unit(wo + unit(mirrored + geometric * ti.max(lack, 0.0)))
    return normal


@func
def surface_at(assets: Assets, triangle: Static, hit: Static, patch: Static, look: Look, wo: vec3) -> Surface:
    normal, coat_normal = patch.normal, patch.normal
    if look.bound & (materials.NORMAL | materials.COAT_NORMAL):
        right, up = _tangent_frame(assets, triangle, hit, patch, look.options)
        normal = _mapped(look.normal, right, up, patch.normal)
        coat_normal = _mapped(look.coat_normal, right, up, patch.normal)
    side = ti.select(dot(wo, patch.front) < 0.0, -1.0, 1.0)
    geometric, normal, coat_normal = patch.front * side, normal * side, coat_normal * side
    if look.specular + look.metallic + look.transmission > 0.0:
        normal = _reflecting(normal, geometric, wo)
    if look.coat > 0.0:
        coat_normal = _reflecting(coat_normal, geometric, wo)
    solid = ti.select(look.options & materials.SOLID, 1, 0)
    leaving = ti.select(side < 0.0, solid, 0)
    kind = ROUGH
    if (look.roughness < SMOOTH) & (look.coat == 0.0) & (look.options & materials.CONTINUES != 0):
        kind = ti.select(look.metallic > 0.999, MIRROR, ti.select(glass_share(look) > 0.999, CLEAR, ROUGH))
    return Surface(
        kind, patch.position, patch.clearance, geometric, normal, coat_normal, wo,
        look.color, look.metallic, look.reflectance, look.specular, look.roughness, look.transmission,
        look.coat, look.coat_roughness, ti.select(leaving, 1.0 / look.ior, look.ior), solid,
        signed(look.options >> 16) + leaving, look.coverage,
        ti.select(leaving, 0, materials.medium_of(triangle)),
    )  # fmt: skip


def glass_share(material: Static) -> ti.f32:
    """Of a `Look` or a `Surface`."""
    return material.transmission * (1.0 - material.metallic)


@func
def tint(surface: Static) -> vec3:
    """What one interface lets through. A solid has two, which together give its base colour."""
    color = surface.color
    if surface.solid:
        color = vec3(root(color[0]), root(color[1]), root(color[2]))
    return color


@func
def medium_towards(surface: Static, direction: vec3, medium: ti.i32) -> ti.i32:
    """What a ray in `direction` runs through, for a path that came through `medium`."""
    return ti.select((surface.solid != 0) & (dot(direction, surface.geometric) < 0.0), surface.beyond, medium)


@func
def departure(surface: Static, direction: vec3) -> vec3:
    """Where a ray in `direction` starts."""
    clearance = ti.select(dot(direction, surface.geometric) < 0.0, -surface.clearance, surface.clearance)
    return surface.position + surface.geometric * clearance
