"""The reader of glTF 2.0, as JSON or as GLB."""

from pathlib import Path

from scenes.gltf.accessors import Accessors
from scenes.gltf.animations import read_animations
from scenes.gltf.document import Document
from scenes.gltf.materials import Materials
from scenes.gltf.nodes import Tree
from scenes.scene import Scene


def read_gltf(path: Path) -> Scene:
    """The file's default scene. Meshes, materials and images that it does not use are not read."""
    document = Document(path)
    accessors = Accessors(document)
    materials = Materials(document)
    scene = Scene(path.stem)
    tree = Tree(document, accessors, materials, scene)
    scene.animations += read_animations(document, accessors, tree)
    materials.attach_textures()
    return scene
