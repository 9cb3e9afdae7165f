"""What moves and changes in front of the camera. Each act adds its nodes and returns their tracks."""

import math
from dataclasses import replace

import numpy as np

from scenes.animation import Track
from scenes.checks import Doubles
from scenes.generator import furniture, props
from scenes.generator.lighting import Lighting, color_attribute
from scenes.generator.model import Model, points
from scenes.generator.shots import ROWS, View, swing
from scenes.generator.site import EVENT_FRAMES, FPS, SECONDS, TIMES, Site
from scenes.light import Light
from scenes.material import Material
from scenes.mesh import smooth_normals
from scenes.node import Node
from scenes.scene import Scene
from scenes.shapes import sphere
from scenes.transforms import axis_angle, look_at, normalized, quaternion_from


def animate(site: Site, scene: Scene, view: View, lighting: Lighting) -> list[Track]:
    """Objects that move, lights that change, or both."""
    dice = site.dice
    tracks = []
    kind = dice.weighted({"objects": 4, "lights": 3, "both": 3})
    if kind != "lights":
        for _ in range(dice.count(1, 4)):
            tracks += dice.weighted({_rigid: 5, _fan: 1, _deforming: 3})(site, scene, view)
    if kind != "objects":
        sources = [source for source in lighting.sources if dice.chance(0.65)]
        if lighting.sun and dice.chance(0.6):
            tracks.append(_turning_sun(site, lighting.sun))
        if not sources or dice.chance(0.35):
            source, track = roving_lamp(site, scene, view, lighting.level)
            tracks.append(track)
            if dice.chance(0.4):
                sources.append(source)
        # One light always stays on, so that the picture is never black.
        lit = site.daylight
        for source in sources:
            tracks.append(_changing(site, source, may_go_out=lit or len(sources) < len(lighting.sources)))
            lit = True
    return tracks


def stage(site: Site, view: View) -> tuple[Doubles, float]:
    """A point in free view, and the metres that the image's height spans there."""
    dice = site.dice
    depth = max(view.clear, 0.5 * view.distance) * dice.between(0.55, 0.95)
    span = depth * view.pixel * ROWS
    in_view = np.array([dice.between(-0.6, 0.6) * span, dice.between(-0.3, 0.25) * span, depth])
    return view.eye + in_view @ view.axes, span


def wandering(site: Site, node: Node, view: View, center: Doubles, span: float) -> Track:
    dice = site.dice
    speed = site.dice.scale(0.3, 9) * span / ROWS
    offsets = [
        swing(dice, speed * share, span * share)
        for share in (0.9, dice.scale(0.03, 0.4), dice.scale(0.03, 0.3))
    ]
    return Track(node, "translation", TIMES, center + np.column_stack(offsets) @ view.axes)


def _spinning(node: Node, axis: Doubles, turns: int) -> Track:
    return Track(node, "rotation", TIMES, axis_angle(axis, turns * math.tau * TIMES / SECONDS))


def _rigid(site: Site, scene: Scene, view: View) -> list[Track]:
    dice = site.dice
    center, span = stage(site, view)
    kind = dice.weighted({props.sculpture: 3, props.vessel: 2, props.plant: 1, furniture.crates: 1, None: 2})
    model = kind(site, 1) if kind else furniture.chair(site)
    size = min(span * dice.between(0.15, 0.55), 1.6)
    node = scene.add(model.meshes, scale=size, name=model.name)
    tracks = [wandering(site, node, view, center - (0, size / 2, 0), span)]
    if dice.chance(0.6):
        axis = np.array([0, 1, 0]) + dice.arrays.normal(size=3) * dice.pick((0, 1))
        tracks.append(_spinning(node, axis, dice.pick((-2, -1, 1, 3))))
    return tracks


def _fan(site: Site, scene: Scene, view: View) -> list[Track]:
    dice = site.dice
    center, span = stage(site, view)
    model = Model("fan")
    count = dice.count(3, 12)
    radius = min(span * dice.between(0.15, 0.4), 1)
    angle = (np.arange(count)[:, None, None] + np.array([0, dice.between(0.1, 0.5)])) * math.tau / count
    reach = radius * np.array([[1], [0.05]])
    blades = points(reach * np.cos(angle), reach * np.sin(angle), reach * (0, 0.1))
    model.sheet(site.palette.any_of("metal", "paint", "wood"), blades)
    mount = scene.add(matrix=look_at(center, view.eye + dice.arrays.normal(0, span, 3)))
    return [_spinning(scene.add(model.meshes, parent=mount, name="fan"), np.eye(3)[2], dice.count(1, 5))]


def _deforming(site: Site, scene: Scene, view: View) -> list[Track]:
    """Cloth or a figure, through which a wave travels."""
    dice = site.dice
    center, span = stage(site, view)
    size = min(span * dice.between(0.3, 0.7), 2)
    if dice.chance(0.6):
        model = Model("flag")
        model.sheet(site.palette("cloth"), props.drape(dice, dice.between(0.5, 1.2), 1) + np.array([0, 1, 0]))
    else:
        model = props.sculpture(site, 1)
    (mesh,) = model.meshes
    phase = mesh.positions @ dice.arrays.normal(0, 4, 3)
    sway = normalized(dice.arrays.normal(size=3)) * dice.between(0.05, 0.2) * (1.1 - mesh.positions[:, 1:2])
    shifts = np.array([np.sin(phase), np.cos(phase)])[..., None] * sway
    rest, *bent = (smooth_normals(mesh.positions + shift, mesh.triangles) for shift in (0, *shifts))
    mesh = replace(mesh, morph_positions=shifts, morph_normals=np.array(bent) - rest)
    facing = axis_angle((0, 1, 0), math.atan2(view.axes[2, 0], view.axes[2, 2]) + dice.between(-0.7, 0.7))
    node = scene.add(
        mesh, translation=center - (0, size / 2, 0), rotation=facing, scale=size, name=model.name
    )
    angle = dice.count(1, 6) * math.tau * TIMES / SECONDS
    return [Track(node, "morph_weights", TIMES, np.column_stack([np.cos(angle), np.sin(angle)]))]


def _turning_sun(site: Site, sun: Node) -> Track:
    back = sun.matrix[:3, 2]
    toward = back + swing(site.dice, site.dice.scale(0.0005, 0.01), 0.4)[:, None] * sun.matrix[:3, 0]
    return Track(sun, "rotation", TIMES, quaternion_from(look_at(toward, (0, 0, 0))[:, :3, :3]))


def roving_lamp(
    site: Site, scene: Scene, view: View, level: float, glowing: float = 0.5
) -> tuple[Light | Material, Track]:
    """With the chance `glowing` a ball that shines, and else a bare light or a torch."""
    dice = site.dice
    center, span = stage(site, view)
    color = dice.glow(0.3)
    intensity = level * dice.scale(1, 20)
    source: Light | Material
    if dice.chance(glowing):
        radius = min(span * dice.scale(0.015, 0.08), 0.25)
        source = Material("glow", emission=tuple(color * intensity / (math.pi * radius**2)))
        node = scene.add(sphere(radius, source, 12, 6), name="lamp")
    else:
        source = Light("point", tuple(color), intensity)
        if dice.chance(0.5):
            source.kind = "spot"
            source.outer_angle = dice.between(0.2, 0.7)
            source.intensity = 5 * intensity
            source.inner_angle = source.outer_angle * dice.between(0, 0.9)
        node = scene.add(light=source, matrix=look_at(center, center + view.axes[2] - (0, 0.4, 0)))
    return source, wandering(site, node, view, center, span)


def _changing(site: Site, source: Light | Material, may_go_out: bool) -> Track:
    """Switches, dims, flickers or changes colour."""
    dice = site.dice
    attribute = color_attribute(source)
    color = np.array(getattr(source, attribute))
    other = color * (0 if may_go_out and dice.chance(0.6) else dice.scale(0.08, 0.6))
    if dice.chance(0.3):
        other = color.max() * dice.glow(0.4)
    ends = np.array([color, other] if dice.chance(0.5) else [other, color])
    if dice.chance(0.55):
        switches = np.cumsum([dice.count(*EVENT_FRAMES), *dice.arrays.integers(6, 70, 3)]) - 0.5
        return Track(source, attribute, np.r_[0, switches] / FPS, ends[np.arange(5) % 2], "step")
    share = 0.5 + 0.5 * np.sin(round(dice.scale(1, 16)) * math.tau * TIMES / SECONDS + dice.angle())
    return Track(source, attribute, TIMES, ends[0] + share[:, None] * (ends[1] - ends[0]))
