"""Independent estimates of one picture, and tests of whether two sets of them have the same mean."""

from dataclasses import replace

import numpy as np
from scipy import stats

from tracer import Renderer

PIXELS = 12
BATCHES = 16
SIGNIFICANCE = 1e-4
"""The chance that a test of a right renderer fails after a change to its random numbers."""

_SYSTEMATIC = 0.005  # of a pixel: the renderers round and offset rays differently


def side(effort, samples=100):
    """Of the square image that gives each of `PIXELS` × `PIXELS` pixels `samples` in a batch."""
    return PIXELS * round((samples * effort) ** 0.5)


def binned(images):
    """(BATCHES, PIXELS, PIXELS, 3) means of blocks."""
    block = np.shape(images)[1] // PIXELS
    return np.array(images, np.float64).reshape(-1, PIXELS, block, PIXELS, block, 3).mean(axis=(2, 4))


def references(scene, size, time=0.0, first_seed=0, **settings):
    renderer = Renderer(scene, (size, size), "none", **settings)
    return binned([renderer.reference(time, 1, seed=first_seed + k).to_numpy() for k in range(BATCHES)])


def frames(scene, size, **settings):
    """As the frame loop traces them. At 0.5 spp a batch is two frames, which fill each other's holes."""
    renderer, images = Renderer(scene, (size, size), "none", **settings), []
    count = 2 if renderer.settings.spp < 1 else 1
    for batch in range(BATCHES):
        renderer.settings, total = replace(renderer.settings, seed=100 + batch), 0
        for index in range(count):
            frame = renderer.trace(index=index)
            total += frame.noisy.to_numpy() - frame.emission.to_numpy() * (1 - 1 / count)
        images.append(total)
    return binned(images)


def assert_same(found, expected, effort, tolerance=0.01):
    """Each colour's mean within `tolerance`, and Welch's test on every pixel with Bonferroni's correction."""
    assert np.isfinite(found).all() and expected.mean() > 0
    means = [values.mean(axis=(0, 1, 2)) for values in (found, expected)]
    np.testing.assert_allclose(*means, rtol=tolerance / effort**0.5)
    found, expected = found.mean(axis=3), expected.mean(axis=3)
    variance = (found.var(axis=0, ddof=1) + expected.var(axis=0, ddof=1)) / BATCHES
    floor = _SYSTEMATIC * np.maximum(expected.mean(axis=0), expected.mean())
    scores = (found.mean(axis=0) - expected.mean(axis=0)) / np.sqrt(variance + floor**2)
    limit = stats.t.isf(SIGNIFICANCE / 2 / scores.size, BATCHES - 1)
    assert np.abs(scores).max() < limit, f"pixels differ by these standard errors:\n{scores.round(1)}"
    # A small error in many pixels. The t distribution's variance is under 1.2.
    assert np.square(scores).sum() < 1.2 * stats.chi2.isf(SIGNIFICANCE, scores.size), scores.round(1)
