"""The scene graph: build it, edit it, and ask where everything is at a given time."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenes import checks, limits
from scenes.animation import Animation
from scenes.camera import Camera
from scenes.checks import Doubles, Floats
from scenes.environment import Environment
from scenes.errors import SceneError, within
from scenes.framing import frame
from scenes.hierarchy import IDENTITY_PARTS, PARTS, ROOT, Hierarchy, matrices_from
from scenes.light import Light
from scenes.mesh import Mesh, Skin
from scenes.node import Node, checked_matrices, checked_part, checked_weights
from scenes.playback import AttributePlayback, NodePlayback
from scenes.pose import Pose, boxes, enclosing

STILL = Animation("", ())
# Instants of the animation that the automatic camera keeps in view.
FRAMED_INSTANTS = 13


class Scene:
    """Nodes that carry meshes, lights and cameras; an environment; and animations, of which one plays."""

    def __init__(self, name: str = "scene") -> None:
        self.name = name
        self.nodes: list[Node] = []
        self.cameras: list[Node] = []
        """The nodes that carry a camera."""
        self.animations: list[Animation] = []
        """Append to it to animate the scene."""
        self.environment: Environment | None = None
        self.revision = 0
        """Rises when nodes are added."""

        self._hierarchy = Hierarchy()
        self._meshes: set[Mesh] = set()
        self._triangle_count = self._instance_count = 0
        self._morphing: list[Node] = []
        self._selected: Animation | None = None
        self._playback: NodePlayback | None = None
        self._attributes = AttributePlayback(STILL)
        self._automatic: dict[float, Camera] = {}
        self._placed: tuple[Node, bytes, Camera] | None = None

    def __repr__(self) -> str:
        return f"Scene({self.name!r}, {len(self.nodes):,} nodes, {self._triangle_count:,} triangles)"

    def add(
        self,
        meshes: Mesh | Iterable[Mesh] = (),
        *,
        light: Light | None = None,
        camera: Camera | None = None,
        parent: Node | None = None,
        translation: ArrayLike | None = None,
        rotation: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        matrix: ArrayLike | None = None,
        name: str = "",
        skin: Skin | None = None,
        morph_weights: ArrayLike | None = None,
    ) -> Node:
        """Add a node, placed in its parent by `matrix` or by translation, rotation (x, y, z, w) and scale.

        A camera's `world_from_camera` counts from the node. An unnamed node is named after what it carries.
        """
        with within(f"node {name or len(self.nodes)!r}"):
            meshes = _checked_meshes(meshes)
            checks.instance("light", light, Light, optional=True)
            checks.instance("camera", camera, Camera, optional=True)
            _check_skin(skin, meshes)
            weights = _initial_weights(morph_weights, meshes)
            matrices, parts = _placement(matrix, translation=translation, rotation=rotation, scale=scale)
            (index,) = self._extend(meshes, parent, matrices, parts)
        name = name or next((item.name for item in (camera, light, *meshes) if item), "")
        node = Node(self._hierarchy, index, name, parent, meshes, light, camera, skin, weights)
        self.nodes.append(node)
        if camera:
            self.cameras.append(node)
        if weights is not None:
            self._morphing.append(node)
        return node

    def add_instances(
        self,
        meshes: Mesh | Iterable[Mesh],
        matrices: ArrayLike,
        *,
        parent: Node | None = None,
        name: str = "",
    ) -> list[Node]:
        """Add one node for each of the (n, 4, 4) `matrices`, far faster than `add` in a loop."""
        meshes = _checked_meshes(meshes)
        weights = _initial_weights(None, meshes)
        indices = self._extend(meshes, parent, checked_matrices(matrices, (None,)))
        nodes = [
            Node(self._hierarchy, index, name, parent, meshes, morph_weights=weights) for index in indices
        ]
        self.nodes += nodes
        if weights is not None:
            self._morphing += nodes
        return nodes

    def set_matrices(self, nodes: Sequence[Node] | ArrayLike, matrices: ArrayLike) -> None:
        """Set the local transforms (n, 4, 4) of many nodes, given as nodes or as indices."""
        if isinstance(nodes, Sequence):
            nodes = np.array([self._index(node) if isinstance(node, Node) else node for node in nodes])
        indices = checks.indices("nodes", nodes, (None,), len(self.nodes)).astype(np.intp)
        self._hierarchy.set_matrices(indices, checked_matrices(matrices, (len(indices),)))

    @property
    def animation(self) -> Animation | None:
        """The animation that plays: the first, until another is selected."""
        active = self._selected or next(iter(self.animations), None)
        return None if active is STILL else active

    def select_animation(self, which: str | int | None) -> None:
        """Play the animation with that name or index. None plays nothing.

        "all" plays them together, for exporters that write one animation for each object.
        """
        if which is None:
            self._selected = STILL
        elif which == "all" and all(animation.name != which for animation in self.animations):
            tracks = [track for each in self.animations for track in each.tracks]
            cuts = [cut for each in self.animations for cut in each.cuts]
            self._selected = Animation("all", tracks, cuts)
        else:
            with within(self.name):
                self._selected = checks.pick("animation", which, self.animations)

    def animated_nodes(self) -> NDArray[np.bool_]:
        """(N,): whether the active animation can change each node's world transform."""
        return self._prepared().moving

    def pose(self, time: float = 0.0) -> Pose:
        """The scene at `time` seconds. Animated lights and materials are assigned their values."""
        playback = self._prepared()
        time = playback.animation.looped(checks.number("time", time))
        self._attributes.assign(time)
        return self._pose_nodes(playback, time)

    def bounds(self, pose: Pose) -> Doubles:
        """(2, 3): the least and the greatest corner of a box around all meshes, as deformed."""
        return enclosing(boxes(self.nodes, pose))

    def camera_at(self, pose: Pose, which: str | int | None = None, aspect: float = 16 / 9) -> Camera:
        """The camera with that name or index, in world space. The same object while it stands still.

        By default it is the first. A scene without any gets a fixed one that keeps the whole animation in an
        image of `aspect` (width / height).
        """
        if which is None and not self.cameras:
            return self._framed(checks.positive("aspect", aspect))
        node = self.cameras[0] if which is None else self._camera_node(which)
        world_from_node = pose.world_from_node[node.index]
        if self._placed is None or self._placed[:2] != (node, world_from_node.tobytes()):
            assert node.camera is not None
            camera = node.camera.moved(world_from_node @ node.camera.world_from_camera)
            self._placed = node, world_from_node.tobytes(), camera
        return self._placed[2]

    def _camera_node(self, which: str | int) -> Node:
        """Files name both a camera and its node, and either name will do."""
        for node in self.cameras:
            if node.camera and node.camera.name == which and all(n.name != which for n in self.cameras):
                return node
        with within(self.name):
            return checks.pick("camera", which, self.cameras)

    def _framed(self, aspect: float) -> Camera:
        playback = self._prepared()
        if aspect not in self._automatic:
            # A playback of its own leaves the array that `pose` hands out as it is.
            survey = NodePlayback(playback.animation, self._hierarchy)
            times = np.unique(np.linspace(0, playback.animation.duration, FRAMED_INSTANTS))
            changing = [
                n for n in self.nodes if survey.moving[n.index] or n.skin or n.morph_weights is not None
            ]
            found = [
                boxes(changing if time else self.nodes, self._pose_nodes(survey, time)) for time in times
            ]
            self._automatic[aspect] = frame(np.concatenate(found), aspect)
        return self._automatic[aspect]

    def _pose_nodes(self, playback: NodePlayback, time: float) -> Pose:
        weights = {
            node.index: node.morph_weights for node in self._morphing if node.morph_weights is not None
        }
        return Pose(playback.world(time), weights | playback.morph_weights(time))

    def _prepared(self) -> NodePlayback:
        """The playback for the present nodes and animation."""
        animation = self.animation or STILL
        playback = self._playback
        if playback is None or playback.animation is not animation:
            for node in self.nodes:
                if node.skin:  # Checked this late because joints may be added after their mesh.
                    checks.indices(f"the skin of {node}", node.skin.joints, (None,), len(self.nodes))
            self._playback = playback = NodePlayback(animation, self._hierarchy)
            self._attributes.restore()
            self._attributes = AttributePlayback(animation)
            self._automatic.clear()
        return playback

    def _index(self, node: Node) -> int:
        if not isinstance(node, Node) or node.hierarchy is not self._hierarchy:
            raise SceneError(f"{node!r} is not a node of this scene; use one that its `add` returned")
        return node.index

    def _extend(
        self, meshes: tuple[Mesh, ...], parent: Node | None, matrices: Doubles, parts: Doubles | None = None
    ) -> range:
        """Make room for nodes that all carry `meshes`, within the limits."""
        above = ROOT if parent is None else self._index(parent)
        triangles = self._triangle_count + sum(len(mesh.triangles) for mesh in set(meshes) - self._meshes)
        instances = self._instance_count + len(meshes) * len(matrices)
        limits.TRIANGLES.check(triangles)
        limits.INSTANCES.check(instances)
        limits.NODES.check(len(self.nodes) + len(matrices))
        self._triangle_count, self._instance_count = triangles, instances
        self._meshes.update(meshes)
        self._playback = None
        self.revision += 1
        return self._hierarchy.extend(above, matrices, parts)


def _checked_meshes(meshes: Mesh | Iterable[Mesh]) -> tuple[Mesh, ...]:
    given = meshes if isinstance(meshes, Iterable) else (meshes,)
    return tuple(checks.instance("each of meshes", mesh, Mesh) for mesh in given)


def _check_skin(skin: Skin | None, meshes: tuple[Mesh, ...]) -> None:
    checks.instance("skin", skin, Skin, optional=True)
    for mesh in meshes:
        if skin and mesh.joints is not None:
            checks.indices(f"the joints of mesh {mesh.name!r}", mesh.last_joint, (), len(skin.joints))


def _initial_weights(given: ArrayLike | None, meshes: tuple[Mesh, ...]) -> Floats | None:
    counts = {mesh.morph_count for mesh in meshes} - {0}
    if len(counts) > 1:
        raise SceneError("its meshes have different numbers of morph targets; put them on separate nodes")
    count = max(counts, default=0)
    if given is None and not count:
        return None
    weights = checked_weights(np.zeros(count) if given is None else given, count)
    return weights if count else None


def _placement(matrix: ArrayLike | None, **given: ArrayLike | None) -> tuple[Doubles, Doubles | None]:
    """One local matrix (1, 4, 4), and its parts if it was given as parts."""
    given = {part: value for part, value in given.items() if value is not None}
    if matrix is not None:
        if given:
            raise SceneError(f"it has both a matrix and a {next(iter(given))}; give only one")
        return checked_matrices(matrix)[None], None
    parts = IDENTITY_PARTS.copy()
    for part, value in given.items():
        parts[PARTS[part]] = checked_part(part, value)
    return matrices_from(parts)[None], parts
