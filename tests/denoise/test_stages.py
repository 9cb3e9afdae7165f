"""Each kernel against a plain NumPy statement of its mathematics."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from denoise import catalog
from denoise.frame import Frame, View
from denoise.stages import atrous, edges, gradient, reflection, reproject, variance

SHAPE = (24, 30)
ROW, COLUMN = np.indices(SHAPE)
RANDOM = np.random.default_rng(5).uniform(0.5, 1.5, (8, *SHAPE, 3))
INNER = np.s_[4:-4, 4:-4]


def frame(changed=False, **channels):
    result = Frame.from_arrays({"depth": 4.0, "previous_depth": 4.0, "gradient": 0.0} | channels)
    result.scene_changed = changed
    return result


def view(denoiser, name):
    return denoiser.views()[name].to_numpy()


def shifted(values, dy, dx):
    """Each pixel's neighbour, and zero outside."""
    return ndimage.shift(values, (-dy, -dx, 0)[: values.ndim], order=0)


def squared(values):
    return (values**2).sum(axis=-1)


def test_accumulation_is_a_running_mean_and_variance_of_radiance_over_albedo(backend):
    denoiser, albedo = catalog.create("svgf", stability=0.8), RANDOM[7] / 2
    blend = reproject.FORGETTING[1] / (4 * 15**0.8)
    length, mean = 0, 0
    for light in RANDOM[:6]:
        denoiser(frame(indirect_diffuse=light * albedo, albedo=albedo))
        length = length * (1 - blend) + 1
        mean = mean + (light - mean) / length
    close = np.isclose(view(denoiser, "accumulated indirect"), mean, rtol=2e-3)
    assert close.mean() > 0.98  # the clamp may catch a few by chance
    assert np.median(view(denoiser, "history length")[..., 1]) * 60 == pytest.approx(length, abs=0.03)
    error = np.sqrt(RANDOM[:6].var(axis=0).sum(axis=-1) / length / squared(mean))
    assert 1 <= np.median(view(denoiser, "noise")[..., 1] / error) < 1.5  # the first frames borrow variance


def test_clean_history_is_read_with_a_cubic_filter(cpu):
    def light(x):
        return np.repeat(20 + np.sin(x)[..., None], 3, axis=-1)

    denoiser = catalog.create("svgf")
    for _ in range(40):
        denoiser(frame(direct_diffuse=light(COLUMN)))
    denoiser(frame(direct_diffuse=np.zeros((*SHAPE, 3)), samples=0, motion=(0.5, 0)))
    taps = [light(COLUMN + k) for k in (-1, 0, 1, 2)]
    cubic = np.clip(np.tensordot([-1 / 16, 9 / 16, 9 / 16, -1 / 16], taps, 1), *np.sort(taps[1:3], axis=0))
    np.testing.assert_allclose(view(denoiser, "accumulated direct")[INNER], cubic[INNER], atol=0.01)


@pytest.mark.parametrize(
    "change", [{"depth": 5.0}, {"object_id": 1}, {"normal": (1.0, 0, 0)}, {"depth": 0.0}], ids=str
)
def test_each_history_tap_is_tested_on_its_own(backend, change):
    other = (COLUMN % 2 == 1)[..., None]
    plain = {"depth": 4.0, "object_id": 0, "normal": (0, 0, 1.0)}
    stripes = {name: np.where(other, value, plain[name]) for name, value in change.items()}
    denoiser = catalog.create("svgf")
    denoiser(frame(indirect_diffuse=np.where(other, 9.0, np.ones(3)), **stripes))
    denoiser(frame(indirect_diffuse=np.zeros((*SHAPE, 3)), samples=0, motion=(0.5, 0.25)))
    np.testing.assert_allclose(view(denoiser, "accumulated indirect")[INNER], 1, rtol=1e-3)


def test_history_is_compared_with_the_depth_that_the_surface_had(backend):
    for previous_depth, length in ((4.0, 2), (3.0, 1)):
        denoiser = catalog.create("svgf")
        denoiser(frame(noisy=RANDOM[0]))
        denoiser(frame(noisy=RANDOM[1], depth=3.0, previous_depth=previous_depth))
        np.testing.assert_allclose(view(denoiser, "history length")[..., 1] * 60, length, atol=0.1)


def spatial_variance(color, signal):
    rays = []
    for dx, dy in ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)):
        known = [shifted(np.ones(SHAPE), k * dy, k * dx) for k in (1, 2)]
        squares = [squared(shifted(color, k * dy, k * dx) - color) / 2 * known[k - 1] for k in (1, 2)]
        rays.append((sum(squares), sum(known)))
    rays = np.array(rays)
    pairs = rays + np.roll(rays, 1, axis=0)
    calmest = np.where(pairs[:, 1] > 1.5, pairs[:, 0] / np.maximum(pairs[:, 1], 1), np.inf).min(axis=0)
    whole = (rays[:, 0].sum(0) + variance.LONELY * squared(color)) / (rays[:, 1].sum(0) + variance.LONELY)
    return variance.SPATIAL_VARIANCE[signal] * np.minimum(whole, variance.CALM_LIMIT[signal] * calmest)


def test_one_frame_is_filtered_as_the_formulas_say(backend):
    color, signal = RANDOM[0] ** 3 * np.where(COLUMN < 15, 1, 6)[..., None], 1
    normal = np.where((ROW < 12)[..., None], (0, 0, 1), np.array((0, 35, 122)) / 127)
    denoiser = catalog.create("spatial")
    image = denoiser(frame(indirect_diffuse=color, normal=normal)).to_numpy()

    noise = spatial_variance(color, signal)
    np.testing.assert_allclose(
        view(denoiser, "noise")[..., 1], np.sqrt(noise / squared(color)).clip(0, 1), rtol=0.01
    )
    noise = noise + atrous.VARIANCE_FLOOR[signal] * squared(color)
    for step in denoiser.qualities[1].steps:
        level = np.log2(step)
        tolerance = atrous.COLOR_TOLERANCE[signal] * atrous.YOUNG_TOLERANCE[signal]
        tolerance *= atrous.COLOR_TOLERANCE_GROWTH[signal] ** level
        relief = atrous.NORMAL_SHARPNESS[signal] * (1 + atrous.NORMAL_CONFIDENCE)
        relief *= atrous.NORMAL_SHARPNESS_GROWTH**level
        side = atrous.SIDE_WEIGHT[signal] * atrous.SIDE_GROWTH[signal] ** level
        colors = noises = weights = 0
        for dy, dx in itertools.product((-1, 0, 1), repeat=2):
            tap, tap_noise, tap_normal = (shifted(v, dy * step, dx * step) for v in (color, noise, normal))
            distance = squared(tap - color) / (tolerance * (noise + atrous.NEIGHBOUR_VARIANCE * tap_noise))
            weight = (
                side ** (abs(dy) + abs(dx)) * (1 + relief * squared(tap_normal - normal) + distance) ** -4
            )
            weight *= tap_noise > 0
            colors = colors + weight[..., None] * tap
            noises = noises + weight**2 * tap_noise
            weights = weights + weight
        color, noise = colors / weights[..., None], noises / weights**2
    np.testing.assert_allclose(image, color, rtol=0.02)


def test_a_slanted_plane_is_one_surface_and_a_step_in_depth_is_two(backend):
    def spread(depth):
        light = np.where(COLUMN < 15, 1, 2)[..., None] * RANDOM[0] ** 4
        image = catalog.create("spatial")(frame(indirect_diffuse=light, depth=depth)).to_numpy()
        return image[:, 15].mean() / image[:, 14].mean()

    assert spread(1 / (1 - 0.03 * COLUMN)) == pytest.approx(spread(4.0), rel=0.01)
    assert spread(4.0) < 1.3 and spread(np.where(COLUMN < 15, 4, 8)) > 1.8


def test_a_hard_shadow_follows_this_frames_samples(cpu):
    """The edge lies in the middle of column 15, so jitter puts that on either side."""
    denoiser = catalog.create("svgf")
    for k in range(32):
        denoiser(frame(direct_diffuse=np.where((15 + k % 2 > COLUMN)[..., None], 10.0, np.full(3, 0.1))))
        filtered = view(denoiser, "filtered")[12, 15, 0]
        if k > 16:
            clear = 1 / (1 + (edges.EDGE_NOISE + edges.EDGE_YOUTH / k) / 4)  # the variance is a quarter step²
            share = min(edges.EDGE_SHARE * clear**2, 1)
            assert filtered == pytest.approx(5.05 + share * (4.95 if k % 2 else -4.95), abs=0.6)


def test_lambda_is_the_largest_significant_relative_change(backend):
    old = np.random.default_rng(0).exponential(1, (8, 10))
    new = old * np.where(np.arange(10) < 3, 0.3, 1)
    denoiser, samples = catalog.create("asvgf"), np.stack([old, new, old, old], axis=-1)
    for _ in range(2):
        denoiser(frame(changed=True, noisy=RANDOM[0], gradient=samples))

    difference, larger, noise, found = new - old, np.maximum(old, new), (new - old) ** 2, np.zeros_like(old)
    for step, significance in zip(gradient.STEPS, gradient.SIGNIFICANCE, strict=True):
        line = np.zeros(2 * step + 1)
        line[::step] = 0.3, 0.4, 0.3
        kernel = np.outer(line, line)
        if step == 2:
            found = np.maximum(
                found, gradient.DILATION * ndimage.maximum_filter(found, footprint=kernel, mode="constant")
            )
        difference, larger = (
            ndimage.convolve(values, kernel, mode="constant") for values in (difference, larger)
        )
        noise = ndimage.convolve(noise, kernel**2, mode="constant")
        found = np.maximum(found, (abs(difference) - significance * np.sqrt(noise)) / larger)
    shown = view(denoiser, "lambda")[1::3, 1::3]
    np.testing.assert_allclose(shown[..., 0], found, atol=0.01)
    assert found.max() > 0.4 and not shown[..., 2].any()


def test_a_reflection_is_fetched_from_where_its_image_was(backend):
    """A mirror 4 m away shows a ramp that is 4 m behind it. The camera steps 8 cm to the right."""
    lens, denoiser = (100, 100, 15, 12), catalog.create("svgf")
    channels = {"direct_specular": (10.0 + COLUMN)[..., None], "specular_albedo": 1, "hit_distance": 4}
    first = frame(**channels, roughness=0)
    second = frame(**channels, roughness=0, samples=0, motion=(2, 0))
    first.view = first.previous_view = second.previous_view = View(np.eye(4), lens)
    second.view = View(np.eye(4) + 0.08 * np.eye(4, k=3), lens)
    assert reflection.epipole(second) == pytest.approx((8, 0, 0))
    denoiser(first), denoiser(second)
    np.testing.assert_allclose(
        view(denoiser, "accumulated specular")[INNER][..., 0], (11 + COLUMN)[INNER], atol=0.03
    )


def test_anti_aliasing_at_rest_is_the_running_mean(backend):
    denoiser = catalog.create("svgf", stability=1)
    for light in RANDOM:
        image = denoiser(frame(emission=light, depth=0.0)).to_numpy()
    np.testing.assert_allclose(image, RANDOM.mean(axis=0), rtol=1e-3)


@pytest.mark.parametrize(("quality", "most_error"), [("fast", 0.2), ("balanced", 0.1)])
def test_anti_aliasing_in_motion_is_a_box_filter(cpu, quality, most_error):
    """Jittered point samples of a wave four pixels long, which moves by a fraction of a pixel each frame."""
    denoiser, frequency = catalog.create("svgf", quality=quality), np.pi / 2
    for k in range(40):
        jitter = k * 0.618034 % 1 - 0.5
        wave = 2 + np.sin(frequency * (COLUMN + jitter + 0.37 * k))
        current = frame(emission=wave[..., None], depth=0.0, motion=(0.37, 0))
        current.view, current.jitter = View(np.eye(4), (100, 100, 15, 12)), (jitter, 0.0)
        image = denoiser(current).to_numpy()[..., 0]
    truth = 2 + np.sin(frequency * (COLUMN + 0.37 * k)) * np.sinc(frequency / 2 / np.pi)
    assert (image - truth)[:, 2:20].std() < most_error


def test_a_moving_star_keeps_its_energy(cpu):
    denoiser, energies = catalog.create("svgf"), []
    for k in range(40):
        jitter = k * 0.618034 % 1 - 0.5
        star = (abs(COLUMN + jitter - 22 + 0.37 * k) < 0.5) & (ROW == 12)
        current = frame(emission=100.0 * star, depth=0.0, motion=(0.37, 0), noisy=100.0 * star[..., None])
        current.view, current.jitter = View(np.eye(4), (100, 100, 15, 12)), (jitter, 0.0)
        image = denoiser(current).to_numpy()[..., 0]
        energies.append(image.sum())
    assert np.mean(energies[10:]) == pytest.approx(100, rel=0.05)
    assert image[12, 7:9].sum() > 0.8 * image.sum()
