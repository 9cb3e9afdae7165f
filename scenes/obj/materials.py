"""MTL's Phong-era materials, and its PBR fields, in the metallic-roughness model."""

import math
from typing import Any

from scenes.checks import Color
from scenes.material import Material
from scenes.obj.mtl import Definition

# Illumination models, by what they turn on.
NO_HIGHLIGHT = (0, 1)
REFLECTION = (3, 5, 8)
THIN_GLASS = (4, 9)
REFRACTION = (6, 7)
# Blender writes these two for any metal, with the metallic factor in Ka.
BLENDER_METAL = (3, 6)


def material_from(definition: Definition) -> Material:
    """The material without its textures."""
    model = round(definition.number("illum", 2))
    alpha = definition.number("d", 1 - definition.number("tr", 0, 1), 1)
    fields = _plastic(definition, model)
    fields.update(alpha=alpha, alpha_mode="blend" if alpha < 1 else "opaque")
    if definition.from_blender:
        return Material(definition.name, **fields | _physical(definition) | _blender(definition, model))
    # Maya writes model 4 for every material, so it counts as glass only where light is let through.
    if model in REFRACTION or (model in THIN_GLASS and alpha < 1):
        fields |= _glass(definition, model)
    elif model in REFLECTION and max(definition.color("ks", 0)) > max(fields["base_color"]):
        fields |= {"base_color": definition.color("ks", 0), "metallic": 1, "roughness": 0}
    return Material(definition.name, **fields | _physical(definition))


def _factor(definition: Definition, keyword: str, default: float, high: float = 1) -> Color:
    """A colour multiplies its map, but beside a map exporters leave it out or write black."""
    color = definition.color(keyword, 0 if f"map_{keyword}" in definition else default, high)
    return (1, 1, 1) if f"map_{keyword}" in definition and not any(color) else color


def _plastic(definition: Definition, model: int) -> dict[str, Any]:
    highlight = (0, 0, 0) if model in NO_HIGHLIGHT else _factor(definition, "ks", float("pr" in definition))
    strength = max(highlight)
    ior = definition.number("ni", 1)
    emission = _factor(definition, "ke", 0, math.inf)
    return {
        "base_color": _factor(definition, "kd", 0.8),
        "emission": emission,
        "double_sided": not any(emission),  # a lamp under a ceiling is not meant to light the gap
        # Ks 0.5 is what exporters write for an ordinary dielectric, and Ni 1 for one that has no index.
        "specular": min(2 * strength, 1),
        "specular_color": [channel / strength for channel in highlight] if strength else (1, 1, 1),
        "ior": ior if ior > 1 else 1.5,
        # The microfacet lobe that matches a Phong exponent has alpha^2 = 2 / (Ns + 2) (Walter et al. 2007).
        "roughness": (2 / (definition.number("ns", 30) + 2)) ** 0.25 if strength else 1,
    }


def _glass(definition: Definition, model: int) -> dict[str, Any]:
    tint = definition.color("tf", 1)
    return {
        "base_color": tint if any(tint) else (1, 1, 1),
        "transmission": 1,
        "solid": model in REFRACTION,
        "roughness": 0,
        "specular": 1,
        "specular_color": (1, 1, 1),
        "alpha": 1,
        "alpha_mode": "opaque",
    }


def _blender(definition: Definition, model: int) -> dict[str, Any]:
    """Undo what Blender's exporter does to a Principled BSDF."""
    if "pr" in definition:  # The PBR fields are on: Tf is then transmission, and Pc four times the coat.
        transmission = definition.number("tf", 0, 1)
        return {
            "transmission": transmission,
            "solid": transmission > 0,
            "clearcoat": definition.number("pc", 0, 4) / 4,
        }
    return {
        "metallic": definition.number("ka", 0, 1) if model in BLENDER_METAL else 0,
        "roughness": 1 - math.sqrt(definition.number("ns", 250, 1000) / 1000),
    }


def _physical(definition: Definition) -> dict[str, Any]:
    keywords = {"pr": "roughness", "pm": "metallic", "pc": "clearcoat", "pcr": "clearcoat_roughness"}
    return {
        name: definition.number(keyword, 0, 1) for keyword, name in keywords.items() if keyword in definition
    }
