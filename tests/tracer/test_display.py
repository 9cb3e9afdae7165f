import numpy as np
import pytest

from denoise.image import Image
from tracer.display import Display, DisplaySettings, meter, nearly_black

pytestmark = pytest.mark.usefixtures("backend")


def image_of(values):
    return Image.from_numpy(np.asarray(values, np.float32))


def developed(values, **settings):
    return Display(DisplaySettings(**settings))(image_of(values)).to_numpy()


def srgb(linear):
    linear = np.clip(linear, 0, 1)
    return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def test_no_tone_map_is_exposed_srgb():
    colors = np.random.default_rng(0).random((17, 33, 3)) ** 4 * 5
    picture = developed(colors, exposure=-2, tonemap="none")
    assert picture.shape == (17, 33, 4)
    assert np.abs(picture[..., :3] - srgb(colors / 4)).max() < 0.51
    assert (picture[..., 3] == 255).all()


def test_neutral_gives_back_a_lit_material_s_colour():
    base = np.random.default_rng(0).uniform(0.04, 0.76, (8, 8, 3))
    assert np.abs(developed(base + 0.04, exposure=0, tonemap="neutral")[..., :3] - srgb(base)).max() < 0.51


@pytest.mark.parametrize("tonemap", ["agx", "neutral", "none"])
def test_grey_stays_grey_from_black_to_white(tonemap):
    ramp = np.repeat(2.0 ** np.linspace(-20, 90, 500)[None, :, None], 3, axis=2)
    picture = developed(ramp, exposure=0, tonemap=tonemap)[0, :, :3].astype(int)
    assert np.ptp(picture, axis=1).max() == 0
    assert (np.diff(picture[:, 0]) >= 0).all()
    assert (picture[0, 0], picture[-1, 0]) == (0, 255)


def test_agx_puts_mid_grey_in_the_middle_and_whitens_bright_colours():
    grey, red = developed([[[0.18] * 3, [500, 0, 0]]], exposure=0)[0, :, :3]
    assert grey[0] == pytest.approx(127, abs=2)
    assert red.min() > 240


@pytest.mark.parametrize("tonemap", ["agx", "neutral", "none"])
def test_bad_values_are_black_and_huge_ones_white(tonemap):
    values = np.repeat([[[np.nan], [-1], [1e30]]], 3, axis=2)
    assert developed(values, exposure=60, tonemap=tonemap)[0, :, 0].tolist() == [0, 0, 255]


@pytest.mark.parametrize("level", [1e-12, 1, 1e12])
@pytest.mark.parametrize("shape", [(1, 1), (17, 33), (181, 321)])
def test_meter_brings_a_constant_to_mid_grey(level, shape):
    assert meter(image_of(np.full((*shape, 3), level))) * level == pytest.approx(0.18, rel=1e-4)


def test_meter_ignores_noise_background_and_lamps():
    rng = np.random.default_rng(0)
    clean = np.full((360, 640, 3), 2.0)
    noisy = clean * (rng.random((360, 640, 1)) < 0.05) / 0.05
    alone = np.pad(clean[:160, :200], ((100, 100), (200, 240), (0, 0)))
    lamp = clean.copy()
    lamp[:20, :60] = 1e5
    for values in (noisy, alone, lamp):
        assert meter(image_of(values)) == pytest.approx(0.09, rel=0.15)
    assert meter(image_of(clean * 0)) == 1


def test_automatic_exposure_holds_until_it_adapts():
    display = Display(DisplaySettings(tonemap="none"))
    dim, bright = (image_of(np.full((4, 4, 3), level)) for level in (0.01, 0.015))
    first = display(dim).to_numpy()
    assert display(bright).to_numpy()[0, 0, 0] == round(float(srgb(0.75)))
    assert first[0, 0, 0] == round(float(srgb(0.5)))  # and the earlier download is untouched
    display.adapt(bright, seconds=0.2)
    assert np.log2(0.5 / 0.015) < display.exposure < np.log2(0.5 / 0.01)
    display.adapt(bright)
    assert np.array_equal(display(bright).to_numpy(), first)


def test_a_picture_with_contrast_is_exposed_for_mid_grey():
    image, display = image_of(np.ones((192, 1, 3)) * 2.0 ** np.linspace(-4, 4, 192)[:, None]), Display()
    display(image)
    assert 2**display.exposure == pytest.approx(meter(image))


def test_nearly_black():
    dim = np.full((32, 32, 3), 1e-4)
    assert nearly_black(developed(dim, exposure=0))
    assert not nearly_black(developed(dim))
