"""A tree over point lights, spots and emissive triangles (after Conty Estevez and Kulla 2018).

A sample walks down it, choosing each child by a bound on the light that it could give. The tree is
refitted whenever a light moves or changes, and remembers nothing. A node is three records for each child:

    centre       | summed intensity
    half extents | the child's address, or ~ its place among the leaves
    the box of its lights' directions, as centre and half extent in 16 bits each | first place of the
        second child, and in the top byte the cosine of its widest cone
"""

import numpy as np

from denoise import device
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.device import Records
from denoise.packing import as_float, as_word, record_of, uvec4, vec3, xyz
from tracer.bvh import boxes as box_array
from tracer.bvh.build import Topology
from tracer.vectors import BELOW_ONE, TINY, dot, pack_pair, root, saturate, signed

BOXES = 3
"""For each light."""

_CHILD = 3
_CONE_SHIFT = 24
_CUT = 2.0**-6  # covers what `pack_pair` and reading its upper half add to a direction's centre
_NORMAL = 1e-18  # a centre of 0 would be read as a subnormal number, which processors are slow to multiply


class LightTree:
    def __init__(self, topology: Topology) -> None:
        self._count, self._lights = len(topology.runs), len(topology.order)
        self._table = device.upload(topology.table(0, 2 * _CHILD, ~np.arange(self._lights + 1)))
        self.nodes = device.array(ti.math.uvec4, 2 * _CHILD * self._count)

    def fit(self, boxes: DeviceArray) -> None:
        """`boxes` holds each light's place and intensity, in the tree's order, then each one's directions,
        then the cosine of its cone as a point."""
        box_array.summarize(boxes, BOXES * self._lights)
        _fit(self._table, 2 * self._count, boxes, self._lights, self.nodes)


@kernel
def _fit(table: Records, count: ti.i32, boxes: Records, lights: ti.i32, nodes: Records) -> None:
    for child in range(count):
        entry = table[child]
        aim = uvec4(0)
        for kind in range(BOXES):
            first, end = signed(entry[0]) + kind * lights, signed(entry[1]) + kind * lights
            box = box_array.union(boxes, BOXES * lights, first, end)
            center = 0.5 * (box.low + box.high)
            half = ti.max(0.5 * (box.high - box.low), 0.0)
            if kind == 0:
                nodes[_CHILD * child] = record_of(center, as_word(box.weight))
                nodes[_CHILD * child + 1] = record_of(half, entry[2])
            elif kind == 1:
                for k in ti.static(range(3)):
                    aim[k] = pack_pair(center[k] + _NORMAL, half[k] + _CUT * abs(center[k]))
            else:
                aim[3] = entry[3] | ti.u32(saturate(box.low[0]) * 255.0) << _CONE_SHIFT
        nodes[_CHILD * child + 2] = aim


@func
def _importance(middle: uvec4, extent: uvec4, aim: uvec4, position: vec3, normal: vec3) -> ti.f32:
    """Intensity over distance squared, times bounds on the cosines at both ends. 0 only if no light comes."""
    offset = xyz(middle) - position
    half = xyz(extent)
    nearness = ti.rsqrt(ti.max(dot(offset, offset), dot(half, half), 1e-20))
    receiving = saturate((dot(normal, offset) + dot(abs(normal), half)) * nearness)
    emitting = dot(abs(xyz(aim)), half) - dot(xyz(aim), offset) + dot(xyz(aim << 16), abs(offset) + half)
    if aim[3] >> _CONE_SHIFT:  # spots only
        closest = ti.max(root(dot(offset, offset)) - root(dot(half, half)), 0.0)
        emitting *= ti.select(emitting >= ti.f32(aim[3] >> _CONE_SHIFT) * (1.0 / 256.0) * closest, 1.0, 0.0)
    cosines = ti.select(dot(normal, normal) > 0.0, receiving, 1.0) * saturate(emitting * nearness)
    return as_float(middle[3]) * cosines * nearness * nearness


@func
def descend(
    nodes: Static, position: vec3, normal: vec3, random: ti.f32, target: ti.i32
) -> tuple[ti.i32, ti.f32]:
    """A light's place and its chance: chosen by `random`, or the one at `target` if that is not negative."""
    link, chance = 0, 1.0
    while (link >= 0) & (chance > 0.0):
        left, right, aim = nodes[link + 1], nodes[link + _CHILD + 1], nodes[link + 2]
        first = _importance(nodes[link], left, aim, position, normal)
        second = _importance(nodes[link + _CHILD], right, nodes[link + _CHILD + 2], position, normal)
        scale = 1.0 / ti.max(first + second, TINY)
        goes_left = ti.select(
            target < 0,
            (random < first * scale) | (second == 0.0),
            target < signed(aim[3] & ((1 << _CONE_SHIFT) - 1)),
        )
        share = ti.select(goes_left, first, second) * scale
        random = ti.min((random - ti.select(goes_left, 0.0, first * scale)) / ti.max(share, TINY), BELOW_ONE)
        link = signed(ti.select(goes_left, left[3], right[3]))
        chance *= share
    return ~link, chance
