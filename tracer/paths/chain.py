"""What a pixel remembers on its way through mirrors and clear glass, in eight records.

The way is unfolded into a straight line from the camera. Each mirror turns the rest of it, now and one
frame ago; the difference gives the motion of what is seen in it. That is exact for flat mirrors.

    turn | previous turn (unit quaternions)
    the last surface's position, the length so far | its displacement, the curvature so far
    the virtual point's displacement, the turns' sign | the side branch: weight, total importance
    origin of the side branch, its medium and flags | its direction, the length at which it branches off
"""

from denoise.compiler import Static, Struct, func, inline, ti
from denoise.packing import as_float, as_word, record_of, uvec4, vec3, vec4, xyz
from tracer.paths import state
from tracer.vectors import cross, dot, mean, signed

RECORDS = 8
_TURN, _OLD_TURN, _PLACE, _MOVED, _IMAGE, _WEIGHT, _START, _COURSE = range(
    0, state.NEXT * RECORDS, state.NEXT
)


@ti.dataclass
class Unfolding(Struct):
    turn: vec4
    previous_turn: vec4
    sign: ti.f32  # a reflection is minus a half turn about the normal
    position: vec3
    moved: vec3  # from `position` to where that point was a frame ago
    length: ti.f32  # to the virtual point
    displacement: vec3  # of the virtual point
    curvature: ti.f32


@ti.dataclass
class Side(Struct):
    """One of the branches that the way did not take, weighted to stand for all of them."""

    origin: vec3
    direction: vec3
    weight: vec3
    flags: ti.i32
    length: ti.f32  # of the way, where it branches off
    medium: ti.i32


def address_of(path: ti.i32) -> ti.i32:
    return state.address_of(state.slot_of(path), RECORDS)


@func
def _turned(turn: vec4, vector: vec3) -> vec3:
    twice = 2.0 * cross(turn.xyz, vector)
    return vector + twice * turn[3] + cross(turn.xyz, twice)


@func
def unfolded(way: Static, direction: vec3) -> vec3:
    """A direction at the last surface, as it appears from the camera."""
    return _turned(way.turn, direction) * way.sign


@func
def begin(position: vec3, moved: vec3, distance: ti.f32) -> Unfolding:
    still = vec4(0.0, 0.0, 0.0, 1.0)
    return Unfolding(still, still, 1.0, position, moved, distance, moved, 0.0)


@func
def extend(way: Static, position: vec3, moved: vec3, distance: ti.f32) -> None:
    """Goes on to the next surface. A curved mirror shows it nearer, and moving less."""
    nearer = 1.0 / (1.0 + 2.0 * way.curvature * distance)
    step = position - way.position
    change = _turned(way.previous_turn, step + (moved - way.moved)) - _turned(way.turn, step)
    way.displacement += change * (way.sign * nearer)
    way.position, way.moved = position, moved
    way.length += distance * nearer


@func
def _times(turn: vec4, axis: vec3) -> vec4:
    return vec4(axis * turn[3] + cross(turn.xyz, axis), -dot(turn.xyz, axis))


@func
def reflect(way: Static, normal: vec3, previous_normal: vec3) -> None:
    way.turn, way.previous_turn = _times(way.turn, normal), _times(way.previous_turn, previous_normal)
    way.sign = -way.sign


@func
def load(chains: Static, at: ti.i32) -> Unfolding:
    turn, previous = chains[at + _TURN], chains[at + _OLD_TURN]
    place, moved, image = chains[at + _PLACE], chains[at + _MOVED], chains[at + _IMAGE]
    return Unfolding(
        vec4(xyz(turn), as_float(turn[3])), vec4(xyz(previous), as_float(previous[3])), as_float(image[3]),
        xyz(place), xyz(moved), as_float(place[3]), xyz(image), as_float(moved[3]),
    )  # fmt: skip


@func
def store(chains: Static, at: ti.i32, way: Static) -> None:
    chains[at + _TURN] = record_of(way.turn.xyz, as_word(way.turn[3]))
    chains[at + _OLD_TURN] = record_of(way.previous_turn.xyz, as_word(way.previous_turn[3]))
    chains[at + _PLACE] = record_of(way.position, as_word(way.length))
    chains[at + _MOVED] = record_of(way.moved, as_word(way.curvature))
    chains[at + _IMAGE] = record_of(way.displacement, as_word(way.sign))


@func
def offer_side(chains: Static, at: ti.i32, path: Static, side: Static, random: ti.f32) -> None:
    """Keeps one of the branches offered, each with a chance in proportion to its weight."""
    kept = uvec4(0)
    importance = mean(side.weight)
    if importance > 0.0:
        if path.flags & state.HAS_SIDE:
            kept = chains[at + _WEIGHT]
        color = xyz(kept)
        total = as_float(kept[3]) + importance
        if random * total <= importance:
            color = side.weight / importance
            chains[at + _START] = record_of(side.origin, ti.u32(side.flags | side.medium << 8))
            chains[at + _COURSE] = record_of(side.direction, as_word(side.length))
        chains[at + _WEIGHT] = record_of(color, as_word(total))
        path.flags |= state.HAS_SIDE


@inline
def side_importance(chains: Static, at: ti.i32) -> ti.f32:
    return as_float(chains[at + _WEIGHT][3])


@func
def load_side(chains: Static, at: ti.i32) -> Side:
    """Its `length` counts from the guide surface, so it is negative."""
    start, course, weight = chains[at + _START], chains[at + _COURSE], chains[at + _WEIGHT]
    length = as_float(course[3]) - as_float(chains[at + _PLACE][3])
    flags, medium = signed(start[3] & 0xFF), signed(start[3] >> 8)
    return Side(xyz(start), xyz(course), xyz(weight) * as_float(weight[3]), flags, length, medium)
