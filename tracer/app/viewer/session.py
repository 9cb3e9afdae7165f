"""Everything that the viewer shows and can change, apart from the window: one `advance` makes one picture."""

import math
import time
from collections import deque
from dataclasses import replace

import numpy as np

import scenes
from denoise import catalog, metrics
from denoise.denoiser import Denoiser
from denoise.image import Image
from tracer.app import staging
from tracer.app.encoding import Rgba
from tracer.app.options import Options
from tracer.app.settings import SceneSettings
from tracer.app.viewer.inspection import GUIDE_CHECK, RESULT, Inspection
from tracer.display import Display, DisplaySettings
from tracer.settings import TraceSettings

REFERENCE = "accumulate"
SCORE_SECONDS, METER_SECONDS = 0.5, 0.05  # between measurements that wait for the device
LEAST_REFERENCE_FRAMES = 16  # fewer say more about the reference's noise than about the denoiser
PLOTTED_FRAMES = 120


class Session:
    def __init__(self, shot: staging.Shot, options: Options) -> None:
        self.shot, self.options = shot, options
        self.denoiser = staging.create_denoiser(options)
        self.renderer = staging.create_renderer(self.shot, options, self.denoiser)
        self.display = Display(options[DisplaySettings])
        self.inspection = Inspection()

        self.time, self.playing = 0.0, True
        self.flown: scenes.Camera | None = None
        """The user's camera. Without one, the view follows the scene's."""
        self.right: Denoiser | None = None
        """The denoiser on the right of a split. It is given the same frames."""
        self.divider = 0.5
        """Where the right side begins, as a share of the width."""
        self.score: tuple[float, int] | None = None
        """While paused: PSNR against the reference, and the frames that the reference holds."""
        self.stage_times: deque[dict[str, float]] = deque(maxlen=PLOTTED_FRAMES)
        self.image: Image | None = None
        self.right_image: Image | None = None
        self.held = False
        """Whether automatic exposure stands still, as it does in a recording."""

        self._cut = True
        self._reference, self._still_frames = catalog.create(REFERENCE), 0
        self._shown: tuple[object, ...] = ()
        self._metered = self._scored = -math.inf

    @property
    def scene(self) -> scenes.Scene:
        return self.shot.scene

    @property
    def camera(self) -> scenes.Camera:
        width, height = self.renderer.size
        return self.flown or self.shot.camera_at(self.time, width / height)

    @property
    def converging(self) -> bool:
        """Whether the picture stands still, so that a change of size would throw the reference away."""
        return self._still_frames > 0

    def view_names(self) -> dict[str, list[str]]:
        """What `inspection.name` can be at present, by heading."""
        intermediates = list(self.denoiser.views())
        return {
            "Show": [RESULT, GUIDE_CHECK],
            "Denoiser": intermediates,
            "Frame": self.renderer.frame.channels,
        }

    def intermediate(self) -> Image | None:
        """The denoiser's intermediate that is being shown."""
        return self.denoiser.views().get(self.inspection.name)

    def change(self, **values: object) -> None:
        """Takes effect on the next frame. If a value is refused, nothing changes."""
        options = self.options.replaced(**values)
        if "env" in values:
            self.shot = replace(self.shot, environment=scenes.load_environment(str(values["env"])))
        if "denoiser" in values:
            self.renderer.denoiser = self.denoiser = staging.create_denoiser(options)
        self.options = options
        if any(name.startswith("env") for name in values):
            self.scene.environment = staging.adjusted(self.shot.environment, options[SceneSettings])
        self.renderer.settings = options[TraceSettings]
        self.display.settings = options[DisplaySettings]
        for denoiser in filter(None, (self.denoiser, self.right)):
            denoiser.settings = options[catalog.DenoiserSettings]

    def split(self, name: str | None) -> None:
        """Shows another denoiser on the right, or with None ends the split."""
        self.right = staging.create_denoiser(self.options.replaced(denoiser=name)) if name else None
        self.renderer.gradient = self.right is not None and "gradient" in self.right.requires

    def look_through(self, camera: int | scenes.Camera) -> None:
        """Cuts to one of the scene's cameras, by index, or to any other."""
        self.flown, self._cut = camera if isinstance(camera, scenes.Camera) else None, True
        if isinstance(camera, int):
            self.shot = replace(self.shot, camera=camera if self.scene.cameras else None, path=None)

    def advance(self, seconds: float, size: tuple[int, int]) -> Rgba:
        """Moves on by `seconds`, unless paused, and renders."""
        self.renderer.size = size
        self.time += seconds * self.playing
        camera = self.camera
        self.image = image = self.renderer.step(self.time, camera, cut=self._cut)
        self.right_image = self.right(self.renderer.frame) if self.right else None
        if self.renderer.profile:
            self.stage_times.append(dict(self.renderer.stages_ms))
        now = time.monotonic()
        if now - self._metered > METER_SECONDS and self.display.settings.exposure is None and not self.held:
            self.display.adapt(image, now - self._metered)
            self._metered = now
        self._follow_reference(image, camera, now)
        self._cut = False
        inspected = self.inspection.picture(self.renderer.frame, self.denoiser, self.display)
        if inspected is not None:
            return inspected
        picture = self.display(image).to_numpy()
        if self.right_image:
            first = round(self.divider * size[0])
            picture[:, first:] = self.display(self.right_image).to_numpy()[:, first:]
        return picture

    def _follow_reference(self, image: Image, camera: scenes.Camera, now: float) -> None:
        frame = self.renderer.frame
        shown = (camera.world_from_camera.tobytes(), camera.intrinsics(frame.size), self.renderer.settings)
        if self.playing or frame.scene_changed or self._cut or shown != self._shown:
            self.score, self._still_frames, self._shown = None, 0, shown
            self._reference.reset()
            return
        reference = self._reference(frame)
        self._still_frames += 1
        if self._still_frames >= LEAST_REFERENCE_FRAMES and now - self._scored > SCORE_SECONDS:
            stride = max(1, frame.size[1] // 180)
            found, true = (
                np.ascontiguousarray(one.to_numpy()[::stride, ::stride]) for one in (image, reference)
            )
            self.score, self._scored = (metrics.psnr(found, true), self._still_frames), now
