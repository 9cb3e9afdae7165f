"""Paths of the frame before, traced again."""

import numpy as np
import pytest

from scenes import Camera, Light, shapes
from tests.tracer.props import add_panel, corner, facing, glass, lambert, mirror, tracing

pytestmark = pytest.mark.usefixtures("backend")

SIZE = (47, 31)


def room():
    scene = corner(glass())
    add_panel(scene)
    scene.add(shapes.quad((2, 1), mirror()), translation=(0, 1, -1.9))
    return scene


def old_and_new(frame):
    gradient = frame.gradient.to_numpy()
    return gradient[..., ::2], gradient[..., 1::2]


@pytest.mark.parametrize("spp", [0.5, 1, 3])
def test_a_change_out_of_reach_leaves_every_path_as_it_was_while_the_camera_moves(spp):
    scene = room()
    hidden = scene.add(shapes.box((0.1, 0.1, 0.1), lambert()), translation=(0, -5, 0))
    renderer = tracing(scene, SIZE, spp=spp, gradient=True)
    for step in range(5):
        hidden.translation = (0.1 * step, -5, 0)
        old, new = old_and_new(renderer.trace(camera=Camera.look_at((1 - 0.1 * step, 1.8, 3.2), (0, 0.5, 0))))
        if step > 1:  # the first move rebuilds the scene
            assert (old.sum(axis=-1) > 0).mean() > 0.5 and old[..., 1].any()
            assert np.isclose(new, old, rtol=1e-3).mean() > 0.99


@pytest.mark.parametrize("size", [(45, 27), (46, 26), (9, 9)])
def test_pixels_beyond_the_image_are_never_remembered(size):
    scene = room()
    renderer, panel = tracing(scene, size, spp=0.5, gradient=True), scene.nodes[6].meshes[0].material
    renderer.trace()
    for _ in range(4):
        panel.emission = 2 * np.array(panel.emission)
        old, new = old_and_new(renderer.trace())
        np.testing.assert_allclose(new, 2 * old, rtol=1e-3)


@pytest.mark.parametrize("spp", [0.5, 1, 3])
def test_doubling_the_light_doubles_every_path(spp):
    scene = room()
    renderer, panel = tracing(scene, SIZE, spp=spp, gradient=True), scene.nodes[6].meshes[0].material
    assert not renderer.trace().gradient.to_numpy().any(), "nothing comes before a cut"
    for _ in range(2):
        panel.emission = 2 * np.array(panel.emission)
        old, new = old_and_new(renderer.trace())
        assert (old.sum(axis=-1) > 0).mean() > 0.5
        np.testing.assert_allclose(new, 2 * old, rtol=1e-3)
    assert not renderer.trace().gradient.to_numpy().any(), "nothing has changed"


def test_a_replay_follows_its_point_on_a_moving_surface():
    scene = facing()
    wall = scene.add(shapes.quad((20, 20), lambert()))
    scene.add(light=Light(), parent=wall, translation=(0, 0, 0.5))
    renderer = tracing(scene, SIZE, gradient=True)
    for step in range(4):
        wall.translation = (0.2 * step, 0, 0)
        old, new = old_and_new(renderer.trace())
    assert (old[..., 0] > 0).mean() > 0.9
    np.testing.assert_allclose(new, old, rtol=1e-3)


@pytest.mark.parametrize("spp", [0.5, 2])
def test_replays_leave_the_frame_alone(spp):
    images = []
    for gradient in (False, True):
        renderer = tracing(room(), SIZE, spp=spp, gradient=gradient)
        renderer.trace()
        renderer.scene.nodes[6].meshes[0].material.emission = (1, 2, 3)
        images.append(renderer.trace().planes.to_numpy())
    np.testing.assert_array_equal(*images)
