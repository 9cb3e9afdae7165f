"""The denoisers by name, and their settings. Importing this does not import Taichi."""

import importlib
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from denoise.errors import UsageError
from denoise.settings import Settings, setting

if TYPE_CHECKING:
    from denoise.denoiser import Denoiser

_BUILT_IN = {
    "none": ("baselines.Raw", "The samples as they are, with the holes of 0.5 spp filled"),
    "accumulate": ("baselines.Accumulate", "The mean of the frames since anything last moved"),
    "spatial": ("svgf.Spatial", "The variance-guided filter on each frame alone; cannot ghost"),
    "nlm": ("nlm.NonLocalMeans", "Guided non-local means on each frame alone; cannot ghost"),
    "svgf": ("svgf.SVGF", "Variance-guided filtering over space and time, with a fixed blend"),
    "asvgf": ("svgf.ASVGF", "SVGF that measures where light has changed: sharp, steady and quick"),
    "kpcn": ("kpcn.denoiser.KPCN", "A small trained network chooses the filters' weights: the best picture"),
    "oidn": ("oidn.OpenImageDenoise", "Intel Open Image Denoise, a network for single frames; an extra"),
}

NAMES = {name: description for name, (_, description) in _BUILT_IN.items()}
"""Each built-in denoiser's one-line description, in the order of menus and digit keys."""

DEFAULT = "auto"
"""Stands for `automatic()` wherever a denoiser is named."""
QUALITIES = ("fast", "balanced", "high")


@dataclass(frozen=True)
class DenoiserSettings(Settings):
    """Every denoiser takes these, and uses those that apply to it."""

    quality: str = setting(
        "balanced",
        "How many signals are filtered apart, in how many passes. Higher costs time and memory.",
        choices=QUALITIES,
    )
    stability: float = setting(
        0.8,
        "0 is quick to react, 1 is steady, with 60 frames of history. Higher costs lag.",
        limits=(0.0, 1.0),
    )
    weights: str | None = setting(None, "Weights for kpcn, in place of the shipped ones.", unit="file")


def automatic() -> str:
    """`kpcn` where it runs in half precision and so holds the frame rate, else `asvgf`. Starts the device."""
    from denoise import device

    return "kpcn" if device.start() == "cuda" else "asvgf"


def create(spec: Any = DEFAULT, **settings: Any) -> "Denoiser":
    """A denoiser from its name, from `file.py:Class`, or from an instance, which keeps its own settings.

    `settings` are fields of `DenoiserSettings`.
    """
    known = [declared.name for declared in fields(DenoiserSettings)]
    if unknown := sorted(set(settings) - set(known)):
        raise UsageError(f"A denoiser has no setting '{unknown[0]}'. It has {', '.join(known)}.")
    chosen = DenoiserSettings(**settings)
    if isinstance(spec, str) and ".py:" not in spec:
        spec = automatic() if spec == DEFAULT else spec
        if spec not in _BUILT_IN:
            names = ", ".join(NAMES)
            raise UsageError(f"There is no denoiser named '{spec}'. Choose {names} or file.py:Class.")
        module, name = _BUILT_IN[spec][0].rsplit(".", 1)
        denoiser: Denoiser = getattr(importlib.import_module(f"denoise.{module}"), name)(chosen)
        return denoiser
    from denoise import custom

    return custom.adopt(spec, chosen)
