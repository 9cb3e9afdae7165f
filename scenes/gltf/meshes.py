"""Primitives as meshes."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenes import checks, limits
from scenes.checks import Floats
from scenes.errors import within
from scenes.gltf.accessors import Accessors, dequantized
from scenes.gltf.document import Document
from scenes.gltf.entry import Entry
from scenes.gltf.materials import Materials
from scenes.gltf.tangents import with_tangents
from scenes.mesh import Mesh

TRIANGLES, FAN = 4, 6  # modes; a strip lies between them, and points and lines below
# glTF's name for an attribute, the field of `Mesh`, and the widths that it comes in.
ATTRIBUTES = (
    ("POSITION", "positions", (3,)),
    ("NORMAL", "normals", (3,)),
    ("TANGENT", "tangents", (4,)),
    ("TEXCOORD_0", "uv0", (2,)),
    ("TEXCOORD_1", "uv1", (2,)),
    ("COLOR_0", "colors", (3, 4)),
)


def read_meshes(
    document: Document, accessors: Accessors, materials: Materials, entries: Iterable[Entry]
) -> dict[Entry, tuple[Mesh, ...]]:
    """The meshes for each of glTF's, one to a primitive. Their size is checked before any is read."""
    primitives = {entry: entry.children("primitives") for entry in dict.fromkeys(entries)}
    counts = {p: _triangle_count(accessors, p) for group in primitives.values() for p in group}
    limits.TRIANGLES.check(sum(counts.values()))
    if skipped := sum(_mode(primitive) < TRIANGLES for primitive in counts):
        document.warn(f"points and lines have no area to render; primitives skipped: {skipped}")
    return {
        entry: tuple(
            _Primitive(document, accessors, primitive).mesh(materials, entry.text("name"))
            for primitive in group
            if counts[primitive]
        )
        for entry, group in primitives.items()
    }


def _mode(primitive: Entry) -> int:
    return primitive.whole("mode", TRIANGLES, below=FAN + 1)


def _triangle_count(accessors: Accessors, primitive: Entry) -> int:
    attributes = primitive.child("attributes")
    if _mode(primitive) < TRIANGLES or "POSITION" not in attributes:
        return 0
    corners = accessors.find(attributes, "POSITION").whole("count")
    limits.VERTICES.check(corners)
    if "indices" in primitive:
        corners = accessors.find(primitive, "indices").whole("count")
    return corners // 3 if _mode(primitive) == TRIANGLES else max(corners - 2, 0)


def _assemble(corners: NDArray[Any], mode: int) -> NDArray[Any]:
    """(T, 3) from a list, a strip or a fan."""
    if mode == TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    if mode == FAN:
        return np.column_stack([corners[1:-1], corners[2:], np.full(len(corners) - 2, corners[0])])
    triangles = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    triangles[1::2] = triangles[1::2, [0, 2, 1]]
    return triangles


class _Primitive:
    """One primitive's triangles and vertex data, from accessors or from Draco."""

    def __init__(self, document: Document, accessors: Accessors, entry: Entry) -> None:
        self._accessors, self._entry = accessors, entry
        self._attributes = entry.child("attributes")
        self._decompressed: dict[str, NDArray[Any]] = {}
        if draco := entry.extension("KHR_draco_mesh_compression"):
            triangles, self._decompressed = _decompress(document, draco)
        self._count = len(self._stored(self._attributes, "POSITION", 3))
        if not draco:
            triangles = _assemble(self._corners(), _mode(entry))
        with within(entry.place):
            self._triangles = checks.indices("its indices", triangles, (None, 3), self._count)

        # Primitives may each take a few triangles from one large set of vertices. Keeping it whole in every
        # mesh would cost memory in the square of the file's size.
        self._used: slice | NDArray[Any] = slice(None)
        if self._count > self._triangles.size:
            self._used, renumbered = np.unique(self._triangles, return_inverse=True)
            self._triangles = renumbered.reshape(-1, 3).astype(np.int32)

    def mesh(self, materials: Materials, name: str) -> Mesh:
        fields: dict[str, Any] = {
            field: self._floats(self._attributes, key, *widths)
            for key, field, widths in ATTRIBUTES
            if key in self._attributes
        }
        fields |= self._influences() | self._morphs(fields["positions"].shape)
        material = materials.of(self._entry)
        with within(self._entry.place):
            mesh = Mesh(triangles=self._triangles, material=material, name=name, **fields)
        uv_set = materials.normal_uv_set(self._entry)
        return mesh if uv_set is None else with_tangents(mesh, int(uv_set == 1))

    def _corners(self) -> NDArray[Any]:
        if "indices" not in self._entry:
            return np.arange(self._count, dtype=np.int32)
        return self._accessors.stored(self._accessors.find(self._entry, "indices"), 1)[:, 0]

    def _influences(self) -> dict[str, Any]:
        sets = list(itertools.takewhile(lambda n: f"JOINTS_{n}" in self._attributes, itertools.count()))
        if not sets:
            return {}
        return {
            "joints": np.hstack([self._of_vertices(self._attributes, f"JOINTS_{n}", 4) for n in sets]),
            "weights": np.hstack([self._floats(self._attributes, f"WEIGHTS_{n}", 4) for n in sets]),
        }

    def _morphs(self, shape: tuple[int, int]) -> dict[str, Any]:
        targets = self._entry.children("targets")
        fields = {}
        for key, field in (("POSITION", "morph_positions"), ("NORMAL", "morph_normals")):
            if any(key in target for target in targets) or (targets and key == "POSITION"):
                self._accessors.spend(sum(key not in target for target in targets) * shape[0] * shape[1])
                still = np.zeros(shape, np.float32)
                fields[field] = np.stack([self._floats(t, key, 3) if key in t else still for t in targets])
        return fields

    def _stored(self, attributes: Entry, key: str, *widths: int) -> NDArray[Any]:
        if attributes is self._attributes and key in self._decompressed:
            return self._decompressed[key]
        return self._accessors.stored(self._accessors.find(attributes, key), *widths)

    def _of_vertices(self, attributes: Entry, key: str, *widths: int) -> NDArray[Any]:
        values = self._stored(attributes, key, *widths)
        if len(values) != self._count:
            raise attributes.error(f"has {len(values):,} of {key} for {self._count:,} vertices")
        values = values[self._used]
        self._accessors.spend(values.size)
        return values

    def _floats(self, attributes: Entry, key: str, *widths: int) -> Floats:
        return dequantized(self._of_vertices(attributes, key, *widths), self._accessors.find(attributes, key))


def _decompress(document: Document, draco: Entry) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """The triangles, and the attributes by glTF's names."""
    import DracoPy

    data = bytes(document.view(draco)[0])
    try:
        mesh = DracoPy.decode(data)
    except (DracoPy.FileTypeException, DracoPy.EncodingFailedException, RuntimeError, MemoryError) as error:
        raise draco.error(f"cannot be decompressed ({error})") from None
    if not isinstance(mesh, DracoPy.DracoMesh):
        raise draco.error("holds points instead of triangles")
    by_id = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
    ids = draco.child("attributes")
    return mesh.faces, {key: ids.option(key, by_id) for key in ids.values}
