"""Faults that denoisers are known for, on small traced scenes, against their references."""

import functools
import math

import numpy as np
import pytest
from scipy import ndimage

from denoise import catalog, metrics
from denoise.image import Image
from scenes import Camera, Environment, Light, Material, Scene, load, shapes
from scenes.transforms import axis_angle
from tracer import Renderer

ADAPTIVE = ("asvgf", "kpcn")
SIZE = (96, 64)
FACE_UP = axis_angle((1, 0, 0), -math.pi / 2)
MIRROR = Material(base_color=(0.9, 0.9, 0.9), metallic=1, roughness=0)
GLASS = Material(base_color=(1, 1, 1), transmission=1, roughness=0)
ABOVE = Camera.look_at((0, 2.5, 4), (0, 0, 0))


def matte(grey):
    return Material(base_color=(grey, grey, grey), specular=0, roughness=1)


def stage(floor, sky=0.0, length=40):
    scene = Scene()
    scene.add(shapes.quad((40, length), floor), rotation=FACE_UP)
    scene.environment = Environment(np.full((1, 1, 3), sky)) if sky else None
    return scene


def shown(renderer, **options):
    return renderer.step(**options).to_numpy()


def truth(renderer, spp=64, **options):
    return renderer.reference(spp=spp, **options).to_numpy()


def share(image, before, after):
    """How much of `before` an image still holds: 0 if it is `after`."""
    change = before - after
    return ((image - after) * change).sum() / (change**2).sum()


@pytest.mark.parametrize("spp", [0.5, 1, 4])
@pytest.mark.parametrize("event", ["lamp goes off", "shadow moves"])
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d5_light_that_has_gone_is_gone_in_three_frames(cpu, name, event, spp):
    scene = stage(matte(0.6), sky=0.1)
    lamp = scene.add(light=Light(intensity=40), translation=(0, 6, 0))
    occluder = scene.add(shapes.quad((0.5, 1), matte(0.6)), translation=(-0.4, 3, 0), rotation=FACE_UP)
    renderer = Renderer(scene, SIZE, name, camera=ABOVE, spp=spp, bounces=2)
    for _ in range(20):
        renderer.step()
    before = truth(renderer, 16)
    if event == "lamp goes off":
        lamp.light.intensity = 0
    else:
        occluder.translation = (0.4, 3, 0)
    fresh, after = catalog.create(name), truth(renderer, 16)  # it blurs as much, and has nothing to forget
    for _ in range(3):
        image, unburdened = shown(renderer), fresh(renderer.frame).to_numpy()
    assert share(image, before, after) < min(
        share(unburdened, before, after) + 0.05, 0.1 if spp >= 1 else 0.15
    )


@pytest.mark.parametrize("spp", [0.5, 1])
@pytest.mark.parametrize("speed", [0, 0.05])
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d6_lambda_is_zero_where_no_light_has_changed(backend, name, speed, spp):
    scene = stage(matte(0.6), sky=1)
    scene.add(shapes.box(material=matte(0.8)), translation=(0, 0.5, 0))
    hidden = scene.add(shapes.box(material=matte(0.8)), translation=(0, -3, 0))  # so that the pass runs
    renderer = Renderer(scene, SIZE, name, spp=spp, bounces=2)
    for k in range(4):
        hidden.translation = (k, -3, 0)
        renderer.step(camera=Camera.look_at((speed * k, 2.5, 4), (speed * k, 0, 0)))
    assert renderer.frame.gradient.to_numpy()[..., 0].mean() > 0.1
    assert renderer.denoiser.views()["lambda" if name == "asvgf" else "response"].to_numpy().max() == 0


@pytest.mark.parametrize("spp", [0.5, 1])
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d8_the_wall_behind_a_bright_pillar_is_right_at_once(cpu, name, spp):
    scene = Scene()
    scene.environment = Environment(np.ones((1, 1, 3)))
    scene.add(shapes.quad((20, 20), matte(0.1)))
    pillar = scene.add(shapes.quad((0.3, 8), matte(0.8)))
    renderer = Renderer(scene, SIZE, name, camera=Camera.look_at((0, 0, 6), (0, 0, 0)), spp=spp, bounces=2)
    images, references = [], []
    for k in range(12):
        pillar.translation = (-1 + 0.16 * k, 0, 2)  # by three and a half pixels
        images.append(shown(renderer))
        references.append(truth(renderer, 16))
    images, references = np.array(images)[4:], np.array(references)[3:]
    uncovered = (references[:-1] > 0.7) & (references[1:] < 0.13)
    assert uncovered.sum() > 1000
    assert images[uncovered].mean() == pytest.approx(references[1:][uncovered].mean(), rel=0.05)


PANES = {"mirror": MIRROR, "glass": GLASS, "plastic": Material(base_color=(0, 0, 0), roughness=0.06)}


@functools.cache
def reflected_checker(name, pane):
    """The last frame of a strafe, and its reference."""
    scene = Scene()
    scene.add(shapes.quad((20, 20), PANES[pane]))
    scene.add(shapes.quad((60, 60), matte(0)), translation=(0, 0, -1))
    scene.add(light=Light(intensity=100), translation=(0, 4, 1))  # its own highlight is out of view
    for shade in (0, 1):
        cells = [(x, y, 6) for x in range(-8, 9) for y in range(-5, 6) if (x + y) % 2 == shade]
        tile = shapes.quad(material=matte(0.1 + 0.7 * shade))
        scene.add(shapes.merged(shapes.placed(tile, cell) for cell in cells))
    renderer = Renderer(scene, SIZE, name, bounces=2)
    cameras = [Camera.look_at((0.05 * k, 0, 2), (0.05 * k, 0, 0)) for k in range(30)]
    image = [shown(renderer, camera=camera) for camera in cameras][-1]
    return image, truth(renderer, camera=cameras[-1])


@pytest.mark.parametrize("pane", PANES)
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d10_a_reflected_checker_keeps_its_edges_and_does_not_drag(cpu, name, pane):
    image, now = reflected_checker(name, pane)
    assert share(image, now, now.mean()) > 0.8
    slope = np.gradient(now, axis=1)
    drag = ((image - now) * slope).sum() / (slope**2).sum()
    assert abs(drag) < 0.4  # pixels; the surface slides by 1.6 a frame


@pytest.mark.parametrize("pane", PANES)
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d10_a_reflected_checker_keeps_its_mean(cpu, request, name, pane):
    if name == "kpcn" and pane != "mirror":
        request.applymarker(pytest.mark.xfail(reason="the shipped weights lose 6%", strict=True))
    image, now = reflected_checker(name, pane)
    assert image.mean() == pytest.approx(now.mean(), rel=0.05)


@pytest.mark.parametrize("speed", [0.3, 1, 2.5])  # pixels a frame
@pytest.mark.parametrize("name", ADAPTIVE)
def test_a_lamp_that_slides_just_above_a_floor_leaves_no_trail(cpu, name, speed):
    scene = stage(matte(0.6), sky=0.2)
    glow = Material(base_color=(0, 0, 0), specular=0, roughness=1, emission=(20, 20, 20), double_sided=False)
    lamp = scene.add(shapes.quad((1, 1), glow), rotation=FACE_UP)
    renderer = Renderer(scene, SIZE, name, camera=ABOVE, bounces=2)
    passed = np.zeros(SIZE[::-1], bool)
    for k in range(24):
        lamp.translation = (-2 + k * speed / 16, 0.01, 0)
        image, lit = shown(renderer)[..., 0], renderer.frame.emission.to_numpy()[..., 0] > 1
        passed |= lit
    trail = passed & ~ndimage.binary_dilation(lit, iterations=3)
    assert trail.sum() > 15 and image[trail].max() < 2 * 0.6 * 0.2


@pytest.mark.parametrize(
    "edit", [{"translation": (1, 0.5, 0)}, {"translation": (50, 0.5, 0)}, {"scale": (0, 0, 0)}], ids=str
)
@pytest.mark.parametrize("name", ADAPTIVE)
def test_a_still_object_that_jumps_or_vanishes_leaves_no_ghost(cpu, name, edit):
    scene = stage(matte(0.6), sky=0.2)
    glow = Material(base_color=(0, 0, 0), specular=0, roughness=1, emission=(0.4, 0, 0), double_sided=False)
    card = scene.add(shapes.quad((1, 1), glow), translation=(-1, 0.5, 0))
    renderer = Renderer(scene, SIZE, name, camera=ABOVE, bounces=1)
    before = [shown(renderer) for _ in range(20)][-1]
    for key, value in edit.items():
        setattr(card, key, value)
    was, redness = (image[..., 0] - image[..., 1] for image in (before, shown(renderer)))
    assert (was > 0.1).sum() > 100 and redness[was > 0.1].max() < 0.1 * 0.4


@pytest.mark.parametrize("name", ADAPTIVE)
def test_d11_a_cube_leaves_no_trail_in_a_mirror(cpu, name):
    scene = stage(MIRROR, sky=0.2)
    scene.add(light=Light(intensity=200), translation=(0, 0.5, 5))
    cube = scene.add(shapes.box((0.7, 0.7, 0.7), matte(0.8)), translation=(-1.5, 0.5, 0))
    renderer = Renderer(scene, SIZE, name, camera=ABOVE, bounces=2)
    for k in range(20):
        cube.translation = (-1.5 + 0.1 * k, 0.5, 0)
        image = shown(renderer)
        if k == 16:
            before = truth(renderer, 16)
    after = truth(renderer, 16)
    left = (before > 1) & (after < 0.25)
    left[: SIZE[1] // 2] = False
    assert left.sum() > 100 and abs(share(image[left], before[left], after[left])) < 0.05


@pytest.mark.parametrize("roughness", [0, 0.05, 0.2])
@pytest.mark.parametrize("name", ADAPTIVE)
def test_d12_a_fast_camera_over_a_glossy_floor(cpu, name, roughness):
    scene = stage(Material(base_color=(0.8, 0.8, 0.8), metallic=1, roughness=roughness), sky=1, length=400)
    post = shapes.box((1, 4, 1), matte(0.1))
    scene.add(shapes.merged(shapes.placed(post, (x, 2, -z)) for x in (-3, 3) for z in range(0, 100, 6)))
    renderer = Renderer(scene, SIZE, name, bounces=2)
    cameras = [Camera.look_at((0, 1.5, -0.5 * min(k, 23)), (0, 0, -8 - 0.5 * min(k, 23))) for k in range(40)]
    images = np.array([shown(renderer, camera=camera) for camera in cameras])[:, 24:]
    before, now = (truth(renderer, camera=cameras[k])[24:] for k in (22, 23))
    rows = (images[23] - now).mean(axis=(1, 2)) / now.mean()
    assert abs(rows.mean()) < 0.05 and np.diff(rows).std() < 0.03  # a band is a step from row to row
    assert abs(images[-1] - now).mean() < (0.06 if name == "asvgf" else 0.08) * now.mean()
    assert (images[-1] - images[-2]).std() < 0.5 * (images[23] - images[22] - now + before).std()


@pytest.mark.parametrize("name", ADAPTIVE)
def test_d13_a_tiny_lamp_by_a_glossy_ball_at_any_brightness(cpu, name):
    scene = stage(matte(0.6))
    scene.add(shapes.sphere(0.7, Material(metallic=1, roughness=0.25), 24, 12), translation=(0, 0.7, 0))
    glow = Material(base_color=(0, 0, 0), specular=0, roughness=1, emission=(2000, 2000, 2000))
    scene.add(shapes.sphere(0.03, glow, 8, 4), translation=(1.3, 2.2, 0.5))
    emission, scores = Image(SIZE), []
    reference = truth(Renderer(scene, SIZE, camera=ABOVE, bounces=2), 256, emission=emission)
    for scale in (1e-3, 1, 1e3):
        renderer = Renderer(scene, SIZE, name, camera=ABOVE, bounces=2, light_scale=scale)
        image = [shown(renderer) for _ in range(40)][-1] / scale
        scores.append(metrics.psnr(image, reference))
    assert metrics.energy_ratio(image, reference, emission=emission.to_numpy()) == pytest.approx(1, abs=0.05)
    assert min(scores) > 29 and np.ptp(scores) < 0.1


def test_svgf_gains_12_decibels_on_the_cornell_box(cpu):
    renderer = Renderer(load("cornell"), (96, 96), "svgf")
    image = [shown(renderer, time=k / 60) for k in range(32)][-1]
    references = [truth(renderer, 48, time=31 / 60, seed=seed) for seed in (1, 2)]
    assert metrics.psnr(image, *references) > metrics.psnr(renderer.frame.noisy.to_numpy(), *references) + 12
