"""Accessors as NumPy arrays: interleaved, quantised, sparse or plain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenes import limits
from scenes.checks import Floats
from scenes.gltf.document import Document
from scenes.gltf.entry import Entry

UNSIGNED_TYPES = {5121: "u1", 5123: "<u2", 5125: "<u4"}
COMPONENT_TYPES = {5120: "i1", 5122: "<i2", 5126: "<f4"} | UNSIGNED_TYPES
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}


class Accessors:
    """Reads each accessor once, and keeps count, since a small file can ask for any amount of memory."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._stored: dict[Entry, NDArray[Any]] = {}
        self._values_made = 0
        limits.ACCESSOR_VALUES.check(
            sum(a.whole("count") * a.option("type", WIDTHS) for a in document["accessors"])
        )

    def find(self, entry: Entry, key: str) -> Entry:
        return entry.follow(key, self._document["accessors"])

    def spend(self, values: int) -> None:
        """Account for numbers that are about to be copied out of accessors."""
        self._values_made += values
        limits.ACCESSOR_VALUES.check(self._values_made)

    def stored(self, accessor: Entry, *widths: int) -> NDArray[Any]:
        """(count, width) in the file's own type: a view of its buffer, unless it is sparse."""
        width = accessor.option("type", WIDTHS)
        if width not in widths:
            raise accessor.error(
                f"is a {accessor.text('type')}, but is used for {widths[0]} numbers at a time"
            )
        if accessor not in self._stored:
            self._stored[accessor] = self._read(accessor, width)
        return self._stored[accessor]

    def floats(self, entry: Entry, key: str, *widths: int) -> Floats:
        """(count, width) from the accessor that the entry names under `key`."""
        accessor = self.find(entry, key)
        stored = self.stored(accessor, *widths)
        self.spend(stored.size)
        return dequantized(stored, accessor)

    def _read(self, accessor: Entry, width: int) -> NDArray[Any]:
        shape = (accessor.whole("count"), width)
        dtype = accessor.option("componentType", COMPONENT_TYPES)
        if "bufferView" in accessor:
            values = self._elements(accessor, shape, dtype)
        else:
            values = np.broadcast_to(np.zeros((), dtype), shape)
        if sparse := accessor.child("sparse"):
            count = sparse.whole("count")
            indices = sparse.child("indices")
            rows = self._elements(indices, (count, 1), indices.option("componentType", UNSIGNED_TYPES))[:, 0]
            if count and rows.max() >= len(values):
                raise sparse.error(f"has the index {rows.max()}, which is out of range")
            values = values.copy()
            values[rows] = self._elements(sparse.child("values"), (count, width), dtype)
        return values

    def _elements(self, entry: Entry, shape: tuple[int, int], dtype: str) -> NDArray[Any]:
        data, stride = self._document.view(entry)
        count, width = shape
        size = np.dtype(dtype).itemsize
        offset = entry.whole("byteOffset", 0)
        if not count:
            return np.empty(shape, dtype)
        stride = stride or width * size
        if stride < width * size:
            raise entry.error(f"has elements of {width * size} bytes that lie only {stride} apart")
        if offset + (count - 1) * stride + width * size > len(data):
            raise entry.error(f"has {count:,} elements, which reach past the end of its buffer view")
        return np.ndarray(shape, dtype, data, offset, (stride, size))


def dequantized(stored: NDArray[Any], accessor: Entry) -> Floats:
    """Stored numbers as floats. Normalised integers span 0 to 1, or -1 to 1."""
    values = stored.astype(np.float32, copy=False)
    if stored.dtype.kind in "iu" and accessor.typed("normalized", bool, False):
        values /= np.iinfo(stored.dtype).max
        np.maximum(values, -1, out=values)
    return values
