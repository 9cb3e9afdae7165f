"""The kernel-predicting denoiser: its two implementations, its weights and their files."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from denoise import catalog, metrics
from denoise.catalog import DenoiserSettings
from denoise.errors import UsageError
from denoise.frame import Frame
from denoise.kpcn import clips, weights
from denoise.kpcn.denoiser import KPCN
from denoise.kpcn.network import ARCHITECTURES
from scenes import Camera, Environment, Light, Material, Scene, shapes
from tracer import Renderer

SIZE = (45, 27)  # odd at several of the U-Net's levels
FRAMES, CUT = 8, 6
QUALITIES = [pytest.param("fast", marks=pytest.mark.whole_frames), "balanced"]

# The mean and the worst difference of tone-mapped values, which run from 0 to 1. PyTorch keeps everything in
# single precision. Taichi stores history in 16 and 21 bits, and on CUDA runs the network in half precision.
TOLERANCE, ON_CUDA = (2e-4, 3e-3), (1e-3, 0.04)


@pytest.fixture(scope="module")
def clip(backend):
    """A camera that pans and stops, a box that moves, a glossy ball, a lamp, the sky, and a cut."""
    scene = Scene()
    scene.environment = Environment(np.full((1, 1, 3), (0.2, 0.3, 0.5)))
    scene.add(shapes.box((8, 0.2, 8), Material(base_color=(0.6, 0.5, 0.4))), translation=(0, -0.1, 0))
    scene.add(shapes.sphere(0.6, Material(metallic=1, roughness=0.2), 16, 8), translation=(0.9, 0.6, 0))
    scene.add(light=Light(intensity=30), translation=(1, 3, 2))
    box = scene.add(shapes.box(material=Material(base_color=(0.8, 0.1, 0.1))))
    renderer = Renderer(scene, SIZE, "none", gradient=True, bounces=2)
    frames, planes, gradients = [], [], []
    for k in range(FRAMES):
        box.translation = (-1.5 + 0.1 * min(k, 4), 0.5, 0)
        renderer.settings = replace(renderer.settings, spp=0.5 if k % 4 == 3 else 1)
        frame = renderer.trace(camera=Camera.look_at((0.07 * min(k, 4), 1.5, 4), (0, 0.8, 0)), cut=k == CUT)
        about = {name: getattr(frame, name) for name in clips.ClipFrame.__annotations__}
        frames.append(clips.ClipFrame(**about))
        planes.append(np.resize(frame.planes.to_numpy(), (clips.PLANES, *SIZE[::-1], 4)))
        gradients.append(frame.gradient.to_numpy())
    return clips.Clip(0, "test", 1, 2, 1.0, frames, np.array(planes), np.array(gradients))


def in_pytorch(given, clip, foreign):
    torch = pytest.importorskip("torch")
    from denoise.kpcn.training import model, pool

    architecture = given.architecture
    batch = pool.Batch(architecture.signals, FRAMES, 1, SIZE, "cpu")
    batch.fill([(pool.load(clip, architecture.signals, foreign), np.zeros((FRAMES, 2), np.int32), 0)])
    parameters = {name: torch.tensor(value) for name, value in given.values.items()}
    state = torch.zeros(model.state_channels(architecture), 1, *SIZE[::-1])
    for channels, scalars in zip(batch.channels, batch.scalars, strict=True):
        state = model.step(architecture, parameters, batch.given(channels, scalars), state)
        yield model.image_of(state)[:, 0].movedim(0, -1).numpy()


@pytest.mark.parametrize("foreign", [False, True], ids=["traced", "foreign"])
@pytest.mark.parametrize("quality", QUALITIES)
def test_taichi_equals_pytorch(backend, clip, quality, foreign):
    denoiser = catalog.create("kpcn", quality=quality)
    expected = np.array(list(in_pytorch(denoiser.weights, clip, foreign)))
    from denoise.kpcn.training.pool import frames_of

    images, noisy = np.swapaxes(
        [(denoiser(frame).to_numpy(), frame.noisy.to_numpy()) for frame in frames_of(clip, foreign)], 0, 1
    )
    difference = abs(metrics.encode(images, 1) - metrics.encode(expected, 1))
    mean, worst = ON_CUDA if backend == "cuda" else TOLERANCE
    assert difference.mean(axis=(1, 2, 3)).max() < mean and difference.max() < worst
    assert abs(metrics.encode(images, 1) - metrics.encode(noisy, 1)).mean() > 10 * mean


def steps(index):
    """Noise on two walls, the right one three times as far."""
    light = np.random.default_rng(index).exponential(1, (*SIZE[::-1], 1)).repeat(3, axis=2)
    depth = np.where(np.indices(SIZE[::-1])[1] < 30, 2.0, 6.0)
    return Frame.from_arrays(direct_diffuse=light, indirect_diffuse=light[::-1], albedo=0.5, depth=depth)


@pytest.mark.parametrize("quality", QUALITIES)
def test_weights_are_not_negative_and_sum_to_one(backend, quality):
    denoiser = catalog.create("kpcn", quality=quality)
    for index in range(2):
        denoiser(steps(index))
    for x, y in ((0, 0), (29, 13), (44, 26)):
        kernel = denoiser.kernel_at(x, y)
        reach = len(kernel) // 2
        assert kernel[reach, reach, :2].max() < 0.5
        assert kernel.min() >= 0 and kernel.sum(axis=(0, 1)) == pytest.approx([1, 1, 1], abs=1e-4)
        columns = x + np.arange(-reach, reach + 1)
        assert kernel[:, (columns < 30) == (x < 30)].sum(axis=(0, 1)).min() > 0.99  # on its own wall
    views = denoiser.views()
    assert {"blend", "unfiltered", "mix at step 17"} <= set(denoiser.legends) & set(views)
    for name in denoiser.legends:
        assert 0 <= views[name].to_numpy().min() <= views[name].to_numpy().max() <= 1, name
    with pytest.raises(UsageError, match="no kernel"):
        denoiser.kernel_at(*SIZE)


@pytest.mark.whole_frames
def test_the_kernel_that_is_shown_is_the_one_that_was_used(backend):
    denoiser = catalog.create("kpcn", quality="fast")
    denoiser(steps(0))
    light, filtered = (
        denoiser.views()[name].to_numpy()[..., 0] for name in ("accumulated light", "filtered")
    )
    # A sample that stands out is held to its surroundings' range, which no kernel shows.
    for y, x in np.argwhere(abs(0.5 * light / filtered - 1) < 0.01)[:4]:
        kernel = denoiser.kernel_at(x, y)[..., 0]
        around = np.pad(light, len(kernel) // 2)[y : y + len(kernel), x : x + len(kernel)]
        assert 0.5 * (kernel * around).sum() == pytest.approx(filtered[y, x], rel=0.01)
    assert kernel.max() < 0.5


def test_looking_at_the_weights_changes_no_later_frame(cpu):
    watched, left_alone = catalog.create("kpcn"), catalog.create("kpcn")
    for index in range(3):
        np.testing.assert_array_equal(watched(steps(index)).to_numpy(), left_alone(steps(index)).to_numpy())
        watched.views(), watched.kernel_at(5, 5)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_shipped_weights_are_small_and_survive_a_round_trip(tmp_path, name):
    shipped = weights.load(weights.shipped(name))
    (tmp_path / "copy.safetensors").write_bytes(shipped.to_bytes())
    assert weights.shipped(name).stat().st_size < 2e6 and shipped.architecture.name == name
    assert KPCN(DenoiserSettings(weights=str(tmp_path / "copy.safetensors"))).weights == shipped


@pytest.mark.parametrize(
    ("about", "tensors", "reason"),
    [
        ({"format": "other"}, {}, "not a Hushlight network"),
        ({"version": "2"}, {}, "version 2"),
        ({"architecture": "huge"}, {}, "architecture is 'huge'"),
        ({"architecture": "balanced"}, {}, "where the balanced network has"),
        ({}, {"embed0.bias": None}, "embed0.bias is missing"),
        ({}, {"extra": np.zeros(1, np.float32)}, "no such tensor"),
        ({}, {"embed0.bias": np.full(16, np.nan, np.float32)}, "not finite"),
        ({}, {"embed0.bias": np.full(16, 1e5, np.float32)}, "beyond"),
    ],
)
def test_weights_that_do_not_fit_are_refused_with_the_reason(tmp_path, about, tensors, reason):
    values = weights.load(weights.shipped("fast")).values | tensors
    about = {"format": weights.FORMAT, "version": "1", "architecture": "fast"} | about
    path = tmp_path / "mine.safetensors"
    safetensors.numpy.save_file({name: one for name, one in values.items() if one is not None}, path, about)
    with pytest.raises(UsageError, match=reason):
        catalog.create("kpcn", weights=str(path))


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_truncated_weights_file_is_refused(tmp_path, kept):
    (tmp_path / "mine.safetensors").write_bytes(weights.shipped("fast").read_bytes()[:kept])
    with pytest.raises(UsageError, match="damaged"):
        weights.load(tmp_path / "mine.safetensors")
