"""What the glTF reader makes of valid files."""

import base64
import codecs
import json
import math

import DracoPy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scenes
from scenes import SceneWarning

QUAD = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
COLORS = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0.2, 0.6)])
CORNERS = [0, 1, 2, 0, 2, 3]
PIXELS = [[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (9, 9, 9)]]


def stored(gltf, order=slice(None)):
    return {"POSITION": gltf.accessor(QUAD[order]), "COLOR_0": gltf.accessor(COLORS[order])}


def indexed(gltf, attributes=(), dtype="uint16"):
    return {"attributes": stored(gltf) | dict(attributes), "indices": gltf.accessor(CORNERS, dtype)}


def interleaved(gltf):
    view = gltf.view(np.hstack([COLORS, QUAD, np.ones((4, 1))]).astype("f4").tobytes(), byteStride=28)
    common = {"bufferView": view, "componentType": 5126, "count": 4, "type": "VEC3"}
    return indexed(
        gltf,
        {
            "COLOR_0": gltf.add("accessors", **common),
            "POSITION": gltf.add("accessors", byteOffset=12, **common),
        },
    )


def sparse(gltf, base, rows):
    indices = {"bufferView": gltf.view(rows), "componentType": 5121}
    values = {"bufferView": gltf.view(QUAD[rows].astype("f4").tobytes())}
    patch = {"count": len(rows), "indices": indices, "values": values}
    return indexed(gltf, {"POSITION": gltf.accessor(QUAD * [[1], [9], [1], [9]], sparse=patch, **base)})


def draco(gltf):
    data = DracoPy.encode(QUAD.astype("f4"), np.reshape(CORNERS, (2, 3)), colors=(COLORS * 255).astype("u1"))
    ids = {
        attribute["attribute_type"]: attribute["unique_id"] for attribute in DracoPy.decode(data).attributes
    }
    kinds = DracoPy.AttributeType
    extension = {
        "bufferView": gltf.view(data),
        "attributes": {"POSITION": ids[kinds.POSITION], "COLOR_0": ids[kinds.COLOR]},
    }
    primitive = indexed(gltf, {"COLOR_0": gltf.accessor(COLORS, "uint8", normalized=True)})
    for accessor in gltf.json["accessors"]:
        del accessor["bufferView"]
    return primitive | {"extensions": {"KHR_draco_mesh_compression": extension}}


LAYOUTS = {
    "8-bit indices": lambda g: indexed(g, dtype="uint8"),
    "32-bit indices": lambda g: indexed(g, dtype="uint32"),
    "no indices": lambda g: {"attributes": stored(g, CORNERS)},
    "strip": lambda g: {"attributes": stored(g, [1, 2, 0, 3]), "mode": 5},
    "fan": lambda g: {"attributes": stored(g), "mode": 6},
    "unused vertices": lambda g: {
        "attributes": stored(g, [3] * 9 + [0, 1, 2]),
        "indices": g.accessor([9, 10, 11, 9, 11, 4], "uint8"),
    },
    "interleaved": interleaved,
    "integers": lambda g: indexed(g, {"POSITION": g.accessor(QUAD, "int16")}),
    "normalised": lambda g: indexed(
        g, {"POSITION": g.accessor((QUAD * 128).clip(None, 127), "int8", normalized=True)}
    ),
    "sparse": lambda g: sparse(g, {}, [1, 3]),
    "sparse over zeros": lambda g: sparse(g, {"bufferView": None}, [0, 1, 2, 3]),
    "RGBA": lambda g: indexed(
        g, {"COLOR_0": g.accessor(np.c_[COLORS, np.ones(4)] * 65535, "uint16", normalized=True)}
    ),
    "Draco": draco,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_quad(gltf, layout):
    def triangles(positions, colors, corners):
        """Sorted, and each starting at its least corner, which keeps its winding."""
        rows = np.hstack([positions, colors]).astype(float).round(3)[corners].tolist()
        return sorted(min(row[k:] + row[:k] for k in range(3)) for row in rows)

    mesh = gltf.load_mesh(**LAYOUTS[layout](gltf))
    expected = triangles(QUAD, np.c_[COLORS, np.ones(4)], np.reshape(CORNERS, (2, 3)))
    assert triangles(mesh.positions, mesh.colors, mesh.triangles) == expected
    assert len(mesh.positions) <= 6


@pytest.mark.parametrize("form", ["glb", "data URI", "BOM, tabs and CRLF", "names from another system"])
def test_every_container_gives_the_same_scene(gltf, encode, tmp_path, form):
    (tmp_path / "Maps").mkdir()
    (tmp_path / "Maps" / "Café 1.PNG").write_bytes(encode(PIXELS))
    uri = "maps\\cafe\u0301 1.png" if form == "names from another system" else "Maps/Caf%C3%A9%201.PNG"
    texture = gltf.add("textures", source=gltf.add("images", uri=uri))
    material = gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": {"index": texture}})
    gltf.add("nodes", mesh=gltf.mesh(material=material), name="façade")
    if form == "data URI":
        uri = "data:application/octet-stream;base64," + base64.b64encode(gltf.binary).decode()
        gltf.add("buffers", byteLength=len(gltf.binary), uri=uri)
    path = gltf.save("Modèle 1.GLB" if form == "glb" else "Modèle 1.GLTF")
    if form == "BOM, tabs and CRLF":
        text = json.dumps(json.loads(path.read_text()), indent="\t", ensure_ascii=False)
        path.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())

    (node,) = scenes.load(path).nodes
    assert node.name == "façade"
    assert_array_equal(node.meshes[0].positions, [(0, 0, 0), (1, 0, 0), (0, 1, 0)])
    assert_array_equal(node.meshes[0].material.base_color_texture.image.pixels[..., :3], PIXELS)


def test_the_default_material_is_a_rough_single_sided_white_metal(gltf):
    material = gltf.load_mesh().material
    assert (material.base_color, material.metallic, material.roughness) == ((1, 1, 1), 1, 1)
    assert not material.double_sided


def test_material_factors_and_extensions(gltf):
    material = gltf.load_material(
        pbrMetallicRoughness={
            "baseColorFactor": [0.1, 0.2, 1.0001, 0.4],
            "metallicFactor": 0,
            "roughnessFactor": 0.3,
        },
        emissiveFactor=[1, 0.5, 0],
        alphaMode="MASK",
        alphaCutoff=0.25,
        extensions={
            "KHR_materials_emissive_strength": {"emissiveStrength": 16},
            "KHR_materials_specular": {"specularFactor": 0.5, "specularColorFactor": [2, 1, 0]},
            "KHR_materials_ior": {"ior": 1.33},
            "KHR_materials_transmission": {"transmissionFactor": 0.9},
            "KHR_materials_volume": {
                "thicknessFactor": 1,
                "attenuationDistance": 2,
                "attenuationColor": [1, 0, 0],
            },
            "KHR_materials_clearcoat": {"clearcoatFactor": 0.7, "clearcoatRoughnessFactor": 0.1},
        },
    )
    expected = scenes.Material(
        base_color=(0.1, 0.2, 1), alpha=0.4, roughness=0.3, emission=(16, 8, 0), alpha_mode="mask",
        alpha_cutoff=0.25, specular=0.5, specular_color=(2, 1, 0), ior=1.33, transmission=0.9, solid=True,
        attenuation_distance=2, attenuation_color=(1, 0, 0), clearcoat=0.7, clearcoat_roughness=0.1,
        double_sided=False,
    )  # fmt: skip
    assert vars(material) == vars(expected)


def test_an_unlit_material_emits_its_colour(gltf):
    core = {"baseColorFactor": [0.2, 0.4, 0.6, 1], "baseColorTexture": {"index": gltf.texture(PIXELS)}}
    material = gltf.load_material(pbrMetallicRoughness=core, extensions={"KHR_materials_unlit": {}})
    assert (material.emission, material.base_color, material.specular) == ((0.2, 0.4, 0.6), (0, 0, 0), 0)
    assert material.emission_texture.image is material.base_color_texture.image


def test_sampler_and_texture_transform(gltf):
    index = gltf.texture(PIXELS, sampler=gltf.add("samplers", wrapS=33071, wrapT=33648, magFilter=9728))
    transform = {"offset": [0, 1], "rotation": math.pi / 2, "scale": [0.5, 0.25], "texCoord": 1}
    reference = {"index": index, "scale": 2, "extensions": {"KHR_texture_transform": transform}}
    material = gltf.load_material(normalTexture=reference)
    texture = material.normal_texture
    assert (texture.wrap, texture.nearest, texture.uv_set, material.normal_scale) == (
        ("clamp", "mirror"),
        True,
        1,
        2,
    )
    assert_allclose(texture.transform @ (1, 1, 1), (0.25, 0.5), atol=1e-7)


@pytest.mark.parametrize(
    ("pixels", "options", "expected"),
    [
        ([[(1, 2, 3, 4)]], {"format": "WEBP", "lossless": True}, (1, 2, 3, 4)),
        ([[(7, 100)]], {}, (7, 7, 7, 100)),
        (np.array([[0x8040]], np.uint16), {}, (128, 128, 128, 255)),
    ],
)
def test_webp_grey_and_16_bit_images(gltf, encode, pixels, options, expected):
    image = gltf.add("images", bufferView=gltf.view(encode(pixels, **options)))
    index = gltf.add("textures", extensions={"EXT_texture_webp": {"source": image}})
    assert_array_equal(
        gltf.load_material(emissiveTexture={"index": index}).emission_texture.image.pixels, [[expected]]
    )


def test_only_the_default_scene_is_read_and_meshes_are_shared(gltf):
    mesh, matrix = gltf.mesh(), [2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 0, 5, 6, 7, 1]
    child, hidden = gltf.add("nodes", mesh=mesh, translation=[1, 0, 0]), gltf.add("nodes", mesh=mesh)
    gltf.add("scenes", nodes=[hidden])
    gltf.json["scene"] = gltf.add(
        "scenes", nodes=[gltf.add("nodes", mesh=mesh, matrix=matrix, children=[child])]
    )
    scene = gltf.load()
    assert scene.nodes[0].meshes == scene.nodes[1].meshes
    assert_array_equal(scene.pose(0).world_from_node[:, :3, 3], [(5, 6, 7), (7, 6, 7)])


def test_a_chain_of_nodes_may_be_deeper_than_the_stack(gltf):
    gltf.json["nodes"] = [{"children": [k + 1], "translation": [1, 0, 0]} for k in range(3000)] + [{}]
    assert gltf.load().pose(0).world_from_node[-1, 0, 3] == 3000


def test_instances_become_children(gltf):
    attributes = {
        "TRANSLATION": gltf.accessor([(1, 0, 0), (0, 2, 0)]),
        "SCALE": gltf.accessor([(1, 1, 1), (3, 3, 3)]),
    }
    extension = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    gltf.add("nodes", mesh=gltf.mesh(), translation=[0, 0, 9], extensions=extension)
    scene = gltf.load()
    assert [len(node.meshes) for node in scene.nodes] == [0, 1, 1]
    assert_array_equal(scene.bounds(scene.pose(0)), [(0, 0, 9), (3, 5, 9)])


def test_cameras_keep_their_numbers_and_a_light_keeps_the_sky_away(gltf):
    gltf.add("cameras", type="perspective", perspective={"yfov": 0.5, "znear": 0.25})
    gltf.add("cameras", type="orthographic", orthographic={"xmag": 4, "ymag": 2, "znear": 0, "zfar": 9})
    gltf.json["nodes"] = [{"camera": 1}, {"camera": 0, "translation": [0, 0, 3]}]
    assert gltf.load().environment is not None

    spot = {
        "type": "spot",
        "color": [1, 0.5, 0],
        "intensity": 20,
        "range": 4,
        "spot": {"innerConeAngle": 0.1},
    }
    gltf.json["extensions"] = {"KHR_lights_punctual": {"lights": [spot]}}
    gltf.add("nodes", extensions={"KHR_lights_punctual": {"light": 0}})
    scene = gltf.load()
    first, second = (scene.camera_at(scene.pose(0), which) for which in (None, 1))
    assert (first.fov_y, first.near, first.world_from_camera[2, 3], second.half_height) == (0.5, 0.25, 3, 2)
    assert vars(scene.nodes[2].light) == vars(scenes.Light("spot", (1, 0.5, 0), 20, 4, 0.1, math.pi / 4))
    assert scene.environment is None


def test_morph_weights_come_from_the_mesh_the_node_or_a_cubic_track(gltf):
    mesh = gltf.mesh(targets=[{"POSITION": gltf.accessor([(0, 0, 4)] * 3)}, {}])
    gltf.json["meshes"][mesh]["weights"] = [0.5, 0]
    gltf.json["nodes"] = [{"mesh": mesh}, {"mesh": mesh, "weights": [1, 1]}, {"mesh": mesh}]
    gltf.animate(2, "weights", [0, 2], [9, 9, 0, 0, 1, 0, 0, 0, 1, 1, 9, 9], interpolation="CUBICSPLINE")
    scene = gltf.load()
    pose = scene.pose(1)
    assert_allclose(list(pose.morph_weights.values()), [(0.5, 0), (1, 1), (0.75, 0.5)])
    assert [pose.positions(node, node.meshes[0])[0, 2] for node in scene.nodes] == [2, 4, 3]


def test_a_skin_follows_its_joints_and_not_its_node(gltf):
    attributes = {
        "JOINTS_0": gltf.accessor([(0, 0, 0, 0)] * 3, "uint8"),
        "JOINTS_1": gltf.accessor([(1, 0, 0, 0)] * 3, "uint16"),
        "WEIGHTS_0": gltf.accessor([(1, 0, 0, 0), (0.5, 0, 0, 0), (0, 0, 0, 0)]),
        "WEIGHTS_1": gltf.accessor([(0, 0, 0, 0), (0.5, 0, 0, 0), (1, 0, 0, 0)]),
    }
    lowered = np.eye(4) - np.outer((0, 1, 0, 0), (0, 0, 0, 1))
    tip = gltf.add("nodes", translation=[0, 1, 0])
    joints = [gltf.add("nodes", children=[tip]), tip]
    skin = gltf.add("skins", joints=joints, inverseBindMatrices=gltf.accessor([np.eye(4), lowered.T]))
    gltf.add(
        "scenes", nodes=[gltf.add("nodes", mesh=gltf.mesh(attributes), skin=skin, translation=[99, 0, 0])]
    )
    gltf.animate(tip, "translation", [0, 1], [(0, 1, 0), (0, 1, 8)])
    scene = gltf.load()
    node = scene.nodes[-1]
    assert_allclose(scene.pose(0.5).positions(node, node.meshes[0]), [(0, 0, 0), (1, 0, 2), (0, 1, 4)])


def test_what_cannot_be_rendered_gives_one_warning_each(gltf):
    gltf.json["extensionsUsed"] = ["KHR_materials_sheen", "KHR_materials_ior"]
    gltf.json["nodes"] = [{"mesh": gltf.mesh(mode=mode)} for mode in (0, 1)]
    lost = {"index": gltf.add("textures", source=gltf.add("images", uri="lost.png"))}
    with pytest.warns(SceneWarning) as caught:
        material = gltf.load_material(normalTexture=lost, emissiveTexture=lost, emissiveFactor=[1, 1, 1])
    for warning, cause in zip(
        caught, ("KHR_materials_sheen", "points and lines", "lost.png is missing"), strict=True
    ):
        assert "scene.gltf" in str(warning.message)
        assert cause in str(warning.message)
    assert (material.normal_texture, material.emission) == (None, (0, 0, 0))


@pytest.mark.parametrize(
    ("strength", "textured", "camera", "gets_sky"),
    [(1, False, False, True), (9, True, False, True), (9, False, False, False), (1, True, True, False)],
)
def test_a_glowing_detail_does_not_take_the_sky_away(gltf, strength, textured, camera, gets_sky):
    glow = {"extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": strength}}}
    if textured:
        glow["emissiveTexture"] = {"index": gltf.texture([[(255, 0, 0)]])}
    gltf.add("nodes", mesh=gltf.mesh(material=gltf.add("materials", emissiveFactor=[1, 1, 1], **glow)))
    if camera:
        gltf.add("nodes", camera=gltf.add("cameras", type="perspective", perspective={"yfov": 1}))
    assert bool(gltf.load().environment) == gets_sky


def test_an_unlit_scan_keeps_its_vertex_colours(gltf):
    unlit = gltf.add("materials", extensions={"KHR_materials_unlit": {}})
    material = gltf.load_mesh({"COLOR_0": gltf.accessor([(1, 0, 0)] * 3)}, material=unlit).material
    assert (material.base_color, material.emission, material.metallic) == ((1, 1, 1), (0, 0, 0), 0)


def test_a_file_that_needs_a_later_reader_is_refused(gltf):
    gltf.json["asset"] = {"version": "2.1", "minVersion": "2.1"}
    with pytest.raises(scenes.SceneError, match=r"2\.1"):
        gltf.load_mesh()
