"""The scores on clips made in NumPy, where each fault is put in by hand and its size is known."""

import numpy as np
import pytest
from scipy import ndimage

from denoise import ghosting, metrics, perceptual

HEIGHT, WIDTH, FRAMES, SPEED = 48, 128, 24, 3
COLUMNS = np.arange(WIDTH) + np.zeros((HEIGHT, 1))
WALL = np.repeat((0.3 + 0.15 * np.sin(COLUMNS * 1.3))[..., None], 3, axis=2)


def bar(frame):
    return np.abs(COLUMNS - 20 - SPEED * frame) < 8


def truth(frame):
    return np.where(bar(frame)[..., None], 1.0, WALL)


def uncovered(frame):
    return (bar(frame - ghosting.NEW_FRAMES) & ~bar(frame))[..., None]


def scored(output, reference_noise=0.05, brightness=1.0):
    """`output(frame, random)` is a denoiser's picture of a bright bar that crosses a striped wall."""
    random, follow, tally = np.random.default_rng(0), ghosting.Truth(), ghosting.Tally()
    for frame in range(FRAMES):
        references = [
            brightness * truth(frame) * random.normal(1, reference_noise, WALL.shape) for _ in range(2)
        ]
        depth, motion = np.where(bar(frame), 1.0, 2.0), np.dstack([-SPEED * bar(frame), 0 * COLUMNS])
        instant = follow(
            references, motion=motion, depth=depth, previous_depth=depth, object_id=bar(frame) * 1
        )
        tally.add([brightness * output(frame, random) for _ in range(2)], instant)
    return tally.result()


def stale(frame, random):
    weights = 0.8 ** np.arange(frame + 1)
    past = np.average([truth(frame - k) for k in range(frame + 1)], axis=0, weights=weights)
    return np.where(bar(frame)[..., None], 1.0, past)


def blurred(frame, random):
    return np.where(uncovered(frame), ndimage.gaussian_filter(WALL, (2, 2, 0)), truth(frame))


def noisy(frame, random):
    return truth(frame) * np.where(uncovered(frame), random.uniform(0.5, 1.5, WALL.shape), 1)


@pytest.mark.parametrize(("output", "kind"), [*zip((stale, blurred, noisy), ghosting.CURES, strict=True)])
@pytest.mark.parametrize("brightness", [1e-3, 1e3])
def test_each_fault_is_named_and_measured_in_levels(output, kind, brightness):
    found, random = scored(output, brightness=brightness), np.random.default_rng(1)
    scale = metrics.exposure(truth(0))
    errors = [
        metrics.encode(output(k, random), scale) - metrics.encode(truth(k), scale) for k in range(FRAMES)
    ]
    assert found.dominant == kind
    assert 0.55 < getattr(found, kind) / (255 * np.sqrt(np.mean(np.square(errors)))) < 1.1
    assert all(
        getattr(found, other) < 0.4 * getattr(found, kind) for other in ghosting.CURES if other != kind
    )


def test_the_references_noise_is_no_fault():
    found = scored(lambda frame, random: truth(frame), reference_noise=0.3)
    assert found.dominant is None
    assert found.stale_history + found.disocclusion_blur + found.lag < 0.1


def test_raw_samples_have_no_bias():
    found = scored(lambda frame, random: truth(frame) * (random.random(WALL.shape) < 0.2) / 0.2)
    assert (found.stale_history, found.disocclusion_blur, found.dominant) == (0, 0, "noise_trail")


def test_blur_everywhere_is_not_stale_history():
    found = scored(lambda frame, random: ndimage.gaussian_filter(truth(frame), (1.5, 1.5, 0)))
    assert found.stale_history < found.disocclusion_blur / 3


@pytest.mark.parametrize("late", [1, 3])
def test_lag_is_in_frames(late):
    follow, tally = ghosting.Truth(), ghosting.Tally()
    still = {"motion": np.zeros((HEIGHT, WIDTH, 2)), "depth": COLUMNS * 0 + 1, "object_id": COLUMNS * 0}
    for frame in range(80):
        lit = [WALL * (1 + max(k, 0) / 100) for k in (frame, frame - late)]
        tally.add([lit[1]] * 2, follow([lit[0]] * 2, previous_depth=still["depth"], **still))
    assert tally.result().lag == pytest.approx(late, rel=0.15)


def test_ssim_and_flip_grow_worse_with_the_error_at_any_brightness():
    noise = np.random.default_rng(0).uniform(-1, 1, WALL.shape)
    assert (perceptual.ssim(WALL, WALL), perceptual.flip(WALL, WALL)) == pytest.approx((1, 0), abs=1e-6)
    slight, strong = (WALL * (1 + amount * noise) for amount in (0.1, 0.8))
    assert 1 > perceptual.ssim(slight, WALL) > 0.9 > perceptual.ssim(strong, WALL)
    assert 0 < 2 * perceptual.flip(slight, WALL) < perceptual.flip(strong, WALL) < 1
    for score in (perceptual.ssim, perceptual.flip):
        assert score(1e3 * strong, 1e3 * WALL) == pytest.approx(score(strong, WALL), rel=1e-3)
