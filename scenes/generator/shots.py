"""The camera: a view with something in it, and a move that stays clear of the scene."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scenes.animation import Track
from scenes.camera import Camera
from scenes.checks import Doubles, Floats
from scenes.generator.dice import Dice
from scenes.generator.model import points
from scenes.generator.site import EVENT_FRAMES, FPS, SECONDS, TIMES, Site
from scenes.scene import Scene
from scenes.transforms import look_at, normalized, quaternion_from

ROWS = 216
"""Speeds are in pixels of an image of this height."""

PACES = {"still": 12, "fast": 10, "starts": 8, "stops": 8, "steady": 62}
"""How cameras move, with weights. One more, "driving", rushes along X."""

_SLOW_SHARE = 0.22  # of the cameras that are not fast
_CANDIDATES = 9
_CLEARANCE = 0.25  # metres between the camera and any solid
_OCCLUDERS = 1500  # the largest solids, against which views are judged
_FAR = 60.0  # metres: beyond this a ray counts as sky


@dataclass(frozen=True)
class View:
    eye: Doubles
    axes: Doubles  # (3, 3) rows: right, up and ahead
    distance: float  # metres to what it mostly shows
    clear: float  # metres to the nearest thing in the middle of it
    fov_y: float

    @property
    def pixel(self) -> float:
        """Its angle, in radians."""
        return 2 * math.tan(self.fov_y / 2) / ROWS


def film(site: Site, scene: Scene, paces: Mapping[str, float]) -> tuple[View, list[Track], list[float]]:
    """Adds the camera. Gives its first view, its tracks and the times of its cuts."""
    dice = site.dice
    boxes = site.boxes().astype(np.float32)
    fov_y = math.radians(dice.between(15, 65))
    view = _find_view(site, boxes, fov_y)
    eyes, rotations = _move(dice, view, boxes, paces)
    times = TIMES
    cuts = []
    if dice.chance(0.12):
        frame = dice.count(*EVENT_FRAMES)
        cuts = [(frame - 0.5) / FPS, SECONDS]
        times = np.insert(TIMES, frame, cuts[:1] * 2)
        later_eyes, later_rotations = _move(dice, _find_view(site, boxes, fov_y), boxes, paces)
        eyes = _spliced(eyes, later_eyes, frame)
        rotations = _spliced(rotations, later_rotations, frame)
    node = scene.add(camera=Camera(fov_y=fov_y, name="camera"))
    return view, [Track(node, "translation", times, eyes), Track(node, "rotation", times, rotations)], cuts


def _spliced(before: Doubles, after: Doubles, frame: int) -> Doubles:
    """The keys of a cut to `frame`. The two beside it are repeated, to hold until and from the cut's time."""
    return np.concatenate([before[:frame], before[[frame - 1]], after[[frame]], after[frame:]])


def swing(dice: Dice, speed: float, reach: float) -> Doubles:
    """A smooth loop over `TIMES` within ±`reach`, which starts near 0 at about `speed` a frame."""
    cycles = min(math.ceil(speed * FPS * SECONDS / (math.tau * reach)), 8)
    rate = math.tau * cycles / SECONDS
    amplitude = min(speed * FPS / rate, reach) * dice.pick((-1, 1))
    return amplitude * np.sin(rate * TIMES - min(0.2 * rate, 1))


def _cast(boxes: Floats, origin: Doubles, directions: Doubles) -> tuple[Doubles, NDArray[np.intp]]:
    """For each ray, the distance to the first box and that box's index."""
    inverse = 1 / np.where(directions == 0, 1e-9, directions).astype(np.float32)
    low, high = (boxes - origin.astype(np.float32)).transpose(1, 2, 0)
    enter, leave = np.float32(0), np.float32(_FAR)
    for axis in range(3):
        a, b = low[axis] * inverse[:, axis, None], high[axis] * inverse[:, axis, None]
        enter = np.maximum(enter, np.minimum(a, b))
        leave = np.minimum(leave, np.maximum(a, b))
    distances = np.where(enter <= leave, enter, _FAR)
    return distances.min(axis=1), distances.argmin(axis=1)


def _find_view(site: Site, boxes: Floats, fov_y: float) -> View:
    """The best of a few: one that shows many solids, little sky, and nothing right before the lens."""
    dice = site.dice
    sizes = np.sort(boxes[:, 1] - boxes[:, 0], axis=1)
    occluders = boxes[np.argsort(-sizes[:, 1] * sizes[:, 2], kind="stable")[:_OCCLUDERS]]
    slopes = points(np.linspace(-1.6, 1.6, 9), np.linspace(-0.9, 0.9, 5)[:, None], 0).reshape(-1, 3)
    rays = slopes * math.tan(fov_y / 2) + (0, 0, 1)
    middle = np.abs(slopes).max(axis=1) < 0.5
    scored: list[tuple[float, View]] = []
    while len(scored) < _CANDIDATES:
        low, high = dice.pick(site.viewpoints)
        eye = low + (high - low) * dice.arrays.random(3)
        target = dice.pick(site.sights)
        ahead = normalized(target - eye + dice.arrays.normal(0, 0.15, 3))
        too_close = ((boxes[:, 0] - _CLEARANCE < eye) & (eye < boxes[:, 1] + _CLEARANCE)).all(axis=1)
        if abs(ahead[1]) > 0.75 or too_close.any():
            continue
        axes = (look_at(eye, eye + ahead)[:3, :3] * (1, 1, -1)).T
        depths, hits = _cast(occluders, eye, rays @ axes)
        shares = np.unique(hits, return_counts=True)[1] / len(hits)
        variety = -(shares * np.log(shares)).sum()
        blocked, sky = (depths < 1).mean(), (depths >= _FAR).mean()
        score = min(variety, 2.6) - 4 * blocked - 3 * sky + dice.between(0, 0.6)
        distance = min(float(np.median(depths)), _FAR / 4)
        scored.append((score, View(eye, axes, distance, min(float(depths[middle].min()), distance), fov_y)))
    return max(scored, key=lambda pair: pair[0])[1]


def _room(boxes: Floats, eye: Doubles, heading: Doubles) -> float:
    """Metres that the camera may go along `heading`, and against it."""
    padded = boxes + np.array([[-0.5], [0.5]], np.float32) * _CLEARANCE
    return 0.9 * float(_cast(padded, eye, np.array([heading, -heading]))[0].min())


def _drive(dice: Dice, view: View, boxes: Floats) -> tuple[Doubles, Doubles]:
    """As `_move`, forwards along X at 5 to 35 metres a second, turning a little."""
    right, _, ahead = view.axes
    heading = np.array([math.copysign(1, ahead[0]), 0, 0])
    travel = swing(dice, dice.scale(5, 35) / FPS, _room(boxes, view.eye, heading))
    travel *= np.sign(travel[1] - travel[0])
    forward = ahead + dice.between(0, 2) * heading
    gaze = forward + swing(dice, dice.scale(0.2, 4) * view.pixel, 0.4)[:, None] * right
    return view.eye + travel[:, None] * heading, quaternion_from(look_at(0 * gaze, gaze)[:, :3, :3])


def _move(dice: Dice, view: View, boxes: Floats, paces: Mapping[str, float]) -> tuple[Doubles, Doubles]:
    """The eye and the rotation at each of `TIMES`: a mix of pan, dolly, strafe and orbit."""
    right, up, ahead = view.axes
    pace = dice.weighted(paces)
    if pace == "driving":
        return _drive(dice, view, boxes)
    if pace == "fast":
        speed = dice.scale(7, 25)
    else:
        speed = dice.scale(0.1, 1.5) if dice.chance(_SLOW_SHARE) else dice.scale(1.7, 7)
    style = dice.weighted({"pan": 2, "dolly": 2, "strafe": 2, "orbit": 2, "free": 3})
    turn = dice.between(-0.5, 0.5) if dice.chance(0.75) else dice.angle()
    sideways = math.cos(turn) * right + math.sin(turn) * up
    slanted = normalized(sideways + dice.between(-2, 2) * ahead)
    heading = {"dolly": ahead, "free": slanted}.get(style, sideways)
    room = min(_room(boxes, view.eye, heading), 0.4 * view.distance)
    # Moving ahead, or around the subject, shifts the image less than moving across it does.
    metres = speed * view.pixel * view.distance * {"dolly": 2.2, "orbit": 2.5, "free": 0.8}.get(style, 1)
    travel = swing(dice, metres, room)[:, None] * heading * (style != "pan")
    pan_share = {"pan": 1, "free": 0.7}.get(style, 0.7 if pace == "fast" else 0)
    pan = swing(dice, speed * view.pixel, ROWS * view.pixel * 0.7)[:, None] * sideways * pan_share
    gaze = (ahead + pan) * view.distance - travel * (style == "orbit")
    roll = swing(dice, speed / ROWS, 0.3)[:, None] * right * dice.chance(0.1)
    rotations = quaternion_from(look_at(0 * gaze, gaze, np.add((0, 1, 0), roll))[:, :3, :3])
    shown = _paced(pace, dice.count(*EVENT_FRAMES))
    return (view.eye + travel)[shown], rotations[shown]


def _paced(pace: str, event: int) -> NDArray[np.intp]:
    """Which frame of a steady move each frame shows, if the camera starts or stops at frame `event`."""
    shown = frames = np.arange(len(TIMES))
    if pace == "still":
        shown = np.full_like(frames, event)
    elif pace == "stops":  # it sets off again later, to close the loop
        shown = np.maximum(np.minimum(frames, event), 2 * frames - frames[-1])
    elif pace == "starts":  # for a second, and it returns in the loop's last second
        shown = np.minimum((frames - event).clip(0, FPS), frames[::-1])
    return shown
