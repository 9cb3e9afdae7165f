"""Holds a frame rate, by the render scale and by settings that the user has left open."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from tracer.settings import LARGEST_SIDE

STEP = 2 ** (1 / 8)  # between scales; every change of size costs the denoiser its history
LEAST_HEIGHT = 144  # pixels; below it, a scene is hard to make out
SAMPLE_SECONDS, LEAST_SAMPLES = 0.5, 5
PATIENCE_SECONDS = 15  # before what proved too slow is tried again
LATE, ROOMY = 1.1, 0.75  # shares of the budget, far enough apart that timing noise does not cross both
MOST_GAIN = 10  # of a saving; more is put down to a change of scene or view at the same moment

SAVINGS: Mapping[str, object] = {"denoiser": "asvgf", "spp": 0.5, "bounces": 2}
"""What may stand in for a default, in order. The denoiser goes before the scale, and the rest after it."""


@dataclass
class _Saving:
    name: str
    before: float  # seconds to render a frame without it
    gain: float = 0.0  # the factor by which it was then faster


class Pacer:
    """Falls as soon as frames are late, and rises only when there is clearly room."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self._taken: list[_Saving] = []
        self._samples: list[tuple[float, float]] = []
        self._patience = 0.0

    @property
    def savings(self) -> dict[str, object]:
        """The part of `SAVINGS` that is needed."""
        return {saving.name: SAVINGS[saving.name] for saving in self._taken}

    def observe(
        self, rendering: float, whole: float, target_fps: float, window_height: int, possible: set[str]
    ) -> None:
        """Takes the seconds that a frame spent rendering and in all, and which savings it could have made."""
        self._samples.append((rendering, whole))
        self._patience -= whole
        if len(self._samples) < LEAST_SAMPLES or sum(s[1] for s in self._samples) < SAMPLE_SECONDS:
            return
        rendering, whole = map(statistics.median, zip(*self._samples, strict=True))  # ignores one stall
        self._samples.clear()
        if self._taken and not (last := self._taken[-1]).gain:
            last.gain = min(max(last.before / rendering, 1.0), MOST_GAIN)
        budget, least = 1 / target_fps, min(1.0, LEAST_HEIGHT / window_height)
        # The rest of the frame may be a wait for the monitor, which no scale would shorten.
        if whole > LATE * budget and rendering > 0.5 * budget:
            self._patience = PATIENCE_SECONDS
            left = [name for name in SAVINGS if name in possible and name not in self.savings]
            if left and (left[0] == "denoiser" or self.scale <= least):
                self._taken.append(_Saving(left[0], rendering))
            else:
                self._rescale(max(budget - (whole - rendering), 0.5 * budget) / rendering)
        elif self._patience <= 0:
            room = ROOMY * budget / rendering
            if not self._taken or (self._taken[-1].name == "denoiser" and self.scale < 1):
                self._rescale(max(room, 1))
            elif room > self._taken[-1].gain:
                self._taken.pop()
        self.scale = min(1.0, max(self.scale, least))

    def _rescale(self, factor: float) -> None:
        """By whole steps, to at most `factor` times the pixels."""
        self.scale *= STEP ** math.floor(math.log(factor, STEP**2))


def render_size(window: tuple[int, int], scale: float) -> tuple[int, int]:
    scale = min(scale, LARGEST_SIDE / max(window))
    width, height = (max(1, round(side * scale)) for side in window)
    return width, height
