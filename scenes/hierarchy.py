"""The nodes' local transforms, in arrays, and their product down the tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenes.checks import Doubles
from scenes.transforms import compose, decompose

Nodes = NDArray[np.intp]
Level = tuple[Nodes, Nodes]

ROOT = -1
PARTS = {"translation": slice(0, 3), "rotation": slice(3, 7), "scale": slice(7, 10)}
IDENTITY_PARTS = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1], np.float64)


def matrices_from(parts: Doubles) -> Doubles:
    """(..., 4, 4) from (..., 10) laid out as `PARTS`."""
    return compose(*(parts[..., columns] for columns in PARTS.values()))


class Hierarchy:
    """A forest in which every parent comes before its children.

    A node's matrix is what counts, so it may shear. Its parts (translation, rotation, scale) are the ones
    last set, or are found from the matrix when first needed; until then they are NaN.
    """

    def __init__(self) -> None:
        self.count = 0
        self.edits = 0
        """Rises when a node is added or moved."""
        self.parents: Nodes = np.empty(0, np.intp)
        self.matrices: Doubles = np.empty((0, 4, 4))
        self._depths: Nodes = np.empty(0, np.intp)
        self._parts: Doubles = np.empty((0, len(IDENTITY_PARTS)))
        self._levels: list[Level] | None = None

    def extend(self, parent: int, matrices: Doubles, parts: Doubles | None = None) -> range:
        """Add children of `parent` (or of `ROOT`) with these (n, 4, 4) matrices, and return their indices."""
        start = self.count
        stop = self.count + len(matrices)
        if stop > len(self.parents):
            capacity = max(stop, 2 * start)
            self.parents, self._depths = _grown(self.parents, capacity), _grown(self._depths, capacity)
            self.matrices, self._parts = _grown(self.matrices, capacity), _grown(self._parts, capacity)
        self.parents[start:stop] = parent
        self._depths[start:stop] = 0 if parent == ROOT else self._depths[parent] + 1
        self.matrices[start:stop] = matrices
        self._parts[start:stop] = np.nan if parts is None else parts
        self.count = stop
        self._levels = None
        self.edits += 1
        return range(start, stop)

    def parts(self, nodes: Nodes) -> Doubles:
        """A copy of the (n, 10) parts of `nodes`."""
        unknown = nodes[np.isnan(self._parts[nodes, 0])]
        if len(unknown):
            self._parts[unknown] = np.hstack(decompose(self.matrices[unknown]))
        return self._parts[nodes]

    def set_part(self, node: int, part: str, value: Doubles) -> None:
        parts = self.parts(np.array([node]))[0]
        if not np.array_equal(parts[PARTS[part]], value):
            parts[PARTS[part]] = value
            self._parts[node] = parts
            self.matrices[node] = matrices_from(parts)
            self.edits += 1

    def set_matrices(self, nodes: Nodes, matrices: Doubles) -> None:
        if not np.array_equal(self.matrices[nodes], matrices):
            self._parts[nodes], self.matrices[nodes] = np.nan, matrices
            self.edits += 1

    def levels(self) -> list[Level]:
        """The nodes that have a parent, and those parents, by depth."""
        if self._levels is None:
            depths = self._depths[: self.count]
            groups = np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths))[:-1])
            self._levels = [(nodes, self.parents[nodes]) for nodes in groups[1:]]
        return self._levels

    def with_descendants(self, nodes: Nodes) -> NDArray[np.bool_]:
        """(N,): whether each node is one of `nodes` or lies below one."""
        marked = np.zeros(self.count, bool)
        marked[nodes] = True
        for children, parents in self.levels():
            marked[children] |= marked[parents]
        return marked

    def world(self) -> Doubles:
        """(N, 4, 4) `world_from_node`."""
        return propagate(self.matrices[: self.count].copy(), self.levels())


@np.errstate(over="ignore", invalid="ignore")
def propagate(matrices: Doubles, levels: list[Level]) -> Doubles:
    """Turn the local matrices of the nodes in `levels` into world matrices, in place."""
    for children, parents in levels:
        matrices[children] = matrices.take(parents, axis=0) @ matrices.take(children, axis=0)
    return matrices


def _grown(array: NDArray[Any], capacity: int) -> NDArray[Any]:
    result = np.empty((capacity, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result
