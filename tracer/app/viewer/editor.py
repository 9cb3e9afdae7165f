"""Edits to lights and materials, to watch a denoiser react."""

import math

import numpy as np
from imgui_bundle import imgui

from scenes import Material, Node, Scene
from tracer.app.viewer import widgets
from tracer.app.viewer.overlays import text

MOST_LISTED = 200  # the rest can be picked with a double click


class Editor:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        materials = dict.fromkeys(mesh.material for node in scene.nodes for mesh in node.meshes)
        self._materials = {
            one: one.name or f"material {k}" for k, one in enumerate(list(materials)[:MOST_LISTED])
        }
        lights = [node for node in scene.nodes if node.light or _emitters(node)]
        self._lights = {node: _name(node) for node in lights[:MOST_LISTED]}
        self._light = next(iter(self._lights), None)
        self._material = next(iter(self._materials), None)
        self._step = (math.dist(*scene.bounds(scene.pose(0))) or 1) / 1000  # metres for a pixel of drag

    def pick(self, object_id: int) -> None:
        if object_id >= 0 and (node := self.scene.nodes[object_id]).meshes:
            self._material = material = node.meshes[0].material
            self._materials.setdefault(material, material.name or _name(node))
            if _emitters(node):
                self._light, self._lights[node] = node, _name(node)

    def draw(self) -> None:
        if self._light:
            _, self._light = widgets.choose("Light", self._light, self._lights)
            self._edit_light(self._light)
        if self._material:
            _, material = widgets.choose("Material", self._material, self._materials)
            self._material = material
            flags = imgui.ColorEditFlags_.float | imgui.ColorEditFlags_.no_options
            changed, color = imgui.color_edit3("Colour", list(material.base_color), flags)
            if changed:
                material.base_color = tuple(np.clip(color, 0, 1))
            changed, roughness = imgui.slider_float("Roughness", material.roughness, 0, 1, "%.2f")
            if changed:
                material.roughness = roughness
        text("Double-click an object to pick it.", dim=True)

    def _edit_light(self, node: Node) -> None:
        emitters = _emitters(node)
        power = node.light.intensity if node.light else max(max(one.emission) for one in emitters)
        changed, wanted = imgui.drag_float(
            "Power", power, max(power, 1e-3) / 50, 1e-6, 1e12, "%.4g", imgui.SliderFlags_.always_clamp
        )
        if changed and node.light:
            node.light.intensity = wanted
        elif changed:
            for one in emitters:
                one.emission = np.multiply(one.emission, wanted / power).tolist()
        changed, position = imgui.drag_float3(
            "Position", node.translation.tolist(), self._step, format="%.3g"
        )
        if changed:
            node.translation = position
        animation = self.scene.animation
        if animation and any(track.target in (node, node.light, *emitters) for track in animation.tracks):
            text("What is animated follows its animation.", dim=True)


def _emitters(node: Node) -> set[Material]:
    return {mesh.material for mesh in node.meshes if any(mesh.material.emission)}


def _name(node: Node) -> str:
    return node.name or f"node {node.index}"
