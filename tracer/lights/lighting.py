"""All of a scene's lights on the device, following its poses and edits.

A point takes up to two light samples. The first is of the sun: the strongest directional light, or else
the sun of the environment. The second is of one of the rest, chosen evenly among the kinds there are.
`summary` is what kernels need to know of this:

    the chances of the tree, of the environment and of the other directional lights | the kind of sun
    the scale of lamps and emitters | the number of directional lights, -, -
    for each directional light, strongest first: the direction towards it | -, and its irradiance | -
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import Static, ti
from denoise.device import Records, Words
from scenes import Environment, Light, Material, Pose, Scene
from tracer.geometry.world import World
from tracer.lights import emitters, openings
from tracer.lights.sky import SUN, Sky
from tracer.shading.materials import Materials

NO_SUN, DIRECTIONAL_SUN, SKY_SUN = range(3)
ONLY_SKY, SURFACES = 1, 2
DIRECTIONALS = 2  # the record of `summary` at which they begin

_LEAST_FADE = 1e-3  # between a spot's cosines, as KHR_lights_punctual says


class Lights(NamedTuple):
    """What a kernel needs to sample lights."""

    summary: Records
    emitters: Records
    places: Words
    tree: Records
    sky: Words
    openings: Words
    placed: Static  # whether there may be lights in the tree
    patterned: Static  # whether their emission may be textured or cut out
    has_sky: Static


class Lighting:
    def __init__(self, scene: Scene, pose: Pose, world: World, materials: Materials) -> None:
        self._world, self._materials = world, materials
        carriers = [node for node in scene.nodes if node.light]
        self._nodes = np.array([node.index for node in carriers], np.intp)
        self._lights = [node.light for node in carriers if node.light]
        self._directional = np.array([light.kind == "directional" for light in self._lights], bool)
        self._revisions = [-1] * len(carriers)
        self._records = np.zeros((len(carriers), emitters.RECORDS, 4), np.float32)
        self._summary = device.array(ti.math.uvec4, DIRECTIONALS + 2 * len(carriers))
        self._placements: NDArray[np.float64] | None = None
        self._glowing: set[Material] | None = None
        self.sky = Sky(None)
        self._sun_apart = False
        self._scale = math.nan
        self._forget_openings()
        self.update(pose, scene.environment, 1.0, moved=True, edited=True)

    def bundle(self, general: bool) -> Lights:
        """A `general` one asks for kernels that can handle any lights."""
        return Lights(
            summary=self._summary,
            emitters=self._emitters.records,
            places=self._emitters.places,
            tree=self._emitters.tree.nodes,
            sky=self.sky.words,
            openings=self.openings,
            placed=general or self._emitters.count > 0,
            patterned=general or self._patterned,
            has_sky=general or self.sky.environment is not None,
        )

    @property
    def can_be_hit(self) -> int:
        """What light a ray may find by itself: 0, ONLY_SKY or SURFACES."""
        if self._emitters.triangles:
            return SURFACES
        return ONLY_SKY if self.sky.environment else 0

    def update(
        self, pose: Pose, environment: Environment | None, scale: float, moved: bool, edited: bool
    ) -> bool:
        """Tells whether any light changed. `moved` is of geometry, `edited` of lights and materials."""
        posed = pose.world_from_node is not self._placements
        self._placements = pose.world_from_node
        before = self._records.copy() if posed or edited else self._records
        reshaped = edited and self._take_edits()
        if posed:
            placements = pose.world_from_node[self._nodes]
            self._records[:, 0, :3] = placements[:, :3, 3]
            axes = placements[:, :3, 2]
            self._records[:, 1, :3] = -axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-30)
        changed = before is not self._records and not np.array_equal(before, self._records)
        if reshaped:
            lamps = self._records[~self._directional]
            self._emitters = emitters.Emitters(self._world, self._materials, self._glowing or (), lamps)
        elif changed or ((moved or edited) and self._emitters.triangles):
            self._emitters.refit(self._records[~self._directional] if changed else None)
        self.sky_is_changing = self._update_sky(environment)
        changed |= self.sky_is_changing | reshaped | (scale != self._scale)
        if changed:
            self._scale = scale
            device.write(self._summary, 0, self._summarize())
        return changed

    def _take_edits(self) -> bool:
        """Tells whether the set of emitters has grown or changed. One that goes dark stays in it."""
        reshaped = False
        for k, light in enumerate(self._lights):
            if light.revision != self._revisions[k]:
                self._revisions[k] = light.revision
                reshaped |= self._directional[k] != (light.kind == "directional")
                self._directional[k] = light.kind == "directional"
                _describe(light, self._records[k])
        glowing = {material for material in self._materials.materials if any(material.emission)}
        self._patterned = any(m.emission_texture or m.alpha_mode != "opaque" for m in glowing)
        if self._glowing is None or not glowing <= self._glowing:
            self._glowing = glowing | (self._glowing or set())
            reshaped = True
        return bool(reshaped)

    def _update_sky(self, environment: Environment | None) -> bool:
        old = self.sky.environment
        sun_apart = not self._directional.any()
        keeps_openings = sun_apart == self._sun_apart
        if environment is old and keeps_openings:
            return False
        if environment and old and _same_radiance(environment, old):
            self.sky.adjust(environment)
            keeps_openings &= environment.rotation == old.rotation
        else:
            self.sky = Sky(environment)
            keeps_openings = False
        if not keeps_openings:
            self._sun_apart = sun_apart
            self._forget_openings()
        return True

    def _forget_openings(self) -> None:
        self.bin_powers = self.sky.powers * np.array([True] * SUN + [not self._sun_apart])
        """Of the bins that the second light sample chooses from."""
        self.blind_chances = openings.facing_weights(self.sky) * self.bin_powers
        self.openings = openings.table(self.blind_chances)
        self.surveyed_with = 0
        """The rays that `openings` was found with."""

    def _summarize(self) -> NDArray[np.float32]:
        distant = self._records[self._directional][:, [1, 3]] * np.array([-1, 1], np.float32)[:, None]
        distant = distant[np.argsort(-distant[:, 1, :3].sum(axis=1), kind="stable")]
        powers = self.sky.powers * (self.sky.environment.strength if self.sky.environment else 0)
        sun = DIRECTIONAL_SUN if len(distant) else SKY_SUN if powers[SUN] else NO_SUN
        rest_of_sky = powers[:SUN] if sun == SKY_SUN else powers
        kinds = np.array([self._emitters.count > 0, rest_of_sky.sum() > 0, len(distant) > 1])
        header = np.zeros((DIRECTIONALS, 4), np.float32)
        header[0, :3] = kinds / max(kinds.sum(), 1)
        header[1, 0] = self._scale
        header.view(np.int32)[0, 3] = sun
        header.view(np.int32)[1, 1] = len(distant)
        return np.concatenate([header, distant.reshape(-1, 4)])


def _same_radiance(a: Environment, b: Environment) -> bool:
    return a.radiance is b.radiance or np.array_equal(a.radiance, b.radiance)


def _describe(light: Light, records: NDArray[np.float32]) -> None:
    """Fills in all but the position and direction of a lamp's records."""
    scale, offset = 0.0, 1.0
    if light.kind == "spot":
        scale = 1 / max(math.cos(light.inner_angle) - math.cos(light.outer_angle), _LEAST_FADE)
        offset = -math.cos(light.outer_angle) * scale
    records.view(np.int32)[0, 3] = emitters.LAMP
    records[1, 3] = 1 / light.range
    records[2, :2] = scale, offset
    records[3, :3] = np.multiply(light.color, light.intensity)
