"""The path tracer: runs the stages over an image, a wave of pixels at a time, and fills a frame.

    launch → (traverse → arrive → guide)* → for each sample: (scatter → traverse → arrive)* → resolve

The number of rounds is fixed by the settings and the scene, so the host never waits for the device.
"""

from denoise import device
from denoise.compiler import ti
from denoise.frame import Frame
from tracer.bvh.traverse import QUOTA, traverse
from tracer.paths import camera, chain, queues, state
from tracer.paths.arrive import arrive
from tracer.paths.guide import guide
from tracer.paths.launch import EVERY_PIXEL, FIRST_STAGE, launch
from tracer.paths.resolve import resolve
from tracer.paths.scatter import scatter
from tracer.settings import TraceSettings
from tracer.stage import Stage

_LONGEST_CHAIN = 4  # mirror and glass surfaces before the guide surface
_GPU_WAVE = 1 << 21  # pixels: 1080p in one wave
_CPU_WAVE = 1 << 15  # its state stays in the cache
_GPU_THREADS = 1 << 18  # about as many as the largest devices hold at once
_ROUNDS, _COHERENT_ROUNDS = 4, 1 << 20


class Integrator:
    def __init__(self, stage: Stage, size: tuple[int, int]) -> None:
        self._stage, self._slots = stage, camera.TILE * camera.tiles_of(size)
        largest = _GPU_WAVE if stage.variant.lockstep else _CPU_WAVE
        waves = -(-self._slots // largest)
        self._wave = camera.TILE * -(-self._slots // (camera.TILE * waves))
        self._paths = device.array(ti.math.uvec4, 2 * state.PAIRS * self._wave)
        self._chains = device.array(ti.math.uvec4, 1)
        self._queues = queues.allocate(self._wave)
        self.views = device.array(ti.math.uvec4, camera.RECORDS)

    def trace(self, frame: Frame, settings: TraceSettings, footprint: float) -> None:
        """Through the cameras in `views`. Textures are filtered over `footprint` pixels."""
        specular = settings.specular_bounces * self._stage.materials.has_smooth
        if specular and self._chains.shape[0] == 1:
            self._chains = device.array(ti.math.uvec4, 2 * chain.PAIRS * self._wave)
        samples = max(int(settings.spp), 1)
        color = frame.index & 1 if settings.spp < 1 else EVERY_PIXEL
        index, links = frame.index * samples % 2**32, min(specular, _LONGEST_CHAIN)
        for first in range(0, self._slots, self._wave):
            count = min(self._wave, self._slots - first)
            options = state.CULL | state.WHOLE * bool(links)
            launch(
                self.views,
                first,
                count,
                frame.size[0],
                color,
                index,
                footprint,
                options,
                self._queues,
                self._paths,
            )
            self._find_guides(frame, settings, first, count, links)
            for sample in range(samples):
                self._trace_paths(settings, count, FIRST_STAGE + links + 1, sample, specular)
                resolve(first, count, color, sample, self._queues, self._paths, frame.planes)

    def _find_guides(self, frame: Frame, settings: TraceSettings, first: int, count: int, links: int) -> None:
        world = self._stage.world
        for link in range(links + 1):
            stage = FIRST_STAGE + link
            self._traverse(stage, count, _COHERENT_ROUNDS)
            self._arrive(stage, state.GUIDE, link < links, settings)
            guide(
                *(world.triangles, world.vertices, world.instances, self._stage.materials.energy.values),
                *(self.views, stage, links - link, first, world.moves, settings.seed),
                *(self._queues, self._paths, self._chains, frame.planes),
            )

    def _trace_paths(
        self, settings: TraceSettings, count: int, stage: int, sample: int, specular: int
    ) -> None:
        scene, source = self._stage, queues.START
        can_be_hit, end = scene.lighting.can_be_hit, stage + settings.bounces + specular
        for stage in range(stage, end):
            scatter(
                *(*scene.assets, *scene.lighting.arrays, scene.materials.energy.values),
                *(
                    source,
                    stage,
                    sample,
                    settings.seed,
                    settings.bounces,
                    specular,
                    settings.roulette,
                    can_be_hit,
                ),
                *(self._queues, self._paths, self._chains),
            )
            self._traverse(stage, 3 * count, _ROUNDS)
            if can_be_hit or stage + 1 < end:
                self._arrive(stage, state.PATH, False, settings)
            source = stage

    def _traverse(self, stage: int, most_rays: int, rounds: int) -> None:
        scene, threads = self._stage, -(-most_rays // QUOTA)
        if scene.variant.lockstep:
            threads = max(threads, min(most_rays, _GPU_THREADS))
        else:
            rounds = _COHERENT_ROUNDS
        world = scene.world
        traverse(
            world.bvh,
            world.instances,
            *scene.assets,
            world.root,
            stage,
            threads,
            rounds,
            scene.variant,
            self._queues,
            self._paths,
        )

    def _arrive(self, stage: int, section: int, whole: bool, settings: TraceSettings) -> None:
        scene = self._stage
        arrive(
            *(*scene.assets, *scene.lighting.arrays, scene.lighting.places, scene.world.instances),
            *(stage, section, whole, settings.bounces, self._queues, self._paths),
        )
