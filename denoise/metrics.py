"""Scores of an image against a reference. All take (height, width, 3) linear radiance; NumPy only.

A reference has noise of its own. Where a function takes several references of the same picture, two
independent ones take that noise out: the mean of (x - r₁)(x - r₂) is the squared error against the truth.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Colors = NDArray[np.floating[Any]]

LUMINANCE = (0.2126, 0.7152, 0.0722)
"""Of linear Rec. 709."""

MID_GREY = 0.18
_RELATIVE_FLOOR = 0.01  # Rousselle et al. 2011, here in exposed units
_LEAST_ERROR = 1e-10  # caps PSNR at 100 dB; the product of two errors can even be negative


def luminance(image: Colors) -> Colors:
    """(height, width)."""
    return np.asarray(image @ np.array(LUMINANCE))


def exposure(*references: Colors) -> float:
    """The factor that puts the median luminance at mid grey; of the lit pixels, if most are black."""
    values = luminance(np.mean(references, axis=0))
    if np.median(values) <= 0:
        values = values[values > 0]
    return MID_GREY / float(np.median(values)) if values.size else 1.0


def encode(image: Colors, scale: float) -> Colors:
    """What PSNR is taken on: x/(1 + x) of the exposed image, to the power 1/2.2. In [0, 1)."""
    exposed = np.maximum(image, 0) * scale
    return np.asarray((exposed / (1 + exposed)) ** (1 / 2.2))


def psnr(image: Colors, *references: Colors) -> float:
    """In dB, against one reference or two independent ones."""
    scale = exposure(*references)
    return _decibels([encode(image, scale) - encode(reference, scale) for reference in references])


def temporal_psnr(images: Sequence[Colors], *references: Sequence[Colors]) -> float:
    """PSNR of the error's change between two consecutive frames. Each argument is such a pair."""
    scale = exposure(*(pair[1] for pair in references))
    change, *true = (encode(now, scale) - encode(before, scale) for before, now in (images, *references))
    return _decibels([change - value for value in true])


def relative_squared_error(image: Colors, *references: Colors) -> float:
    """The mean of (x - r)² / (r² + 0.01), after exposure."""
    scale, truth = exposure(*references), np.mean(references, axis=0, dtype=np.float64)
    product = (image - references[0]).astype(np.float64) * (image - references[-1])
    return max(float(np.mean(product / (truth**2 + _RELATIVE_FLOOR / scale**2))), 0.0)


def energy_ratio(image: Colors, *references: Colors, emission: Colors | None = None) -> float:
    """Mean radiance over the references'. The converged `emission`, if given, is taken out of both."""
    apart = 0.0 if emission is None else float(np.mean(emission, dtype=np.float64))
    found, true = (float(np.mean(values, dtype=np.float64)) - apart for values in (image, references))
    return found / true if true > 0 else float(found <= 0)


def _decibels(errors: Sequence[Colors]) -> float:
    return float(-10 * np.log10(max(np.mean(errors[0] * errors[-1], dtype=np.float64), _LEAST_ERROR)))
