"""Chooses the render scale that holds a frame rate."""

import math
import statistics

from tracer.settings import LARGEST_SIDE

STEP = 2 ** (1 / 8)  # between scales; every change of size costs the denoiser its history
LEAST_HEIGHT = 108  # pixels
SAMPLE_SECONDS, LEAST_SAMPLES = 0.5, 5
PATIENCE_SECONDS = 15  # before a scale that proved too slow is tried again


class Pacer:
    """Falls as soon as frames are late, and rises only when there is clearly room."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self._samples: list[tuple[float, float]] = []
        self._patience = 0.0

    def observe(self, rendering: float, whole: float, target_fps: float, window_height: int) -> None:
        """Takes the seconds that a frame spent rendering, and in all. Medians ignore a single stall."""
        self._samples.append((rendering, whole))
        self._patience -= whole
        if len(self._samples) < LEAST_SAMPLES or sum(s[1] for s in self._samples) < SAMPLE_SECONDS:
            return
        rendering, whole = map(statistics.median, zip(*self._samples, strict=True))
        self._samples.clear()
        budget = 1 / target_fps
        # The rest of the frame may be a wait for the monitor, which no scale would shorten.
        if whole > 1.1 * budget and rendering > 0.5 * budget:
            room = max(budget - (whole - rendering), 0.5 * budget)
            steps = min(-1, math.floor(math.log(room / rendering, STEP**2)))
            self._patience = PATIENCE_SECONDS
        elif self._patience <= 0:
            steps = max(0, math.floor(math.log(0.75 * budget / rendering, STEP**2)))
        else:
            return
        self.scale = min(1.0, max(self.scale * STEP**steps, LEAST_HEIGHT / window_height))


def render_size(window: tuple[int, int], scale: float) -> tuple[int, int]:
    scale = min(scale, LARGEST_SIDE / max(window))
    width, height = (max(1, round(side * scale)) for side in window)
    return width, height
