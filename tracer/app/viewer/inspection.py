"""Which channel, intermediate or check is shown instead of the result."""

import math
import time

from denoise.denoiser import Denoiser
from denoise.frame import Frame
from denoise.transfer import Readable
from tracer.app.encoding import Rgba
from tracer.app.viewer.guide_check import GuideCheck
from tracer.app.viewer.views import Coding, Legend, Painter, legend_for
from tracer.display import Display, DisplaySettings

RESULT, GUIDE_CHECK = "result", "guide check"
RANGE_SECONDS = 1.0  # between looks at whether the legend's range still holds the values


class Inspection:
    def __init__(self) -> None:
        self.name = RESULT
        self.legend: Legend | None = None
        self._tool: Painter | GuideCheck | None = None
        self._plain = Display(DisplaySettings(exposure=0, tonemap="none"))
        self._ranged = 0.0

    def picture(self, frame: Frame, denoiser: Denoiser, display: Display) -> Rgba | None:
        """None for the result, which also takes over from a view that this frame or denoiser lacks."""
        if self._tool and self._tool.image.size != frame.size:
            self._tool = None
        if self.name == GUIDE_CHECK:
            if not isinstance(self._tool, GuideCheck):
                self._tool, self.legend = GuideCheck(frame.size), None
            return self._plain(self._tool(frame)).to_numpy()
        source = self._source(frame, denoiser)
        if source is None:
            self.name, self.legend, self._tool = RESULT, None, None
            return None
        if not isinstance(self._tool, Painter):
            self._tool = Painter(frame.size)
        if self.legend is None or self.legend.name != self.name:
            self.legend, self._ranged = legend_for(self.name, denoiser), -math.inf
        ranged = self.legend.coding in (Coding.AMOUNT, Coding.MOTION) and self.name != "gradient"
        if ranged and time.monotonic() > self._ranged + RANGE_SECONDS:
            self.legend.widen(source.to_numpy()[::4, ::4])
            self._ranged = time.monotonic()
        shown = display if self.legend.coding == Coding.RADIANCE else self._plain
        return shown(self._tool(source, self.legend)).to_numpy()

    def _source(self, frame: Frame, denoiser: Denoiser) -> Readable | None:
        if self.name in (RESULT, GUIDE_CHECK):
            return None
        return frame[self.name] if self.name in frame.channels else denoiser.views().get(self.name)
