from itertools import pairwise

import numpy as np
import pytest

import scenes
from scenes import Animation, SceneError
from scenes.generator.model import Model, stand
from scenes.generator.site import FPS

SEEDS = range(32)
FURNISHED = ["room", "stairs", "courtyard", "street"]


@pytest.fixture(scope="module")
def generated():
    return [scenes.generate(seed) for seed in SEEDS]


def meshes_of(scene):
    return [mesh for node in scene.nodes for mesh in node.meshes]


def fingerprint(scene):
    textures = [m.material.base_color_texture for m in meshes_of(scene)]
    arrays = [mesh.positions for mesh in meshes_of(scene)] + [t.image.pixels for t in textures if t]
    return [hash(array.tobytes()) for array in (*arrays, scene.pose(0.3).world_from_node)]


def only_the_camera_moves(scene):
    return all(track.target is scene.cameras[0] for track in scene.animation.tracks)


def test_a_seed_decides_the_scene(generated):
    assert fingerprint(scenes.load("random:3")) == fingerprint(generated[3]) != fingerprint(generated[4])


@pytest.mark.parametrize("name", ["random:", "random:x", "random:-1", "random:" + "9" * 25, "random:١"])
def test_a_bad_seed_is_refused(name):
    with pytest.raises(SceneError, match="a seed must be a whole number"):
        scenes.load(name)


@pytest.mark.parametrize("layout", [*FURNISHED, "plain", "studio", "night"])
def test_layout_and_movement_can_be_chosen(layout):
    still, moving = (scenes.generate(1, layout=layout, moving=moving) for moving in (False, True))
    assert only_the_camera_moves(still) and not only_the_camera_moves(moving)
    with pytest.raises(SceneError, match="courtyard"):
        scenes.generate(1, layout="cave")


def triangles_in(scene):
    return sum(len(mesh.triangles) for mesh in meshes_of(scene))


def test_scenes_are_varied(generated):
    def share(holds):
        return np.mean([bool(holds(scene)) for scene in generated])

    def with_material(holds):
        return share(lambda scene: any(holds(mesh.material) for mesh in meshes_of(scene)))

    assert 0.3 < share(only_the_camera_moves) < 0.8
    assert 0.2 < with_material(lambda m: m.transmission) < 0.7
    assert with_material(lambda m: m.alpha_mode == "mask") > 0.4
    assert with_material(lambda m: m.normal_texture) > 0.6
    assert with_material(lambda m: any(m.emission)) > 0.3
    assert share(lambda scene: any(node.light for node in scene.nodes)) > 0.15
    assert share(lambda scene: any(mesh.morph_count for mesh in meshes_of(scene))) > 0
    strengths = [scene.environment.strength for scene in generated if scene.environment]
    assert max(strengths) > 1e4 * min(strengths)
    counts = [triangles_in(scene) for scene in generated]
    assert min(counts) < 10_000 < np.median(counts) and max(counts) < 400_000


def test_plain_scenes_are_simple_and_their_events_come_early():
    plain = [scenes.generate(seed, layout=("plain", "studio")[seed % 2]) for seed in range(120)]
    materials = [mesh.material for scene in plain for mesh in meshes_of(scene)]
    assert not any(material.normal_texture for material in materials)
    assert np.mean([material.base_color_texture is None for material in materials]) > 0.75
    assert any(m.specular == 0 for m in materials) and any(not any(m.base_color) for m in materials)
    still, switches = 0, []
    for scene in plain:
        lamps = [node for node in scene.nodes if node.light or node.name == "lamp"]
        assert len(lamps) <= 4 and (lamps or scene.environment)
        still += not any(np.ptp(track.values, axis=0).any() for track in scene.animation.tracks[:2])
        switches += [
            track.times[1] * FPS for track in scene.animation.tracks if track.interpolation == "step"
        ]
    assert 0.25 < still / len(plain) < 0.5
    assert 2 < min(switches) < 8 and 25 < max(switches) < 30


def test_plain_lamps_face_the_floor():
    plain = [scenes.generate(seed, layout="plain", moving=False) for seed in range(12)]
    panels = [node for scene in plain for node in scene.nodes if node.name == "lamp"]
    assert panels and all((node.matrix[:3, :3] @ node.meshes[0].normals[0])[1] < 0 for node in panels)


def test_night_scenes_glow_and_many_cameras_drive_forwards():
    advances = []
    for seed in range(12):
        scene = scenes.generate(seed, layout="night", moving=False)
        brightest = max(max(mesh.material.emission) for mesh in meshes_of(scene))
        assert brightest > 20 * scene.environment.strength
        first, second = (scene.camera_at(scene.pose(k / FPS)).world_from_camera for k in (0, 1))
        advances.append((first[:3, 3] - second[:3, 3]) @ first[:3, 2] * FPS)
    assert np.sum(np.array(advances) > 3) >= 4


def test_the_camera_jumps_only_at_its_cuts(generated):
    jumps = cuts = 0
    for scene in generated:
        times = np.arange(250) / FPS  # past the end of the loop
        views = np.array([scene.camera_at(scene.pose(time)).world_from_camera[:3] for time in times])
        steps = np.abs(np.diff(views, axis=0))
        jumped = (steps[..., 3].max(axis=1) > 1) | (steps[..., :3].max(axis=(1, 2)) > 0.25)
        cut = np.array([scene.animation.cuts_between(*pair) for pair in pairwise(times)])
        assert not (jumped & ~cut).any()
        jumps, cuts = jumps + jumped.sum(), cuts + cut.sum()
    assert jumps == cuts > 0


def test_cuts_are_found_across_the_loop():
    track = scenes.Track(scenes.Light(), "intensity", [0, 2], [1, 1])
    animation = Animation("a", [track], cuts=[0.5, 2])
    spans = [(0.4, 0.6), (0.6, 1.9), (1.9, 2), (2, 2.1), (2.1, 2.4), (2.4, 2.6)]
    assert [animation.cuts_between(*span) for span in spans] == [True, False, False, True, False, True]


@pytest.mark.parametrize("cut", [0.5, 0.1, float(np.float32(0.1)), 0.505])
@pytest.mark.parametrize("which", [0, "all"])
def test_a_cut_belongs_to_the_first_frame_that_shows_the_new_view(cut, which):
    scene = scenes.Scene()
    places = [(0, 0, 0), (9, 0, 0), (9, 0, 0)]
    jump = scenes.Track(scene.add(camera=scenes.Camera()), "translation", [0, cut, 1], places, "step")
    scene.animations.append(Animation("jump", [jump], cuts=[0, cut]))
    scene.select_animation(which)
    times = np.arange(110) / 60
    shown = [scene.camera_at(scene.pose(time)).world_from_camera[0, 3] for time in times]
    flagged = [scene.animation.cuts_between(*pair) for pair in pairwise(times)]
    assert flagged == (np.diff(shown) != 0).tolist()


@pytest.mark.parametrize(
    ("add", "volume"),
    [
        (lambda model, material: model.blocks(material, (1, 2, 3), (1, 2, 3), pitch=0.4), 6),
        (lambda model, material: model.blocks(material, (0, 0, 0), (1, 1, 1), bevel=0.1), 0.9453),
        (lambda model, material: model.lathe(material, [(0, 0), (1, 0), (1, 0), (0, 3)], sides=200), np.pi),
    ],
)
def test_solids_are_closed_and_face_outwards(add, volume):
    part, whole = Model("part"), Model("whole")
    add(part, scenes.Material())
    whole.include(part, stand(1, 1, 1, turn=1))
    (mesh,) = whole.meshes
    corners = mesh.positions[mesh.triangles].astype(float)
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(volume, rel=1e-3)
    faces = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    assert np.einsum("ti,tci->tc", faces, mesh.normals[mesh.triangles]).min() > -1e-6
