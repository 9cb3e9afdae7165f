"""Temporal gradients (Schied et al. 2018): some of last frame's paths, traced again in this frame's scene.

One path of each 3×3 stratum is remembered: where it first hit, and the light that it found. A frame later
it starts again from the old camera, towards wherever that point now is, with the same random numbers. So
it finds exactly the same light unless the scene has changed, however the camera moves, and behind mirrors
too. Replays ride along in the frame's own waves, after its pixels.

A stratum's memory is two records: its hit as `state.RAY` has it | diffuse and specular luminance, -, -.
"""

from typing import NamedTuple

from denoise import device
from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records
from denoise.frame import Frame, strata
from denoise.image import Pixels
from denoise.metrics import LUMINANCE
from denoise.packing import as_float, as_word, uvec4, vec2, vec3, vec4
from tracer.geometry.motion import movement_at
from tracer.paths import camera, state, tiles
from tracer.paths import wave as lists
from tracer.paths.launch import begin, chosen_pixel, stratum_of
from tracer.paths.plan import Exposure, Plan
from tracer.paths.wave import Wave
from tracer.shading.materials import Assets
from tracer.shading.surface import patch_at
from tracer.vectors import dot, unit


class Memory(NamedTuple):
    kept: Records  # filled in this frame
    old: Records  # filled in the frame before
    samples: Pixels  # the frame's gradient


class Replays:
    """Keeps the memory of an image's strata from frame to frame."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._strata = strata(size)
        nothing = device.array(uvec4, 1)
        self._unused = self._memory = Memory(nothing, nothing, device.array(vec4, (1, 1)))
        self._exposure: Exposure | None = None
        self._generation = object()
        self.slots = 0
        """That replays take in a wave, once a frame has had a gradient."""

    def begin(
        self, frame: Frame, exposure: Exposure, generation: object
    ) -> tuple[Memory, Exposure | None, bool]:
        """The memory for `frame`; the exposure to replay, if any; and whether triangles were renumbered."""
        if frame.gradient_samples is None:
            return self._unused, None, False
        kept, old, samples = self._memory
        if not self.slots:
            kept, old = (device.array(uvec4, 2 * self._strata[0] * self._strata[1]) for _ in range(2))
            self.slots = tiles.slots_of(self._strata[::-1])
        continues = frame.gradient_samples is samples and not frame.cut
        before = self._exposure
        renumbered = generation is not self._generation
        self._memory = Memory(old, kept, frame.gradient_samples)
        self._exposure = exposure
        self._generation = generation
        if frame.scene_changed and not continues:
            device.clear(frame.gradient_samples)
        replayed = before if frame.scene_changed and continues else None
        return self._memory, replayed, renumbered


@func
def _stratum_of_slot(plan: Plan, slot: ti.i32) -> tuple[ti.i32, ti.i32, ti.i32]:
    """Its column, its row, and its memory's address or -1 beyond the image."""
    columns = stratum_of(plan.width - 1) + 1
    column, row = tiles.pixel_of(slot - plan.pixel_slots, columns, False)
    inside = (column < columns) & (row <= stratum_of(plan.height - 1))
    return column, row, ti.select(inside, 2 * (row * columns + column), -1)


@func
def _address(plan: Plan, x: ti.i32, y: ti.i32) -> ti.i32:
    return 2 * (stratum_of(y) * (stratum_of(plan.width - 1) + 1) + stratum_of(x))


@kernel
def replay(plan: Plan, before: Exposure, assets: Assets, follows: ti.i32, old: Records, wave: Wave) -> None:
    """Begins the replays of a wave. `follows` says that the remembered triangles may have moved."""
    for slot in range(lists.capacity_of(wave)):
        if (slot < wave.count) & (wave.first + slot >= plan.pixel_slots):
            column, row, at = _stratum_of_slot(plan, wave.first + slot)
            x, y = chosen_pixel(plan, before, column, row)
            origin, direction, cone = camera.camera_ray(plan.views, camera.BEFORE, x, y)
            traced = (at >= 0) & (x < plan.width)
            if traced & (follows != 0):
                hit = state.hit_of(old[at], 0.0)
                if hit.triangle >= 0:
                    moved = movement_at(assets, hit, False).displacement
                    if abs(moved).sum() > 0.0:
                        target = patch_at(assets, assets.triangles[hit.triangle], hit).position
                        if camera.is_orthographic(plan.views, camera.BEFORE):
                            origin -= moved - direction * dot(moved, direction)
                        else:
                            direction = unit(target - origin)
            flags = state.REPLAY | ti.select(traced, 0, state.RESTS)
            begin(wave, before, 0, slot, x, y, origin, direction, cone, flags)


@func
def remember_hit(plan: Plan, kept: Static, slot: ti.i32, record: uvec4) -> None:
    x, y = tiles.pixel_of(slot, plan.width, plan.checkered)
    kept[_address(plan, x, y)] = record


@func
def _luminances(diffuse: vec3, specular: vec3) -> vec2:
    weights = vec3(*LUMINANCE)
    return vec2(dot(diffuse, weights), dot(specular, weights))


@func
def settle(plan: Plan, memory: Memory, slot: ti.i32, flags: ti.i32, diffuse: vec3, specular: vec3) -> None:
    """Remembers the light of a chosen path, or sets that of a replay beside what was remembered."""
    light = _luminances(diffuse, specular)
    if flags & state.CHOSEN:
        x, y = tiles.pixel_of(slot, plan.width, plan.checkered)
        memory.kept[_address(plan, x, y) + 1] = uvec4(as_word(light[0]), as_word(light[1]), 0, 0)
    else:
        column, row, at = _stratum_of_slot(plan, slot)
        if at >= 0:
            old = memory.old[at + 1]
            pair = vec4(as_float(old[0]), light[0], as_float(old[1]), light[1])
            memory.samples[row, column] = ti.select(flags & state.RESTS, vec4(0.0), pair)
