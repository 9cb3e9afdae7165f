"""Edits to lights and materials, to watch a denoiser react."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from imgui_bundle import imgui

from scenes import Light, Material, Node, Scene, Track
from scenes.animation import Curves
from tracer.app.viewer import widgets
from tracer.app.viewer.drawing import DIM, text
from tracer.app.viewer.views import GAMMA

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
        self._emitters = {node: _emitters(node) for node in self._lights}  # kept, since they may go dark
        self._light = next(iter(self._lights), None)
        self._material = next(iter(self._materials), None)
        self._step = (math.dist(*scene.bounds(scene.pose(0))) or 1) / 1000  # metres for a pixel of drag

    def pick(self, object_id: int) -> None:
        if object_id >= 0 and (node := self.scene.nodes[object_id]).meshes:
            self._material = material = node.meshes[0].material
            self._materials.setdefault(material, material.name or _name(node))
            if emitters := _emitters(node):
                self._light, self._lights[node], self._emitters[node] = node, _name(node), emitters

    def draw(self, time: float) -> None:
        if self._light:
            _, self._light = widgets.choose(widgets.row("Light"), self._light, self._lights)
            self._edit_light(self._light, time)
        if self._material:
            _, material = widgets.choose(widgets.row("Material"), self._material, self._materials)
            self._material = material
            flags = imgui.ColorEditFlags_.display_hex | imgui.ColorEditFlags_.no_options
            shown = np.power(material.base_color, 1 / GAMMA).tolist()  # the picker shows screen colours
            changed, color = imgui.color_edit3(widgets.row("Colour"), shown, flags)
            if changed:
                hold(self.scene, material, "base_color", tuple(np.clip(color, 0, 1) ** GAMMA))
            changed, roughness = widgets.slider(widgets.row("Roughness"), material.roughness, 0, 1)
            if changed:
                hold(self.scene, material, "roughness", roughness)
        text("Double-click an object to pick it.", DIM)

    def _edit_light(self, node: Node, time: float) -> None:
        emitters = self._emitters[node]
        power = node.light.intensity if node.light else max(max(one.emission) for one in emitters)
        changed, wanted = imgui.drag_float(
            widgets.row("Power"),
            power,
            max(power, 1e-3) / 50,
            1e-6,
            1e12,
            "%.4g",
            imgui.SliderFlags_.always_clamp,
        )
        if changed and node.light:
            hold(self.scene, node.light, "intensity", wanted)
        elif changed:
            for one in emitters:
                tint = np.divide(one.emission, power) if power else np.ones(3)
                hold(self.scene, one, "emission", (tint * wanted).tolist())
        shown = node.translation
        if (animation := self.scene.animation) and (track := _track(self.scene, node, "translation")):
            shown = Curves([track]).sample(animation.looped(time))[0]
        changed, position = imgui.drag_float3(
            widgets.row("Position"), shown.tolist(), self._step, format="%.3g"
        )
        if changed:
            hold(self.scene, node, "translation", position)


def hold(scene: Scene, target: Node | Light | Material, attribute: str, value: Any) -> None:
    """Sets an attribute. If it is animated, its track stands still from now on, and the others play on."""
    setattr(target, attribute, value)
    if (animation := scene.animation) and (track := _track(scene, target, attribute)):
        still = Track(target, attribute, track.times[-1:], np.array([value]))
        others = [one for one in scene.animations if one is not animation]
        scene.animations = [replace(animation, tracks=[*animation.tracks, still]), *others]
        scene.select_animation(0)


def _track(scene: Scene, target: object, attribute: str) -> Track | None:
    tracks = scene.animation.tracks if scene.animation else ()
    return next((track for track in tracks if track.target is target and track.attribute == attribute), None)


def _emitters(node: Node) -> set[Material]:
    return {mesh.material for mesh in node.meshes if any(mesh.material.emission)}


def _name(node: Node) -> str:
    return node.name or f"node {node.index}"
