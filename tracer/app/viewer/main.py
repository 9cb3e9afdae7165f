"""`hushlight view`: puts the viewer together."""

from tracer.app import console, staging
from tracer.app.options import Options
from tracer.app.settings import SizeSettings
from tracer.app.viewer.application import Application
from tracer.app.viewer.controls import Controls
from tracer.app.viewer.overlays import Overlays
from tracer.app.viewer.panels import Panels
from tracer.app.viewer.session import Session
from tracer.app.viewer.window import Window


def run(options: Options, scene: str) -> None:
    staging.start_device(options)
    session = Session(scene, options)
    with Window(options[SizeSettings].pixels, console.plain(f"{session.scene.name} - Hushlight")) as window:
        staging.announce()
        application = Application(window, session)
        del session  # opening another scene frees this one
        controls, overlays = Controls(application), Overlays(application)
        panels = Panels(application, controls)

        def draw(seconds: float) -> None:
            controls.update(seconds)
            panels.draw()
            overlays.draw()

        application.run(draw)
