"""Damaged glTF files are refused with a message, and never with another exception."""

import copy
import os
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest

import scenes
from scenes import SceneError

ODD_VALUES = [
    None,
    -1,
    0,
    1,
    2,
    3,
    0.5,
    10**30,
    float("nan"),
    True,
    "",
    "x",
    "VEC4",
    [],
    [0],
    [[1], 2],
    {},
    {"x": 0},
]


@pytest.fixture
def model(gltf):
    """A small file that uses most of the format."""
    attributes = {
        "POSITION": gltf.accessor(np.eye(3)),
        "NORMAL": gltf.accessor(np.eye(3)),
        "TANGENT": gltf.accessor(np.eye(3, 4)),
        "TEXCOORD_0": gltf.accessor(np.eye(3, 2), "uint8", normalized=True),
        "JOINTS_0": gltf.accessor(np.zeros((3, 4)), "uint8"),
        "WEIGHTS_0": gltf.accessor(np.eye(3, 4)),
    }
    patch = {
        "count": 1,
        "indices": {"bufferView": gltf.view([1]), "componentType": 5121},
        "values": {"bufferView": 0},
    }
    targets = [{"POSITION": gltf.accessor(np.eye(3), sparse=patch), "NORMAL": 1}]
    texture = {"index": gltf.texture([[(1, 2, 3)]], sampler=gltf.add("samplers", wrapS=33071)), "texCoord": 0}
    texture["extensions"] = {"KHR_texture_transform": {"scale": [2, 2], "rotation": 1}}
    core = {"baseColorFactor": [1, 1, 1, 1], "baseColorTexture": texture, "roughnessFactor": 0.5}
    material = gltf.add(
        "materials", name="paint", pbrMetallicRoughness=core, alphaMode="MASK", doubleSided=True
    )
    mesh = gltf.mesh(
        attributes, indices=gltf.accessor([0, 1, 2], "uint16"), material=material, targets=targets, mode=4
    )
    gltf.add("skins", joints=[1], inverseBindMatrices=gltf.accessor([np.eye(4)]))
    gltf.add("cameras", type="perspective", perspective={"yfov": 1, "znear": 0.1})
    light = {"type": "spot", "color": [1, 1, 1], "range": 5, "spot": {"outerConeAngle": 1}}
    gltf.json["extensions"] = {"KHR_lights_punctual": {"lights": [light]}}
    gltf.add("nodes", mesh=mesh, skin=0, weights=[0.5], children=[1, 2], matrix=[2, *np.eye(4).flat[1:]])
    gltf.add("nodes", camera=0, rotation=[0, 0, 0, 1], extensions={"KHR_lights_punctual": {"light": 0}})
    gltf.add("nodes", mesh=mesh, extensions={"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}})
    gltf.json["scene"] = gltf.add("scenes", nodes=[0])
    gltf.animate(1, "rotation", [0, 1], np.eye(2, 4), interpolation="LINEAR")
    gltf.json["extensionsUsed"] = ["KHR_lights_punctual"]
    return gltf


def png_header(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def primitive(model):
    return model.json["meshes"][0]["primitives"][0]


def with_images(model, data, count=1):
    slots = ("normalTexture", "emissiveTexture")[:count]
    for slot in slots:
        image = model.add("images", bufferView=model.view(data))
        model.json["materials"][0][slot] = {"index": model.add("textures", source=image)}


DAMAGE = {
    "index 3 in its indices is out of range": lambda m: primitive(m).update(
        indices=m.accessor([0, 1, 3], "uint8")
    ),
    "NaN or an infinity in positions": lambda m: primitive(m)["attributes"].update(
        POSITION=m.accessor(np.eye(3) * np.nan)
    ),
    "2 of NORMAL for 3 vertices": lambda m: m.json["accessors"][1].update(count=2),
    r"accessors\[0\] .* past the end": lambda m: m.json["accessors"][0].update(byteOffset=4),
    r"bufferViews\[0\] reaches past the end": lambda m: m.json["bufferViews"][0].update(byteLength=10**6),
    r"nodes\[0\].mesh is 7, which is out of range": lambda m: m.json["nodes"][0].update(mesh=7),
    "world transforms is beyond the limit": lambda m: m.json["nodes"][1].update(scale=[9e8, 1, 1]),
    "cycle of nodes": lambda m: m.json["nodes"][1].update(children=[0]),
    "a child twice": lambda m: m.json["nodes"][1].update(children=[1]),
    "index 1 in the joints": lambda m: primitive(m)["attributes"].update(
        JOINTS_0=m.accessor(np.ones((3, 4)), "uint8")
    ),
    "numbers in accessors are more than the limit": lambda m: m.json["accessors"][0].update(count=10**12),
    "17,000,000 triangles": lambda m: primitive(m).update(indices=m.accessor([0], "uint8", count=51_000_000)),
    "2,000,000 instances": lambda m: m.json["nodes"][2]["extensions"]["EXT_mesh_gpu_instancing"].update(
        attributes={"SCALE": m.accessor([(1, 1, 1)], count=2_000_000, bufferView=None)}
    ),
    "100,000 pixels on one side": lambda m: with_images(m, png_header(100_000, 1)),
    "536,870,913 texels": lambda m: with_images(m, png_header(16_384, 16_384), count=2),
    "the image is damaged": lambda m: with_images(m, png_header(8, 8)),
    "requires EXT_meshopt_compression": lambda m: m.json.update(
        extensionsRequired=["EXT_meshopt_compression"]
    ),
    "glTF 1.0": lambda m: m.json["asset"].update(version="1.0"),
    "not a local path": lambda m: m.add("buffers", byteLength=4, uri="https://example.invalid/scene.bin"),
    "lost.bin: the file does not exist": lambda m: m.add("buffers", byteLength=4, uri="lost.bin"),
    r"buffers\[0\] has no data": lambda m: m.add("buffers", byteLength=4),
    "not a regular file": lambda m: m.add("buffers", byteLength=4, uri="."),
    "scene.bin: the data is truncated": lambda m: m.add("buffers", byteLength=10**6, uri="scene.bin"),
    "cannot be decompressed": lambda m: primitive(m).update(
        extensions={"KHR_draco_mesh_compression": {"bufferView": 0}}
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_the_message_names_the_file_and_the_cause(model, cause):
    DAMAGE[cause](model)
    with pytest.raises(SceneError, match=f"scene.gltf: .*{cause}.*; "):
        model.load()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_for_a_texture_is_refused_without_waiting_on_it(model, tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    model.json["images"][0] = {"uri": "pipe.png"}
    with pytest.raises(SceneError, match=r"pipe\.png: this is not a regular file"):
        model.load()


@pytest.mark.parametrize("name", ["scene.glb", "scene.gltf"])
def test_a_file_cut_anywhere_is_refused(model, name):
    path = model.save(name)
    data = path.read_bytes()
    for length in [*range(24), *range(24, len(data), 97)]:
        path.write_bytes(data[:length])
        with pytest.raises(SceneError, match="truncated"):
            scenes.load(path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.filterwarnings("ignore::scenes.SceneWarning", "error::RuntimeWarning")
def test_any_value_anywhere_gives_a_finite_scene_or_a_message(model):
    random = np.random.default_rng(0)
    assert len(model.load().nodes) == 6
    for holder, key in list(places(model.json)):
        original = holder[key]
        for choice in random.permutation(len(ODD_VALUES))[:4]:
            holder[key] = copy.deepcopy(ODD_VALUES[choice])
            with suppress(SceneError):
                scene = model.load("scene.glb")
                pose = scene.pose(0.5)
                assert np.isfinite(scene.bounds(pose)).all()
                assert np.isfinite(scene.camera_at(pose).world_from_camera).all()
        holder[key] = original
