"""Faults that denoisers are known for, on frames that are stated in NumPy, with the right result."""

import numpy as np
import pytest

from denoise import catalog
from denoise.frame import CHANNELS, Frame, View

ADAPTIVE = ("asvgf", "kpcn")
TEMPORAL = ("svgf", *ADAPTIVE)
FILTERS = ("spatial", "nlm", *TEMPORAL)
ALL = ("none", "accumulate", *FILTERS)
SHAPE = (36, 48)
ROW, COLUMN = np.indices(SHAPE)
PACKING = 3e-3  # the filter passes its values on in 16 bits


def wall(index=0, *, direct=0.0, indirect=0.0, shape=SHAPE, spp=1, changed=False, **channels):
    """A frame of a grey wall that faces a camera. `direct` and `indirect` are radiance, per pixel or not."""
    samples = (np.indices(shape).sum(0) + index) % 2 if spp == 0.5 else np.ones(shape)
    for name, value in (("direct_diffuse", direct), ("indirect_diffuse", indirect)):
        channels[name] = np.repeat((value * samples)[..., None], 3, axis=2)
    channels = {"albedo": 0.5, "depth": 4.0, "gradient": 0.0, "samples": samples} | channels
    frame = Frame.from_arrays({"previous_depth": channels["depth"]} | channels)
    frame.index, frame.scene_changed = index, changed
    pan = motion if isinstance(motion := channels.get("motion"), tuple) else (0, 0)
    frame.view, frame.previous_view = (
        View(np.eye(4), (500, 500, shape[1] / 2 + x, shape[0] / 2 + y)) for x, y in ((0, 0), pan)
    )
    return frame


def noise(index, mean=1.0):
    """Samples whose deviation is as large as their mean."""
    return np.random.default_rng(index).exponential(1, SHAPE) * mean


def play(denoiser, frames):
    """The green channel of every result."""
    denoiser = catalog.create(denoiser)
    return np.array([denoiser(frame).to_numpy()[..., 1] for frame in frames])


def gradient(old, new):
    """The gradient of a diffuse signal, taken at the middle of each stratum."""
    old, new = (np.broadcast_to(value, SHAPE)[1::3, 1::3] for value in (old, new))
    return np.stack([old, new, 0 * old, 0 * old], axis=-1)


def buffers(owner):
    """Every device array that a denoiser holds, but for the network's constants and the meter's zeros."""
    if hasattr(owner, "from_numpy") and hasattr(owner, "element_shape"):
        return [owner]
    if not type(owner).__module__.startswith("denoise"):
        return []
    parts = owner._asdict() if isinstance(owner, tuple) else vars(owner)
    return [one for key, part in parts.items() if key not in ("_weights", "_sums") for one in buffers(part)]


@pytest.mark.parametrize("spp", [0.5, 1])
@pytest.mark.parametrize("name", ALL)
def test_d1_nothing_that_a_buffer_held_before_is_seen(backend, name, spp):
    frames = []
    for k in range(4):
        ground = 10 + 3 * k < ROW
        light = noise(k, 1e-3) * ground
        frames.append(wall(k, indirect=light, depth=4.0 * ground, motion=(0, -3), spp=spp, changed=True))
    used = catalog.create(name)
    play(used, [wall(0), wall(1), frames[0]])
    for buffer in buffers(used):
        values = buffer.to_numpy()
        values.view(np.uint8).fill(255)  # NaN, however it is unpacked
        buffer.from_numpy(values)
    used.reset()
    images = play(used, frames)
    np.testing.assert_array_equal(images, play(name, frames))
    assert np.isfinite(play(used, [wall(k, spp=spp) for k in range(3)])).all()
    assert not images[-1, :18].any() and images[-1, 22:].mean() == pytest.approx(1e-3, rel=0.1)


@pytest.mark.parametrize("name", ALL)
def test_d2_wild_samples_leave_no_trace_and_emitters_are_kept(cpu, name):
    wild, emission = np.ones(SHAPE), np.zeros((*SHAPE, 3))
    wild[5, 5:25:5] = np.nan, np.inf, 1e30, -4
    emission[20:25, 30:35] = 1000
    light = [np.where(emission[..., 0], 0, wild if k == 3 else 1) for k in range(24)]
    images = play(name, (wall(k, indirect=light[k], emission=emission) for k in range(24)))
    assert np.isfinite(images).all() and images.min() >= 0
    np.testing.assert_allclose(images[:, 20:25, 30:35], 1000, rtol=5e-3)
    if name == "kpcn":  # while nothing moves it keeps all history, and so what a firefly may keep
        assert images[-1, :12].max() < 2.2 and images[-1, :12].min() > 0.9
    elif name != "accumulate":  # which is the plain mean
        np.testing.assert_allclose(images[-1, :12], 1, rtol=0.4)
        assert (images[-1, :12] - 1).sum() < 50  # of the 1e30, what a firefly may keep, over 20 frames


@pytest.mark.parametrize("name", ALL)
def test_d2_no_value_in_any_channel_spoils_the_output(backend, name):
    random, denoiser = np.random.default_rng(0), catalog.create(name)
    values = np.array(
        [np.nan, np.inf, -np.inf, 3e38, 1e30, -1e30, 1e-38, 1e-20, -1, 0, 0.3, 1, 1, 1], np.float32
    )
    frame = Frame(SHAPE[::-1], gradient=True)
    for index in range(3):
        layers = {key: (*SHAPE, len(c.components)) for key, c in CHANNELS.items() if c.encoding != "integer"}
        layers = {key: shape for key, shape in layers.items() if key in frame.channels}
        frame.write(
            {key: random.choice(values, shape) for key, shape in (layers | {"gradient": (12, 16, 4)}).items()}
        )
        frame.view = View(np.eye(4) + np.eye(4, k=3) * index, (50, 50, 24, 18))
        assert np.isfinite(denoiser(frame).to_numpy()).all()
        assert all(np.isfinite(view.to_numpy()).all() for view in denoiser.views().values())
        frame.cut, frame.previous_view = False, frame.view


@pytest.mark.parametrize(
    ("name", "quality"),
    [*((name, "balanced") for name in ALL), *((name, "fast") for name in ADAPTIVE), ("asvgf", "high")],
)
def test_d3_a_constant_stays_constant_and_grey_stays_grey(backend, name, quality):
    denoiser = catalog.create(name, quality=quality)
    for shape, spp in (((1, 1), 1), ((17, 33), 0.5), ((181, 321), 1)):
        for index in range(2):
            frame = wall(index, direct=0.3, indirect=0.41, shape=shape, spp=spp, motion=(0.3, -0.6))
            frame.jitter = (0.4, -0.2)
            image = denoiser(frame).to_numpy()
            np.testing.assert_allclose(image, 0.71, rtol=PACKING)
            assert np.ptp(image) < 2e-4
    for index in range(2):
        image = denoiser(wall(index, indirect=noise(index))).to_numpy()
        # A processor may fuse a multiply-add in some channels only, and one tap then rounds another way.
        np.testing.assert_allclose(image, image[..., [1, 2, 0]], rtol=PACKING / 10)


@pytest.mark.parametrize("name", FILTERS)
def test_d4_stars_and_lamps_keep_their_energy_and_have_no_halo(backend, name):
    emission, sky = np.zeros((*SHAPE, 3)), COLUMN < 24
    emission[4::9, 4:20:7], emission[16:18, 35:37] = 50, 1000
    frames = (wall(k, direct=noise(k, 0.01) * ~sky, emission=emission, depth=4.0 * ~sky) for k in range(6))
    for image in play(name, frames)[[0, -1]]:
        lit = emission[..., 0] > 0
        np.testing.assert_allclose(image[lit], emission[lit, 0], rtol=0.01)
        assert not image[sky & ~lit].any() and image[~lit].max() < 0.1


@pytest.mark.parametrize("name", ADAPTIVE)
def test_d4_a_star_smaller_than_a_pixel_converges_to_its_share(cpu, name):
    frames = (
        wall(k, depth=0.0, emission=((ROW == 9) & (COLUMN == 9)) * 80.0 * (k % 4 == 1)) for k in range(48)
    )
    images = play(name, frames)
    assert images[-4:, 9, 9].mean() == pytest.approx(20, rel=0.03) and np.count_nonzero(images[-1]) == 1


def switch(name, before, after, frames=3):
    """The frames after the direct light has gone from `before` to `after`, on noisy samples."""
    levels = [before] * 30 + [after] * frames
    return play(
        name,
        (
            wall(
                k,
                direct=noise(k, level),
                changed=True,
                gradient=gradient(*(noise(k - 1 + (k == 0), v) for v in (levels[max(k - 1, 0)], level))),
            )
            for k, level in enumerate(levels)
        ),
    )[30:]


@pytest.mark.parametrize("before", [1.0, 1.0 * (abs(COLUMN - 24) > 6)], ids=["lamp", "shadow"])
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d5_the_gradient_removes_light_that_has_gone(cpu, name, before):
    after = 0.05 if np.isscalar(before) else np.roll(before, 12, axis=1)
    change = np.broadcast_to(before - after, SHAPE)
    left, by_svgf = (
        ((switch(one, before, after)[2] - after) * change).sum() / (change**2).sum() for one in (name, "svgf")
    )
    assert abs(left) < 0.1 and by_svgf > 3 * abs(left)


@pytest.mark.parametrize("name", TEMPORAL)
def test_d7_a_flash_is_forgotten_within_one_history_length(cpu, name):
    levels = [1.0] * 30 + [20.0] * 5 + [1.0] * 35
    frames = (
        wall(
            k,
            direct=noise(k, level),
            changed=True,
            gradient=gradient(noise(k, levels[max(k - 1, 0)]), noise(k, level)),
        )
        for k, level in enumerate(levels)
    )
    error = np.sqrt(((play(name, frames) - 1) ** 2).mean(axis=(1, 2)))
    # A fixed blend only decays: in samples this noisy, the clamp cannot tell a flash from fireflies.
    assert error[34] > 5 and error[-1] < (1.5 * error[20:30].max() if name in ADAPTIVE else 0.1 * 19)


@pytest.mark.parametrize("name", ("accumulate", *TEMPORAL))
def test_d7_nothing_outlives_a_cut(backend, name):
    frames = [wall(k, indirect=noise(k, 50 if k < 3 else 1)) for k in range(6)]
    frames[3].cut = True
    np.testing.assert_array_equal(play(name, frames)[3:], play(name, frames[3:]))


@pytest.mark.parametrize("spp", [0.5, 1])
@pytest.mark.parametrize("name", TEMPORAL)
def test_d8_the_wall_behind_a_pillar_is_right_at_once(cpu, name, spp):
    def frame(k):
        pillar = (3 * k <= COLUMN) & (3 * k + 8 > COLUMN)
        motion = np.stack([-3.0 * pillar, 0 * pillar], axis=-1)
        light = noise(k, np.where(pillar, 8, 1))
        made = wall(k, indirect=light, depth=np.where(pillar, 2, 4), object_id=pillar, motion=motion, spp=spp)
        if (
            name == "kpcn"
        ):  # given a camera, it takes pixels for point samples and guesses at the edge between
            made.view = made.previous_view = None
        return made

    images = play(name, map(frame, range(12)))
    strips = np.array([images[k, :, 3 * k - 3 : 3 * k] for k in range(4, 12)])
    assert strips.mean() == pytest.approx(1, abs=0.05) and strips.std() < 0.25


@pytest.mark.parametrize("name", TEMPORAL)
def test_d9_sun_stripes_keep_their_contrast_under_a_noisy_sky(cpu, name):
    def sun(k):
        """Stripes four pixels wide, which the camera pans over at 0.4 pixels a frame, and their middles."""
        phase = (COLUMN + 0.4 * k) % 8
        return 3 * np.clip(2.5 - abs(phase - 4), 0, 1), abs(phase - 4) < 1, abs(phase - 4) > 3

    frames = (
        wall(k, direct=sun(k)[0] + noise(k, 0.5), indirect=noise(k + 99), motion=(0.4, 0)) for k in range(30)
    )
    image, (_, bright, dark) = play(name, frames)[-1], sun(29)
    assert image[bright].mean() - image[dark].mean() == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("name", FILTERS)
def test_d13_rare_bright_samples_keep_their_energy_at_any_brightness(cpu, name):
    def frames(scale):
        for k in range(24):
            frame = wall(k, indirect=scale * (0.1 + 20.0 * (noise(k) > 4.6)))
            frame.pre_exposure = 0.6 / scale
            yield frame

    images = play(name, frames(1))
    mean = np.mean([0.1 + 20.0 * (noise(k) > 4.6) for k in range(24)])
    assert images[-8:].mean() == pytest.approx(mean, rel=0.05 if name in TEMPORAL else 0.15)
    if name in TEMPORAL:
        assert images[-1].max() < 1.5 * mean
    for scale in (2.0**-10, 2.0**10):
        np.testing.assert_allclose(play(name, frames(scale)) / scale, images, rtol=1e-2)


def test_d14_a_thousand_still_frames_do_not_drift(cpu):
    truth = np.where(COLUMN < 24, 1.0, 2.0)
    frames = [wall(k, direct=noise(k, truth), spp=0.5, motion=(5e-4, 0)) for k in range(50)]
    images = play("asvgf", frames * 20)
    np.testing.assert_allclose(images[999], images[299], rtol=5e-3)
    assert images[999].mean() == pytest.approx(1.5, rel=0.02)
    assert images[999, :, 26].mean() - images[999, :, 21].mean() > 0.85


def test_d14_the_network_keeps_converging_and_does_not_drift(cpu):
    truth = np.where(COLUMN < 24, 1.0, 2.0)
    images = play("kpcn", (wall(k, direct=noise(k, truth), spp=0.5) for k in range(1000)))[[7, 31, 299, 999]]
    error = (images / truth - 1).std(axis=(1, 2))
    assert error[0] > error[1] > error[2] > 0.9 * error[3]
    assert images[2:].mean(axis=(1, 2)) == pytest.approx(1.5, rel=0.02)
    assert images[-1, :, 24].mean() - images[-1, :, 23].mean() > 0.85


@pytest.mark.parametrize("name", ADAPTIVE)
def test_a_black_or_pure_colour_does_not_tint_its_neighbours(cpu, name):
    albedo = np.array([(0.8, 0.8, 0.8), (0.8, 0, 0), (0, 0, 0)])[(ROW // 2 + COLUMN // 2) % 3]
    denoiser = catalog.create(name)
    for k in range(16):
        image = denoiser(Frame.from_arrays(noisy=albedo * noise(k)[..., None], albedo=albedo)).to_numpy()
    np.testing.assert_allclose(image[albedo[..., 1] > 0].mean(0), 0.8, rtol=0.03)
    assert image[albedo == 0].max() < 2e-3


def test_stability_trades_noise_for_lag(cpu):
    flicker, lag = [], []
    for stability in (0, 1):
        images = switch(catalog.create("svgf", stability=stability), 1.0, 0.7, frames=8)
        flicker.append(np.diff(images - images.mean(axis=(1, 2), keepdims=True), axis=0).std())
        lag.append(images[-1].mean() - 0.7)
    assert flicker[1] < 0.75 * flicker[0] and lag[0] < lag[1] / 2


def test_a_still_picture_loses_the_network_s_blur(cpu):
    """Detail in the light that no guide shows, and a sample that is wild."""
    truth = np.where((ROW + COLUMN) % 2, 0.5, 2.0)
    wild = (ROW == 5) & (COLUMN == 5)
    frames = (wall(k, indirect=np.where(wild & (k == 3), 1e30, noise(k, truth))) for k in range(400))
    images = play("kpcn", frames)
    early, late = (np.median(image[truth > 1]) - np.median(image[truth < 1]) for image in images[[15, -1]])
    assert early < 0.75 and late > 1.25 and images[-1].max() < 10  # the true contrast is 1.5


def test_stability_moves_the_network_s_lag(cpu):
    """The light falls by a tenth, which the gradient does not report."""
    flicker, lag = [], []
    for stability in (0, 1):
        frames = (wall(k, direct=noise(k, 1 if k < 40 else 0.9), changed=True) for k in range(48))
        images = play(catalog.create("kpcn", stability=stability), frames)[40:]
        flicker.append(np.diff(images - images.mean(axis=(1, 2), keepdims=True), axis=0).std())
        lag.append(images[-1].mean() - 0.9)
    assert flicker[1] < 0.5 * flicker[0] and lag[0] < 0.02 < lag[1]


@pytest.mark.parametrize("behind", [0.0, 4.0], ids=["sky", "wall"])
@pytest.mark.parametrize("speed", [0.3, 1.3])
@pytest.mark.parametrize("name", ADAPTIVE)
def test_a_moving_lamp_leaves_no_trail(cpu, name, speed, behind):
    denoiser, left = catalog.create(name), 8 + 20 * speed
    for k in range(21):
        jitter = k * 0.618034 % 1 - 0.5
        lamp = (abs(COLUMN + jitter - 10 - speed * k) < 2) & (abs(ROW - 18) < 3)
        guides = {"depth": np.where(lamp, 2, behind), "object_id": lamp, "albedo": 0.5 * ~lamp}
        motion = np.stack([-speed * lamp, 0 * lamp], axis=-1)
        frame = wall(
            k, direct=0.1 * ~lamp * (behind > 0), emission=500 * lamp, motion=motion, changed=True, **guides
        )
        frame.jitter, frame.emission_changed = (jitter, 0.0), False
        image = denoiser(frame).to_numpy()[..., 0]
    assert image[:, : int(left) - 1].max() < (0.15 if name == "asvgf" else 0.25)  # of 500
    assert image[18].sum() == pytest.approx(2000, rel=0.1)


def test_without_a_gradient_the_clamp_follows_clean_light(cpu):
    frames = [
        Frame.from_arrays(direct_diffuse=np.full((*SHAPE, 3), 1.0 if k < 40 else 0.1)) for k in range(52)
    ]
    images = play("svgf", frames)
    assert images[-1].max() < 0.1 + 0.9 * 0.15  # a plain blend would still hold 70%
    np.testing.assert_array_equal(play("asvgf", frames)[:40], images[:40])


@pytest.mark.parametrize("rate", [0.03, 0.1, 0.2, 0.4])
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d13_fireflies_are_spread_while_the_light_changes(cpu, name, rate):
    frames = (
        wall(k, indirect=0.1 + 20.0 * (noise(k) > 4.6), changed=True, gradient=gradient(1.0, 1 - rate))
        for k in range(12)
    )
    images = play(name, frames)[4:]
    assert images.max() < 4 * images.mean()
