"""Keys and mouse."""

import time
from collections.abc import Callable

import numpy as np
from imgui_bundle import imgui

from denoise import catalog
from scenes.framing import frame
from tracer.app import cameras
from tracer.app.viewer import capture, navigation
from tracer.app.viewer.application import Application
from tracer.app.viewer.inspection import GUIDE_CHECK, RESULT
from tracer.app.viewer.session import Session

HELP = {
    "Move": {
        "Left drag": "Orbit",
        "Middle drag": "Pan; or Shift + left drag",
        "Right drag": "Look around",
        "Wheel": "Zoom",
        "W A S D, Q E": "Fly; down and up. Shift is faster",
        "F": "Frame the whole scene",
        "C": "The scene's next camera",
    },
    "Compare": {
        f"1 to {len(catalog.NAMES)}": "Choose the denoiser",
        "0": "Your own denoiser, read again from its file",
        "X": "Split against the raw samples",
        "V, Shift + V": "Next and previous view",
        "G": "Guide check",
        "Z": "Magnifier, pixel values and kernel",
        "Double click": "Pick an object to edit",
    },
    "Play and save": {
        "Space": "Pause",
        "Left, Right": "Step one frame",
        "R": "Record a video and its camera path",
        "F12": "Save the picture",
    },
    "Window": {"F1": "Show or hide this list", "F2": "Show or hide the panels", "Ctrl + Q": "Quit"},
}

Key = imgui.Key
FLIGHT = {
    Key.w: (0, 0, -1),
    Key.s: (0, 0, 1),
    Key.a: (-1, 0, 0),
    Key.d: (1, 0, 0),
    Key.q: (0, -1, 0),
    Key.e: (0, 1, 0),
}
FLIGHT_SPEED, HASTE = 0.5, 4  # typical view depths a second; and the factor for Shift


class Controls:
    def __init__(self, application: Application) -> None:
        self.application = application
        self._measured: Session | None = None  # the one that the two distances belong to
        self._reach = self._pivot = 1.0
        self._camera = 0
        self._modifiers = False, False  # Ctrl and Shift, in the frame before

    def update(self, seconds: float) -> None:
        application, io = self.application, imgui.get_io()
        while application.window.dropped:
            application.drop(application.window.dropped.pop(0))
        if self._measured is not application.session:
            self._measured, self._camera = application.session, 0
            self._measure()
        if not io.want_text_input:
            self._keys()
            self._fly(seconds)
        if not io.want_capture_mouse:
            self._mouse()
        if imgui.is_any_mouse_down() or io.mouse_wheel or io.input_queue_characters.size():
            application.last_input = time.monotonic()

    def frame_scene(self) -> None:
        session = self.application.session
        width, height = session.renderer.size
        boxes = cameras.animated_boxes(session.scene)
        session.look_through(frame(boxes, width / height))
        if len(boxes):
            eye = session.camera.world_from_camera[:3, 3]
            self._reach = self._pivot = float(
                np.linalg.norm(eye - session.scene.bounds(session.scene.pose(session.time)).mean(axis=0))
            )

    def choose_camera(self, index: int) -> None:
        self._camera = index % max(len(self.application.session.scene.cameras), 1)
        self.application.session.look_through(self._camera)

    def next_camera(self) -> None:
        """After a flight, first back to the one that it started from."""
        self.choose_camera(self._camera + (self.application.session.flown is None))

    def toggle_split(self) -> None:
        self.application.split(None if self.application.session.right else "none")

    def toggle_pause(self) -> None:
        if not self.application.capture:
            self.application.session.playing ^= True

    def step(self, frames: int) -> None:
        if not self.application.capture:
            session = self.application.session
            session.playing, session.time = (
                False,
                max(0, round(session.time * capture.FPS) + frames) / capture.FPS,
            )

    def _keys(self) -> None:
        application, session, io = self.application, self.application.session, imgui.get_io()
        inspection = session.inspection
        # In a slow frame, a key's press and its modifier's release arrive together.
        control, shift = io.key_ctrl or self._modifiers[0], io.key_shift or self._modifiers[1]
        self._modifiers = io.key_ctrl, io.key_shift
        actions: dict[imgui.Key, Callable[[], object]] = {
            Key.f: self.frame_scene,
            Key.c: self.next_camera,
            Key.x: self.toggle_split,
            Key.v: lambda: self._next_view(-1 if shift else 1),
            Key.g: lambda: setattr(
                inspection, "name", RESULT if inspection.name == GUIDE_CHECK else GUIDE_CHECK
            ),
            Key.z: lambda: self._toggle("show_magnifier"),
            Key.space: self.toggle_pause,
            Key.r: application.toggle_recording,
            Key.f1: lambda: self._toggle("show_keys"),
            Key.f2: lambda: self._toggle("show_panels"),
            Key.f12: application.save_picture,
            Key.escape: lambda: setattr(application, "show_keys", False),
        }
        for key, action in actions.items():
            if imgui.is_key_pressed(key, repeat=False):
                action()
        for name, (digit, _) in application.denoisers.items():
            if any(
                imgui.is_key_pressed(getattr(Key, f"{row}{digit}"), repeat=False) for row in ("_", "keypad")
            ):
                application.change(denoiser=name)
        if frames := imgui.is_key_pressed(Key.right_arrow) - imgui.is_key_pressed(Key.left_arrow):
            self.step(frames)
        if control and imgui.is_key_pressed(Key.q):
            application.window.close()

    def _toggle(self, name: str) -> None:
        setattr(self.application, name, not getattr(self.application, name))

    def _next_view(self, step: int) -> None:
        session = self.application.session
        names = [name for group in session.view_names().values() for name in group]
        place = names.index(session.inspection.name) if session.inspection.name in names else 0
        session.inspection.name = names[(place + step) % len(names)]

    def _fly(self, seconds: float) -> None:
        io, session = imgui.get_io(), self.application.session
        held = [direction for key, direction in FLIGHT.items() if imgui.is_key_down(key)]
        if held and not io.key_ctrl:
            speed = FLIGHT_SPEED * self._reach * (HASTE if io.key_shift else 1)
            session.flown = navigation.fly(session.camera, np.sum(held, axis=0) * speed * seconds)
            self.application.last_input = time.monotonic()

    def _mouse(self) -> None:
        io, session = imgui.get_io(), self.application.session
        left, right, middle = (imgui.is_mouse_down(button) for button in range(3))
        clicked = any(imgui.is_mouse_clicked(button) for button in range(3))
        if session.flown is None and (clicked or io.mouse_wheel):
            self._measure()
        drag = io.mouse_delta.x / io.display_size.y, io.mouse_delta.y / io.display_size.y
        if any(drag) and not clicked:
            if middle or (left and io.key_shift):
                session.flown = navigation.pan(session.camera, self._pivot, *drag)
            elif left:
                session.flown = navigation.orbit(session.camera, self._pivot, *drag)
            elif right:
                session.flown = navigation.orbit(session.camera, 0, drag[0] / 2, drag[1] / 2)
        if io.mouse_wheel:
            session.flown, self._pivot = navigation.zoom(session.camera, self._pivot, io.mouse_wheel)

    def _measure(self) -> None:
        """Speed and the orbit's centre follow what is in view, which a huge floor or sky dome cannot skew."""
        depth = self.application.session.renderer.frame.depth.to_numpy()
        if (depth > 0).any():
            self._reach = self._pivot = float(np.median(depth[depth > 0]))
