"""A chase camera on a wet ring road at night: fast motion, small lights and long reflections."""

import math

import numpy as np
from numpy.random import Generator

from scenes import shapes
from scenes.animation import Animation, Track
from scenes.builtin.gallery import patterns
from scenes.builtin.parts import DOWNWARD, UP, UPWARD, block, lamp
from scenes.camera import Camera
from scenes.checks import Color, Doubles
from scenes.environment import sky
from scenes.light import Light
from scenes.material import Image, Material, Texture
from scenes.mesh import Mesh
from scenes.scene import Scene
from scenes.transforms import axis_angle

RADIUS, HALF_WIDTH = 90.0, 6.0  # of the road, in metres
SPEED = 30.0  # metres a second
SEED = 11
NEON = ((14, 1, 6), (1, 9, 14), (14, 6, 0.6))


def night_race() -> Scene:
    """A chase camera at 30 m/s over a wet track that mirrors lamps, neon gates and tail lights."""
    random = np.random.default_rng(SEED)
    scene = Scene("night-race")
    scene.environment = sky(
        zenith=(0.004, 0.007, 0.02), horizon=(0.05, 0.035, 0.06), ground=(0.01,) * 3, glow=(0, 0, 0)
    )
    _track(scene, random)
    _city(scene, random)

    # Everything is built at the point (RADIUS, 0, 0), where the road runs toward -Z, and turned into place.
    lap = np.linspace(0, 1, 241)
    times = lap * math.tau * RADIUS / SPEED
    tracks = []
    for ahead, lane, paint in ((0, 1, (0.6, 0.03, 0.02)), (16, -1, (0.05, 0.2, 0.6))):
        hub = scene.add(name="hub")
        car = scene.add(_car(paint), parent=hub, name="car")
        weave = RADIUS + 1.8 * lane * np.cos(3 * math.tau * lap)
        tracks.append(Track(hub, "rotation", times, axis_angle(UP, math.tau * lap + ahead / RADIUS)))
        tracks.append(Track(car, "translation", times, np.outer(weave, (1, 0, 0))))
        beam = Light("spot", (0.9, 0.95, 1), 500, inner_angle=0.15, outer_angle=0.45)
        scene.add(light=beam, parent=car, translation=(0, 0.6, -2.3), name="headlights")
        if not ahead:
            chase = Camera.look_at(
                (RADIUS + 0.6, 1.7, 6.8), (RADIUS - 0.6, 1.0, -6), fov_y=math.radians(52), name="chase"
            )
            scene.add(camera=chase, parent=hub)
    scene.animations.append(Animation("lap", tracks))
    return scene


def _around(mesh: Mesh, count: int, phase: float = 0) -> Mesh:
    """Copies at even steps along the ring."""
    angles: Doubles = math.tau * (np.arange(count) + phase) / count
    return shapes.merged(shapes.placed(mesh, rotation=turn) for turn in axis_angle(UP, angles))


def _track(scene: Scene, random: Generator) -> None:
    field = patterns.noise(random, 256, 2.0)
    dampness = np.interp(field, np.quantile(field, (0.35, 0.65)), (0.07, 0.3))  # from puddles to damp asphalt
    puddles = Image(np.repeat((255 * dampness).astype(np.uint8)[..., None], 3, axis=2), "puddles")
    repeats = np.array([[18, 0, 0], [0, 18, 0]], np.float32)
    asphalt = Material(
        "asphalt",
        (0.04, 0.04, 0.045),
        roughness=1,
        metallic_roughness_texture=Texture(puddles, transform=repeats),
    )
    scene.add(shapes.quad((4 * RADIUS,) * 2, asphalt), rotation=UPWARD, name="road")

    white, red = (
        Material("paint", color, roughness=0.3) for color in ((0.75, 0.75, 0.72), (0.6, 0.04, 0.03))
    )
    steel = Material("steel", (0.2, 0.21, 0.23), roughness=0.5)
    scene.add(
        _around(block((RADIUS - 0.08, 0, -1.5), (RADIUS + 0.08, 0.004, 1.5), white), 70), name="centre line"
    )
    for edge in (RADIUS - HALF_WIDTH, RADIUS + HALF_WIDTH):
        half = math.pi * edge / 200
        for phase, paint in ((0, white), (0.5, red)):
            scene.add(
                _around(block((edge - 0.2, 0, -half), (edge + 0.2, 0.7, half), paint), 100, phase),
                name="barrier",
            )

    outer, inner = RADIUS + HALF_WIDTH + 0.6, RADIUS - HALF_WIDTH - 0.6
    post = [
        block((outer, 0, -0.08), (outer + 0.16, 7, 0.08), steel),
        block((outer - 3, 7, -0.15), (outer + 0.16, 7.1, 0.15), steel),
    ]
    scene.add(_around(shapes.merged(post), 30), name="lamp posts")
    head = shapes.placed(shapes.quad((0.9, 0.3), lamp((700, 480, 240))), (outer - 2.5, 6.99, 0), DOWNWARD)
    scene.add(_around(head, 30), name="street lamps")
    frame = [
        (inner, 0, 0),
        (inner, 4.5, 0),
        (inner + 1.5, 6, 0),
        (outer - 1.5, 6, 0),
        (outer, 4.5, 0),
        (outer, 0, 0),
    ]
    for k, color in enumerate(NEON):
        gate = shapes.tube(frame, 0.09, lamp(color, double_sided=True), 4)
        scene.add(_around(gate, 5, (k + 0.85) / len(NEON)), name="neon gate")


def _city(scene: Scene, random: Generator) -> None:
    windows = np.zeros((24, 4, 12, 4, 3), np.uint8)
    lit = (random.random((24, 12, 1)) < 0.35) * random.uniform(0.5, 1, (24, 12, 1)) * (255, 215, 150)
    windows[:, 1:3, :, 1:] = lit[:, None, :, None]
    texture = Texture(Image(windows.reshape(96, 48, 3), "windows"), nearest=True)
    facade = Material(
        "facade", (0.1, 0.1, 0.12), roughness=0.6, emission=(0.9, 0.9, 0.9), emission_texture=texture
    )
    towers = []
    for distance, count in ((RADIUS + 40, 26), (RADIUS - 38, 9)):
        for angle in math.tau * np.arange(count) / count:
            size = random.uniform((16, 24, 16), (22, 55, 24))
            tower = shapes.placed(
                shapes.box(size, facade), (distance + random.uniform(-6, 6), size[1] / 2 - 0.1, 0)
            )
            towers.append(shapes.placed(tower, rotation=axis_angle(UP, angle)))
    scene.add(shapes.merged(towers), name="towers")


def _car(color: Color) -> list[Mesh]:
    paint = Material("car paint", color, roughness=0.2)
    dark = Material("trim", (0.02, 0.02, 0.02), roughness=0.15)
    body = [
        shapes.placed(shapes.sphere(1, paint, 24, 12), (0, 0.52, -0.3), scale=(0.92, 0.36, 2.1)),
        block((-0.88, 0.28, -1.3), (0.88, 0.72, 1.9), paint),
        block((-0.9, 1.0, 1.55), (0.9, 1.04, 1.95), paint),
    ]
    trim = [shapes.placed(shapes.sphere(1, dark, 24, 12), (0, 0.75, 0.1), scale=(0.66, 0.42, 1.25))]
    wheel = shapes.cylinder(0.34, 0.3, dark, 20)
    on_its_side = axis_angle((0, 0, 1), math.pi / 2)
    trim += [shapes.placed(wheel, (x, 0.34, z), on_its_side) for x in (-0.82, 0.82) for z in (-1.3, 1.3)]
    trim += [block((x - 0.02, 0.72, 1.65), (x + 0.02, 1.0, 1.85), dark) for x in (-0.55, 0.55)]
    tail = lamp((25, 0.5, 0.3), double_sided=True)
    lamps = [block((x - 0.26, 0.56, 1.9), (x + 0.26, 0.63, 1.92), tail) for x in (-0.55, 0.55)]
    return [shapes.merged(parts) for parts in (body, trim, lamps)]
