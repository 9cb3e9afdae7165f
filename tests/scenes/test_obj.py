"""The OBJ and MTL reader."""

import re
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scenes
from scenes import SceneError, SceneWarning
from scenes.obj import records

VERTICES = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nvn 0 0 1\n"
FACES = "f 1/1/1 2/2/1 3/3/1\nf 1/1/1 3/3/1 4/4/1\n"
OBJ = "mtllib model.mtl\n" + VERTICES + "usemtl paint\n" + FACES
MTL = "newmtl paint\nKd 0.1 0.2 0.3\nmap_Kd maps/wall é.png\n"
PIXELS = [[(255, 0, 0), (0, 255, 0)]]


@pytest.fixture
def load(tmp_path, encode):
    """Loads the given texts, beside images given by name, and returns the meshes."""
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps" / "wall é.png").write_bytes(encode(PIXELS))

    def load(obj=OBJ, mtl=MTL, **images):
        for name, pixels in images.items():
            (tmp_path / f"{name}.png").write_bytes(encode(pixels))
        (tmp_path / "model.mtl").write_bytes(mtl.encode())
        (tmp_path / "Model.OBJ").write_bytes(obj.encode())
        return [node.meshes[0] for node in scenes.load(tmp_path / "Model.OBJ").nodes]

    return load


def areas(mesh):
    a, b, c = mesh.positions[mesh.triangles.T]
    return np.cross(b - a, c - a) / 2


VARIANTS = {
    "clean": lambda text: text,
    "relative indices": lambda text: re.sub(r"(\d)/\d/1", lambda m: "{0}/{0}/-1".format(int(m[1]) - 5), text),
    "polygon": lambda text: text.replace(FACES, "f 1/1/1 2/2/1 3/3/1 4/4/1\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(r" (?!é)", "\t", text),
    "loose spacing": lambda text: re.sub(r" (?!é)", "  ", text).replace("\n", " \n\n  "),
    "non-breaking spaces": lambda text: re.sub(r" (?!é)", "\xa0", text).replace("\n", "\n\u2003"),
    "no last line break": str.rstrip,
    "comments": lambda text: "# C:\\models\\\n" + re.sub(r"(?m)^([vfK].*)", r"\1 # note", text),
    "continued lines": lambda text: text.replace(" 3/3/1", " \\\r\n3/3/1"),
    "exponents and weights": lambda text: text.replace("v 2 1 0", "v +.2E1 10e-1 -0. 1.0").replace(
        "vt 1 1", "vt 1 1 0"
    ),
    "backslashes": lambda text: text.replace("maps/", ".\\maps\\"),
    "wrong case": lambda text: text.replace("maps/wall é.png", "MAPS/Wall É.PNG").replace(".mtl", ".MTL"),
    "capitals": lambda text: re.sub("usemtl|mtllib|newmtl", lambda m: m[0].upper(), text),
    "name with a hash": lambda text: text.replace("paint", "Material #25"),
    "map options": lambda text: text.replace("map_Kd", "map_kd -s 1 1 1 -clamp off -bm 1"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("block_bytes", [1, records.BLOCK_BYTES])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_of_writing_gives_the_same_quad(load, monkeypatch, variant, block_bytes):
    monkeypatch.setattr(records, "BLOCK_BYTES", block_bytes)
    (mesh,) = load(*map(VARIANTS[variant], (OBJ, MTL)))
    corners = [0, 1, 2, 0, 2, 3]
    assert_array_equal(
        mesh.positions[mesh.triangles.flat, :2], np.array([(0, 0), (2, 0), (2, 1), (0, 1)])[corners]
    )
    assert_array_equal(mesh.uv0[mesh.triangles.flat], np.array([(0, 1), (1, 1), (1, 0), (0, 0)])[corners])
    assert_array_equal(mesh.normals, [(0, 0, 1)] * 4)
    assert mesh.material.base_color == (0.1, 0.2, 0.3)
    assert_array_equal(mesh.material.base_color_texture.image.pixels[..., :3], PIXELS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_non_breaking_space_is_a_gap_except_within_a_name(tmp_path, encoding):
    obj = OBJ.replace(" ", "\xa0").replace("paint", "à\xa0b")
    (tmp_path / "model.obj").write_text(obj, encoding)
    (tmp_path / "model.mtl").write_text("newmtl à\xa0b\nKd\xa00.25\nnewmtl à b\nKd 1", encoding)
    (node,) = scenes.load(tmp_path / "model.obj").nodes
    assert (len(node.meshes[0].triangles), node.meshes[0].material.base_color) == (2, (0.25, 0.25, 0.25))


def test_a_path_from_the_authors_machine_finds_the_file_beside_the_model(load):
    (mesh,) = load(mtl="newmtl paint\nmap_Kd C:\\Users\\Ann\\Oak.png", oak=PIXELS)
    assert (mesh.material.base_color_texture.image.name, mesh.material.base_color) == ("oak.png", (1, 1, 1))


@pytest.mark.parametrize(
    ("obj", "mtl", "named"),
    [
        (OBJ.replace("model.mtl", "my lost.mtl model.mtl"), MTL, "my lost.mtl is missing"),
        (OBJ, MTL.replace("wall é", "lost"), "lost.png is missing"),
        (OBJ, "", "defines paint"),
        (OBJ + "l 1 2\np 1\n", MTL, "points, lines"),
    ],
)
def test_what_is_missing_is_named_and_the_rest_loads(load, obj, mtl, named):
    with pytest.warns(SceneWarning, match=f"Model.OBJ: .*{named}") as caught:
        (mesh,) = load(obj, mtl)
    assert (len(caught), len(mesh.triangles)) == (1, 2)


def test_groups_materials_and_corner_forms(load):
    meshes = load(
        "mtllib model.mtl\n"
        + VERTICES
        + "f 1 2 3\no é b\nf 1//1 2//1 3//1\nusemtl paint\nf 1/1/ 2/2 3/3\ng c"
    )
    assert [(m.name, m.material.name, m.normals is not None, m.uv0 is not None) for m in meshes] == [
        ("", "", False, False),
        ("é b", "", True, False),
        ("é b", "paint", False, True),
    ]
    assert (meshes[0].material.base_color, meshes[0].material.specular) == ((0.8, 0.8, 0.8), 0)


def test_corners_are_shared_except_across_seams(load):
    corners = np.random.default_rng(0).integers(1, 5, (300, 2))
    (mesh,) = load(VERTICES + ("f {}/{} {}/{} {}/{}\n" * 100).format(*corners.flat))
    assert len(mesh.positions) == 16
    assert_array_equal(mesh.positions[mesh.triangles.flat, 0], np.array([0, 2, 2, 0])[corners[:, 0] - 1])
    assert_array_equal(mesh.uv0[mesh.triangles.flat, 1], np.array([1, 1, 0, 0])[corners[:, 1] - 1])


@pytest.mark.parametrize(("second_group", "normal"), [("1", (0, 0.5**0.5, 0.5**0.5)), ("2", (0, 0, 1))])
def test_smoothing_groups_make_normals(load, second_group, normal):
    (mesh,) = load(f"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\ns 1\nf 1 2 3\ns {second_group}\nf 2 1 4\n")
    assert_allclose(mesh.normals[mesh.triangles[0, 0]], normal, atol=1e-6)


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
        ([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3), (0, 2)], 7),
        ([(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)], 8),
    ],
)
@pytest.mark.parametrize("winding", [1, -1])
def test_concave_polygons_are_covered_exactly(load, outline, area, winding):
    vertices = "".join(f"v {x} {y} 5\n" for x, y in outline[::winding])
    for start in range(len(outline)):
        (mesh,) = load(vertices + "f " + " ".join(map(str, np.roll(range(len(outline)), start) + 1)))
        assert (winding * areas(mesh)[:, 2]).sum() == np.abs(areas(mesh)).sum() == area


def test_vertex_colours_are_srgb(load):
    (mesh,) = load("v 0 0 0 1 0.5 0\nv 1 0 0 1 1 1\nv 0 1 0\nf 1 2 3")
    assert_allclose(mesh.colors[mesh.triangles[0]], [(1, 0.214, 0, 1), (1, 1, 1, 1), (1, 1, 1, 1)], atol=1e-4)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (
            "Kd 0.5;Ks 0 0 0;Ke 17 12 4",
            {"base_color": (0.5, 0.5, 0.5), "specular": 0, "emission": (17, 12, 4)},
        ),
        (
            "Ks 0.25 0.25 0;Ns 510;Ni 1",
            {"specular": 0.5, "specular_color": (1, 1, 0), "roughness": 0.25, "ior": 1.5},
        ),
        ("Ks 1 1 1;illum 1", {"specular": 0}),
        ("Kd 0 0 0;Ks 0.9 0.8 0.7;illum 5", {"base_color": (0.9, 0.8, 0.7), "metallic": 1, "roughness": 0}),
        (
            "Tf 0.9 1 1;Ni 2.5;illum 7",
            {"base_color": (0.9, 1, 1), "transmission": 1, "solid": True, "ior": 2.5},
        ),
        ("d 0.1;illum 4", {"transmission": 1, "solid": False, "alpha": 1, "roughness": 0}),
        ("Tf 1 1 1;illum 4", {"transmission": 0, "alpha_mode": "opaque"}),
        ("Tr 0.25", {"alpha": 0.75, "alpha_mode": "blend"}),
        ("d 1;Tr 1", {"alpha": 1}),
        (
            "Pr 0.3;Pm 1;Pc 0.5;Pcr 0.1",
            {"roughness": 0.3, "metallic": 1, "clearcoat": 0.5, "clearcoat_roughness": 0.1},
        ),
    ],
)
def test_materials(load, statements, expected):
    (mesh,) = load(mtl="newmtl paint\n" + statements.replace(";", "\n"))
    assert {name: getattr(mesh.material, name) for name in expected} == expected


def test_blenders_materials_come_back_as_they_were(load):
    (mesh,) = load(
        mtl="# Blender 4.2 MTL File\nnewmtl paint\nNs 250\nKa 0.75 0.75 0.75\nKs 0.5 0.5 0.5\nillum 3"
    )
    assert (mesh.material.roughness, mesh.material.metallic, mesh.material.specular) == (0.5, 0.75, 1)
    (mesh,) = load(mtl="# Blender 5.0.1 MTL File\nnewmtl paint\nillum 3\nPr 0.3\nPm 0.6\nPc 2")
    assert (mesh.material.roughness, mesh.material.metallic, mesh.material.clearcoat) == (0.3, 0.6, 0.5)


def test_separate_maps_are_packed(load):
    mtl = MTL + "map_d cut.png\nmap_Pr rough.png\nmap_Pm metal.png\nmap_Ke -s 2 3 -o 0.5 0.25 cut.png"
    material = load(mtl=mtl, cut=[[0], [255]], rough=[[40]], metal=[[200]])[0].material
    assert_array_equal(
        material.base_color_texture.image.pixels, [[(*rgb, a) for rgb in PIXELS[0]] for a in (0, 255)]
    )
    assert_array_equal(material.metallic_roughness_texture.image.pixels[0, 0, 1:3], (40, 200))
    assert (material.alpha_mode, material.roughness, material.metallic, material.emission) == (
        "mask",
        1,
        1,
        (1, 1, 1),
    )
    # OBJ's (1, 1) is the mesh's (1, 0), and goes to OBJ's (2.5, 3.25).
    assert_array_equal(material.emission_texture.transform @ (1, 0, 1), (2.5, 1 - 3.25))


def test_a_bump_map_may_hold_normals_or_heights(load):
    material = load(mtl="newmtl paint\nmap_Bump -bm 0.5 bump.png", bump=[[(100, 128, 250)]])[0].material
    assert (material.normal_texture.image.pixels.tolist(), material.normal_scale) == (
        [[[100, 128, 250, 255]]],
        0.5,
    )
    rising_right_and_down = np.add(*np.indices((128, 128))).astype(np.uint8)
    material = load(mtl="newmtl paint\nbump bump.png", bump=rising_right_and_down)[0].material
    x, y, z, _ = material.normal_texture.image.pixels[64, 64]
    assert x < 127.5 < y < z


@pytest.mark.parametrize(
    ("obj", "mtl", "cause"),
    [
        (OBJ + "f 1 2 5", MTL, "index 5, which is out of range"),
        (OBJ + "f 1/9 2/1 3/1", MTL, "index 9, which is out of range"),
        (OBJ + "f 1 2 -5", MTL, "line 14 has an index out of range"),
        (OBJ + "f 0 1 2", MTL, "line 14 has an index out of range"),
        (OBJ + "f 1 2 99999999999999999999999", MTL, "line 14 has an index out of range"),
        (OBJ + "f 1 2", MTL, "line 14 .* truncated"),
        (OBJ + "v 1 2", MTL, "line 14 has fewer than 3"),
        (OBJ.replace("v 2 1 0", "v 2 nan 0"), MTL, "line 4 .* NaN"),
        (OBJ.replace("v 2 1 0", "v 2,0 1,0 0,0"), MTL, "line 4 .* not a valid number .*2,0"),
        (OBJ.replace("v 2 1 0", "v 2e30 1 0"), MTL, "beyond the limit"),
        (VERTICES, MTL, "no faces"),
        ("", MTL, "no faces"),
        (OBJ, MTL + "Kd red", "model.mtl: material 'paint': kd must be a number"),
        (OBJ, MTL + "map_Kd http://example.invalid/a.png", "not a local path"),
        (OBJ, MTL + "map_Kd maps", "not a regular file"),
    ],
)
def test_damage_is_refused_with_its_place(load, obj, mtl, cause):
    with pytest.raises(SceneError, match=f"Model.OBJ: .*{cause}"):
        load(obj, mtl)


def test_utf_16_is_named(tmp_path):
    (tmp_path / "a.obj").write_text(OBJ, "utf-16")
    with pytest.raises(SceneError, match="UTF-16"):
        scenes.load(tmp_path / "a.obj")


@pytest.mark.parametrize(
    ("numbers", "cause", "color"), [("255 128 0", "255", (1, 1, 0)), ("0.5 0.25", "two", (0.5, 0.5, 0.5))]
)
def test_a_doubtful_colour_gives_a_warning(load, numbers, cause, color):
    with pytest.warns(SceneWarning, match=f"'paint': kd .*{cause}"):
        (mesh,) = load(mtl=f"newmtl paint\nKd {numbers}")
    assert mesh.material.base_color == color


@pytest.mark.filterwarnings("ignore::scenes.SceneWarning", "error::RuntimeWarning")
def test_mistyped_files_give_a_finite_scene_or_a_message(load):
    random = np.random.default_rng(0)
    pieces = [
        *" \n\r\t/\\#-.019efvé\0",
        "",
        "nan",
        "1e99",
        "//",
        "\nf 1 3 2 4 -1\n",
        "\ns 1\n",
        "\nvt inf 0\n",
    ]

    def mistyped(text):
        for at in random.integers(len(text), size=random.integers(3)):
            text = text[:at] + pieces[random.integers(len(pieces))] + text[at + random.integers(2) :]
        return text

    for _ in range(400):
        with suppress(SceneError):
            for mesh in load(
                mistyped(OBJ), mistyped(MTL + "Ns 10\nillum 7\nbump -bm 2 -s 1 2 maps/wall é.png")
            ):
                assert np.isfinite(areas(mesh)).all()


@pytest.mark.parametrize(
    ("used", "defined"),
    [([name.encode("gbk") for name in "红蓝"],) * 2, (["\u00e9".encode(), b"e"], ["e\u0301".encode(), b"e"])],
)
def test_materials_are_told_apart_in_any_encoding(tmp_path, used, defined):
    faces = b"".join(b"usemtl %s\nf 1 2 3\n" % name for name in used)
    (tmp_path / "a.obj").write_bytes(b"mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\n" + faces)
    (tmp_path / "a.mtl").write_bytes(b"newmtl %s\nKd 1 0 0\nnewmtl %s\nKd 0 0 1\n" % tuple(defined))
    nodes = scenes.load(tmp_path / "a.obj").nodes
    assert [node.meshes[0].material.base_color for node in nodes] == [(1, 0, 0), (0, 0, 1)]
