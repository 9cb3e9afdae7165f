"""The viewer's loop, and the actions that keys and menus share."""

import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from denoise import catalog, compiler, device
from denoise.errors import UsageError
from scenes import SceneError
from scenes.loading import RADIANCE_SUFFIXES, READERS
from tracer.app import console, encoding, files, staging
from tracer.app.encoding import Rgba
from tracer.app.options import Options
from tracer.app.settings import ViewerSettings
from tracer.app.viewer import capture
from tracer.app.viewer.ahead import Ahead
from tracer.app.viewer.pacing import LEAST_HEIGHT, Pacer, render_size
from tracer.app.viewer.session import Session, is_own
from tracer.app.viewer.window import Window

PROGRESS_EVERY = 1.0  # seconds; drawing the window takes longer than loading a cached kernel
LONGEST_STEP = 0.25  # seconds: after a stall, the scene and the camera go on from where they were
NOTICE_SECONDS = 6
PER_SCENE = ("camera", "animation")


class Application:
    session: Session
    picture: Rgba

    def __init__(self, window: Window, options: Options) -> None:
        self.window, self._options = window, options
        on_cpu = device.running().kind in ("processor", "software")
        self._default_fps = 12.0 if on_cpu else 60.0
        self.pacer = Pacer(min(1.0, LEAST_HEIGHT / window.pixels[1]) if on_cpu else 1.0)
        self.capture: capture.Capture | None = None
        self.show_panels, self.show_keys, self.show_magnifier = True, False, False
        self.frame_seconds = self.render_seconds = 0.0
        """Smoothed, for reading."""
        self.notice, self.notice_until = "", 0.0
        self.denoisers = {name: (str(digit), name) for digit, name in enumerate(catalog.NAMES, 1)}
        """Each one's key and label, by its name in the options."""
        if is_own(named := options.values.get("denoiser", "")):
            self.denoisers[named] = "0", named.rpartition(":")[2]
        self.last_input = time.monotonic()

        self._jobs: list[tuple[str, Callable[[], None]]] = []
        self._doing, self._kernels = "Getting ready", 0
        self.ahead = Ahead()
        self._step = self._waiting_shown = 0.0

    @property
    def target_fps(self) -> float:
        return self.session.options[ViewerSettings].target_fps or self._default_fps

    def run(self, shot: staging.Shot, draw: Callable[[float], None]) -> None:
        """Until the window closes. `draw` lays out the interface and acts on input, given the time step."""
        compiler.observers.append(self._compiling)
        try:
            self.session = Session(shot, self._options)
            start, rendering = time.perf_counter(), self._first_picture()
            while self.window.is_open():  # events are taken after rendering, so they act a frame sooner
                title = f"{self.session.scene.name} - {self.session.denoiser.name} - Hushlight"
                self.window.set_title(console.plain(title))
                with self.window.frame():
                    draw(self._step)
                if not self._kernels:
                    self._keep_pace(start, rendering)
                self._kernels = 0
                self._work()
                self._doing, self._kernels = "Getting ready", 0
                start, rendering = time.perf_counter(), self._render()
        finally:
            compiler.observers.remove(self._compiling)
            if self.capture:
                self.toggle_recording()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A mistake becomes a notice, and the viewer goes on."""
        try:
            yield
        except (UsageError, SceneError) as error:
            self.tell(str(error))
        except MemoryError:
            self.tell("Out of memory. Try a smaller size or scene.")

    def tell(self, message: str) -> None:
        self.notice, self.notice_until = console.plain(message), time.monotonic() + NOTICE_SECONDS
        console.say(message)

    def change(self, **values: object) -> None:
        with self.reporting():
            self.session.change(**values)

    def split(self, right: str | None) -> None:
        with self.reporting():
            self.session.split(right)

    def open(self, name: str) -> None:
        """Loads another scene, an environment map or weights. If that fails, the present one goes on."""
        suffix, doing = Path(name).suffix.lower(), f"Loading {Path(name).name}"
        if suffix in RADIANCE_SUFFIXES:
            self._jobs.append((doing, lambda: self.session.change(env=name)))
        elif suffix == ".safetensors":
            self._jobs.append((doing, lambda: self.session.change(denoiser="kpcn", weights=name)))
        else:
            self._jobs.append((doing, lambda: self._replace_session(name)))

    def drop(self, paths: list[str]) -> None:
        """Of files that came together, opens one scene and one environment: the rest are their parts."""
        found = [
            [path for path in paths if Path(path).suffix.lower() in kind][:1]
            for kind in (READERS, RADIANCE_SUFFIXES)
        ]
        for path in found[0] + found[1] or paths[:1]:
            self.open(path)

    def save_picture(self) -> None:
        with self.reporting():
            path = files.unused(self.session.scene.name, ".png")
            encoding.write_png(path, self.picture)
            self.tell(f"Saved {path}.")

    def toggle_recording(self) -> None:
        running, self.capture = self.capture, None
        with self.reporting():
            if running:
                self.tell(running.finish())
            else:
                self.capture = capture.Capture(self.session, self.window.pixels)

    def _size(self) -> tuple[int, int]:
        return render_size(self.window.pixels, self.session.options[ViewerSettings].scale or self.pacer.scale)

    def _render(self) -> float:
        """Puts the next picture behind the interface, and returns the seconds that rendering took."""
        start = time.perf_counter()
        self.session.save({} if self.session.options[ViewerSettings].scale else self.pacer.savings)
        try:
            if self.capture:
                self.picture = self.capture.advance(self._step)
            else:
                self.picture = self.session.advance(self._step, self._size())
        except BrokenPipeError:
            self.toggle_recording()  # says why the encoder stopped
        except Exception as error:
            self._recover(error)
            return self._render()
        seconds = time.perf_counter() - start
        self.window.backdrop.fill(self.picture)
        if self.capture and self.capture.frames >= capture.MOST_SECONDS * capture.FPS:
            self.toggle_recording()
        return seconds

    def _recover(self, error: Exception) -> None:
        """From a setting that the device has no room for, or a fault in the user's own denoiser."""
        foreseen = isinstance(error, UsageError)
        if not ((foreseen or self.session.runs_own) and self.session.retreat()):
            raise error
        if not foreseen:
            traceback.print_exception(error)
        self.tell(str(error) if foreseen else f"Your denoiser failed with {error!r}. Mend it and press 0.")

    def _keep_pace(self, start: float, rendering: float) -> None:
        if self.capture:  # on a fast monitor, the video would otherwise run ahead of the clock
            time.sleep(max(0.0, start + 1 / capture.FPS - time.perf_counter()))
        whole = time.perf_counter() - start
        self._step = min(whole, LONGEST_STEP)
        weight = min(1.0, 3 * whole) if self.frame_seconds else 1.0
        self.frame_seconds += weight * (whole - self.frame_seconds)
        self.render_seconds += weight * (rendering - self.render_seconds)
        session = self.session
        # A change of size would end a recording's stream, and throw a reference away.
        if not (session.options[ViewerSettings].scale or self.capture or session.reference.frames):
            possible = session.possible_savings()
            self.pacer.observe(rendering, whole, self.target_fps, self.window.pixels[1], possible)

    def _work(self) -> None:
        """Does what was asked for and takes long; or, while the user is idle, compiles ahead of need."""
        if not self._jobs:
            with self.reporting():
                self.ahead.work(self.session, idle=0 if self.capture else time.monotonic() - self.last_input)
        while self._jobs:
            self._doing, job = self._jobs.pop(0)
            self.window.waiting(console.plain(self._doing))
            with self.reporting(), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: self.tell(f"Warning: {message}")
                job()

    def _compiling(self, kernel: str) -> None:
        """Taichi holds the interpreter while it compiles, so no thread could keep the window alive."""
        if self.ahead.at_work:  # the menu bar says so
            return
        self._kernels += 1
        if self._kernels == 1 or time.monotonic() - self._waiting_shown > PROGRESS_EVERY:
            detail = f"Compiling kernel {self._kernels}. Only the first time is slow."
            self.window.waiting(console.plain(self._doing), detail)
            self._waiting_shown = time.monotonic()

    def _first_picture(self) -> float:
        seconds = self._render()
        self.last_input = time.monotonic()
        if hint := staging.black_hint(self.picture, self.session.options):
            self.tell(hint)
        return seconds

    def _replace_session(self, name: str) -> None:
        kept = {key: value for key, value in self.session.options.values.items() if key not in PER_SCENE}
        session = Session(staging.open_shot(name, Options(kept)), Options(kept))
        session.advance(0, self._size())  # so that a scene too large for the device fails before the swap
        if self.capture:
            self.toggle_recording()
        self.session = session
        self._first_picture()
