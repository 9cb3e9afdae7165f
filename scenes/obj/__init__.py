"""The reader of Wavefront OBJ, with MTL."""

import re
from functools import partial
from pathlib import Path

from scenes import files
from scenes.errors import warn, within
from scenes.material import Material
from scenes.obj.materials import material_from
from scenes.obj.meshes import build_meshes
from scenes.obj.mtl import Definition, read_mtl
from scenes.obj.records import Records, parse
from scenes.obj.textures import Textures, maps_of
from scenes.scene import Scene

WITHOUT_AREA = {"l", "p", "curv", "surf"}
# `mtllib` separates names by spaces, yet names hold spaces too. So a name ends after ".mtl".
LIBRARY_NAME = re.compile(r'\S.*?(?:\.mtl"?(?= )|$)', re.IGNORECASE)


def read_obj(path: Path) -> Scene:
    """A scene with one node for each material of each object or group."""
    with files.opened(path) as file:
        records = parse(file)
    if any(statement.keyword in WITHOUT_AREA for statement in records.statements):
        warn(f"{path}: points, lines and free-form geometry are skipped; only faces are rendered")
    scene = Scene(path.stem)
    for mesh in build_meshes(records, partial(_materials, path, records)):
        scene.add(mesh)
    return scene


def _materials(path: Path, records: Records, names: list[str]) -> list[Material]:
    """The materials with these names. One that is not defined is a light grey Lambert surface."""
    definitions: dict[str, Definition] = {}
    complete = True
    for library in _libraries(path, records):
        with within(library):
            try:
                definitions |= read_mtl(library)
            except files.MissingFileError:
                complete = False
                warn(f"{path}: {library.name} is missing, so its materials are grey; put it at {library}")
    if complete and (unknown := [name for name in names if name and name not in definitions]):
        warn(f"{path}: no material library defines {', '.join(unknown):.200}, so those surfaces are grey")

    materials, maps = [], []
    for name in names:
        definition = definitions.get(name) or Definition(name, path)
        with within(f"{definition.path.name}: material {name!r}"):
            materials.append(material_from(definition))
            maps.append(maps_of(definition))
    textures = Textures(path, [statement for group in maps for statement in group.values()])
    for material, group in zip(materials, maps, strict=True):
        textures.attach(material, group)
    return materials


def _libraries(path: Path, records: Records) -> list[Path]:
    lines = dict.fromkeys(argument for _, keyword, argument in records.statements if keyword == "mtllib")
    names = (name.strip('"') for line in lines for name in LIBRARY_NAME.findall(line.partition(" # ")[0]))
    return list(dict.fromkeys(files.locate(path.parent, name) for name in names))
