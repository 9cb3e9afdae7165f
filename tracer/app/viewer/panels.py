"""The menu bar, the settings panel and the time line."""

from dataclasses import fields

import numpy as np
from imgui_bundle import imgui

import scenes
from denoise import catalog
from tracer.app.options import FIELDS
from tracer.app.settings import DenoiserChoice
from tracer.app.viewer import capture, widgets
from tracer.app.viewer.application import Application
from tracer.app.viewer.controls import Controls
from tracer.app.viewer.editor import MOST_LISTED, Editor
from tracer.app.viewer.overlays import SIDE_NAMES, Flags, em, packed, plate, swatch, text
from tracer.app.viewer.session import PLOTTED_FRAMES

STAGE_COLORS = (
    (0.35, 0.6, 0.9),
    (0.98, 0.72, 0.33),
    (0.45, 0.8, 0.55),
    (0.8, 0.5, 0.85),
    (0.9, 0.45, 0.4),
    (0.5, 0.8, 0.85),
)
RECORDING = (1.0, 0.35, 0.3, 1.0)


class Panels:
    def __init__(self, application: Application, controls: Controls) -> None:
        self.application, self.controls = application, controls
        self._editor: Editor | None = None
        self._path = ""

    def draw(self) -> None:
        application = self.application
        application.session.renderer.profile = False  # it slows the frame, so only an open plot asks for it
        if application.show_panels:
            with application.reporting():
                self._pick()
            self._menu_bar()
            self._settings()
            self._time_line()

    def _menu_bar(self) -> None:
        application, session = self.application, self.application.session
        if not imgui.begin_main_menu_bar():
            return
        for title, menu in (
            ("Scene", self._scene_menu),
            ("Camera", self._camera_menu),
            ("Denoiser", self._denoiser_menu),
            ("View", self._view_menu),
        ):
            if imgui.begin_menu(title):
                menu()
                imgui.end_menu()
        application.show_keys = imgui.menu_item("Keys (F1)", "", False)[0] != application.show_keys
        width, height = session.renderer.size
        fps = 1 / (application.frame_seconds or 1)
        rate = f"{fps:.1f}" if fps < 10 else f"{fps:.0f}"
        status = f"{width} x {height}     {1e3 * application.render_seconds:.1f} ms     {rate} fps"
        if session.score:
            status = "{:.1f} dB against {} frames of reference     ".format(*session.score) + status
        right = imgui.get_io().display_size.x - imgui.calc_text_size(status).x - em(0.8)
        imgui.set_cursor_pos_x(max(right, imgui.get_cursor_pos_x()))
        text(status)
        imgui.end_main_menu_bar()

    def _scene_menu(self) -> None:
        application = self.application
        imgui.set_next_item_width(em(22))
        hint = "Type a file's path, or drop the file on the window"
        entered, self._path = imgui.input_text_with_hint(
            "##path", hint, self._path, imgui.InputTextFlags_.enter_returns_true
        )
        if entered and self._path.strip():
            application.open(self._path.strip().strip('"'))
            imgui.close_current_popup()
        imgui.separator()
        for name in scenes.BUILTIN:
            if imgui.menu_item(name, "", name == application.session.shot.source)[0]:
                application.open(name)
        imgui.separator()
        if imgui.menu_item("Save the picture", "F12", False)[0]:
            application.save_picture()
        if imgui.menu_item("Quit", "Ctrl + Q", False)[0]:
            application.window.close()

    def _camera_menu(self) -> None:
        names = [
            node.name or f"camera {k}"
            for k, node in enumerate(self.application.session.scene.cameras[:MOST_LISTED])
        ]
        for index, name in enumerate(names or ["automatic"]):
            if imgui.menu_item(f"{widgets.literal(name)}##{index}", "", False)[0]:
                self.controls.choose_camera(index)
        imgui.separator()
        if imgui.menu_item("Frame the scene", "F", False)[0]:
            self.controls.frame_scene()

    def _denoiser_menu(self) -> None:
        for digit, (name, description) in enumerate(catalog.NAMES.items(), 1):
            if imgui.menu_item(name, str(digit), name == self.application.session.denoiser.name)[0]:
                self.application.change(denoiser=name)
            imgui.set_item_tooltip(description)

    def _view_menu(self) -> None:
        application, session = self.application, self.application.session
        application.show_magnifier = imgui.menu_item("Magnifier", "Z", application.show_magnifier)[1]
        for heading, names in session.view_names().items():
            if names:
                imgui.separator_text(heading)
            for place, name in enumerate(names):
                if imgui.menu_item(
                    f"{widgets.literal(name)}##{heading}{place}", "", name == session.inspection.name
                )[0]:
                    session.inspection.name = name

    def _settings(self) -> None:
        application, session, screen = self.application, self.application.session, imgui.get_io().display_size
        imgui.set_next_window_pos((em(0.6), em(2.1)))
        imgui.set_next_window_size_constraints((em(19), 0), (em(19), max(screen.y - em(5.5), em(4))))
        imgui.begin(
            "settings", None, Flags.no_title_bar | Flags.always_auto_resize | Flags.no_move | Flags.no_nav
        )
        imgui.push_item_width(em(9.5))
        if imgui.collapsing_header("Denoising", imgui.TreeNodeFlags_.default_open):
            self._denoising()
        if imgui.collapsing_header("Tracing"):
            self._edit("spp", "bounces", "specular_bounces", "roulette")
            self._edit("scale", automatic=application.pacer.scale)
            self._edit("target_fps", automatic=application.default_fps)
        if imgui.collapsing_header("Light and display"):
            self._edit("exposure", "tonemap", "light_scale", automatic=session.display.exposure)
            current = session.options.values.get("env", "the scene's")
            changed, chosen = widgets.choose(
                "Environment", current, {"sky": "sky", "1,1,1": "white", "none": "none"}
            )
            if changed:
                application.change(env=chosen)
            self._edit("env_strength", "env_rotation")
        if imgui.collapsing_header("Edit"):
            with application.reporting():
                self._current_editor().draw()
        if imgui.collapsing_header("Time per stage"):
            session.renderer.profile = True
            _plot(list(session.stage_times))
        imgui.pop_item_width()
        imgui.end()

    def _denoising(self) -> None:
        application, session = self.application, self.application.session
        current = session.options[DenoiserChoice].denoiser
        names = {name: name for name in catalog.NAMES} | {
            spec: spec.rpartition(":")[2] for spec in application.own_denoisers
        }
        changed, chosen = widgets.choose("Denoiser", current, names)
        if changed:
            application.change(denoiser=chosen)
        self._edit(*(declared.name for declared in fields(catalog.DenoiserSettings)))
        sides = {"": "nothing", **names, **SIDE_NAMES}
        changed, chosen = widgets.choose("Split against", session.right.name if session.right else "", sides)
        if changed:
            application.split(chosen)

    def _edit(self, *names: str, automatic: float | None = None) -> None:
        for name in names:
            changed, value = widgets.edit(
                name, self.application.session.options.values.get(name, FIELDS[name].default), automatic
            )
            if changed:
                self.application.change(**{name: value})

    def _current_editor(self) -> Editor:
        if self._editor is None or self._editor.scene is not self.application.session.scene:
            self._editor = Editor(self.application.session.scene)
        return self._editor

    def _pick(self) -> None:
        io = imgui.get_io()
        if imgui.is_mouse_double_clicked(0) and not io.want_capture_mouse:
            objects = self.application.session.renderer.frame.object_id.to_numpy()
            place = np.array([io.mouse_pos.y / io.display_size.y, io.mouse_pos.x / io.display_size.x]).clip(
                0, 0.9999
            )
            self._current_editor().pick(int(objects[tuple((place * objects.shape).astype(int))]))

    def _time_line(self) -> None:
        application, session, screen = self.application, self.application.session, imgui.get_io().display_size
        with plate("time", (screen.x / 2, screen.y - em(0.5)), (0.5, 1), inputs=True):
            imgui.begin_disabled(application.capture is not None)
            if imgui.button("Pause" if session.playing else "Play", (em(3.6), 0)):
                self.controls.toggle_pause()
            for frames, direction in ((-1, imgui.Dir.left), (1, imgui.Dir.right)):
                imgui.same_line()
                if imgui.arrow_button(f"step {frames}", direction):
                    self.controls.step(frames)
            if (animation := session.scene.animation) and animation.duration:
                imgui.same_line()
                imgui.set_next_item_width(min(em(22), screen.x / 3))
                changed, time = imgui.slider_float(
                    "##time",
                    animation.looped(session.time),
                    0,
                    animation.duration,
                    "%.2f s",
                    imgui.SliderFlags_.always_clamp,
                )
                if changed:
                    session.time, session.playing = time, False
            imgui.end_disabled()
            imgui.same_line()
            running = application.capture
            imgui.push_style_color(imgui.Col_.text, RECORDING if running else (1.0, 1.0, 1.0, 1.0))
            if imgui.button(
                f"Stop {running.frames / capture.FPS:.0f} s###record" if running else "Record###record",
                (em(5), 0),
            ):
                application.toggle_recording()
            imgui.pop_style_color()


def _plot(frames: list[dict[str, float]]) -> None:
    """A stacked bar for each recent frame, against the budgets of 60 and 120 frames a second."""
    names = list(dict.fromkeys(name for frame in frames for name in frame))
    if not names:
        return
    times = np.array([[frame.get(name, 0.0) for name in names] for frame in frames])
    corner, width, height = imgui.get_cursor_screen_pos(), imgui.get_content_region_avail().x, em(7)
    pixels_per_ms = height / max(20.0, 1.2 * float(np.median(times.sum(axis=1))))
    floor, bar, canvas = corner.y + height, width / PLOTTED_FRAMES, imgui.get_window_draw_list()
    canvas.add_rect_filled(corner, (corner.x + width, floor), packed((1, 1, 1), 0.05))
    edges = floor - np.minimum(np.pad(times, ((0, 0), (1, 0))).cumsum(axis=1) * pixels_per_ms, height)
    for k in range(len(names)):
        color = packed(STAGE_COLORS[k % len(STAGE_COLORS)], 0.8)
        for place, (bottom, top) in enumerate(edges[:, k : k + 2].tolist()):
            canvas.add_rect_filled(
                (corner.x + place * bar, top), (corner.x + (place + 1) * bar, bottom), color
            )
    for rate, x in ((60, corner.x + em(0.3)), (120, corner.x + width - em(3.4))):
        y = floor - 1e3 / rate * pixels_per_ms
        canvas.add_line((corner.x, y), (corner.x + width, y), packed((1, 1, 1), 0.8))
        canvas.add_text((x, y - em()), packed((1, 1, 1)), f"{rate} fps")
    imgui.dummy((width, height))
    for k, (name, median) in enumerate(zip(names, np.median(times, axis=0), strict=True)):
        swatch(name, STAGE_COLORS[k % len(STAGE_COLORS)])
        imgui.same_line(em(12))
        text(f"{median:.2f} ms")
