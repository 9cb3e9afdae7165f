"""What can be set on the display. Apart from `display`, so that reading it does not import Taichi."""

from dataclasses import dataclass

from denoise.settings import Settings, setting

TONEMAPS = ("agx", "neutral", "none")


@dataclass(frozen=True)
class DisplaySettings(Settings):
    exposure: float | None = setting(
        None,
        "Radiance is multiplied by 2 to this power before the tone map. Automatic if not given.",
        limits=(-100, 100),
        unit="stops",
    )
    tonemap: str = setting(
        "agx",
        "agx rolls highlights off like film, neutral keeps the colours of materials, none clips at 1.",
        choices=TONEMAPS,
    )
