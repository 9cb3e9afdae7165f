"""The node tree, with its cameras, lights, skins and instances."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from scenes import checks, limits
from scenes.camera import Camera
from scenes.checks import Doubles
from scenes.errors import within
from scenes.gltf.accessors import Accessors
from scenes.gltf.document import Document
from scenes.gltf.entry import Entry
from scenes.gltf.materials import Materials
from scenes.gltf.meshes import read_meshes
from scenes.hierarchy import IDENTITY_PARTS, PARTS, matrices_from
from scenes.light import Light
from scenes.mesh import Mesh, Skin
from scenes.node import Node, checked_part
from scenes.scene import Scene

LIGHTS = "KHR_lights_punctual"


class Tree:
    """Adds the file's default scene to `scene`, depth first, and remembers what became of each node."""

    def __init__(self, document: Document, accessors: Accessors, materials: Materials, scene: Scene) -> None:
        self._document, self._accessors, self._scene = document, accessors, scene
        self.nodes: dict[Entry, Node] = {}
        self.instances: dict[Entry, list[Node]] = {}
        """The children that EXT_mesh_gpu_instancing gave a node."""

        limits.NODES.check(len(document["nodes"]))
        parents = self._parents()
        shown = dict.fromkeys(self._descend(self._roots(parents)))
        # A skeleton may hang outside the scene. It is then added bare, since it still has to move.
        skins = self._followed(shown, "skin", "skins")
        joints = [joint for skin in skins for joint in self._listed(skin, "joints")]
        needed = _with_ancestors([*shown, *joints], parents)
        order = [entry for entry in self._forest(parents) if entry in needed]
        self._indices = {entry: index for index, entry in enumerate(order)}

        self._meshes = read_meshes(document, accessors, materials, self._followed(shown, "mesh", "meshes"))
        placed = (entry.follow("mesh", document["meshes"]) for entry in shown if "mesh" in entry)
        limits.INSTANCES.check(sum(len(self._meshes[mesh]) for mesh in placed))
        self._skins = {skin: self._skin(skin) for skin in skins}
        self._lights = document.root.extension(LIGHTS).children("lights")
        for entry in order:
            parent = self.nodes[parents[entry]] if entry in parents else None
            contents = self._contents(entry) if entry in shown else {}
            placement = _placement(entry)
            with within(entry.place):
                self.nodes[entry] = scene.add(parent=parent, name=entry.text("name"), **contents, **placement)
        self._add_instances([entry for entry in shown if _instancing(entry)])
        scene.cameras.sort(key=self._camera_order(shown).__getitem__)

    def _listed(self, entry: Entry, key: str) -> list[Entry]:
        nodes = self._document["nodes"]
        return [nodes[index] for index in entry.indices(key, len(nodes))]

    def _followed(self, entries: Iterable[Entry], key: str, collection: str) -> list[Entry]:
        """What the entries that have `key` point to, each once."""
        return list(dict.fromkeys(e.follow(key, self._document[collection]) for e in entries if key in e))

    def _parents(self) -> dict[Entry, Entry]:
        parents: dict[Entry, Entry] = {}
        for entry in self._document["nodes"]:
            for child in self._listed(entry, "children"):
                if child in parents:
                    raise child.error("is listed as a child twice, so the nodes form a cycle or a graph")
                parents[child] = entry
        return parents

    def _forest(self, parents: dict[Entry, Entry]) -> list[Entry]:
        """Every node, parents first."""
        nodes = self._document["nodes"]
        order = self._descend([entry for entry in nodes if entry not in parents])
        if len(order) < len(nodes):
            reached = set(order)
            stranded = next(entry for entry in nodes if entry not in reached)
            raise stranded.error("is in or below a cycle of nodes")
        return order

    def _roots(self, parents: dict[Entry, Entry]) -> list[Entry]:
        if not (scenes := self._document["scenes"]):
            return [entry for entry in self._document["nodes"] if entry not in parents]
        return self._listed(scenes[self._document.root.whole("scene", 0, below=len(scenes))], "nodes")

    def _descend(self, roots: list[Entry]) -> list[Entry]:
        reached: dict[Entry, None] = {}
        stack = roots[::-1]
        while stack:
            if (entry := stack.pop()) not in reached:
                reached[entry] = None
                stack += self._listed(entry, "children")[::-1]
        return list(reached)

    def _camera_order(self, shown: Iterable[Entry]) -> dict[Node, int]:
        """Cameras are numbered as the file numbers them, wherever they hang in the tree."""
        return {self.nodes[entry]: entry.whole("camera") for entry in shown if "camera" in entry}

    def _contents(self, entry: Entry) -> dict[str, Any]:
        contents: dict[str, Any] = {}
        if "mesh" in entry and not _instancing(entry):
            contents["meshes"], contents["morph_weights"] = self._meshes_of(entry)
        if "skin" in entry:
            contents["skin"] = self._skins[entry.follow("skin", self._document["skins"])]
        if "camera" in entry:
            contents["camera"] = _camera(entry.follow("camera", self._document["cameras"]))
        if reference := entry.extension(LIGHTS):
            contents["light"] = _light(reference.follow("light", self._lights))
        return contents

    def _meshes_of(self, entry: Entry) -> tuple[tuple[Mesh, ...], Any]:
        """A node's meshes, and their morph weights if the file gives any."""
        source = entry.follow("mesh", self._document["meshes"])
        meshes = self._meshes[source]
        morphing = any(mesh.morph_count for mesh in meshes)
        return meshes, entry.get("weights", source.get("weights")) if morphing else None

    def _skin(self, skin: Entry) -> Skin:
        joints = np.array([self._indices[joint] for joint in self._listed(skin, "joints")], np.int32)
        inverse_bind: Any = np.broadcast_to(np.eye(4), (len(joints), 4, 4))
        if "inverseBindMatrices" in skin:
            columns = self._accessors.floats(skin, "inverseBindMatrices", 16)
            inverse_bind = columns[: len(joints)].reshape(-1, 4, 4).swapaxes(1, 2)
        with within(skin.place):
            return Skin(joints, inverse_bind)

    def _add_instances(self, entries: list[Entry]) -> None:
        counts = [self._instance_count(_instancing(entry)) for entry in entries]
        limits.INSTANCES.check(sum(counts))
        for entry, count in zip(entries, counts, strict=True):
            meshes, weights = self._meshes_of(entry)
            parent = self.nodes[entry]
            matrices = self._instance_matrices(_instancing(entry), count)
            with within(entry.place):
                self.instances[entry] = self._scene.add_instances(
                    meshes, matrices, parent=parent, name=parent.name
                )
                if weights is not None:
                    for node in self.instances[entry]:
                        node.morph_weights = weights

    def _instance_count(self, attributes: Entry) -> int:
        counts = {self._accessors.find(attributes, key).whole("count") for key in attributes.values}
        if len(counts) > 1:
            raise attributes.error("differ in their number of instances")
        return counts.pop()

    def _instance_matrices(self, attributes: Entry, count: int) -> Doubles:
        parts = np.tile(IDENTITY_PARTS, (count, 1))
        for part, columns in PARTS.items():
            if part.upper() in attributes:
                values = self._accessors.floats(attributes, part.upper(), columns.stop - columns.start)
                with within(attributes.place):
                    parts[:, columns] = checked_part(part, values, (count,))
        return matrices_from(parts)


def _with_ancestors(entries: list[Entry], parents: dict[Entry, Entry]) -> set[Entry]:
    found = set()
    while entries:
        if (entry := entries.pop()) not in found:
            found.add(entry)
            if entry in parents:
                entries.append(parents[entry])
    return found


def _instancing(node: Entry) -> Entry:
    return node.extension("EXT_mesh_gpu_instancing").child("attributes") if "mesh" in node else Entry({})


def _placement(node: Entry) -> dict[str, Any]:
    identity = tuple(np.eye(4).flat)
    if "matrix" in node and (columns := node.numbers("matrix", identity)) != identity:
        return {"matrix": np.reshape(columns, (4, 4)).T}
    return {part: node.get(part) for part in PARTS}


def _camera(camera: Entry) -> Camera:
    kind = camera.option("type", {kind: kind for kind in ("perspective", "orthographic")})
    lens = camera.child(kind)
    size: dict[str, Any] = (
        {"fov_y": lens.number("yfov")} if kind == "perspective" else {"half_height": abs(lens.number("ymag"))}
    )
    near = max(lens.number("znear", 0), 0)
    name = camera.text("name")
    with within(camera.place):
        return Camera(near=near, name=name, **size)


def _light(light: Entry) -> Light:
    spot = light.child("spot")
    with within(light.place):
        inner, outer = (
            min(checks.number(key, spot.get(key, default)), math.pi / 2)
            for key, default in (("innerConeAngle", 0), ("outerConeAngle", math.pi / 4))
        )
        return Light(
            kind=light.get("type"),
            color=light.get("color", (1, 1, 1)),
            intensity=light.get("intensity", 1),
            range=light.get("range") or math.inf,
            inner_angle=inner,
            outer_angle=outer,
            name=light.get("name", ""),
        )
