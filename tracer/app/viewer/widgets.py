"""The rows of the settings panel: a label, and a widget for any declared setting."""

import math
from typing import Any

from imgui_bundle import imgui

from denoise.settings import Description
from tracer.app.options import FIELDS, kind
from tracer.app.viewer.drawing import ACCENT, em, literal, packed, text, tooltip

LABEL_WIDTH = 8.2  # font heights

# Where the declared limits are wider than is of use live. Ctrl + click on a slider still types any value.
_CHOICES = {"spp": (0.5, 1.0, 2.0, 4.0, 8.0)}
_SPANS = {
    "bounces": (1, 12),
    "specular_bounces": (0, 16),
    "exposure": (-16, 16),
    "light_scale": (0.01, 100),
    "env_strength": (0.01, 100),
    "env_rotation": (-180, 180),
    "target_fps": (5, 240),
}
_LOGARITHMIC = {"light_scale", "env_strength", "target_fps"}
_FORMS = {"exposure": "%+.1f stops", "env_rotation": "%.0f°", "target_fps": "%.0f"}
_LABELS = {
    "spp": "Samples",
    "env_strength": "Strength",
    "env_rotation": "Rotation",
    "scale": "Render scale",
    "tonemap": "Tone map",
}


def row(label: str) -> str:
    """Draws `label`, and returns the name for the widget that fills the rest of the line."""
    imgui.align_text_to_frame_padding()
    text(label, (0.82, 0.83, 0.86))
    imgui.same_line(em(LABEL_WIDTH + 0.7))
    imgui.set_next_item_width(-1)
    return f"##{label}"


def edit(name: str, value: Any, automatic: bool = False) -> tuple[bool, Any]:
    """Whether the user changed a setting, and its value; None asks for the default.

    With `automatic`, the value is one that the viewer chose.
    """
    declared = FIELDS[name]
    about: Description = declared.metadata["setting"]
    label, note = row(_LABELS.get(name, name.replace("_", " ").capitalize())), " (auto)" * automatic
    if choices := _CHOICES.get(name, about.choices):
        names = {one: f"{one:g}" if isinstance(one, float) else one for one in choices}
        changed, value = choose(label, value, names, note)
    elif kind(declared) is bool:
        changed, value = imgui.checkbox(label, value)
    else:
        form = "%d" if kind(declared) is int else _FORMS.get(name, "%.2f")
        low, high = _SPANS.get(name, about.limits or (0, 1))
        changed, value = slider(label, value, low, high, form + note, name in _LOGARITHMIC)
    reset = imgui.is_item_clicked(imgui.MouseButton_.right)
    tooltip(f"{about.help} Right-click for the default.")
    return (True, None) if reset else (changed, value)


def slider(
    label: str, value: float, low: float, high: float, form: str = "%.2f", logarithmic: bool = False
) -> tuple[bool, Any]:
    """A bar that is filled up to `value`, since a knob would cover the number. "%d" makes it whole."""
    spread = math.log if logarithmic else float
    share = (spread(min(max(value, low), high)) - spread(low)) / (spread(high) - spread(low))
    corner, rounding = imgui.get_cursor_screen_pos(), imgui.get_style().frame_rounding
    end = corner.x + share * imgui.calc_item_width(), corner.y + imgui.get_frame_height()
    imgui.get_window_draw_list().add_rect_filled(corner, end, packed(ACCENT, 0.28), rounding)
    if form.startswith("%d"):
        return imgui.slider_int(label, int(value), int(low), int(high), form)
    flags = imgui.SliderFlags_.no_round_to_format | (imgui.SliderFlags_.logarithmic if logarithmic else 0)
    return imgui.slider_float(label, value, low, high, form, flags)


def choose(label: str, current: Any, names: dict[Any, str], note: str = "") -> tuple[bool, Any]:
    """A drop-down list of the keys of `names`. `note` follows the current one."""
    changed, shown = False, literal(names.get(current, str(current)) + note)
    if imgui.begin_combo(label, shown, imgui.ComboFlags_.height_largest):
        for place, (value, name) in enumerate(names.items()):
            if imgui.selectable(f"{literal(name)}##{place}", value == current)[0]:
                changed, current = True, value
        imgui.end_combo()
    return changed, current
