"""Run by Blender: renders a short noisy sequence with its passes, and a clean last frame, into a folder.

The camera slides right and up and moves forward, so both signs of motion and a change of depth are in it.
"""

import sys

import bpy

folder, frames = sys.argv[-2], int(sys.argv[-1])
scene, layer = bpy.context.scene, bpy.context.view_layer
bpy.ops.mesh.primitive_plane_add(size=14, location=(0, 0, -1))
floor = bpy.data.materials.new("floor")
floor.use_nodes = True
checker = floor.node_tree.nodes.new("ShaderNodeTexChecker")
checker.inputs["Scale"].default_value = 9
floor.node_tree.links.new(
    checker.outputs["Color"], floor.node_tree.nodes["Principled BSDF"].inputs["Base Color"]
)
bpy.context.object.data.materials.append(floor)
bpy.data.lights["Light"].shadow_soft_size = 2.5
scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.3, 0.4, 0.6, 1)

bpy.context.preferences.edit.keyframe_new_interpolation_type = "LINEAR"
camera = scene.camera
for frame in (0, frames + 1):
    step = camera.rotation_euler.to_matrix() @ type(camera.location)((0.12, 0.08, -0.1))
    camera.location += step * frame
    camera.keyframe_insert("location", frame=frame)

scene.render.engine = "CYCLES"
scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.use_animated_seed = 1, False, True
scene.cycles.use_adaptive_sampling = False
scene.render.resolution_x, scene.render.resolution_y, scene.render.resolution_percentage = 160, 96, 100
scene.render.film_transparent = True
scene.render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
scene.frame_start, scene.frame_end = 1, frames
layer.use_pass_z = layer.use_pass_normal = layer.use_pass_vector = True
layer.cycles.denoising_store_passes = True
scene.render.filepath = f"{folder}/guides_####"
bpy.ops.render.render(animation=True)

for kind in ("diffuse", "glossy"):
    for part in ("direct", "indirect", "color"):
        setattr(layer, f"use_pass_{kind}_{part}", True)
layer.use_pass_emit = layer.use_pass_environment = layer.use_pass_object_index = True
scene.render.filepath = f"{folder}/lights_####"
bpy.ops.render.render(animation=True)

scene.cycles.samples, scene.frame_start = 128, frames
scene.render.filepath = f"{folder}/clean_####"
bpy.ops.render.render(animation=True)
