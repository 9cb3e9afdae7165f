"""MTL's separate maps, packed into the texture slots of a material."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenes import limits
from scenes.images import Encoded, decode_textures
from scenes.material import Image, Material, Texture, Wrap
from scenes.obj.mtl import Definition, Map
from scenes.transforms import normalized

Pixels = NDArray[np.uint8]

# What each map is for, and the keywords that exporters give it.
ROLES = {
    "color": ("map_kd",),
    "alpha": ("map_d", "map_opacity"),
    "emission": ("map_ke",),
    "specular": ("map_ks",),
    "roughness": ("map_pr",),
    "metallic": ("map_pm",),
    "normal": ("norm", "map_kn", "map_bump", "bump"),
}
# An alpha map with less than this share of half-transparent texels is a cut-out with soft edges.
SOFT_EDGE_SHARE = 0.2
# MTL gives bump maps no scale. From black to white is taken to be this share of the image's width.
BUMP_HEIGHT = 1 / 256
# Channels of a grey image differ by less than this, even after JPEG.
GREY_TOLERANCE = 16


def maps_of(definition: Definition) -> dict[str, Map]:
    """The definition's maps, by role."""
    found = {role: definition.map(*keywords) for role, keywords in ROLES.items()}
    if definition.from_blender:  # It writes its roughness and metallic textures unchanged, under these names.
        found["roughness"] = found["roughness"] or definition.map("map_ns")
        found["metallic"] = found["metallic"] or definition.map("map_refl", "refl")
    return {role: statement for role, statement in found.items() if statement}


class Textures:
    """Decodes every image once, and packs every combination of images once."""

    def __init__(self, scene_path: Path, maps: list[Map]) -> None:
        paths = list(dict.fromkeys(statement.path for statement in maps))
        decoded = decode_textures(scene_path, [Encoded(path.name, path) for path in paths])
        self._images = {path: image for path, image in zip(paths, decoded, strict=True) if image}
        self._derived: dict[tuple[Any, ...], Image] = {}
        self._texels = 0

    def attach(self, material: Material, maps: dict[str, Map]) -> None:
        images = {role: self._images[m.path] for role, m in maps.items() if m.path in self._images}

        def texture(pack: Callable[..., Pixels] | None, *roles: str) -> Texture | None:
            first = next((role for role in roles if role in images), None)
            if first is None:
                return None
            image = self._derive(pack, *map(images.get, roles)) if pack else images[first]
            return _texture(image, maps[first])

        material.base_color_texture = texture(_with_alpha if "alpha" in images else None, "color", "alpha")
        material.emission_texture = texture(None, "emission")
        material.specular_color_texture = texture(None, "specular")
        material.metallic_roughness_texture = texture(_metallic_roughness, "roughness", "metallic")
        if "normal" in images:
            convert = _normals_from_heights if _is_grey(images["normal"]) else None
            material.normal_texture = texture(convert, "normal")
            material.normal_scale = maps["normal"].bump_strength
        for role in images.keys() & {"roughness", "metallic"}:
            setattr(material, role, 1)
        if "emission" in maps and "emission" not in images:
            material.emission = (0, 0, 0)  # The factor alone would light up the whole surface.
        if material.base_color_texture and material.alpha_mode == "opaque":
            alpha = material.base_color_texture.image.pixels[..., 3]
            if alpha.min() < 255:
                soft = np.count_nonzero((alpha > 16) & (alpha < 240)) / alpha.size
                material.alpha_mode = "mask" if soft < SOFT_EDGE_SHARE else "blend"

    def _derive(self, pack: Callable[..., Pixels], *sources: Image | None) -> Image:
        if (pack, *sources) not in self._derived:
            given = [image for image in sources if image]
            height, width = np.max([image.pixels.shape[:2] for image in given], axis=0).tolist()
            self._texels += height * width
            limits.TEXELS.check(self._texels)
            pixels = pack(*(_resized(image, height, width) for image in sources))
            self._derived[pack, *sources] = Image(pixels, " + ".join(image.name for image in given))
        return self._derived[pack, *sources]


def _texture(image: Image, statement: Map) -> Texture:
    """MTL scales and offsets with v up; meshes hold v down."""
    scale_u, scale_v = statement.scale
    offset_u, offset_v = statement.offset
    transform = np.array([[scale_u, 0, offset_u], [0, scale_v, 1 - scale_v - offset_v]])
    wrap: Wrap = "clamp" if statement.clamp else "repeat"
    return Texture(image, transform=transform, wrap=(wrap, wrap))


def _resized(image: Image | None, height: int, width: int) -> Pixels:
    """A writable copy at that size, by nearest neighbour. No image is white."""
    if image is None:
        return np.full((height, width, 4), 255, np.uint8)
    rows = np.arange(height) * image.pixels.shape[0] // height
    columns = np.arange(width) * image.pixels.shape[1] // width
    return np.asarray(image.pixels.take(rows, axis=0).take(columns, axis=1))


def _with_alpha(color: Pixels, alpha: Pixels) -> Pixels:
    """An alpha map holds its values in its alpha channel if it has one, else as grey."""
    color[..., 3] = alpha[..., 3 if alpha[..., 3].min() < 255 else 0]
    return color


def _metallic_roughness(roughness: Pixels, metallic: Pixels) -> Pixels:
    """Green and blue are right both for grey maps and for one that is already packed as glTF packs it."""
    roughness[..., 2] = metallic[..., 2]
    return roughness


def _is_grey(image: Image) -> bool:
    """`bump` names a height map in the format's definition, and a normal map in many files."""
    return bool(np.ptp(image.pixels[::4, ::4, :3], axis=2).max() < GREY_TOLERANCE)


def _normals_from_heights(pixels: Pixels) -> Pixels:
    heights = pixels[..., 0] * np.float32(BUMP_HEIGHT * pixels.shape[1] / 255)
    down, right = ((np.roll(heights, -1, axis) - np.roll(heights, 1, axis)) / 2 for axis in (0, 1))
    normals = normalized(np.stack([-right, down, np.ones_like(heights)], axis=-1))
    pixels[..., :3] = np.rint(127.5 + 127.5 * normals)
    return pixels
