"""The sampler's numbers, and the spectrum of the noise that they leave in a frame."""

import numpy as np
import pytest

from denoise.compiler import kernel, ti
from denoise.device import Floats
from scenes import shapes
from tests.tracer import chi_square
from tests.tracer.props import facing, glowing, lambert, tracing
from tracer import sampler

pytestmark = pytest.mark.usefixtures("backend")


@kernel
def _draw(side: ti.i32, frames: ti.i32, seed: ti.u32, dimension: ti.i32, spread: ti.i32, out: Floats) -> None:
    for index, y, x in ti.ndrange(frames, side, side):
        key, at = sampler.pixel_key(x, y, 0), 4 * ((index * side + y) * side + x)
        triple = sampler.triple(key, ti.u32(index), seed, dimension, spread)
        for c in ti.static(range(3)):
            out[at + c] = triple[c]
        out[at + 3] = sampler.uniform(key, ti.u32(index), seed, dimension)


def numbers(side, frames, spread, seed=0, dimension=0):
    """(frames, side, side, 4): a triple, and an independent number."""
    values = np.zeros((frames, side, side, 4), np.float32)
    _draw(side, frames, seed, dimension, int(spread), values.ravel())
    return values


def assert_uniform(values, steps):
    values = values.reshape(-1, values.shape[-1])
    assert values.min() >= 0 and values.max() < 1
    cells = np.ravel_multi_index((values * steps).astype(int).T, (steps,) * values.shape[1])
    chi_square.assert_counts(cells, np.full(steps ** values.shape[1], steps ** -values.shape[1]))


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize(("side", "frames"), [(256, 1), (1, 65536)], ids=["in space", "in time"])
def test_the_numbers_of_a_surface_are_jointly_uniform_and_independent_of_the_next(side, frames, spread):
    first = numbers(side, frames, spread, dimension=2)
    assert_uniform(first, 6)
    assert_uniform(
        np.concatenate([first[..., :3], numbers(side, frames, False, dimension=6)[..., :3]], -1), 3
    )


@pytest.mark.parametrize("spread", [False, True])
def test_one_sample_is_uniform_over_seeds(spread):
    assert_uniform(np.array([numbers(4, 3, spread, seed)[2, 1, 3, :3] for seed in range(2000)]), 4)


def test_spread_numbers_are_even_among_neighbours_and_over_a_few_frames():
    def disc(values):
        return np.square(values[..., :2]).sum(axis=-1) < 1

    spread, independent = disc(numbers(64, 16, True)), disc(numbers(64, 16, False))
    for shape, axes in (((16, 16, 4, 16, 4), (2, 4)), ((16, -1), 0)):
        assert spread.reshape(shape).mean(axes).var() < 0.5 * independent.reshape(shape).mean(axes).var()


@pytest.mark.parametrize("parity", [0, 1])
def test_jitter_covers_the_pixel_on_either_colour_of_the_checkerboard(parity):
    offsets = np.array([sampler.jitter(index, 7) for index in range(parity, 450, 2)])
    counts = np.histogram2d(*offsets.T, bins=(3, 5), range=[(-0.5, 0.5)] * 2)[0]
    assert counts.sum() == 225 and counts.min() >= 12


@pytest.mark.parametrize("spp", [0.5, 1, 2])
@pytest.mark.parametrize("signal", ["direct_diffuse", "indirect_diffuse"])
def test_noise_is_white_or_blue_and_no_two_pixels_share_it(signal, spp):
    """The view is so narrow that every pixel has the same true value."""
    scene = facing(shapes.box((6, 6, 8), lambert()), fov_y=1e-3)
    scene.add(shapes.quad((3, 3), glowing(double_sided=True)), translation=(2, 0, -2), rotation=(0, 1, 0, 1))
    renderer, power = tracing(scene, (64, 64), spp=spp), 0
    for _ in range(24):
        frame = renderer.trace()
        values, traced = frame[signal].to_numpy()[..., 0], frame.samples.to_numpy() > 0
        power += np.abs(np.fft.fft2((values - values[traced].mean()) * traced)) ** 2
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(64), np.fft.fftfreq(64)))
    assert power[(frequency > 0) & (frequency < 0.12)].mean() < 1.1 * power.mean()
    correlation = np.fft.ifft2(power).real.ravel()
    assert correlation[1:].max() < 0.1 * correlation[0]
