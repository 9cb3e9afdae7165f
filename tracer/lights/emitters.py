"""The lights that have a place: point lights, spots and emissive triangles, in world space.

Each is four records:

    triangle  first vertex | TRIANGLE      lamp  position  | LAMP
              first edge   | its index           direction | 1 / range
              second edge  | its facing          scale and offset of the spot's fade, -, -
              radiance     | whether textured    intensity | -

The facing is the sign of its front along the edges' cross product, or 0 if it emits from both sides.
`places` finds a hit triangle among them: an offset for each instance, one for each triangle, and for
their sum the place.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import Static, func, inline, kernel, ti
from denoise.device import Records
from denoise.errors import UsageError
from denoise.packing import as_float, as_word, record_of, vec2, vec3, xyz
from scenes import Material
from tracer.bvh import boxes as box_array
from tracer.bvh.boxes import Box
from tracer.bvh.build import build
from tracer.geometry import records
from tracer.geometry.world import World
from tracer.lights.tree import BOXES, LightTree
from tracer.shading import materials
from tracer.shading.materials import Assets, Materials
from tracer.vectors import TINY, cross, dot, mean, signed

RECORDS = 4
TRIANGLE, LAMP = 0, 1

_MOST = 8_000_000
_DEEPEST = 30


class Emitters:
    """The triangles of `glowing` materials, and `lamps`, whose records are (n, 4, 4)."""

    def __init__(
        self, world: World, table: Materials, glowing: Collection[Material], lamps: NDArray[Any]
    ) -> None:
        self._world, self._materials = world, table
        brightness = np.array([_texture_mean(m) if m in glowing else 0 for m in table.materials], np.float32)
        brightness = brightness[world.triangle_materials & ((1 << records.TRAITS_SHIFT) - 1)]
        instance, triangle, offsets = _list_triangles(world, brightness > 0)
        self.triangles = len(triangle)
        self.count = len(triangle) + len(lamps)
        # For each light: its instance, or -1 for a lamp; its triangle or lamp; the mean of its texture.
        sources = np.full((self.count, 4), -1, np.int32)
        sources[: self.triangles, 0] = instance
        sources[:, 1] = np.append(triangle, np.arange(len(lamps)))
        sources[: self.triangles, 2] = brightness[triangle].view(np.int32)
        self._sources, self._lamps = device.upload(sources), device.upload(lamps.reshape(-1, 4))
        self.records = device.array(ti.math.uvec4, max(RECORDS * self.count, 1))
        self._boxes = box_array.allocate(BOXES * self.count)
        self._place()
        topology = build(self._boxes, np.array([self.count]), 1, _DEEPEST)
        device.write(self._sources, 0, sources[topology.order])
        self.places = device.upload(np.append(offsets, np.argsort(topology.order)).astype(np.int32))
        self.tree = LightTree(topology)
        self.refit(None)

    def refit(self, lamps: NDArray[Any] | None) -> None:
        """Follows the geometry and the materials, and new `lamps` if given."""
        if lamps is not None:
            device.write(self._lamps, 0, lamps.reshape(-1, 4))
        self._place()
        self.tree.fit(self._boxes)

    def _place(self) -> None:
        assets = self._world.assets(self._materials)
        _place(self._sources, self.count, self._lamps, assets, self.records, self._boxes)


def _texture_mean(material: Material) -> float:
    """A rough figure is enough: it only steers sampling."""
    if material.emission_texture is None:
        return 1.0
    pixels = material.emission_texture.image.pixels
    step = max(pixels.shape[:2]) // 128 + 1
    return max(float(np.mean((pixels[::step, ::step, :3] / 255) ** 2.2)), 0.01)


def _list_triangles(
    world: World, glows: NDArray[np.bool_]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The instance and index of every emissive triangle, and the offsets that `place_of` adds up."""
    if not glows.any():
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0, int)
    layout = world.layout
    starts = world.tree_starts[world.first_shared :][: len(layout.shared) + 1]  # of shared trees, and the end
    instanced = slice(starts[0], starts[-1])
    in_world = glows.copy()
    in_world[instanced] = False
    before = np.concatenate([[0], np.cumsum(glows)])
    ranks = np.cumsum(in_world) - 1  # of each triangle, among the emissive ones of its instance
    ranks[instanced] = before[instanced] - np.repeat(before[starts[:-1]], np.diff(starts))
    shape = layout.instances[:, 1]
    counts = np.append(in_world.sum(), np.diff(before[starts])[shape])
    if counts.sum() > _MOST:
        raise UsageError(
            f"The scene has {counts.sum():,} emissive triangles; the limit is {_MOST:,}. Simplify them."
        )
    first = np.cumsum(counts) - counts
    instance = np.repeat(np.arange(len(counts)), counts)
    shared = np.arange(counts[0], len(instance)) + np.repeat(before[starts[shape]] - first[1:], counts[1:])
    triangle = np.append(np.flatnonzero(in_world), np.flatnonzero(glows)[shared])
    header = 1 + len(counts)
    return instance, triangle, np.concatenate([[header], first + header + len(glows), ranks])


@inline
def place_of(places: Static, instance: ti.i32, triangle: ti.i32) -> ti.i32:
    return signed(places[signed(places[1 + instance] + places[signed(places[0]) + triangle])])


@func
def _triangle(assets: Assets, source: Static, lights: Static, at: ti.i32) -> tuple[Box, Box]:
    triangle = assets.triangles[signed(source[1])]
    instance = signed(source[0])
    a, b, c = records.corners(assets.vertices, triangle)
    linear, translation = records.affine(assets.instances, instance, records.WORLD_FROM_OBJECT)
    a, edge_b, edge_c = linear @ a + translation, linear @ (b - a), linear @ (c - a)
    facing = as_float(records.identity_of(assets.instances, instance)[records.SIGN])
    spanned = cross(edge_b, edge_c) * facing
    area = 0.5 * ti.sqrt(dot(spanned, spanned))
    aim = Box(spanned * (0.5 / ti.max(area, TINY)), spanned * (0.5 / ti.max(area, TINY)), 0.0)
    if records.traits_of(triangle) & records.SINGLE_SIDED == 0:
        facing = 0.0
        aim = Box(-abs(aim.low), abs(aim.low), 0.0)
    look = materials.look_at(assets, triangle, vec2(0.0), 0)
    textured = look.bound & materials.EMISSION | look.options & (materials.MASK | materials.BLEND)
    lights[at], lights[at + 1] = record_of(a, ti.u32(TRIANGLE)), record_of(edge_b, source[1])
    lights[at + 2], lights[at + 3] = record_of(edge_c, as_word(facing)), record_of(look.emission, textured)
    intensity = mean(look.emission) * as_float(source[2]) * area
    return Box(a + ti.min(edge_b, edge_c, 0.0), a + ti.max(edge_b, edge_c, 0.0), intensity), aim


@kernel
def _place(
    sources: Records, count: ti.i32, lamps: Records, assets: Assets, lights: Records, boxes: Records
) -> None:
    for light in range(count):
        source = sources[light]
        at = RECORDS * light
        cone = 0.0
        place = box_array.empty()
        aim = Box(vec3(-1.0), vec3(1.0), 0.0)
        if signed(source[0]) >= 0:
            place, aim = _triangle(assets, source, lights, at)
        else:
            lamp = RECORDS * signed(source[1])
            for k in range(RECORDS):
                lights[at + k] = lamps[lamp + k]
            place = Box(xyz(lamps[lamp]), xyz(lamps[lamp]), mean(xyz(lamps[lamp + 3])))
            if as_float(lamps[lamp + 2][0]) > 0.0:  # a spot, which fades to nothing at the edge of its cone
                aim = Box(xyz(lamps[lamp + 1]), xyz(lamps[lamp + 1]), 0.0)
                cone = -as_float(lamps[lamp + 2][1]) / as_float(lamps[lamp + 2][0])
        box_array.store(boxes, light, place)
        box_array.store(boxes, count + light, aim)
        box_array.store(boxes, 2 * count + light, Box(vec3(cone), vec3(cone), 0.0))
