"""A scene on the device, kept in step with its animation and with the user's edits."""

import enum
import functools
import operator

import numpy as np
from numpy.typing import NDArray

import scenes
from scenes import Pose, Scene
from tracer.geometry import records
from tracer.geometry.world import World
from tracer.lights.lighting import Lighting
from tracer.shading.materials import Assets, Materials


class Change(enum.IntEnum):
    """Each includes those before it."""

    NOTHING = 0
    LIGHTING = 1  # something has moved, or a lamp has changed
    APPEARANCE = 2  # what emits may look different


class Stage:
    """Everything is built for time 0, so a frame does not depend on which frames came before it."""

    pose: Pose
    materials: Materials
    world: World
    lighting: Lighting
    _edits: int

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._backdrop = scene.environment, 1.0
        self._build(scene.pose(0.0), np.zeros(0, bool))

    @property
    def assets(self) -> Assets:
        return self.world.assets(self.materials)

    def show(self, time: float, previous: Pose | None, light_scale: float) -> Change:
        """Moves to `time`, with motion since `previous`. Tells what differs from the last call."""
        pose = self.scene.pose(time)
        edits = scenes.edit_count()
        edited = edits != self._edits
        self._edits = edits
        appearance = self.materials.update() if edited else False
        moving = self._outgrown(pose)
        if moving is not None:
            self._build(pose, moving)
        if previous is None or len(previous.world_from_node) != len(pose.world_from_node):
            previous = pose
        moved = self.world.follow(pose, previous)
        self.pose = pose
        backdrop = self.scene.environment, light_scale
        appearance |= moving is not None or backdrop != self._backdrop
        self._backdrop = backdrop
        lit = self.lighting.update(pose, self.scene.environment, light_scale, moved, edited)
        if appearance:
            return Change.APPEARANCE
        return Change.LIGHTING if lit or moved else Change.NOTHING

    def _outgrown(self, pose: Pose) -> NDArray[np.bool_] | None:
        """If the device's geometry no longer fits the scene: the nodes to treat as moving from now on."""
        moving = self.world.moving
        if self.scene.revision != self._revision or self.materials.words != self._words:
            return moving
        if pose.world_from_node is not self.pose.world_from_node:
            merged = self.world.merged_nodes
            shifted = (pose.world_from_node[merged] != self._merged_at).any(axis=(1, 2))
            if shifted.any():
                moving = moving.copy()
                moving[merged[shifted]] = True
                return moving
            if self._mirrored(pose) != self._built_mirrored:
                return moving
        return None

    def _mirrored(self, pose: Pose) -> list[bool]:
        """Deforming meshes are stored in world space, so their winding depends on the pose."""
        return [parts[0].is_mirrored(pose) for parts in self.world.layout.deforming]

    def _build(self, pose: Pose, moved_before: NDArray[np.bool_]) -> None:
        scene = self.scene
        moving = self.scene.animated_nodes().copy()
        moving[: len(moved_before)] |= moved_before
        used = list(dict.fromkeys(mesh.material for node in scene.nodes for mesh in node.meshes))
        if not hasattr(self, "materials") or used != self.materials.materials:
            self.materials = Materials(used)
        self.pose = pose
        self._revision = scene.revision
        self._edits = scenes.edit_count()
        self._words = dict(self.materials.words)
        self.world = World(scene, pose, moving, self._words)
        self._merged_at = pose.world_from_node[self.world.merged_nodes]
        self._built_mirrored = self._mirrored(pose)
        self.lighting = Lighting(scene, pose, self.world, self.materials)
        self.traits = functools.reduce(operator.or_, self._words.values(), 0) >> records.TRAITS_SHIFT
        self.generation = object()
        """Replaced whenever triangles and instances are numbered anew."""
