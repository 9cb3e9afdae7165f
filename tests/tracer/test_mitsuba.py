"""Agreement with an independent renderer, on scenes that both can state exactly."""

import mitsuba as mi
import numpy as np
import pytest

from benchmarks import mitsuba_scene
from scenes import Camera, Environment, Light, Material, Scene, shapes, transforms
from scenes.environment import directions
from tests.tracer import estimates
from tests.tracer.props import add_panel, corner, glass, glowing, lambert, mirror, texture, uniform

ALL_BOUNCES = 14
"""Mitsuba counts mirrors and glass as bounces, so with those both follow paths until nothing is left."""


def aimed(scene, light, position=(1.5, 3, 2), target=(0, 0, 0)):
    scene.add(light=light, matrix=transforms.look_at(position, target))


def add_point(scene):
    aimed(scene, Light("point", (1, 0.9, 0.7), 20))


def add_spot(scene):
    aimed(scene, Light("spot", intensity=40, inner_angle=0.9, outer_angle=1.0), (1, 4.5, 2))


def add_sun(scene):
    aimed(scene, Light("directional", (1, 0.8, 0.6), 3), (2, 2, 1))


def add_sky(scene):
    """Coloured by direction and turned, with a small sun that gives about half of the light."""
    view = directions(512, 256)
    sun = np.exp(800 * (view @ transforms.normalized(np.array([0.2, 0.6, 0.8])) - 1))
    scene.environment = Environment((0.5 + 0.45 * view) ** 2 + 400 * sun[..., None], 0.8, rotation=50)


def add_white(scene):
    scene.environment = uniform()


def add_everything(scene):
    for add in (add_panel, add_point, add_spot, add_sun, add_sky):
        add(scene)
    aimed(scene, Light("directional", (0.2, 0.4, 1), 1), (0, 1, 3))
    aimed(scene, Light("directional", (0.2, 1, 0.2), 0.5), (1, 3, 0))
    scene.add(shapes.sphere(0.25, glowing((1, 3, 3)), 24, 12), translation=(-0.6, 0.3, 1))


def compare(scene, bounces, effort, samples=100):
    mi.set_variant("scalar_rgb")
    size = estimates.side(effort, samples)
    peer = mitsuba_scene.load(scene, (size, size), bounces + 1)
    expected = estimates.binned([mi.render(peer, spp=1, seed=seed) for seed in range(estimates.BATCHES)])
    found = estimates.references(scene, size, bounces=bounces, specular_bounces=ALL_BOUNCES)
    estimates.assert_same(found, expected, effort)


@pytest.mark.parametrize("add_light", [add_panel, add_point, add_spot, add_sun, add_sky, add_everything])
def test_each_light_on_lambert(add_light, effort):
    add_light(scene := corner())
    compare(scene, 3, effort)


@pytest.mark.parametrize("bounces", [1, 2])
def test_bounces_count_as_in_mitsuba(bounces, effort):
    add_panel(scene := corner())
    compare(scene, bounces, effort)


@pytest.mark.parametrize(
    ("ball", "add_light"),
    [(mirror(), add_panel), (glass(), add_panel), (glass((0.9, 0.6, 0.3), ior=1.8), add_white)],
    ids=["mirror", "glass", "tinted glass"],
)
def test_smooth_materials(ball, add_light, effort):
    add_light(scene := corner(ball))
    compare(scene, ALL_BOUNCES, effort, samples=196)


def test_metal_of_low_roughness(effort):
    add_panel(scene := corner(Material(base_color=(0.9, 0.7, 0.4), metallic=1, roughness=0.2)))
    compare(scene, 3, effort, samples=200)


def test_a_texture_through_an_orthographic_camera(effort):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 4, 3))
    scene = Scene()
    scene.add(camera=Camera.look_at((1, 2, 3), (0, 0.5, 0), half_height=1.1))
    add_panel(corner(lambert((1, 0.9, 0.8), base_color_texture=texture(pixels, nearest=True)), scene))
    compare(scene, 2, effort)


def test_the_comparison_sees_small_errors(effort):
    add_point(scene := corner())
    size = estimates.side(effort)
    found, expected = (estimates.references(scene, size, first_seed=seed) for seed in (0, 50))
    estimates.assert_same(found, expected, effort)
    spotted = found.copy()
    spotted[:, 9, 3] *= 1 + 0.2 / effort**0.5
    for wrong in (found * (1 + 0.015 / effort**0.5), spotted):
        with pytest.raises(AssertionError):
            estimates.assert_same(wrong, expected, effort)


def test_a_narrow_lobe_reflects_the_sun_of_an_environment(effort):
    scene = Scene()
    scene.add(shapes.quad((9, 9), Material(base_color=(1, 1, 1), metallic=1, roughness=0.15)))
    add_sky(scene)
    scene.add(camera=Camera.look_at((-2.2, -1.8, 1.1), (0, 0, 0), fov_y=0.3))
    compare(scene, 1, effort)
