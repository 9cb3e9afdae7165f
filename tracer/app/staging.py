"""From options to a scene, a renderer and a run of frames: the part that all commands share."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import scenes
from denoise import catalog, device
from denoise.denoiser import Denoiser
from denoise.errors import UsageError
from denoise.image import Image
from scenes.errors import warn
from scenes.pose import enclosing
from tracer.app import cameras, console, traits
from tracer.app.encoding import Rgba
from tracer.app.options import Options
from tracer.app.settings import ClipSettings, DenoiserChoice, DeviceSettings, SceneSettings, SizeSettings
from tracer.display import Display, DisplaySettings, nearly_black
from tracer.renderer import Renderer
from tracer.settings import TraceSettings

GROUND_RADIUS = 40  # in diagonals of the scene: far enough that its edge reads as the horizon
GROUND_SEGMENTS = 24  # round enough that the horizon of a turntable stays within a pixel at 1080p


@dataclass(frozen=True)
class Shot:
    """A scene, and how it is looked at."""

    source: str  # the built-in name or the path
    scene: scenes.Scene
    camera: str | int | None  # one of the scene's own, unless there is a `path`
    path: cameras.CameraPath | None
    environment: scenes.Environment | None  # before its strength and rotation were `adjusted`

    def camera_at(self, time: float, aspect: float) -> scenes.Camera:
        return (
            self.path(time) if self.path else self.scene.camera_at(self.scene.pose(time), self.camera, aspect)
        )

    def cuts_between(self, earlier: float, later: float) -> bool:
        animation = self.scene.animation
        return bool(animation and not self.path and animation.cuts_between(earlier, later))


def open_shot(name: str, options: Options) -> Shot:
    """Loads a scene and applies what the options say about its animation, environment and camera."""
    chosen, clip = options[SceneSettings], options[ClipSettings]
    width, height = options[SizeSettings].pixels
    camera = _name_or_index(chosen.camera)
    path = None
    if clip.orbit and camera is not None:
        raise UsageError("--orbit and --camera both say where the camera is. Give only one.")
    if clip.orbit_frames and not clip.orbit:
        raise UsageError("--orbit-frames is the length of a turn of --orbit. Give that too.")
    if isinstance(camera, str) and camera.lower().endswith(".toml"):
        path, camera = cameras.read_path(Path(camera)), None
    scene = scenes.load(name)
    if chosen.animation is not None:
        scene.select_animation(None if chosen.animation == "none" else _name_or_index(chosen.animation))
    environment = scene.environment if chosen.env is None else scenes.load_environment(chosen.env)
    if chosen.env is None and _is_lit_by_details(scene):
        warn(f"{name}: only its glowing textures give light; for daylight, add --env sky")
    scene.environment = adjusted(environment, chosen)
    if clip.orbit:
        path = cameras.turntable(scene, width / height, (clip.orbit_frames or clip.numbers.stop) / clip.fps)
    first = scene.camera_at(scene.pose(0), camera, width / height)  # refuses an unknown name
    if chosen.ground:
        if not scene.cameras:  # framed now, or the floor would be framed too
            scene.add(camera=first)
        _add_ground(scene)
    return Shot(name, scene, camera, path, environment)


def adjusted(environment: scenes.Environment | None, chosen: SceneSettings) -> scenes.Environment | None:
    if environment is None or (chosen.env_strength, chosen.env_rotation) == (1, 0):
        return environment
    strength, rotation = (
        environment.strength * chosen.env_strength,
        environment.rotation + chosen.env_rotation,
    )
    return replace(environment, strength=strength, rotation=rotation)


def start_device(options: Options) -> None:
    device.start(options[DeviceSettings].backend, options[DeviceSettings].device)


def announce() -> None:
    console.say(f"Running on {device.running().backend}: {device.running().name}.")


def create_denoiser(options: Options) -> Denoiser:
    """Weights that are given would otherwise go unused wherever the default is not the network."""
    name, settings = options[DenoiserChoice].denoiser, options[catalog.DenoiserSettings]
    return catalog.create(
        "kpcn" if name == catalog.DEFAULT and settings.weights else name, **asdict(settings)
    )


def create_renderer(shot: Shot, options: Options, denoiser: Denoiser | str) -> Renderer:
    size, tracing = options[SizeSettings].pixels, asdict(options[TraceSettings])
    denoiser = catalog.create(denoiser)
    first_hit = traits.reads_first_hit(denoiser)
    return Renderer(shot.scene, size, denoiser, camera=shot.camera, first_hit=first_hit, **tracing)


def instant(shot: Shot, clip: ClipSettings, number: int) -> tuple[float, scenes.Camera | None]:
    """The scene's time and the path's camera in a frame. Before frame 0, only a turntable moves."""
    time = (number if clip.orbit else max(number, 0)) / clip.fps
    return max(time, 0) if clip.freeze is None else clip.freeze, shot.path(time) if shot.path else None


def with_warmup(wanted: Iterable[int], warmup: int, earliest: float = -math.inf) -> list[int]:
    """The ascending frame numbers `wanted`, each with the `warmup` frames before it."""
    numbers: list[int] = []
    for number in wanted:
        numbers += range(
            int(max(number - warmup, earliest, *(last + 1 for last in numbers[-1:]))), number + 1
        )
    return numbers


def play(renderer: Renderer, shot: Shot, clip: ClipSettings, numbers: Iterable[int]) -> Iterator[Image]:
    """The image of each frame. A frame's samples depend on its number alone, and a gap is a cut."""
    previous, earlier = None, 0.0
    for number in numbers:
        time, camera = instant(shot, clip, number)
        cut = previous != number - 1 or shot.cuts_between(earlier, time)
        yield renderer.step(time, camera, cut=cut, index=number)
        previous, earlier = number, time


def metered_display(renderer: Renderer, shot: Shot, options: Options) -> Display:
    """Automatic exposure is that of frame 0's samples, so it is the same for every range and denoiser."""
    display = Display(options[DisplaySettings])
    time, camera = instant(shot, options[ClipSettings], 0)
    frame = renderer.trace(time, camera, cut=True, index=0)
    display.adapt(catalog.create("none")(frame))
    return display


def black_hint(picture: Rgba, options: Options) -> str:
    """Advice if the picture is nearly black, else nothing."""
    exposure = "" if options[DisplaySettings].exposure is None else "leave out --exposure, "
    advice = f"The picture is nearly black. Try to {exposure}add --env sky, or use another --camera."
    return advice if nearly_black(picture) else ""


def _is_lit_by_details(scene: scenes.Scene) -> bool:
    """As a model with a camera may be, whose labels or screens keep the sky away."""
    if scene.environment or any(node.light for node in scene.nodes):
        return False
    materials = {mesh.material for node in scene.nodes for mesh in node.meshes}
    glowing = [one for one in materials if any(one.emission)]
    return bool(glowing) and all(one.emission_texture and max(one.emission) <= 1 for one in glowing)


def _name_or_index(text: str | None) -> str | int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else text


def _add_ground(scene: scenes.Scene) -> None:
    low, high = enclosing(cameras.animated_boxes(scene))
    diagonal = math.dist(low, high) or 1
    grey = scenes.Material("ground", base_color=(0.35, 0.35, 0.35), roughness=0.8, specular=0)
    center = (low + high) / 2
    center[1] = low[1] - 1e-4 * diagonal  # clear of a flat underside, and too close for the gap to show
    floor = scenes.shapes.lathe([(GROUND_RADIUS * diagonal, 0), (0, 0)], grey, GROUND_SEGMENTS)
    scene.add(floor, translation=center, name="ground")
