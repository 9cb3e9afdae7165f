"""Materials on the device, and their values at a point of a triangle.

A material is six records, then a binding for each texture slot:

    base colour | alpha
    metallic, roughness, specular | which slots are bound
    reflectance of the dielectric at normal incidence | index of refraction
    emission | alpha cutoff
    transmission, clearcoat, its roughness | options, and its energy table in the upper 16 bits
    absorption per metre | -
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.compiler import DeviceArray, Static, Struct, func, inline, ti
from denoise.device import Records, Words
from denoise.packing import as_float, unpack_fractions, vec2, vec3, vec4, xyz
from scenes import Image, Material
from tracer.geometry import records
from tracer.shading import energy
from tracer.shading.textures import BINDING, COLOR, CUTOUT_COLOR, DATA, Atlas, lookup

SMOOTH = 0.045
"""Below this roughness, metal is a mirror and glass is clear."""

_SLOTS = (
    "base_color",
    "metallic_roughness",
    "normal",
    "emission",
    "transmission",
    "specular",
    "specular_color",
    "clearcoat",
    "clearcoat_roughness",
    "clearcoat_normal",
)
(BASE, METAL, NORMAL, EMISSION, TRANSMISSION, SPECULAR, TINT, COAT, COAT_ROUGHNESS, COAT_NORMAL) = (
    1 << slot for slot in range(len(_SLOTS))
)
EVERY_SLOT = (1 << len(_SLOTS)) - 1
LAYER_SLOTS = TRANSMISSION | COAT | COAT_ROUGHNESS | COAT_NORMAL
_SRGB_SLOTS = BASE | EMISSION | TINT
_FACTORS = 6
_RECORDS = _FACTORS + BINDING * len(_SLOTS)

MASK, BLEND, SOLID, NORMALS_USE_UV1, CONTINUES = 1, 2, 4, 8, 16
"""Options. CONTINUES: somewhere it may send a path on without counting as a bounce."""


class Assets(NamedTuple):
    """What a kernel needs to find a point of the scene and its material."""

    triangles: Records
    vertices: Records
    instances: Records
    materials: Records
    texels: Words
    energy: energy.Energy


@ti.dataclass
class Look(Struct):
    """A material with its textures and vertex colours applied. Normals are in tangent space."""

    color: vec3
    coverage: ti.f32
    metallic: ti.f32
    roughness: ti.f32
    specular: ti.f32
    reflectance: vec3
    ior: ti.f32
    emission: vec3
    transmission: ti.f32
    coat: ti.f32
    coat_roughness: ti.f32
    normal: vec3
    coat_normal: vec3
    bound: ti.u32
    options: ti.u32


class Materials:
    """The table of `materials`, which follows their edits."""

    def __init__(self, materials: list[Material]) -> None:
        self.materials = materials
        self.table = device.array(ti.math.uvec4, max(_RECORDS * len(materials), 1))
        self.energy = energy.Tables()
        self.words: dict[Material, int] = {}
        """Each material's word in a triangle: its index and its traits."""
        self.has_smooth = False
        """Whether any surface sends a path on without counting as a bounce."""
        self.textured = False
        self.layered = False
        """Whether any has glass or a coat."""
        self._atlas = Atlas([])
        self._revisions = [-1] * len(materials)
        self.update()

    @property
    def texels(self) -> DeviceArray:
        return self._atlas.texels

    def update(self) -> bool:
        """Takes over edits, and tells whether there were any."""
        edited = [k for k, material in enumerate(self.materials) if material.revision != self._revisions[k]]
        if not edited:
            return False
        if any(image not in self._atlas.addresses for k in edited for image in _images(self.materials[k])):
            self._atlas = Atlas(image for material in self.materials for image in _images(material))
            edited = list(range(len(self.materials)))
        for run in np.split(edited, np.flatnonzero(np.diff(edited) > 1) + 1):
            rows = np.concatenate([self._records(self.materials[k]) for k in run])
            device.write(self.table, _RECORDS * int(run[0]), rows)
        for k in edited:
            material = self.materials[k]
            # A lamp that blinks stays active, since new traits mean new leaves.
            was_active = (self.words.get(material, 0) >> records.TRAITS_SHIFT) & records.ACTIVE
            traits = _traits(material) | was_active
            self._revisions[k] = material.revision
            self.words[material] = k | traits << records.TRAITS_SHIFT
        self.has_smooth = any(map(_continues_paths, self.materials))
        self.textured = any(map(_images, self.materials))
        self.layered = any(material.transmission or material.clearcoat for material in self.materials)
        return True

    def _records(self, material: Material) -> NDArray[np.float32]:
        rows = np.zeros((_RECORDS, 4), np.float32)
        bound = 0
        for slot, name in enumerate(_SLOTS):
            if texture := getattr(material, f"{name}_texture"):
                bound |= 1 << slot
                at = _FACTORS + BINDING * slot
                scale = getattr(material, f"{name}_scale", 1.0)
                rows[at : at + BINDING] = self._atlas.binding(texture, _kind(material, slot), scale)
        ior = max(material.ior, energy.LEAST_IOR) if material.transmission else material.ior
        reflectance = (1 - 2 / (ior + 1)) ** 2 * np.array(material.specular_color)
        rows[0] = *material.base_color, material.alpha
        rows[1, :3] = material.metallic, material.roughness, material.specular
        rows[2] = *reflectance, min(ior, 1e3)
        rows[3] = *material.emission, material.alpha_cutoff
        rows[4, :3] = material.transmission, material.clearcoat, material.clearcoat_roughness
        rows[5, :3] = [
            -math.log(max(c, 1e-30)) / material.attenuation_distance for c in material.attenuation_color
        ]
        normal_map = material.normal_texture or material.clearcoat_normal_texture
        options = {"opaque": 0, "mask": MASK, "blend": BLEND}[material.alpha_mode]
        options |= SOLID * _is_solid(material) | NORMALS_USE_UV1 * bool(normal_map and normal_map.uv_set)
        options |= CONTINUES * _continues_paths(material)
        table = self.energy.glass(ior, material.solid) if material.transmission else 0
        rows.view(np.uint32)[1, 3] = bound
        rows.view(np.uint32)[4, 3] = options | table << 16
        return rows


def _kind(material: Material, slot: int) -> int:
    if 1 << slot == BASE and material.alpha_mode != "opaque":
        return CUTOUT_COLOR
    return COLOR if _SRGB_SLOTS >> slot & 1 else DATA


def _images(material: Material) -> list[tuple[Image, int]]:
    textures = [getattr(material, f"{name}_texture") for name in _SLOTS]
    return [(texture.image, _kind(material, slot)) for slot, texture in enumerate(textures) if texture]


def _is_solid(material: Material) -> bool:
    return material.solid and material.transmission > 0


def _can_be_smooth(material: Material) -> bool:
    return material.roughness < SMOOTH or material.metallic_roughness_texture is not None


def _continues_paths(material: Material) -> bool:
    """Metal is a mirror by its factor alone: a smooth texel in a map of worn metal stays a rough surface."""
    mirror = material.metallic == 1 and material.roughness < SMOOTH
    clear = material.transmission > 0 and _can_be_smooth(material)
    return mirror or clear or material.alpha_mode == "blend"


def _traits(material: Material) -> int:
    sheer = material.transmission > 0 and not material.solid and _can_be_smooth(material)
    traits = records.SINGLE_SIDED * (not material.double_sided and not _is_solid(material))
    traits |= records.ACTIVE * (any(material.emission) or _continues_paths(material))
    traits |= records.CUTOUT * (material.alpha_mode != "opaque")
    return traits | records.SEE_THROUGH * (sheer or material.alpha_mode == "blend")


def medium_of(triangle: Static) -> ti.i32:
    """What lies behind a triangle of a solid. 0 is empty space."""
    return records.material_of(triangle) + 1


@func
def transmittance(assets: Assets, medium: ti.i32, distance: ti.f32) -> vec3:
    light = vec3(1.0)
    if medium:
        light = ti.exp(xyz(assets.materials[_RECORDS * (medium - 1) + 5]) * -distance)
    return light


@func
def uv_corners(assets: Assets, triangle: Static) -> tuple[vec4, vec4, vec4]:
    """Both UV sets at a triangle's vertices."""
    a, b, c = records.vertex_records(assets.vertices, triangle, records.COORDINATES)
    return _floats(a), _floats(b), _floats(c)


@inline
def _floats(record: Static) -> vec4:
    return vec4([as_float(record[k]) for k in range(4)])


@func
def _color(record: Static) -> vec4:
    return vec4(unpack_fractions(record[2]), unpack_fractions(record[3]))


@func
def look_at(
    assets: Assets,
    triangle: Static,
    weights: vec2,
    slots: Static,
    filtered: Static = False,
    share: ti.f32 = 0.0,
    blend: ti.i32 = 0,
) -> Look:
    """At barycentric `weights`; if `filtered`, over `share` of the triangle's area. Only `slots` are read."""
    at = _RECORDS * records.material_of(triangle)
    base = _floats(assets.materials[at])
    finish = assets.materials[at + 1]
    dielectric = assets.materials[at + 2]
    glow, layers = assets.materials[at + 3], assets.materials[at + 4]
    look = Look(
        vec3(0.0), 1.0, as_float(finish[0]), as_float(finish[1]), as_float(finish[2]), xyz(dielectric),
        as_float(dielectric[3]), xyz(glow), as_float(layers[0]), as_float(layers[1]), as_float(layers[2]),
        vec3(0.0, 0.0, 1.0), vec3(0.0, 0.0, 1.0), finish[3], layers[3],
    )  # fmt: skip
    if records.traits_of(triangle) & records.COLORED:
        a, b, c = records.vertex_records(assets.vertices, triangle, records.DETAIL)
        base *= records.interpolated(_color(a), _color(b), _color(c), weights)
    remaining = look.bound & slots
    if ti.static(slots) and remaining:
        a, b, c = uv_corners(assets, triangle)
        uvs = records.interpolated(a, b, c, weights)
        b, c = b - a, c - a
        areas = vec2(abs(b[0] * c[1] - b[1] * c[0]), abs(b[2] * c[3] - b[3] * c[2])) * share
        binding = at + _FACTORS
        slot = ti.u32(1)
        while remaining:
            if remaining & slot:
                # Light sampling reads emission unfiltered, and both estimates must see the same light.
                area = areas * ti.select((slot == EMISSION) & (blend == 0), 0.0, 1.0)
                texel = lookup(assets.materials, assets.texels, binding, uvs, area, blend, filtered)
                _apply(assets, binding, slot, texel, slots, base, look)
                remaining ^= slot
            binding += BINDING
            slot <<= 1
    look.color = vec3(base[0], base[1], base[2])
    look.reflectance = ti.min(look.reflectance, 1.0)
    if look.options & MASK:
        look.coverage = ti.select(base[3] >= as_float(glow[3]), 1.0, 0.0)
    elif look.options & BLEND:
        look.coverage = base[3]
    return look


@func
def _apply(
    assets: Assets, binding: ti.i32, slot: ti.u32, texel: vec4, slots: Static, base: Static, look: Static
) -> None:
    rgb = vec3(texel[0], texel[1], texel[2])
    if ti.static(slots & BASE) and slot == BASE:
        base *= texel
    if ti.static(slots & METAL) and slot == METAL:
        look.roughness, look.metallic = look.roughness * texel[1], look.metallic * texel[2]
    if ti.static(slots & EMISSION) and slot == EMISSION:
        look.emission *= rgb
    if ti.static(slots & TRANSMISSION) and slot == TRANSMISSION:
        look.transmission *= texel[0]
    if ti.static(slots & NORMAL):
        if slot & slots & (NORMAL | COAT_NORMAL):
            scale = as_float(assets.materials[binding + 2][3])
            normal = (2.0 * rgb - 1.0) * vec3(scale, scale, 1.0)
            look.normal = ti.select(slot == NORMAL, normal, look.normal)
            look.coat_normal = ti.select(slot == NORMAL, look.coat_normal, normal)
        look.specular *= ti.select(slot == SPECULAR, texel[3], 1.0)
        look.reflectance *= ti.select(slot == TINT, rgb, vec3(1.0))
        look.coat *= ti.select(slot == COAT, texel[0], 1.0)
        look.coat_roughness *= ti.select(slot == COAT_ROUGHNESS, texel[1], 1.0)
