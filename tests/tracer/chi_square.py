"""Pearson's test of a sampler against its density."""

import numpy as np
from scipy import stats

from tests.tracer.estimates import SIGNIFICANCE

ROWS, COLUMNS = 16, 32
"""Cells on the sphere, evenly spaced in both angles about +Y."""

_LEAST_EXPECTED = 10


def assert_counts(cells, chances):
    """`cells` holds each sample's cell, or -1 for a lost one, which has what `chances` leave of 1."""
    assert chances.min() >= 0 and chances.sum() < 1.003
    observed = np.bincount(cells + 1, minlength=len(chances) + 1)
    expected = np.append(max(1 - chances.sum(), 0), chances) * len(cells)
    # The chance of a loss is a difference of large sums, and takes up their error of quadrature.
    slack = np.append(0.002 * len(cells), np.zeros(len(chances))) ** 2
    rare = (expected < _LEAST_EXPECTED) & (slack == 0)
    observed, expected, slack = (np.append(v[~rare], v[rare].sum()) for v in (observed, expected, slack))
    statistic = ((observed - expected) ** 2 / (np.maximum(expected, _LEAST_EXPECTED) + slack)).sum()
    assert len(expected) > 4
    assert stats.chi2.sf(statistic, len(expected) - 1) > SIGNIFICANCE, (statistic, len(expected))


def sphere_grid(fineness):
    """Directions (n, 3) and solid angles (n,): `fineness` squared of them in each cell."""
    rows, columns = ROWS * fineness, COLUMNS * fineness
    polar, azimuth = ((np.indices((rows, columns)) + 0.5) * np.pi / rows).reshape(2, -1)
    sine = np.sin(polar)
    grid = np.stack([sine * np.cos(azimuth), np.cos(polar), sine * np.sin(azimuth)], axis=1)
    return grid, sine * (np.pi / rows) ** 2


def assert_directions(samples, grid, chances):
    """`samples` are unit vectors, or zero if lost. `chances` are those of the directions of `grid`."""
    lengths = np.linalg.norm(samples, axis=1)
    np.testing.assert_allclose(lengths[lengths != 0], 1, atol=1e-3)
    assert_counts(np.where(lengths, _cells(samples), -1), np.bincount(_cells(grid), chances, ROWS * COLUMNS))


def _cells(directions):
    x, y, z = directions.T
    row = np.minimum(np.arccos(y.clip(-1, 1)) / np.pi * ROWS, ROWS - 1).astype(int)
    return row * COLUMNS + np.floor(np.arctan2(z, x) / (2 * np.pi) * COLUMNS).astype(int) % COLUMNS
