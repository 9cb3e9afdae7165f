"""Built-in scenes, environments and public files, through `load` and `load_environment`."""

import json
import subprocess
import sys
import warnings

import numpy as np
import OpenImageIO
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scenes
from scenes import SceneError
from scenes.environment import directions


def meshes_of(scene):
    return [mesh for node in scene.nodes for mesh in node.meshes]


def write_radiance(path, pixels):
    assert OpenImageIO.ImageBuf(np.array(pixels, np.float32)).write(str(path))
    return path


def test_importing_loads_no_heavy_library():
    heavy = "{'taichi', 'PIL', 'OpenImageIO', 'DracoPy', 'tracer', 'denoise'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, scenes; assert not {heavy} & set(sys.modules)"], check=True
    )


@pytest.mark.parametrize("name", scenes.BUILTIN)
def test_a_built_in_scene_is_seeded_small_and_loops_without_a_jump(name):
    scene, again = scenes.load(name), scenes.load(name)
    for mesh, twin in zip(meshes_of(scene), meshes_of(again), strict=True):
        assert_array_equal(mesh.positions, twin.positions)
        if texture := mesh.material.base_color_texture:
            assert np.array_equal(texture.image.pixels, twin.material.base_color_texture.image.pixels)
    assert sum(len(mesh.triangles) for mesh in meshes_of(scene)) < 60_000
    assert_allclose(
        scene.pose(0).world_from_node, scene.pose(scene.animation.duration).world_from_node, atol=1e-9
    )


@pytest.mark.parametrize("name", ["gallery", "cornell"])
def test_a_showcase_moves_a_light_and_an_object(name):
    scene = scenes.load(name)
    moving = [mesh for node in scene.nodes if scene.animated_nodes()[node.index] for mesh in node.meshes]
    assert {any(mesh.material.emission) for mesh in moving} == {True, False}


def test_the_cornell_box_is_lambert_and_its_light_faces_down():
    scene = scenes.load("cornell")
    assert {(mesh.material.specular, mesh.material.metallic) for mesh in meshes_of(scene)} == {(0, 0)}
    (light,) = (node for node in scene.nodes if node.name == "light")
    assert_allclose(
        scene.pose(1).world_from_node[light.index, :3, :3] @ light.meshes[0].normals[0], (0, -1, 0), atol=1e-9
    )


@pytest.mark.parametrize(
    ("load", "name", "cause"),
    [
        (scenes.load, "galery", "did you mean 'gallery'"),
        (scenes.load, "model.fbx", r"\.gltf, \.glb, \.obj"),
        (scenes.load, "absent.glb", "does not exist"),
        (scenes.load, "long" * 100 + ".obj", "does not exist"),
        (scenes.load_environment, "absent.hdr", "does not exist"),
        (scenes.load_environment, "sunset", "sky, none, R,G,B"),
        (scenes.load_environment, "1,-2,3", "at least 0"),
    ],
)
def test_an_unknown_name_is_refused(load, name, cause):
    with pytest.raises(SceneError, match=f"{name}: .*{cause}"):
        load(name)


def test_named_environments():
    assert scenes.load_environment("none") is None
    assert scenes.load_environment("0.5, 1,2").radiance.tolist() == [[[0.5, 1, 2]]]
    assert_array_equal(scenes.load_environment("sky").radiance, scenes.sky().radiance)


def test_the_sky_is_brightest_toward_its_sun():
    radiance = scenes.sky(sun=(0, 0.6, 0.8)).radiance.sum(axis=2)
    row, column = np.unravel_index(radiance.argmax(), radiance.shape)
    assert_allclose(((row + 0.5) / 128, (column + 0.5) / 256), (np.arccos(0.6) / np.pi, 0.75), atol=0.01)
    assert_allclose(directions(256, 128)[row, column], (0, 0.6, 0.8), atol=0.03)


@pytest.mark.parametrize("name", ["día 1.hdr", "a,b,c.EXR"])
def test_radiance_files_come_back_upright_and_unscaled(tmp_path, name):
    pixels = np.kron([[[65536], [1]], [[0.25], [0]]], np.ones((8, 8, 1))) * (1, 0.5, 0.25)
    path = write_radiance(tmp_path / name, pixels)
    assert_allclose(scenes.load_environment(str(path)).radiance, pixels, rtol=0.01)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(SceneError, match=f"{name}: .*damaged"):
        scenes.load_environment(path)


def test_impossible_radiance_is_repaired(tmp_path):
    path = write_radiance(tmp_path / "grey.exr", [[[np.nan], [-1], [np.inf], [5]]])
    assert_array_equal(scenes.load_environment(path).radiance[0].T, [(0, 0, 5, 5)] * 3)


def test_every_public_model_loads(assets):
    paths = [path for pattern in ("gltf/*/*.gl*", "obj/*.obj") for path in assets.glob(pattern)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for path in paths:
            scene = scenes.load(path)
            low, high = scene.bounds(scene.pose(0.3))
            assert np.count_nonzero(high > low) >= 2, path
    assert len(paths) >= 38
    assert ["MeshPrimitiveModes" in str(warning.message) for warning in caught] == [True]


def test_the_public_box_is_the_same_in_every_encoding(assets):
    def faces(path):
        (mesh,) = meshes_of(scenes.load(assets / "gltf" / path))
        return sorted(np.hstack([mesh.positions, mesh.normals]).round(1).tolist())

    for path in ("Box-Draco/Box.gltf", "Box-Embedded/Box.gltf", "BoxInterleaved/BoxInterleaved.glb"):
        assert faces(path) == faces("Box/Box.glb")


def test_sponza(assets):
    scene = scenes.load(assets / "scenes/sponza/sponza.gltf")
    textures = [mesh.material.base_color_texture for mesh in meshes_of(scene)]
    assert sum(len(mesh.triangles) for mesh in meshes_of(scene)) == 262_205
    assert len({texture.image for texture in textures if texture}) == 23  # The 24th is on no mesh.
    assert (scene.animation.name, scene.animation.duration, scene.environment) == ("pan", 2, None)


def test_public_environments_keep_their_peaks(assets):
    for name, peak in (("noon_grass_1k.hdr", 64_256), ("rooitou_park_1k.exr", 69_120)):
        assert scenes.load_environment(assets / "env" / name).radiance.max() == peak


@pytest.mark.parametrize(("model", "playing"), [("InterpolationTest", "all"), ("Fox", "Survey")])
def test_animations_play_together_unless_they_are_alternatives(assets, model, playing):
    assert scenes.load(assets / "gltf" / model / f"{model}.glb").animation.name == playing


def test_the_lamp_of_a_public_cornell_box_shines_down_only(assets):
    meshes = meshes_of(scenes.load(assets / "obj/CornellBox-Original.obj"))
    (lamp,) = (mesh for mesh in meshes if not mesh.material.double_sided)
    a, b, c = lamp.positions[lamp.triangles[0]]
    assert any(lamp.material.emission) and np.cross(b - a, c - a)[1] < 0


def test_animations_of_different_attributes_of_one_node_play_together(tmp_path):
    keys = np.array([1, 2, 2, 2], np.float32)  # one time, and one value
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 2}}]}],
        "buffers": [{"uri": "keys.bin", "byteLength": 52}],
        "bufferViews": [{"buffer": 0, "byteLength": 52}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "byteOffset": offset, "count": count, "type": kind}
            for offset, count, kind in ((0, 1, "SCALAR"), (4, 1, "VEC3"), (16, 3, "VEC3"))
        ],
        "animations": [
            {
                "samplers": [{"input": 0, "output": 1}],
                "channels": [{"sampler": 0, "target": {"node": 0, "path": path}}],
            }
            for path in ("translation", "scale")
        ],
    }
    (tmp_path / "keys.bin").write_bytes(keys.tobytes() + np.eye(3, dtype=np.float32).tobytes())
    (tmp_path / "two.gltf").write_text(json.dumps(document))
    placed = scenes.load(tmp_path / "two.gltf").pose(0.5).world_from_node[0]
    assert_allclose(placed[:3], np.column_stack([2 * np.eye(3), (2, 2, 2)]))


@pytest.mark.parametrize("name", ["a.glb", "a.gltf", "a.obj"])
def test_a_download_that_never_arrived_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(1000))
    with pytest.raises(scenes.SceneError, match="zeros"):
        scenes.load(tmp_path / name)


def test_too_many_instances_are_refused_before_any_node_is_added(gltf, monkeypatch):
    mesh = gltf.mesh()
    gltf.json["meshes"][mesh]["primitives"] *= 1001
    gltf.json["nodes"] = [{"mesh": mesh}] * 1000
    monkeypatch.delattr(scenes.Scene, "add")
    with pytest.raises(scenes.SceneError, match="1,001,000 instances"):
        gltf.load()
