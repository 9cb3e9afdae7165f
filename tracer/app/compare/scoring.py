"""One denoiser's scores over a clip, frame by frame. No device is involved, so any thread may score."""

import base64
import io
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import ndimage

from denoise import ghosting, metrics, perceptual
from denoise.foreign import LAMP
from denoise.metrics import Colors


@dataclass(frozen=True)
class Measure:
    heading: str
    digits: int
    best: float  # the value to be closest to


MEASURES = {
    "psnr": Measure("PSNR", 2, 1e9),
    "temporal_psnr": Measure("Temporal PSNR", 2, 1e9),
    "ssim": Measure("SSIM", 4, 1),
    "flip": Measure("FLIP", 4, 0),
    "relative_squared_error": Measure("Rel. MSE", 4, 0),
    "energy_ratio": Measure("Energy", 3, 1),
    "stale_history": Measure("Stale history", 2, 0),
    "disocclusion_blur": Measure("Disoccl. blur", 2, 0),
    "noise_trail": Measure("Noise trail", 2, 0),
    "lag": Measure("Lag", 2, 0),
    "denoise_ms": Measure("Denoise ms", 2, 0),
    "frame_ms": Measure("Frame ms", 2, 0),
}


class Score:
    """With `brief`, only what a point on the curve of stability against lag needs."""

    def __init__(self, brief: bool) -> None:
        self.brief = brief
        self.per_frame: dict[str, list[float]] = defaultdict(list)
        self.pictures: list[str] = []
        self.error_maps: list[str] = []
        self._tally = ghosting.Tally()
        self._before: tuple[Colors, Sequence[Colors]] | None = None

    def add(
        self,
        outputs: Sequence[Colors],
        instant: ghosting.Instant,
        emission: Colors,
        picture: NDArray[np.uint8] | None,
    ) -> None:
        """A frame's output for two seeds; the first is scored. A `picture` joins the report's clip."""
        image, references = outputs[0], instant.references
        self._tally.add(outputs, instant)
        found = {"psnr": metrics.psnr(image, *references)}
        if self._before:
            pairs = zip(self._before[1], references, strict=True)
            found["temporal_psnr"] = metrics.temporal_psnr((self._before[0], image), *pairs)
        self._before = image, references
        if not self.brief:
            found["flip"], error_map = perceptual.flip_map(image, *references)
            found["ssim"] = perceptual.ssim(image, *references)
            found["relative_squared_error"] = metrics.relative_squared_error(image, *references)
            found["energy_ratio"] = _energy_ratio(image, instant, emission)
            if picture is not None:
                self.pictures.append(embedded(picture))
                self.error_maps.append(embedded((255 * error_map + 0.5).astype(np.uint8), quality=70))
        for name, value in found.items():
            self.per_frame[name].append(value)

    def summary(self) -> dict[str, Any]:
        """Means over the clip, the ghosting scores, and the cure for the kind that dominates."""
        found = self._tally.result()
        means = {name: statistics.fmean(values) for name, values in self.per_frame.items()}
        for name in (name for name in means if name.endswith("psnr")):
            # Of the mean error, so that a few perfect frames cannot make up for a bad one.
            means[name] = -10 * math.log10(
                statistics.fmean(10 ** (-one / 10) for one in self.per_frame[name])
            )
        return {
            **means,
            **asdict(found),
            "dominant": found.dominant,
            "cure": ghosting.CURES.get(found.dominant or ""),
        }


def _energy_ratio(image: Colors, instant: ghosting.Instant, emission: Colors) -> float:
    """Away from lamps: whether a frame's jitter hits a tiny one can outweigh all the light that it casts."""
    clear = ndimage.maximum_filter(emission.max(axis=2), 5) * instant.scale < LAMP
    kept = clear if clear.any() else ~clear
    return metrics.energy_ratio(
        image[kept], *(one[kept] for one in instant.references), emission=emission[kept]
    )


def embedded(picture: NDArray[np.uint8], quality: int = 92) -> str:
    """A JPEG with full colour resolution, as a data URL."""
    buffer = io.BytesIO()
    PIL.Image.fromarray(picture).convert("RGB").save(buffer, "JPEG", quality=quality, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
