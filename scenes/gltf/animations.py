"""Animation channels as tracks."""

from collections.abc import Iterator
from typing import Any

from scenes.animation import Animation, Interpolation, Track
from scenes.errors import within
from scenes.gltf.accessors import Accessors
from scenes.gltf.document import Document
from scenes.gltf.entry import Entry
from scenes.gltf.nodes import Tree

INTERPOLATIONS: dict[str, Interpolation] = {"STEP": "step", "LINEAR": "linear", "CUBICSPLINE": "cubic"}
# A channel's path, the attribute of `Node` that it drives, and the width of its accessor.
PATHS = {
    "translation": ("translation", 3),
    "rotation": ("rotation", 4),
    "scale": ("scale", 3),
    "weights": ("morph_weights", 1),
}


def read_animations(document: Document, accessors: Accessors, tree: Tree) -> list[Animation]:
    return [
        Animation(entry.text("name"), list(_tracks(document, accessors, tree, entry)))
        for entry in document["animations"]
    ]


def _tracks(document: Document, accessors: Accessors, tree: Tree, animation: Entry) -> Iterator[Track]:
    samplers = animation.children("samplers")
    for channel in animation.children("channels"):
        target = channel.child("target")
        if "node" not in target:  # It belongs to an extension, which has had its warning.
            continue
        entry = target.follow("node", document["nodes"])
        if (path := target.typed("path", str)) not in PATHS:
            document.warn(f"{target.place} animates {path!r:.60}, which is not supported and is ignored")
            continue
        attribute, width = PATHS[path]
        nodes = [tree.nodes[entry]] if entry in tree.nodes else []
        if attribute == "morph_weights":
            nodes = [node for node in tree.instances.get(entry, nodes) if node.morph_weights is not None]
        sampler = channel.follow("sampler", samplers)
        interpolation = sampler.option("interpolation", INTERPOLATIONS, "LINEAR")
        for node in nodes:
            times: Any = accessors.floats(sampler, "input", 1)[:, 0]
            values: Any = accessors.floats(sampler, "output", width)
            per_key = 3 if interpolation == "cubic" else 1
            if not len(times) or not values.size or len(values) % (len(times) * per_key):
                raise sampler.error(f"has {len(values):,} values for {len(times):,} times")
            values = values.reshape((len(times), 3, -1) if interpolation == "cubic" else (len(times), -1))
            with within(sampler.place):
                track = Track(node, attribute, times, values, interpolation)
            yield track
