"""What is drawn over the picture: notices, the split, legends, the magnifier and the list of keys."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from imgui_bundle import imgui

from tracer.app import console
from tracer.app.encoding import Rgba
from tracer.app.viewer import controls, guide_check
from tracer.app.viewer.application import Application
from tracer.app.viewer.inspection import GUIDE_CHECK, RESULT
from tracer.app.viewer.session import REFERENCE
from tracer.app.viewer.views import RAMP, Coding, Probe
from tracer.app.viewer.window import ACCENT

Flags = imgui.WindowFlags_
MAGNIFIED = 19  # pixels along a side
PROBED = ("albedo", "normal", "roughness", "depth", "motion", "object_id", "samples")
SIDE_NAMES = {"none": "raw samples", REFERENCE: "converging reference"}


def em(count: float = 1) -> float:
    """A length in font heights, which follows the screen's density."""
    return count * imgui.get_font_size()


def packed(color: Sequence[float], alpha: float = 1) -> int:
    return imgui.color_convert_float4_to_u32(imgui.ImVec4(color[0], color[1], color[2], alpha))


def text(words: object, dim: bool = False) -> None:
    """Text as it is: never a format string."""
    if dim:
        imgui.push_style_color(imgui.Col_.text, imgui.get_style_color_vec4(imgui.Col_.text_disabled))
    imgui.text_unformatted(console.plain(words))
    if dim:
        imgui.pop_style_color()


@contextmanager
def plate(
    name: str, place: tuple[float, float], pivot: tuple[float, float], inputs: bool = False
) -> Iterator[None]:
    """A window that fits its content, with the fraction `pivot` of it at `place`."""
    imgui.set_next_window_pos(place, imgui.Cond_.always, pivot)
    flags = Flags.no_decoration | Flags.always_auto_resize | Flags.no_move | Flags.no_focus_on_appearing
    imgui.begin(name, None, flags | Flags.no_nav | (0 if inputs else Flags.no_inputs))
    yield
    imgui.end()


def swatch(label: str, color: Sequence[float]) -> None:
    corner = imgui.get_cursor_screen_pos()
    low, high = (corner.x, corner.y + em(0.15)), (corner.x + em(0.7), corner.y + em(0.85))
    imgui.get_window_draw_list().add_rect_filled(low, high, packed(color), 2)
    imgui.dummy((em(0.6), em()))
    imgui.same_line()
    text(label)


class Overlays:
    def __init__(self, application: Application) -> None:
        self.application = application
        self._probe = Probe()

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
            self._magnifier()
        if application.show_keys:
            with plate("keys", (screen.x / 2, screen.y / 2), (0.5, 0.5)):
                rows("keys", controls.HELP.items())
        if time.monotonic() < application.notice_until:
            with plate("notice", (screen.x / 2, em(2.6)), (0.5, 0)):
                imgui.push_text_wrap_pos(min(em(44), 0.8 * screen.x))
                text(application.notice)
                imgui.pop_text_wrap_pos()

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
        for side, name in ((1, left), (0, right)):
            with plate(f"side {side}", (x + em(0.5 - side), height - em(3.4)), (side, 1)):
                text(SIDE_NAMES.get(name, name))

    def _legend(self) -> None:
        inspection = self.application.session.inspection
        imgui.text_colored((*ACCENT, 1), "View")
        imgui.same_line()
        text(inspection.name)
        legend = inspection.legend
        if legend and legend.help:
            text(legend.help, dim=True)
        if inspection.name == GUIDE_CHECK:
            for label, color in guide_check.MARKS.items():
                swatch(label, color)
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

    def _magnifier(self) -> None:
        session, picture, io = self.application.session, self.application.picture, imgui.get_io()
        across, down = io.mouse_pos.x / io.display_size.x, io.mouse_pos.y / io.display_size.y
        frame, image = session.renderer.frame, session.image
        if image is None or not (0 <= across < 1 and 0 <= down < 1):
            return
        column, row = int(across * image.size[0]), int(down * image.size[1])
        pivot = int(across > 0.6), int(down > 0.5)
        place = io.mouse_pos.x + em(1.5 - 3 * pivot[0]), io.mouse_pos.y + em(1.5 - 3 * pivot[1])
        with plate("magnifier", place, pivot):
            _enlarged(picture, column, row)
            imgui.same_line()
            if session.right_image and across >= session.divider:
                image = session.right_image
            values = {"pixel": np.array([column, row]), "radiance": self._probe.color(image, column, row)}
            pixel, viewed = self._probe.frame(frame, column, row), session.inspection.name
            values |= {name: pixel[name].to_numpy() for name in (*PROBED, viewed) if name in pixel.channels}
            if viewed not in frame.channels and (intermediate := session.intermediate()):
                values[viewed] = self._probe.color(
                    intermediate,
                    column * intermediate.size[0] // image.size[0],
                    row * intermediate.size[1] // image.size[1],
                )
            rows(
                "values",
                [(name, "  ".join(f"{v:.4g}" for v in value.ravel())) for name, value in values.items()],
                em(13),
            )


def rows(name: str, pairs: Iterable[tuple[str, str]], width: float = 0) -> None:
    """Two columns: dim names, and values."""
    if imgui.begin_table(name, 2, imgui.TableFlags_.sizing_fixed_fit | imgui.TableFlags_.no_host_extend_x):
        imgui.table_setup_column("")
        imgui.table_setup_column("", 0, width)
        for label, value in pairs:
            imgui.table_next_column()
            text(label, dim=True)
            imgui.table_next_column()
            text(value)
        imgui.end_table()


def _enlarged(picture: Rgba, column: int, row: int) -> None:
    corner, side, canvas = imgui.get_cursor_screen_pos(), round(em(0.65)), imgui.get_window_draw_list()
    top, left = row - MAGNIFIED // 2, column - MAGNIFIED // 2

    def cell(y: int, x: int) -> tuple[tuple[float, float], tuple[float, float]]:
        low = corner.x + (x - left) * side, corner.y + (y - top) * side
        return low, (low[0] + side, low[1] + side)

    words = picture.view(np.uint32)[..., 0]  # ImGui packs colours as the display does
    for y in range(max(top, 0), min(top + MAGNIFIED, words.shape[0])):
        for x in range(max(left, 0), min(left + MAGNIFIED, words.shape[1])):
            canvas.add_rect_filled(*cell(y, x), int(words[y, x]))
    canvas.add_rect(*cell(row, column), packed(ACCENT))
    imgui.dummy((MAGNIFIED * side, MAGNIFIED * side))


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
