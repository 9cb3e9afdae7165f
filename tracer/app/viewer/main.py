"""`hushlight view`: puts the viewer together."""

from concurrent.futures import ThreadPoolExecutor

from denoise import catalog
from tracer.app import console, staging
from tracer.app.options import Options
from tracer.app.settings import DenoiserChoice, SizeSettings
from tracer.app.viewer.application import Application
from tracer.app.viewer.controls import Controls
from tracer.app.viewer.overlays import Overlays
from tracer.app.viewer.panels import Panels
from tracer.app.viewer.window import Window


def run(options: Options, scene: str) -> None:
    if options[DenoiserChoice].denoiser == catalog.DEFAULT:  # named or not, it may give way to a quicker one
        options = Options({name: value for name, value in options.values.items() if name != "denoiser"})
    with ThreadPoolExecutor(1) as loader:  # mistakes are found before a window opens
        loading = loader.submit(staging.open_shot, scene, options)
        staging.start_device(options)
        staging.create_denoiser(options)
        shot = loading.result()
    with Window(options[SizeSettings].pixels, console.plain(f"{shot.scene.name} - Hushlight")) as window:
        if "size" not in options.values:
            window.fit_screen()
        staging.announce()
        application = Application(window, options)
        controls, overlays = Controls(application), Overlays(application)
        panels = Panels(application, controls)

        def draw(seconds: float) -> None:
            controls.update(seconds)
            panels.draw()
            overlays.draw()

        application.run(shot, draw)
