"""Which channel, intermediate or check is shown instead of the result."""

import math
import time

from denoise.denoiser import Denoiser
from denoise.frame import Frame
from denoise.image import Image
from denoise.transfer import Readable
from tracer.app.encoding import Rgba
from tracer.app.viewer.guide_check import GuideCheck
from tracer.app.viewer.views import Coding, Legend, Painter, legend_for
from tracer.display import Display, DisplaySettings

RESULT, ERROR, GUIDE_CHECK = "result", "error", "guide check"
LARGEST_ERROR = 20  # 8-bit levels; fixed, so that denoisers can be compared
RANGE_SECONDS = 1.0  # between looks at whether the legend's range still holds the values


class Inspection:
    def __init__(self) -> None:
        self.name = RESULT
        self.legend: Legend | None = None
        self.source: Readable | None = None
        """The values that the last picture showed."""
        self._tool: Painter | GuideCheck | None = None
        self._plain = Display(DisplaySettings(exposure=0, tonemap="none"))
        self._ranged = 0.0

    def picture(self, frame: Frame, denoiser: Denoiser, display: Display, error: Image | None) -> Rgba | None:
        """None for the result, which also takes over from a view that this frame or denoiser lacks."""
        if self._tool and self._tool.image.size != frame.size:
            self._tool = None
        self.source = source = error or self._find(frame, denoiser)
        if self.name == GUIDE_CHECK:
            if not isinstance(self._tool, GuideCheck):
                self._tool, self.legend = GuideCheck(frame.size), None
            return self._plain(self._tool(frame)).to_numpy()
        if source is None:
            self.name, self.legend, self._tool = RESULT, None, None
            return None
        if not isinstance(self._tool, Painter):
            self._tool = Painter(frame.size)
        if self.legend is None or self.legend.name != self.name:
            self.legend, self._ranged = self._legend(denoiser), -math.inf
        ranged = self.legend.coding in (Coding.AMOUNT, Coding.MOTION) and not self.legend.fixed
        if ranged and time.monotonic() > self._ranged + RANGE_SECONDS:
            self.legend.widen(source.to_numpy()[::4, ::4])
            self._ranged = time.monotonic()
        shown = display if self.legend.coding == Coding.RADIANCE else self._plain
        return shown(self._tool(source, self.legend)).to_numpy()

    def _legend(self, denoiser: Denoiser) -> Legend:
        if self.name != ERROR:
            return legend_for(self.name, denoiser)
        about = "In 8-bit levels, with the noise that the reference still has"
        return Legend(ERROR, Coding.AMOUNT, about, top=LARGEST_ERROR, fixed=True)

    def _find(self, frame: Frame, denoiser: Denoiser) -> Readable | None:
        if self.name in (RESULT, GUIDE_CHECK):
            return None
        return frame[self.name] if self.name in frame.channels else denoiser.views().get(self.name)
