"""The small pieces that panels and overlays are drawn from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from imgui_bundle import imgui

from tracer.app import console

Flags = imgui.WindowFlags_
ACCENT = (0.98, 0.72, 0.33)
DIM = (0.62, 0.64, 0.68)
PANEL_WIDTH = 20  # font heights


def em(count: float = 1) -> float:
    """A length in font heights, which follows the screen's density."""
    return count * imgui.get_font_size()


def packed(color: Sequence[float], alpha: float = 1) -> int:
    return imgui.get_color_u32(imgui.ImVec4(color[0], color[1], color[2], alpha))


def text(words: object, color: Sequence[float] = (1, 1, 1), width: float = -1) -> None:
    """Text as it is: never a format string. With a `width`, it wraps."""
    imgui.push_style_color(imgui.Col_.text, imgui.ImVec4(color[0], color[1], color[2], 1))
    imgui.push_text_wrap_pos(width)
    imgui.text_unformatted(console.plain(words))
    imgui.pop_text_wrap_pos()
    imgui.pop_style_color()


def tooltip(words: str) -> None:
    """For the item that was drawn last."""
    if imgui.begin_item_tooltip():
        text(words, width=em(22))
        imgui.end_tooltip()


def literal(name: str) -> str:
    """For a label, in which ImGui hides whatever follows two number signs."""
    return console.plain(name.replace("#", "# ") if "##" in name else name)


@contextmanager
def plate(
    name: str, place: tuple[float, float], pivot: tuple[float, float], inputs: bool = False
) -> Iterator[None]:
    """A window that fits its content, with the fraction `pivot` of it at `place`."""
    imgui.set_next_window_pos(place, imgui.Cond_.always, pivot)
    flags = Flags.no_decoration | Flags.always_auto_resize | Flags.no_move | Flags.no_focus_on_appearing
    imgui.begin(name, None, flags | Flags.no_nav | (0 if inputs else Flags.no_inputs))
    try:
        yield
    finally:
        imgui.end()


def swatch(label: str, color: Sequence[float]) -> None:
    corner = imgui.get_cursor_screen_pos()
    low, high = (corner.x, corner.y + em(0.15)), (corner.x + em(0.7), corner.y + em(0.85))
    imgui.get_window_draw_list().add_rect_filled(low, high, packed(color), 2)
    imgui.dummy((em(0.6), em()))
    imgui.same_line()
    text(label)


def rows(name: str, entries: Iterable[Sequence[str]], columns: int = 1, width: float = 0) -> None:
    """A table of dim names, each with up to `columns` values."""
    flags = imgui.TableFlags_.sizing_fixed_fit | imgui.TableFlags_.no_host_extend_x
    if imgui.begin_table(name, 1 + columns, flags):
        for column in range(1 + columns):
            imgui.table_setup_column("", 0, width * bool(column))
        for label, *values in entries:
            imgui.table_next_row()
            imgui.table_next_column()
            text(label, DIM)
            for value in values:
                imgui.table_next_column()
                text(value)
        imgui.end_table()
