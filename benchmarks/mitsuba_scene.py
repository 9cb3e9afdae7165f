"""One instant of a scene, stated for Mitsuba 3.

Both renderers state these exactly: Lambert, white mirrors, smooth solid glass, metal of low roughness,
single-sided area lights, point and directional lights, a spot inside its inner cone, and the environment.
Other materials become `principled`. Only base-colour textures are carried over; vertex colours,
absorption and a light's range are not.

Mitsuba's `path` counts every surface towards `max_depth`, also a mirror, glass and the hole in a
cut-out, and its shadow rays stop at holes. So at `bounces + 1` it does at most as much work as we do.
"""

import math
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from scenes import Camera, Environment, Light, Material, Mesh, Pose, Scene, Texture, shapes
from scenes.mesh import smooth_normals
from tracer.shading.materials import SMOOTH

Plugin = dict[str, Any]

_TURNED = np.diag([-1.0, 1.0, -1.0, 1.0])  # Mitsuba's cameras and spots point down +Z


def load(
    scene: Scene, size: tuple[int, int], max_depth: int, time: float = 0.0, camera: Camera | None = None
) -> Any:
    """A `mitsuba.Scene` of the variant that is set, with a box filter and a path tracer without roulette."""
    pose = scene.pose(time)
    plugins: Plugin = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": max_depth, "rr_depth": max_depth + 1},
        "sensor": _sensor(camera or scene.camera_at(pose, None, size[0] / size[1]), size),
    }
    for node in scene.nodes:
        if node.light:
            plugins[f"light{node.index}"] = _light(node.light, pose.world_from_node[node.index])
    if scene.environment:
        plugins["environment"] = _environment(scene.environment)
    with tempfile.TemporaryDirectory() as folder:
        for number, mesh in enumerate(_world_meshes(scene, pose)):
            plugins[f"mesh{number}"] = _shape(mesh, Path(folder) / f"{number}.ply")
        return mi.load_dict(plugins)


def _rgb(color: Any, scale: float = 1.0) -> Plugin:
    return {"type": "rgb", "value": [scale * float(value) for value in color]}


def _transform(matrix: NDArray[np.float64]) -> Any:
    return mi.ScalarTransform4f(matrix.tolist())


def _sensor(camera: Camera, size: tuple[int, int]) -> Plugin:
    if any(camera.shift) or camera.pixel_aspect != 1:
        raise ValueError("Only a centred camera with square pixels can be stated for Mitsuba.")
    film = {"type": "hdrfilm", "width": size[0], "height": size[1], "rfilter": {"type": "box"}}
    lens, half_width = {"type": "perspective", "fov": math.degrees(camera.fov_y), "fov_axis": "y"}, 1.0
    if camera.half_height:
        lens, half_width = {"type": "orthographic"}, camera.half_height * size[0] / size[1]
    to_world = camera.world_from_camera @ _TURNED @ np.diag([half_width, half_width, 1, 1])
    return lens | {"film": film, "to_world": _transform(to_world), "near_clip": max(camera.near, 1e-3)}


def _light(light: Light, world_from_node: NDArray[np.float64]) -> Plugin:
    power = _rgb(light.color, light.intensity)
    if light.kind == "point":
        return {"type": "point", "position": world_from_node[:3, 3].tolist(), "intensity": power}
    to_world = _transform(Camera(world_from_node).world_from_camera @ _TURNED)
    if light.kind == "directional":
        return {"type": "directional", "to_world": to_world, "irradiance": power}
    cone = {"beam_width": math.degrees(light.inner_angle), "cutoff_angle": math.degrees(light.outer_angle)}
    return {"type": "spot", "to_world": to_world, "intensity": power} | cone


def _environment(environment: Environment) -> Plugin:
    if environment.radiance.shape[:2] == (1, 1):
        return {"type": "constant", "radiance": _rgb(environment.radiance[0, 0], environment.strength)}
    # Mitsuba's first and last rows lie on the poles, and ours half a texel away.
    rows = np.pad(environment.radiance, ((1, 1), (0, 0), (0, 0)), mode="edge")
    return {
        "type": "envmap",
        "bitmap": mi.Bitmap((rows[1:] + rows[:-1]) / 2),
        "scale": environment.strength,
        # The middle of Mitsuba's map looks along +Z, and that of ours along +X.
        "to_world": mi.ScalarTransform4f().rotate([0, 1, 0], 90 + environment.rotation),
    }


def _world_meshes(scene: Scene, pose: Pose) -> list[Mesh]:
    """Merged by material, since few large shapes are what Mitsuba traces fastest."""
    groups = defaultdict(list)
    for node in scene.nodes:
        for mesh in node.meshes:
            if mesh.morph_count or mesh.joints is not None:
                points = pose.positions(node, mesh)
                normals = None if mesh.normals is None else smooth_normals(points, mesh.triangles)
                placed = Mesh(points, mesh.triangles, mesh.material, normals, uv0=mesh.uv0)
            else:
                placed = shapes.transformed(mesh, pose.world_from_node[node.index])
            groups[mesh.material, mesh.normals is None, mesh.uv0 is None].append(placed)
    return [shapes.merged(group) for group in groups.values()]


def _shape(mesh: Mesh, path: Path) -> Plugin:
    """Through a PLY file, since a mesh that is filled from arrays computes its own normals."""
    texture, uv = mesh.material.base_color_texture, None
    if texture and mesh.uv0 is not None:
        uv = mesh.uv0 @ texture.transform[:, :2].T + texture.transform[:, 2]
    given = {"x y z": mesh.positions, "nx ny nz": mesh.normals, "u v": uv}
    columns = {names: values for names, values in given.items() if values is not None}
    header = [
        *("ply", "format binary_little_endian 1.0", f"element vertex {len(mesh.positions)}"),
        *(f"property float {name}" for names in columns for name in names.split()),
        *(f"element face {len(mesh.triangles)}", "property list uchar int vertex_indices", "end_header\n"),
    ]
    faces = np.empty(len(mesh.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.triangles
    vertices = np.hstack(list(columns.values())).astype("<f4")
    path.write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())
    shape = {"type": "ply", "filename": str(path), "face_normals": mesh.normals is None}
    if any(mesh.material.emission):
        shape["emitter"] = {"type": "area", "radiance": _rgb(mesh.material.emission)}
    return shape | {"bsdf": _masked(mesh.material)}


def _masked(material: Material) -> Plugin:
    if material.alpha_mode == "opaque":
        return _bsdf(material)
    texture = material.base_color_texture
    alpha = material.alpha * (texture.image.pixels[..., 3:] / 255 if texture else np.ones(1))
    if material.alpha_mode == "mask":
        alpha = alpha >= material.alpha_cutoff
    opacity = _bitmap(texture, alpha.astype(np.float16)) if texture else float(alpha[0])
    return {"type": "mask", "opacity": opacity, "bsdf": _bsdf(material)}


def _bsdf(material: Material) -> Plugin:
    color, smooth = _base_color(material), material.roughness < SMOOTH
    if smooth and material.transmission == 1 and not material.metallic:
        kind, power = ("dielectric", 0.5) if material.solid else ("thindielectric", 1.0)
        tint = _rgb(np.power(material.base_color, power))
        return {"type": kind, "int_ior": material.ior, "ext_ior": 1.0, "specular_transmittance": tint}
    if smooth and material.metallic == 1:
        front = {"type": "conductor", "specular_reflectance": color}
    elif not (material.specular or material.metallic or material.transmission or material.clearcoat):
        front = {"type": "diffuse", "reflectance": color}
    else:
        lobes = {
            "metallic": material.metallic,
            "spec_trans": material.transmission,
            "clearcoat": material.clearcoat,
        }
        front = {"type": "principled", "base_color": color, "roughness": material.roughness}
        front |= {"eta": material.ior} | {name: weight for name, weight in lobes.items() if weight}
    return front if material.transmission else {"type": "twosided", "bsdf": front}


def _base_color(material: Material) -> Plugin:
    texture = material.base_color_texture
    if texture is None:
        return _rgb(material.base_color)
    pixels = texture.image.pixels[..., :3]
    if material.base_color == (1, 1, 1):
        return _bitmap(texture, pixels)
    encoded = np.arange(256) / 255
    linear = np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return _bitmap(texture, (linear[pixels] * material.base_color).astype(np.float16))


def _bitmap(texture: Texture, pixels: NDArray[Any]) -> Plugin:
    """Mitsuba reads eight bits as sRGB, and floats as linear."""
    return {
        "type": "bitmap",
        "bitmap": mi.Bitmap(np.array(pixels, order="C")),
        "wrap_mode": texture.wrap[0],
        "filter_type": "nearest" if texture.nearest else "bilinear",
    }
