"""The path tracer: runs the stages over an image, a wave of pixels at a time, and fills a frame.

    launch → for each sample: (traverse → shade)* → resolve

The number of rounds is fixed by the settings and the scene, so the host never waits for the device.
"""

from denoise import device
from denoise.compiler import DeviceArray, ti
from denoise.frame import Frame, strata
from tracer.bvh.traverse import Traversal
from tracer.paths import camera, chain, gradient, state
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
_SHADING_THREADS = 1 << 17  # each takes several paths, so a stage with none left is quickly over
# Rays for the survey of the environment. A processor gives it the time of about two frames.
_SURVEY_PER_PIXEL, _SMALLEST_SURVEY, _LARGEST_SURVEY = 12, 100_000, 32_000_000
_CPU_WAVE = 1 << 15  # its state stays in the cache


class Integrator:
    """For images of one size."""

    def __init__(self, stage: Stage, size: tuple[int, int]) -> None:
        self._stage, self._size, self._on_cpu = stage, size, device.start() == "cpu"
        self.views = device.array(ti.math.uvec4, camera.RECORDS)
        self._on_processor = self._on_cpu or device.running().kind == "software"
        self._general = self._on_processor or not SPECIALISE
        self._has_traced = False
        self._shape: tuple[int, ...] = ()
        self._wave: waves.Wave | None = None
        nothing = device.array(ti.math.uvec4, 1)
        self._memory = self._no_memory = gradient.Memory(nothing, nothing, device.array(ti.math.vec4, (1, 1)))
        self._remembered: tuple[Exposure, object] | None = None

    def trace(self, frame: Frame, settings: TraceSettings, footprint: float) -> None:
        """Through the cameras in `views`. Textures are filtered over `footprint` pixels."""
        scene, samples = self._stage, max(int(settings.spp), 1)
        specular = settings.specular_bounces * scene.materials.has_smooth
        links, pixel_slots = min(specular, _LONGEST_CHAIN), camera.slots_of(self._size)
        features = scene.materials.layered, scene.materials.has_smooth, scene.materials.textured
        plan = Plan(
            self.views, *self._size, pixel_slots, settings.spp < 1, samples, settings.seed, settings.bounces,
            specular, links, settings.roulette, scene.lighting.can_be_hit, scene.world.moves,
            *(self._general or has for has in features),
        )  # fmt: skip
        color = frame.index & 1 if plan.checkered else EVERY_PIXEL
        exposure = Exposure(
            frame.index * samples % 2**32, color, footprint, state.CULL | state.WHOLE * bool(links)
        )

        remembers, memory, replayed = frame.gradient_samples is not None, self._no_memory, None
        replay_slots = camera.slots_of(strata(self._size)[::-1])
        if remembers:
            previous = self._memory.samples
            memory = self._swapped_memory(frame.gradient_samples)
            if frame.scene_changed and not frame.cut and frame.gradient_samples is previous:
                replayed = self._remembered
            self._remembered = exposure, scene.generation
            if frame.scene_changed and not replayed:
                memory.samples.fill(0)
        slots = pixel_slots + replay_slots * (self._memory is not self._no_memory)
        empty = self._wave_for(slots, chain.RECORDS * bool(links), state.RESUMED_RECORDS * (samples > 1))
        self._survey(empty)
        total, traversal = (
            pixel_slots + replay_slots * bool(replayed),
            Traversal(scene, self._on_processor, scene.world.root),
        )
        for first in range(0, total, waves.capacity_of(empty)):
            wave = empty._replace(first=first, count=min(waves.capacity_of(empty), total - first))
            launch(plan, exposure, remembers, wave)
            if replayed and first + wave.count > pixel_slots:
                follows = plan.moves and replayed[1] is scene.generation
                gradient.replay(plan, replayed[0], scene.assets, follows, memory.old, wave)
            for sample in range(samples):
                self._trace_sample(plan, traversal, sample, wave, memory.kept, frame)
                resolve(plan, sample, wave, memory, frame.planes)

    def _trace_sample(
        self, plan: Plan, traversal: Traversal, sample: int, wave: waves.Wave, kept: DeviceArray, frame: Frame
    ) -> None:
        assets, lights = self._stage.assets, self._stage.lighting.bundle(self._general)
        threads = min(waves.capacity_of(wave), _SHADING_THREADS)
        for stage in range(stages_of(plan)):
            if stage or not sample:  # further samples start at the guide surface
                traversal(stage, wave)
            if plan.can_be_hit or stage + 1 < stages_of(plan):
                shade(plan, assets, lights, stage, sample, threads, wave, kept, frame.planes)

    def _survey(self, wave: waves.Wave) -> None:
        """When the environment or the still geometry is new, or the image has grown a lot."""
        scene, rays = self._stage, min(_SURVEY_PER_PIXEL * self._size[0] * self._size[1], _LARGEST_SURVEY)
        lighting, root = scene.lighting, scene.world.still_root
        if (
            lighting.sky_is_changing and self._has_traced
        ):  # a sky that is being turned would stall every frame
            return
        self._has_traced = True
        if (
            rays > max(_SMALLEST_SURVEY, 4 * lighting.surveyed_with)
            and root is not None
            and lighting.bin_powers.any()
        ):
            rays = rays if self._on_processor else _LARGEST_SURVEY
            lighting.openings = survey(scene, Traversal(scene, self._on_processor, root), wave, rays)
            lighting.surveyed_with = rays

    def _swapped_memory(self, samples: DeviceArray) -> gradient.Memory:
        kept, old, _ = self._memory
        if self._memory is self._no_memory:
            kept, old = (
                device.array(ti.math.uvec4, 2 * samples.shape[0] * samples.shape[1]) for _ in range(2)
            )
        self._memory = gradient.Memory(old, kept, samples)
        return self._memory

    def _wave_for(self, slots: int, *records: int) -> waves.Wave:
        """Waves are of equal size, so the last is not left with a few pixels."""
        if self._wave is None or self._shape != (slots, *records):
            count = -(-slots // (_CPU_WAVE if self._on_cpu else _GPU_WAVE))
            self._shape, self._wave = (slots, *records), None  # the old one goes first
            self._wave = waves.allocate(waves.GRAIN * -(-slots // (waves.GRAIN * count)), *records)
        return self._wave
