import numpy as np
import pytest

from denoise import metrics

GREY = np.full((200, 200, 3), 5.0)


def noisy(seed, deviation=0.25):
    return GREY + np.random.default_rng(seed).normal(0, deviation, GREY.shape)


def test_psnr_of_a_known_error_at_any_brightness():
    error = (0.36 / 1.36) ** (1 / 2.2) - (0.18 / 1.18) ** (1 / 2.2)
    for scale in (1e-3, 1, 1e3):
        assert metrics.psnr(2 * scale * GREY, scale * GREY) == pytest.approx(-20 * np.log10(error))


def test_two_references_take_their_noise_out():
    truth = metrics.psnr(noisy(0), GREY)
    assert metrics.psnr(noisy(0), noisy(1)) == pytest.approx(truth - 3, abs=0.1)
    assert metrics.psnr(noisy(0), noisy(1), noisy(2)) == pytest.approx(truth, abs=0.1)


def test_temporal_psnr_sees_flicker_and_not_a_steady_error():
    assert metrics.temporal_psnr([noisy(0), noisy(0)], [GREY, GREY]) == 100
    flicker = metrics.temporal_psnr([noisy(0), noisy(1)], [GREY, GREY])
    assert flicker == pytest.approx(metrics.psnr(noisy(0), GREY) - 3, abs=0.1)


def test_relative_error_and_energy():
    assert metrics.relative_squared_error(2 * GREY, GREY) == pytest.approx(0.18**2 / (0.18**2 + 0.01))
    assert metrics.energy_ratio(GREY + 1, GREY, GREY, emission=GREY - 2) == pytest.approx(1.5)


def test_mostly_black_pictures_have_a_finite_score():
    stars = np.zeros((9, 9, 3))
    assert metrics.psnr(stars, stars) == 100 and metrics.energy_ratio(stars, stars) == 1
    stars[4, 4] = 2
    assert metrics.exposure(stars) == pytest.approx(0.09)
