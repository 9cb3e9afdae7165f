"""Where a point of a triangle was one frame ago."""

from denoise.compiler import Static, Struct, func, ti
from denoise.packing import unpack_direction, vec3, xyz
from tracer.geometry import records
from tracer.shading.materials import Assets
from tracer.vectors import TINY, cross, dot, root, signed, unit


@ti.dataclass
class Movement(Struct):
    displacement: vec3  # previous minus current position; exactly 0 if it stood still
    front: vec3  # a unit normal of its triangle
    tilt: vec3  # previous minus current `front`
    curvature: ti.f32  # of its shading normals, per metre


@func
def object_of(assets: Assets, hit: Static) -> ti.i32:
    identity = records.identity_of(assets.instances, hit.instance)[records.OBJECT_ID]
    if hit.instance == 0:
        vertex = signed(assets.triangles[hit.triangle][0])
        identity = assets.vertices[records.VERTEX * vertex + records.PREVIOUS][3]
    return signed(identity)


@func
def movement_at(assets: Assets, hit: Static, bends: ti.i32) -> Movement:
    """All but the displacement needs `bends`. Differences come first, to be exact far from the origin."""
    triangle = assets.triangles[hit.triangle]
    a, b, c = records.vertex_records(assets.vertices, triangle, records.POSITION)
    old_a, old_b, old_c = records.vertex_records(assets.vertices, triangle, records.PREVIOUS)
    edge_b, edge_c = xyz(b) - xyz(a), xyz(c) - xyz(a)
    moved_a, moved_b, moved_c = xyz(old_a) - xyz(a), xyz(old_b) - xyz(b), xyz(old_c) - xyz(c)
    if hit.instance:
        linear, translation = records.affine(assets.instances, hit.instance, records.WORLD_FROM_OBJECT)
        change, shift = records.affine(assets.instances, hit.instance, records.PREVIOUS_FROM_OBJECT)
        change, shift = change - linear, shift - translation
        moved_a, moved_b, moved_c = change @ xyz(a) + shift, change @ xyz(b) + shift, change @ xyz(c) + shift
        edge_b, edge_c = linear @ edge_b, linear @ edge_c
    result = Movement(records.interpolated(moved_a, moved_b, moved_c, hit.weights), vec3(0.0), vec3(0.0), 0.0)
    if bends:
        result.front = unit(cross(edge_b, edge_c))
        if abs(moved_b - moved_a).sum() + abs(moved_c - moved_a).sum() > 0.0:
            old_front = unit(cross(edge_b + (moved_b - moved_a), edge_c + (moved_c - moved_a)))
            result.tilt = old_front - result.front
        turn_b = unpack_direction(b[3]) - unpack_direction(a[3])
        turn_c = unpack_direction(c[3]) - unpack_direction(a[3])
        squared_b = dot(turn_b, turn_b) / (dot(edge_b, edge_b) + TINY)
        squared_c = dot(turn_c, turn_c) / (dot(edge_c, edge_c) + TINY)
        result.curvature = root(ti.max(squared_b, squared_c))
    return result
