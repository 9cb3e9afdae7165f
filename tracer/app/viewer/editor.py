"""Edits to lights and materials, to watch a denoiser react."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from imgui_bundle import imgui

from scenes import Light, Material, Node, Scene, Track, transforms
from scenes.animation import Curves
from scenes.checks import Doubles
from tracer.app.viewer import widgets
from tracer.app.viewer.drawing import DIM, text, tooltip
from tracer.app.viewer.views import GAMMA

type Target = Node | Light | Material

MOST_LISTED = 200  # the rest can be picked with a double click
STEEPEST = 89  # degrees; straight up, a direction has no heading


class Editor:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        materials = dict.fromkeys(mesh.material for node in scene.nodes for mesh in node.meshes)
        self._materials = _numbered({one: one.name or "material" for one in list(materials)[:MOST_LISTED]})
        lights = [node for node in scene.nodes if node.light or _emitters(node)]
        self._lights = _numbered({node: _name(node) for node in lights[:MOST_LISTED]})
        self._emitters = {node: _emitters(node) for node in self._lights}  # kept, since they may go dark
        self._light = next(iter(self._lights), None)
        self._material = next(iter(self._materials), None)
        self._step = (math.dist(*scene.bounds(scene.pose(0))) or 1) / 1000  # metres for a pixel of drag
        self._originals: dict[tuple[Target, str], tuple[Any, Track | None]] = {}

    def pick(self, object_id: int) -> bool:
        """Turns to an object's material, and to its light if it glows. False if there is no object."""
        if object_id < 0 or not (node := self.scene.nodes[object_id]).meshes:
            return False
        self._material = material = node.meshes[0].material
        self._materials.setdefault(material, material.name or _name(node))
        if emitters := _emitters(node):
            self._light, self._emitters[node] = node, emitters
            self._lights.setdefault(node, _name(node))
        return True

    def draw(self, time: float) -> None:
        if self._light:
            _, light = widgets.choose(widgets.row("Light"), self._light, self._lights)
            self._light = light
            self._edit_power(light)
            if light.light and light.light.kind == "directional":
                self._edit_direction(light, time)
            else:
                self._edit_position(light, time)
        if self._material:
            _, material = widgets.choose(widgets.row("Material"), self._material, self._materials)
            self._material = material
            self._edit_material(material)
        text("Double-click an object to pick it.", DIM)

    def hold(self, target: Target, attribute: str, value: Any) -> None:
        """Sets an attribute. If it is animated, its track stands still, and the others play on."""
        track = _track(self.scene, target, attribute)
        self._originals.setdefault((target, attribute), (getattr(target, attribute), track))
        self._set(
            target, attribute, value, track and Track(target, attribute, track.times[-1:], np.array([value]))
        )

    def restore(self, target: Target, attribute: str) -> None:
        """Gives an attribute back the value and the track that it had before the first edit."""
        if original := self._originals.pop((target, attribute), None):
            self._set(target, attribute, *original)

    def _set(self, target: Target, attribute: str, value: Any, track: Track | None) -> None:
        setattr(target, attribute, value)
        if track and (animation := self.scene.animation):
            others = [one for one in self.scene.animations if one is not animation]
            self.scene.animations = [replace(animation, tracks=[*animation.tracks, track]), *others]
            self.scene.select_animation(0)

    def _offer_restoring(self, about: str, attribute: str, *targets: Target) -> None:
        """For the widget that was drawn last."""
        if imgui.is_item_clicked(imgui.MouseButton_.right):
            for target in targets:
                self.restore(target, attribute)
        tooltip(f"{about} Right-click for the scene's value.")

    def _edit_material(self, material: Material) -> None:
        flags = imgui.ColorEditFlags_.display_hex | imgui.ColorEditFlags_.no_options
        shown = np.power(material.base_color, 1 / GAMMA).tolist()  # the picker shows screen colours
        label = widgets.row("Tint" if material.base_color_texture else "Colour")
        changed, color = imgui.color_edit3(label, shown, flags)
        if changed:
            self.hold(material, "base_color", tuple(np.clip(color, 0, 1) ** GAMMA))
        self._offer_restoring("The base colour, which multiplies any texture.", "base_color", material)

        form = "%.2f × map" if material.metallic_roughness_texture else "%.2f"
        changed, roughness = widgets.slider(widgets.row("Roughness"), material.roughness, 0, 1, form)
        if changed:
            self.hold(material, "roughness", roughness)
        self._offer_restoring("From a mirror finish to a matt one.", "roughness", material)

    def _edit_power(self, node: Node) -> None:
        emitters = self._emitters[node]
        power = node.light.intensity if node.light else max(max(one.emission) for one in emitters)
        step, clamped = max(power, 1e-3) / 50, imgui.SliderFlags_.always_clamp
        changed, wanted = imgui.drag_float(widgets.row("Power"), power, step, 1e-6, 1e12, "%.4g", clamped)
        if node.light:
            if changed:
                self.hold(node.light, "intensity", wanted)
            self._offer_restoring("The light's intensity. Drag to change it.", "intensity", node.light)
        else:
            for one in emitters if changed else ():
                tint = np.divide(one.emission, power) if power else np.ones(3)
                self.hold(one, "emission", (tint * wanted).tolist())
            self._offer_restoring("The surface's radiance. Drag to change it.", "emission", *emitters)

    def _edit_position(self, node: Node, time: float) -> None:
        shown = node.translation
        if (animation := self.scene.animation) and (track := _track(self.scene, node, "translation")):
            shown = Curves([track]).sample(animation.looped(time))[0]
        label = widgets.row("Position")
        changed, position = imgui.drag_float3(label, shown.tolist(), self._step, format="%.3g")
        if changed:
            self.hold(node, "translation", position)
        self._offer_restoring("X, Y and Z in metres. Drag one to change it.", "translation", node)

    def _edit_direction(self, node: Node, time: float) -> None:
        world_from_node = self.scene.pose(time).world_from_node
        x, y, z = world_from_node[node.index, :3, 2]  # toward the light
        heading, height = np.degrees([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))])
        turned, heading = widgets.slider(widgets.row("Heading"), heading, -180, 180, "%.0f°")
        self._offer_restoring("Where the light comes from, about the vertical.", "rotation", node)
        raised, height = widgets.slider(widgets.row("Height"), height, -STEEPEST, STEEPEST, "%.0f°")
        self._offer_restoring("How far the light stands above the horizon.", "rotation", node)
        if turned or raised:
            world_from_parent = world_from_node[node.parent.index] if node.parent else np.eye(4)
            self.hold(node, "rotation", aimed(world_from_parent, heading, height))


def aimed(world_from_parent: Doubles, heading: float, height: float) -> Doubles:
    """The local rotation of a light that shines from a direction in the world, given in degrees."""
    around, up = np.radians([heading, height])
    toward = np.sin(around) * np.cos(up), np.sin(up), np.cos(around) * np.cos(up)
    local = np.linalg.pinv(world_from_parent[:3, :3]) @ toward
    return transforms.quaternion_from(transforms.look_at(local, (0, 0, 0))[:3, :3])


def _track(scene: Scene, target: object, attribute: str) -> Track | None:
    tracks = scene.animation.tracks if scene.animation else ()
    return next((track for track in tracks if track.target is target and track.attribute == attribute), None)


def _emitters(node: Node) -> set[Material]:
    return {mesh.material for mesh in node.meshes if any(mesh.material.emission)}


def _numbered[Key](names: dict[Key, str]) -> dict[Key, str]:
    """With a number after each name that is shared."""
    totals, seen, result = Counter(names.values()), Counter[str](), {}
    for key, name in names.items():
        seen[name] += 1
        result[key] = f"{name} {seen[name]}" if totals[name] > 1 else name
    return result


def _name(node: Node) -> str:
    return node.name or f"node {node.index}"
