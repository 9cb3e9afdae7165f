"""From a name or a path to a scene or an environment."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from scenes import checks, files
from scenes.animation import Animation
from scenes.builtin import BUILTIN
from scenes.environment import Environment, sky
from scenes.errors import SceneError, within
from scenes.generator import PREFIX, generate
from scenes.gltf import read_gltf
from scenes.images import read_radiance
from scenes.obj import read_obj
from scenes.scene import Scene

READERS: dict[str, Callable[[Path], Scene]] = {".gltf": read_gltf, ".glb": read_gltf, ".obj": read_obj}
RADIANCE_SUFFIXES = (".hdr", ".exr")
_ZEROS = bytes(16)


def load(name_or_path: str | os.PathLike[str]) -> Scene:
    """A built-in scene, `random:<seed>`, or a glTF, GLB or OBJ file. A file with no lamp gets the sky."""
    if isinstance(name_or_path, str) and name_or_path in BUILTIN:
        return BUILTIN[name_or_path]()
    if isinstance(name_or_path, str) and name_or_path.startswith(PREFIX) and not Path(name_or_path).suffix:
        seed = name_or_path.removeprefix(PREFIX)
        with within(name_or_path):
            return generate(int(seed) if re.fullmatch("[0-9]{1,30}", seed) else seed)  # type: ignore[arg-type]
    path = Path(name_or_path)
    with within(path):
        if path.suffix.lower() not in READERS:
            raise SceneError(
                f"this is not a scene{checks.suggestion(str(path), [*BUILTIN])}; "
                f"name a built-in one ({', '.join(BUILTIN)}), {PREFIX}N or a file ({', '.join(READERS)})"
            )
        with files.opened(path) as file:
            if file.read(len(_ZEROS)) == _ZEROS:
                raise SceneError("the file begins with zeros, as after a broken download; fetch it again")
        scene = READERS[path.suffix.lower()](path)
        if _are_independent(scene.animations):
            scene.select_animation("all")
        scene.pose()  # What only shows in a pose is refused here, with the file's name.
    # A glTF colour is at most 1 unless it is given a strength. OBJ has no other way to make a lamp.
    if not _has_lamp(scene, faintest=0 if path.suffix.lower() == ".obj" else 1):
        scene.environment = sky()
    return scene


def _are_independent(animations: list[Animation]) -> bool:
    """Whether they are parts of one show, as Blender writes one for each object, rather than alternatives."""
    targets = [{(id(track.target), track.attribute) for track in each.tracks} for each in animations]
    return len(targets) > 1 and sum(map(len, targets)) == len(set().union(*targets))


def load_environment(spec: str | os.PathLike[str]) -> Environment | None:
    """The environment for "sky", "none", a uniform "R,G,B", or a latitude-longitude HDR or EXR file."""
    if spec == "none":
        return None
    if spec == "sky":
        return sky()
    with within(f"environment {spec}"):
        if Path(spec).suffix.lower() in RADIANCE_SUFFIXES:
            return Environment(read_radiance(Path(spec)))
        if isinstance(spec, str) and spec.count(",") == 2:
            return Environment(np.array([[checks.color("each of R,G,B", spec.split(","))]], np.float32))
        raise SceneError(
            f"this is not an environment; give sky, none, R,G,B or a file ({', '.join(RADIANCE_SUFFIXES)})"
        )


def _has_lamp(scene: Scene, faintest: float) -> bool:
    """A file without a camera may be a model, on which a textured or faint glow is only a detail."""
    if any(node.light and node.light.intensity and any(node.light.color) for node in scene.nodes):
        return True
    materials = {mesh.material for node in scene.nodes for mesh in node.meshes}
    if scene.cameras:
        return any(any(material.emission) for material in materials)
    return any(max(material.emission) > faintest and not material.emission_texture for material in materials)
