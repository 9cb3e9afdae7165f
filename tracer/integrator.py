"""The path tracer: runs the stages over an image, a wave of pixels at a time, and fills a frame.

    launch → for each sample: (traverse → shade)* → resolve

The number of rounds is fixed by the settings and the scene, so the host never waits for the device.
"""

import math

from denoise import device
from denoise.compiler import DeviceArray, ti
from denoise.frame import Frame
from tracer.bvh.traverse import Traversal
from tracer.paths import camera, chain, gradient, state, tiles
from tracer.paths import wave as waves
from tracer.paths.launch import launch
from tracer.paths.plan import EVERY_PIXEL, Exposure, Plan, stages_of
from tracer.paths.resolve import resolve
from tracer.paths.shade import shade
from tracer.settings import TraceSettings
from tracer.stage import Stage
from tracer.survey import survey

SPECIALISE = True
"""Whether a GPU gets shading code for just the features of each scene: faster, but compiled for each."""

_LONGEST_CHAIN = 4  # mirror and glass surfaces before the guide surface
_GPU_WAVE = 2_400_000  # slots: 1080p and its replays
_CPU_WAVE = 1 << 17
_SOFTWARE_WAVE = 10 * waves.GRAIN  # such drivers end a thread that loops for too long
# Rays for the survey of the environment. A processor gives it the time of about two frames.
_SURVEY_PER_PIXEL, _SMALLEST_SURVEY, _LARGEST_SURVEY = 12, 100_000, 32_000_000
_SETTLING = 15  # frames that a changed sky stands still before its survey, which would stall a slider


class Integrator:
    """For images of one size. With `layers`, a frame holds that many one below the other, each a sample."""

    def __init__(self, stage: Stage, size: tuple[int, int], layers: int = 1) -> None:
        self._stage, self._size = stage, size
        on_cpu = device.start() == "cpu"
        self._stacked = size[0], size[1] * layers
        self.views = device.array(ti.math.uvec4, camera.RECORDS + layers)
        self._on_processor = on_cpu or device.running().kind == "software"
        self._largest_wave = _GPU_WAVE
        if self._on_processor:
            self._largest_wave = _CPU_WAVE if on_cpu else _SOFTWARE_WAVE
        self._general = self._on_processor or not SPECIALISE
        self._has_traced, self._patience = False, 0
        self._shape: tuple[int, ...] = ()
        self._wave: waves.Wave | None = None
        self._replays = gradient.Replays(size)

    def trace(self, frame: Frame, settings: TraceSettings, footprint: float) -> None:
        """Through the cameras in `views`. Textures are filtered over `footprint` pixels."""
        scene = self._stage
        plan = self._plan(settings)
        color = frame.index & 1 if plan.checkered else EVERY_PIXEL
        options = state.CULL | (state.WHOLE if plan.links else 0)
        exposure = Exposure(frame.index * plan.samples % 2**32, color, footprint, options)
        memory, before, renumbered = self._replays.begin(frame, exposure, scene.generation)
        plan = plan._replace(first_index=exposure.index, replayed_index=(before or exposure).index)
        empty = self._wave_for(plan)
        self._survey(empty)

        traversal = Traversal(scene, scene.world.root)
        total = plan.pixel_slots + (self._replays.slots if before else 0)
        capacity = waves.capacity_of(empty)
        for first in range(0, total, capacity):
            wave = empty._replace(first=first, count=min(capacity, total - first))
            launch(plan, exposure, self._size[1], frame.gradient_samples is not None, wave)
            if before and first + wave.count > plan.pixel_slots:
                gradient.replay(plan, before, scene.assets, plan.moves and not renumbered, memory.old, wave)
            for sample in range(plan.samples):
                self._trace_sample(plan, traversal, sample, wave, memory.kept, frame)
                resolve(plan, sample, wave, memory, frame.planes)

    def _plan(self, settings: TraceSettings) -> Plan:
        scene, materials = self._stage, self._stage.materials
        specular = settings.specular_bounces if materials.has_smooth else 0
        return Plan(
            views=self.views,
            width=self._size[0],
            height=self._stacked[1],
            pixel_slots=tiles.slots_of(self._stacked),
            checkered=settings.spp < 1,
            samples=max(int(settings.spp), 1),
            seed=settings.seed,
            first_index=0,
            replayed_index=0,
            bounces=settings.bounces,
            specular_bounces=specular,
            links=min(specular, _LONGEST_CHAIN),
            roulette=settings.roulette,
            can_be_hit=scene.lighting.can_be_hit,
            moves=scene.world.moves,
            layered=self._general or materials.layered,
            smooth=self._general or materials.has_smooth,
            textured=self._general or materials.textured,
        )

    def _trace_sample(
        self, plan: Plan, traversal: Traversal, sample: int, wave: waves.Wave, kept: DeviceArray, frame: Frame
    ) -> None:
        assets = self._stage.assets
        lights = self._stage.lighting.bundle(self._general)
        for stage in range(stages_of(plan)):
            if stage or not sample:  # further samples start at the guide surface
                traversal(stage, wave)
            if plan.can_be_hit or stage + 1 < stages_of(plan):
                shade(plan, assets, lights, stage, sample, wave, kept, frame.planes)

    def _survey(self, wave: waves.Wave) -> None:
        """When the environment or the still geometry is new, or the image has grown a lot."""
        scene = self._stage
        rays = min(_SURVEY_PER_PIXEL * self._size[0] * self._size[1], _LARGEST_SURVEY)
        lighting, root = scene.lighting, scene.world.still_root
        self._patience = _SETTLING if lighting.sky_is_changing and self._has_traced else self._patience - 1
        self._has_traced = True
        if self._patience > 0:
            return
        due = rays > max(_SMALLEST_SURVEY, 4 * lighting.surveyed_with)
        if due and root is not None and lighting.bin_powers.any():
            rays = rays if self._on_processor else _LARGEST_SURVEY
            lighting.openings = survey(scene, Traversal(scene, root), wave, rays)
            lighting.surveyed_with = rays

    def _wave_for(self, plan: Plan) -> waves.Wave:
        """Waves are of equal size, so the last is not left with a few pixels."""
        slots = plan.pixel_slots + self._replays.slots
        chain_records = chain.RECORDS if plan.links else 0
        resumed_records = state.RESUMED_RECORDS if plan.samples > 1 else 0
        shape = slots, chain_records, resumed_records
        if self._wave is None or self._shape != shape:
            count = math.ceil(slots / self._largest_wave)
            capacity = waves.GRAIN * math.ceil(slots / (waves.GRAIN * count))
            self._shape = shape
            self._wave = None  # the old one goes first
            self._wave = waves.allocate(capacity, chain_records, resumed_records)
        return self._wave
