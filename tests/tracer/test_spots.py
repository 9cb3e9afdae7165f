"""The light tree knows the cones of spot lights."""

import numpy as np
from numpy.testing import assert_allclose

import scenes
import tracer
from scenes import shapes

DOWN = (-np.sqrt(0.5), 0, 0, np.sqrt(0.5))


def test_a_bright_spot_takes_no_samples_outside_its_cone(backend):
    scene = scenes.Scene()
    scene.add(shapes.quad((2, 2), scenes.Material(base_color=(1, 1, 1), specular=0)), rotation=DOWN)
    scene.add(light=scenes.Light("point", intensity=100 * np.pi), translation=(0, 10, 0))
    scene.add(
        light=scenes.Light("spot", intensity=1e5, outer_angle=0.3), translation=(5, 2, 0), rotation=DOWN
    )
    camera = scenes.Camera.look_at((0, 1, 0), (0, 0, 0), (0, 0, -1))
    image = tracer.Renderer(scene, (16, 16), "none", camera=camera, bounces=1).step().to_numpy()
    assert_allclose(image, 1, rtol=0.01)
