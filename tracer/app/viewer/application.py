"""The viewer's loop, and the actions that keys and menus share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from denoise import catalog, device
from denoise.errors import UsageError
from denoise.frame import Frame
from scenes import SceneError
from tracer.app import console, encoding, files, staging
from tracer.app.encoding import Rgba
from tracer.app.options import Options
from tracer.app.settings import DenoiserChoice, ViewerSettings
from tracer.app.viewer import capture
from tracer.app.viewer.pacing import Pacer, render_size
from tracer.app.viewer.session import Session
from tracer.app.viewer.window import Window

CPU_START_HEIGHT = 180  # pixels
LONGEST_STEP = 0.25  # seconds: after a stall, the scene and the camera go on from where they were
IDLE_SECONDS = 1.5  # without input before a denoiser is compiled ahead of need
NOTICE_SECONDS = 6
AHEAD = [name for name in catalog.NAMES if name != "oidn"]  # which has no kernels, and may not be installed
PER_SCENE = ("camera", "animation")


class Application:
    def __init__(self, window: Window, session: Session) -> None:
        self.window, self.session = window, session
        on_cpu = device.running().kind in ("processor", "software")
        self.default_fps = 12.0 if on_cpu else 60.0
        self.pacer = Pacer(min(1.0, CPU_START_HEIGHT / window.pixels[1]) if on_cpu else 1.0)
        self.capture: capture.Capture | None = None
        self.picture: Rgba | None = None
        self.show_panels, self.show_keys, self.show_magnifier = True, False, False
        self.frame_seconds = self.render_seconds = 0.0
        """Smoothed, for reading."""
        self.busy = ""
        """What the window waits for."""
        self.notice, self.notice_until = "", 0.0
        self.own_denoisers = {session.options[DenoiserChoice].denoiser} - set(catalog.NAMES)
        self.last_input = time.monotonic()

        self._jobs: list[tuple[str, Callable[[], object]]] = []
        self._compiled: set[tuple[str, str]] = set()
        self._step = 0.0

    def run(self, draw: Callable[[float], None]) -> None:
        """Until the window closes. `draw` lays out the interface and acts on input, given the time step."""
        self._jobs.append((f"Compiling kernels for {self.session.scene.name}", self._first_picture))
        try:
            while self.window.is_open():
                start = time.perf_counter()
                job = self._jobs.pop(0) if self._jobs else None
                rendering = 0.0 if job else self._render()
                self.busy = job[0] if job else ""
                title = f"{self.session.scene.name} - {self.session.denoiser.name} - Hushlight"
                self.window.set_title(console.plain(title))
                # Taichi holds the interpreter while it compiles, so the notice must be on screen before.
                # A new panel needs a second frame to find its size.
                for _ in range(2 if job else 1):
                    with self.window.frame():
                        draw(0.0 if job else self._step)
                if job:
                    with self.reporting():
                        job[1]()
                else:
                    self._keep_pace(start, rendering)
                    self._compile_ahead()
        finally:
            if self.capture:
                self.toggle_recording()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A mistake becomes a notice, and the viewer goes on. Before the first picture, it is fatal."""
        try:
            yield
        except (UsageError, SceneError) as error:
            if self.picture is None:
                raise
            self.tell(str(error))

    def tell(self, message: str) -> None:
        self.notice, self.notice_until = console.plain(message), time.monotonic() + NOTICE_SECONDS
        console.say(message)

    def change(self, **values: object) -> None:
        """Changes settings for the next frame. Kernels that this needs are compiled first, with a notice."""
        with self.reporting():
            options = self.session.options.replaced(**values)
            if key := self._uncompiled(options):
                self._jobs.append((f"Compiling {key[0]}", lambda: self._switch_slowly(key, values)))
            else:
                self.session.change(**values)

    def split(self, right: str | None) -> None:
        if right and (key := self._uncompiled(self.session.options.replaced(denoiser=right))):
            self._jobs.append((f"Compiling {right}", lambda: self._compile(*key)))
            self._jobs.append((f"Compiling {right}", lambda: self.session.split(right)))
        else:
            with self.reporting():
                self.session.split(right)

    def open(self, name: str) -> None:
        """Loads another scene, or an environment map. If that fails, the present one goes on."""
        if Path(name).suffix.lower() in (".hdr", ".exr"):
            self.relight(name)
        else:
            self._jobs.append((f"Loading {Path(name).name}", lambda: self._replace_session(name)))

    def relight(self, environment: str) -> None:
        self._jobs.append((f"Loading {Path(environment).name}", lambda: self._relight(environment)))

    def save_picture(self) -> None:
        if self.picture is not None:
            with self.reporting():
                path = files.unused(self.session.scene.name, ".png")
                encoding.write_png(path, self.picture)
                self.tell(f"Saved {path}.")

    def toggle_recording(self) -> None:
        running, self.capture = self.capture, None
        with self.reporting():
            if running:
                self.tell(running.finish())
            elif self.picture is not None:
                self.capture = capture.Capture(self.session, self.window.pixels)

    def _size(self) -> tuple[int, int]:
        return render_size(self.window.pixels, self.session.options[ViewerSettings].scale or self.pacer.scale)

    def _render(self) -> float:
        """Puts the next picture behind the interface, and returns the seconds that rendering took."""
        start = time.perf_counter()
        try:
            picture = (
                self.capture.advance(self._step)
                if self.capture
                else self.session.advance(self._step, self._size())
            )
        except BrokenPipeError:
            self.toggle_recording()  # says why the encoder stopped
            return time.perf_counter() - start
        seconds = time.perf_counter() - start
        self.picture = picture
        self.window.show(picture)
        if self.capture and self.capture.frames >= capture.MOST_SECONDS * capture.FPS:
            self.toggle_recording()
        return seconds

    def _keep_pace(self, start: float, rendering: float) -> None:
        if self.capture:  # on a fast monitor, the video would otherwise run ahead of the clock
            time.sleep(max(0.0, start + 1 / capture.FPS - time.perf_counter()))
        whole = time.perf_counter() - start
        self._step = min(whole, LONGEST_STEP)
        weight = min(1.0, 3 * whole) if self.frame_seconds else 1.0
        self.frame_seconds += weight * (whole - self.frame_seconds)
        self.render_seconds += weight * (rendering - self.render_seconds)
        chosen = self.session.options[ViewerSettings]
        if not (chosen.scale or self.capture or self.session.converging):
            self.pacer.observe(rendering, whole, chosen.target_fps or self.default_fps, self.window.pixels[1])

    def _first_picture(self) -> None:
        self._render()
        assert self.picture is not None
        self._compiled.add(self._key(self.session.options))
        if hint := staging.black_hint(self.picture, self.session.options):
            self.tell(hint)

    def _replace_session(self, name: str) -> None:
        kept = {key: value for key, value in self.session.options.values.items() if key not in PER_SCENE}
        session = Session(name, Options(kept))
        session.advance(0, self._size())
        if self.capture:
            self.toggle_recording()
        self.session = session
        self._first_picture()

    def _relight(self, name: str) -> None:
        self.session.change(env=name)
        self._render()  # a scene that had no environment needs other kernels

    def _switch_slowly(self, key: tuple[str, str], values: dict[str, object]) -> None:
        self._compile(*key)
        self.session.change(**values)
        self._render()  # the tracer may have a pass to compile for it

    def _key(self, options: Options) -> tuple[str, str]:
        return options[DenoiserChoice].denoiser, options[catalog.DenoiserSettings].quality

    def _uncompiled(self, options: Options) -> tuple[str, str] | None:
        return None if self._key(options) in self._compiled else self._key(options)

    def _compile(self, name: str, quality: str) -> None:
        """Sizes never recompile, so a tiny frame does it."""
        settings = asdict(self.session.options[catalog.DenoiserSettings]) | {"quality": quality}
        denoiser = catalog.create(name, **settings)
        frame = Frame((16, 16), gradient="gradient" in denoiser.requires)
        frame.view = frame.previous_view = self.session.renderer.frame.view
        for frame.cut in (True, False):
            denoiser(frame)
        self._compiled.add((name, quality))

    def _compile_ahead(self) -> None:
        if self.capture or self._jobs or time.monotonic() < self.last_input + IDLE_SECONDS:
            return
        quality = self.session.options[catalog.DenoiserSettings].quality
        waiting = [name for name in AHEAD if (name, quality) not in self._compiled]
        if waiting:
            progress = f"{len(AHEAD) - len(waiting) + 1} of {len(AHEAD)}"
            self._jobs.append(
                (f"Compiling {waiting[0]} ({progress})", lambda: self._compile(waiting[0], quality))
            )
