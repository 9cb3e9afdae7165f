"""The denoisers without a history of their own making, and `accumulate`."""

import numpy as np
import OpenImageIO as oiio
import pytest

from denoise import catalog, metrics
from denoise.frame import Frame, View

pytestmark = pytest.mark.usefixtures("backend")


def test_a_hole_is_filled_from_its_own_object():
    samples = np.indices((4, 6)).sum(0) % 2
    objects = np.broadcast_to(np.arange(6) // 3, (4, 6))
    light = np.where(objects, 10.0, 1.0)
    frame = Frame.from_arrays(noisy=(light * samples)[..., None], samples=samples, object_id=objects)
    np.testing.assert_allclose(catalog.create("none")(frame).to_numpy()[..., 0], light, rtol=5e-3)


def test_accumulate_is_the_mean_of_the_samples_until_something_moves():
    values = np.random.default_rng(0).random((7, 4, 6, 3))
    samples = np.indices((7, 4, 6)).sum(0)[..., None] % 2
    denoiser, view = catalog.create("accumulate"), View(np.eye(4), (5, 5, 3, 2))
    for value, count in zip(values, samples, strict=True):
        frame = Frame.from_arrays(noisy=value * count, samples=count)
        frame.view, frame.previous_view, frame.scene_changed = view, view, False
        image = denoiser(frame).to_numpy()
    np.testing.assert_allclose(image, (values * samples).sum(0) / samples.sum(0), rtol=1e-3)
    raw = catalog.create("none")(frame).to_numpy()
    frame.previous_view = View(np.diag([-1.0, 1, -1, 1]), view.intrinsics)
    np.testing.assert_array_equal(denoiser(frame).to_numpy(), raw)


@pytest.mark.parametrize(("name", "least_gain"), [("spatial", 10), ("nlm", 10), ("oidn", 10)])
def test_another_renderers_still_is_cleaned(assets, name, least_gain):
    if name == "oidn":
        pytest.importorskip("mitsuba_oidn")

    def read(file):
        return oiio.ImageBuf(str(assets / "frames/cornell_1spp" / file)).get_pixels(oiio.FLOAT)[
            128:320, 128:320
        ]

    color, truth = read("color.hdr"), read("color-64spp.hdr")
    frame = Frame.from_arrays(noisy=color, albedo=read("albedo.hdr"), normal=read("normal.hdr") * 2 - 1)
    image = catalog.create(name)(frame).to_numpy()
    print(metrics.psnr(image, truth), metrics.psnr(color, truth), metrics.energy_ratio(image, color))
    assert metrics.psnr(image, truth) > metrics.psnr(color, truth) + least_gain
    assert metrics.energy_ratio(image, color) == pytest.approx(1, abs=0.05)


def test_oidn_at_half_a_sample_a_pixel():
    pytest.importorskip("mitsuba_oidn")
    samples = np.indices((48, 48)).sum(0) % 2
    light = np.random.default_rng(0).exponential(1, (48, 48, 3)) * samples[..., None]
    frame = Frame.from_arrays(noisy=light, samples=samples, albedo=0.5, normal=(0, 0, 1))
    image = catalog.create("oidn")(frame).to_numpy()
    assert image.mean() == pytest.approx(1, abs=0.1) and image.std() < 0.15


@pytest.mark.parametrize("name", ["spatial", "nlm", "svgf", "asvgf"])
def test_a_very_dark_colour_keeps_its_hue(backend, name):
    """Red cloth behind tinted glass."""
    albedo = np.broadcast_to(np.float32([4e-3, 1e-4, 2e-4]), (12, 16, 3))
    frame = Frame.from_arrays(direct_diffuse=3 * albedo, albedo=albedo, depth=2.0)
    np.testing.assert_allclose(catalog.create(name)(frame).to_numpy(), 3 * albedo, rtol=0.01)
