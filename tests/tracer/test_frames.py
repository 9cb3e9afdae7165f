"""What the tracer promises about a frame's channels."""

from dataclasses import replace

import numpy as np
import pytest

from denoise.channels import SIGNALS
from scenes import Camera, Environment, Light, Material, Scene, shapes, sky, transforms
from scenes.environment import directions
from tests.tracer.props import (
    FACING_BACK,
    add_panel,
    corner,
    facing,
    glass,
    glowing,
    lambert,
    mirror,
    picture,
    points,
    rays,
    tracing,
    uniform,
)
from tracer.paths import camera

pytestmark = pytest.mark.usefixtures("backend")


def mixed():
    scene = corner(glass())
    add_panel(scene)
    scene.add(shapes.quad((1, 1), mirror()), translation=(0.8, 1.2, -1.9), rotation=(-0.2, 0, 0, 1))
    scene.add(shapes.sphere(0.3, Material(roughness=0.3)), translation=(-0.6, 0.3, 1))
    scene.add(shapes.quad((1, 1), lambert(alpha=0.4, alpha_mode="blend")), translation=(-1, 1.2, 0.8))
    scene.add(light=Light("directional"), rotation=(-0.5, 0.2, 0, 1))
    scene.environment = sky()
    return scene


def channels(frame):
    return {name: frame[name].to_numpy() for name in frame.channels}


def assert_equal(found, expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, err_msg=name)


@pytest.mark.parametrize("spp", [0.5, 1, 3])
@pytest.mark.parametrize("size", [(1, 1), (33, 17)])
def test_every_channel_of_every_pixel_is_written_every_frame(size, spp):
    """And a frame depends on neither the frames before it nor the order in which threads ran."""
    expected = channels(tracing(mixed(), size, spp=spp, first_hit=True).trace(index=5))
    renderer = tracing(mixed(), size, spp=spp, first_hit=True)
    planes = renderer.trace(camera=Camera.look_at((0, 1, 2), (0.5, 0.6, 0))).planes
    planes.from_numpy(np.full((*planes.shape, 4), 0x7FC00001, np.uint32))
    assert_equal(channels(renderer.trace(index=5, cut=True)), expected)
    assert all(np.isfinite(values).all() for values in expected.values())


def test_a_frame_is_the_same_in_many_waves_as_in_one(monkeypatch):
    expected = channels(tracing(mixed(), (50, 37), spp=2).trace())
    for name in ("_CPU_WAVE", "_SOFTWARE_WAVE", "_GPU_WAVE"):
        monkeypatch.setattr(f"tracer.integrator.{name}", 512)
    assert_equal(channels(tracing(mixed(), (50, 37), spp=2).trace()), expected)


def test_signals_add_up_and_pixels_without_a_surface_hold_sentinels():
    found = channels(tracing(mixed(), (64, 48), first_hit=True).trace())
    np.testing.assert_allclose(sum(found[name] for name in ("emission", *SIGNALS)), found["noisy"], rtol=1e-5)
    assert all(found[name].any() and found[name].min() >= 0 for name in SIGNALS)
    empty = found["object_id"] == -1
    assert 50 < empty.sum() < 1000 and np.array_equal(empty, found["depth"] == 0)
    assert (found["first_hit.object_id"][empty] >= 0).any(), "the mirror shows some sky"
    for name in (
        *SIGNALS,
        "albedo",
        "specular_albedo",
        "normal",
        "roughness",
        "previous_depth",
        "hit_distance",
    ):
        assert not found[name][empty].any(), name
    assert found["emission"][empty].min() > 0
    np.testing.assert_allclose(np.linalg.norm(found["normal"][~empty], axis=-1), 1, rtol=1e-5)
    assert np.array_equal(found["first_hit.coverage"] > 0, found["first_hit.object_id"] >= 0)


def test_light_goes_to_the_signal_that_names_it():
    def signals(material, bounces):
        scene = facing(shapes.box((6, 6, 8), material))
        scene.add(light=Light(), translation=(0, 0, 1))
        frame = tracing(scene, bounces=bounces).trace()
        rounding = 1e-6 * frame.noisy.to_numpy()  # of a path's specular share
        return [name for name in SIGNALS if (frame[name].to_numpy() > rounding).any()]

    assert signals(lambert(), 1) == ["direct_diffuse"]
    assert signals(lambert(), 2) == ["direct_diffuse", "indirect_diffuse"]
    assert signals(Material(metallic=1), 2) == ["direct_specular", "indirect_specular"]
    assert signals(Material(), 1) == ["direct_diffuse", "direct_specular"]


@pytest.mark.parametrize(
    "lens",
    [{}, {"half_height": 1}, {"shift": (0.1, -0.2), "pixel_aspect": 1.3}],
    ids=["plain", "flat", "shifted"],
)
def test_guides_describe_the_surface_under_the_jittered_ray(lens):
    scene, turn = Scene(), transforms.look_at((0, 0, 0), (-1, -2, -4))
    scene.add()
    wall = scene.add(shapes.quad((30, 30), lambert((0.2, 0.4, 0.6), roughness=0.7)), matrix=turn)
    renderer = tracing(scene, (21, 13), camera=Camera.look_at((0.5, 0, 4), (0, 0, 0), **lens))
    frame = renderer.trace(index=4)
    assert all(0 < abs(offset) <= 0.5 for offset in frame.jitter)
    np.testing.assert_allclose(points(frame) @ turn[:3, 2], 0, atol=1e-4)
    expected = {"normal": turn[:3, 2], "albedo": (0.2, 0.4, 0.6), "specular_albedo": 0, "roughness": 0.7}
    for name, value in (expected | {"object_id": wall.index, "samples": 1}).items():
        np.testing.assert_allclose(frame[name].to_numpy() - value, 0, atol=2e-4, err_msg=name)


def test_nothing_is_seen_before_the_near_plane():
    scene = facing(shapes.quad((9, 9), glowing()))
    scene.add(shapes.quad((9, 9), lambert()), translation=(0, 0, 2))
    for lens in ({"fov_y": 1.2}, {"half_height": 1}):
        frame = tracing(scene).trace(camera=Camera.look_at((0, 0, 3), (0, 0, 0), near=1.01, **lens))
        np.testing.assert_allclose(frame.depth.to_numpy(), 3, rtol=1e-5)


def test_half_a_sample_traces_alternate_colours_of_a_checkerboard():
    half, whole = tracing(mixed(), (33, 17), spp=0.5), tracing(mixed(), (33, 17))
    board, counts = np.indices((17, 33)).sum(axis=0) % 2, []
    for _ in range(2):
        found, full = channels(half.trace()), channels(whole.trace())
        counts.append(found["samples"])
        assert np.array_equal(counts[-1], board) or np.array_equal(counts[-1], 1 - board)
        assert not any(found[name][counts[-1] == 0].any() for name in SIGNALS)
        guides = (
            "emission",
            "albedo",
            "specular_albedo",
            "normal",
            "depth",
            "motion",
            "object_id",
            "roughness",
        )
        assert_equal(found, {name: full[name] for name in guides})
    assert (sum(counts) == 1).all()


def test_a_mirror_shows_guides_at_their_virtual_place():
    scene = facing(shapes.quad((9, 9), mirror((0.9, 0.8, 0.5))), fov_y=0.2)
    paint = lambert((0.5, 0.25, 1), emission=(2, 2, 2), roughness=0.6)
    wall = scene.add(shapes.quad((20, 20), paint), translation=(0, 0, 5), rotation=FACING_BACK)
    frame = tracing(scene, first_hit=True).trace()
    tint = np.array([0.9, 0.8, 0.5])
    expected = {
        "depth": 8, "previous_depth": 8, "normal": (0, 0, 1), "object_id": wall.index, "roughness": 0.6,
        "albedo": tint * paint.base_color, "emission": 2 * tint,
        "first_hit.depth": 3, "first_hit.normal": (0, 0, 1),
        "first_hit.object_id": 1, "first_hit.coverage": 1,
    }  # fmt: skip
    for name, value in expected.items():
        np.testing.assert_allclose(frame[name].to_numpy() - value, 0, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("solid", [False, True])
def test_clear_glass_shows_the_guides_behind_it_and_its_reflection_is_specular(solid):
    pane = shapes.box((9, 9, 0.1), glass()) if solid else shapes.quad((9, 9), glass(solid=False))
    scene = facing(pane, half_height=1)
    wall = scene.add(shapes.quad((9, 9), glowing((1, 0, 0))), translation=(0, 0, -2))
    scene.add(shapes.quad((9, 9), glowing((0, 1, 0))), translation=(0, 0, 4), rotation=FACING_BACK)
    found = channels(tracing(scene, (64, 64), first_hit=True, spp=2).trace())
    assert (found["object_id"] == wall.index).all() and (found["first_hit.object_id"] == 1).all()
    np.testing.assert_allclose(found["depth"], 5, rtol=0.01)
    np.testing.assert_allclose(found["emission"] - (0.96 ** (1 + solid), 0, 0), 0, atol=1e-3)
    reflected = 2 * 0.04 / 1.04 if solid else 0.04
    assert found["indirect_specular"][..., 1].mean() == pytest.approx(reflected, rel=0.05)


@pytest.mark.parametrize("most", [0, 1, 2, 3, 5, 6])
def test_mirror_events_have_a_cap_of_their_own(most):
    """Along a corridor of mirrors, the column that is `k` widths aside takes `k` reflections."""
    scene = Scene()
    for side in (-1, 1):
        scene.add(shapes.quad((10, 9), mirror()), matrix=transforms.look_at((side, 0, -5), (2 * side, 0, -5)))
    scene.add(shapes.quad((2, 9), glowing()), translation=(0, 0, -10))
    frame = tracing(scene, (15, 1), specular_bounces=most, bounces=1).trace(
        camera=Camera.from_intrinsics(np.eye(4), 5, 5, 7.5, 0.5, (15, 1))
    )
    needed = np.abs(np.arange(15) - 7)
    np.testing.assert_allclose(frame.noisy.to_numpy()[0, :, 0], needed <= most, atol=1e-3)


def test_hit_distance_is_the_length_of_the_first_specular_bounce():
    scene = facing(shapes.quad((9, 9), Material(metallic=1, roughness=0.06)), half_height=1)
    scene.add(shapes.quad((90, 90), glowing()), translation=(0, 0, 4))
    assert np.median(tracing(scene).trace().hit_distance.to_numpy()) == pytest.approx(4, rel=0.01)


def test_hit_distance_needs_no_light_that_rays_can_hit():
    scene = facing(shapes.quad((9, 9), Material(metallic=1, roughness=0.06)), half_height=1)
    scene.add(shapes.quad((90, 90), lambert()), translation=(0, 0, 4))
    scene.add(light=Light(), translation=(0, 0, 2))
    assert np.median(tracing(scene, bounces=2).trace().hit_distance.to_numpy()) == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("size", [(1, 1), (9, 2), (1, 70)])
def test_empty_scenes(size):
    scene = Scene()
    renderer = tracing(scene, size)
    assert not renderer.step().to_numpy().any() and (renderer.frame.object_id.to_numpy() == -1).all()
    scene.add(light=Light())
    scene.environment = uniform(0.25)
    for image in (renderer.step(), renderer.reference(spp=2)):
        np.testing.assert_allclose(image.to_numpy(), 0.25, rtol=1e-5)
    assert not picture(corner(), size).any(), "there is no light"


def test_the_environment_is_seen_in_its_orientation():
    scene = Scene()
    scene.environment = Environment(directions(128, 64) + 1, strength=2, rotation=90)
    for target in ((1, 0.2, 0), (-1, 0, 0.01), (0, -0.5, 1), (0.1, 3, -1)):
        frame = tracing(scene).trace(camera=Camera.look_at((0, 0, 0), target, fov_y=0.5))
        x, y, z = np.moveaxis(transforms.normalized(rays(frame)[1]), -1, 0)
        np.testing.assert_allclose(frame.emission.to_numpy() / 2 - 1, np.stack([-z, y, x], -1), atol=0.03)


def test_a_reference_filters_with_a_box_and_leaves_the_frame_alone():
    scene = facing(half_height=1)
    scene.add(shapes.quad((2, 2), glowing()), translation=(-0.7, 0.6, 0))
    renderer, undisturbed = tracing(scene, (2, 2)), tracing(scene, (2, 2))
    before, done = channels(renderer.trace()), []
    image = renderer.reference(spp=135, progress=done.append).to_numpy()[..., 0]
    np.testing.assert_allclose(image, [[1, 0.3], [0.4, 0.12]], atol=0.02)
    assert done[-1] == 135
    assert_equal(channels(renderer.frame), before)
    undisturbed.trace()
    assert_equal(channels(renderer.trace()), channels(undisturbed.trace()))


def test_a_reference_is_the_same_in_layers(monkeypatch):
    renderer = tracing(mixed(), (21, 13))
    monkeypatch.setattr(camera, "MOST_LAYERS", 3)
    layered = renderer.reference(spp=7).to_numpy()
    monkeypatch.setattr(camera, "MOST_LAYERS", 1)
    assert np.isclose(layered, renderer.reference(spp=7).to_numpy(), rtol=1e-3, atol=1e-6).mean() > 0.95


def test_seeds_and_indices_select_other_samples():
    renderer = tracing(mixed())
    images = [renderer.trace(index=index).noisy.to_numpy() for index in (0, 1, 2**31, 2**32 - 1, 2**40 + 7)]
    renderer.settings = replace(renderer.settings, seed=2**31 - 1)
    images.append(renderer.trace(index=0).noisy.to_numpy())
    assert len({image.tobytes() for image in images}) == len(images)
    np.testing.assert_allclose(np.mean(images, axis=(1, 2, 3)), np.mean(images), rtol=0.3)


def test_channels_and_images_reach_pytorch_on_the_gpu(backend):
    if backend != "cuda":
        pytest.skip("needs a GPU with CUDA")
    torch, renderer = pytest.importorskip("torch"), tracing(mixed(), (33, 17), first_hit=True)
    for readable in (renderer.step(), *(renderer.frame[name] for name in renderer.frame.channels)):
        tensor = readable.to_torch()
        assert tensor.is_cuda and torch.equal(tensor.cpu(), torch.from_numpy(readable.to_numpy()))
