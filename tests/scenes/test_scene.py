"""The scene graph, its animation and its cameras."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp

from scenes import Animation, Camera, Light, Material, Scene, SceneError, Skin, Track, shapes
from scenes.transforms import axis_angle, transform_points

BOX = shapes.box()


def animated(attribute, times, values, interpolation="linear"):
    scene = Scene()
    scene.animations.append(
        Animation("move", [Track(scene.add(BOX), attribute, times, values, interpolation)])
    )
    return scene


def x_at(scene, time, node=0):
    return scene.pose(time).world_from_node[node, 0, 3]


def along_x(*xs):
    return np.outer(xs, (1, 0, 0))


def test_children_follow_scale_then_rotation_then_translation():
    scene = Scene()
    parent = scene.add(translation=(1, 0, 0), rotation=axis_angle((0, 0, 1), math.pi / 2), scale=2)
    child = scene.add(BOX, parent=parent, translation=(3, 0, 0))
    assert_allclose(scene.pose(0).world_from_node[child.index, :3, 3], (1, 6, 0), atol=1e-12)
    assert_allclose(scene.bounds(scene.pose(0)), [(0, 5, -1), (2, 7, 1)], atol=1e-12)
    assert scene.revision == 2


def test_a_pose_is_shared_until_something_moves_and_is_never_changed():
    scene = animated("translation", [1, 2, 3], along_x(0, 1, 1))
    other = scene.add(BOX)
    first = scene.pose(0).world_from_node
    other.translation = (0, 0, 0)
    scene.set_matrices([other], [np.eye(4)])
    scene.camera_at(scene.pose(0))
    assert scene.pose(0.5).world_from_node is first
    assert scene.pose(2).world_from_node is scene.pose(2.5).world_from_node is not first
    other.translation = (7, 0, 0)
    assert (x_at(scene, 2.5), x_at(scene, 2.5, other.index)) == (1, 7)
    assert_array_equal(first, [np.eye(4)] * 2)
    assert not first.flags.writeable


def test_matrices_and_parts_are_two_views_of_one_transform():
    scene = Scene()
    nodes = scene.add_instances(BOX, [np.eye(4)] * 3)
    scene.set_matrices(nodes[1:], [np.diag([2.0, 3, 4, 1])] * 2)
    nodes[2].translation = (1, 1, 1)
    assert_allclose(nodes[1].scale, (2, 3, 4))
    assert_allclose(nodes[2].matrix[:3], [(2, 0, 0, 1), (0, 3, 0, 1), (0, 0, 4, 1)], atol=1e-12)


def test_time_loops_and_the_duration_is_the_end():
    scene = animated("translation", [0, 2], along_x(0, 10))
    assert [x_at(scene, time) for time in (0.5, 2, 2.5, -0.5, 0.5)] == [2.5, 10, 2.5, 7.5, 2.5]


def test_a_step_falls_on_its_frame_although_times_are_stored_in_32_bits():
    scene = animated("translation", np.float32(np.arange(60) / 60), along_x(*range(60)), "step")
    assert [x_at(scene, frame / 60) for frame in range(60)] == list(range(60))


def test_many_tracks_with_their_own_times_agree_with_scipy():
    random, scene = np.random.default_rng(1), Scene()
    tracks, expected = [], []
    for keys in range(2, 12):
        times = np.cumsum(random.uniform(0.1, 0.5, keys))
        turns, (points, slopes) = random.normal(size=(keys, 4)), random.normal(size=(2, keys, 3))
        node = scene.add(parent=scene.nodes[-1] if keys % 3 == 0 else None)
        tracks.append(Track(node, "rotation", times, turns))
        tracks.append(Track(node, "translation", times, np.stack([slopes, points, slopes], axis=1), "cubic"))
        expected.append(
            (times, Slerp(times, Rotation.from_quat(turns)), CubicHermiteSpline(times, points, slopes))
        )
    scene.animations.append(Animation("all", tracks))

    for time in random.uniform(0, scene.animation.duration, 20):
        world = scene.pose(time).world_from_node
        for node, (times, slerp, spline) in zip(scene.nodes, expected, strict=True):
            held, local = time.clip(times[0], times[-1]), np.eye(4)
            local[:3] = np.column_stack([slerp(held).as_matrix(), spline(held)])
            assert_allclose(
                world[node.index], world[node.parent.index] @ local if node.parent else local, atol=1e-9
            )


def test_animated_nodes_include_descendants_and_follow_the_selection():
    scene = animated("translation", [0, 1], along_x(0, 1))
    scene.add(parent=scene.add(parent=scene.nodes[0]), translation=(5, 0, 0))
    apart = scene.add()
    scene.animations.append(Animation("other", [Track(apart, "translation", [0], along_x(3))]))
    assert scene.animated_nodes().tolist() == [True, True, True, False]
    assert [x_at(scene, time, 2) for time in (0.25, 0.5)] == [5.25, 5.5]
    for which, moving, x in (("other", 1, 5), ("1", 1, 5), (0, 3, 5.5), ("all", 4, 5.5), (None, 0, 5)):
        scene.select_animation(which)
        assert (scene.animated_nodes().sum(), x_at(scene, 0.5, 2)) == (moving, x)
    with pytest.raises(SceneError, match=r"no animation 'run'; choose 0 \('move'\), 1 \('other'\)"):
        scene.select_animation("run")


def test_lamps_blink_and_get_their_own_values_back():
    scene, light, material = Scene(), Light(intensity=9), Material()
    dip = [(0, 1, -50), (0, 1, 0)]
    tracks = [
        Track(light, "intensity", [0, 2], dip, "cubic"),
        Track(material, "emission", [0, 2], along_x(0, 8)),
    ]
    scene.animations.append(Animation("blink", tracks))
    scene.pose(0.5)
    assert (light.intensity, material.emission) == (1, (2, 0, 0))
    scene.select_animation(None)
    scene.pose(0.5)
    assert (light.intensity, material.emission) == (9, (0, 0, 0))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda scene, node: scene.add(matrix=np.eye(4), scale=2), "both a matrix and a scale"),
        (lambda scene, node: scene.add(matrix=np.eye(4) + np.eye(4, k=-3)), "last column"),
        (lambda scene, node: scene.add(rotation=(0, 0, 0, 0)), "quaternion"),
        (lambda scene, node: scene.add(parent=Scene().add()), "not a node of this scene"),
        (lambda scene, node: scene.add(BOX, morph_weights=[1]), "morph_weights"),
        (lambda scene, node: scene.add_instances([BOX] * 1001, [np.eye(4)] * 1000), "1,001,000 instances"),
        (lambda scene, node: scene.set_matrices([5], [np.eye(4)]), "out of range"),
        (lambda scene, node: setattr(node, "translation", (0, np.nan, 0)), "NaN"),
        (lambda scene, node: scene.pose(math.inf), "time"),
        (lambda scene, node: scene.camera_at(scene.pose(0), 0), "the scene has none"),
        (lambda scene, node: Track(node, "translation", [1, 0], along_x(0, 1)), "sort the keys"),
        (lambda scene, node: Track(node, "position", [0], along_x(0)), "one of 'translation'"),
        (lambda scene, node: Track(Light(), "intensity", [0], [-1]), "intensity must be"),
    ],
)
def test_a_mistake_is_refused_and_leaves_the_scene_as_it_was(mistake, cause):
    scene = Scene()
    with pytest.raises(SceneError, match=cause):
        mistake(scene, scene.add())
    assert_array_equal(scene.pose(0).world_from_node, [np.eye(4)])


def test_a_skin_must_name_nodes_that_exist():
    scene = Scene()
    scene.add(skin=Skin([1], [np.eye(4)]))
    with pytest.raises(SceneError, match="index 1 in the skin"):
        scene.pose(0)


def test_cameras_ride_on_their_nodes():
    scene = animated("translation", [0, 1], along_x(0, 4))
    scene.add(camera=Camera(name="fixed"))
    scene.add(camera=Camera.look_at((0, 0, 3), (0, 0, 0), name="lens"), parent=scene.nodes[0], name="chase")
    assert scene.camera_at(scene.pose(0)) is scene.camera_at(scene.pose(1))
    for which in ("chase", "lens", 1, "1"):
        assert_allclose(scene.camera_at(scene.pose(0.5), which).world_from_camera[:3, 3], (2, 0, 3))


@pytest.mark.parametrize("size", [(1600, 900), (300, 900)])
@pytest.mark.parametrize("scale", [0.001, 1000])
def test_the_automatic_camera_just_holds_the_whole_animation(size, scale):
    scene = animated("translation", [0, 1], scale * np.array([(9, 0, 0), (14, 1, -2)]))
    scene.nodes[0].scale = scale
    camera = scene.camera_at(scene.pose(0), aspect=size[0] / size[1])
    fx, fy, cx, cy = camera.intrinsics(size)
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
    world = np.vstack(
        [transform_points(scene.pose(time).world_from_node[0], corners) for time in (0, 0.3, 1)]
    )
    x, y, z = transform_points(np.linalg.inv(camera.world_from_camera), world).T
    assert z.max() < 0
    assert max(np.abs(fx * x / z / cx).max(), np.abs(fy * y / z / cy).max()) == pytest.approx(0.9)
    assert scene.camera_at(scene.pose(1), aspect=size[0] / size[1]) is camera
