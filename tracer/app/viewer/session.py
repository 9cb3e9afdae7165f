"""Everything that the viewer shows and can change, apart from the window: one `advance` makes one picture."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import scenes
from denoise import catalog
from denoise.denoiser import Denoiser
from denoise.image import Image
from tracer.app import staging
from tracer.app.encoding import Rgba
from tracer.app.options import Options
from tracer.app.settings import SceneSettings
from tracer.app.viewer.inspection import ERROR, GUIDE_CHECK, RESULT, Inspection
from tracer.app.viewer.pacing import SAVINGS
from tracer.app.viewer.reference import Reference
from tracer.display import Display, DisplaySettings
from tracer.settings import TraceSettings

METER_SECONDS = 0.05  # between measurements of exposure, which wait for the device
PLOTTED_FRAMES = 120


class Session:
    def __init__(self, shot: staging.Shot, options: Options) -> None:
        self.shot = shot
        self.options = options
        """What the user has asked for."""
        self.in_use = options
        """The same, with the savings that hold the frame rate."""
        self.denoiser = staging.create_denoiser(options)
        self.renderer = staging.create_renderer(self.shot, options, self.denoiser)
        self.display = Display(options[DisplaySettings])
        self.inspection, self.reference = Inspection(), Reference()
        self.environments = {options[SceneSettings].env: shot.environment}
        """The one that the scene was opened with, by its name in the options."""

        self.time, self.playing = 0.0, True
        self.flown: scenes.Camera | None = None
        """The user's camera. Without one, the view follows the scene's."""
        self.right: Denoiser | None = None
        """The denoiser on the right of a split. It is given the same frames."""
        self.right_name: str | None = None
        self.divider = 0.5
        """Where the right side begins, as a share of the width."""
        self.stage_times: deque[dict[str, float]] = deque(maxlen=PLOTTED_FRAMES)
        self.image: Image | None = None
        self.right_image: Image | None = None
        self.held = False
        """Whether automatic exposure stands still, as it does in a recording."""

        self._cut = True
        self._savings: Mapping[str, object] = {}
        self._shown: tuple[object, ...] = ()
        self._sound: tuple[Options, str | None] = options, None  # of the last frame that was finished
        self._ran: list[Denoiser] = []
        self._fault: Exception | None = None
        self._metered = -math.inf

    @property
    def scene(self) -> scenes.Scene:
        return self.shot.scene

    @property
    def camera(self) -> scenes.Camera:
        width, height = self.renderer.size
        return self.flown or self.shot.camera_at(self.time, width / height)

    @property
    def denoisers(self) -> list[Denoiser]:
        """From left to right."""
        return [self.denoiser, self.right] if self.right else [self.denoiser]

    @property
    def denoiser_name(self) -> str:
        """As it is named in the options: a user's own goes by its file and class."""
        name = str(self.in_use.values.get("denoiser"))
        return name if is_own(name) else self.denoiser.name

    @property
    def runs_own(self) -> bool:
        """Whether a denoiser of the user's own is at work."""
        return is_own(self.denoiser_name) or is_own(self.right_name or "")

    @property
    def savings(self) -> dict[str, object]:
        """The settings in use that the user has not asked for."""
        return {name: value for name, value in self.in_use.values.items() if name not in self.options.values}

    def possible_savings(self) -> set[str]:
        """Those of `SAVINGS` that override nothing that the user has named, and that the denoisers bear."""
        possible = set(SAVINGS) - set(self.options.values)
        if self.denoiser.name != "kpcn" or "weights" in self.options.values:
            possible -= {"denoiser"}
        if any("samples" not in one.requires for one in self.denoisers):  # it would not know of holes
            possible -= {"spp"}
        return possible

    def has_run(self, denoiser: Denoiser) -> bool:
        """Whether the last frame went through it. One that has just been chosen has nothing to show."""
        return denoiser in self._ran

    def view_names(self) -> dict[str, list[str]]:
        """What `inspection.name` can be at present, by heading."""
        views: list[str] = []
        with self.deferring():
            views = list(self.denoiser.views()) if self.has_run(self.denoiser) else []
        return {
            "Show": [RESULT, ERROR, GUIDE_CHECK],
            "Denoiser": views,
            "Frame": self.renderer.frame.channels,
        }

    @contextmanager
    def deferring(self) -> Iterator[None]:
        """For calls to a denoiser while the interface is half drawn. A fault fails the next frame instead."""
        try:
            yield
        except Exception as error:
            self._fault = error

    def change(self, **values: object) -> None:
        """Takes effect on the next frame. None is the default. If a value is refused, nothing changes."""
        merged = {**self.options.values, **values}
        options = Options({name: value for name, value in merged.items() if value is not None})
        if "env" in values:
            name = options[SceneSettings].env
            found = (
                self.environments[name] if name in self.environments else scenes.load_environment(name or "")
            )
            self.shot = replace(self.shot, environment=found)
        self._apply(options, afresh="denoiser" in values or "weights" in values)
        if any(name.startswith("env") for name in values):
            self.scene.environment = staging.adjusted(self.shot.environment, options[SceneSettings])

    def save(self, savings: Mapping[str, object]) -> None:
        """Uses these values, as far as they are possible, in place of defaults."""
        if savings != self._savings:
            self._savings = savings
            self._apply(self.options)

    def split(self, name: str | None) -> None:
        """Shows another denoiser on the right, or with None ends the split."""
        self.right = staging.create_denoiser(self.options.replaced(denoiser=name)) if name else None
        self.right_name = name
        self.renderer.gradient = self.right is not None and "gradient" in self.right.requires
        self._apply(self.options)

    def retreat(self) -> bool:
        """After a frame has failed: undoes the last changes, or stops a user's denoiser. False if neither."""
        options, right = self._sound
        if (options, right) == (self.options, self.right_name):
            if not self.runs_own:
                return False
            options, right = options.replaced(denoiser="none"), None
        self._sound = options, right
        names = {*options.values, *self.options.values}
        self.split(right)
        self.change(
            **{k: options.values.get(k) for k in names if options.values.get(k) != self.options.values.get(k)}
        )
        return True

    def look_through(self, camera: int | scenes.Camera) -> None:
        """Cuts to one of the scene's cameras, by index, or to any other."""
        self.flown, self._cut = camera if isinstance(camera, scenes.Camera) else None, True
        if isinstance(camera, int):
            self.shot = replace(self.shot, camera=camera if self.scene.cameras else None, path=None)

    def advance(self, seconds: float, size: tuple[int, int]) -> Rgba:
        """Moves on by `seconds`, unless paused, and renders."""
        fault, self._fault = self._fault, None
        if fault:
            raise fault
        self.renderer.size = size
        earlier, self.time = self.time, self.time + seconds * self.playing
        self._cut |= self.flown is None and self.shot.cuts_between(earlier, self.time)
        camera = self.camera
        self.image = image = self.renderer.step(self.time, camera, cut=self._cut)
        now = time.perf_counter()
        self.right_image = self.right(self.renderer.frame) if self.right else None
        if now - self._metered > METER_SECONDS and self.display.settings.exposure is None and not self.held:
            self.display.adapt(image, now - self._metered)
            self._metered = now
        self._follow_reference(camera)
        picture = self._picture(image)
        if self.renderer.profile:  # the last stage includes the other side of a split, and the reference
            self.stage_times.append({**self.renderer.stages_ms, "show": 1e3 * (time.perf_counter() - now)})
        self._cut, self._sound, self._ran = False, (self.options, self.right_name), self.denoisers
        return picture

    def _apply(self, options: Options, afresh: bool = False) -> None:
        wanted = Options({**self._savings, **options.values})
        if afresh or wanted.values.get("denoiser") != self.in_use.values.get("denoiser"):
            self.renderer.denoiser = self.denoiser = staging.create_denoiser(wanted)
        self.options = options
        allowed = {*options.values, *self.possible_savings(), "denoiser"}
        self.in_use = Options({name: value for name, value in wanted.values.items() if name in allowed})
        self.renderer.settings = self.in_use[TraceSettings]
        self.display.settings = self.in_use[DisplaySettings]
        for denoiser in self.denoisers:
            denoiser.settings = self.in_use[catalog.DenoiserSettings]

    def _follow_reference(self, camera: scenes.Camera) -> None:
        frame = self.renderer.frame
        shown = (camera.world_from_camera.tobytes(), camera.intrinsics(frame.size), self.renderer.settings)
        if self.playing or frame.scene_changed or frame.cut or shown != self._shown:
            self._shown = shown
            self.reference.restart()
        else:
            self.reference.add(frame, [one for one in (self.image, self.right_image) if one])

    def _picture(self, image: Image) -> Rgba:
        error = self.reference.error(image) if self.inspection.name == ERROR else None
        inspected = self.inspection.picture(self.renderer.frame, self.denoiser, self.display, error)
        if inspected is not None:
            return inspected
        picture = self.display(image).to_numpy()
        if self.right_image:
            first = round(self.divider * image.size[0])
            picture[:, first:] = self.display(self.right_image).to_numpy()[:, first:]
        return picture


def is_own(denoiser: str) -> bool:
    """Whether this names a class in a user's file."""
    return ".py:" in denoiser
