"""The menu bar, and the state of the frame at its right end."""

from pathlib import Path

from imgui_bundle import imgui

import scenes
from denoise import catalog
from scenes.generator import PREFIX
from scenes.loading import RADIANCE_SUFFIXES, READERS
from tracer.app import files
from tracer.app.viewer.application import Application
from tracer.app.viewer.controls import Controls
from tracer.app.viewer.drawing import ACCENT, DIM, em, literal, text, tooltip

MOST_ENTRIES = 20
_SAVED = {"denoiser": "{}", "spp": "{:g} spp", "bounces": "{} bounces"}


class Menus:
    def __init__(self, application: Application, controls: Controls) -> None:
        self.application, self.controls = application, controls
        self._path = ""
        self._nearby: list[Path] = []

    def draw(self) -> None:
        if not imgui.begin_main_menu_bar():
            return
        for title, menu in (
            ("Scene", self._scene),
            ("Camera", self._camera),
            ("Denoiser", self._denoiser),
            ("View", self._view),
        ):
            if imgui.begin_menu(title):
                menu()
                imgui.end_menu()
        self.application.show_keys ^= _entry("Keys (F1)")
        self._status()
        imgui.end_main_menu_bar()

    def _status(self) -> None:
        """From right to left, for as long as there is room."""
        application, session = self.application, self.application.session
        fps, saved = 1 / (application.frame_seconds or 1), session.savings.items()
        parts = [
            (f"{fps:.1f} fps" if fps < 20 else f"{fps:.0f} fps", (1, 1, 1), "Frames shown each second."),
            (f"{1e3 * application.render_seconds:.1f} ms", DIM, "From the scene's update to the picture."),
            ("{} x {}".format(*session.renderer.size), DIM, "The rendered size."),
        ] * bool(application.frame_seconds)
        if saved:
            named = ", ".join(_SAVED[name].format(value) for name, value in saved)
            about = (
                f"In place of the defaults, to reach {application.target_fps:.0f} fps. What you set is kept."
            )
            parts.append((f"{named} for speed", ACCENT, about))
        if application.ahead.next:
            about = "Compiled while you are idle, so that a switch is instant. Only the first time is slow."
            parts.append((f"preparing {application.ahead.next}", DIM, about))
        if session.reference.scores:
            score = f"{session.reference.scores[0]:.1f} dB against {session.reference.frames} frames"
            parts.append(
                (score, (1, 1, 1), "PSNR against the reference, whose own noise lowers it at first.")
            )
        start, end = imgui.get_cursor_pos_x(), imgui.get_io().display_size.x + em(0.5)
        for words, color, about in parts:
            end -= imgui.calc_text_size(words).x + em(1.3)
            if end >= start:
                imgui.set_cursor_pos_x(end)
                text(words, color)
                tooltip(about)

    def _scene(self) -> None:
        application, source = self.application, self.application.session.shot.source
        if imgui.is_window_appearing():
            self._nearby = _openable(Path(source).parent)
        imgui.set_next_item_width(em(22))
        hint = "Type a file's path, or drop the file on the window"
        entered, self._path = imgui.input_text_with_hint(
            "##path", hint, self._path, imgui.InputTextFlags_.enter_returns_true
        )
        if entered and self._path.strip():
            application.open(str(files.path_of(self._path.strip().strip("\"'"))))
            imgui.close_current_popup()
        for heading, names in (
            ("Built in", [*scenes.BUILTIN, _next_generated(source)]),
            ("In this folder", [*map(str, self._nearby)]),
        ):
            if names:
                imgui.separator_text(heading)
            for name in names:
                if _entry(Path(name).name, checked=Path(name) == Path(source)):
                    application.open(name)
        imgui.separator()
        if _entry("Save the picture", "F12"):
            application.save_picture()
        if _entry("Quit", "Ctrl + Q"):
            application.window.close()

    def _camera(self) -> None:
        cameras = self.application.session.scene.cameras[:MOST_ENTRIES]
        names = [node.name or f"camera {k}" for k, node in enumerate(cameras)]
        for index, name in enumerate(names or ["automatic"]):
            if _entry(name, place=index):
                self.controls.choose_camera(index)
        imgui.separator()
        if _entry("Next camera", "C"):
            self.controls.next_camera()
        if _entry("Frame the scene", "F"):
            self.controls.frame_scene()

    def _denoiser(self) -> None:
        application = self.application
        for name, (key, label) in application.denoisers.items():
            if _entry(label, key, name == application.session.denoiser_name, name):
                application.change(denoiser=name)
            tooltip(catalog.NAMES.get(name, "Your own. Choosing it reads its file again."))

    def _view(self) -> None:
        application, session = self.application, self.application.session
        application.show_magnifier ^= _entry("Magnifier", "Z", application.show_magnifier)
        if _entry("Split", "X", session.right is not None):
            self.controls.toggle_split()
        for heading, names in session.view_names().items():
            if names:
                imgui.separator_text(heading)
            for name in names:
                if _entry(name, checked=name == session.inspection.name, place=heading):
                    session.inspection.name = name


def _entry(label: str, key: str = "", checked: bool = False, place: object = "") -> bool:
    """Whether it was chosen. `place` tells entries of the same label apart."""
    return imgui.menu_item(f"{literal(label)}##{literal(str(place))}", key, checked)[0]


def _next_generated(source: str) -> str:
    """The generated scene after this one, so that choosing the entry again shows another."""
    seed = source.removeprefix(PREFIX)
    return f"{PREFIX}{int(seed) + 1 if seed.isdecimal() else 0}"


def _openable(folder: Path) -> list[Path]:
    """Scenes first, since a folder of recorded frames may hold any number of EXR files."""
    found = sorted(folder.glob("[!.]*"))
    kinds = READERS, RADIANCE_SUFFIXES
    return [path for kind in kinds for path in found if path.suffix.lower() in kind][:MOST_ENTRIES]
