"""Motion vectors against their closed forms (case T1), also behind mirrors and glass."""

from dataclasses import replace

import numpy as np
import pytest

from scenes import Animation, Camera, Scene, Skin, Track, shapes, transforms
from tests.tracer.props import (
    corner,
    facing,
    glass,
    lambert,
    mirror,
    points,
    projected,
    rays,
    tracing,
    uniform,
)

pytestmark = pytest.mark.usefixtures("backend")

SIZE = (32, 20)
EYE = Camera.look_at((0, 0, 3), (0, 0, 0))


def wall(material=None):
    return shapes.quad((40, 40), material or lambert())


def pose(translation=(0, 0, 0), axis=(0, 1, 0), angle=0.0, scale=(1, 1, 1)):
    return transforms.compose(np.array(translation), transforms.axis_angle(axis, angle), np.array(scale))


def assert_motion(frame, previous_points, tolerance=2e-3):
    hit = frame.depth.to_numpy() > 0
    before, depth = projected(frame.previous_view, previous_points)
    expected = (before - projected(frame.view, points(frame) + ~hit[..., None])[0])[hit]
    assert hit.mean() > 0.5 and np.abs(expected).max() > 0.2
    np.testing.assert_allclose(frame.motion.to_numpy()[hit], expected, atol=tolerance)
    np.testing.assert_allclose(frame.previous_depth.to_numpy()[hit], depth[hit], rtol=tolerance)


@pytest.mark.parametrize("offset", [0, 1000])
def test_jitter_alone_is_no_motion(offset):
    scene = Scene()
    corner(mirror(), scene, scene.add(translation=(offset, offset, 0)))
    renderer = tracing(scene, SIZE, first_hit=True)
    for _ in range(4):
        frame = renderer.trace()
        assert np.abs(frame.motion.to_numpy()).max() < 1e-3
        assert np.abs(frame.first_hit.motion.to_numpy()).max() < 1e-3
        np.testing.assert_allclose(frame.previous_depth.to_numpy(), frame.depth.to_numpy(), rtol=1e-6)


def test_the_sign_is_previous_minus_current_with_v_down():
    scene = facing(half_height=1)
    node, renderer = scene.add(wall()), tracing(scene, SIZE)
    renderer.trace()
    node.translation = (0.3, 0.2, 0)
    np.testing.assert_allclose(renderer.trace().motion.to_numpy() - (-3, 2), 0, atol=1e-3)
    assert np.abs(renderer.trace().motion.to_numpy()).max() < 1e-3, "it has stopped"
    node.translation = (0, 0, 0)
    assert np.abs(renderer.trace(cut=True).motion.to_numpy()).max() < 1e-3


@pytest.mark.parametrize(
    "after",
    [
        Camera.look_at((0.3, 0.1, 2.6), (0.1, 0, 0), (0.1, 1, 0)),
        replace(EYE, fov_y=0.6, shift=(0.1, 0)),
        Camera.look_at((0.3, 0, 3), (0, 0, 0), half_height=1),
    ],
    ids=["moved", "zoomed", "made orthographic"],
)
def test_a_camera(after):
    renderer = tracing(facing(wall()), SIZE)
    renderer.trace(camera=EYE)
    frame = renderer.trace(camera=after)
    assert_motion(frame, points(frame))


def test_the_sky_moves_with_the_turn_of_the_camera_only():
    renderer = tracing(facing(environment=uniform()), SIZE)
    renderer.trace(camera=EYE)
    frame = renderer.trace(camera=Camera.look_at((5, 0, 3), (5.2, 0.1, 0)))
    far = 1e9 * rays(frame)[1]
    expected = projected(frame.previous_view, far)[0] - projected(frame.view, far)[0]
    np.testing.assert_allclose(frame.motion.to_numpy(), expected, atol=2e-3)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("kind", ["rigid", "skinned", "morphed"])
def test_a_mesh_under_a_moving_camera(kind, offset):
    scene, mesh, placed = Scene(), wall(), pose((offset, 0, offset))
    root = scene.add(matrix=placed)
    first, second = pose((0.1, 0, -0.2), (1, 1, 0), 0.1), pose((-0.1, 0.2, 0), (0, 1, 1), 0.25, (1.1, 1, 1))
    if kind == "morphed":
        targets = [transforms.transform_points(m, mesh.positions) - mesh.positions for m in (first, second)]
        node = scene.add(replace(mesh, morph_positions=targets), parent=root)
        tracks = [Track(node, "morph_weights", [0, 1], np.eye(2))]
    else:
        node = scene.add(mesh if kind == "rigid" else (), parent=root)
        parts = zip(
            ("translation", "rotation", "scale"), transforms.decompose(np.array([first, second])), strict=True
        )
        tracks = [Track(node, part, [0, 1], values) for part, values in parts]
    if kind == "skinned":  # half of the weight is on a joint that stands still
        skin = Skin([node.index, root.index], [np.eye(4)] * 2)
        scene.add(replace(mesh, joints=[(0, 1)] * 4, weights=[(1, 1)] * 4), skin=skin, translation=(9, 9, 9))
        first, second = (first + np.eye(4)) / 2, (second + np.eye(4)) / 2
    scene.animations.append(Animation("move", tracks))
    renderer = tracing(scene, SIZE)
    renderer.trace(0, EYE.moved(placed @ EYE.world_from_camera))
    renderer.reference(0.5, spp=1)
    frame = renderer.trace(1, EYE.moved(placed @ pose((0.2, 0, 3.1))))
    back = placed @ first @ np.linalg.inv(placed @ second)
    assert_motion(frame, transforms.transform_points(back, points(frame)), 5e-3 if offset else 2e-3)


def reflection(matrix):
    """In the XY plane of a node."""
    return matrix @ np.diag([1, 1, -1, 1]) @ np.linalg.inv(matrix)


@pytest.mark.parametrize("mover", ["camera", "object", "mirror", "all"])
def test_what_a_flat_mirror_shows_moves_as_its_virtual_image(mover):
    scene = Scene()
    glasses, things = [pose(angle=0.2)] * 2, [pose((0, 0, 6), (1, 0, 0), 0.1)] * 2
    if mover in ("mirror", "all"):
        glasses[1] = pose((0.3, 0, 0.1), (0.3, 1, 0), 0.25)
    if mover in ("object", "all"):
        things[1] = pose((0.4, 0.2, 5.7), (1, 0, 1), 0.15)
    nodes, renderer = (scene.add(wall(mirror())), scene.add(wall())), tracing(scene, SIZE, first_hit=True)
    for step, camera in enumerate(
        (EYE, EYE.moved(pose((0.4, 0.1, 3))) if mover in ("camera", "all") else EYE)
    ):
        nodes[0].matrix, nodes[1].matrix = glasses[step], things[step]
        frame = renderer.trace(camera=camera)
    before, now = (reflection(glasses[step]) @ things[step] for step in range(2))
    local = transforms.transform_points(np.linalg.inv(now), points(frame))
    np.testing.assert_allclose(local[..., 2], 0, atol=2e-3)
    assert_motion(frame, transforms.transform_points(before, local), 0.01)
    if mover == "object":
        assert np.abs(frame.first_hit.motion.to_numpy()).max() < 1e-3


def test_two_mirrors_unfold_in_the_right_order():
    scene = Scene()
    mirrors = pose(angle=np.pi / 4), pose((5, 0, 0), (0, 1, 0), -np.pi / 4) @ pose(axis=(1, 0, 0), angle=0.2)
    for matrix in mirrors:
        scene.add(shapes.quad((4, 4), mirror()), matrix=matrix)
    things = pose((5, 0, 6)), pose((5.2, 0.3, 6.1), (0, 0, 1), 0.1)
    node, renderer = scene.add(wall()), tracing(scene, SIZE, camera=replace(EYE, fov_y=0.15))
    for matrix in things:
        node.matrix = matrix
        frame = renderer.trace()
    before, now = (reflection(mirrors[0]) @ reflection(mirrors[1]) @ matrix for matrix in things)
    assert (frame.object_id.to_numpy() == node.index).all()
    assert_motion(frame, transforms.transform_points(before @ np.linalg.inv(now), points(frame)), 0.01)
    np.testing.assert_allclose(np.abs(frame.normal.to_numpy() @ now[:3, 2]), 1, atol=1e-4)


@pytest.mark.parametrize(
    "material", [glass(solid=False), lambert(alpha=0.2, alpha_mode="blend")], ids=["glass", "veil"]
)
def test_a_sliding_pane_does_not_move_what_is_behind_it(material):
    scene = facing()
    pane, behind = scene.add(wall(material)), scene.add(wall(), translation=(0, 0, -2))
    renderer = tracing(scene, SIZE)
    renderer.trace()
    pane.translation, behind.translation = (0.5, 0, 0.3), (0, 0.4, -2)
    frame = renderer.trace()
    assert_motion(frame, points(frame) - (0, 0.4, 0))


def test_a_point_behind_the_previous_camera_lands_off_screen():
    renderer = tracing(facing(wall()), SIZE)
    renderer.trace(camera=Camera.look_at((0, 0, 3), (0, 0, 9)))
    motion = renderer.trace(camera=EYE).motion.to_numpy()
    assert np.isfinite(motion).all() and np.abs(motion).max(axis=-1).min() > max(SIZE)
