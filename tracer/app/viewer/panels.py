"""The settings panel and the time line."""

from pathlib import Path

import numpy as np
from imgui_bundle import imgui

from tracer.app import traits
from tracer.app.options import FIELDS
from tracer.app.viewer import capture, widgets
from tracer.app.viewer.application import Application
from tracer.app.viewer.controls import Controls
from tracer.app.viewer.drawing import PANEL_WIDTH, Flags, em, packed, plate, swatch, text
from tracer.app.viewer.editor import Editor
from tracer.app.viewer.menus import Menus
from tracer.app.viewer.overlays import SIDE_NAMES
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
        self._menus = Menus(application, controls)

    def draw(self) -> None:
        application = self.application
        application.session.renderer.profile = False  # it slows the frame, so only an open plot asks for it
        if application.show_panels:
            self._menus.draw()
            self._settings(picked=self._pick())
            self._time_line()

    def _settings(self, picked: bool) -> None:
        application, session, screen = self.application, self.application.session, imgui.get_io().display_size
        imgui.set_next_window_pos((em(0.6), em(2.1)))
        imgui.set_next_window_size_constraints(
            (em(PANEL_WIDTH), 0), (em(PANEL_WIDTH), max(screen.y - em(5.5), em(4)))
        )
        imgui.begin(
            "settings", None, Flags.no_title_bar | Flags.always_auto_resize | Flags.no_move | Flags.no_nav
        )
        if imgui.collapsing_header("Denoising", imgui.TreeNodeFlags_.default_open):
            self._denoising()
        if imgui.collapsing_header("Tracing"):
            self._edit("spp", "bounces", "specular_bounces", "roulette")
            self._edit("scale", automatic=application.pacer.scale)
            self._edit("target_fps", automatic=application.target_fps)
        if imgui.collapsing_header("Light and display"):
            self._edit("exposure", automatic=session.display.exposure)
            self._edit("tonemap", "light_scale")
            self._environment()
        if picked:
            imgui.set_next_item_open(True)
        if imgui.collapsing_header("Edit"):
            with application.reporting():
                self._current_editor().draw(session.time)
        if imgui.collapsing_header("Time per stage"):
            session.renderer.profile = True
            _plot(list(session.stage_times))
        imgui.end()

    def _denoising(self) -> None:
        application, session = self.application, self.application.session
        names = {name: label for name, (_, label) in application.denoisers.items()}
        note = " (auto)" * ("denoiser" in session.savings)
        changed, chosen = widgets.choose(widgets.row("Denoiser"), session.denoiser_name, names, note)
        if changed:
            application.change(denoiser=chosen)
        for name in ("quality", "stability"):
            imgui.begin_disabled(not any(traits.heeds(one, name) for one in session.denoisers))
            self._edit(name)
            imgui.end_disabled()
        if file := session.options.values.get("weights"):
            changed, chosen = widgets.choose(
                widgets.row("Weights"), file, {file: Path(file).name, None: "shipped"}
            )
            if changed:
                application.change(weights=chosen)
        sides = {"": "nothing"} | names | SIDE_NAMES
        changed, chosen = widgets.choose(widgets.row("Split against"), session.right_name or "", sides)
        if changed:
            application.split(chosen or None)

    def _environment(self) -> None:
        session = self.application.session
        current = session.options.values.get("env")
        names = {
            name: Path(name).name if name else "the scene's" for name in (*session.environments, current)
        }
        names |= {"sky": "sky", "1,1,1": "white", "none": "none"}
        changed, chosen = widgets.choose(widgets.row("Environment"), current, names)
        if changed:
            self.application.change(env=chosen)
        imgui.begin_disabled(session.scene.environment is None)
        self._edit("env_strength", "env_rotation")
        imgui.end_disabled()

    def _edit(self, *names: str, automatic: float | None = None) -> None:
        """`automatic` is what is in use while a setting is None."""
        session = self.application.session
        for name in names:
            value = session.in_use.values.get(name, FIELDS[name].default)
            chosen = value is None or name in session.savings
            changed, value = widgets.edit(name, automatic or 0 if value is None else value, chosen)
            if changed:
                self.application.change(**{name: value})

    def _current_editor(self) -> Editor:
        if self._editor is None or self._editor.scene is not self.application.session.scene:
            self._editor = Editor(self.application.session.scene)
        return self._editor

    def _pick(self) -> bool:
        """Whether a double click has chosen an object to edit."""
        io = imgui.get_io()
        if imgui.is_mouse_double_clicked(0) and not io.want_capture_mouse:
            with self.application.reporting():
                objects = self.application.session.renderer.frame.object_id.to_numpy()
                shares = io.mouse_pos.y / io.display_size.y, io.mouse_pos.x / io.display_size.x
                row, column = (np.clip(shares, 0, 0.9999) * objects.shape).astype(int)
                return self._current_editor().pick(int(objects[row, column]))
        return False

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
                now = animation.looped(session.time)
                changed, time = widgets.slider("##time", now, 0, animation.duration, "%.2f s")
                if changed:
                    session.time, session.playing = min(max(time, 0), animation.duration), False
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
    budgets = {f"{rate} fps": floor - 1e3 / rate * pixels_per_ms for rate in (60, 120)}
    for y in budgets.values():
        canvas.add_line((corner.x, y), (corner.x + width, y), packed((1, 1, 1), 0.8))
    for side, (label, y) in enumerate(budgets.items()):
        room = imgui.calc_text_size(label).x + em(0.6)
        x, y = corner.x + side * (width - room), min(y - em(0.5), floor - em())
        canvas.add_rect_filled((x, y), (x + room, y + em()), packed((0.1, 0.1, 0.12)))
        canvas.add_text((x + em(0.3), y), packed((1, 1, 1)), label)
    imgui.dummy((width, height))
    for k, (name, median) in enumerate(zip(names, np.median(times, axis=0), strict=True)):
        swatch(name, STAGE_COLORS[k % len(STAGE_COLORS)])
        words = f"{median:.2f} ms"
        imgui.same_line(imgui.get_cursor_pos_x() + width - imgui.calc_text_size(words).x)
        text(words)
