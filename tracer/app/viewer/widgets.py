"""A widget for any declared setting."""

from typing import Any

from imgui_bundle import imgui

from denoise.settings import Description
from tracer.app.options import FIELDS, kind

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
_ON_RELEASE = {"env_rotation"}  # the tracer surveys the scene anew for each value
_LABELS = {"spp": "Samples", "env_strength": "Strength", "env_rotation": "Rotation", "scale": "Render scale"}
_dragged: dict[str, Any] = {}


def edit(name: str, value: Any, automatic: float | None = None) -> tuple[bool, Any]:
    """Whether the user changed a setting, and its value. While it is None, `automatic` is what is in use."""
    declared, value = FIELDS[name], _dragged.get(name, value)
    about: Description = declared.metadata["setting"]
    label = _LABELS.get(name, name.replace("_", " ").capitalize())
    if choices := _CHOICES.get(name, about.choices):
        changed, value = choose(
            label, value, {one: f"{one:g}" if isinstance(one, float) else one for one in choices}
        )
    elif kind(declared) is bool:
        changed, value = imgui.checkbox(label, value)
    else:
        low, high = _SPANS.get(name, about.limits or (0, 1))
        if kind(declared) is int:
            changed, value = imgui.slider_int(label, value, int(low), int(high))
        else:
            form = "%.2f" if value is not None else "%.2f (auto)"
            flags = imgui.SliderFlags_.logarithmic if name in _LOGARITHMIC else 0
            changed, value = imgui.slider_float(
                label, automatic or 0 if value is None else value, low, high, form, flags
            )
    if name in _ON_RELEASE:
        if changed:
            _dragged[name] = value
        changed = name in _dragged and not imgui.is_item_active()
        value = _dragged.pop(name) if changed else value
    optional = declared.default is None
    if imgui.is_item_hovered(imgui.HoveredFlags_.for_tooltip) and imgui.begin_tooltip():
        imgui.push_text_wrap_pos(22 * imgui.get_font_size())
        imgui.text_unformatted(f"{about.help} Right-click for {'automatic' if optional else 'the default'}.")
        imgui.pop_text_wrap_pos()
        imgui.end_tooltip()
    return (True, declared.default) if imgui.is_item_clicked(imgui.MouseButton_.right) else (changed, value)


def choose(label: str, current: Any, names: dict[Any, str]) -> tuple[bool, Any]:
    """A drop-down list of the keys of `names`."""
    changed = False
    if imgui.begin_combo(label, literal(names.get(current, str(current))), imgui.ComboFlags_.height_largest):
        for place, (value, name) in enumerate(names.items()):
            if imgui.selectable(f"{literal(name)}##{place}", value == current)[0]:
                changed, current = True, value
        imgui.end_combo()
    return changed, current


def literal(name: str) -> str:
    """In a label, ImGui hides whatever follows two number signs."""
    return name.replace("#", "# ") if "##" in name else name
