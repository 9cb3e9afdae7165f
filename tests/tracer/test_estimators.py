"""Different ways of finding the same light agree, and closed forms come out."""

from dataclasses import replace

import numpy as np
import pytest

from scenes import Animation, Camera, Environment, Light, Material, Scene, Track, shapes, sky, transforms
from scenes.environment import directions
from tests.tracer import estimates
from tests.tracer.props import (
    FACING_DOWN,
    FACING_UP,
    WHITE,
    add_panel,
    corner,
    facing,
    glass,
    glowing,
    lambert,
    mirror,
    picture,
    points,
    texture,
    tracing,
    uniform,
)
from tracer import Renderer
from tracer.lights.lighting import Lighting

pytestmark = pytest.mark.usefixtures("backend")


def ground(material=None):
    """Seen from just above, so that whatever hangs over 0.3 m is out of view."""
    scene = Scene()
    scene.add(shapes.quad((2, 2), material or lambert()), rotation=FACING_UP)
    scene.add(camera=Camera.look_at((0, 0.25, 0.3), (0, 0, 0), fov_y=0.8))
    return scene


def stop_shadow_rays(scene):
    """A slab of index 1 bends and reflects nothing, but only rays from the BSDF pass it."""
    scene.add(shapes.box((200, 0.02, 200), glass(ior=1)), translation=(0, 0.35, 0))
    return scene


def add_emitters(scene):
    """One-sided, two-sided, textured, cut out, blended, mirrored, instanced and morphed."""
    random = np.random.default_rng(0)
    spots = texture(random.integers(0, 256, (4, 4, 4)))
    materials = [
        glowing((3, 2, 1)),
        glowing((1, 2, 3), double_sided=True),
        glowing((4, 4, 4), emission_texture=spots),
        glowing((2, 3, 2), base_color_texture=spots, alpha_mode="mask"),
        glowing((3, 1, 3), alpha=0.6, alpha_mode="blend"),
    ]
    tracks = []
    for number, material in enumerate(materials * 2):
        mesh, place = shapes.quad((1.8, 1.5), material), random.uniform((-1, 0.8, -2), (1, 2, 0.5))
        if number == 6:
            mesh = replace(mesh, morph_positions=mesh.positions[None] * 0.5)
        turn = FACING_UP if material.double_sided else FACING_DOWN
        node = scene.add(mesh, translation=place, rotation=turn, scale=((-1) ** number, 1.2, 1))
        if number == 6:
            node.morph_weights = [1]
        elif number >= 5:
            tracks.append(Track(node, "translation", [0, 1], [place, place]))
    scene.animations.append(Animation("instances", tracks))


def add_sky(scene):
    scene.environment = replace(sky((0, 1, -1)), rotation=20)


@pytest.mark.parametrize("add_lights", [add_emitters, add_sky])
@pytest.mark.parametrize(
    "material",
    [lambert(), Material(metallic=0.5, roughness=0.5, clearcoat=1, clearcoat_roughness=0.45)],
    ids=["lambert", "glossy"],
)
def test_lights_alone_the_bsdf_alone_and_both_agree(material, add_lights, effort, monkeypatch):
    add_lights(scene := ground(material))
    size = estimates.side(effort, 324 if add_lights is add_emitters else 100)
    both = estimates.references(scene, size, bounces=1)
    with monkeypatch.context() as patch:
        patch.setattr(Lighting, "can_be_hit", False)
        by_lights = estimates.references(scene, size, bounces=1)
    assert not np.array_equal(by_lights, both)
    by_bsdf = estimates.references(stop_shadow_rays(scene), size, bounces=1, roulette=False)
    for found in (by_lights, by_bsdf):
        estimates.assert_same(found, both, effort, tolerance=0.02)  # about four standard errors


def test_a_moving_blinking_emitter_among_a_hundred_is_sampled_as_a_light(effort):
    """Case T7."""
    scene, dim, blinker = ground(), shapes.quad((0.1, 0.1), glowing((0.5, 0.5, 0.5))), glowing((0, 0, 0))
    for place in np.random.default_rng(0).uniform((-4, 1.5, -4), (4, 3, 4), (99, 3)):
        scene.add(dim, translation=place, rotation=FACING_DOWN)
    node = scene.add(shapes.quad((1.2, 1.2), blinker), rotation=FACING_DOWN)
    tracks = [
        Track(node, "translation", [0, 1], [(30, 1, 0), (0.2, 0.7, 0)]),
        Track(blinker, "emission", [0, 0.9], [(0, 0, 0), (20, 20, 20)], "step"),
    ]
    scene.animations.append(Animation("blink", tracks))
    size = estimates.side(effort, 256)
    sampled = estimates.references(scene, size, time=1, bounces=1)
    lit = picture(scene, (32, 32), time=1, bounces=1)[..., 0] > 0.1 * sampled.mean()
    assert lit.mean() > 0.85, "the BSDF alone finds it less than half of the time"
    by_chance = estimates.references(stop_shadow_rays(scene), size, time=1, bounces=1, roulette=False)
    estimates.assert_same(sampled, by_chance, effort)
    assert picture(scene, time=0.5).mean() < 0.02 * sampled.mean()


def furnished():
    scene = corner(glass())
    scene.add(shapes.quad((1, 1), mirror((0.9, 0.8, 0.6))), translation=(0.8, 1.2, -1.9))
    scene.add(shapes.quad((1, 1), lambert(alpha=0.4, alpha_mode="blend")), translation=(-0.7, 0.6, 0.8))
    scene.add(light=Light(intensity=5), translation=(1, 2, 2))
    scene.environment = sky()
    return scene


@pytest.fixture(scope="module")
def converged(effort):
    return estimates.references(furnished(), estimates.side(effort), roulette=False)


@pytest.mark.parametrize("spp", [0.5, 1, 4])
def test_every_rate_has_the_mean_of_a_reference_without_roulette(spp, converged, effort):
    size = estimates.side(effort, 100 / max(spp, 1))
    estimates.assert_same(estimates.frames(furnished(), size, spp=spp), converged, effort)


def test_one_pixel_converges_over_consecutive_frames(effort):
    """The sequence in time, which a test with many pixels and few frames cannot see."""
    add_panel(scene := ground(Material(roughness=0.6)))
    add_sky(scene)
    quarters = picture(scene, (200, 200), bounces=1).mean(axis=2).reshape(2, 100, 2, 100)
    count = round(1024 * effort)
    found = tracing(scene, (2, 2), bounces=1).reference(spp=count).to_numpy().mean(axis=2)
    errors = quarters.std(axis=(1, 3)) * np.sqrt(1 / count + 1 / 100**2)
    assert (np.abs(found - quarters.mean(axis=(1, 3))) < 4.5 * errors).all() and (errors < 0.05 * found).all()


FURNACE = {
    "lambert": lambert(WHITE),
    "plastic": Material(base_color=WHITE, roughness=0.4),
    "rough metal": Material(base_color=WHITE, metallic=1, roughness=1),
    "coated": Material(base_color=WHITE, clearcoat=1, clearcoat_roughness=0.2),
    "glass": glass(),
    "frosted glass": glass(roughness=0.5),
    "thin glass": glass(solid=False),
    "thin frosted glass": glass(roughness=0.5, solid=False),
    "half glass": replace(glass(solid=False), transmission=0.4),
    "mostly glass": replace(glass(solid=False), transmission=0.8),
    "half solid glass": replace(glass(), transmission=0.7),
    "coated thin glass": glass(solid=False, clearcoat=1, clearcoat_roughness=0.2),
    "faint veil": lambert(WHITE, alpha=0.3, alpha_mode="blend"),
    "dense veil": lambert(WHITE, alpha=0.7, alpha_mode="blend"),
    "veil of mirror": mirror(alpha=0.6, alpha_mode="blend"),
    "veil of glass": glass(solid=False, alpha=0.5, alpha_mode="blend"),
}


@pytest.mark.parametrize("name", FURNACE)
def test_a_white_ball_vanishes_in_a_white_environment(name, effort):
    scene = facing(shapes.sphere(1, FURNACE[name], 96, 48), environment=uniform(), half_height=0.7)
    image = picture(scene, (96, 96), spp=round(4 * effort), bounces=40, specular_bounces=40)
    assert image.mean() == pytest.approx(1, abs=0.02 / effort**0.5)


@pytest.mark.parametrize("bounces", [1, 2, 5])
def test_a_closed_glowing_room_sums_the_geometric_series(bounces):
    scene = facing(shapes.box((8, 7, 9), lambert((0.2, 0.5, 0.8), emission=WHITE)))
    expected = sum(np.array([0.2, 0.5, 0.8]) ** power for power in range(bounces + 1))
    found = picture(scene, (128, 128), bounces=bounces, spp=2).mean(axis=(0, 1))
    np.testing.assert_allclose(found, expected, rtol=0.015)


def test_emissive_strengths_have_exact_ratios():
    """Case T6."""
    scene = facing(half_height=0.5)
    for number in range(5):
        scene.add(shapes.quad((1, 1), glowing((2**number,) * 3)), translation=(number - 2, 0, 0))
    assert picture(scene, (5, 1))[0, :, 0].tolist() == [1, 2, 4, 8, 16]


@pytest.mark.parametrize(
    "light",
    [
        Light("point", (1, 0.5, 0.25), 3),
        Light("point", intensity=3, range=1.6),
        Light("spot", intensity=2, inner_angle=0.3, outer_angle=0.8),
        Light("directional", intensity=2),
    ],
    ids=["point", "range", "spot", "directional"],
)
def test_a_light_one_metre_over_a_lambert_plane_follows_the_specification(light):
    """Case T6, with the formulas of KHR_lights_punctual."""
    scene = facing(shapes.quad((4, 4), lambert()), half_height=1.5)
    scene.add(light=light, translation=(0, 0, 1), scale=3)
    frame = tracing(scene, light_scale=2).trace()
    distance = np.linalg.norm(points(frame) - (0, 0, 1), axis=-1, keepdims=True)
    irradiance = np.clip(1 - (distance / light.range) ** 4, 0, 1) / distance**3
    if light.kind == "spot":
        inner, outer = np.cos([light.inner_angle, light.outer_angle])
        irradiance *= np.clip((1 / distance - outer) / (inner - outer), 0, 1) ** 2
    elif light.kind == "directional":
        irradiance[:] = 1
    expected = 0.5 / np.pi * 2 * light.intensity * irradiance * light.color
    np.testing.assert_allclose(frame.noisy.to_numpy(), expected, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(frame.direct_diffuse.to_numpy(), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("size", [(100, 50), (512, 256), (750, 375), (1500, 750), (600, 100)], ids=str)
def test_a_sun_of_one_texel_keeps_its_power_in_a_map_of_any_size(size):
    width, height = size
    scene = facing(shapes.quad((4, 4), lambert(WHITE)), half_height=1)
    renderer = tracing(scene, (64, 64), bounces=1, spp=2)
    for step in range(3):
        radiance, texel = np.zeros((height, width, 3)), (height // 2 - step, 3 * width // 4 + step)
        radiance[texel], view = 1000, directions(width, height)[texel]
        scene.environment = Environment(radiance)
        solid_angle = np.hypot(view[0], view[2]) * 2 * np.pi**2 / (width * height)
        expected = 1000 * solid_angle * view[2] / np.pi
        assert renderer.trace().noisy.to_numpy().mean() == pytest.approx(expected, rel=0.01)


def test_a_paused_flash_accumulates_to_that_instant():
    """Case T10."""
    scene, flash = ground(), Light()
    scene.add(light=flash, translation=(0, 1, 0))
    scene.animations.append(Animation("flash", [Track(flash, "intensity", [0, 0.5, 1], [0, 100, 0])]))
    renderer = Renderer(scene, (16, 16), "accumulate")
    for time in (0.5, 0.6, 0.7, *[0.75] * 8):
        image, changed = renderer.step(time).to_numpy(), renderer.frame.scene_changed
    assert not changed
    assert image.mean() == pytest.approx(renderer.reference(0.75, 8).to_numpy().mean(), rel=0.002)
    assert image[7:9, 7:9].mean() == pytest.approx(50 * 0.5 / np.pi, rel=0.005)


def test_a_light_on_a_parent_follows_it():
    scene = corner()
    arm = scene.add(rotation=transforms.axis_angle((0, 1, 0), np.pi / 2), scale=2)
    scene.add(light=Light(intensity=9), parent=arm, translation=(-0.5, 1, 0))
    add_panel(scene)
    expected = corner()
    expected.add(light=Light(intensity=9), translation=(0, 2, 1))
    add_panel(expected)
    np.testing.assert_allclose(picture(scene), picture(expected), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("power", [1e-12, 1e12])
def test_the_picture_is_proportional_to_the_light(power):
    def lit(scale):
        scene = corner(Material(roughness=0.3))
        add_panel(scene).meshes[0].material.emission = (scale,) * 3
        scene.add(light=Light(intensity=scale), translation=(1, 2, 2))
        scene.environment = replace(sky(), strength=scale)
        return picture(scene, (32, 32)) / scale

    assert np.isclose(lit(power), lit(1), rtol=2e-3).mean() > 0.99


def test_more_veils_than_the_guides_follow_still_multiply():
    scene = facing(environment=uniform(), half_height=1)
    for layer in range(12):
        scene.add(
            shapes.quad((9, 9), lambert((0, 0, 0), alpha=0.1, alpha_mode="blend")), translation=(0, 0, -layer)
        )
    assert picture(scene, (96, 95)).mean() == pytest.approx(0.9**12, rel=0.05)
