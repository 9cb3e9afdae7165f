"""The real viewer's frame rate, once it has found its pace: python -m benchmarks.viewer [ARGUMENTS]

The arguments are the viewer's own. Without a screen, put `xvfb-run -s "-screen 0 1280x720x24"` first.
"""

import sys
import time as clock
from unittest import mock

import numpy as np

from benchmarks.tables import print_table
from tracer.app import cli
from tracer.app.viewer.application import Application

SETTLING, TIMED = 10, 20  # seconds of frames; those that compile are left out


def main() -> None:
    frames: list[tuple[float, float]] = []
    keep_pace = Application._keep_pace

    def timed(viewer: Application, start: float, rendering: float) -> None:
        keep_pace(viewer, start, rendering)
        viewer.last_input = clock.monotonic()  # as if in use: an idle viewer compiles other denoisers
        frames.append((clock.perf_counter() - start, rendering))
        ends = np.cumsum([whole for whole, _ in frames])
        if ends[-1] < SETTLING + TIMED:
            return
        whole, renders = np.array(frames)[ends > SETTLING].T
        renderer = viewer.session.renderer
        (width, height), settings = renderer.size, renderer.settings
        label = (
            f"{renderer.denoiser.name}, {width}x{height}, {settings.spp:g} spp, {settings.bounces} bounces"
        )
        row = {"mean": 1 / whole.mean(), "slowest tenth": 1 / np.quantile(whole, 0.9)}
        print_table("Frames a second", {label: row | {"rendering alone": 1 / renders.mean()}})
        sys.exit()

    with mock.patch.object(Application, "_keep_pace", timed):
        sys.exit(cli.main(sys.argv[1:]))


if __name__ == "__main__":
    main()
