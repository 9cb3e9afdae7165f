"""Compiles the denoisers before they are chosen, in slices between frames."""

import time
from contextlib import suppress
from dataclasses import replace

from denoise import catalog, compiler
from denoise.frame import Frame
from tracer.app import staging
from tracer.app.viewer.session import Session

NAMES = [name for name in catalog.NAMES if name != "oidn"]  # which has no kernels, and may not be installed
IDLE_SECONDS = 1.5  # without input
SLICE_SECONDS = 0.1  # after which no further kernel is begun; one cannot be interrupted


class _SliceOver(Exception):
    pass


class Ahead:
    def __init__(self) -> None:
        self.next: str | None = None
        """The denoiser that the next call may work on. It is named a frame early, to be on screen by then."""
        self.at_work = False
        self._left = list(NAMES)

    def work(self, session: Session, idle: float) -> None:
        """One slice, if the user has been `idle` for enough seconds. The next goes on where this one ends."""
        name, self.next = self.next, None
        if idle < IDLE_SECONDS:
            return
        if name:
            self._left.remove(name)  # for good, should it fail
            if not self._slice(session, name):
                self._left.insert(0, name)
        self.next = next(iter(self._left), None)

    def _slice(self, session: Session, name: str) -> bool:
        """Whether the denoiser is now ready."""
        begun: list[float] = []

        def before_kernel(_: str) -> None:
            if begun and time.monotonic() >= begun[0] + SLICE_SECONDS:
                raise _SliceOver
            begun.append(time.monotonic())

        self.at_work = True
        compiler.observers.append(before_kernel)
        try:
            with suppress(_SliceOver):
                _rehearse(session, name)
                return True
            return False
        finally:
            compiler.observers.remove(before_kernel)
            self.at_work = False


def _rehearse(session: Session, name: str) -> None:
    """Launches every kernel that a denoiser needs. Sizes never recompile, so a tiny frame does it."""
    denoiser, renderer = staging.create_denoiser(session.options.replaced(denoiser=name)), session.renderer
    frame = Frame((16, 16), gradient="gradient" in denoiser.requires)
    frame.view = frame.previous_view = renderer.frame.view
    for frame.cut, frame.scene_changed in ((True, True), (False, True), (False, False)):
        denoiser(frame)
    denoiser.views()
    if "gradient" in denoiser.requires:  # the tracer replays paths after a change, such as that of the seed
        settings, gradient, renderer.gradient = renderer.settings, renderer.gradient, True
        try:
            for renderer.settings in (replace(settings, seed=settings.seed ^ 1), settings):
                renderer.trace(session.time, session.camera)
        finally:
            renderer.settings, renderer.gradient = settings, gradient
