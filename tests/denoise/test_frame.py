import numpy as np
import pytest

from denoise.errors import UsageError
from denoise.frame import CHANNELS, Frame
from denoise.image import Image

pytestmark = pytest.mark.usefixtures("backend")


def random_channels(height=5, width=7):
    random = np.random.default_rng(1)
    values = {}
    for name, channel in CHANNELS.items():
        value = random.uniform(0.1, 9, (height, width, len(channel.components))).squeeze()
        if channel.encoding == "direction":
            value = (value - 4) / np.linalg.norm(value - 4, axis=-1, keepdims=True)
        values[name] = value.astype(np.int32 if channel.encoding == "integer" else np.float32)
    parts = ("emission", "direct_diffuse", "indirect_diffuse", "direct_specular", "indirect_specular")
    values["noisy"] = sum(values[name] for name in parts)
    values["gradient"] = random.random((2, 3, 4), np.float32)
    return values


def test_every_channel_comes_back():
    values = random_channels()
    frame = Frame.from_arrays(values)
    assert frame.size == (7, 5) and not frame.missing and set(frame.channels) == set(values)
    for name, value in values.items():
        assert frame[name].to_numpy().dtype == value.dtype
        np.testing.assert_allclose(frame[name].to_numpy(), value, rtol=1e-4, atol=1e-4, err_msg=name)
    np.testing.assert_array_equal(frame.first_hit.motion.to_numpy(), values["first_hit.motion"])
    np.testing.assert_array_equal(frame.depth.to_numpy(), values["depth"])


def test_numpy_reads_channels_and_images_as_their_values():
    values = np.arange(18.0).reshape(2, 3, 3)
    np.testing.assert_array_equal(np.asarray(Image.from_numpy(values)), values, strict=False)
    assert np.array(Frame.from_arrays(noisy=values, depth=2).depth, np.float64).tolist() == [[2] * 3] * 2


def test_tensors_hold_the_same_values():
    torch = pytest.importorskip("torch")
    frame = Frame.from_arrays(random_channels())
    assert frame.object_id.to_torch().dtype == torch.int32
    np.testing.assert_array_equal(frame.normal.to_torch().cpu(), frame.normal.to_numpy())
    image = Image.from_numpy(frame.albedo.to_torch())
    np.testing.assert_array_equal(image.to_torch().cpu(), frame.albedo.to_numpy())


@pytest.mark.parametrize("sky", [0, -1, 1e10, np.inf, np.nan])
def test_colour_without_a_surface_becomes_emission(sky):
    frame = Frame.from_arrays(noisy=np.full((1, 2, 3), 2.0), depth=[[3, sky]])
    assert frame.depth.to_numpy().tolist() == [[3, 0]]
    assert frame.object_id.to_numpy().tolist() == [[0, -1]]
    assert frame.normal.to_numpy().tolist() == [[[0, 0, 1], [0, 0, 0]]]
    assert frame.emission.to_numpy()[0, :, 0].tolist() == [0, 2]
    assert frame.indirect_diffuse.to_numpy()[0, :, 0].tolist() == [2, 0]
    assert "motion" in frame.missing and "depth" not in frame.missing


def test_a_stale_gradient_reads_as_zero():
    frame = Frame.from_arrays(random_channels())
    frame.scene_changed = False
    assert not frame.gradient.to_numpy().any()


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ({"depth": np.ones((2, 2))}, "needs colour"),
        ({"noisy": np.ones((2, 2, 3)), "albedo": np.ones((3, 2, 3))}, r"albedo has the shape \(3, 2, 3\)"),
        ({"noisy": np.ones((2, 2, 3)), "albido": 1}, "no channel 'albido'"),
    ],
)
def test_wrong_arrays_are_refused(channels, message):
    with pytest.raises(UsageError, match=message):
        Frame.from_arrays(channels)


def test_absent_optional_channels_are_named():
    frame = Frame((2, 2))
    for name in ("first_hit", "gradient"):
        with pytest.raises(UsageError, match=name):
            getattr(frame, name)
