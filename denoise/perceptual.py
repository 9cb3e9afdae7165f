"""Scores that model the eye. Like those of `metrics`, they take (height, width, 3) linear radiance."""

import flip_evaluator
import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

from denoise import metrics
from denoise.errors import UsageError
from denoise.metrics import Colors

LEAST_SIDE = 11  # SSIM's window


def ssim(image: Colors, *references: Colors) -> float:
    """Structural similarity (Wang et al. 2004) with the references' mean, on `metrics.encode`. 1 is best."""
    if min(image.shape[:2]) < LEAST_SIDE:
        raise UsageError(f"SSIM needs images of {LEAST_SIDE} pixels a side or more, not {image.shape[:2]}.")
    paper = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return float(structural_similarity(*_encoded(image, references), data_range=1, channel_axis=2, **paper))


def flip(image: Colors, *references: Colors) -> float:
    """The mean FLIP error (Andersson et al. 2020), on `metrics.encode`. From 0, which is best, to 1."""
    return flip_map(image, *references)[0]


def flip_map(image: Colors, *references: Colors) -> tuple[float, NDArray[np.float32]]:
    """`flip`, and its picture: (height, width, 3) sRGB, from black through purple to yellow."""
    picture, mean, _ = flip_evaluator.evaluate(*_encoded(image, references), "LDR", parameters={})
    return float(mean), picture


def _encoded(image: Colors, references: tuple[Colors, ...]) -> list[Colors]:
    scale = metrics.exposure(*references)
    return [metrics.encode(one, scale).astype(np.float32) for one in (np.mean(references, axis=0), image)]
