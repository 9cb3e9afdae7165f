"""What is drawn over the picture: notices, the split, legends, the magnifier and the list of keys."""

import itertools
import time

from imgui_bundle import imgui

from tracer.app.viewer import controls, guide_check
from tracer.app.viewer.application import Application
from tracer.app.viewer.drawing import ACCENT, DIM, PANEL_WIDTH, Flags, em, packed, plate, swatch, text
from tracer.app.viewer.inspection import ERROR, GUIDE_CHECK, RESULT
from tracer.app.viewer.magnifier import Magnifier
from tracer.app.viewer.reference import REFERENCE
from tracer.app.viewer.views import RAMP, Coding

SIDE_NAMES = {"none": "raw samples", REFERENCE: "converging reference"}


class Overlays:
    def __init__(self, application: Application) -> None:
        self.application = application
        self._magnifier = Magnifier()

    def draw(self) -> None:
        application, screen = self.application, imgui.get_io().display_size
        session = application.session
        if session.inspection.name != RESULT:
            if application.show_panels:
                with plate("legend", (screen.x - em(0.6), screen.y - em(3.4)), (1, 1)):
                    self._legend()
        elif session.right:
            self._split(session.denoiser.name, session.right.name)
        if application.show_magnifier and not imgui.get_io().want_capture_mouse:
            self._magnifier.draw(session, application.picture)
        if application.show_keys:
            with plate("keys", (screen.x / 2, screen.y / 2), (0.5, 0.5)):
                _keys(columns=2 if screen.y < em(36) and screen.x > em(42) else 1)
        if time.monotonic() < application.notice_until:
            left = em(PANEL_WIDTH + 0.6) if application.show_panels and screen.x > em(2 * PANEL_WIDTH) else 0
            with plate("notice", ((left + screen.x) / 2, em(2.1)), (0.5, 0)):
                text(application.notice, width=min(em(44), screen.x - left - em(3)))

    def _split(self, left: str, right: str) -> None:
        session, io = self.application.session, imgui.get_io()
        x, height = session.divider * io.display_size.x, io.display_size.y
        canvas = imgui.get_background_draw_list()
        canvas.add_line((x, 0), (x, height), packed((1, 1, 1), 0.85), 1.5)
        canvas.add_circle_filled((x, height / 2), em(0.45), packed((1, 1, 1)))
        imgui.set_next_window_pos((x - em(1.1), 0))
        imgui.set_next_window_size((em(2.2), height))
        behind = Flags.no_bring_to_front_on_focus | Flags.no_focus_on_appearing | Flags.no_nav
        imgui.begin("divider", None, Flags.no_decoration | Flags.no_background | Flags.no_move | behind)
        imgui.set_cursor_pos((0, 0))
        imgui.invisible_button("handle", (em(2.2), height - em()))
        if imgui.is_item_hovered() or imgui.is_item_active():
            imgui.set_mouse_cursor(imgui.MouseCursor_.resize_ew)
        if imgui.is_item_active():
            session.divider = min(max(io.mouse_pos.x / io.display_size.x, 0.01), 0.99)
        imgui.end()
        for side, name in enumerate((left, right)):
            with plate(f"side {side}", (x + em(side - 0.5), height - em(3.4)), (1 - side, 1)):
                text(SIDE_NAMES.get(name, name))
                if len(session.reference.scores) == 2 and name != REFERENCE:
                    imgui.same_line()
                    text(f"{session.reference.scores[side]:.1f} dB", DIM)

    def _legend(self) -> None:
        inspection = self.application.session.inspection
        text(inspection.name, ACCENT)
        legend = inspection.legend
        if legend and legend.help:
            text(legend.help, DIM)
        if inspection.name == GUIDE_CHECK:
            for label, color in guide_check.MARKS.items():
                swatch(label, color)
        elif inspection.name == ERROR and not self.application.session.reference.scores:
            text("Waiting for the reference, which needs a pause (Space) and a still camera")
        elif legend and legend.coding == Coding.AMOUNT:
            _ramp(legend.top or 1)
        elif legend:
            text(
                {
                    Coding.RADIANCE: "Exposed and tone-mapped like the result",
                    Coding.FRACTIONS: "0 to 1, with no exposure",
                    Coding.DIRECTION: "X, Y, Z from -1 to 1 as red, green, blue",
                    Coding.MOTION: f"U, V within ±{legend.top or 1:g} pixels as red, green",
                    Coding.IDENTITY: "One colour for each object; black for none",
                }[legend.coding]
            )


def _keys(columns: int) -> None:
    groups = list(controls.HELP.items())
    for column in range(columns):
        imgui.begin_group()
        for heading, keys in groups[column::columns]:
            text(heading, ACCENT)
            for key, meaning in keys.items():
                text(key, DIM)
                imgui.same_line(em(6.5))
                text(meaning)
            imgui.spacing()
        imgui.end_group()
        imgui.same_line(0, em(1.2))


def _ramp(top: float) -> None:
    text("0")
    imgui.same_line()
    corner, part = imgui.get_cursor_screen_pos(), em(3)
    for k, stops in enumerate(itertools.pairwise(RAMP)):
        start, end = map(packed, stops)
        low, high = (corner.x + k * part, corner.y), (corner.x + (k + 1) * part, corner.y + em())
        imgui.get_window_draw_list().add_rect_filled_multi_color(low, high, start, end, end, start)
    imgui.dummy(((len(RAMP) - 1) * part, em()))
    imgui.same_line()
    text(f"{top:g}")
