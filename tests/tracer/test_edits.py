"""Changes from Python between frames: the next frame is that of a renderer made afresh."""

import gc
from dataclasses import replace

import numpy as np
import pytest

from denoise import compiler, device
from denoise.errors import BackendError, UsageError
from denoise.image import Image
from scenes import Animation, Light, Track, shapes, sky
from tests.tracer import estimates
from tests.tracer.props import add_panel, corner, glowing, lambert, texture, tracing, uniform

pytestmark = pytest.mark.usefixtures("backend")

SPOTS = texture(np.random.default_rng(0).integers(0, 256, (4, 4, 4)))
BALL, PANEL, LAMP = 4, 6, 7


def room():
    scene = corner()
    add_panel(scene)
    scene.add(light=Light(intensity=4), translation=(1, 1.5, 1.5))
    scene.environment = sky(strength=0.3)
    return scene


def setting(find, **values):
    return lambda scene: [setattr(find(scene), name, value) for name, value in values.items()]


def material(node, **values):
    return setting(lambda scene: scene.nodes[node].meshes[0].material, **values)


def lamp(**values):
    return setting(lambda scene: scene.nodes[LAMP].light, **values)


def node(index, **values):
    return setting(lambda scene: scene.nodes[index], **values)


def environment(change):
    return lambda scene: setattr(scene, "environment", change(scene.environment))


def animate(scene):
    scene.animations.append(Animation("hop", [Track(scene.nodes[BALL], "translation", [0], [(0, 0.5, 0)])]))


EDITS = {
    "colour": material(BALL, base_color=(1, 0, 0)),
    "to a mirror": material(BALL, metallic=1, roughness=0),
    "to glass": material(BALL, transmission=1, roughness=0, solid=True, specular=1, ior=1.7),
    "to frosted glass": material(BALL, transmission=1, roughness=0.4, specular=1),
    "a coat": material(BALL, clearcoat=1, clearcoat_roughness=0.3),
    "a texture": material(BALL, base_color_texture=SPOTS),
    "a cut-out": material(BALL, base_color_texture=SPOTS, alpha_mode="mask"),
    "a new emitter": material(BALL, emission=(1, 2, 3)),
    "a brighter emitter": material(PANEL, emission=(20, 1, 1)),
    "an emitter off": material(PANEL, emission=(0, 0, 0)),
    "an emitter's texture": material(PANEL, emission_texture=SPOTS),
    "an emitter moved": node(PANEL, translation=(-0.5, 2.5, 0), scale=0.6),
    "a lamp's intensity": lamp(intensity=20, color=(1, 0.5, 0)),
    "a lamp to a spot": lamp(kind="spot", outer_angle=1.0),
    "a lamp to a sun": lamp(kind="directional"),
    "a lamp moved": node(LAMP, translation=(-1, 1, 1)),
    "a still node moved": node(BALL, translation=(0, 0.4, 0), scale=(-1, 1, 1)),
    "a node hidden": node(BALL, scale=0),
    "a mesh added": lambda scene: scene.add(shapes.box(material=lambert((1, 1, 0))), translation=(0, 0.6, 1)),
    "an emitter added": lambda scene: scene.add(shapes.box(material=glowing()), translation=(0, 0.6, 1)),
    "a lamp added": lambda scene: scene.add(light=Light(intensity=9), translation=(0, 2, 2)),
    "an animation added": animate,
    "the sky turned": environment(lambda old: replace(old, rotation=120, strength=2)),
    "the sky replaced": environment(lambda _: uniform(2)),
    "the sky removed": environment(lambda _: None),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_shows_in_the_next_frame(name, effort):
    size = estimates.side(effort, 64)
    renderer = tracing(room(), (size, size), bounces=2)
    renderer.trace()
    before = renderer.trace(index=0).noisy.to_numpy()
    assert not renderer.frame.scene_changed
    EDITS[name](renderer.scene)
    found = renderer.trace(index=0)
    assert found.scene_changed

    EDITS[name](edited := room())
    expected = tracing(edited, (size, size), bounces=2).trace()
    for guide in ("depth", "albedo", "specular_albedo", "emission", "object_id"):
        assert np.isclose(found[guide].to_numpy(), expected[guide].to_numpy(), atol=2e-3).mean() > 0.998, (
            guide
        )
    # The lights may be in another order, so the noise can differ.
    images = before, found.noisy.to_numpy(), expected.noisy.to_numpy()
    old, new, right = (estimates.binned([image]).reshape(3, 4, 3, 4, 3).mean(axis=(1, 3)) for image in images)
    assert np.abs(new - right).max() < 0.5 * np.abs(old - right).max()
    assert new.mean() == pytest.approx(right.mean(), rel=0.03 / effort**0.5)
    assert not renderer.trace().scene_changed


def test_size_and_settings_can_change():
    renderer = tracing(room())
    renderer.step()
    changes = {"spp": 2, "bounces": 5, "seed": 3, "light_scale": 0.5}
    renderer.size, renderer.settings = (40, 9), replace(renderer.settings, **changes)
    found, expected = renderer.step(index=0).to_numpy(), tracing(room(), (40, 9), **changes).step().to_numpy()
    assert renderer.frame.cut
    np.testing.assert_array_equal(found, expected)


def test_two_renderers_follow_one_scene():
    scene = room()
    first, second = tracing(scene), tracing(scene)
    before = first.trace().noisy.to_numpy()
    EDITS["colour"](scene)
    images = [renderer.trace(index=0).noisy.to_numpy() for renderer in (first, second)]
    assert np.array_equal(*images) and not np.array_equal(images[0], before)


def test_moving_one_node_after_another_keeps_the_motion_of_each():
    renderer = tracing(room(), (32, 32))
    renderer.trace()
    for index in (BALL, 3):
        renderer.scene.nodes[index].translation = (0.2, 0, 0)
        frame = renderer.trace()
        moves = np.abs(frame.motion.to_numpy()).max(axis=-1) > 0.1
        assert moves.any() and np.array_equal(moves, frame.object_id.to_numpy() == index)


def test_device_memory_is_given_back_after_edits_and_with_the_renderer():
    def held():
        gc.collect()
        return compiler.allocated_bytes()

    at_first, renderer, amounts = held(), tracing(room()), []
    for _ in range(3):
        renderer.scene.add()
        renderer.scene.environment = sky()
        renderer.step()
        amounts.append(held())
    assert amounts[1] == amounts[2] > at_first
    del renderer
    assert held() <= at_first


@pytest.mark.parametrize("fitting", range(0, 9, 2))
def test_a_renderer_goes_on_after_the_memory_has_run_out(fitting, monkeypatch):
    """`fitting` arrays of a new size can be had, and then none until the next frame."""
    scene, allocate, left = corner(), device.allocate, iter(range(fitting))
    scene.environment = uniform()
    renderer = tracing(scene, (8, 8))
    renderer.trace()
    renderer.size = 24, 16

    def scarce(*arguments):
        if next(left, None) is None:
            raise RuntimeError("out of memory")
        return allocate(*arguments)

    with monkeypatch.context() as patched, pytest.raises(BackendError, match="Try a smaller size"):
        patched.setattr(device, "allocate", scarce)
        renderer.trace()
    expected = tracing(scene, (24, 16)).trace(index=5).noisy.to_numpy()
    np.testing.assert_allclose(renderer.trace(index=5).noisy.to_numpy(), expected, rtol=1e-3)


def test_a_reference_refuses_an_emission_image_of_the_size_before():
    renderer = tracing(room(), (24, 16))
    emission = Image(renderer.size)
    renderer.size = (12, 8)
    with pytest.raises(UsageError, match=r"Give an Image of \(12, 8\)"):
        renderer.reference(spp=1, emission=emission)
