"""One animation, prepared to pose one scene quickly."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from scenes import checks
from scenes.animation import Animation, Curves, Track
from scenes.checks import Doubles, Floats
from scenes.errors import SceneError
from scenes.hierarchy import PARTS, Hierarchy, matrices_from, propagate
from scenes.limits import LARGEST_COORDINATE
from scenes.node import Node


def _batches(tracks: Iterable[Track]) -> list[tuple[list[Track], Curves]]:
    groups = defaultdict(list)
    for track in tracks:
        groups[track.attribute, track.interpolation, track.values.shape[-1]].append(track)
    return [(group, Curves(group)) for group in groups.values()]


def _node_indices(tracks: Iterable[Track]) -> list[int]:
    return [track.target.index for track in tracks if isinstance(track.target, Node)]


class NodePlayback:
    """Poses the nodes, and recomputes only those that the animation moves. Stale once nodes are added."""

    def __init__(self, animation: Animation, hierarchy: Hierarchy) -> None:
        for track in animation.tracks:
            if isinstance(track.target, Node) and track.target.hierarchy is not hierarchy:
                raise SceneError(f"animation {animation.name!r} drives {track.target} of another scene")
        self.animation = animation
        self._hierarchy = hierarchy

        moves = [track for track in animation.tracks if track.attribute in PARTS]
        self._driven = np.unique(np.array(_node_indices(moves), np.intp))
        self._moves = [
            (self._driven.searchsorted(_node_indices(tracks)), PARTS[tracks[0].attribute], curves)
            for tracks, curves in _batches(moves)
        ]
        morphs = _batches(track for track in animation.tracks if track.attribute == "morph_weights")
        self._morphs = [(_node_indices(tracks), curves) for tracks, curves in morphs]

        self.moving = moving = checks.frozen(hierarchy.with_descendants(self._driven), np.bool_)
        self._carried = np.setdiff1d(np.flatnonzero(moving), self._driven)
        levels = (
            (children[moving[children]], parents[moving[children]])
            for children, parents in hierarchy.levels()
        )
        self._levels = [level for level in levels if len(level[0])]

        self._edits, self._time = -1, 0.0
        self._parts: Doubles = np.empty(0)
        self._world: Doubles = np.empty(0)

    def world(self, time: float) -> Doubles:
        """(N, 4, 4) `world_from_node`: the last array again if nothing has moved, else a new one."""
        edited = self._edits != self._hierarchy.edits
        if not edited and (time == self._time or not self._moves):
            return self._world
        parts = self._hierarchy.parts(self._driven) if edited else self._parts.copy()
        for rows, columns, curves in self._moves:
            parts[rows, columns] = curves.sample(time)
        if edited or (parts != self._parts).any():
            world = self._hierarchy.world() if edited else self._world.copy()
            if len(self._carried):
                world[self._carried] = self._hierarchy.matrices[self._carried]
            world[self._driven] = changed = matrices_from(parts)
            if edited or self._levels:
                changed = propagate(world, self._levels)
            # Transforms that are each within the limit can multiply to anything.
            if not np.abs(changed).max(initial=0) <= LARGEST_COORDINATE:
                checks.finite("world transforms", world, world.shape, np.float64, LARGEST_COORDINATE)
            world.flags.writeable = False
            self._world = world
        self._edits, self._time, self._parts = self._hierarchy.edits, time, parts
        return self._world

    def morph_weights(self, time: float) -> dict[int, Floats]:
        """The weights that the animation drives, by node index."""
        return {
            node: weights
            for nodes, curves in self._morphs
            for node, weights in zip(nodes, checks.frozen(curves.sample(time), np.float32), strict=True)
        }


class AttributePlayback:
    """Assigns the animated attributes of lights and materials."""

    def __init__(self, animation: Animation) -> None:
        tracks = [track for track in animation.tracks if not isinstance(track.target, Node)]
        self._original = [(track, getattr(track.target, track.attribute)) for track in tracks]
        # A cubic may overshoot into values that are refused, so it is held within the range of its keys.
        self._batches = [
            (group, curves, [t.keys.min(axis=0) for t in group], [t.keys.max(axis=0) for t in group])
            for group, curves in _batches(tracks)
        ]

    def assign(self, time: float) -> None:
        for tracks, curves, low, high in self._batches:
            for track, value in zip(tracks, curves.sample(time).clip(low, high).tolist(), strict=True):
                setattr(track.target, track.attribute, value if len(value) > 1 else value[0])

    def restore(self) -> None:
        """Put back the values from before the animation played."""
        for track, value in self._original:
            setattr(track.target, track.attribute, value)
