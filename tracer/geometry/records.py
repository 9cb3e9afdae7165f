"""The layout of triangles, vertices and instances, in 16-byte records.

    triangle  three vertex indices | material, with the triangle's traits in the top byte

    vertex    position x, y, z  | packed normal, or 0 for flat shading
              uv0, uv1
              packed tangent or 0, the bitangent's sign, colour and alpha in 16 bits each
              previous position | object ID

    instance  three rows each of world_from_object, object_from_world and the previous world_from_object
              root of its tree, object ID, sign of the determinant (0 if it has collapsed), -

Instance 0 is the identity: the vertices of its triangles are in world space.
"""

from denoise.compiler import Static, func, inline, ti
from denoise.packing import as_float, uvec4, vec3, xyz
from tracer.vectors import mat3, signed

VERTEX = 4
POSITION, COORDINATES, DETAIL, PREVIOUS = range(VERTEX)

INSTANCE_RECORDS = 10
WORLD_FROM_OBJECT, OBJECT_FROM_WORLD, PREVIOUS_FROM_OBJECT, IDENTITY = 0, 3, 6, 9
ROOT, OBJECT_ID, SIGN = range(3)  # words of the IDENTITY record

TRAITS_SHIFT = 24
SINGLE_SIDED = 1  # camera rays pass its back
CUTOUT = 2  # alpha can make holes in it
SEE_THROUGH = 4  # a shadow ray can pass with part of its light
COLORED = 8  # has vertex colours
ACTIVE = 16  # may emit, or send a path on without a bounce: it matters even after the last bounce


@inline
def material_of(triangle: Static) -> ti.i32:
    return signed(triangle[3] & ((1 << TRAITS_SHIFT) - 1))


def traits_of(triangle: Static) -> ti.u32:
    return triangle[3] >> TRAITS_SHIFT


def identity_of(instances: Static, instance: ti.i32) -> uvec4:
    return instances[INSTANCE_RECORDS * instance + IDENTITY]


@func
def vertex_records(vertices: Static, triangle: Static, which: Static) -> tuple[uvec4, uvec4, uvec4]:
    return (
        vertices[VERTEX * signed(triangle[0]) + which],
        vertices[VERTEX * signed(triangle[1]) + which],
        vertices[VERTEX * signed(triangle[2]) + which],
    )


@func
def corners(vertices: Static, triangle: Static) -> tuple[vec3, vec3, vec3]:
    a, b, c = vertex_records(vertices, triangle, POSITION)
    return xyz(a), xyz(b), xyz(c)


@func
def rows(records: Static, address: ti.i32) -> tuple[mat3, vec3]:
    """The linear part and the translation of an affine map that is stored as three rows."""
    x, y, z = records[address], records[address + 1], records[address + 2]
    return mat3(xyz(x), xyz(y), xyz(z)), vec3(as_float(x[3]), as_float(y[3]), as_float(z[3]))


def affine(instances: Static, instance: ti.i32, which: int) -> tuple[mat3, vec3]:
    return rows(instances, INSTANCE_RECORDS * instance + which)


@inline
def interpolated(a: Static, b: Static, c: Static, weights: Static) -> Static:
    """At barycentric `weights` of `b` and `c`. Exact where all three are equal."""
    return a + (b - a) * weights[0] + (c - a) * weights[1]
