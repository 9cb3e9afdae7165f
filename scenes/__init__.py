"""What to render: meshes, materials, lights, cameras and animation, from files or from code. NumPy only."""

from scenes import shapes, transforms
from scenes.animation import Animation, Track
from scenes.builtin import BUILTIN
from scenes.camera import Camera
from scenes.editable import edit_count
from scenes.environment import Environment, sky
from scenes.errors import SceneError, SceneWarning
from scenes.generator import generate
from scenes.light import Light
from scenes.loading import load, load_environment
from scenes.material import Image, Material, Texture
from scenes.mesh import Mesh, Skin
from scenes.node import Node
from scenes.pose import Pose
from scenes.scene import Scene

__all__ = [
    "BUILTIN",
    "Animation",
    "Camera",
    "Environment",
    "Image",
    "Light",
    "Material",
    "Mesh",
    "Node",
    "Pose",
    "Scene",
    "SceneError",
    "SceneWarning",
    "Skin",
    "Texture",
    "Track",
    "edit_count",
    "generate",
    "load",
    "load_environment",
    "shapes",
    "sky",
    "transforms",
]
