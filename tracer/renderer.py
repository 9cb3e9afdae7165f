"""The frame loop: move the scene, trace it, denoise it."""

import dataclasses
import time as clock
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from denoise import catalog, device
from denoise.errors import UsageError
from denoise.frame import Frame, View, strata
from denoise.image import Image
from denoise.packing import vec4
from scenes import Camera, Pose, Scene
from tracer import sampler
from tracer.display import meter
from tracer.integrator import Integrator
from tracer.paths.camera import set_views
from tracer.reference import References, average
from tracer.settings import TraceSettings, checked_size
from tracer.stage import Change, Stage

CameraChoice = Camera | str | int | None
"""A camera, the name or index of one of the scene's, or None for the scene's own choice."""

_FOOTPRINT = 0.5  # of a pixel: anti-aliasing over time does the rest of the filtering


class Renderer:
    """Renders `scene` frame by frame. `settings` are the fields of `TraceSettings`.

    `size`, `settings`, `camera` and `denoiser` can be assigned, and the scene edited, between frames.
    """

    _pose: Pose | None  # of the last frame
    _unseen: Change  # what references have changed since
    _traced_with: TraceSettings

    def __init__(
        self,
        scene: Scene,
        size: tuple[int, int] = (1280, 720),
        denoiser: Any = catalog.DEFAULT,
        backend: str = "auto",
        camera: CameraChoice = None,
        first_hit: bool = False,
        gradient: bool = False,
        **settings: Any,
    ) -> None:
        if not isinstance(scene, Scene):
            raise UsageError(f"A Renderer needs a Scene, not {scene!r}. Use scenes.load to read one.")
        self.settings = TraceSettings(**settings)
        self.size, self.camera = size, camera
        self.backend = device.start(backend)
        self.denoiser = denoiser
        self.gradient = gradient
        """Whether to fill the frame's gradient even if the denoiser does not require it."""
        self.profile = False
        """Whether to wait between stages and fill `stages_ms`."""
        self.stages_ms: dict[str, float] = {}
        self._stage = Stage(scene)
        self._first_hit = first_hit
        self._next_index = 0
        self._allocated = 0, 0
        self._allocate()

    @property
    def scene(self) -> Scene:
        return self._stage.scene

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self._size

    @size.setter
    def size(self, size: tuple[int, int]) -> None:
        self._size = checked_size(size)

    @property
    def denoiser(self) -> Any:
        """Assign a name or an instance. It starts without history."""
        return self._denoiser

    @denoiser.setter
    def denoiser(self, denoiser: Any) -> None:
        self._denoiser = catalog.create(denoiser)
        self._denoiser.reset()

    def step(
        self, time: float = 0.0, camera: CameraChoice = None, cut: bool = False, index: int | None = None
    ) -> Image:
        """The next frame, denoised, on the device. It is overwritten by the frame after it."""
        frame = self.trace(time, camera, cut, index)
        with self._timed("denoise"):
            image: Image = self._denoiser(frame)
        return image

    def trace(
        self, time: float = 0.0, camera: CameraChoice = None, cut: bool = False, index: int | None = None
    ) -> Frame:
        """Fills `frame` for `time` seconds. `index` selects its random numbers, and counts up by default."""
        self._allocate()
        frame, settings = self.frame, self.settings
        with self._timed("scene"):
            cut = cut or self._pose is None
            change = self._stage.show(time, None if cut else self._pose, settings.light_scale)
            change = max(change, self._unseen) if settings == self._traced_with else Change.APPEARANCE
            chosen = self._camera(camera)
            view = self._view(chosen)
            frame.index = self._next_index if index is None else index
            frame.previous_view = view if cut else frame.view
            previous_jitter = (0.0, 0.0) if cut else frame.jitter
            frame.view = view
            frame.cut = cut
            frame.jitter = sampler.jitter(frame.index % 2**32, settings.seed)
            frame.scene_changed = change >= Change.LIGHTING
            frame.emission_changed = change >= Change.APPEARANCE
            set_views(self._integrator.views, frame, previous_jitter, chosen.near)
        with self._timed("trace"):
            self._integrator.trace(frame, settings, _FOOTPRINT)
        if cut:
            frame.pre_exposure = meter(self._noisy(frame))
        self._pose = self._stage.pose
        self._next_index = frame.index + 1
        self._unseen, self._traced_with = Change.NOTHING, settings
        return frame

    def reference(
        self,
        time: float = 0.0,
        spp: int = 1024,
        camera: CameraChoice = None,
        seed: int | None = None,
        progress: Callable[[int], None] | None = None,
        emission: Image | None = None,
    ) -> Image:
        """A converged image with a box pixel filter. It leaves `frame` and the denoiser's history alone.

        `progress` is told the samples done. An `emission` image is filled with that part of the result.
        """
        if not hasattr(spp, "__index__") or spp < 1:
            raise UsageError(f"A reference cannot have {spp!r} samples a pixel. Give a whole number from 1.")
        if emission is not None and emission.size != self.size:
            raise UsageError(f"`emission` has the size {emission.size}. Give an Image of {self.size}.")
        self._allocate()
        settings = self.settings if seed is None else dataclasses.replace(self.settings, seed=seed)
        self._unseen = max(self._unseen, self._stage.show(time, None, settings.light_scale))
        chosen = self._camera(camera)
        return self._references.render(self._view(chosen), chosen.near, settings, spp, progress, emission)

    def _allocate(self) -> None:
        """Follows `size`, and what the denoiser requires."""
        if self._allocated != self.size:
            self._allocated = 0, 0  # should the memory run out
            self.frame = Frame(self.size, self._first_hit)
            self._integrator = Integrator(self._stage, self.size)
            self._references = References(self._stage, self.size, self._integrator)
            self._allocated = self.size
            self._pose = None
            self._unseen, self._traced_with = Change.APPEARANCE, self.settings
        if not self._wants_gradient:
            self.frame.gradient_samples = None
        elif self.frame.gradient_samples is None:
            self.frame.gradient_samples = device.array(vec4, strata(self.size))

    @property
    def _wants_gradient(self) -> bool:
        return self.gradient or "gradient" in self._denoiser.requires

    def _camera(self, choice: CameraChoice) -> Camera:
        choice = self.camera if choice is None else choice
        if isinstance(choice, Camera):
            return choice
        return self.scene.camera_at(self._stage.pose, choice, self.size[0] / self.size[1])

    def _view(self, camera: Camera) -> View:
        return View(camera.world_from_camera, camera.intrinsics(self.size), camera.orthographic)

    def _noisy(self, frame: Frame) -> Image:
        image = Image(frame.size)
        average(frame.planes, 1, 0, 1.0, image.pixels)
        return image

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        if not self.profile:
            yield
            return
        device.synchronize()
        start = clock.perf_counter()
        yield
        device.synchronize()
        self.stages_ms[stage] = (clock.perf_counter() - start) * 1e3
