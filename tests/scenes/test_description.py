"""Meshes, materials, lights, cameras and shapes, as a user builds them."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from scenes import Camera, Image, Light, Material, Mesh, SceneError, Texture, shapes, transforms

TRIANGLE = {"positions": [(0, 0, 0), (1, 0, 0), (0, 1, 0)], "triangles": [(0, 1, 2)]}
CIRCLE = np.linspace(0, 2 * np.pi, 96, endpoint=False)


def test_a_mesh_keeps_a_converted_copy_that_cannot_be_written():
    positions = np.array(TRIANGLE["positions"], np.float32)
    mesh = Mesh(positions, [(0, 1, 2)], colors=[(2, 0.5, -1)] * 3, normals=[(0, 0, 5)] * 3)
    positions[0] = np.nan
    assert_array_equal(mesh.positions, TRIANGLE["positions"])
    assert (mesh.triangles.dtype, mesh.colors.dtype) == (np.int32, np.float32)
    assert_array_equal(mesh.colors[0], (1, 0.5, 0, 1))
    assert_array_equal(mesh.normals[0], (0, 0, 1))
    assert not mesh.positions.flags.writeable


def test_normals_and_tangents_without_a_direction_are_rebuilt():
    mesh = Mesh(**TRIANGLE, normals=[(0, 0, 0), (np.nan, 0, 0), (np.inf, 0, 0)], tangents=np.zeros((3, 4)))
    assert_array_equal(mesh.normals, [(0, 0, 1)] * 3)
    assert_allclose(np.linalg.norm(mesh.tangents[:, :2], axis=1), 1)
    assert_array_equal(mesh.tangents[:, 2:], [(0, 1)] * 3)


def test_weights_are_padded_and_sum_to_one():
    mesh = Mesh(**TRIANGLE, joints=[(1, 2), (3, 999), (7, 7)], weights=[(1, 3), (2, 0), (0, 0)])
    assert_array_equal(mesh.weights, [(0.25, 0.75, 0, 0), (1, 0, 0, 0), (1, 0, 0, 0)])
    assert_array_equal(mesh.joints, [(1, 2, 0, 0), (3, 0, 0, 0), (0, 0, 0, 0)])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"positions": [(0, 0, 0), (1, 0, 0), (0, np.nan, 0)]}, "NaN or an infinity in positions"),
        ({"positions": np.eye(3) * 1e12}, "beyond the limit"),
        ({"positions": [(0, 0), (1, 0), (0, 1)]}, r"shape \(n, 3\)"),
        ({"triangles": [(0, 1, 3)]}, "index 3 in triangles"),
        ({"triangles": [(0, 1, -1)]}, "index -1 in triangles"),
        ({"triangles": [(0, 1, 2**32 + 2)]}, "out of range"),
        ({"triangles": [(0, 1, 1.5)]}, "integers"),
        ({"triangles": np.empty((0, 3), int)}, "no triangles"),
        ({"uv0": np.zeros((2, 2))}, "uv0 must have shape"),
        ({"joints": np.zeros((3, 4), int)}, "both or neither"),
        ({"morph_positions": np.zeros((1, 2, 3))}, "morph_positions"),
        ({"material": "red"}, "Material"),
    ],
)
def test_a_bad_mesh_is_refused(change, cause):
    with pytest.raises(SceneError, match=f"mesh 'wing'.*{cause}"):
        Mesh(**TRIANGLE | change, name="wing")


def test_revision_rises_only_with_a_changed_value():
    material = Material(roughness=0.3)
    material.roughness, material.emission = 0.3, np.zeros(3)
    assert material.revision == 0
    material.emission = np.array([1, 2, 3])
    material.base_color_texture = Texture(Image(np.zeros((1, 1, 3), np.uint8)))
    assert (material.revision, material.emission) == (2, (1.0, 2.0, 3.0))


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (Material, "roughness", 1.5),
        (Material, "emission", (1, math.inf, 1)),
        (Material, "base_color", 0.5),
        (Material, "alpha_mode", "MASK"),
        (Material, "normal_texture", "normal.png"),
        (Light, "intensity", math.nan),
        (Light, "range", 0),
        (Light, "outer_angle", 45),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(kind, field, value):
    record = kind()
    with pytest.raises(SceneError, match=field):
        setattr(record, field, value)
    assert vars(record) == vars(kind())


def test_a_misspelt_field_is_refused():
    with pytest.raises(AttributeError, match="did you mean 'roughness'"):
        Material().roughnes = 0.1


def test_intrinsics_of_a_field_of_view_and_of_an_orthographic_camera():
    assert_allclose(Camera(fov_y=math.pi / 2).intrinsics((200, 100)), (50, 50, 100, 50))
    assert Camera(half_height=2).intrinsics((200, 100)) == (25, 25, 100, 50)
    assert Camera(half_height=2).orthographic


def test_intrinsics_come_back_and_scale_with_the_image():
    camera = Camera.from_intrinsics(np.eye(4), 510, 500, 300, 250, (640, 480))
    assert_allclose(camera.intrinsics((640, 480)), (510, 500, 300, 250))
    assert_allclose(camera.intrinsics((320, 240)), (255, 250, 150, 125))


def test_a_camera_is_rigid_and_looks_down_its_negative_z():
    camera = Camera.look_at((5, 1, 0), (0, 1, 0))
    assert_allclose(camera.world_from_camera[:3], [(0, 0, 1, 5), (0, 1, 0, 1), (-1, 0, 0, 0)], atol=1e-12)
    scaled = camera.moved(camera.world_from_camera @ np.diag([-2, 3, 0.01, 1]))
    assert_allclose(scaled.world_from_camera, camera.world_from_camera, atol=1e-12)
    downward = Camera.look_at((0, 5, 0), (0, 0, 0)).world_from_camera
    assert_allclose(downward[:3, :3], [(1, 0, 0), (0, 0, 1), (0, -1, 0)], atol=1e-12)


def test_degrees_for_a_field_of_view_are_refused():
    with pytest.raises(SceneError, match="radians"):
        Camera(fov_y=45)


def test_decompose_undoes_compose_even_in_a_mirror():
    random = np.random.default_rng(0)
    rotations = transforms.normalized(random.normal(size=(50, 4)))
    matrices = transforms.compose(random.normal(size=(50, 3)), rotations, random.normal(size=(50, 3)))
    assert_allclose(transforms.compose(*transforms.decompose(matrices)), matrices, atol=1e-12)


@pytest.mark.parametrize(
    ("mesh", "volume"),
    [
        (shapes.box((1, 2, 3)), 6),
        (shapes.placed(shapes.box(), (4, 0, 0), transforms.axis_angle((1, 1, 0), 1), (-1, 2, 3)), 6),
        (shapes.sphere(2), 32 / 3 * math.pi),
        (shapes.cylinder(2, 3), 12 * math.pi),
        (shapes.torus(2, 0.5), math.pi**2),
        (
            shapes.tube(np.c_[np.cos(CIRCLE), np.sin(CIRCLE), 0 * CIRCLE] * 2, 0.5, sides=32, closed=True),
            math.pi**2,
        ),
    ],
)
def test_shapes_enclose_their_volume_and_face_outward(mesh, volume):
    a, b, c = mesh.positions[mesh.triangles.T]
    areas = np.cross(b - a, c - a)
    assert (areas * a).sum() / 6 == pytest.approx(volume, rel=0.02)
    assert (transforms.normalized(areas) * mesh.normals[mesh.triangles.T]).sum(axis=-1).min() > 0.98


def test_a_quad_shows_its_image_upright():
    quad = shapes.quad((4, 2))
    assert_array_equal(quad.positions[:, :2], (quad.uv0 - 0.5) * (4, -2))
