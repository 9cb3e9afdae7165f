"""Rules of the glTF specification that few files depend on."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scenes
from scenes import SceneError, SceneWarning
from scenes.gltf.tangents import with_tangents


@pytest.mark.parametrize("uri", [" maps/a.png\x00", "maps/\r\n\ta.png", "absent/../maps/./a.png"])
def test_a_uri_is_cleaned_and_normalised(gltf, encode, tmp_path, uri):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps" / "a.png").write_bytes(encode([[(1, 2, 3)]]))
    index = gltf.add("textures", source=gltf.add("images", uri=uri))
    assert gltf.load_material(normalTexture={"index": index}).normal_texture.image.name == "a.png"


def test_only_the_first_buffer_is_the_binary_chunk(gltf):
    gltf.add("nodes", mesh=gltf.mesh())
    gltf.json["buffers"] = [{"byteLength": len(gltf.binary)}] * 2
    gltf.json["bufferViews"][0]["buffer"] = 1
    with pytest.raises(SceneError, match=r"buffers\[1\] has no data"):
        gltf.load("scene.glb")


def test_a_channel_with_an_unknown_path_is_skipped(gltf):
    gltf.animate(gltf.add("nodes", mesh=gltf.mesh()), "visibility", [0, 1], [0, 1])
    with pytest.warns(SceneWarning, match="visibility"):
        assert not gltf.load().animation.tracks


def test_an_index_of_zero_reflects_everything(gltf):
    ior = gltf.load_material(extensions={"KHR_materials_ior": {"ior": 0}}).ior
    assert np.float32(((ior - 1) / (ior + 1)) ** 2) == 1


def test_primitives_with_and_without_morph_targets_share_a_mesh(gltf):
    mesh = gltf.mesh(targets=[{"POSITION": gltf.accessor(np.ones((3, 3)))}])
    primitives = gltf.json["meshes"][mesh]["primitives"]
    primitives.insert(0, {"attributes": primitives[0]["attributes"]})
    gltf.add("nodes", mesh=mesh, weights=[1.75])
    scene = gltf.load()
    rigid, morphed = (scene.pose().positions(scene.nodes[0], mesh) for mesh in scene.nodes[0].meshes)
    assert_allclose(morphed - rigid, 1.75)


@pytest.mark.parametrize(
    ("bits", "color_type", "row", "key"),
    [
        (1, 0, "80", "0001"),
        (2, 0, "60", "0001"),
        (4, 0, "12", "0001"),
        (8, 0, "0506", "0005"),
        (16, 0, "05060507", "0506"),
        (8, 2, "000102030405", "000000010002"),
        (16, 2, "0102030405060708090a0b0c", "010203040506"),
    ],
)
def test_a_png_may_name_a_transparent_colour(gltf, bits, color_type, row, key):
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 2, 1, bits, color_type, 0, 0, 0),
        b"tRNS" + bytes.fromhex(key),
        b"IDAT" + zlib.compress(bytes.fromhex("00" + row)),
        b"IEND",
    )
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    index = gltf.add("textures", source=gltf.add("images", bufferView=gltf.view(b"\x89PNG\r\n\x1a\n" + body)))
    material = gltf.load_material(pbrMetallicRoughness={"baseColorTexture": {"index": index}})
    assert_array_equal(material.base_color_texture.image.pixels[..., 3], [[0, 255]])


def test_tangents_follow_the_normal_maps_uvs_and_split_on_a_mirror_seam(gltf):
    attributes = {
        "POSITION": gltf.accessor([(0, 0, 0), (0, 1, 0), (1, 0, 0), (-1, 0, 0)]),
        "NORMAL": gltf.accessor([(0, 0, 1)] * 4),
        "TEXCOORD_0": gltf.accessor(np.zeros((4, 2))),
        "TEXCOORD_1": gltf.accessor([(0, 1), (0, 0), (1, 1), (1, 1)]),
    }
    bumpy = gltf.add("materials", normalTexture={"index": gltf.texture([[(128, 128, 255)]]), "texCoord": 1})
    mesh = gltf.load_mesh(attributes, indices=gltf.accessor([0, 2, 1, 0, 1, 3], "uint8"), material=bumpy)
    assert_array_equal(mesh.positions[mesh.triangles, 0], [(0, 1, 0), (0, 0, -1)])
    assert_allclose(mesh.tangents[mesh.triangles], [[(1, 0, 0, 1)] * 3, [(-1, 0, 0, -1)] * 3])


def test_tangents_agree_with_those_that_blender_baked_against(assets):
    scene = scenes.load(assets / "gltf/NormalTangentMirrorTest/NormalTangentMirrorTest.glb")
    (given,) = (mesh for node in scene.nodes for mesh in node.meshes)
    made = with_tangents(replace(given, tangents=None), 0)
    errors = np.linalg.norm(made.tangents[made.triangles] - given.tangents[given.triangles], axis=-1)
    assert np.quantile(errors, 0.99) < np.radians(0.1)
