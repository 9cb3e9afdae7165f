"""Materials, small scenes and ways to look at them, for the tracer's tests."""

import numpy as np

from scenes import Camera, Environment, Image, Material, Scene, Texture, shapes, transforms
from tracer import Renderer

FACING_UP = transforms.axis_angle((1, 0, 0), -np.pi / 2)
FACING_DOWN = transforms.axis_angle((1, 0, 0), np.pi / 2)
FACING_BACK = transforms.axis_angle((0, 1, 0), np.pi)
WHITE = (1, 1, 1)


def lambert(color=(0.5, 0.5, 0.5), **more):
    return Material(base_color=color, specular=0, **more)


def mirror(color=WHITE, **more):
    return Material(base_color=color, metallic=1, roughness=0, **more)


def glass(color=WHITE, roughness=0, solid=True, **more):
    return Material(base_color=color, transmission=1, roughness=roughness, solid=solid, **more)


def glowing(emission=WHITE, double_sided=False, **more):
    return lambert((0, 0, 0), emission=emission, double_sided=double_sided, **more)


def texture(pixels, **more):
    return Texture(Image(np.array(pixels, np.uint8)), **more)


def uniform(radiance=1.0):
    return Environment(np.full((1, 1, 3), radiance, np.float32))


def facing(*meshes, environment=None, half_height=None, fov_y=0.7):
    """A scene with these meshes at the origin, seen from (0, 0, 3). A `half_height` is orthographic."""
    scene = Scene()
    scene.add(camera=Camera.look_at((0, 0, 3), (0, 0, 0), fov_y=fov_y, half_height=half_height))
    for mesh in meshes:
        scene.add(mesh)
    scene.environment = environment
    return scene


def corner(ball=None, scene=None, parent=None):
    """A floor, a red and a green wall, a box and a ball of any material. It has no light."""
    scene = scene or Scene()
    for mesh in (
        shapes.placed(shapes.quad((4, 4), lambert((0.7, 0.7, 0.6))), rotation=FACING_UP),
        shapes.placed(shapes.quad((4, 2), lambert((0.2, 0.6, 0.3))), (0, 1, -2)),
        shapes.placed(shapes.box((0.1, 2, 4), lambert((0.7, 0.2, 0.2))), (-2, 1.01, 0)),
        shapes.placed(shapes.box((0.6, 1, 0.6), lambert()), (-0.9, 0.51, -0.6), (0, 0.2, 0, 1)),
        shapes.placed(shapes.sphere(0.6, ball or lambert((0.3, 0.4, 0.8)), 64, 32), (0.5, 0.65, 0.2)),
    ):
        scene.add(mesh, parent=parent)
    scene.add(camera=Camera.look_at((1, 1.8, 3.2), (0, 0.5, 0), fov_y=0.75), parent=parent)
    return scene


def add_panel(scene, parent=None):
    """An area light over `corner`, out of the camera's view."""
    panel = shapes.quad((1.5, 1.5), glowing((6, 5, 4)))
    return scene.add(panel, translation=(0.3, 2.6, 0.4), rotation=FACING_DOWN, parent=parent)


def tracing(scene, size=(16, 16), **settings):
    return Renderer(scene, size, "none", **settings)


def picture(scene, size=(16, 16), time=0.0, **settings):
    """One frame's noisy image, whose rays cross the middle of each pixel."""
    frame = tracing(scene, size, **settings).trace(time)
    assert frame.jitter == (0, 0)
    return frame.noisy.to_numpy()


def rays(frame):
    """The origin and direction (height, width, 3) of each pixel's ray. Directions have a depth of 1."""
    (fx, fy, cx, cy), matrix = frame.view.intrinsics, frame.view.world_from_camera
    v, u = np.indices(frame.size[::-1]) + 0.5
    across = np.stack([(u + frame.jitter[0] - cx) / fx, (cy - v - frame.jitter[1]) / fy, 0 * u], axis=-1)
    origin, direction = (across, 0 * across) if frame.view.orthographic else (0 * across, across)
    return transforms.transform_points(matrix, origin), (direction - (0, 0, 1)) @ matrix[:3, :3].T


def points(frame):
    """(height, width, 3): where the guides put each pixel's surface."""
    origin, direction = rays(frame)
    return origin + direction * frame.depth.to_numpy()[..., None]


def projected(view, world):
    """Pixel positions (..., 2) and depths of world points."""
    x, y, z = np.moveaxis(transforms.transform_points(np.linalg.inv(view.world_from_camera), world), -1, 0)
    (fx, fy, cx, cy), divisor = view.intrinsics, 1 if view.orthographic else -z
    return np.stack([cx + fx * x / divisor, cy - fy * y / divisor], axis=-1), -z
