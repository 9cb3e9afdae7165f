"""Textures, alpha, sides, normal maps and absorption, as the glTF specification describes them."""

from dataclasses import replace

import numpy as np
import pytest

from scenes import Animation, Camera, Light, Material, Skin, Track, shapes, transforms
from tests.tracer import estimates
from tests.tracer.props import (
    FACING_BACK,
    WHITE,
    facing,
    glass,
    glowing,
    lambert,
    mirror,
    picture,
    texture,
    tracing,
    uniform,
)

pytestmark = pytest.mark.usefixtures("backend")

RANDOM = np.random.default_rng(0).integers(0, 256, (3, 5, 4))


def linear(encoded):
    encoded = np.asarray(encoded) / 255
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def card(material, **attributes):
    """It fills a square image exactly."""
    return facing(replace(shapes.quad((2, 2), material), **attributes), half_height=1)


def guide(scene, name, size=(30, 30)):
    return tracing(scene, size).trace()[name].to_numpy()


def looked_up(values, u, v, wrap, nearest):
    """As OpenGL does it."""

    def wrapped(index, size, mode):
        mirrored = np.minimum(index % (2 * size), (-1 - index) % (2 * size))
        return {"repeat": index % size, "clamp": index.clip(0, size - 1), "mirror": mirrored}[mode]

    (height, width), total = values.shape[:2], 0
    x, y = (np.floor(p) if nearest else p - 0.5 for p in (u * width, v * height))
    for column in np.floor(x).astype(int) + np.arange(2)[:, None, None]:
        for row in np.floor(y).astype(int) + np.arange(2)[:, None, None]:
            weight = (1 - abs(x - column)) * (1 - abs(y - row))
            total += (
                weight[..., None] * values[wrapped(row, height, wrap[1]), wrapped(column, width, wrap[0])]
            )
    return total


@pytest.mark.parametrize("nearest", [False, True])
@pytest.mark.parametrize("wrap", [("repeat", "clamp"), ("clamp", "mirror"), ("mirror", "repeat")], ids=str)
def test_wrapping_filtering_and_transforms(wrap, nearest):
    matrix = np.array([[3.1, 0.43, -1.517], [-0.37, 3.3, -1.013]])
    image = texture(RANDOM, wrap=wrap, nearest=nearest, transform=matrix)
    v, u = (np.indices((30, 30)) + 0.5) / 30
    expected = looked_up(linear(RANDOM[..., :3]), *np.tensordot(matrix, [u, v, u**0], 1), wrap, nearest)
    found = guide(card(lambert((1, 0.5, 1), base_color_texture=image)), "albedo")
    np.testing.assert_allclose(found, expected * (1, 0.5, 1), rtol=3e-3, atol=1e-4)


def test_every_srgb_code_is_decoded_and_data_is_left_linear():
    codes = np.arange(256).reshape(16, 16, 1).repeat(4, axis=2)
    image = texture(codes, nearest=True)
    material = lambert(WHITE, emission=(2, 2, 2), roughness=1, emission_texture=image)
    material.base_color_texture = material.metallic_roughness_texture = image
    frame = tracing(card(material), (16, 16)).trace()
    np.testing.assert_allclose(frame.albedo.to_numpy(), linear(codes[..., :3]), rtol=3e-3, atol=1e-5)
    np.testing.assert_allclose(frame.emission.to_numpy(), 2 * linear(codes[..., :3]), rtol=3e-3)
    np.testing.assert_allclose(frame.roughness.to_numpy(), codes[..., 0] / 255, atol=1e-4)


@pytest.mark.parametrize("shape", [(256, 256), (255, 131), (3, 600)], ids=str)
def test_a_distant_texture_shows_its_linear_mean_without_shimmer(shape):
    pixels = 255 * np.random.default_rng(1).integers(0, 2, (*shape, 1)).repeat(3, axis=2)
    pixels[-1], pixels[:, -1] = 255, 255
    image = texture(pixels, transform=np.eye(2, 3) * 37.3)
    found = guide(card(lambert(WHITE, base_color_texture=image)), "albedo", (8, 8))
    np.testing.assert_allclose(found, pixels.mean() / 255, atol=0.02)


def test_the_second_uv_set_and_vertex_colours():
    image, plain = texture(RANDOM), shapes.quad()
    expected = guide(card(lambert(WHITE, base_color_texture=image)), "albedo")[:, ::-1] * (0.5, 1, 0.25)
    material = lambert(WHITE, base_color_texture=replace(image, uv_set=1))
    scene = card(material, uv1=plain.uv0 * (-1, 1) + (1, 0), colors=[(0.5, 1, 0.25)] * 4)
    np.testing.assert_allclose(guide(scene, "albedo"), expected, rtol=1e-3, atol=1e-4)


SLOTS = {  # the factor, the texture's slot, and the texel that multiplies it by 0.2
    "metallic": ("metallic_roughness", (0, 255, 51, 0)),
    "roughness": ("metallic_roughness", (0, 51, 255, 0)),
    "specular": ("specular", (0, 0, 0, 51)),
    "transmission": ("transmission", (51, 0, 0, 0)),
    "clearcoat": ("clearcoat", (51, 0, 0, 0)),
    "clearcoat_roughness": ("clearcoat_roughness", (0, 51, 0, 0)),
    "specular_color": ("specular_color", (124, 124, 124, 0)),
}


@pytest.mark.parametrize("factor", SLOTS)
def test_a_texture_multiplies_its_factor_by_the_right_channel(factor):
    def lit(**values):
        usual = {"metallic": 0.3, "transmission": 0.3, "clearcoat": 0.5, "clearcoat_roughness": 0.5}
        scene = card(Material(**usual | values))
        scene.add(light=Light(), translation=(0, 0, 1))
        return picture(scene, bounces=1)

    (slot, texel), shape = SLOTS[factor], np.ones(3) if factor == "specular_color" else 1
    found = lit(**{factor: shape, f"{slot}_texture": texture([[texel]])})
    np.testing.assert_allclose(found, lit(**{factor: 0.2 * shape}), rtol=5e-3)
    assert not np.allclose(found, lit(**{factor: shape}), rtol=0.02)


def test_a_dielectric_reflects_as_its_index_and_specular_colour_say():
    material = Material(base_color=(0, 0, 0), roughness=0.1, ior=2, specular=0.5, specular_color=(1, 0.5, 20))
    scene = card(material)
    scene.environment = uniform()
    np.testing.assert_allclose(
        picture(scene, (48, 48)).mean(axis=(0, 1)), (0.5 / 9, 0.25 / 9, 0.5), rtol=0.02
    )


@pytest.mark.parametrize("mode", ["opaque", "mask", "blend"])
def test_alpha_is_the_same_for_the_camera_for_shadows_and_in_a_mirror(mode):
    codes = np.array([0, 80, 140, 255])
    strips = texture([[(255, 255, 255, code) for code in codes]], nearest=True)
    material = lambert((0, 0, 0), base_color_texture=strips, alpha=0.9, alpha_mode=mode, alpha_cutoff=0.3)
    alpha = codes / 255 * 0.9 * 0.8
    passed = 1 - {"opaque": alpha**0, "mask": alpha >= 0.3, "blend": alpha}[mode]
    between = Camera.look_at((0, 0, -0.5), (0, 0, -1), half_height=1)
    for behind, camera in ((glowing(), None), (lambert(WHITE), between), (mirror(), between)):
        scene = card(material, colors=[(1, 1, 1, 0.8)] * 4)
        scene.add(shapes.quad((2, 2), behind), translation=(0, 0, -1))
        scene.add(light=Light("directional", intensity=np.pi))
        scene.environment = uniform() if behind.metallic else None
        found = picture(scene, (64, 64), camera=camera, bounces=1)
        np.testing.assert_allclose(found.reshape(64, 4, -1).mean(axis=(0, 2)), passed, atol=0.01)


@pytest.mark.parametrize("with_mirror", [False, True])
def test_a_distant_cut_out_keeps_its_coverage_and_its_colour(with_mirror):
    """Holes often hold black, and must not darken the leaves; nor may leaves vanish with distance."""
    pixels = np.where(np.random.default_rng(2).random((256, 256, 1)) < 0.3, 255, 0).repeat(4, axis=2)
    scene = card(lambert(WHITE, base_color_texture=texture(pixels, nearest=True), alpha_mode="mask"))
    scene.add(light=Light("directional", intensity=np.pi))
    if with_mirror:
        scene.add(shapes.quad(material=mirror()), translation=(9, 0, 0))
    assert picture(scene, (41, 41), bounces=1).mean() == pytest.approx(0.3, abs=0.04)


def test_shadow_rays_pass_thin_glass_with_its_transmittance():
    scene = card(glass((1, 0.5, 0.2), solid=False))
    scene.add(shapes.quad((2, 2), lambert(WHITE)), translation=(0, 0, -1))
    scene.add(light=Light("directional", intensity=np.pi))
    found = picture(scene, camera=Camera.look_at((0.01, 0, -0.5), (0.01, 0, -1), half_height=1), bounces=1)
    np.testing.assert_allclose(found / (1, 0.5, 0.2), 0.96, rtol=1e-3)


@pytest.mark.parametrize("scale", [1, 3])
def test_absorption_follows_the_distance_in_world_space(scale):
    scene = facing(half_height=1, environment=uniform())
    tinted = glass(ior=1, attenuation_color=(0.9, 0.5, 0.1), attenuation_distance=0.25)
    scene.add(shapes.box((9, 9, 0.2), tinted), scale=scale)
    np.testing.assert_allclose(picture(scene) / np.power((0.9, 0.5, 0.1), 0.8 * scale), 1, rtol=2e-3)


@pytest.mark.parametrize("settings", [{}, {"spp": 3}, {"specular_bounces": 1}])
def test_what_lies_inside_tinted_glass_is_dimmed_on_every_leg(settings):
    """The camera's ray runs 0.5 m through the glass, and the lamp's 0.25 m."""
    color, images = np.array([0.9, 0.5, 0.1]), []
    for tint in (np.ones(3), color):
        scene = facing(half_height=1e-3)
        scene.add(shapes.box((9, 9, 1), glass(ior=1, attenuation_color=tint, attenuation_distance=1)))
        scene.add(shapes.quad((2, 2), lambert((1, 1, 1))))
        scene.add(light=Light(), translation=(0, 0, 0.25))
        images.append(picture(scene, bounces=1, **settings).mean(axis=(0, 1)))
    np.testing.assert_allclose(images[1] / images[0], color**0.75, rtol=5e-3)


def test_a_path_that_has_left_tinted_glass_is_dimmed_no_further():
    scene = facing(half_height=1)
    scene.add(
        shapes.box((9, 9, 0.2), glass(ior=1, attenuation_color=(0.9, 0.5, 0.1), attenuation_distance=0.2))
    )
    scene.add(shapes.quad((9, 9), glowing((1, 1, 1))), translation=(0, 0, -2))
    np.testing.assert_allclose(picture(scene).mean(axis=(0, 1)), (0.9, 0.5, 0.1), rtol=5e-3)


def test_a_single_sided_surface_is_seen_and_emits_from_its_front_only():
    def seen(double_sided, **placement):
        scene = facing(half_height=1)
        scene.add(shapes.quad((9, 9), glowing((1, 0, 0), double_sided)), **placement)
        scene.add(shapes.quad((9, 9), lambert(emission=(0, 1, 0))), translation=(0, 0, -0.1))
        return picture(scene, bounces=1).mean(axis=(0, 1)).round(1).tolist()

    assert seen(False) == seen(True) == seen(True, rotation=FACING_BACK) == [1, 0, 0]
    assert seen(False, scale=(-1, 1, 1)) == [1, 0, 0]
    assert seen(False, rotation=FACING_BACK) == seen(False, scale=(1, 1, -1)) == [0.5, 1, 0]


BUMP = np.array([200, 160, 230])


@pytest.mark.parametrize("tangents", [None, [(1, 0, 0, 1)] * 4], ids=["from uvs", "given"])
def test_a_normal_map_points_right_and_up(tangents):
    material = lambert(normal_texture=texture([[BUMP]]), normal_scale=0.5)
    scene, expected = card(material, tangents=tangents), (BUMP / 127.5 - 1) * (0.5, 0.5, 1)
    expected = transforms.normalized(expected)
    np.testing.assert_allclose(guide(scene, "normal") - expected, 0, atol=1e-3)
    from_behind = tracing(scene).trace(camera=Camera.look_at((0, 0, -3), (0, 0, 0), half_height=1))
    np.testing.assert_allclose(from_behind.normal.to_numpy() + expected, 0, atol=1e-3)


@pytest.mark.parametrize("kind", ["merged", "instanced", "morphed", "flipped later", "skinned"])
@pytest.mark.parametrize("tangents", [None, [(1, 0, 0, 1)] * 4], ids=["from uvs", "given"])
def test_a_negative_scale_gives_the_mirror_image(tangents, kind, effort):
    """Case T3."""

    def scene_at(sign):
        scene, bumps = facing(half_height=1), texture(RANDOM // (2, 2, 8, 1) + (64, 64, 220, 0))
        bumpy = replace(
            shapes.quad((2, 2), lambert(normal_texture=bumps, double_sided=False)), tangents=tangents
        )
        lamp = shapes.quad((0.6, 0.6), glowing((9, 9, 9)))
        meshes = [bumpy, shapes.transformed(lamp, transforms.look_at((1.6, 0.5, 1), (3, 1, 2)))]
        if kind in ("morphed", "flipped later"):
            meshes = [replace(mesh, morph_positions=np.zeros((1, 4, 3))) for mesh in meshes]
        node = scene.add(() if kind == "skinned" else meshes, scale=(sign, 1, 1))
        if kind == "skinned":
            meshes = [replace(mesh, joints=[[0]] * 4, weights=[[1]] * 4) for mesh in meshes]
            scene.add(meshes, parent=node, skin=Skin([node.index], [np.eye(4)]))
        if kind in ("instanced", "flipped later"):
            scene.animations.append(Animation("flip", [Track(node, "scale", [0, 1], [WHITE, (sign, 1, 1)])]))
        return scene

    found, expected = (tracing(scene_at(sign)).trace(1).normal.to_numpy() for sign in (-1, 1))
    np.testing.assert_allclose(found[:, ::-1] * (-1, 1, 1), expected, atol=2e-3)
    size = estimates.side(effort, 16)
    found, expected = (estimates.references(scene_at(sign), size, time=1, bounces=1) for sign in (-1, 1))
    estimates.assert_same(found[:, :, ::-1], expected, effort, tolerance=0.02)


def test_normals_of_a_stretched_instance_stay_perpendicular():
    ball, scenes = shapes.sphere(1, lambert()), [facing(half_height=0.3), facing(half_height=0.3)]
    scenes[0].add(shapes.placed(ball, scale=(2, 0.5, 1)))
    node = scenes[1].add(ball)
    scenes[1].animations.append(Animation("stretch", [Track(node, "scale", [0], [(2, 0.5, 1)])]))
    np.testing.assert_allclose(*(guide(scene, "normal") for scene in scenes), atol=0.01)


@pytest.mark.parametrize(("roughness", "least"), [(0, 0.999), (0.1, 0.9)])
def test_a_coarse_smooth_shaded_metal_ball_has_no_dark_rim(roughness, least):
    """Case T4. A rough lobe that is bent to the horizon loses what spreads under it."""
    metal = Material(base_color=WHITE, metallic=1, roughness=roughness)
    scene = facing(shapes.sphere(1, metal, 10, 10), environment=uniform())
    frame = tracing(scene, (96, 96), first_hit=True, spp=4).trace()
    image, normal = frame.noisy.to_numpy(), frame.first_hit.normal.to_numpy()
    rim = normal.any(axis=-1) & (normal[..., 2] < 0.55)
    assert rim.sum() > 200 and least < image[rim].mean() < 1.01
    assert roughness or image.min() > least


def test_a_glass_ball_has_no_dark_rim():
    scene = facing(shapes.sphere(1, glass(), 96, 48), environment=uniform())
    frame = tracing(scene, (128, 128), first_hit=True, specular_bounces=30).trace()
    normal = frame.first_hit.normal.to_numpy()
    rim = normal.any(axis=-1) & (normal[..., 2] < 0.6)
    assert frame.noisy.to_numpy()[rim].mean() == pytest.approx(1, abs=0.05)
