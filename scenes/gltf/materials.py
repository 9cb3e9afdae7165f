"""Materials, their extensions and their textures."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from scenes.checks import Floats
from scenes.errors import within
from scenes.gltf.document import Document
from scenes.gltf.entry import Entry
from scenes.images import Encoded, decode_textures
from scenes.material import AlphaMode, Image, Material, Texture, Wrap

ALPHA_MODES: dict[str, AlphaMode] = {"OPAQUE": "opaque", "MASK": "mask", "BLEND": "blend"}
REPEAT, NEAREST = 10497, 9728
WRAPS: dict[int, Wrap] = {REPEAT: "repeat", 33071: "clamp", 33648: "mirror"}
# KHR_materials_ior writes an infinite index as 0. In 32 bits, this one reflects everything head on.
INFINITE_IOR = 1e9
DEFAULT_MATERIAL = Entry({"name": "default"}, "the default material")


class Materials:
    """Makes each material when a mesh first uses it. Textures follow at the end, to be decoded together."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._made: dict[tuple[Entry, bool], Material] = {}  # by entry, and whether it emits its colour

    def of(self, primitive: Entry) -> Material:
        entry = self._entry_of(primitive)
        # Vertex colours do not tint emission, so an unlit scan that has them is lit instead.
        key = entry, _is_unlit(entry) and "COLOR_0" not in primitive.child("attributes")
        if key not in self._made:
            factors = _factors(*key)
            with within(entry.place):
                self._made[key] = Material(**factors)
        return self._made[key]

    def normal_uv_set(self, primitive: Entry) -> int | None:
        """The UV set that orients the primitive's normal maps, if it has any."""
        references = _texture_references(self._entry_of(primitive), glows=False)
        reference = references.get("normal_texture") or references.get("clearcoat_normal_texture")
        return _uv_set(reference) if reference else None

    def attach_textures(self) -> None:
        uses = [
            (material, slot, reference, self._image_of(reference))
            for key, material in self._made.items()
            for slot, reference in _texture_references(*key).items()
            if reference
        ]
        sources = list(dict.fromkeys(source for *_, source in uses if source))
        decoded = decode_textures(self._document.path, [self._encoded(source) for source in sources])
        images = dict(zip(sources, decoded, strict=True))
        for material, slot, reference, source in uses:
            if source and (image := images[source]):
                setattr(material, slot, self._texture(reference, image))
            elif slot == "emission_texture":
                material.emission = (0, 0, 0)  # The factor alone would light up the whole surface.

    def _entry_of(self, primitive: Entry) -> Entry:
        given = "material" in primitive
        return primitive.follow("material", self._document["materials"]) if given else DEFAULT_MATERIAL

    def _image_of(self, reference: Entry) -> Entry | None:
        texture = reference.follow("index", self._document["textures"])
        holder = texture.extension("EXT_texture_webp") or texture
        if "source" not in holder:
            self._document.warn(f"{texture.place} has no image in a supported format and is left out")
            return None
        return holder.follow("source", self._document["images"])

    def _encoded(self, image: Entry) -> Encoded:
        source = self._document.resolve(image) if "uri" in image else self._document.view(image)[0]
        return Encoded(source.name if isinstance(source, Path) else image.text("name") or image.place, source)

    def _texture(self, reference: Entry, image: Image) -> Texture:
        texture = reference.follow("index", self._document["textures"])
        sampler = texture.follow("sampler", self._document["samplers"]) if "sampler" in texture else Entry({})
        transform = reference.extension("KHR_texture_transform")
        uv_set = _uv_set(reference)
        if uv_set > 1:
            self._document.warn(
                f"{reference.place} uses UV set {uv_set}; only two are read, so it gets set 0"
            )
        wrap = sampler.option("wrapS", WRAPS, REPEAT), sampler.option("wrapT", WRAPS, REPEAT)
        nearest = sampler.get("magFilter") == NEAREST
        return Texture(image, int(uv_set == 1), _uv_from_uv(transform), wrap, nearest)


def _uv_set(reference: Entry) -> int:
    return reference.extension("KHR_texture_transform").whole("texCoord", reference.whole("texCoord", 0))


def _uv_from_uv(transform: Entry) -> Floats:
    """Scale, then rotate, then offset. The rotation is counter-clockwise with v pointing down."""
    angle = transform.number("rotation", 0)
    rotation = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    linear = rotation * transform.numbers("scale", (1, 1))
    return np.column_stack([linear, transform.numbers("offset", (0, 0))]).astype(np.float32)


def _unit(value: Any) -> Any:
    """Exporters round past the ends of a range, and viewers clamp."""
    return np.clip(value, 0, 1).tolist()


def _is_unlit(material: Entry) -> bool:
    return "KHR_materials_unlit" in material.child("extensions")


def _factors(material: Entry, glows: bool) -> dict[str, Any]:
    core = material.child("pbrMetallicRoughness")
    *base_color, alpha = _unit(core.numbers("baseColorFactor", (1, 1, 1, 1)))
    common = {
        "name": material.text("name"),
        "alpha": alpha,
        "alpha_mode": material.option("alphaMode", ALPHA_MODES, "OPAQUE"),
        "alpha_cutoff": material.number("alphaCutoff", 0.5),
        "double_sided": material.typed("doubleSided", bool, False),
    }
    if _is_unlit(material):
        colors = {"base_color": (0, 0, 0), "emission": base_color} if glows else {"base_color": base_color}
        return common | colors | {"specular": 0, "roughness": 1}
    strength, specular, ior, transmission, volume, clearcoat = (
        material.extension(f"KHR_materials_{name}")
        for name in ("emissive_strength", "specular", "ior", "transmission", "volume", "clearcoat")
    )
    emission = material.numbers("emissiveFactor", (0, 0, 0))
    return common | {
        "base_color": base_color,
        "metallic": _unit(core.number("metallicFactor", 1)),
        "roughness": _unit(core.number("roughnessFactor", 1)),
        "emission": [channel * strength.number("emissiveStrength", 1) for channel in emission],
        "specular": _unit(specular.number("specularFactor", 1)),
        "specular_color": specular.numbers("specularColorFactor", (1, 1, 1)),
        "ior": max(ior.number("ior", 1.5) or INFINITE_IOR, 1),
        "transmission": _unit(transmission.number("transmissionFactor", 0)),
        "solid": volume.number("thicknessFactor", 0) > 0,
        "attenuation_color": _unit(volume.numbers("attenuationColor", (1, 1, 1))),
        "attenuation_distance": volume.get("attenuationDistance") or math.inf,
        "clearcoat": _unit(clearcoat.number("clearcoatFactor", 0)),
        "clearcoat_roughness": _unit(clearcoat.number("clearcoatRoughnessFactor", 0)),
        "normal_scale": material.child("normalTexture").number("scale", 1),
        "clearcoat_normal_scale": clearcoat.child("clearcoatNormalTexture").number("scale", 1),
    }


def _texture_references(material: Entry, glows: bool) -> dict[str, Entry]:
    """By the field of `Material` that each fills. Occlusion is not among them: the tracer finds its own."""
    core = material.child("pbrMetallicRoughness")
    if _is_unlit(material):
        slots = ["base_color_texture", "emission_texture"] if glows else ["base_color_texture"]
        return dict.fromkeys(slots, core.child("baseColorTexture"))
    specular, transmission, clearcoat = (
        material.extension(f"KHR_materials_{name}") for name in ("specular", "transmission", "clearcoat")
    )
    return {
        "base_color_texture": core.child("baseColorTexture"),
        "metallic_roughness_texture": core.child("metallicRoughnessTexture"),
        "normal_texture": material.child("normalTexture"),
        "emission_texture": material.child("emissiveTexture"),
        "specular_texture": specular.child("specularTexture"),
        "specular_color_texture": specular.child("specularColorTexture"),
        "transmission_texture": transmission.child("transmissionTexture"),
        "clearcoat_texture": clearcoat.child("clearcoatTexture"),
        "clearcoat_roughness_texture": clearcoat.child("clearcoatRoughnessTexture"),
        "clearcoat_normal_texture": clearcoat.child("clearcoatNormalTexture"),
    }
