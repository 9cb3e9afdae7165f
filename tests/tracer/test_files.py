"""One picture, stored in many ways."""

import numpy as np
import pytest

import scenes
from tests.scenes.conftest import Gltf, encode_image
from tests.tracer.props import picture, uniform

pytestmark = pytest.mark.usefixtures("backend")

CORNERS = np.array([(-1, -1, 0), (1, -1, 0), (-1, 1, 0), (1, 1, 0)])
COLORS = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.2, 0.4, 0.6)])
ORDER = [0, 1, 2, 2, 1, 3]


def seen(scene):
    scene.environment = uniform(0)
    scene.add(light=scenes.Light(), translation=(0.3, 0.2, 1))
    return picture(scene, (17, 16), camera=scenes.Camera.look_at((0.1, 0, 3), (0, 0, 0)))


def quad_stored(how, gltf):
    attributes = {"POSITION": gltf.accessor(CORNERS), "COLOR_0": gltf.accessor(COLORS)}
    primitive = {"indices": gltf.accessor(ORDER, "uint16")}
    if how == "not indexed":
        attributes = {"POSITION": gltf.accessor(CORNERS[ORDER]), "COLOR_0": gltf.accessor(COLORS[ORDER])}
        primitive = {}
    elif how == "interleaved":
        view = gltf.view(np.hstack([CORNERS, COLORS]).astype(np.float32).tobytes(), byteStride=24)
        for offset, name in enumerate(attributes):
            attributes[name] = gltf.accessor(CORNERS, bufferView=view, byteOffset=12 * offset)
    elif how == "quantised":
        gltf.json["extensionsUsed"] = gltf.json["extensionsRequired"] = ["KHR_mesh_quantization"]
        attributes["POSITION"] = gltf.accessor(CORNERS * 32767, "int16", normalized=True)
        attributes["COLOR_0"] = gltf.accessor((COLORS * 255).round(), "uint8", normalized=True)
    elif how == "sparse":
        indices = {"bufferView": gltf.view(bytes([3])), "componentType": 5121}
        values = {"bufferView": gltf.view(np.float32(CORNERS[3]).tobytes())}
        sparse = {"count": 1, "indices": indices, "values": values}
        attributes["POSITION"] = gltf.accessor(CORNERS[[0, 1, 2, 0]], sparse=sparse)
    elif how == "strip":
        primitive = {"mode": 5}
    elif how == "RGBA":
        attributes["COLOR_0"] = gltf.accessor(np.hstack([COLORS, np.full((4, 1), 0.3)]))
    material = gltf.add("materials", pbrMetallicRoughness={"metallicFactor": 0})
    gltf.add("nodes", mesh=gltf.mesh(attributes, material=material, **primitive))
    return gltf.load()


@pytest.mark.parametrize("how", ["not indexed", "interleaved", "quantised", "sparse", "strip", "RGBA"])
def test_a_quad_looks_the_same_however_it_is_stored(how, tmp_path):
    """Case T5."""
    expected = seen(quad_stored("plainly", Gltf(tmp_path)))
    assert [expected[y, x].argmax() for y, x in ((14, 2), (14, 14), (1, 2))] == [0, 1, 2]
    np.testing.assert_allclose(seen(quad_stored(how, Gltf(tmp_path))), expected, rtol=1e-3, atol=1e-6)


def test_an_untidy_obj_looks_like_the_clean_one(tmp_path):
    """Case T8."""
    (tmp_path / "my maps").mkdir()
    for name in ("map.png", "my maps/a map.png"):
        (tmp_path / name).write_bytes(encode_image((255 * COLORS).astype(np.uint8).reshape(2, 2, 3)))
    vertices = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl paint\n"
    files = {
        "clean.mtl": "newmtl paint\nKd 1 1 1\nmap_Kd map.png\n",
        "clean.obj": f"mtllib clean.mtl\n{vertices}f 1/1 2/2 3/3\nf 1/1 3/3 4/4\n",
        "untidy.mtl": "newmtl paint\r\n\tKd\t1 1 1\r\n\tmap_Kd my maps\\a map.png\r\n",
        "untidy.obj": f"mtllib untidy.mtl\n{vertices}f\t-4/-4  -3/-3\t-2/-2 -1/-1".replace("\n", "\r\n"),
        "bare.obj": f"mtllib lost.mtl\n{vertices}f 1 2 3 4\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    clean = seen(scenes.load(tmp_path / "clean.obj"))
    assert [clean[y, x].argmax() for y, x in ((4, 4), (4, 12), (12, 4))] == [0, 1, 2]
    np.testing.assert_allclose(seen(scenes.load(tmp_path / "untidy.obj")), clean, rtol=1e-3, atol=1e-6)
    with pytest.warns(scenes.SceneWarning, match=r"lost\.mtl"):
        bare = seen(scenes.load(tmp_path / "bare.obj"))
    assert np.array_equal(bare.any(axis=-1), clean.any(axis=-1))
